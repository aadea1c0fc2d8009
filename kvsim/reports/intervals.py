"""A run's intervals as rows of text."""

from kvsim.reports.wording import THIN, Table, View, figure, share
from kvsim.studies.intervals_types import Estimate, IntervalsSummary
from kvsim.studies.metrics import Unit
from kvsim.studies.uncertainty import Interval


def amount(value: float | None, unit: Unit) -> str:
    if unit == "share":
        return share(value)
    if value is None or unit == "ms" or value >= 100:
        return figure(value)
    return f"{value:.2f}" if unit == "money" else f"{value:.3g}"


def labelled(label: str, unit: Unit, too_few_samples: bool) -> str:
    return label + ", ms" * (unit == "ms" and not label.endswith("_ms")) + "*" * too_few_samples


def step_range(error: float) -> str:
    return f"x {1 / (1 + error):.2f} to {1 + error:.2f}" if error else "as given"


def intervals_view(view: View, summary: IntervalsSummary) -> View:
    """The run's own view, with its intervals first among the tables."""
    estimates = [*summary.metrics, *(each.estimate for each in summary.slo)]
    header: tuple[str, ...] = ("Uncertainty", "result", f"{summary.level:.0%} interval")
    footnote = f"Intervals from {summary.resamples} runs on {summary.method}."
    if summary.step_error:
        header += ("model error",)
        footnote += f" Model error: step times {step_range(summary.step_error)}."
    else:
        footnote += " The scenario's own step cost is taken as exact."
    if any(each.too_few_samples for each in estimates):
        footnote += f" {THIN}."
    table = Table(header, [_row(each) for each in estimates], footnote)
    facts = [
        (
            "SLO",
            f"{each.estimate.name} is {'met' if each.met else 'missed'}"
            + (
                f", but TOO CLOSE TO CALL: {' or '.join(each.depends_on)} could turn that"
                if each.depends_on
                else " across the interval" + " and the model error" * bool(summary.step_error)
            ),
        )
        for each in summary.slo
    ]
    close = " (too close to call)" * any(each.depends_on for each in summary.slo)
    if any(not (each.met or each.depends_on) for each in summary.slo):
        close = ""  # one sure miss settles it
    return view._replace(
        headline=[view.headline[0] + close, *view.headline[1:]],
        facts=[*view.facts, *facts],
        tables=[table, *view.tables],
        notes=[*summary.notes, *view.notes],
    )


def _row(estimate: Estimate) -> tuple[str, ...]:
    unit = estimate.unit
    ranges = [_range(each, unit) for each in (estimate.interval, estimate.model_error) if each]
    name = labelled(estimate.label, unit, estimate.too_few_samples)
    return name, amount(estimate.value, unit), *ranges


def _range(interval: Interval, unit: Unit) -> str:
    if interval.low is None:
        return "-"
    high = "failure" if interval.high is None else amount(interval.high, unit)
    return f"{amount(interval.low, unit)} to {high}"
