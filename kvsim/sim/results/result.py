"""The result of one run. Its tables are built, and pandas imported, on first use."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from typing import TYPE_CHECKING

from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import OUTCOMES, Attempt
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results.percentiles import percentile
from kvsim.sim.results.tally import Tally, by_window
from kvsim.sim.results.types import Summary

if TYPE_CHECKING:
    import pandas as pd

TIME_COLUMNS = ("arrival_s", "scheduled_s", "first_token_s", "finished_s")
COUNT_COLUMNS = ("input_tokens", "cached_tokens", "output_tokens", "preemptions", "replica")
REQUEST_COLUMNS = ("index", *TIME_COLUMNS, *COUNT_COLUMNS, "outcome")
_WINDOWS_S = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400)
_MAX_WINDOWS = 150


class Result:
    def __init__(
        self,
        scenario: Scenario,
        summary: Summary,
        attempts: list[Attempt],
        pods: list[Pod],
        origin_ps: int,
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.attempts = attempts
        self.pods = pods
        self.origin_ps = origin_ps

    def in_trace_order(self) -> list[Attempt]:
        return sorted(self.attempts, key=lambda attempt: attempt.request.index)

    @cached_property
    def requests(self) -> pd.DataFrame:
        """A row for each request, in the trace's order. What never happened is missing."""
        import pandas as pd

        origin_ps = self.origin_ps
        rows = [
            (
                each.request.index,
                *[(origin_ps + ps) / PS_PER_S if ps >= 0 else None for ps in times_ps(each)],
                *counts(each),
                OUTCOMES[each.outcome],
            )
            for each in self.in_trace_order()
        ]
        table = pd.DataFrame(rows, columns=REQUEST_COLUMNS)
        return table.astype({"replica": "Int64"} | dict.fromkeys(TIME_COLUMNS, "float64"))

    @cached_property
    def replicas(self) -> pd.DataFrame:
        """A row for each replica: when it was created, ready, out of routing and stopped."""
        import pandas as pd

        rows = []
        for pod in self.pods:
            times = (pod.created_ps, pod.ready_ps, pod.removed_ps, pod.stopped_ps)
            rows.append([None if ps == NEVER else ps / PS_PER_S for ps in times])
        columns = ["created_s", "ready_s", "removed_s", "stopped_s"]
        return pd.DataFrame(rows, columns=columns, dtype="float64").rename_axis("replica")

    def timeline(self, window_s: float | None = None) -> pd.DataFrame:
        """A row for each window. A request counts in the window in which it arrived."""
        import pandas as pd

        first_ps, last_ps = self.attempts[0].arrival_ps, self.attempts[-1].arrival_ps
        if window_s is None:
            least_s = (last_ps - first_ps) / PS_PER_S / _MAX_WINDOWS
            window_s = next((each for each in _WINDOWS_S if each >= least_s), least_s)
        window_ps = from_s(window_s)
        tallies = by_window(self.attempts, window_ps)
        peaks = self._queue_peaks(window_ps, range(min(tallies), max(tallies) + 1))
        rows = []
        for number, queued in peaks.items():
            tally = tallies.get(number) or Tally([])
            rows.append(
                {
                    "start_s": number * window_ps / PS_PER_S,
                    "end_s": (number + 1) * window_ps / PS_PER_S,
                    "requests": tally.requests,
                    "failed": tally.failed(),
                    "token_hit_rate": tally.token_hit_rate(),
                    "peak_queued": queued,
                    "ttft_p50_ms": percentile(tally.ttft_ms, 50),
                    "ttft_p99_ms": percentile(tally.ttft_ms, 99),
                }
            )
        rates = ("token_hit_rate", "ttft_p50_ms", "ttft_p99_ms")
        return pd.DataFrame(rows).astype(dict.fromkeys(rates, "float64"))

    def _queue_peaks(self, window_ps: int, numbers: range) -> dict[int, int]:
        """The most requests that waited for their first admission at once, in each window."""
        queued = [each for each in self.attempts if each.queued_ps >= 0]
        arrivals = sorted(each.queued_ps for each in queued)
        departures = sorted(
            each.scheduled_ps if each.scheduled_ps >= 0 else each.finished_ps for each in queued
        )
        peaks = dict.fromkeys(numbers, 0)
        for time_ps in [*arrivals, *(number * window_ps for number in numbers)]:
            waiting = bisect_right(arrivals, time_ps) - bisect_right(departures, time_ps)
            number = min(time_ps // window_ps, numbers[-1])
            peaks[number] = max(peaks[number], waiting)
        return peaks


def times_ps(attempt: Attempt) -> tuple[int, ...]:
    return attempt.arrival_ps, attempt.scheduled_ps, attempt.first_token_ps, attempt.finished_ps


def counts(attempt: Attempt) -> tuple[int | None, ...]:
    return (
        attempt.request.input_tokens,
        attempt.first_admitted().cached_tokens,
        attempt.output_tokens,
        attempt.preemptions,
        attempt.replica if attempt.replica >= 0 else None,
    )
