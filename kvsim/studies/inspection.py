"""What is in this traffic?"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise
from math import fsum, sqrt
from typing import TYPE_CHECKING

from kvsim.answer import Shown, repeatable
from kvsim.scenario.loading import Overrides
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.percentiles import percentile
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies import inspection_types as types
from kvsim.studies.curve import KNEE_PERCENT, POOLED, Curve, span_s_of
from kvsim.studies.traffic import Traffic, read_traffic
from kvsim.traces.arrivals import Clock
from kvsim.traces.reuse import Reuse
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Chain

if TYPE_CHECKING:
    from pandas import DataFrame

_MINUTE_PS = 60 * PS_PER_S
_MIN_MINUTES = 5  # for a variance
_PREFIXES = 10
_LABELS = ("tenant", "task", "model")


class Inspection(Shown):
    """`summary` has the figures, and `requests` a row for each request."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.curve = Curve(trace, None)
        with collector_paused():
            self.summary = _summarise(trace, self.curve)

    @cached_property
    def requests(self) -> DataFrame:
        from pandas import DataFrame

        rows = [
            (each.index, each.arrival_ps / PS_PER_S, each.input_tokens, each.output_tokens)
            for each in self.trace.requests
        ]
        table = DataFrame(rows, columns=["index", "arrival_s", "input_tokens", "output_tokens"])
        sessions = [each.session for each in self.trace.requests]
        return table.assign(session=sessions, ideal_hit_tokens=self.curve.prompts.hits)


@repeatable
def inspect_trace(
    traffic: Traffic, overrides: Overrides = (), *, progress: Progress | None = None
) -> Inspection:
    """Describe a trace, or a scenario's workload. Bad input raises InputError."""
    return Inspection(read_traffic(traffic, overrides, progress, recorded_times=True)[1])


def _summarise(trace: Trace, curve: Curve) -> types.InspectionSummary:
    requests, reuse, span_s = trace.requests, curve.prompts, span_s_of(trace)
    times_ps = [request.arrival_ps - requests[0].arrival_ps for request in requests]
    inputs = [request.input_tokens for request in requests]
    outputs = [request.output_tokens for request in requests]
    hit_tokens, size = sum(reuse.hits), trace.block_size
    hit_blocks, blocks = (sum(-(-tokens // size) for tokens in xs) for xs in (reuse.hits, inputs))
    gaps_s = [ttl_ps / PS_PER_S for ttl_ps in reuse.ttls_ps_for([50, 90, 99])]
    knee = reuse.capacities_for([KNEE_PERCENT])
    clock, notes = Clock(requests), [POOLED, *trace.notes]
    if coarse := clock.is_coarse():
        notes.append(
            f"The clock ticks every {clock.tick_ps() / PS_PER_S:,g} s, which hides shorter gaps"
            " and bursts. A run spreads arrivals over the tick (workload.arrivals)."
        )
    return types.InspectionSummary(
        format=trace.format,
        sharing=trace.sharing,
        requests=len(requests),
        answer_cache_hits=trace.answer_cache_hits,
        failed_calls=trace.failed_calls,
        span_s=span_s,
        input_tokens=curve.input_tokens,
        output_tokens=sum(outputs),
        ideal_hit_tokens=hit_tokens,
        ideal_token_hit_rate=hit_tokens / curve.input_tokens,
        ideal_token_hit_rate_with_answers=sum(curve.answers.hits) / curve.input_tokens,
        ideal_block_hit_rate=hit_blocks / blocks if size > 1 else None,
        block_size=size if size > 1 else None,
        reported=_reported(requests, reuse.hits),
        requests_per_s=_rate(times_ps, [1] * len(requests)),
        input_tokens_per_s=_rate(times_ps, inputs),
        output_tokens_per_s=_rate(times_ps, outputs),
        burstiness=types.Burstiness(None if coarse else _gap_cv(times_ps), _dispersion(times_ps)),
        input_length=_spread(inputs),
        output_length=_spread(outputs),
        sessions=_sessions(trace),
        reuse_gap_s=types.Gaps(*gaps_s) if gaps_s else None,
        working_set=types.WorkingSet(
            curve.input_tokens - hit_tokens, max(reuse.awaited_tokens()), knee[0] if knee else None
        ),
        prefixes=_prefixes(trace, reuse),
        by={label: rows for label in _LABELS if len(rows := _shares(trace, reuse, label)) > 1},
        notes=notes,
    )


def _spread(values: Iterable[float]) -> types.Spread:
    ordered = sorted(map(float, values))
    p50, p90, p99 = (percentile(ordered, percent) or 0.0 for percent in (50, 90, 99))
    return types.Spread(fsum(ordered) / len(ordered), p50, p90, p99, ordered[-1])


def _rate(times_ps: list[int], amounts: list[int]) -> types.Rate:
    """The busiest minute is any 60 s, not a minute of the clock."""
    sums, first, most = [0, *accumulate(amounts)], 0, 0
    for last, time_ps in enumerate(times_ps):
        while times_ps[first] + _MINUTE_PS <= time_ps:
            first += 1
        most = max(most, sums[last + 1] - sums[first])
    span_ps = times_ps[-1]
    mean = sums[-1] * PS_PER_S / span_ps if span_ps else None
    return types.Rate(mean, most / 60 if span_ps >= _MINUTE_PS else None)


def _gap_cv(times_ps: list[int]) -> float | None:
    if len(times_ps) < 3 or not times_ps[-1]:
        return None
    squares = sum((later - earlier) ** 2 for earlier, later in pairwise(times_ps))
    return sqrt(squares * (len(times_ps) - 1) / times_ps[-1] ** 2 - 1)


def _dispersion(times_ps: list[int]) -> float | None:
    minutes = times_ps[-1] // _MINUTE_PS  # whole ones
    if minutes < _MIN_MINUTES:
        return None
    counts = Counter(time_ps // _MINUTE_PS for time_ps in times_ps)
    del counts[minutes]
    total, squares = counts.total(), sum(count**2 for count in counts.values())
    return (squares * minutes - total**2) / (total * (minutes - 1))


def _sessions(trace: Trace) -> types.Sessions:
    arrivals: defaultdict[int, list[int]] = defaultdict(list)
    for request in trace.requests:
        arrivals[request.session].append(request.arrival_ps)
    gaps_s = [(b - a) / PS_PER_S for times in arrivals.values() for a, b in pairwise(times)]
    turns = _spread(map(len, arrivals.values()))
    gap_s = _spread(gaps_s) if gaps_s else None
    return types.Sessions(len(arrivals), not trace.has_sessions, turns, gap_s)


def _reported(requests: list[Request], hits: list[int]) -> types.Reported | None:
    rows = [
        (request.input_tokens, request.reported_cached_tokens, hit)
        for request, hit in zip(requests, hits, strict=True)
        if request.reported_cached_tokens >= 0
    ]
    if not rows:
        return None
    tokens, reported, ideal = map(sum, zip(*rows, strict=True))
    return types.Reported(len(rows), reported / tokens, ideal / tokens)


def _shares(trace: Trace, reuse: Reuse, label: str) -> list[types.Share]:
    names: list[str] = getattr(trace, f"{label}s")
    if len(names) == 1:
        return []
    sums = [[0, 0, 0] for _ in names]
    for request, hit in zip(trace.requests, reuse.hits, strict=True):
        row = sums[getattr(request, label)]
        row[:] = row[0] + 1, row[1] + request.input_tokens, row[2] + hit
    shares = [
        types.Share(name, count, tokens, hits / tokens)
        for name, (count, tokens, hits) in zip(names, sums, strict=True)
        if count
    ]
    return sorted(shares, key=lambda share: -share.input_tokens)


def _prefixes(trace: Trace, reuse: Reuse) -> list[types.Prefix]:
    """Each hit counts for the longest prefix that it matched, so the savings never overlap."""
    rows = list(zip(trace.requests, reuse.chains, strict=True))
    saved: Counter[tuple[int, Chain, int]] = Counter()
    for (request, chain), hit in zip(rows, reuse.hits, strict=True):
        if hit:
            saved[request.salt, chain.holding(hit - 1), hit] += hit
    prefixes = []
    for (salt, last, tokens), saving in saved.most_common(_PREFIXES):
        senders = [
            request
            for request, chain in rows
            if request.input_tokens >= tokens
            and request.salt == salt
            and chain.holding(tokens - 1) is last
        ]
        sessions = len({request.session for request in senders})
        segments = _segment_names(trace, senders[0], tokens)
        prefixes.append(types.Prefix(tokens, segments, len(senders), sessions, saving))
    return prefixes


def _segment_names(trace: Trace, request: Request, tokens: int) -> list[str]:
    """Of the segments that begin within a prompt's first tokens, each once."""
    names, mark = [], request.last_mark
    while mark is not None:
        if (mark.previous.end if mark.previous else 0) < tokens:
            names.append(trace.segments[mark.segment].name)
        mark = mark.previous
    return list(dict.fromkeys(reversed(names)))
