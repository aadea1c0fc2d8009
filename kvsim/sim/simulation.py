"""A scenario becomes a result."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kvsim.models.deployment import resolve
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.results.result import Result
from kvsim.sim.results.summary import summarise
from kvsim.traces.workload import load_trace

Progress = Callable[[str, int, int | None], None]
"""Is told the stage, the requests done, and their total if it is known."""


def simulate(scenario: Scenario, progress: Progress | None = None, leaps: bool = True) -> Result:
    """With `leaps` off every step is taken singly: the same result, slowly."""
    report = progress or (lambda stage, done, total: None)
    with collector_paused():
        deployment = resolve(scenario.engine)
        fleet = Fleet(scenario, deployment, leaps)
        trace = load_trace(scenario.workload, scenario.seed, lambda n: report("Reading", n, None))
        total = len(trace.requests)
        attempts = fleet.run(trace, lambda sent: report("Simulating", sent, total))
        summary = summarise(scenario, deployment, trace, fleet, attempts)
    return Result(scenario, summary, attempts, fleet.pods.all, trace.origin_ps)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A run makes millions of objects that stay alive; searching them for cycles finds little."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
