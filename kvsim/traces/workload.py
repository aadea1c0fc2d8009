"""A scenario's workload becomes a Trace."""

from collections.abc import Callable

from kvsim.scenario.streams import stream
from kvsim.scenario.units import PS_PER_MS
from kvsim.scenario.workload import Workload
from kvsim.traces.arrivals import Clock
from kvsim.traces.chat import generate_chat
from kvsim.traces.formats import read_trace
from kvsim.traces.intake import Intake
from kvsim.traces.parts import separate_models, take_part
from kvsim.traces.trace import Trace


def load_trace(workload: Workload, seed: int, on_rows: Callable[[int], None]) -> Trace:
    if workload.generate is not None:
        reuse_outputs = workload.reuse_outputs is not False
        return generate_chat(workload.generate, reuse_outputs, stream(seed, "chat"))
    trace = read_trace(Intake(workload, seed, on_rows))
    take_part(trace, workload)
    separate_models(trace, workload)
    if workload.arrivals != "exact":
        clock = Clock(trace.requests)
        if clock.is_coarse() or (workload.arrivals == "spread" and clock.tick_ps()):
            clock.spread(stream(seed, "arrivals"))
            tick = f"{clock.tick_ps() / PS_PER_MS:,g} ms"
            trace.notes.append(
                f"Arrivals are spread over the clock's {tick} tick (workload.arrivals)."
            )
        elif clock.has_ties():
            trace.notes.append("Equal timestamps are replayed as bursts (workload.arrivals).")
    return trace
