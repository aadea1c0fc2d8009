"""A pool that only prefills, and the way from it to the fleet, which then decodes.

docs/disaggregation.md describes each key.
"""

from typing import Annotated, Any

from msgspec import Meta, field

from kvsim.scenario.fields import Count, Milliseconds, Seconds, Section, TokensOrZero
from kvsim.scenario.fleet import Fleet

PREFILL = "prefill"
DECODE = "decode"


class PrefillPool(Fleet, frozen=True):
    engine: dict[str, Any] | None = None  # keys over the scenario's engine, as in a rollout


class Disaggregation(Section, frozen=True):
    prefill: PrefillPool = field(default_factory=PrefillPool)
    gb_per_s: Annotated[float, Meta(ge=0.001, le=1e15)] | None = None  # for each GPU
    latency_ms: Milliseconds = 1
    handshake_s: Seconds | None = None
    kv_bytes_per_token: Count | None = None
    min_uncached_tokens: TokensOrZero = 0
