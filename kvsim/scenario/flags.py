"""The engines' own options, by their own names. None stands for the engine's default."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Count, Section, Tokens, TokensOrZero
from kvsim.scenario.tiers import Gib

Fraction = Annotated[float, Meta(gt=0, le=1)]
Gpus = Annotated[int, Meta(ge=1, le=1024)]


class _Flags(Section, frozen=True):
    """What both engines call by the same name. Each also has `tp`, `pp`, `ep` and `eager`."""

    tensor_parallel_size: Gpus | None = None
    pipeline_parallel_size: Gpus | None = None
    data_parallel_size: Gpus | None = None
    dtype: Literal["auto", "half", "float16", "bfloat16"] = "auto"
    quantization: str | None = None
    kv_cache_dtype: Literal[
        "auto", "bf16", "bfloat16", "float16", "fp8", "fp8_e4m3", "fp8_e5m2", "fp8_ds_mla"
    ] = "auto"

    @property
    def tp(self) -> int:
        return self.tensor_parallel_size or 1

    @property
    def pp(self) -> int:
        return self.pipeline_parallel_size or 1

    @property
    def dp(self) -> int:
        return self.data_parallel_size or 1


class VllmFlags(_Flags, frozen=True):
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
    enable_expert_parallel: bool = False
    enforce_eager: bool = False
    max_cudagraph_capture_size: Count | None = None
    gpu_memory_utilization: Fraction | None = None
    enable_extensible_kv_cache: bool | None = None
    kv_cache_memory_bytes: Annotated[int, Meta(ge=1, le=10**13)] | None = None
    num_gpu_blocks_override: Count | None = None
    kv_offloading_size: Gib | None = None
    kv_offloading_backend: Literal["native", "lmcache"] | None = None
    disable_hybrid_kv_cache_manager: bool = False
    prefix_cache_retention_interval: TokensOrZero | Literal["None", "none"] | None = None
    mamba_ssm_cache_dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"

    @property
    def ep(self) -> int:
        """The number of groups that the routed experts are dealt into."""
        return self.tp if self.enable_expert_parallel else 1

    @property
    def eager(self) -> bool:
        return self.enforce_eager


class SglangFlags(_Flags, frozen=True):
    tp_size: Gpus | None = None
    pp_size: Gpus | None = None
    dp_size: Gpus | None = None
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
    ep_size: Gpus = 1
    disable_cuda_graph: bool = False
    cuda_graph_max_bs: Count | None = None
    mem_fraction_static: Fraction | None = None
    max_total_tokens: Count | None = None
    disable_hybrid_swa_memory: bool = False
    swa_full_tokens_ratio: Fraction = 0.8
    mamba_full_memory_ratio: Annotated[float, Meta(gt=0, le=1000)] = 0.9
    max_mamba_cache_size: Count | None = None
    mamba_ssm_dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    enable_hierarchical_cache: bool = False
    hicache_ratio: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    hicache_size: Gib | None = None  # in fact GB, for each GPU
    hicache_write_policy: (
        Literal["write_through", "write_through_selective", "write_back"] | None
    ) = None
    hicache_storage_backend: str | None = None
    hicache_storage_prefetch_policy: Literal["best_effort", "wait_complete", "timeout"] | None = (
        None
    )

    def __post_init__(self) -> None:
        for short, long in SGLANG_SYNONYMS.items():
            if len({getattr(self, short), getattr(self, long)} - {None}) > 1:
                raise ValueError(f"'{short}' and '{long}' are one option, and differ")

    @property
    def tp(self) -> int:
        return self.tp_size or self.tensor_parallel_size or 1

    @property
    def pp(self) -> int:
        return self.pp_size or self.pipeline_parallel_size or 1

    @property
    def dp(self) -> int:
        return self.dp_size or self.data_parallel_size or 1

    @property
    def ep(self) -> int:
        return self.ep_size

    @property
    def eager(self) -> bool:
        return self.disable_cuda_graph


SGLANG_SYNONYMS = {
    "tp_size": "tensor_parallel_size",
    "pp_size": "pipeline_parallel_size",
    "dp_size": "data_parallel_size",
}
