"""A run's summary as rows of text, for the terminal and for the page."""

from collections.abc import Sequence
from typing import NamedTuple

from kvsim.models.profile import Errors
from kvsim.sim.results.percentiles import FIGURES
from kvsim.sim.results.types import (
    Disaggregated,
    Group,
    Latency,
    SloCheck,
    Spending,
    StepTimes,
    Summary,
)

_LATENCIES = {
    "ttft_ms": "Time to first token",
    "front_end_ms": "  in the front end",
    "queue_ms": "  in the queue",
    "prefill_ms": "  in prefill",
    "transfer_ms": "  in KV transfer",
    "decode_wait_ms": "  on decode",
    "ttfc_ms": "Time to first content",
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
THIN = "* fewer than 10 samples lie beyond this percentile"
_MOST_GROUPS = 100
_SHARING = {
    "estimated": "; from ESTIMATED token counts",
    "assumed": "; rests on ASSUMED sharing, as the trace shows none",
}
_UNEVEN = 1.15


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    footnote: str = ""


class Section(NamedTuple):
    title: str
    lines: list[str]
    tables: list[Table]


class View(NamedTuple):
    """The first line of `headline` is the decision."""

    headline: list[str]
    facts: list[tuple[str, str]]
    tables: list[Table]
    notes: list[str]
    command: tuple[str, str] | None = None  # what it is for, and a line to copy
    sections: Sequence[Section] = ()


def run_view(summary: Summary) -> View:
    return View(headline(summary), _facts(summary), _tables(summary), summary.notes)


def run_decision(summary: Summary) -> str:
    overloaded = "Overloaded. " * summary.overloaded
    if missed := [slo_name(check.name) for check in summary.slo if not check.met]:
        return f"{overloaded}Misses the SLO on {', '.join(missed)}"
    if timed := [check for check in summary.slo if check.value_ms is not None]:
        used, name = max(((each.value_ms or 0) / each.limit_ms, each.name) for each in timed)
        margin = f"Meets the SLO, with {1 - used:.0%} to spare on {slo_name(name)}"
        return "Overloaded, though within the SLO so far" if overloaded else margin
    failed = summary.requests - summary.outcomes.completed
    return (
        f"{overloaded}{share(summary.token_hit_rate)} of prompt tokens hit the cache, and p99 TTFT"
        f" is {figure(summary.ttft_ms.p99)} ms"
    ) + f"; {failed:,} of {summary.requests:,} requests fail" * (failed > 0)


def slo_name(key: str) -> str:
    metric, percent, _ = key.split("_")
    return f"{percent} {'session time' if metric == 'session' else metric.upper()}"


def headline(summary: Summary) -> list[str]:
    setup = summary.setup
    if pools := summary.disaggregation:
        return [
            f"{name}: {pool.replicas:,} replica{'s' * (pool.replicas > 1)} of {pool.description};"
            f" {pool.kv_tokens:,} KV tokens each; {pool.router} routing"
            for name, pool in (("Prefill", pools.prefill), ("Decode", pools.decode))
        ]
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
    requests = f"{summary.requests:,} in {summary.duration_s:,.0f} s, {_loop(summary)}: {ends}"
    if summary.warmup_requests:
        requests += f"; {summary.warmup_requests:,} more in the warm-up"
    gpus = f"{summary.peak_gpus:,} at the peak, {summary.gpu_hours:,.2f} GPU-hours"
    if summary.imbalance and summary.imbalance >= _UNEVEN:
        gpus += f"; the busiest replica got {summary.imbalance:.1f} times an even share"
    facts = {
        "Verdict": _alarms(summary),
        "Requests": requests,
        "Failed tries": _waste(summary),
        "Hit rate": hits + _SHARING.get(summary.sharing, ""),
        "Output": f"{summary.output_tokens_per_s:,.0f} tokens/s"
        + _without(summary, "output_tokens_per_s"),
        "GPUs": gpus,
        **(_pool_facts(summary.disaggregation) if summary.disaggregation else {}),
        "Cost": cost_text(summary.cost) if summary.cost else "",
        "Preemptions": f"{summary.preemptions:,}" if summary.preemptions else "",
        "Step times": trust(summary.step_times),
        "Evidence": evidence_text(summary),
    }
    return [(name, text) for name, text in facts.items() if text]


def _pool_facts(pools: Disaggregated) -> dict[str, str]:
    uses = [
        f"{name} {pool.peak_gpus:,} GPUs, busy {share(pool.busy_share)} of the time"
        for name, pool in (("prefill", pools.prefill), ("decode", pools.decode))
    ]
    transfers = [
        f"{pools.transferred_gb:,.1f} GB, in the {pools.flow} flow",
        f"up to {share(pools.peak_pinned_share)} of a prefill replica's KV pinned",
        f"{pools.handshakes:,} handshakes" * bool(pools.handshakes),
        f"decode prefilled {pools.prefilled_on_decode:,} requests"
        * bool(pools.prefilled_on_decode),
    ]
    return {"Pools": "; ".join(uses), "KV transfer": "; ".join(filter(None, transfers))}


def evidence_text(summary: Summary) -> str:
    features: dict[str, list[str]] = {}
    for each in summary.evidence:
        features.setdefault(each.label, []).append(each.feature)
    return " ".join(f"{label.capitalize()}: {'; '.join(n)}." for label, n in features.items())


def _without(summary: Summary, field: str) -> str:
    features = [each.feature for each in summary.not_modelled if field in each.affects]
    return f"; NOT MODELLED: {' and '.join(features)}" if features else ""


def cost_text(cost: Spending) -> str:
    unit = f" {cost.currency}" if cost.currency else ""
    return (
        f"{money(cost.per_million_requests)}{unit} per million successful requests;"
        f" {money(cost.per_hour)} an hour, {money(cost.total)} in all"
    ) + (f" (prices of {cost.as_of})" if cost.as_of else "")


def money(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}" if value >= 0.1 else f"{value:.2g}"


def _alarms(summary: Summary) -> str:
    alarms = {"OVERLOADED": summary.overloaded, "CACHE NOT PAYING": summary.cache_alert}
    raised = [name for name, applies in alarms.items() if applies]
    return f"{', '.join(raised)}: see the notes" if raised else ""


def _loop(summary: Summary) -> str:
    limit = summary.setup.concurrency
    return f"{summary.setup.loop} loop" + (f" of at most {limit:,}" if limit else "")


def _waste(summary: Summary) -> str:
    parts = []
    if summary.retried_requests:
        parts.append(f"{summary.retried_requests:,} requests retried, {summary.attempts:,} tries")
    if summary.wasted_prefill_tokens or summary.wasted_output_tokens:
        parts.append(
            f"{summary.wasted_prefill_tokens:,} prefill and"
            f" {summary.wasted_output_tokens:,} output tokens wasted"
        )
    return "; ".join(parts)


def errors(error: Errors) -> str:
    names = ("throughput", "mean E2E", "mean TPOT", "mean TTFT", "p99 TTFT")
    shares = (error.throughput, error.e2e, error.tpot, error.ttft, error.ttft_p99)
    pairs = [f"{n} {share(v)}" for n, v in zip(names, shares, strict=True) if v is not None]
    return f"{', '.join(pairs)} ({error.method}, n = {error.runs:,})"


def latency_table(summary: Summary) -> Table:
    affected = {name for each in summary.not_modelled for name in each.affects}
    latencies = {
        label + " †" * (name in affected): getattr(summary.disaggregation, name, None)
        or getattr(summary, name, None)
        for name, label in _LATENCIES.items()
    }
    if summary.setup.loop == "closed" or any(c.name.startswith("session") for c in summary.slo):
        latencies["Whole session"] = summary.session_ms
    rows = [
        (label, *(_marked(latency, name) for name in FIGURES), f"{latency.count:,}")
        for label, latency in latencies.items()
        if latency is not None
    ]
    features = " and ".join(each.feature for each in summary.not_modelled)
    footnotes = _thin_footnote(rows), f"† NOT MODELLED: {features}" * bool(features)
    return Table(("Latency, ms", *FIGURES, "count"), rows, "; ".join(filter(None, footnotes)))


def miss_table(summary: Summary) -> Table:
    parts = {"hit": summary.cached_tokens}
    if summary.tiers:
        parts = {f"hit: {tier}": n for tier, n in summary.hit_tokens.items()}
    parts |= {f"missed: {cause.replace('_', ' ')}": n for cause, n in summary.miss_tokens.items()}
    rows = [(name, f"{n:,}", share(n / summary.input_tokens)) for name, n in parts.items() if n]
    return Table(("Prompt tokens", "count", "share"), rows)


def tier_table(summary: Summary) -> Table:
    rows = [
        (
            f"{tier.name}, {'shared' if tier.shared else 'each replica'}",
            f"{tier.tokens:,}",
            figure(tier.gib),
            share(tier.hit_tokens / summary.input_tokens if summary.input_tokens else None),
            figure(tier.read_bytes / 1e9),
            figure(tier.written_bytes / 1e9),
        )
        for tier in summary.tiers
    ]
    return Table(("Cache tier", "tokens", "GiB", "hits", "GB read", "GB written"), rows)


def _tables(summary: Summary) -> list[Table]:
    found = [latency_table(summary)]
    if summary.input_tokens:
        found.append(miss_table(summary))
    if summary.tiers:
        found.append(tier_table(summary))
    if summary.slo:
        header = ("SLO met" if summary.slo_met else "SLO missed", "limit", "result", "")
        footnote = "Failed requests count as slower than any limit."
        failed = summary.outcomes.completed < summary.requests
        found.append(Table(header, [_verdict(check) for check in summary.slo], footnote * failed))
    return found


def trust(times: StepTimes) -> str:
    text = _BASES[times.basis]
    if times.error:
        text += f" Median error: {errors(times.error)}."
    if times.extrapolated_share is not None:
        text += f" {share(times.extrapolated_share)} of GPU time lay beyond the measured range."
    return text


def _marked(latency: Latency, name: str) -> str:
    value = getattr(latency, name)
    return "*" * (value is not None and name in latency.too_few_samples) + figure(value)


def _thin_footnote(rows: Sequence[tuple[str, ...]]) -> str:
    return THIN if any(cell.startswith("*") for row in rows for cell in row[1:]) else ""


def group_table(key: str, groups: list[Group]) -> Table:
    shown = groups
    footnote = "Latencies in ms, of completed requests."
    if len(groups) > _MOST_GROUPS:
        if key != "window":
            shown = sorted(groups, key=lambda group: -group.requests)
        shown = shown[:_MOST_GROUPS]
        footnote += f" --json has {len(groups) - len(shown):,} more rows."
    columns = {
        "From, s" if key == "window" else key.capitalize(): [_name(g.name) for g in shown],
        "requests": [f"{g.requests:,}" for g in shown],
        "failed": [f"{g.failed:,}" for g in shown if any(each.failed for each in shown)],
        "token\nhits": [share(g.token_hit_rate) for g in shown],
        "request\nhits": [share(g.request_hit_rate) for g in shown],
        "TTFT\np50": [_marked(g.ttft_ms, "p50") for g in shown],
        "TTFT\np99": [_marked(g.ttft_ms, "p99") for g in shown],
        "TPOT\np99": [_marked(g.tpot_ms, "p99") for g in shown],
        "SLO": [{True: "met", False: "MISSED", None: ""}[g.slo_met] for g in shown],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    rows = list(zip(*columns.values(), strict=True))
    return Table(tuple(columns), rows, f"{footnote} {_thin_footnote(rows)}".rstrip())


def _name(name: str | float | None) -> str:
    if isinstance(name, str):  # a control character would act on the terminal
        return name if name.isprintable() else repr(name)
    return "(none)" if name is None else f"{name:,.12g}"


def _verdict(check: SloCheck) -> tuple[str, ...]:
    name = check.name
    if check.window_start_s is not None:
        name += f", worst window (from {check.window_start_s:,g} s, n = {check.samples:,})"
    result = f"{check.failed:,} failed" if check.value_ms is None and not check.met else None
    verdict = "met" if check.met else "MISSED"
    return name, figure(check.limit_ms), result or figure(check.value_ms), verdict


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def share(value: float | None) -> str:
    if value is None:
        return "-"
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"
