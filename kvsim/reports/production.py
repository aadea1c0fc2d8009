"""A back-test on production data as text. Latency is compared in the record's own buckets."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from kvsim.models.profile import read_profile
from kvsim.models.track_record import Factor, Period, TrackRecord
from kvsim.reports.wording import Section, Table, View, figure, share
from kvsim.scenario.histogram import Histogram
from kvsim.sim.results.result import Result

if TYPE_CHECKING:
    from kvsim.studies.production.backtest import ProductionBacktest

TITLES = {"ttft_s": "TTFT", "e2e_s": "E2E"}
_QUANTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
_MOST_GAP = 0.15
_MOST_HIT_ERROR = 0.05


def view(answer: ProductionBacktest) -> View:
    record = answer.summary
    factors = [(f"{name.capitalize()} times", _factor(f)) for name, f in record.factors.items()]
    facts = [("Data", record.data), ("Fleet", record.fleet), *factors]
    fitted, *others = record.periods
    tables = [_table(each) for each in (*others, fitted)]
    buckets = [_buckets(title, *pair) for title, pair in _pairs(others[0]).items()]
    sections = [Section("The predicted period, bucket by bucket", [], buckets)]
    return View(_verdict(record), facts, tables, list(record.notes), sections=sections)


def opening(result: Result) -> Section | None:
    """The back-test that a run's profile carries."""
    path = result.scenario.engine.profile
    record = read_profile(Path(path)).backtest if path and Path(path).is_file() else None
    if record is None:
        return None
    basis = (
        f"It tested this scenario's profile on {record.data}, served by {record.fleet}. It does"
        " not check this scenario's own traffic or sharing."
    )
    if result.summary.step_times.basis != "measured" or result.scenario.engine.step_scale != 1:
        basis += " This run SCALES those step times, which the back-test does not cover."
    tables = [_table(each) for each in record.periods[1:3]]
    return Section("Back-test", [*_verdict(record), basis], tables)


def bucket_ms(histogram: Histogram | None, quantile: float) -> str:
    """A histogram knows only the bucket that a quantile lies in."""
    if histogram is None:
        return "-"
    edges = [f"{1000 * each:,g}" for each in (0, *histogram.bounds)]
    place = histogram.bucket_of(quantile)
    return "-".join(edges[place : place + 2]) if place + 1 < len(edges) else f">{edges[-1]}"


def shares(histogram: Histogram) -> list[float]:
    """Of the values that are at most each bound."""
    return [each / histogram.count for each in accumulate(histogram.counts[:-1])]


def gap(measured: Histogram, predicted: Histogram | None) -> float:
    if predicted is None:
        return 1
    pairs = zip(shares(measured), shares(predicted), strict=False)
    return max((abs(real - made) for real, made in pairs), default=0)


def _pairs(period: Period) -> dict[str, tuple[Histogram, Histogram | None]]:
    return {
        title: (real, getattr(period.predicted, name))
        for name, title in TITLES.items()
        if (real := getattr(period.measured, name))
    }


def _misses(period: Period) -> list[str]:
    """A percentile misses if it is over one bucket away."""
    misses = []
    for title, (real, made) in _pairs(period).items():
        if made is None or gap(real, made) > _MOST_GAP:
            misses.append(title)
        elif abs(real.bucket_of(0.99) - made.bucket_of(0.99)) > 1:
            misses.append(f"p99 {title}")
    real_rate, made_rate = period.measured.token_hit_rate, period.predicted.token_hit_rate
    if real_rate is not None and abs(real_rate - (made_rate or 0)) > _MOST_HIT_ERROR:
        misses.append("the hit rate")
    return misses


def _verdict(record: TrackRecord) -> list[str]:
    fitted, predicted, *changes = record.periods
    missed = [
        ", ".join(misses) + f" in the {each.name}" * (each is not predicted)
        for each in (predicted, *changes)
        if (misses := _misses(each))
    ]
    verb = "MISSES" if missed else "reproduces"
    including = f", with its {changes[0].name}" if changes and not missed else ""
    means = [
        f"mean {title} {made.mean / real.mean - 1:+.0%}"
        for title, (real, made) in _pairs(predicted).items()
        if made and made.mean and real.mean
    ]
    return [
        f"Fitted on the first {fitted.end_s:,.0f} s of production, the simulation {verb} the next"
        f" {predicted.end_s - predicted.start_s:,.0f} s{including}"
        + f": {'; '.join(missed)}"
        * bool(missed),
        f"Predicted against measured: {', '.join(means) or 'nothing was served'}. A miss is a gap"
        f" of over {100 * _MOST_GAP:.0f} points between two histograms, a p99 over one bucket"
        f" away, or a hit rate over {100 * _MOST_HIT_ERROR:.0f} points off.",
    ]


def _table(period: Period) -> Table:
    def ranged(name: str, spell: Callable[[float], str]) -> str:
        ends = period.ranges.get(name)
        return f" ({spell(ends[0])} to {spell(ends[1])})" if ends else ""

    rate = share(period.predicted.token_hit_rate) + ranged("token_hit_rate", share)
    rows: list[tuple[str, ...]] = [("Token hit rate", share(period.measured.token_hit_rate), rate)]
    gaps = []
    for title, pair in _pairs(period).items():
        real, made = (_ms(each.mean) if each and each.mean else "-" for each in pair)
        rows.append((f"Mean {title}, ms", real, made + ranged(f"{title.lower()}_s", _ms)))
        for name, quantile in _QUANTILES.items():
            rows.append((f"{name} {title}, ms", *(bucket_ms(each, quantile) for each in pair)))
        gaps.append(f"{title} {100 * gap(*pair):.0f} points (n = {pair[0].count:,.0f})")
    span = f"{period.name.capitalize()}: {period.start_s:,.0f} to {period.end_s:,.0f} s"
    footnote = f"Largest gap between the histograms: {', '.join(gaps)}." * bool(gaps)
    return Table((span, "Measured", "Simulated"), rows, footnote)


def _ms(time_s: float) -> str:
    return figure(1000 * time_s)


def _buckets(title: str, measured: Histogram, predicted: Histogram | None) -> Table:
    made = shares(predicted) if predicted else [0.0] * len(measured.bounds)
    rows = [
        (f"{1000 * bound:,g}", share(real), share(other))
        for bound, real, other in zip(measured.bounds, shares(measured), made, strict=True)
        if max(real, other) > 0 and min(real, other) < 1 - 1e-9
    ]
    return Table((f"{title} at most, ms", "Measured", "Simulated"), rows)


def _factor(factor: Factor) -> str:
    doubt = "" if factor.identified else "; NOT IDENTIFIED by this data"
    return f"x {factor.value:.2f} ({factor.low:.2f} to {factor.high:.2f}){doubt}"
