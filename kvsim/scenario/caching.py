"""What a scenario adds to the engines' own caching. docs/caching.md describes each key."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Count, Seconds, Section
from kvsim.scenario.tiers import Tier


class Caching(Section, frozen=True):
    ttl_s: Seconds | None = None
    ttl_from: Literal["finish", "start"] = "finish"
    pin_s: Seconds | None = None
    pin: Literal["continued", "all"] = "continued"
    tiers: Annotated[tuple[Tier, ...], Meta(max_length=8)] = ()
    kv_bytes_per_token: Count | None = None  # in the tiers, over all of a replica's GPUs

    def __post_init__(self) -> None:
        if self.ttl_s is None and self.ttl_from != "finish":
            raise ValueError("'ttl_from' needs 'ttl_s'")
        if self.pin_s is None and self.pin != "continued":
            raise ValueError("'pin' needs 'pin_s'")
