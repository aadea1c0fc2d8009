"""Measured and simulated latency in the predicted period, at the bounds of the buckets."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from kvsim.reports.plot import BLUE, ORANGE
from kvsim.reports.production import TITLES, shares
from kvsim.studies.production.backtest import ProductionBacktest


def figure(answer: ProductionBacktest) -> Figure:
    period = answer.summary.periods[1]
    names = [name for name in TITLES if getattr(period.measured, name)]
    drawing = Figure(figsize=(11, 3.2), layout="constrained")
    panels = drawing.subplots(1, len(names), sharey=True, squeeze=False)[0]
    sides = ("measured", period.measured, BLUE), ("simulated", period.predicted, ORANGE)
    for panel, name in zip(panels, names, strict=True):
        for label, seen, color in sides:
            if histogram := getattr(seen, name):
                bounds_ms = [1000 * each for each in histogram.bounds]
                panel.plot(bounds_ms, shares(histogram), "o-", c=color, label=label, ms=4)
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_xlabel(f"{TITLES[name]} at most, ms")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Requests")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].legend(frameon=False)
    return drawing
