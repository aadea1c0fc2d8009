"""A summary as rows of text, for the terminal and for the page."""

from typing import NamedTuple

from kvsim.sim.results.types import Latency, SloCheck, Summary

_LATENCIES = {
    "ttft_ms": "Time to first token",
    "queue_ms": "  in the queue",
    "prefill_ms": "  in prefill",
    "tpot_ms": "Time per output token",
    "itl_ms": "Inter-token latency",
    "e2e_ms": "End to end",
}
_FIGURES = ("mean", "p50", "p90", "p95", "p99")


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footnote: str = ""


def headline(summary: Summary) -> list[str]:
    setup = summary.setup
    replicas = f"{setup.replicas:,} replica{'s' * (setup.replicas > 1)}"
    return [
        f"{replicas} of {setup.description}",
        f"{setup.kv_tokens:,} KV tokens each, in blocks of {setup.block_size}; "
        f"{setup.router} routing",
    ]


def facts(summary: Summary) -> list[tuple[str, str]]:
    outcomes = summary.outcomes
    counts = {name: getattr(outcomes, name) for name in outcomes.__struct_fields__}
    ends = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items() if n)
    hits = f"{_share(summary.token_hit_rate)} of tokens"
    hits += f", {_share(summary.request_hit_rate)} of requests"
    if summary.rejected_share:
        hits += f" (without the {_share(summary.rejected_share)} rejected)"
    return [
        ("Requests", f"{summary.requests:,} in {summary.duration_s:,.0f} s: {ends}"),
        ("Hit rate", hits),
        ("Output", f"{summary.output_tokens_per_s:,.0f} tokens/s"),
        ("Preemptions", f"{summary.preemptions:,}"),
    ]


def tables(summary: Summary) -> list[Table]:
    latencies: dict[str, Latency] = {label: getattr(summary, n) for n, label in _LATENCIES.items()}
    rows = [(label, *_figures(latency)) for label, latency in latencies.items()]
    marked = any("*" in cell for row in rows for cell in row)
    footnote = "* fewer than 10 samples lie beyond this percentile" if marked else ""
    found = [Table(("Latency, ms", *_FIGURES, "count"), rows, footnote)]
    if summary.input_tokens:
        parts = {"hit": summary.cached_tokens}
        parts |= {
            f"missed: {cause.replace('_', ' ')}": n for cause, n in summary.miss_tokens.items()
        }
        rows = [
            (name, f"{n:,}", _share(n / summary.input_tokens)) for name, n in parts.items() if n
        ]
        found.append(Table(("Prompt tokens", "count", "share"), rows))
    if summary.slo:
        header = ("SLO met" if summary.slo_met else "SLO missed", "limit", "result", "")
        footnote = "Failed requests count as slower than any limit."
        failed = summary.outcomes.completed < summary.requests
        found.append(Table(header, [_verdict(check) for check in summary.slo], footnote * failed))
    return found


def _figures(latency: Latency) -> list[str]:
    cells = []
    for name in _FIGURES:
        value = getattr(latency, name)
        mark = "*" if value is not None and name in latency.too_few_samples else ""
        cells.append(mark + _milliseconds(value))
    return [*cells, f"{latency.count:,}"]


def _verdict(check: SloCheck) -> tuple[str, ...]:
    name = check.name
    if check.window_start_s is not None:
        name += f", worst window (from {check.window_start_s:,g} s)"
    result = "failed requests" if check.value_ms is None and not check.met else None
    verdict = "met" if check.met else "MISSED"
    return name, _milliseconds(check.limit_ms), result or _milliseconds(check.value_ms), verdict


def _milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def _share(value: float | None) -> str:
    if value is None:
        return "-"
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"
