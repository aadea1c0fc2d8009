"""The budget that caching must meet to be accepted. docs/acceptance.md describes each key."""

from typing import Literal

from kvsim.scenario.fields import Positive, Section, Share, TokensOrZero

Percent = Literal[50, 90, 95, 99]


class Recovery(Section, frozen=True):
    after: Literal["version", "expiry", "memory"] = "version"
    at_s: Positive | None = None
    from_token: TokensOrZero = 0
    for_s: Positive | None = None

    def __post_init__(self) -> None:
        if self.from_token and self.after != "version":
            raise ValueError("'from_token' needs 'after: version'")
        if self.for_s is not None and self.after == "version":
            raise ValueError("'for_s' needs 'after: expiry' or 'after: memory'")


class Quality(Section, frozen=True):
    """The result of the user's own evaluation."""

    passed: bool
    evidence: str = ""


class Accept(Section, frozen=True):
    warm_ttft_gain: Share | None = None
    mixed_tail_regression: Share | None = None
    cold_timeout_s: Positive | None = None
    warm_percentile: Percent = 50
    tail_percentile: Literal[90, 95, 99] = 99
    failed_share: Share = 0
    recovery: Recovery = Recovery()  # an instance, so that a scenario is written without it
    quality: Quality | None = None
    fallback: str | None = None
    invoice: Positive | None = None
