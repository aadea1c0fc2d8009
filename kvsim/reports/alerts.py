"""What to watch while a change is made, and when to undo it."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING

from kvsim.reports.wording import Section, Table, figure, share
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.breakdown import round_window_s
from kvsim.sim.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

HEADROOM = 1.5
HIT_SLACK = 0.05
_LEAST_QUEUE = 5
_FAILED_SHARE = 0.01
_USUAL_TIMES = 2  # stands in for a missing SLO
_MOST_WINDOWS = 20_000
_UNDOABLE = ("rollout", "prompt", "scale")
_QUANTILE = "histogram_quantile(0.99, sum by (le) (rate({}_bucket[{{window}}])))"
_RATIO = "sum(rate({}[{{window}}])) / sum(rate({}[{{window}}]))"
_QUERIES = {
    "p99 TTFT, s": (
        _QUANTILE.format("vllm:time_to_first_token_seconds"),
        _QUANTILE.format("sglang:time_to_first_token_seconds"),
    ),
    "Token hit rate": (
        _RATIO.format("vllm:prefix_cache_hits_total", "vllm:prefix_cache_queries_total"),
        _RATIO.format("sglang:cached_tokens_total", "sglang:prompt_tokens_total"),
    ),
    "Requests waiting": ("sum(vllm:num_requests_waiting)", "sum(sglang:num_queue_reqs)"),
}


def alerts(result: Result, baseline: Result | None) -> Section | None:
    """None unless a change meets some traffic."""
    changes = [each for each in result.occurrences if each.change >= 0]
    if not changes:
        return None
    action = "Roll back" if any(each.kind in _UNDOABLE for each in changes) else "Step in"
    return alerts_from(changes[0].start_ps / PS_PER_S, result, baseline, action)


def alerts_from(
    start_s: float, result: Result, baseline: Result | None, action: str
) -> Section | None:
    window_s = max(60, round_window_s(result.span_s, _MOST_WINDOWS))
    windows = _windows(result, window_s)
    after = windows[windows.end_s > start_s]
    if after.empty:
        return None
    usual = windows[(windows.end_s <= start_s) & (windows.start_s >= result.scenario.warmup_s)]
    if baseline is not None:
        usual = _windows(baseline, window_s).query(f"end_s > {start_s}")
    header = ("Signal", "With no change" if baseline else "Before", "Predicted", "Alert")
    footnote = (
        f"The worst window of {window_s:g} s, over the whole fleet. An alert means that things are"
        " worse than predicted. These are suggestions: check them against a quiet day."
    )
    rows = _thresholds(usual, after, result.scenario.slo.ttft_p99_ms)
    queries = [
        (name, *(query.format(window=f"{window_s:.0f}s") for query in pair))
        for name, pair in _QUERIES.items()
    ]
    caveat = (
        "Count failures at the gateway: a replica that stopped reports none. A histogram's p99 is"
        " only as fine as its buckets. SGLang needs --enable-metrics."
    )
    tables = [Table(header, rows, footnote), Table(("Query", "vLLM", "SGLang"), queries, caveat)]
    trigger = _trigger(result, usual, after, window_s, action)
    return Section("Alerts and rollback trigger", trigger, tables)


def _windows(result: Result, window_s: float) -> pd.DataFrame:
    windows = result.timeline(window_s)
    return windows.assign(failed_share=windows.failed / windows.requests)


def _worst(values: pd.Series[float], lowest: bool = False) -> float | None:
    values = values.dropna()
    return None if values.empty else float(values.min() if lowest else values.max())


def _thresholds(
    usual: pd.DataFrame, after: pd.DataFrame, slo_ms: float | None
) -> list[tuple[str, ...]]:
    both = usual, after
    ttft = [_worst(each.ttft_p99_ms) for each in both]
    hits = [_worst(each.token_hit_rate, lowest=True) for each in both]
    queue = [_worst(each.peak_queued) for each in both]
    failed = [_worst(each.failed_share) for each in both]
    least_hits = (hits[1] or 0) - HIT_SLACK
    most_queued = max(_LEAST_QUEUE, ceil(HEADROOM * (queue[1] or 0)))
    most_failed = max(_FAILED_SHARE, HEADROOM * (failed[1] or 0))
    waiting = ["-" if each is None else f"{each:,.0f}" for each in queue]
    most_ms = HEADROOM * (ttft[1] or 0)
    if slo_ms and (ttft[1] or 0) <= slo_ms:
        most_ms = min(most_ms, slo_ms)
    slow = f"above {figure(most_ms)}" if most_ms else "-"
    return [
        ("p99 TTFT, ms", *map(figure, ttft), slow),
        ("Token hit rate", *map(share, hits), f"below {least_hits:.0%}" if least_hits > 0 else "-"),
        ("Requests waiting", *waiting, f"above {most_queued:,}"),
        ("Failed", *map(share, failed), f"above {most_failed:.0%}" if most_failed < 1 else "-"),
    ]


def _trigger(
    result: Result, usual: pd.DataFrame, after: pd.DataFrame, window_s: float, action: str
) -> list[str]:
    limit_ms, reason = result.scenario.slo.ttft_p99_ms, "the SLO"
    if not limit_ms:
        limit_ms = _USUAL_TIMES * (_worst(usual.ttft_p99_ms) or 0)
        reason = "twice the usual worst"
    slow = f"p99 TTFT is above {figure(limit_ms)} ms ({reason}) or " if limit_ms else ""
    rule = (
        f"{action} if {slow}over {_FAILED_SHARE:.0%} of requests fail, for two windows of"
        f" {window_s:g} s in a row."
    )

    def fires_s(windows: pd.DataFrame) -> float | None:
        bad = windows.failed_share > _FAILED_SHARE
        if limit_ms:
            bad |= windows.ttft_p99_ms > limit_ms
        return _worst(windows.end_s[bad & bad.shift(fill_value=False)], lowest=True)

    if (at_s := fires_s(after)) is None:
        return [rule, "In the simulation this does not fire."]
    verdict = f"In the simulation this FIRES, at {at_s:,.0f} s"
    if fires_s(usual) is not None:
        return [
            rule,
            f"{verdict}; it also does without the change, so the fleet is short as it is.",
        ]
    return [rule, f"{verdict}: the fleet does not take this change as planned."]
