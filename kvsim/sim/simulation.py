"""A scenario becomes a result."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kvsim.models.deployment import resolve
from kvsim.models.timing import Timing
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario
from kvsim.sim.attempt import Attempt
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results.result import Result
from kvsim.sim.results.summary import summarise
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

Progress = Callable[[str, int, int | None], None]
"""Is told the stage, the requests done, and their total if it is known."""


class Simulation:
    """A scenario's result, with its trace and engine kept for runs of variants of the rest.

    With `leaps` off every step is taken singly: the same result, slowly. A `trace` stands in for
    the workload's, and a `timing` for the engine's.
    """

    def __init__(
        self,
        scenario: Scenario,
        progress: Progress | None = None,
        leaps: bool = True,
        trace: Trace | None = None,
        timing: Timing | None = None,
    ) -> None:
        self._report = report = progress or (lambda stage, done, total: None)
        self._leaps = leaps
        if scenario.provider and not scenario.has_engine:
            raise InputError("a hosted API has no latency model; try `kvsim bill`", key="provider")
        self._deployment = resolve(scenario.engine)
        if timing:
            timing = timing._replace(scale=scenario.engine.step_scale)
            self._deployment = self._deployment._replace(timing=timing)
        fleet = Fleet(scenario, self._deployment, leaps)
        self._trace = trace or load_trace(
            scenario.workload, scenario.seed, lambda rows: report("Reading", rows, None)
        )
        if trace is None:  # the tree that is not replayed would hold a twentieth of the memory
            if self._trace.forks is self._trace.answer_forks:
                self._trace.prompt_forks = None
            else:
                self._trace.answer_forks = None
        self.result = self._result(scenario, fleet, "Simulating")

    def result_of(self, variant: Scenario, stage: str) -> Result:
        return self._result(variant, Fleet(variant, self._deployment, self._leaps), stage)

    def records_of(
        self,
        variant: Scenario,
        stage: str,
        forced_hits: list[int] | None = None,
        step_scale: float = 1,
    ) -> tuple[list[Attempt], list[Pod]]:
        timing = self._deployment.timing
        timing = timing._replace(scale=timing.scale * step_scale)
        fleet = Fleet(variant, self._deployment._replace(timing=timing), self._leaps)
        return self._run(fleet, stage, forced_hits), fleet.pods.all

    def _result(self, scenario: Scenario, fleet: Fleet, stage: str) -> Result:
        attempts = self._run(fleet, stage, None)
        summary = summarise(scenario, self._deployment, self._trace, fleet, attempts)
        return Result(scenario, summary, attempts, fleet, self._trace)

    def _run(self, fleet: Fleet, stage: str, forced_hits: list[int] | None) -> list[Attempt]:
        total = len(self._trace.requests)
        return fleet.run(self._trace, lambda sent: self._report(stage, sent, total), forced_hits)


def simulate(
    scenario: Scenario,
    progress: Progress | None = None,
    leaps: bool = True,
    trace: Trace | None = None,
    timing: Timing | None = None,
) -> Result:
    with collector_paused():
        return Simulation(scenario, progress, leaps, trace, timing).result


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
