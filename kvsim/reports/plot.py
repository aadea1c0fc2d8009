"""The timeline of a run: hit rate, queue, time to first token and replicas."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from kvsim.reports.wording import headline
from kvsim.sim.results.result import Result

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#d9822b", "#c23030", "#8a8f98"


def timeline_figure(result: Result) -> Figure:
    windows = result.timeline()
    edges_s = np.append(windows.start_s, windows.end_s.iloc[-1])
    unit, unit_s = ("hours", 3600) if edges_s[-1] > 36_000 else ("minutes", 60)
    if edges_s[-1] <= 600:
        unit, unit_s = "seconds", 1
    edges = edges_s / unit_s

    figure = Figure(figsize=(9, 7.5), layout="constrained")
    figure.suptitle("\n".join(headline(result.summary)), fontsize=11, parse_math=False)
    panels = figure.subplots(4, sharex=True)
    hits, queue, ttft, replicas = panels

    def draw(panel: Axes, column: str, color: str, label: str | None = None) -> None:
        panel.stairs(windows[column], edges, baseline=None, color=color, lw=1.5, label=label)

    draw(hits, "token_hit_rate", BLUE)
    hits.set_ylabel("Token hit rate")
    hits.yaxis.set_major_formatter(PercentFormatter(1))
    draw(queue, "peak_queued", BLUE, "queued, at the peak")
    if windows.failed.any():
        draw(queue, "failed", RED, "failed")
    queue.set_ylabel("Requests")
    draw(ttft, "ttft_p99_ms", ORANGE, "p99")
    draw(ttft, "ttft_p50_ms", BLUE, "p50")
    if limit_ms := result.scenario.slo.ttft_p99_ms:
        ttft.axhline(limit_ms, color=RED, ls=":", lw=1, label="p99 SLO")
    ttft.set_ylabel("TTFT, ms")
    _draw_replicas(replicas, result.replicas / unit_s, edges[-1])
    replicas.set_xlabel(f"Arrival time, {unit}; windows of {edges_s[1] - edges_s[0]:g} s")
    replicas.set_xlim(edges[0], edges[-1])

    for panel in panels:
        panel.set_ylim(0, panel.get_ylim()[1] * 1.03)
        panel.grid(axis="y", alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if panel is not hits:
            panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
            panel.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            panel.legend(loc="lower right", bbox_to_anchor=(1, 0.96), ncols=3, frameon=False)
        for change in result.scenario.changes:
            panel.axvline(change.at_s / unit_s, color=GREY, ls="--", lw=1)
    for change in result.scenario.changes:
        place = (change.at_s / unit_s, 0)
        name = "rollout" if change.rollout else "flush"
        hits.annotate(name, place, xytext=(4, 4), textcoords="offset points", color=GREY)
    return figure


def _draw_replicas(panel: Axes, lives: pd.DataFrame, end: float) -> None:
    edges = np.unique([0, end, *lives.fillna(0).to_numpy().ravel()])

    def count(since: "pd.Series[float]", until: "pd.Series[float]") -> np.ndarray:
        begun, ended = (np.sort(times.dropna()) for times in (since, until[since.notna()]))
        return np.searchsorted(begun, edges[:-1], "right") - np.searchsorted(
            ended, edges[:-1], "right"
        )

    everything = count(lives.created_s, lives.stopped_s)
    serving = count(lives.ready_s, lives.removed_s)
    panel.stairs(serving, edges, fill=True, color=BLUE, alpha=0.45, label="serving")
    if (everything > serving).any():
        label = "starting or draining"
        panel.stairs(
            everything, edges, baseline=serving, fill=True, color=GREY, alpha=0.3, label=label
        )
    panel.set_ylabel("Replicas")
