"""Hit rate against capacity, and against TTL."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from kvsim.reports.curve import count, span
from kvsim.reports.plot import BLUE, GREY, ORANGE
from kvsim.studies.curve import GIB, KNEE_PERCENT, Curve, Point

_STEPS = 200
_MOST_LINES = 6
_TTL_TICKS = {0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min", 300: "5 min", 3600: "1 h"}
_TTL_TICKS |= {6 * 3600: "6 h", 86_400: "1 day", 7 * 86_400: "7 days"}


def figure(curve: Curve) -> Figure:
    summary = curve.summary
    drawing = Figure(figsize=(11, 4.2), layout="constrained")
    title = "Hit rate of one pooled cache"
    drawing.suptitle(title + f", with {summary.sharing} sharing" * (summary.sharing != "recorded"))
    by_capacity, by_ttl = drawing.subplots(1, 2, sharey=True)
    draw_capacity(by_capacity, curve, summary.points)
    draw_ttl(by_ttl, curve, summary.points)
    by_ttl.set_ylabel("")
    if size := summary.kv_bytes_per_token:
        scales = (lambda tokens: tokens * size / GIB, lambda gib: gib * GIB / size)
        top = by_capacity.secondary_xaxis("top", functions=scales)
        top.set_xlabel("GiB")
        top.xaxis.set_major_formatter("{x:,g}")
        top.xaxis.set_minor_formatter(NullFormatter())
    return drawing


def draw_capacity(panel: Axes, curve: Curve, points: list[Point]) -> None:
    knee, enough = curve.prompts.capacities_for([KNEE_PERCENT, 100]) or [0, 10**6]
    asked = [point.capacity_tokens for point in points if point.capacity_tokens]
    ends = min([max(enough / 2000, 10), *asked]), max([2 * enough, 100, *asked])
    sizes = [int(size) for size in np.geomspace(*ends, _STEPS)]
    _draw(panel, curve, [*sizes], curve.at(sizes), knee, f"{count(knee)} tokens")
    paired = {point.ttl_s for point in points if point.capacity_tokens and point.ttl_s}
    for ttl_s in sorted(paired)[:_MOST_LINES]:
        rates = [point.token_hit_rate for point in curve.at(sizes, [ttl_s])]
        panel.plot(sizes, rates, c=BLUE, lw=0.8, alpha=0.7)
        label = f"TTL {span(ttl_s)}"
        panel.text(sizes[-1], rates[-1], label, ha="right", va="top", c=BLUE, size=8)
    panel.xaxis.set_major_formatter(EngFormatter())
    panel.set_xlabel("LRU capacity, tokens")
    panel.legend(frameon=False, loc="best", fontsize=9)


def draw_ttl(panel: Axes, curve: Curve, points: list[Point]) -> None:
    gaps_ps = curve.prompts.ttls_ps_for([KNEE_PERCENT, 100]) or [0, 0]
    knee_s, enough_s = (gap_ps / 1e12 for gap_ps in gaps_ps)
    asked = [point.ttl_s for point in points if point.ttl_s]
    ttls_s = np.geomspace(min([1, *asked]), max([2 * enough_s, 60, *asked]), _STEPS).tolist()
    _draw(panel, curve, ttls_s, curve.at((), ttls_s), knee_s, span(knee_s))
    ticks = {at: text for at, text in _TTL_TICKS.items() if ttls_s[0] <= at <= ttls_s[-1]}
    panel.set_xticks([*ticks], [*ticks.values()])
    panel.set_xticks([], minor=True)
    panel.set_xlabel("Idle TTL, with unlimited capacity")


def _draw(
    panel: Axes, curve: Curve, xs: list[float], points: list[Point], knee: float, label: str
) -> None:
    ideal = sum(curve.prompts.hits) / curve.input_tokens
    most = max(ideal, sum(curve.answers.hits) / curve.input_tokens)
    with_answers = [point.token_hit_rate_with_answers for point in points]
    panel.plot(xs, [point.token_hit_rate for point in points], c=BLUE, lw=2, label="prompts only")
    panel.plot(xs, with_answers, c=ORANGE, lw=1.2, zorder=1, label="with returned answers")
    panel.axhline(ideal, c=GREY, lw=1, ls="--", label=f"ideal for prompts, {ideal:.1%}")
    if knee >= xs[0]:
        rate = ideal * KNEE_PERCENT / 100
        panel.plot(knee, rate, "o", c=BLUE)
        text = f"{KNEE_PERCENT}% of ideal\nat {label}"
        panel.annotate(text, (knee, rate), (5, -5), textcoords="offset points", va="top", size=9)
    panel.set_xscale("log")
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.set_ylim(0, 1.08 * most or 1)
    panel.set_ylabel("Token hit rate")
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if most > 0.1 else None))
    panel.spines[["top", "right"]].set_visible(False)
