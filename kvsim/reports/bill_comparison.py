"""A comparison of bills as rows of text."""

from kvsim.reports.bill import amount, costs_table
from kvsim.reports.comparison import change, change_range, unit_of
from kvsim.reports.wording import Table, View, share
from kvsim.studies.billing.compare import BillComparison
from kvsim.studies.differences import Difference


def view(comparison: BillComparison) -> View:
    summary = comparison.summary
    headline, facts = [], []
    tables = [costs_table("Scenario", {side.name: side.summary for side in summary.scenarios})]
    for match in summary.comparisons:
        total = match.differences[0]
        outcome = {"better": "cheaper", "worse": "dearer"}.get(total.verdict, total.verdict)
        headline.append(
            f"{match.name} against {match.baseline}: {outcome},"
            f" {change(total.change, total)}{unit_of(total)} per successful request"
        )
        header = ("", match.baseline, match.name, "change", "interval", "best\neffort", "")
        tables.append(Table(header, [*map(_row, match.differences)]))
    for side in summary.scenarios:
        prices = (f"{used.terms.provider}; prices: {used.prices}" for used in side.summary.models)
        assumed = ["ASSUMED sharing"] * (side.summary.sharing == "assumed")
        facts.append((side.name, "; ".join([*dict.fromkeys(prices), *assumed])))
    method = f"{summary.level:.0%}, from {summary.resamples} paired runs on {summary.method}"
    return View(headline, [*facts, ("Intervals", method)], tables, summary.notes)


def _row(each: Difference) -> tuple[str, ...]:
    form = share if each.unit == "share" else amount
    ranges = (change_range(ends, each) for ends in (each.interval, each.model_error))
    difference = change(each.change, each) + unit_of(each)
    return (each.label, form(each.baseline), form(each.value), difference, *ranges, each.verdict)
