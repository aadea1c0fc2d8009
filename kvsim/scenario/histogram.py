"""Counts in buckets, as Prometheus keeps them."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

Amount = Annotated[float, Meta(ge=0, le=1e18)]


class Histogram(Struct, frozen=True):
    """`counts[i]` values were above `bounds[i - 1]` and at most `bounds[i]`; the last is open.

    Counts have fractions where a missed scrape was spread over several steps.
    """

    bounds: tuple[Amount, ...]
    counts: tuple[Amount, ...]
    total: Amount

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.bounds) + 1:
            raise ValueError("a histogram has one more count than it has bounds")
        if any(low >= high for low, high in pairwise(self.bounds)):
            raise ValueError("the bounds of a histogram must rise")

    @property
    def count(self) -> float:
        return sum(self.counts)

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    def bucket_of(self, share: float) -> int:
        """The bucket that holds this quantile."""
        left = share * self.count
        for place, count in enumerate(self.counts):
            left -= count
            if count and left <= 0:
                return place
        return len(self.bounds)


def merged(histograms: Iterable[Histogram | None]) -> Histogram | None:
    """They have the same bounds. None if they hold nothing."""
    parts = [each for each in histograms if each is not None and each.count]
    if not parts:
        return None
    counts = tuple(map(sum, zip(*(each.counts for each in parts), strict=False)))
    return Histogram(parts[0].bounds, counts, sum(each.total for each in parts))


def histogram_of(values: Sequence[float], bounds: tuple[float, ...]) -> Histogram:
    counts = [0.0] * (len(bounds) + 1)
    for value in values:
        counts[bisect_left(bounds, value)] += 1
    return Histogram(bounds, tuple(counts), sum(values))
