"""The fastest safe rollout, as rows of text."""

from kvsim.reports.sizing import limit_cells, limit_titles, run_options, slo_word, thin_footnote
from kvsim.reports.wording import Table, View
from kvsim.studies.sizing.rollouts import RolloutPlan
from kvsim.studies.sizing.types import Plan, PlanOutcome


def view(answer: RolloutPlan) -> View:
    summary = answer.summary
    fastest, own = summary.fastest, summary.as_written
    rows = [_row(name, each) for name, each in (("Fastest", fastest), ("As written", own)) if each]
    header = ("Plan", "takes, s", "peak\nGPUs", *limit_titles(own.slo), "failed", "SLO")
    footnote = f"Latencies are of the worst {summary.window_s:g} s. {thin_footnote(rows)}"
    tables = [Table(header, rows, footnote.rstrip())]
    facts = [("Searched", f"{summary.plans:,} rolling updates at {summary.at_s:,g} s")]
    if fastest is None or fastest.plan is None:
        reason = summary.reason.text if summary.reason else ""
        return View([f"No rollout plan keeps this SLO: {reason}"], facts, tables, summary.notes)
    if summary.model_error:
        ends = [
            f"{slo_word(e.slo_met)} with steps x {e.step_scale:.2f}" for e in summary.model_error
        ]
        facts.append(("Model error", f"The SLO is {'; '.join(ends)}."))
    headline = f"The fastest rollout that keeps the SLO takes {fastest.duration_s:,.0f} s"
    headline += f": {_settings(fastest.plan)}"
    return View([headline], facts, tables, summary.notes, run_options(summary.overrides))


def _settings(plan: Plan) -> str:
    parts = {
        f"max_surge {plan.max_surge}, max_unavailable {plan.max_unavailable}": True,
        f"a drain of {plan.drain_s:g} s": plan.drain_s,
        f"pauses of {plan.pause_s:g} s": plan.pause_s,
        "warming": plan.warm,
        f"a slow start of {plan.slow_start_s:g} s": plan.slow_start_s,
    }
    return ", ".join(text for text, applies in parts.items() if applies)


def _row(name: str, outcome: PlanOutcome) -> tuple[str, ...]:
    takes = "unfinished" if outcome.duration_s is None else f"{outcome.duration_s:,.0f}"
    results = *limit_cells(outcome.slo), f"{outcome.failed:,}", slo_word(outcome.slo_met)
    return name, takes, f"{outcome.peak_gpus:,}", *results
