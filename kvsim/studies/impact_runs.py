"""The runs that a change is held against, as columns with a place for each row of the trace."""

from __future__ import annotations

import gc
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_MS
from kvsim.sim.attempt import ABORTED, COMPLETED, Attempt
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.simulation import Simulation

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

_NUDGE = 1.001  # of step times: enough to change a load-aware router's choices, and nothing else
_BALANCED_ROUTER = "least-loaded"


class Columns:
    """A request that failed counts with the time that it had waited by then.

    One that found no replica counts until the next is ready, or else an outage would cost no time
    at all, and all of it would be put down to retries.
    """

    def __init__(self, attempts: list[Attempt], pods: list[Pod]) -> None:
        ready_ps = sorted(pod.routed_ps for pod in pods if pod.routed_ps != NEVER)
        ready_ps.append(max(attempts[-1].arrival_ps, *ready_ps))
        rows = np.array([attempt.request.index for attempt in attempts])
        table = np.zeros((rows.max() + 1, 8))
        table[rows] = [_row(attempt, ready_ps) for attempt in attempts]
        self.ttft_ms: Floats = table[:, 0] / PS_PER_MS
        self.e2e_ms: Floats = table[:, 1] / PS_PER_MS
        self.input_tokens: Floats = table[:, 2]
        self.cached_tokens: Floats = table[:, 3]
        self.prefilled_tokens: Floats = table[:, 4]
        self.admitted = table[:, 5] > 0
        self.aborted: Floats = table[:, 6]
        self.failed: Floats = table[:, 7]


class Ladder(NamedTuple):
    """Each rung adds one cause to the rung before it. The first three route by load alone."""

    calm: Columns  # no change, with the hits of `baseline`
    fewer: Columns  # the changes, with the hits of `baseline`
    colder: Columns  # the changes, with the hits of `changed`
    changed: Columns  # the changes, the real router and caches; no retries
    baseline: Columns  # no change, the real router and caches; no retries


class Variants:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._scenario = simulation.result.scenario
        self.count = 0

    def twin(self) -> Columns:
        """The baseline with other luck. It differs from the baseline by chance alone."""
        scenario = replace(self._scenario, changes=(), seed=self._scenario.seed + 1)
        return self._run(scenario, "Measuring chance", step_scale=_NUDGE)

    def ladder(self, changed: Columns, baseline: Columns) -> Ladder:
        scenario = replace(self._scenario, clients=replace(self._scenario.clients, retries=0))
        if self._scenario.clients.retries:
            changed = self._run(scenario, "Without retries")
            baseline = self._run(replace(scenario, changes=()), "Baseline without retries")
        fleet = replace(scenario.fleet, router=_BALANCED_ROUTER, router_options={})
        balanced = replace(scenario, fleet=fleet)
        if section := scenario.disaggregation:
            prefill = replace(section.prefill, router=_BALANCED_ROUTER, router_options={})
            balanced = replace(balanced, disaggregation=replace(section, prefill=prefill))
        # A request that one run never admitted takes its hit from the other.
        warm = np.where(baseline.admitted, baseline.cached_tokens, changed.cached_tokens)
        cold = np.where(changed.admitted, changed.cached_tokens, warm)
        return Ladder(
            self._run(replace(balanced, changes=()), "Balanced baseline", warm),
            self._run(balanced, "Balanced, with warm caches", warm),
            self._run(balanced, "Balanced", cold),
            changed,
            baseline,
        )

    def _run(
        self, scenario: Scenario, stage: str, hits: Floats | None = None, step_scale: float = 1
    ) -> Columns:
        forced = None if hits is None else hits.astype(int).tolist()
        columns = Columns(*self._simulation.records_of(scenario, stage, forced, step_scale))
        gc.collect(0)  # a fleet is a cycle, and the collector is paused
        self.count += 1
        return columns


def _row(last: Attempt, ready_ps: list[int]) -> tuple[int, ...]:
    counted = last.first_admitted()
    prefilled_tokens, aborted = 0, False
    attempt: Attempt | None = last
    while attempt is not None:
        prefilled_tokens += attempt.prefilled_tokens
        aborted = aborted or attempt.outcome == ABORTED
        attempt = attempt.earlier
    ended_ps = last.finished_ps
    if last.replica < 0 and ended_ps < ready_ps[-1]:
        ended_ps = ready_ps[bisect_left(ready_ps, ended_ps)]
    answered_ps = last.first_token_ps if last.first_token_ps >= 0 else ended_ps
    return (
        answered_ps - last.arrival_ps,
        ended_ps - last.arrival_ps,
        last.request.input_tokens,
        counted.cached_tokens,
        prefilled_tokens,
        counted.scheduled_ps >= 0,
        aborted,
        last.outcome != COMPLETED,
    )
