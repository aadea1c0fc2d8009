"""Traffic at a glance: load over time, lengths, and what capacity and TTL would give."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from kvsim.reports.curve import span
from kvsim.reports.curve_plot import draw_capacity, draw_ttl
from kvsim.reports.inspection import title
from kvsim.reports.plot import BLUE, GREY, ORANGE
from kvsim.studies.inspection import Inspection

_WINDOWS_S = (1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 86_400)
_MOST_WINDOWS = 200
_UNITS = ((3 * 86_400, "Days", 86_400), (36_000, "Hours", 3600), (600, "Minutes", 60))


def figure(inspection: Inspection) -> Figure:
    summary, table = inspection.summary, inspection.requests
    drawing = Figure(figsize=(11, 9), layout="constrained")
    drawing.suptitle(title(summary) + f", {summary.sharing} sharing")
    panels = drawing.subplots(3, 2)
    (requests, tokens), (lengths, turns), (by_capacity, by_ttl) = panels
    _draw_load(requests, tokens, inspection)
    _draw_shares(lengths, table.input_tokens.to_numpy(), BLUE, "input")
    _draw_shares(lengths, table.output_tokens.to_numpy(), ORANGE, "output")
    lengths.set(xlabel="Tokens", ylabel="Requests with at most this many")
    lengths.legend(frameon=False)
    _draw_shares(turns, table.session.value_counts().to_numpy(), BLUE, "")
    inferred = ", inferred" * summary.sessions.inferred
    turns.set(xlabel=f"Requests in a session{inferred}", ylabel="Sessions with at most this many")
    draw_capacity(by_capacity, inspection.curve, [])
    draw_ttl(by_ttl, inspection.curve, [])
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return drawing


def _draw_load(requests: Axes, tokens: Axes, inspection: Inspection) -> None:
    table, span_s = inspection.requests, inspection.summary.span_s
    fitting = [each for each in _WINDOWS_S if span_s <= each * _MOST_WINDOWS]
    window_s = fitting[0] if fitting else span_s / _MOST_WINDOWS
    unit, unit_s = next((each[1:] for each in _UNITS if span_s > each[0]), ("Seconds", 1))
    # The last window takes the remainder, which alone would be too short for a rate.
    edges_s = np.append(np.arange(max(1, span_s // window_s)) * window_s, max(span_s, window_s))
    times_s = np.minimum(table.arrival_s - table.arrival_s[0], edges_s[-1])
    for panel, weights, color, label in (
        (requests, None, BLUE, None),
        (tokens, table.input_tokens, GREY, "input"),
        (tokens, table.input_tokens - table.ideal_hit_tokens, BLUE, "input never seen before"),
        (tokens, table.output_tokens, ORANGE, "output"),
    ):
        rates = np.histogram(times_s, edges_s, weights=weights)[0] / np.diff(edges_s)
        panel.stairs(rates, edges_s / unit_s, baseline=None, color=color, lw=1.3, label=label)
    for panel, name in ((requests, "Requests"), (tokens, "Tokens")):
        panel.set(xlabel=f"{unit}, in windows of {span(window_s)}", ylabel=f"{name} a second")
        panel.set_ylim(0, 1.2 * panel.get_ylim()[1])
    tokens.yaxis.set_major_formatter("{x:,.10g}")
    tokens.legend(frameon=False, ncols=3, loc="upper center", fontsize=9)


def _draw_shares(panel: Axes, values: np.ndarray, color: str, label: str) -> None:
    shares = np.linspace(0, 1, 1001)
    panel.plot(np.quantile(values, shares, method="inverted_cdf"), shares, c=color, label=label)
    panel.set_xscale("log")
    panel.xaxis.set_major_formatter(EngFormatter())
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.yaxis.set_major_formatter(PercentFormatter(1))
