"""A sweep's figures against one of its keys, with a line for each setting of the others."""

from math import nan

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kvsim.reports.plot import GREY, RED
from kvsim.reports.sweep import short_names
from kvsim.scenario.grid import label
from kvsim.studies.sweeps.plan import Job
from kvsim.studies.sweeps.sweep import Point, Sweep, are_numbers

_PANELS = {
    "token_hit_rate": "Token hit rate",
    "ttft_p99_ms": "TTFT p99, ms",
    "tpot_p99_ms": "TPOT p99, ms",
    "failed": "Failed requests",
}
_BILL_PANELS = {
    "input_cost": "Input cost",
    "total_cost": "Total cost",
    "token_hit_rate": "Token hit rate",
    "writes_never_read_cost": "Cost of writes never read",
}
_MOST_LINES = 10


def figure(sweep: Sweep) -> Figure:
    axes = sweep.plan.axes
    names = dict(zip(axes, short_names([*axes]), strict=True))
    along = max(axes, key=lambda key: (len(axes[key]) > 1, are_numbers(axes[key]), len(axes[key])))
    numeric = are_numbers(axes[along])
    places = {label(value): value if numeric else n for n, value in enumerate(axes[along])}
    lines: dict[str, list[tuple[float, Point]]] = {}
    for point in sweep.summary.points:
        others = (f"{names[k]}={label(v)}" for k, v in point.values.items() if k != along)
        lines.setdefault(", ".join(others), []).append((places[label(point.values[along])], point))

    drawing = Figure(figsize=(11, 7), layout="constrained")
    panels = drawing.subplots(2, 2, sharex=True)
    shown = [sorted(line, key=lambda pair: pair[0]) for line in [*lines.values()][:_MOST_LINES]]
    billed = any("input_cost" in point.figures for point in sweep.summary.points)
    for panel, name in zip(panels.flat, _BILL_PANELS if billed else _PANELS, strict=True):
        _draw(panel, name, shown, joined=numeric)
        _draw_limit(panel, name, sweep)
    for panel in panels[1]:
        panel.set_xlabel(_text(along))
        if not numeric:
            panel.set_xticks([*places.values()], map(_text, places), rotation=20, ha="right")
        elif all(isinstance(value, int) for value in axes[along]):
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(lines) > 1:
        title = f"The first {_MOST_LINES} of {len(lines):,}" if len(lines) > _MOST_LINES else None
        handles, texts = panels[0, 0].lines[: len(shown)], [*map(_text, lines)][: len(shown)]
        drawing.legend(handles, texts, loc="outside lower center", ncols=3, title=title)
    if sweep.summary.slo_met is not None:
        drawing.suptitle("A red ring marks a point that misses the SLO", size=10)
    return drawing


def _draw(panel: Axes, name: str, lines: list[list[tuple[float, Point]]], joined: bool) -> None:
    seen = []
    for number, line in enumerate(lines):
        xs, ys = [x for x, _ in line], [_value(point, name) for _, point in line]
        panel.plot(xs, ys, "o-" if joined else "o", c=colormaps["tab10"](number), ms=4)
        seen += [y for y in ys if y > 0]
    missed = [pair for line in lines for pair in line if pair[1].figures.get("slo_met") is False]
    ys = [_value(point, name) for _, point in missed]
    panel.scatter([x for x, _ in missed], ys, s=90, facecolors="none", edgecolors=RED, lw=0.8)
    if name.endswith("_ms") and seen and max(seen) > 20 * min(seen):
        panel.set_yscale("log")
    else:
        panel.set_ylim(0, 1.1 * max(seen, default=1))
    if name == "token_hit_rate":
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    elif name == "failed":
        panel.yaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set_ylabel((_PANELS | _BILL_PANELS)[name])
    panel.spines[["top", "right"]].set_visible(False)


def _draw_limit(panel: Axes, name: str, sweep: Sweep) -> None:
    slos = {job.scenario.slo for job in sweep.plan.jobs if isinstance(job, Job)}
    if len(slos) == 1 and (limit := getattr(slos.pop(), name, None)):
        panel.axhline(limit, c=GREY, lw=1, ls="--")
        panel.set_ylim(top=max(panel.get_ylim()[1], 1.1 * limit))


def _value(point: Point, name: str) -> float:
    figure = point.figures.get(name)
    return nan if figure is None else float(figure)


def _text(words: str) -> str:
    return words if len(words) <= 60 else f"{words[:28]}...{words[-29:]}"
