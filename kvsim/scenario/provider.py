"""A hosted API in place of a fleet. docs/bills.md describes each key."""

import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from kvsim.scenario.fields import Count, Positive, Seconds, Section, Share, Tokens, TokensOrZero

Price = Annotated[float, Meta(ge=0, le=1e9)]


class Rules(Section, frozen=True):
    """Each replaces the provider's own. The last three multiply the input price."""

    matches: Literal["breakpoints", "prefix", "units"] | None = None
    min_tokens: TokensOrZero | None = None
    step_tokens: Tokens | None = None
    max_breakpoints: Annotated[int, Meta(ge=1, le=1000)] | None = None
    look_back: Count | None = None
    automatic: str | None = None
    implicit: bool | None = None
    ttl_s: Seconds | None = None
    long_ttl_s: Seconds | None = None
    any_ttl: bool | None = None
    ttl_range_s: tuple[Seconds, Seconds] | None = None
    renews: bool | None = None
    upgrade_rewrites: bool | None = None
    readable: Literal["start", "first-token", "finish"] | None = None
    key_isolates: bool | None = None
    rented: bool | None = None
    write: Price | None = None
    long_write: Price | None = None
    read: Price | None = None


class Breakpoint(Section, frozen=True):
    at: str | Tokens
    ttl_s: Positive | None = None


class TokenPrices(Section, frozen=True):
    input: Price | None = None
    output: Price | None = None
    storage_hour: Price | None = None
    per_tokens: Count = 1_000_000
    currency: str = ""

    def __post_init__(self) -> None:
        if (self.input is None) != (self.output is None):
            raise ValueError("give both 'input' and 'output', or neither")
        if self.currency and self.input is None:
            raise ValueError("'currency' needs 'input' and 'output'; listed prices are in USD")


class Provider(Section, frozen=True):
    name: str | None = None
    model: str | None = None
    ttl_s: Positive | None = None
    breakpoints: tuple[Breakpoint | str | Tokens, ...] | str | Tokens | None = None
    rules: Rules = field(default_factory=Rules)
    prices: TokenPrices = field(default_factory=TokenPrices)
    date: datetime.date | None = None
    first_token_s: Seconds = 2
    output_tokens_per_s: Annotated[float, Meta(ge=0.001, le=1e9)] = 50
    failed_share: Share = 0
    cancelled_share: Share = 0
    retried_share: Share = 0

    def __post_init__(self) -> None:
        if self.failed_share + self.cancelled_share + self.retried_share > 1:
            raise ValueError("the failed, cancelled and retried shares add up to more than 1")
