"""An answer's plots by name, as files and as pictures for wide and narrow screens."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from textwrap import fill
from typing import NamedTuple

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from kvsim.reports.evidence_plots import balance_figure, latency_figure, misses_figure
from kvsim.reports.plot import timeline_figure
from kvsim.reports.text import printable
from kvsim.reports.views import Answer, evidence_of, figure_of, has_figure

Plot = Callable[[], Figure]

_PHONE_IN = 4.3  # at this width, the smallest text has 10 pixels on a phone
_LEAST_PT = 9
_PANEL_IN = 2.5
# Without a date or random ids, the same run gives the same bytes.
_METADATA = {"svg": dict.fromkeys(("Date", "Creator")), "pdf": {"CreationDate": None}}
_STYLE = {"svg.hashsalt": "kvsim", "svg.fonttype": "none", "text.parse_math": False}


class Picture(NamedTuple):
    """SVG, in base 64. A small plot has no `narrow` form."""

    wide: str
    narrow: str | None


def plots_of(answer: Answer) -> dict[str, Plot]:
    """The first is the main one."""
    plots: dict[str, Plot] = {}
    if has_figure(answer):
        plots["answer"] = partial(figure_of, answer)
    if runs := evidence_of(answer):
        (_, main), *others = runs.items()
        label, other = others[0] if others else ("", None)
        plots["timeline"] = partial(timeline_figure, main, other, label)
        plots["latency"] = partial(latency_figure, runs)
        plots["misses"] = partial(misses_figure, runs)
        plots["balance"] = partial(balance_figure, runs)
    return plots


def draw(plot: Plot, kind: str) -> bytes:
    with _figure(plot) as figure:
        return _saved(figure, kind)


def picture(plot: Plot, titled: bool = True) -> Picture:
    with _figure(plot) as figure:
        if not titled:
            figure.suptitle("").set_in_layout(False)
        wide = b64encode(_saved(figure, "svg")).decode()
        if figure.get_figwidth() <= _PHONE_IN:
            return Picture(wide, None)
        _stack(figure)
        return Picture(wide, b64encode(_saved(figure, "svg")).decode())


@contextmanager
def _figure(plot: Plot) -> Iterator[Figure]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has further fonts
        figure = plot()
        for panel in figure.axes:
            for axis in (panel.xaxis, panel.yaxis):  # powers of ten would need `$` for maths
                if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                    axis.set_major_formatter("{x:,.10g}")
                if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                    axis.set_minor_formatter(LogFormatter())
        for text in figure.findobj(Text):
            text.set(text=printable(text.get_text()))
            text.set_fontsize(max(_LEAST_PT, float(text.get_fontsize())))
        yield figure


def _saved(figure: Figure, kind: str) -> bytes:
    figure.savefig(file := BytesIO(), format=kind, dpi=110, metadata=_METADATA.get(kind))
    # The labels of ticks are only settled as they are drawn.
    return printable(file.getvalue().decode()).encode() if kind == "svg" else file.getvalue()


def _stack(figure: Figure) -> None:
    """Put the panels in one column, as wide as a phone."""
    cells = {panel: cell for panel in figure.axes if (cell := panel.get_subplotspec())}
    height_in = figure.get_figheight()
    if any(cell.get_gridspec().ncols > 1 for cell in cells.values()):
        order = sorted({cell.num1 for panel, cell in cells.items() if panel.get_visible()})
        grid = figure.add_gridspec(len(order), 1)
        rows = max(cell.get_gridspec().nrows for cell in cells.values())
        height_in = len(order) * max(_PANEL_IN, 0.8 * height_in / rows)
        for panel, cell in cells.items():
            panel.set_subplotspec(grid[order.index(cell.num1) if cell.num1 in order else 0])
            if panel.yaxis.get_ticks_position() != "right":  # not a twin
                panel.tick_params(labelleft=True, labelbottom=True)
                beside = panel.get_shared_y_axes().get_siblings(panel)
                panel.set_ylabel(panel.get_ylabel() or max(each.get_ylabel() for each in beside))
                below = panel.get_shared_x_axes().get_siblings(panel)
                panel.set_xlabel(panel.get_xlabel() or max(each.get_xlabel() for each in below))
    figure.set_size_inches(_PHONE_IN, height_in)
    titles = [title for panel in cells for title in (panel.title, panel.xaxis.label)]
    for text in (*figure.texts, *titles):
        text.set_text("\n".join(fill(line, 44) for line in text.get_text().splitlines()))
