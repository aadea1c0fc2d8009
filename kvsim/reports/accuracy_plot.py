"""Predicted against measured: a panel for each metric, a point for each run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import (
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
    StrMethodFormatter,
)

from kvsim.calibration.scores import headline
from kvsim.reports.accuracy import TITLES
from kvsim.reports.plot import BLUE, GREY, ORANGE
from kvsim.scenario.errors import InputError

if TYPE_CHECKING:
    from kvsim.reports.accuracy import Checked

_BAND = 0.1


def figure(answer: Checked) -> Figure:
    if not answer.runs:
        raise InputError("a plot or page needs runs with clients; these files have only steps")
    held_out = getattr(answer, "held_out", [])
    groups = [("fitted", answer.runs, BLUE), ("not fitted", held_out, ORANGE)]
    drawing = Figure(figsize=(11, 3.2), layout="constrained")
    panels = drawing.subplots(1, len(TITLES), sharey=True)
    for panel, (metric, title) in zip(panels, TITLES.items(), strict=True):
        panel.axhspan(-_BAND, _BAND, color=GREY, alpha=0.15, lw=0)
        panel.axhline(0, color=GREY, lw=1)
        values = []
        for label, runs, color in groups:
            scored = [run for run in runs if metric in run.errors]
            measured = [headline(run.measured)[metric] or 0 for run in scored]
            panel.plot(measured, [run.errors[metric] for run in scored], "o", c=color, label=label)
            values += measured
        panel.set_xlim(min(values, default=1) / 2, max(values, default=1) * 2)
        panel.set_xscale("log")
        spread = max(values, default=1) / min(values, default=1)
        ticks = (1, 2, 5) if spread < 2.5 else (1, 3) if spread < 8 else (1,)
        panel.xaxis.set_major_locator(LogLocator(subs=ticks))
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_xlabel(f"Measured {title}" + ("" if metric == "throughput" else ", ms"))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Error of the prediction")
    panels[0].yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if held_out:
        panels[0].legend(frameon=False)
    return drawing
