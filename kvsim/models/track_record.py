"""How step times that were fitted on one period of production predicted the next."""

from typing import Annotated

from msgspec import Meta

from kvsim.scenario.fields import Positive, Seconds, Section
from kvsim.scenario.histogram import Amount, Histogram


class Seen(Section, frozen=True):
    """In one period, in the buckets of the record."""

    token_hit_rate: Amount | None
    ttft_s: Histogram | None
    e2e_s: Histogram | None


class Period(Section, frozen=True):
    name: str
    start_s: Seconds
    end_s: Seconds
    measured: Seen
    predicted: Seen
    ranges: dict[str, tuple[Amount, Amount]]  # of the rate and the means, over the sharing's fits


class Factor(Section, frozen=True):
    """Times the step times that the fit began with. The ends are two standard errors away."""

    value: Positive
    low: Positive
    high: Positive
    identified: bool


class TrackRecord(Section, frozen=True):
    """The periods are the fitted one, the predicted one, and then the changes in that."""

    data: str
    fleet: str
    periods: Annotated[tuple[Period, ...], Meta(min_length=2)]
    factors: dict[str, Factor]
    notes: tuple[str, ...]
