"""Latency as a share of its limit, by fleet size or by load."""

from math import isfinite

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kvsim.reports.plot import BLUE, GREY, RED
from kvsim.reports.sizing import replicas_text
from kvsim.studies.sizing.fleet import Sizing
from kvsim.studies.sizing.headroom import Headroom
from kvsim.studies.sizing.reasons import share_of_limit
from kvsim.studies.sizing.types import HeadroomSummary, SizeSummary

_TOP = 3  # times the limit; an overloaded fleet would flatten the rest


def figure(answer: Sizing | Headroom) -> Figure:
    drawing = Figure(figsize=(9, 3.8), layout="constrained")
    panel = drawing.subplots()
    if isinstance(answer, Headroom):
        _by_load(panel, answer.summary)
    else:
        _by_size(panel, answer.summary)
    return drawing


def _by_load(panel: Axes, summary: HeadroomSummary) -> None:
    scales = [point.rate_scale for point in summary.points]
    for checks in zip(*(point.slo for point in summary.points), strict=True):
        shares = [min(share_of_limit(check), 2 * _TOP) for check in checks]
        panel.plot(scales, shares, marker="o", ms=4, label=checks[0].name)
    panel.axhline(1, c=RED, lw=1)
    marks = {"limit": (summary.rate_scale, "--"), "knee": (summary.knee_rate_scale, ":")}
    for name, (scale, style) in marks.items():
        if scale:
            panel.axvline(scale, c=GREY, ls=style, label=name)
    panel.set(xlabel="workload.rate_scale", ylabel="Share of the SLO's limit", ylim=(0, _TOP))
    panel.set_title("Latency against load")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend()


def _by_size(panel: Axes, summary: SizeSummary) -> None:
    for outcome in filter(None, (summary.passing, summary.failing)):
        for check in outcome.slo:
            share = share_of_limit(check)
            name = f"{replicas_text(outcome.replicas)}: {check.name}"
            bars = panel.barh(name, min(share, _TOP), color=BLUE if check.met else RED)
            panel.bar_label(bars, [f"{share:,.0%}" if isfinite(share) else "failures"], padding=3)
    panel.axvline(1, c=GREY, ls="--")
    panel.set(xlabel="Share of the SLO's limit", xlim=(0, 1.15 * _TOP), title="Margin to the SLO")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.invert_yaxis()
