"""The engines' own options, by their own names. None stands for the engine's default."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Count, Section, Tokens, TokensOrZero


class VllmFlags(Section, frozen=True):
    tensor_parallel_size: Count | None = None
    block_size: Tokens | None = None
    max_num_seqs: Count | None = None
    max_num_batched_tokens: Count | None = None
    max_model_len: Count | None = None
    enable_prefix_caching: bool = True
    enable_chunked_prefill: bool = True
    scheduling_policy: Literal["fcfs", "priority"] = "fcfs"
    async_scheduling: bool | None = None
    scheduler_reserve_full_isl: bool | None = None
    watermark: Annotated[float, Meta(ge=0, lt=1)] = 0
    long_prefill_token_threshold: TokensOrZero = 0


class SglangFlags(Section, frozen=True):
    tp_size: Count | None = None
    tensor_parallel_size: Count | None = None
    page_size: Tokens = 1
    max_running_requests: Count | None = None
    chunked_prefill_size: Annotated[int, Meta(ge=-1, le=10**12)] | None = None
    max_prefill_tokens: Count | None = None
    context_length: Count | None = None
    schedule_policy: Literal["fcfs", "lpm"] = "fcfs"
    schedule_conservativeness: Annotated[float, Meta(ge=0, le=1000)] = 1
    radix_eviction_policy: Literal["lru", "lfu", "fifo", "mru", "filo", "slru", "priority"] = "lru"
    enable_mixed_chunk: bool = False
    disable_radix_cache: bool = False
    disable_overlap_schedule: bool = False
