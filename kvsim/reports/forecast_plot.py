"""The nodes that each set-up needs, by month."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kvsim.reports.text import printable
from kvsim.studies.forecast.plan import Forecast

_MOST_LINES = 6


def figure(answer: Forecast) -> Figure:
    drawing = Figure(figsize=(9, 3.8), layout="constrained")
    panel = drawing.subplots()
    plans = [plan for plan in answer.summary.plans if plan.months][:_MOST_LINES]
    for plan in plans:
        months = [month.month for month in plan.months]
        nodes = [month.nodes for month in plan.months]
        panel.step(months, nodes, where="mid", marker="o", ms=4, label=printable(plan.name))
    panel.set(ylabel="Nodes, with surge and spares", ylim=(0, None), title="Nodes by month")
    panel.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    panel.yaxis.set_major_locator(MaxNLocator(integer=True))
    if plans:
        panel.legend()
    return drawing
