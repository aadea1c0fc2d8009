"""What production recorded in a period, and what a simulation would have recorded there."""

from collections.abc import Sequence

from kvsim.models.track_record import Seen
from kvsim.scenario.errors import InputError
from kvsim.scenario.histogram import Histogram, histogram_of, merged
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.attempt import COMPLETED, Attempt
from kvsim.traces.metrics.types import Metrics, hit_rate
from kvsim.traces.trace import Trace

# A log has no buckets of its own.
_LOG_BOUNDS_S = tuple(
    round(each * 10.0**power, 3) for power in range(-2, 3) for each in (1, 1.5, 2, 3, 5, 7)
)


class Record:
    """A log counts a request when it arrives. An engine counts each figure when it knows it."""

    def __init__(self, trace: Trace, metrics: Metrics | None) -> None:
        self.metrics = metrics
        self._requests = trace.requests
        self.span_s = metrics.span_s if metrics else trace.requests[-1].arrival_ps / PS_PER_S + 1e-6
        whole = self.measured(0, self.span_s)
        if whole.ttft_s is None and whole.e2e_s is None:
            advice = "name their columns in workload.columns.ttft and workload.columns.duration"
            if metrics:
                advice = "`kvsim metrics query` prints the query to use"
            raise InputError(f"records no latencies; {advice}", trace.paths[0])
        self._ttft, self._e2e = whole.ttft_s, whole.e2e_s

    def snapped_s(self, time_s: float) -> float:
        if self.metrics:
            time_s = self.metrics.step_s * round(time_s / self.metrics.step_s)
        return min(time_s, self.span_s)

    def measured(self, start_s: float, end_s: float) -> Seen:
        if self.metrics:
            steps = self.metrics.between(start_s, end_s)
            ttft, e2e = merged(s.ttft_s for s in steps), merged(s.e2e_s for s in steps)
            return Seen(hit_rate(steps), ttft, e2e)
        start_ps, end_ps = from_s(start_s), from_s(end_s)
        requests = [each for each in self._requests if start_ps <= each.arrival_ps < end_ps]
        hits = [(each.reported_cached_tokens, each.input_tokens) for each in requests]
        return Seen(
            _rate([pair for pair in hits if pair[0] >= 0]),
            _counted([each.reported_ttft_ps for each in requests], _LOG_BOUNDS_S),
            _counted([each.reported_e2e_ps for each in requests], _LOG_BOUNDS_S),
        )

    def predicted(self, attempts: Sequence[Attempt], start_s: float, end_s: float) -> Seen:
        start_ps, end_ps = from_s(start_s), from_s(end_s)

        def at(event: str) -> list[Attempt]:
            """Those that the record would count in the period, if it counts at this event."""
            clock = event if self.metrics else "arrival_ps"
            return [
                each
                for each in attempts
                if start_ps <= getattr(each, clock) < end_ps and getattr(each, event) >= 0
            ]

        at_end = self.metrics is not None and self.metrics.engine == "sglang"
        admitted = at("finished_ps" if at_end else "scheduled_ps")
        hits = [(a.first_admitted().cached_tokens, a.request.input_tokens) for a in admitted]
        ttft = [each.first_token_ps - each.sent_ps for each in at("first_token_ps")]
        e2e = [a.finished_ps - a.sent_ps for a in at("finished_ps") if a.outcome == COMPLETED]
        return Seen(
            _rate(hits),
            _counted(ttft, self._ttft.bounds) if self._ttft else None,
            _counted(e2e, self._e2e.bounds) if self._e2e else None,
        )


def _rate(pairs: list[tuple[int, int]]) -> float | None:
    return sum(hit for hit, _ in pairs) / sum(tokens for _, tokens in pairs) if pairs else None


def _counted(times_ps: list[int], bounds_s: tuple[float, ...]) -> Histogram | None:
    times_s = [each / PS_PER_S for each in times_ps if each >= 0]
    return histogram_of(times_s, bounds_s) if times_s else None
