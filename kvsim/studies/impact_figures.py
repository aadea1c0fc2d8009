"""The figures of one occurrence of a change, from runs that are already made."""

from bisect import bisect_left
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import ABORTED, Attempt
from kvsim.sim.fleet.occurrence import Occurrence
from kvsim.sim.results.effort import Session, sessions_of
from kvsim.sim.results.misses import MINUTE_PS
from kvsim.sim.results.percentiles import percentile
from kvsim.sim.results.result import Result
from kvsim.sim.results.slo import check, limits_ms
from kvsim.sim.results.tally import Tally
from kvsim.sim.results.usage import gpu_use
from kvsim.studies.impact_recovery import Judge
from kvsim.studies.impact_runs import Columns, Floats, Ladder, Places
from kvsim.studies.impact_types import ChangeImpact, Minute, Recovery, Spike


class Window(NamedTuple):
    start_ps: int
    end_ps: int
    rows: Places


class Run:
    """A result's requests and sessions, for look-up by row and by time."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.columns = Columns(result.attempts, result.pods)
        self._by_row = {attempt.request.index: attempt for attempt in result.attempts}
        self._sessions = sessions_of(result.attempts)

    def tally(self, window: Window) -> Tally:
        return Tally([self._by_row[row] for row in window.rows.tolist()])

    def out_of_slo_s(self, windows: list[Window]) -> float | None:
        limits = limits_ms(self.result.scenario.slo)
        if not limits:
            return None
        out_ps = 0
        for window in windows:
            tally, sessions = self.tally(window), self._begun_in(window)
            if not all(check(name, ms, tally, sessions).met for name, ms in limits.items()):
                out_ps += window.end_ps - window.start_ps
        return out_ps / PS_PER_S

    def _begun_in(self, window: Window) -> list[Session]:
        first, last = (
            bisect_left(self._sessions, time_ps, key=attrgetter("start_ps"))
            for time_ps in (window.start_ps, window.end_ps)
        )
        return self._sessions[first:last]


class Comparison:
    """A request counts where it arrived, or else where it was first aborted."""

    def __init__(
        self, run: Run, baseline: Run, twin: Columns, ladder: Ladder | None, window_s: float
    ) -> None:
        self._run, self._baseline, self._ladder = run, baseline, ladder
        self._judge = Judge(run.columns, baseline.columns, twin)
        self._window_ps = from_s(window_s)
        timed = sorted((_counted_ps(each), each.request.index) for each in run.result.attempts)
        self._times_ps = [time_ps for time_ps, _ in timed]
        self._rows: Places = np.array([row for _, row in timed])
        self.end_ps = self._times_ps[-1] + 1

    def impact(self, occurrence: Occurrence, until_ps: int, entangled: bool) -> ChangeImpact | None:
        """Over the time from its start to `until_ps`. None if no request came in that time."""
        start_ps, settled_ps = occurrence.start_ps, occurrence.end_ps
        windows = self._windows(start_ps, until_ps, self._window_ps)
        if not windows:
            return None
        unsettled = sum(window.start_ps < settled_ps for window in windows)
        disturbed = self._judge.disturbed_windows([each.rows for each in windows], unsettled)
        recovery: Recovery = "recovered" if disturbed else "unaffected"
        if disturbed == len(windows):
            recovery = "does not recover" if until_ps == self.end_ps else "interrupted"
        elif until_ps < settled_ps < NEVER:
            recovery = "interrupted"
        recovered_ps = windows[disturbed - 1].end_ps if disturbed else start_ps
        affected = windows[: disturbed or max(1, unsettled)]
        spike_rows = np.concatenate([window.rows for window in affected])
        rows = np.concatenate([window.rows for window in windows])
        run, baseline = self._run.columns, self._baseline.columns
        gpus, baseline_gpus = (
            gpu_use(each.result.pods, start_ps, until_ps - 1)
            for each in (self._run, self._baseline)
        )
        both = run.admitted[rows] & baseline.admitted[rows]
        recomputed = (run.prefilled_tokens[rows] - baseline.prefilled_tokens[rows])[both]
        over = recovery in ("recovered", "unaffected")
        return ChangeImpact(
            change=occurrence.change,
            kind=occurrence.kind,
            start_s=start_ps / PS_PER_S,
            settled_s=None if settled_ps == NEVER else settled_ps / PS_PER_S,
            observed_s=_seconds(until_ps - start_ps),
            entangled=entangled,
            hit_rate_dip=max(0.0, *(self._dip(window.rows) for window in affected)),
            worst_minute=self._worst_minute(start_ps, until_ps, affected[-1].end_ps),
            out_of_slo_s=self._run.out_of_slo_s(windows),
            baseline_out_of_slo_s=self._baseline.out_of_slo_s(windows),
            recovery=recovery,
            recovery_s=_seconds(recovered_ps - start_ps) if over else None,
            aborted_requests=int(run.aborted[rows].sum() - baseline.aborted[rows].sum()),
            failed_requests=int(run.failed[rows].sum() - baseline.failed[rows].sum()),
            recomputed_tokens=int(recomputed.sum()),
            peak_gpus=gpus.peak,
            baseline_peak_gpus=baseline_gpus.peak,
            gpu_hours=gpus.hours,
            baseline_gpu_hours=baseline_gpus.hours,
            ttft_spike_ms=self._spike("ttft_ms", spike_rows),
            e2e_spike_ms=self._spike("e2e_ms", spike_rows),
        )

    def _windows(self, start_ps: int, until_ps: int, window_ps: int) -> list[Window]:
        """Those with requests. A remainder under half a window is too few to judge alone."""
        windows = []
        last = max(1, round((until_ps - start_ps) / window_ps)) - 1
        first, end = (bisect_left(self._times_ps, each) for each in (start_ps, until_ps))
        while first < end:
            number = min((self._times_ps[first] - start_ps) // window_ps, last)
            from_ps = start_ps + number * window_ps
            to_ps = until_ps if number == last else from_ps + window_ps
            after = bisect_left(self._times_ps, to_ps)
            windows.append(Window(from_ps, to_ps, self._rows[first:after]))
            first = after
        return windows

    def _dip(self, rows: Places) -> float:
        run, baseline = self._run.columns, self._baseline.columns
        # An aborted request had its hit before the change.
        rows = rows[run.admitted[rows] & baseline.admitted[rows] & (run.aborted[rows] == 0)]
        lost = baseline.cached_tokens[rows].sum() - run.cached_tokens[rows].sum()
        return float(lost / max(1, run.input_tokens[rows].sum()))

    def _worst_minute(self, start_ps: int, until_ps: int, before_ps: int) -> Minute:
        """By p99 TTFT, with failed requests slower than any."""

        def badness(pair: tuple[Window, Tally]) -> tuple[float, float]:
            tally = pair[1]
            p99_ms = percentile(tally.ttft_ms, 99, tally.failed())
            return (tally.failed() / tally.requests, 0) if p99_ms is None else (0, p99_ms)

        minutes = [
            m for m in self._windows(start_ps, until_ps, MINUTE_PS) if m.start_ps < before_ps
        ]
        minute, tally = max(((each, self._run.tally(each)) for each in minutes), key=badness)
        return Minute(
            minute.start_ps / PS_PER_S,
            tally.requests,
            tally.failed(),
            percentile(tally.ttft_ms, 99),
            percentile(self._baseline.tally(minute).ttft_ms, 99),
        )

    def _spike(self, metric: str, rows: Places) -> Spike | None:
        if self._ladder is None:
            return None

        def mean(columns: Columns) -> float:
            values: Floats = getattr(columns, metric)
            return float(values[rows].mean())

        calm, fewer, colder, changed, baseline = map(mean, self._ladder)
        total = mean(self._run.columns) - mean(self._baseline.columns)
        return Spike(
            total=total,
            lost_capacity=fewer - calm,
            cold_cache=colder - fewer,
            imbalance=(changed - colder) - (baseline - calm),
            retries=total - (changed - baseline),
        )


def _counted_ps(last: Attempt) -> int:
    time_ps = last.arrival_ps
    attempt: Attempt | None = last
    while attempt is not None:
        if attempt.outcome == ABORTED:
            time_ps = attempt.finished_ps
        attempt = attempt.earlier
    return time_ps


def _seconds(time_ps: int) -> float:
    return round(time_ps / PS_PER_S, 9)
