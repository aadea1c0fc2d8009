"""The timeline of a run: hit rate, queue, time to first token and replicas."""

from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from kvsim.reports.wording import headline
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.results.result import Result

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#d9822b", "#c23030", "#8a8f98"
_MOST_MARKS = 200
_LABEL_WIDTH = 0.1  # of the time axis


def timeline_figure(result: Result, baseline: Result | None = None, name: str = "") -> Figure:
    """`baseline` is drawn in grey, under its `name`."""
    windows = result.timeline()
    edges_s = _edges_s(windows)
    unit, unit_s = ("hours", 3600) if edges_s[-1] > 36_000 else ("minutes", 60)
    if edges_s[-1] <= 600:
        unit, unit_s = "seconds", 1
    edges = edges_s / unit_s

    figure = Figure(figsize=(9, 6.5), layout="constrained")
    figure.suptitle("\n".join(headline(result.summary)), fontsize=11)
    panels = figure.subplots(4, sharex=True)
    hits, queue, ttft, replicas = panels

    def draw(panel: Axes, column: str, color: str, label: str | None = None) -> None:
        panel.stairs(windows[column], edges, baseline=None, color=color, lw=1.5, label=label)

    if baseline is not None:
        calm = baseline.timeline(edges_s[1] - edges_s[0])
        for panel, column, label in (
            (hits, "token_hit_rate", shorten(name, 40)),
            (queue, "peak_queued", None),
            (ttft, "ttft_p99_ms", None),
        ):
            calm_edges = _edges_s(calm) / unit_s
            panel.stairs(calm[column], calm_edges, baseline=None, color=GREY, lw=1, label=label)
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
        panel.set_ylim(0, 1.03 * max(panel.get_ylim()[1], 0 if panel is hits else 1))
        panel.grid(axis="y", alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if panel is not hits:
            panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
            panel.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        if panel.get_legend_handles_labels()[0]:
            panel.legend(loc="lower right", bbox_to_anchor=(1, 0.96), ncols=4, frameon=False)
    _mark_events(list(panels), result, unit_s)
    return figure


def _edges_s(windows: pd.DataFrame) -> np.ndarray:
    return np.append(windows.start_s, windows.end_s.iloc[-1])


def _mark_events(panels: list[Axes], result: Result, unit_s: int) -> None:
    """The warm-up and each change are shaded for as long as they last, and named where it fits."""
    first_ps = result.attempts[0].arrival_ps
    events = [(o.kind, o.start_ps, o.end_ps) for o in result.occurrences if o.change >= 0]
    if result.scenario.warmup_s:
        events.insert(0, ("warm-up", first_ps, first_ps + from_s(result.scenario.warmup_s)))
    left, right = panels[0].get_xlim()
    free = left
    for name, start_ps, end_ps in events[:: len(events) // _MOST_MARKS + 1]:
        start, end = (time_ps / PS_PER_S / unit_s for time_ps in (start_ps, end_ps))
        for panel in panels:
            panel.axvline(start, color=GREY, ls="--", lw=1)
        for panel in panels[:-1]:
            panel.axvspan(start, min(end, right), color=GREY, alpha=0.1, lw=0)
        if start >= free:
            free = start + _LABEL_WIDTH * (right - left)
            label = name.replace("_", " ")
            panels[0].annotate(label, (start, 0), (4, 4), textcoords="offset points", color=GREY)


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
