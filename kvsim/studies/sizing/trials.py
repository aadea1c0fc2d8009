"""Many runs of one trace, each asked only whether it meets the SLO."""

import gc
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from math import fsum
from typing import NamedTuple

from kvsim.models.deployment import Deployment, resolve
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.attempt import PENDING, Attempt
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.fleet.occurrence import Occurrence
from kvsim.sim.results.backlog import KEEPS_UP
from kvsim.sim.results.effort import sessions_of
from kvsim.sim.results.result import Result
from kvsim.sim.results.slo import check_slo, limits_ms
from kvsim.sim.results.summary import after_warmup, backlog_of, counted_sessions, summarise
from kvsim.sim.results.tally import Tally, by_window
from kvsim.sim.results.types import SloCheck
from kvsim.sim.results.usage import gpu_use
from kvsim.traces.trace import Trace

_LOOKS = 40  # at a run, for a miss that is already certain
_LAST_LOOK = 0.8  # of the requests; after it the whole verdict costs little more
_MOST_GARBAGE = 1_500_000  # objects; about 250 MB

Tweak = Callable[[Deployment], Deployment]
OnRun = Callable[[], None]


class Verdict(NamedTuple):
    met: bool
    checks: list[SloCheck]
    overloaded: bool
    requests: int
    failed: int
    mean_e2e_ms: float | None
    peak_gpus: int
    occurrences: list[Occurrence]


class Trials:
    """`tweak` alters every replica, to ask what faster steps or more memory would do."""

    def __init__(self, trace: Trace, on_run: OnRun, tweak: Tweak | None = None) -> None:
        self.trace = trace
        self.on_run = on_run
        self._tweak = tweak
        self._deployments: dict[str, Deployment] = {}
        self._verdicts: dict[str, Verdict | None] = {}
        self._passed: tuple[Scenario, Fleet] | None = None  # the last run, if it met the SLO

    def with_steps(self, scale: float) -> "Trials":
        return Trials(self.trace, self.on_run, scaled_steps(scale))

    def passing(self, scenario: Scenario) -> Verdict | None:
        """None if the SLO is missed, or the scenario names a replica that the fleet lacks."""
        key = repr(scenario)
        if key not in self._verdicts:
            try:
                self._verdicts[key] = self._judge(scenario, stop_early=True)
            except _Missed:
                self._verdicts[key] = None
            except InputError as error:
                if not lacks_a_replica(error):
                    raise
                self._verdicts[key] = None
        verdict = self._verdicts[key]
        return verdict if verdict and verdict.met else None

    def verdict(self, scenario: Scenario) -> Verdict:
        """Of the whole run, even if it misses."""
        return self._verdicts.get(repr(scenario)) or self._judge(scenario, stop_early=False)

    def result(self, scenario: Scenario) -> Result:
        if self._passed and self._passed[0] == scenario:
            fleet, self._passed = self._passed[1], None
        else:
            fleet = self._start(scenario)
            fleet.run(self.trace)
        summary = summarise(scenario, self.deployment(scenario), self.trace, fleet, fleet.attempts)
        return Result(scenario, summary, fleet.attempts, fleet, self.trace)

    def deployment(self, scenario: Scenario) -> Deployment:
        key = repr(scenario.engine)
        if key not in self._deployments:
            deployment = resolve(scenario.engine)
            self._deployments[key] = self._tweak(deployment) if self._tweak else deployment
        return self._deployments[key]

    def _start(self, scenario: Scenario) -> Fleet:
        self._passed = None
        if gc.get_count()[0] > _MOST_GARBAGE:  # replicas are full of cycles
            gc.collect()
        self.on_run()
        return Fleet(scenario, self.deployment(scenario), leaps=True)

    def _judge(self, scenario: Scenario, stop_early: bool) -> Verdict:
        fleet = self._start(scenario)
        if stop_early:
            attempts = fleet.run(self.trace, _Watch(scenario, fleet, self.trace).look)
        else:
            attempts = fleet.run(self.trace)
        from_ps = attempts[0].arrival_ps + from_s(scenario.warmup_s)
        counted = after_warmup(scenario, attempts)
        tally, sessions = Tally(counted), sessions_of(attempts)
        timed = counted_sessions(scenario, sessions, from_ps)
        checks = check_slo(scenario.slo, counted, tally, timed)
        met = all(check.met for check in checks)
        self._passed = (scenario, fleet) if met else None
        return Verdict(
            met=met,
            checks=checks,
            overloaded=backlog_of(scenario, attempts, sessions, from_ps).verdict() != KEEPS_UP,
            requests=tally.requests,
            failed=tally.failed(),
            mean_e2e_ms=fsum(tally.e2e_ms) / len(tally.e2e_ms) if tally.e2e_ms else None,
            peak_gpus=gpu_use(fleet.pods.all, from_ps, tally.end_ps).peak,
            occurrences=fleet.occurrences,
        )


def scaled_steps(scale: float) -> Tweak:
    return lambda old: old._replace(timing=old.timing._replace(scale=old.timing.scale * scale))


def lacks_a_replica(error: InputError) -> bool:
    return error.key == "fleet.replicas" or error.key.endswith(".replica")


class _Missed(Exception):
    """Whatever the rest of the run brings, the SLO is missed."""


class _Watch:
    """Counts requests that ended late or failed for good. It reads a run and never moves it.

    A percentile is over its limit once the sample below it is. That takes more late requests
    the more requests there are, so an upper bound on their number keeps the test sound.
    """

    def __init__(self, scenario: Scenario, fleet: Fleet, trace: Trace) -> None:
        self._fleet = fleet
        self._total = len(trace.requests)
        self._every = fleet.events_per_report = self._total // _LOOKS + 1
        self._retries = scenario.clients.retries
        self._warmup_ps = from_s(scenario.warmup_s)
        self._window_ps = from_s(scenario.slo.window_s) if scenario.slo.window_s else NEVER
        self._limits = [
            (f"{name.split('_')[0]}_ms", int(name.split("_")[1][1:]), limit_ms)
            for name, limit_ms in limits_ms(scenario.slo).items()
            if not name.startswith("session")
        ]
        self._seen = 0
        self._open: list[int] = []  # places in the fleet's attempts
        self._arrived: Counter[int] = Counter()  # by window
        self._late: Counter[tuple[int, str, int]] = Counter()

    def look(self, sent: int) -> None:
        if not self._seen + self._every <= sent <= _LAST_LOOK * self._total:
            return
        attempts = self._fleet.attempts
        from_ps = attempts[0].arrival_ps + self._warmup_ps
        new = [at for at in range(self._seen, sent) if attempts[at].arrival_ps >= from_ps]
        self._arrived.update([attempts[at].arrival_ps // self._window_ps for at in new])
        self._seen = sent
        for window, tally in by_window(self._take_ended(new), self._window_ps).items():
            for metric, percent, limit_ms in self._limits:
                samples = getattr(tally, metric)
                if late := len(samples) - bisect_right(samples, limit_ms) + tally.failed():
                    self._late[window, metric, percent] += late
        current = attempts[-1].arrival_ps // self._window_ps
        for (window, _, percent), late in self._late.items():
            most = self._arrived[window] + (self._total - sent) * (window == current)
            if late >= most - (most - 1) * percent // 100:
                raise _Missed

    def _take_ended(self, new: list[int]) -> list[Attempt]:
        attempts, places = self._fleet.attempts, self._open + new
        ended, self._open = [], []
        for at in places:
            each = attempts[at]
            if each.outcome == PENDING or (each.transient and each.tries() <= self._retries):
                self._open.append(at)
            else:
                ended.append(each)
        return ended
