"""The impact of changes as rows of text: a column for each of a few, or a row for each of many."""

from kvsim.reports.wording import Table, View, figure
from kvsim.studies.impact_types import ChangeImpact, ImpactSummary, Spike

HINT = "--impact shows what each change costs, against the same traffic without it."
_MOST_COLUMNS = 2
_PARTS = ("lost_capacity", "cold_cache", "imbalance", "retries")


def impact_view(view: View, impact: ImpactSummary) -> View:
    changes = impact.changes
    notes = [*view.notes, *impact.notes]
    if not changes:
        return view._replace(notes=notes)
    footnote = f"In windows of {impact.window_s:g} s."
    if any(change.entangled for change in changes):
        footnote += " + includes the effect of another change."
    if len(changes) <= _MOST_COLUMNS:
        tables = [_columns(changes, footnote)]
    else:
        tables = _rows(changes, footnote)
    lines = [f"The {_title(each)}: {_outcome(each)}" for each in changes[:_MOST_COLUMNS]]
    if len(changes) > _MOST_COLUMNS:
        lasting = sum(change.recovery == "does not recover" for change in changes)
        lines = [f"{len(changes):,} changes; after {lasting:,} the fleet does not recover"]
    return view._replace(
        headline=[view.headline[0], *lines, *view.headline[1:]],
        tables=[*view.tables, *tables, *_causes(changes)],
        notes=notes,
    )


def _outcome(change: ChangeImpact) -> str:
    recovery = {"recovered": "recovers ", "interrupted": "recovery "}.get(change.recovery, "")
    return (
        f"{recovery}{_recovery(change)}; p99 TTFT of {figure(change.worst_minute.ttft_p99_ms)} ms"
        f" in the worst minute; {change.failed_requests:,} requests fail"
    )


def _columns(changes: list[ChangeImpact], footnote: str) -> Table:
    columns = [_figures(change) for change in changes]
    rows = [(label, *(column[label] for column in columns)) for label in columns[0]]
    header = ("Impact", *map(_title, changes))
    footnote = f"In brackets: the same traffic with no change. {footnote}"
    return Table(header, [row for row in rows if any(row[1:])], footnote)


def _figures(change: ChangeImpact) -> dict[str, str]:
    minute = change.worst_minute
    out_of_slo = f"{_seconds(change.out_of_slo_s)} ({_seconds(change.baseline_out_of_slo_s)})"
    took_s = None if change.settled_s is None else change.settled_s - change.start_s
    return {
        "Takes": "never ends" if took_s is None else _seconds(took_s) * (took_s > 0),
        "Recovery": _recovery(change),
        "Hit-rate dip": f"{100 * change.hit_rate_dip:.1f} points",
        "Worst minute": f"from {_seconds(minute.start_s)}",
        "  p99 TTFT, ms": f"{figure(minute.ttft_p99_ms)} ({figure(minute.baseline_ttft_p99_ms)})",
        "  failed": f"{minute.failed:,} of {minute.requests:,}" * (minute.failed > 0),
        "Time out of SLO": out_of_slo * (change.out_of_slo_s is not None),
        "Requests aborted": f"{change.aborted_requests:,}",
        "Requests failed": f"{change.failed_requests:,}",
        "Tokens recomputed": f"{change.recomputed_tokens:,}",
        "Peak GPUs": f"{change.peak_gpus:,} ({change.baseline_peak_gpus:,})",
        "GPU-hours": f"{change.gpu_hours:,.2f} ({change.baseline_gpu_hours:,.2f})",
    }


def _rows(changes: list[ChangeImpact], footnote: str) -> list[Table]:
    harm = [
        (
            _title(change),
            _recovery(change),
            f"{100 * change.hit_rate_dip:.1f}",
            figure(change.worst_minute.ttft_p99_ms),
            _seconds(change.out_of_slo_s),
        )
        for change in changes
    ]
    cost = [
        (
            _title(change),
            f"{change.aborted_requests:,}",
            f"{change.failed_requests:,}",
            f"{change.recomputed_tokens:,}",
            f"{change.peak_gpus:,}",
            f"{change.gpu_hours - change.baseline_gpu_hours:+,.2f}",
        )
        for change in changes
    ]
    harms = ("recovery", "hit-rate dip,\npoints", "worst minute's\np99 TTFT, ms", "out of\nSLO")
    costs = ("aborted", "failed", "tokens\nrecomputed", "peak\nGPUs", "extra\nGPU-hours")
    if out_s := sum(change.baseline_out_of_slo_s or 0 for change in changes):
        footnote += f" With no change, {_seconds(out_s)} in all are out of SLO."
    return [Table(("Impact", *harms), harm, footnote), Table(("Cost", *costs), cost)]


def _causes(changes: list[ChangeImpact]) -> list[Table]:
    rows = []
    for change in changes:
        if change.ttft_spike_ms and change.e2e_spike_ms and change.recovery != "unaffected":
            rows.append((_title(change), "TTFT", *_parts(change.ttft_spike_ms)))
            rows.append(("", "E2E", *_parts(change.e2e_spike_ms)))
    header = ("Rise of the mean, ms", "", "total", *(each.replace("_", "\n") for each in _PARTS))
    footnote = "Until recovery. Each cause is added to those on its left."
    return [Table(header, rows, footnote)] if rows else []


def _parts(spike: Spike) -> list[str]:
    values = [getattr(spike, name) for name in ("total", *_PARTS)]
    return [f"{value:z,.{0 if abs(spike.total) >= 100 else 1}f}" for value in values]


def _title(change: ChangeImpact) -> str:
    return f"{change.kind.replace('_', ' ')} at {_seconds(change.start_s)}" + "+" * change.entangled


def _recovery(change: ChangeImpact) -> str:
    return {
        "unaffected": "unaffected",
        "recovered": f"after {_seconds(change.recovery_s)}",
        "does not recover": f"does not recover in {_seconds(change.observed_s)}",
        "interrupted": f"not in the {_seconds(change.observed_s)} seen",
    }[change.recovery]


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 0 if value >= 10 else 3):,.12g} s"
