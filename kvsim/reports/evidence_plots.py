"""Latency distributions, miss causes and replica balance, of one run or a few."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kvsim.reports.plot import BLUE, GREY, ORANGE, RED
from kvsim.reports.wording import share
from kvsim.sim.results.breakdown import parse_split
from kvsim.sim.results.result import Result
from kvsim.sim.results.slo import limits_ms
from kvsim.sim.results.summary import after_warmup
from kvsim.sim.results.tally import Tally

Runs = dict[str, Result]

_COLORS = (BLUE, GREY, ORANGE, "#7b52ab")
_METRICS = {"ttft": "Time to first token", "tpot": "Time per output token", "e2e": "End to end"}
_PERCENTS = {50: "p50", 90: "p90", 99: "p99", 99.9: "p99.9"}
_POINTS = 120
_MOST_BARS = 40


def latency_figure(runs: Runs) -> Figure:
    """Each step of the horizontal axis is a further nine, which spreads the tail out."""
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    panels = dict(zip(_METRICS, figure.subplots(1, len(_METRICS)), strict=True))
    for (label, run), color in zip(runs.items(), _COLORS, strict=False):
        tally = Tally(after_warmup(run.scenario, run.attempts))
        for metric, panel in panels.items():
            if samples := getattr(tally, f"{metric}_ms"):
                nines = np.linspace(0, min(3, np.log10(len(samples))), _POINTS)
                values = np.quantile(samples, 1 - 10**-nines)
                panel.plot(nines, values, c=color, label=label, marker="o" * (len(samples) == 1))
    for name, limit_ms in limits_ms(next(iter(runs.values())).scenario.slo).items():
        metric, percent, _ = name.split("_")
        if metric in panels:
            place = _nines(int(percent[1:])), limit_ms
            panels[metric].plot(*place, "_", c=RED, ms=14, mew=2)
            offset = {"xytext": (-10, 0), "textcoords": "offset points"}
            panels[metric].annotate("SLO", place, c=RED, ha="right", va="center", **offset)
    for metric, panel in panels.items():
        panel.set_title(f"{_METRICS[metric]}, ms", size=10, loc="left")
        panel.set_xticks([_nines(each) for each in _PERCENTS], [*_PERCENTS.values()], size=9)
        panel.set(xlim=(0, 3), ylim=(0, 1.05 * panel.get_ylim()[1]))
        panel.yaxis.set_major_locator(MaxNLocator(4))
        panel.yaxis.set_major_formatter("{x:,.10g}")
        _finish(panel)
    _legend(figure, runs)
    return figure


def misses_figure(runs: Runs) -> Figure:
    summaries = [run.summary for run in runs.values()]
    parts = [{"hit": each.cached_tokens, **each.miss_tokens} for each in summaries]
    causes = [*dict.fromkeys(cause for each in parts for cause in each if each[cause])]
    height = 0.8 + len(causes) * (0.12 + 0.2 * len(runs)) + 0.2 * len(runs)
    figure = Figure(figsize=(4.3, height), layout="constrained")
    panel = figure.subplots()
    for place, (tokens, summary) in enumerate(zip(parts, summaries, strict=True)):
        shares = [tokens.get(cause, 0) / (summary.input_tokens or 1) for cause in causes]
        bars = panel.barh(
            _places(len(causes), place, len(runs)), shares, 0.8 / len(runs), color=_COLORS[place]
        )
        panel.bar_label(bars, [share(each) for each in shares], padding=3, size=9)
    panel.set_yticks(range(len(causes)), [cause.replace("_", " ") for cause in causes])
    panel.invert_yaxis()
    panel.set(xlabel="Share of prompt tokens", xticks=[], xlim=(0, 1.2 * panel.get_xlim()[1]))
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    _legend(figure, runs)
    return figure


def balance_figure(runs: Runs) -> Figure:
    figure = Figure(figsize=(4.3, 2.6 + 0.2 * len(runs)), layout="constrained")
    panel = figure.subplots()
    for place, run in enumerate(runs.values()):
        groups = [group for group in run.groups(parse_split("replica")) if group.name is not None]
        total = sum(group.requests for group in groups) or 1
        numbers = np.array([group.name for group in groups], float)
        shares = [group.requests / total for group in groups]
        if len(groups) > _MOST_BARS:
            panel.plot(numbers, shares, c=_COLORS[place], drawstyle="steps-mid")
        else:
            places = numbers + _places(1, place, len(runs))
            panel.bar(places, shares, 0.8 / len(runs), color=_COLORS[place])
    panel.set(xlabel="Replica, in order of creation", ylabel="Share of requests", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    _finish(panel)
    _legend(figure, runs)
    return figure


def _nines(percent: float) -> float:
    return float(-np.log10(1 - percent / 100))


def _places(count: int, place: int, runs: int) -> np.ndarray:
    return np.arange(count) + 0.8 * ((place + 0.5) / runs - 0.5)


def _finish(panel: Axes) -> None:
    panel.grid(axis="y", color=GREY, alpha=0.25)
    panel.set_axisbelow(True)
    panel.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, runs: Runs) -> None:
    if len(runs) > 1:
        patches = [Patch(color=color) for color in _COLORS[: len(runs)]]
        labels = [fill(label, 48, max_lines=3) for label in runs]
        figure.legend(patches, labels, loc="outside upper left", frameon=False, fontsize=9)
