"""KV storage below the GPUs. docs/tiers.md describes each key; None stands for the preset's."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Milliseconds, Seconds, Section, Tokens

Bandwidth = Annotated[float, Meta(ge=0.0001)]
Gib = Annotated[float, Meta(ge=0, le=1e9)]
Write = Literal["through", "selective", "back"]
GPU = "gpu"  # beside the tiers' names in results


class Tier(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A\w[\w -]{0,39}\Z")]
    preset: Literal["cpu", "ssd", "shared", "vllm-cpu", "lmcache", "hicache", "mooncake"] | None = (
        None
    )
    shared: bool | None = None
    tokens: Annotated[int, Meta(ge=0, le=10**15)] | None = None
    gib: Gib | None = None
    chunk_tokens: Tokens | None = None
    gb_per_s: Bandwidth | None = None
    replica_gb_per_s: Bandwidth | None = None
    latency_ms: Milliseconds = 0
    write: Write | None = None
    answers: bool | None = None
    ttl_s: Seconds | None = None

    def __post_init__(self) -> None:
        if self.tokens is not None and self.gib is not None:
            raise ValueError("give either 'tokens' or 'gib', not both")
        if self.name.lower() == GPU:
            raise ValueError("the GPU is not a tier: its size is engine.kv_tokens")
