"""Each difference with its interval and its model error."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kvsim.reports.comparison import unit_of
from kvsim.reports.plot import BLUE, GREY, ORANGE
from kvsim.studies.compare import Comparison, Contrast

_COLUMNS = 3
_COLOURS = {"better": BLUE, "worse": ORANGE}


def figure(comparison: Comparison) -> Figure:
    summary = comparison.summary
    shown = [(match, contrast) for match in summary.comparisons for contrast in match.contrasts]
    columns, rows = min(_COLUMNS, len(shown)), -(-len(shown) // _COLUMNS)
    drawing = Figure(figsize=(11, 0.5 + 4 * rows), layout="constrained")
    for place, (match, contrast) in enumerate(shown, 1):
        panel = drawing.add_subplot(rows, columns, place)
        title = f"{match.name} against {match.baseline}\n{contrast.footing}"
        panel.set_title(title, size=10, parse_math=False)
        _draw(panel, contrast)
    drawing.supxlabel(
        f"Lines: {summary.level:.0%} intervals. Bands: model error."
        " Blue is better, orange worse, and grey undecided.",
        size=9,
    )
    return drawing


def _draw(panel: Axes, contrast: Contrast) -> None:
    shown = [each for each in contrast.differences if unit_of(each)]
    for row, each in enumerate(shown):
        colour = _COLOURS.get(each.verdict, GREY)
        for ends, width, alpha in ((each.model_error, 9, 0.25), (each.interval, 1.5, 1)):
            if ends and ends.low is not None and ends.high is not None:
                panel.hlines(row, 100 * ends.low, 100 * ends.high, colour, lw=width, alpha=alpha)
        if each.change is not None:
            panel.plot(100 * each.change, row, "o", c=colour, ms=4)
    labels = [f"{each.label}, {unit_of(each).strip()}" for each in shown]
    panel.set_yticks(range(len(shown)), labels, size=9, parse_math=False)
    panel.invert_yaxis()
    # Near saturation one interval may be wide enough to hide all the rest.
    most = max([100, *(150 * abs(each.change or 0) for each in shown)])
    left, right = panel.get_xlim()
    panel.set_xlim(max(left, -105), min(right, most))
    panel.axvline(0, c=GREY, lw=0.8)
    panel.set_xlabel("Change")
    panel.spines[["top", "right"]].set_visible(False)
