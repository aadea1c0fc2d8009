"""The parts of one or more bills, beside the cost with no caching."""

from matplotlib.figure import Figure

from kvsim.reports.plot import BLUE, GREY, ORANGE
from kvsim.studies.bill import Bill
from kvsim.studies.billing.compare import BillComparison
from kvsim.studies.billing.types import Costs

_PARTS = {
    "uncached": GREY,
    "read": BLUE,
    "write": ORANGE,
    "storage": "#7b4ea3",
    "output": "#d5d8dc",
}


def figure(answer: Bill | BillComparison) -> Figure:
    bars: dict[str, Costs]
    if isinstance(answer, Bill):
        summary = answer.summary
        bars = {summary.basis: summary}
        if summary.recorded and summary.simulated:
            bars = {"recorded": summary.recorded, "simulated": summary.simulated}
    else:
        summary = answer.summary.scenarios[0].summary
        bars = {side.name: side.summary for side in answer.summary.scenarios}
    drawing = Figure(figsize=(9, 1.8 + 0.5 * len(bars)), layout="constrained")
    drawing.suptitle("The bill" + ", with assumed sharing" * (summary.sharing == "assumed"))
    panel, rows = drawing.subplots(), range(len(bars))
    lefts = [0.0] * len(bars)
    for part, colour in _PARTS.items():
        if any(widths := [getattr(costs, f"{part}_cost") for costs in bars.values()]):
            panel.barh(rows, widths, 0.6, lefts, color=colour, label=part)
            lefts = [left + width for left, width in zip(lefts, widths, strict=True)]
    plain = [costs.total_cost_uncached for costs in bars.values()]
    panel.plot(plain, rows, "|", c="black", ms=24, mew=2, label="with no caching")
    panel.set_yticks(rows, [*bars])
    panel.set_ylim(len(bars) - 0.5, -0.5)
    panel.set_xlabel(f"Cost, {summary.currency}" if summary.currency else "Cost")
    panel.spines[["top", "right"]].set_visible(False)
    drawing.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=0.5)
    return drawing
