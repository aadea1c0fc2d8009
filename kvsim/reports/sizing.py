"""The answer of `kvsim size` as rows of text."""

import json
import shlex

from msgspec import to_builtins

from kvsim.reports.wording import Table, View, cost_text, figure, money
from kvsim.sim.results.types import SloCheck
from kvsim.studies.sizing.fleet import Sizing
from kvsim.studies.sizing.types import Outcome, SizeAtError, Sized, SizeSummary

_CONDITIONS = {
    "as_written": "as written",
    "replica_down": "with a replica down",
    "cold": "from cold",
    "rollout": "through a rollout",
}


def view(sizing: Sizing) -> View:
    summary = sizing.summary
    best, several = summary.candidates[0], len(summary.candidates) > 1
    facts = {
        "Cost": cost_text(summary.cost) if summary.cost else "",
        "Each needs": _needs(summary),
        "Established": _established(best),
        "Model error": _model_error(summary),
        "Other traffic": _samples(summary),
    }
    fleets = [(summary.passing, "as_written"), (summary.failing, summary.failing_condition)]
    rows = [_row(outcome, condition) for outcome, condition in fleets if outcome and condition]
    checks = next((outcome.slo for outcome, _ in fleets if outcome and outcome.slo), [])
    tables = []
    if checks:
        header = ("Replicas", *limit_titles(checks), "failed", "SLO")
        padded = [(row[0], *["-"] * (len(header) - len(row)), *row[1:]) for row in rows]
        tables.append(Table(header, padded, thin_footnote(padded)))
    if several:
        tables.append(_ranking(summary))
    notes = [f"{each.name}: {each.reason.text}." for each in summary.candidates if each.reason]
    command = None
    if summary.replicas:
        sets = [f"engine={json.dumps(best.engine)}"] * several
        if any(each.prefill_replicas for each in summary.candidates):
            sets = sets * (len({json.dumps(each.engine) for each in summary.candidates}) > 1)
            sets += _pool_overrides(sizing)
        if any(each.engine and each.tiers != best.tiers for each in summary.candidates):
            sets = sets * any(each.engine != best.engine for each in summary.candidates)
            sets.append(f"cache.tiers={json.dumps(best.tiers)}")
        command = run_options([*sets, f"fleet.replicas={summary.replicas}"])
    shown = [(name, text) for name, text in facts.items() if text]
    return View(_headline(summary), shown, tables, notes * several + summary.notes, command)


def _pool_overrides(sizing: Sizing) -> list[str]:
    if sizing.scenario is None or sizing.scenario.disaggregation:
        return [f"disaggregation.prefill.replicas={sizing.summary.prefill_replicas}"]
    fleet, changes = sizing.scenario.fleet, sizing.scenario.changes
    return [
        "disaggregation=null",
        f"fleet.router={fleet.router}",
        *[f"fleet.router_options={json.dumps(fleet.router_options)}"] * bool(fleet.router_options),
        *[f"changes={json.dumps(to_builtins(changes))}"] * bool(changes),
    ]


def run_options(overrides: list[str]) -> tuple[str, str]:
    line = " ".join(f"--set {shlex.quote(each)}" for each in overrides)
    return "To replay it, add to `kvsim run`", line


def replicas_text(count: int) -> str:
    return f"{count:,} replica{'s' * (count != 1)}"


def limit_titles(checks: list[SloCheck]) -> list[str]:
    return [f"{check.name}\nlimit {figure(check.limit_ms)}" for check in checks]


def limit_cells(checks: list[SloCheck]) -> list[str]:
    return [
        "*" * check.too_few_samples
        + ("failures" if check.value_ms is None and not check.met else figure(check.value_ms))
        for check in checks
    ]


def thin_footnote(rows: list[tuple[str, ...]]) -> str:
    thin = any(cell.startswith("*") for row in rows for cell in row)
    return "* fewer than 10 samples lie beyond this percentile" * thin


def slo_word(met: bool, overloaded: bool = False) -> str:
    return ("met" if met else "MISSED") + ", overloaded" * overloaded


def _headline(summary: SizeSummary) -> list[str]:
    best = summary.candidates[0]
    if summary.replicas is None:
        reason = summary.reason.text if summary.reason else ""
        return [f"No fleet meets this SLO: {reason}", best.name]
    also = " and ".join(_CONDITIONS[each.condition] for each in summary.conditions[1:])
    lines = [
        f"The SLO needs {_fleet_text(best)}"
        f" ({summary.gpus:,} GPU{'s' * (summary.gpus != 1)})"
        + (f", to hold also {also}" if also else ""),
        best.name,
    ]
    if best.overloaded:
        enough = summary.sustained_replicas
        lines[0] += ", but OVERLOADED: they pass only because the traffic ends or is shed; " + (
            f"{enough:,} keep up" if enough else "no fleet of a similar size keeps up"
        )
    split = bool(best.prefill_replicas)
    if others := [each for each in summary.candidates if bool(each.prefill_replicas) != split]:
        rival, kind = others[0], "An ordinary" if split else "A disaggregated"
        needs = f"needs {_fleet_text(rival)} ({rival.gpus or 0:,} GPUs)"
        lines.append(f"{kind} fleet {needs if rival.replicas else 'cannot meet it'}")
    if close := sum(each.within_model_error for each in summary.candidates):
        rivals = f"{close} other set-up{'s' * (close > 1)}"
        lines.append(f"Too close to call: its lead over {rivals} is within the model error")
    return lines


def _fleet_text(row: Sized) -> str:
    if row.prefill_replicas:
        return f"{row.prefill_replicas:,} prefill and {row.replicas or 0:,} decode replicas"
    return replicas_text(row.replicas or 0)


def _count(row: Sized | SizeAtError) -> str:
    if row.replicas and row.prefill_replicas:
        return f"{row.prefill_replicas}P+{row.replicas}D"
    return str(row.replicas or "")


def _needs(summary: SizeSummary) -> str:
    needs = [
        f"{each.replicas or 'none'} {_CONDITIONS[each.condition]}" for each in summary.conditions
    ]
    return "; ".join(needs) if len(needs) > 1 else ""


def _established(best: Sized) -> str:
    failed = best.failing_sizes
    if not failed:
        return ""
    every = sum(size == place for place, size in enumerate(failed, 1))
    text = f"Every size up to {every:,} was simulated, and fails"
    if rest := len(failed) - every:
        text += f"; so do {rest} of those from there to {failed[-1]:,} (--max-replicas tries each)"
    return f"{text}."


def _model_error(summary: SizeSummary) -> str:
    best = summary.candidates[0]
    if not best.model_error:
        return ""
    ends = "; ".join(
        f"{_count(end) or f'none up to {end.most_replicas}'} with steps x {end.step_scale:.2f}"
        for end in best.model_error
    )
    verdict = "DEPENDS on it" if summary.depends_on_model_error else "holds at both ends"
    return f"The answer {verdict}: {ends}. Step times are {best.step_times}."


def _samples(summary: SizeSummary) -> str:
    if not summary.resampled_replicas:
        return ""
    counts = ", ".join(str(each or "far more") for each in summary.resampled_replicas)
    verdict = "DEPENDS on the sample" if summary.depends_on_sample else "held"
    return f"The answer {verdict}. Resampled traffic needs {counts} (--resamples N tries more)."


def _row(outcome: Outcome, condition: str) -> tuple[str, ...]:
    name = f"{outcome.replicas:,}" + f", {_CONDITIONS[condition]}" * (condition != "as_written")
    if not outcome.slo:
        return name, "too few to run"
    word = slo_word(outcome.slo_met, outcome.overloaded)
    return name, *limit_cells(outcome.slo), f"{outcome.failed:,}", word


def _ranking(summary: SizeSummary) -> Table:
    def row(each: Sized) -> tuple[str, ...]:
        ends = " to ".join(_count(end) or "?" for end in each.model_error)
        remarks = {
            "close": each.within_model_error,
            "overloaded": each.overloaded,
            "sheds": each.failed,
            "cannot start" if each.engine is None else "no fleet": each.reason,
        }
        return (
            each.name,
            (_count(each) or "-") + (f" ({ends})" if ends else ""),
            f"{each.gpus or '-'}",
            *[money(each.cost.per_million_requests if each.cost else None)] * priced,
            each.step_times or "-",
            ", ".join(remark for remark, applies in remarks.items() if applies),
        )

    priced = summary.ranked_by == "cost"
    header = ("Set-up", "replicas", "GPUs", *["cost per\nmillion"] * priced, "step\ntimes", "")
    footnote = (
        "In brackets, at both ends of the model error; `close` is within that of the first."
        " What precision does to answers is not modelled."
    )
    return Table(header, [row(each) for each in summary.candidates], footnote)
