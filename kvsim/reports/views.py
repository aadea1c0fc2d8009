"""Any answer as text and a figure, for the terminal, a picture file or a page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kvsim.reports.wording import View, run_view
from kvsim.sim.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kvsim.reports.accuracy import Checked

    Answer = Result | Checked


def view_of(answer: Answer) -> View:
    if isinstance(answer, Result):
        return run_view(answer.summary)
    from kvsim.reports.accuracy import accuracy_view

    return accuracy_view(answer)


def figure_of(answer: Answer) -> Figure:
    from kvsim.reports.accuracy_plot import accuracy_figure
    from kvsim.reports.plot import timeline_figure

    return timeline_figure(answer) if isinstance(answer, Result) else accuracy_figure(answer)
