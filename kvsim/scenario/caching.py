"""What a scenario adds to the engines' own caching. docs/caching.md describes each key."""

from typing import Literal

from kvsim.scenario.fields import Seconds, Section


class Caching(Section, frozen=True):
    ttl_s: Seconds | None = None
    ttl_from: Literal["finish", "start"] = "finish"
    pin_s: Seconds | None = None
    pin: Literal["continued", "all"] = "continued"

    def __post_init__(self) -> None:
        if self.ttl_s is None and self.ttl_from != "finish":
            raise ValueError("'ttl_from' needs 'ttl_s'")
        if self.pin_s is None and self.pin != "continued":
            raise ValueError("'pin' needs 'pin_s'")
