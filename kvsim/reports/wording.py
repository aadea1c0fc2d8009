"""A run's summary as rows of text, for the terminal and for the page."""

from collections.abc import Sequence
from typing import NamedTuple

from kvsim.models.profile import Errors
from kvsim.sim.results.types import Latency, SloCheck, StepTimes, Summary

_LATENCIES = {
    "ttft_ms": "Time to first token",
    "front_end_ms": "  in the front end",
    "queue_ms": "  in the queue",
    "prefill_ms": "  in prefill",
    "tpot_ms": "Time per output token",
    "itl_ms": "Inter-token latency",
    "e2e_ms": "End to end",
}
_BASES = {
    "given": "The scenario's own.",
    "measured": "Fitted on benchmarks of this set-up.",
    "transferred": "ESTIMATED, by scaling the benchmarks of another set-up.",
    "estimated": "ESTIMATED from data sheets; `kvsim calibrate` replaces the estimate.",
}
_FIGURES = ("mean", "p50", "p90", "p95", "p99")


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    footnote: str = ""


class View(NamedTuple):
    headline: list[str]
    facts: list[tuple[str, str]]
    tables: list[Table]
    notes: list[str]
    command: tuple[str, str] | None = None  # what it is for, and a line to copy


def run_view(summary: Summary) -> View:
    return View(headline(summary), _facts(summary), _tables(summary), summary.notes)


def headline(summary: Summary) -> list[str]:
    setup = summary.setup
    replicas = f"{setup.replicas:,} replica{'s' * (setup.replicas > 1)}"
    return [
        f"{replicas} of {setup.description}",
        f"{setup.kv_tokens:,} KV tokens each, in blocks of {setup.block_size}; "
        f"{setup.router} routing",
    ]


def _facts(summary: Summary) -> list[tuple[str, str]]:
    outcomes = summary.outcomes
    counts = {name: getattr(outcomes, name) for name in outcomes.__struct_fields__}
    ends = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items() if n)
    hits = f"{share(summary.token_hit_rate)} of tokens"
    hits += f", {share(summary.request_hit_rate)} of requests"
    if summary.rejected_share:
        hits += f" (without the {share(summary.rejected_share)} rejected)"
    return [
        ("Requests", f"{summary.requests:,} in {summary.duration_s:,.0f} s: {ends}"),
        ("Hit rate", hits),
        ("Output", f"{summary.output_tokens_per_s:,.0f} tokens/s"),
        ("Preemptions", f"{summary.preemptions:,}"),
        ("Step times", _trust(summary.step_times)),
    ]


def errors(error: Errors) -> str:
    names = ("throughput", "mean E2E", "mean TPOT", "mean TTFT", "p99 TTFT")
    shares = (error.throughput, error.e2e, error.tpot, error.ttft, error.ttft_p99)
    pairs = [f"{n} {share(v)}" for n, v in zip(names, shares, strict=True) if v is not None]
    return f"{', '.join(pairs)} ({error.method}, n = {error.runs:,})"


def _tables(summary: Summary) -> list[Table]:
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
        rows = [(name, f"{n:,}", share(n / summary.input_tokens)) for name, n in parts.items() if n]
        found.append(Table(("Prompt tokens", "count", "share"), rows))
    if summary.slo:
        header = ("SLO met" if summary.slo_met else "SLO missed", "limit", "result", "")
        footnote = "Failed requests count as slower than any limit."
        failed = summary.outcomes.completed < summary.requests
        found.append(Table(header, [_verdict(check) for check in summary.slo], footnote * failed))
    return found


def _trust(times: StepTimes) -> str:
    text = _BASES[times.basis]
    if times.error:
        text += f" Median error: {errors(times.error)}."
    if times.extrapolated_share is not None:
        text += f" {share(times.extrapolated_share)} of GPU time lay beyond the measured range."
    return text


def _figures(latency: Latency) -> list[str]:
    cells = []
    for name in _FIGURES:
        value = getattr(latency, name)
        mark = "*" if value is not None and name in latency.too_few_samples else ""
        cells.append(mark + figure(value))
    return [*cells, f"{latency.count:,}"]


def _verdict(check: SloCheck) -> tuple[str, ...]:
    name = check.name
    if check.window_start_s is not None:
        name += f", worst window (from {check.window_start_s:,g} s)"
    result = "failed requests" if check.value_ms is None and not check.met else None
    verdict = "met" if check.met else "MISSED"
    return name, figure(check.limit_ms), result or figure(check.value_ms), verdict


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def share(value: float | None) -> str:
    if value is None:
        return "-"
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"
