"""Means and percentiles, interpolated as NumPy's are. Importing it would double a run's time."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from math import ceil, floor, fsum

from kvsim.scenario.units import PS_PER_MS
from kvsim.sim.results.gaps import Gaps
from kvsim.sim.results.types import Latency

PERCENTS = (50, 90, 95, 99)
FIGURES = ("mean", "p50", "p90", "p95", "p99")
MIN_TAIL_SAMPLES = 10


def percentile(samples: list[float], percent: int, failed: int = 0) -> float | None:
    """Of sorted samples. Failures rank above them all; None if the percentile reaches one."""
    count = len(samples) + failed
    if count == 0 or ceil((count - 1) * percent / 100) >= len(samples):
        return None
    return _interpolate(samples.__getitem__, count, percent)


def is_thin(count: int, percent: int) -> bool:
    return count * (100 - percent) < 100 * MIN_TAIL_SAMPLES


def describe(samples: list[float]) -> Latency:
    return _latency(samples.__getitem__, len(samples), fsum(samples))


def describe_gaps(gaps: Gaps) -> Latency:
    bins = gaps.bins()
    ends = list(accumulate((count for count, _ in bins), initial=0))

    def sample(rank: int) -> float:
        count, sum_ps = bins[bisect_right(ends, rank) - 1]
        return sum_ps / count / PS_PER_MS

    return _latency(sample, ends[-1], sum(sum_ps for _, sum_ps in bins) / PS_PER_MS)


def _latency(sample: Callable[[int], float], count: int, total: float) -> Latency:
    thin = [f"p{each}" for each in PERCENTS if is_thin(count, each)]
    if count == 0:
        return Latency(0, None, None, None, None, None, thin)
    p50, p90, p95, p99 = (_interpolate(sample, count, each) for each in PERCENTS)
    return Latency(count, total / count, p50, p90, p95, p99, thin)


def _interpolate(sample: Callable[[int], float], count: int, percent: int) -> float:
    rank = (count - 1) * percent / 100
    low = sample(floor(rank))
    return low + (sample(ceil(rank)) - low) * (rank - floor(rank))
