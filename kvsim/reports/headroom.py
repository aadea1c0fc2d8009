"""The most traffic that a fleet takes, as rows of text."""

from kvsim.reports.sizing import (
    limit_cells,
    limit_titles,
    replicas_text,
    run_options,
    slo_word,
    thin_footnote,
)
from kvsim.reports.wording import Table, View, figure
from kvsim.studies.sizing.headroom import Headroom
from kvsim.studies.sizing.types import HeadroomSummary

_RESOURCES = {
    "prefill": ("prefill", "Prefill twice as fast"),
    "decode": ("decode", "Decode twice as fast"),
    "kv_memory": ("KV memory", "Twice the KV memory"),
    "batch_limit": ("the batch limit", "Twice the running requests"),
}
_BEYOND = {
    "slo": "The SLO is missed.",
    "backlog": "The SLO is met only because the traffic ends: the fleet does not keep up.",
    "search": "Not tried: the fleet may take more.",
}


def view(headroom: Headroom) -> View:
    summary = headroom.summary
    fleet, scale = f"A fleet of {replicas_text(summary.replicas)}", summary.rate_scale
    tables = [_points(summary)]
    if scale is None:
        reason = summary.reason.text if summary.reason else ""
        return View(
            [f"{fleet} fails even under light traffic: {reason}"], [], tables, summary.notes
        )
    headline = f"{fleet} takes {'at least ' * (summary.limited_by == 'search')}"
    headline += f"{summary.growth:.3g} times this traffic"
    if summary.reliefs:
        binds = " and ".join(_RESOURCES[each][0] for each in summary.binds)
        headline += f", limited by {binds}" if binds else "; no one resource raises that"
        rows = [
            (
                _RESOURCES[each.resource][1],
                _scale(each.rate_scale),
                f"{each.rate_scale / scale - 1:+.0%}" if each.rate_scale else "-",
            )
            for each in summary.reliefs
        ]
        tables.append(Table(("What binds", "rate_scale", "gain"), rows))
    knee = "Outside the loads below."
    if summary.knee_rate_scale:
        knee = f"Near rate_scale {summary.knee_rate_scale:g}; beyond it latency outgrows the load."
    facts = [("Beyond it", _BEYOND[summary.limited_by or "slo"]), ("Knee", knee)]
    if summary.model_error:
        ends = [
            f"{_scale(e.rate_scale)} with steps x {e.step_scale:.2f}" for e in summary.model_error
        ]
        facts.append(("Model error", f"The limit is rate_scale {'; '.join(ends)}."))
    command = run_options([f"workload.rate_scale={scale:g}"])
    return View([headline], facts, tables, summary.notes, command)


def _scale(scale: float | None) -> str:
    return "none" if scale is None else f"{scale:g}"


def _points(summary: HeadroomSummary) -> Table:
    rows = [
        (
            f"{point.rate_scale:g}",
            figure(point.requests_per_s),
            *limit_cells(point.slo),
            figure(point.mean_e2e_ms),
            slo_word(point.slo_met, point.overloaded),
        )
        for point in summary.points
    ]
    limits = limit_titles(summary.points[0].slo)
    header = ("rate_scale", "requests\na second", *limits, "mean\nE2E, ms", "SLO")
    return Table(header, rows, thin_footnote(rows))
