"""What could be reused and what was hit, for each layout or scope."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kvsim.reports.plot import BLUE, GREY
from kvsim.reports.scopes import NAMES
from kvsim.reports.wording import share
from kvsim.studies.layout.change import LayoutChange
from kvsim.studies.layout.order import Layout
from kvsim.studies.scopes import Scopes

_BAR = 0.4


def figure(answer: Layout | LayoutChange | Scopes) -> Figure:
    if isinstance(answer, Scopes):
        rows = [row for row in answer.summary.scopes if not row.not_shown]
        bars = {NAMES[row.scope]: (row.reusable_share, row.token_hit_rate) for row in rows}
    else:
        if isinstance(answer, Layout):
            runs = {"As written": answer.summary.as_written, "Reordered": answer.summary.reordered}
        else:
            runs = {"Old": answer.summary.old, "New": answer.summary.new}
        bars = {name: (run.warm_coverage, run.token_hit_rate) for name, run in runs.items() if run}
    drawing = Figure(figsize=(9, 1.8 + 0.6 * len(bars)), layout="constrained")
    panel = drawing.subplots()
    for side, (label, color) in enumerate((("Reusable", GREY), ("Hit", BLUE))):
        shares = [pair[side] for pair in bars.values()]
        places = [row + (side - 0.5) * _BAR for row in range(len(bars))]
        drawn = panel.barh(places, [each or 0 for each in shares], _BAR, color=color, label=label)
        panel.bar_label(drawn, [share(each) for each in shares], padding=3)
    panel.set_yticks(range(len(bars)), list(bars))
    panel.set(xlabel="Share of input tokens", xlim=(0, 1.15), title="Reuse")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.invert_yaxis()
    panel.legend()
    return drawing
