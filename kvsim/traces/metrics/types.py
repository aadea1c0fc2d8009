"""What a fleet's metrics say, step by step. As JSON, this is the file that kvsim saves."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

Amount = Annotated[float, Meta(ge=0, le=1e18)]
Kind = Literal["vllm", "sglang"]


class Series(NamedTuple):
    """One series as Prometheus has it: values by Unix time in seconds."""

    name: str
    labels: dict[str, str]
    points: dict[float, float]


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


class Step(Struct, frozen=True):
    """What the whole fleet counted since the step before. Gauges are those at its end."""

    input_tokens: Histogram  # of the requests that finished, like `output_tokens` and `e2e_s`
    output_tokens: Histogram
    ready_replicas: int
    queried_tokens: Amount | None = None
    hit_tokens: Amount | None = None
    waiting: Amount | None = None
    running: Amount | None = None
    ttft_s: Histogram | None = None
    e2e_s: Histogram | None = None


class Life(Struct, frozen=True):
    """One process of one replica. None stands for before the first step, or after the last."""

    ready_s: Amount | None
    stopped_s: Amount | None


class Metrics(Struct, frozen=True):
    """Times count from `start_unix_s`."""

    kvsim_metrics: Literal[1]
    engine: Kind
    model: str | None
    start_unix_s: Amount
    step_s: Annotated[float, Meta(gt=0, le=1e9)]
    notes: list[str]
    lives: list[Life]
    steps: Annotated[list[Step], Meta(min_length=1)]

    @property
    def span_s(self) -> float:
        return self.step_s * len(self.steps)

    @property
    def requests(self) -> int:
        return round(sum(step.input_tokens.count for step in self.steps))

    def between(self, start_s: float, end_s: float) -> list[Step]:
        return self.steps[round(start_s / self.step_s) : round(end_s / self.step_s)]


def hit_rate(steps: Sequence[Step]) -> float | None:
    queried = sum(step.queried_tokens or 0 for step in steps)
    return sum(step.hit_tokens or 0 for step in steps) / queried if queried else None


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
