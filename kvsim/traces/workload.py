"""A scenario's workload becomes a Trace."""

from collections.abc import Callable

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.tables import Sharing
from kvsim.scenario.workload import Workload
from kvsim.traces.arrivals import spread_ties
from kvsim.traces.context import scale_context
from kvsim.traces.formats import read_trace
from kvsim.traces.generators.mix import generate_trace
from kvsim.traces.growth import scale_clock, scale_rate
from kvsim.traces.intake import Intake
from kvsim.traces.parts import separate_models, take_part
from kvsim.traces.salts import separate_adapters, set_salts
from kvsim.traces.trace import Trace

_FOR_ANY_TRAFFIC = (
    "reuse_outputs",
    "max_tokens",
    "ignore_eos",
    "rate_scale",
    "clock_scale",
    "context_scale",
    "salt",
)


def load_trace(workload: Workload, seed: int, on_rows: Callable[[int], None]) -> Trace:
    if workload.generate is not None:
        _refuse_keys_for_files(workload)
        reuse_outputs = workload.reuse_outputs is not False
        trace = generate_trace(workload.generate, seed, reuse_outputs, float(workload.rate_scale))
    else:
        trace = _read(workload, seed, on_rows)
        if workload.rate_scale != 1:
            trace = scale_rate(trace, float(workload.rate_scale), stream(seed, "growth"))
    if workload.context_scale != 1:
        trace = scale_context(trace, float(workload.context_scale))
    if workload.clock_scale != 1:
        scale_clock(trace, float(workload.clock_scale))
    if workload.salt is not None:
        generate = workload.generate
        if generate and any(load.salt for load in (generate, *generate.mix)):
            raise InputError("give it here or under 'generate', not both", key="workload.salt")
        set_salts(trace, workload.salt, workload.pool_models)
        trace.notes += [f"Salts are by workload.salt ({workload.salt}), not the trace's own."] * (
            generate is None
        )
    else:
        separate_adapters(trace)
    return trace


def _refuse_keys_for_files(workload: Workload) -> None:
    plain = Workload(generate=workload.generate)
    for key in workload.__struct_fields__:
        if key not in _FOR_ANY_TRAFFIC and getattr(workload, key) != getattr(plain, key):
            raise InputError("is for recorded traces, not for 'generate'", key=f"workload.{key}")


def _read(workload: Workload, seed: int, on_rows: Callable[[int], None]) -> Trace:
    trace = read_trace(Intake(workload, seed, on_rows))
    take_part(trace, workload)
    separate_models(trace, workload)
    as_made = workload.arrivals == "auto" and trace.source_format == "generated"
    if workload.arrivals != "exact" and not as_made:
        always = workload.arrivals == "spread"
        trace.notes += spread_ties(trace.requests, always, stream(seed, "arrivals"))
    trace.notes = list(dict.fromkeys(trace.notes))  # a converted trace may have had these steps
    if isinstance(sharing := workload.sharing, Sharing) and sharing.fitted:
        from kvsim.traces.fitted.links import with_fit

        return with_fit(trace, sharing.fitted, sharing.use, seed)
    return trace
