"""Sharing that `kvsim trace fit` found: several fits that match one record equally well."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Positive, Section, Share, TokensOrZero

CENTRAL = "central"
OCTAVES = 24
"""Lengths and growth in tokens, and absence in seconds, are binned by their bit length."""

ByOctave = Annotated[tuple[Annotated[float, Meta(ge=0, le=1e9)], ...], Meta(max_length=OCTAVES)]


class Habits(Section, frozen=True):
    """What a log with a cached count for each request shows."""

    block_tokens: Annotated[int, Meta(ge=1)]
    common_tokens: TokensOrZero  # that nearly every request hit
    answers_return: bool
    horizon_s: Positive  # nearly all of the returns that hit came sooner
    usual_s: Positive = 1  # and half of them
    keenness: ByOctave = ()  # by its length, how often a turn is continued, beside the mean
    growth: ByOctave = ()  # the share of turns that add so many tokens
    missed_returns: ByOctave = ()  # the share of last turns after which a return missed so late
    openings: ByOctave = ()  # by length, the share of unnamed requests that continue none


class Fit(Section, frozen=True):
    # With habits.
    missed: Annotated[float, Meta(ge=0, le=10)] = 1  # times the missed returns that lengths show
    hidden: Share = 0  # of the other misses, which return beyond the horizon
    lag: Share = 0  # of the horizon, before a hit that names no turn
    tilt: Annotated[float, Meta(ge=-1, le=1)] = 0  # the share of links dropped, or of misses linked
    # Without.
    prefix_share: Share = 0
    returning: Share = 0
    away_s: Positive = 60


class Fitted(Section, frozen=True):
    version: Literal[1]
    fits: Annotated[dict[str, Fit], Meta(max_length=16)]
    habits: Habits | None = None

    def __post_init__(self) -> None:
        if CENTRAL not in self.fits:
            raise ValueError(f"'fits' needs one named '{CENTRAL}'")
