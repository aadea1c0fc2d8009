"""Each load's reuse opportunity, beside its hits."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kvsim.reports.plot import BLUE, GREY, RED
from kvsim.studies.acceptance.accept import Acceptance
from kvsim.studies.acceptance.types import Pair

_BAR = 0.27


def figure(answer: Acceptance) -> Figure:
    drawing = Figure(figsize=(9, 3.6), layout="constrained")
    panel = drawing.subplots()
    wholes = {name: load.strata[0] for name, load in answer.summary.loads.items() if load.strata}
    series: dict[tuple[str, str], list[float | None]] = {
        ("reusable", GREY): [each.token_opportunity for each in wholes.values()],
        ("simulated", BLUE): [_coverage(each.simulated) for each in wholes.values()],
        ("measured", RED): [_coverage(each.measured) for each in wholes.values()],
    }
    for place, ((label, colour), shares) in enumerate(series.items()):
        if known := {n + place * _BAR: each for n, each in enumerate(shares) if each is not None}:
            bars = panel.barh(list(known), list(known.values()), _BAR, color=colour, label=label)
            panel.bar_label(bars, fmt="{:.0%}", padding=3)
    panel.set_yticks([n + _BAR / 2 for n in range(len(wholes))], list(wholes))
    panel.set(xlim=(0, 1.12), xlabel="Share of prompt tokens", title="Opportunity and hits")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.invert_yaxis()
    panel.legend(loc="upper right")
    return drawing


def _coverage(pair: Pair | None) -> float | None:
    return pair.on.token_coverage if pair and pair.on else None
