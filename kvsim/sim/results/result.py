"""The result of one run. Its tables are built, and pandas imported, on first use."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from kvsim.answer import Shown
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import OUTCOMES, Attempt
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.results.breakdown import Split, groups, parse_split, round_window_s
from kvsim.sim.results.percentiles import FIGURES, percentile
from kvsim.sim.results.summary import after_warmup
from kvsim.sim.results.tally import Tally, by_window
from kvsim.sim.results.types import Group, Summary
from kvsim.traces.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

TIME_COLUMNS = ("arrival_s", "scheduled_s", "first_token_s", "finished_s")
COUNT_COLUMNS = ("input_tokens", "cached_tokens", "output_tokens", "preemptions", "replica")
NAME_COLUMNS = ("tenant", "task", "version")
REQUEST_COLUMNS = ("index", *TIME_COLUMNS, *COUNT_COLUMNS, "outcome", "attempts", *NAME_COLUMNS)
_TIMELINE_WINDOWS = 150
_TABLE_WINDOWS = 30


class Result(Shown):
    def __init__(
        self,
        scenario: Scenario,
        summary: Summary,
        attempts: list[Attempt],
        fleet: Fleet,
        trace: Trace,
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.attempts = attempts
        self.pods = fleet.pods.all
        self.occurrences = fleet.occurrences
        self.trace = trace
        self.origin_ps = trace.origin_ps
        self.span_s = (attempts[-1].arrival_ps - attempts[0].arrival_ps) / PS_PER_S
        self._tenants, self._tasks = trace.tenants, trace.tasks
        self._versions = fleet.prompts.versions

    def names(self, attempt: Attempt) -> tuple[str | None, ...]:
        request = attempt.request
        tenant, task = self._tenants[request.tenant], self._tasks[request.task]
        return tenant or None, task or None, self._versions[attempt.version]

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
                each.tries(),
                *self.names(each),
            )
            for each in self.in_trace_order()
        ]
        table = pd.DataFrame(rows, columns=REQUEST_COLUMNS)
        kinds = dict.fromkeys(TIME_COLUMNS, "float64") | dict.fromkeys(NAME_COLUMNS, "string")
        return table.astype(kinds | {"replica": "Int64"})

    def by(self, key: str, window_s: float | None = None) -> pd.DataFrame:
        """A row for each `window`, `replica`, `tenant`, `task` or `version`, after the warm-up."""
        import pandas as pd

        split = parse_split(key, window_s)
        rows = [asdict(group) for group in self.groups(split)]
        for row in rows:
            for metric in ("ttft", "tpot", "e2e"):
                latency = row.pop(f"{metric}_ms")
                row |= {f"{metric}_{name}_ms": getattr(latency, name) for name in FIGURES}
        names = pd.array([row.pop("name") for row in rows])
        table = pd.DataFrame(rows, index=pd.Index(names, name=split.key))
        rates = [name for name in table if str(name).endswith(("_rate", "_ms"))]
        return table.astype(dict.fromkeys(rates, "float64") | {"slo_met": "boolean"})

    def groups(self, split: Split) -> list[Group]:
        """A request counts in the window of its arrival, on the replica that first admitted it.

        In a disaggregated fleet it counts on its decode replica too.
        """
        attempts, slo = after_warmup(self.scenario, self.attempts), self.scenario.slo
        if split.key == "window":
            window_s = split.window_s or slo.window_s or round_window_s(self.span_s, _TABLE_WINDOWS)
            window_ps = from_s(window_s)
            return groups(
                attempts,
                lambda each: each.arrival_ps // window_ps,
                lambda number: number * window_ps / PS_PER_S,
                slo,
            )
        if split.key == "replica":
            first_ps, last_ps = attempts[0].arrival_ps, attempts[-1].arrival_ps
            serving = (p for p in self.pods if p.routed_ps <= last_ps and p.removed_ps > first_ps)
            found = groups(
                attempts,
                lambda each: each.first_admitted().replica,
                lambda number: number if number >= 0 else None,
                slo,
                always=(pod.replica.number for pod in serving),
            )
            if self.summary.disaggregation is None:
                return found
            routed = [each for each in attempts if each.replica >= 0]
            decoding = {each.name: each for each in groups(routed, attrgetter("replica"), int, slo)}
            return list(({each.name: each for each in found} | decoding).values())
        field, names = {
            "tenant": ("request.tenant", self._tenants),
            "task": ("request.task", self._tasks),
            "version": ("version", self._versions),
        }[split.key]
        return groups(attempts, attrgetter(field), lambda number: names[number] or None, slo)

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

        window_ps = from_s(window_s or round_window_s(self.span_s, _TIMELINE_WINDOWS))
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
        parts = [*self.attempts, *(each.prefill for each in self.attempts if each.prefill)]
        queued = [each for each in parts if each.queued_ps >= 0]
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
    scheduled_ps = attempt.prefilling().scheduled_ps
    return attempt.arrival_ps, scheduled_ps, attempt.first_token_ps, attempt.finished_ps


def counts(attempt: Attempt) -> tuple[int | None, ...]:
    return (
        attempt.request.input_tokens,
        attempt.first_admitted().cached_tokens,
        attempt.output_tokens,
        attempt.preemptions,
        attempt.replica if attempt.replica >= 0 else None,
    )
