"""Many runs of a few scenarios. Equal traffic is read once, and no run is made twice."""

import gc
from collections.abc import Sequence
from typing import NamedTuple

from kvsim.models.timing import Timing
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.results.types import Summary
from kvsim.sim.simulation import Progress, collector_paused, simulate
from kvsim.studies.backtest import with_steps
from kvsim.studies.uncertainty import Resamples, check_resamples, reseeded, summary_of
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

_MOST_UNCOLLECTED = 50_000  # requests, in the trees of resamples that are done with


class Variant(NamedTuple):
    scenario: Scenario
    timing: Timing | None = None  # in place of its engine's


def traffic_key(scenario: Scenario) -> str:
    return repr((scenario.workload, scenario.seed))


class Trials:
    def __init__(self, resamples: int, progress: Progress | None) -> None:
        check_resamples(resamples)
        self.resamples = resamples
        self._report = progress or (lambda stage, done, total: None)
        self._traces: dict[str, Trace] = {}
        self._sources: dict[str, Resamples] = {}
        self._summaries: dict[str, Summary] = {}
        self._resampled: dict[str, list[Summary]] = {}

    def result(self, scenario: Scenario) -> Result:
        result = simulate(scenario, self._report, trace=self.trace(scenario))
        self._summaries[repr(Variant(scenario))] = result.summary
        return result

    def summary(self, variant: Variant, step_scale: float = 1) -> Summary:
        scenario = variant.scenario
        if step_scale != 1:
            scenario = with_steps(scenario, step_scale)
        key = repr(Variant(scenario, variant.timing))
        if key not in self._summaries:
            self._summaries[key] = summary_of(scenario, self.trace(scenario), variant.timing)
        return self._summaries[key]

    def source(self, scenario: Scenario) -> Resamples:
        key = traffic_key(scenario)
        if key not in self._sources:
            self._sources[key] = Resamples(scenario, self.trace(scenario))
        return self._sources[key]

    def resample(self, variants: Sequence[Variant]) -> None:
        """Run them all on each resample while it is in memory."""
        distinct = {repr(variant): variant for variant in variants}
        self._resampled |= {key: [] for key in distinct}
        uncollected = 0
        for number in range(self.resamples):
            self._report("Resampling", number, self.resamples)
            with collector_paused():
                self._run_on(number, distinct)
            uncollected += sum(len(trace.requests) for trace in self._traces.values())
            if uncollected > _MOST_UNCOLLECTED:  # a full collection outlasts a small run
                gc.collect()
                uncollected = 0

    def resampled(self, variant: Variant) -> list[Summary]:
        return self._resampled[repr(variant)]

    def _run_on(self, number: int, variants: dict[str, Variant]) -> None:
        traces: dict[Resamples, Trace] = {}
        for key, (scenario, timing) in variants.items():
            source = self.source(scenario)
            if source not in traces:
                traces[source] = source.trace(number)
            summary = summary_of(reseeded(scenario, number), traces[source], timing)
            self._resampled[key].append(summary)

    def trace(self, scenario: Scenario) -> Trace:
        key = traffic_key(scenario)
        if key not in self._traces:
            with collector_paused():
                self._traces[key] = load_trace(
                    scenario.workload,
                    scenario.seed,
                    lambda rows: self._report("Reading", rows, None),
                )
        return self._traces[key]
