"""An order plan, as rows of text and as a CSV file."""

import csv
import shlex
from pathlib import Path

from kvsim.reports.files import inert, replacing
from kvsim.reports.wording import Section, Table, View
from kvsim.studies.forecast.plan import Forecast
from kvsim.studies.forecast.types import Flip, ForecastSummary, Month, NodePlan

_MONTH_TITLES = ("Month", "users\nx", "context\nx", "serve+\nsurge+\nspare", "nodes", "order")
_MOST_TABLES = 4  # the CSV has every set-up


def view(answer: Forecast) -> View:
    summary = answer.summary
    best = summary.plans[0]
    facts = [("Sized on", f"The worst {summary.window_s:g} s of each month's traffic")]
    facts += [(flip.basis.capitalize(), _flip(flip, summary.currency)) for flip in summary.flips]
    facts += [(plan.name, plan.reason.text) for plan in summary.plans if plan.reason]
    planned = [plan for plan in summary.plans if plan.months]
    sections = [Section(plan.name, [], [_months(plan)]) for plan in planned[:_MOST_TABLES]]
    if best.reason:
        headline = [f"No set-up serves the whole forecast: {best.reason.text}"]
        return View(headline, facts, [], summary.notes, sections=sections)
    peak = _peak(best)
    replay = (
        f"To replay {peak.month}, add to `kvsim run` (--plan has every month)",
        _line(peak.overrides),
    )
    return View(_headline(summary), facts, [_totals(summary)], summary.notes, replay, sections)


def save_plan(answer: Forecast, path: str | Path) -> None:
    """Write a row for each set-up and month, as CSV."""
    scenario, rows = answer.scenario, answer.rows()
    sources = (*scenario.workload.paths, scenario.engine.profile) if scenario else ()
    with (
        replacing(Path(path), "plan", sources) as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(rows[0] if rows else ())
        for row in rows:
            cells = row | {"overrides": f"kvsim run SCENARIO {_line(row['overrides'])}"}
            writer.writerow(map(_cell, cells.values()))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 6)
    return inert(value) if isinstance(value, str) else value


def _line(overrides: list[str]) -> str:
    return " ".join(f"--set {shlex.quote(each)}" for each in overrides)


def _peak(plan: NodePlan) -> Month:
    return max(reversed(plan.months), key=lambda month: month.serving_nodes)


def _headline(summary: ForecastSummary) -> list[str]:
    best = summary.plans[0]
    orders = [month for month in best.months if month.order_nodes]
    count, peak = sum(month.order_nodes for month in orders), _peak(best)
    text = f"Order {count:,} node{'s' * (count != 1)}"
    if orders and orders[0].order_by:
        text += f", the first {orders[0].order_nodes:,} by {orders[0].order_by}"
    lines = [f"{text}, for the {peak.nodes:,} that {peak.month} needs: {best.name}"]
    if late := [month.month for month in best.months if month.overloaded]:
        lines.append(
            f"OVERLOADED in {', '.join(late)}: the SLO is met, but the backlog grows, so a longer"
            " peak would need more nodes. Size on longer traffic."
        )
    if close := [plan.name for plan in summary.plans if plan.within_model_error]:
        lines.append(f"Within the error in step time of it: {'; '.join(close[:_MOST_TABLES])}")
    rentals = [plan for plan in summary.plans if plan.rented_cost]
    if summary.ranked_by == "owned" and rentals:
        rental = min(rentals, key=lambda plan: plan.rented_cost or 0)
        owned, rented = (
            f"{_figure(x)} {summary.currency}".strip()
            for x in (best.owned_cost, rental.rented_cost)
        )
        lines.append(f"Owning costs {owned}; the cheapest to rent costs {rented}: {rental.name}")
    return lines


def _flip(flip: Flip, currency: str) -> str:
    if flip.flips_at is None:
        return f"{flip.gpu} costs more than {flip.rival} at any price."
    unit, digits = ("a node", 0) if flip.basis == "owned" else ("a GPU-hour", 2)
    limit = f"{flip.flips_at:,.{digits}f} {currency}".strip()
    return f"{flip.gpu} beats {flip.rival} below {limit} {unit}; it is {flip.price:,.{digits}f}."


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}"


def _totals(summary: ForecastSummary) -> Table:
    rows = []
    for plan in summary.plans:
        if not plan.reason:
            peak = _peak(plan)
            ends = " to ".join(_figure(end.serving_nodes) for end in plan.model_error)
            serving = f"{peak.serving_nodes:,}" + (f" ({ends})" if ends else "")
            serving += " OVERLOADED" * any(month.overloaded for month in plan.months)
            figures = map(_figure, (peak.power_kw, plan.owned_cost, plan.rented_cost))
            rows.append((plan.name, plan.step_times or "", serving, *figures))
    footnote = (
        "In brackets: at the ends of the error in step time, which also moves costs and flips."
    )
    header = ("Set-up", "step times", "serving nodes\nat most", "kW", "owned", "rented")
    return Table(header, rows, footnote * any(plan.model_error for plan in summary.plans))


def _months(plan: NodePlan) -> Table:
    rows = [
        (
            month.month,
            f"{month.users_scale:.2f}",
            f"{month.context_scale:.2f}",
            f"{month.serving_nodes}+{month.surge_nodes}+{month.spare_nodes}",
            f"{month.nodes:,}",
            f"{month.order_nodes or '-'}",
            f"{month.order_by or '-'}",
            *map(_figure, (month.power_kw, month.owned_cost, month.rented_cost)),
        )
        for month in plan.months
    ]
    return Table((*_MONTH_TITLES, "by", "kW", "owned", "rented"), rows)
