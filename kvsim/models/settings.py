"""What each engine makes of its flags: its defaults, and the settings that it would refuse."""

import re
from fractions import Fraction
from typing import NamedTuple

from kvsim.models.gpus import Gpu
from kvsim.models.groups import Groups, SecondPool, bad_flag, sglang_pool, vllm_groups
from kvsim.models.shape import ModelShape
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags, VllmFlags
from kvsim.scenario.types import Sglang, Vllm

GIB = 1024
Version = tuple[int, int]
MODELLED: dict[str, Version] = {"vllm": (0, 36), "sglang": (1, 0)}
_ASYNC_SINCE = (0, 14)


class VllmSettings(NamedTuple):
    kv_tokens: int
    block_size: int
    caching: bool
    overlap: bool
    max_num_seqs: int
    max_num_batched_tokens: int
    max_model_len: int
    chunking: bool
    chunk_cap: int
    priority: bool
    reserve_full_isl: bool
    watermark_blocks: int
    groups: Groups | None = None  # of a hybrid, whose `kv_tokens` is the figure that vLLM logs

    @property
    def hybrid_kind(self) -> str:
        return _hybrid_kind(self.groups)


class SglangSettings(NamedTuple):
    kv_tokens: int
    block_size: int
    caching: bool
    overlap: bool
    max_running_requests: int
    chunked_prefill_size: int  # 0 when chunking is off
    max_prefill_tokens: int
    context_length: int
    lpm: bool
    conservativeness: float
    eviction_policy: str
    mixed_chunk: bool
    second_pool: SecondPool | None = None  # of a hybrid, whose `kv_tokens` are of full attention

    @property
    def hybrid_kind(self) -> str:
        return _hybrid_kind(self.second_pool)


def _hybrid_kind(layout: Groups | SecondPool | None) -> str:
    """What a hit needs beside full attention's KV, if anything."""
    return "" if layout is None else "window" if layout.window_tokens else "state"


def version_of(engine: Vllm | Sglang) -> Version:
    if engine.version is None:
        return MODELLED[engine.kind]
    numbers = re.match(r"v?(\d{1,4})\.(\d{1,4})", engine.version)
    if numbers is None:
        raise InputError("expected a version such as 0.36", key="engine.version")
    return int(numbers[1]), int(numbers[2])


def vllm_settings(
    engine: Vllm, gpu: Gpu, kv_tokens: int, context_tokens: int | None
) -> VllmSettings:
    flags, version = engine.flags, version_of(engine)
    block_size = vllm_block_size(flags, version)
    kv_tokens = _whole_blocks(kv_tokens, block_size)
    length = flags.max_model_len or min(context_tokens or kv_tokens, kv_tokens)
    if length > kv_tokens:
        cause = f"{length:,} is more than the {kv_tokens:,} tokens of KV; vLLM would not start"
        raise bad_flag("max_model_len", cause)
    return _vllm_settings(engine, gpu, kv_tokens, block_size, length, kv_tokens // block_size + 1)


def hybrid_vllm_settings(
    engine: Vllm, gpu: Gpu, shape: ModelShape, logged_tokens: int | None, blocks: int | None
) -> VllmSettings:
    """From the capacity that vLLM logs, or from the pool's size if that is known."""
    length = engine.flags.max_model_len or shape.context_tokens
    if blocks is None:
        length = engine.flags.max_model_len or min(length, logged_tokens or length)
        groups = groups_of(engine, gpu, shape, length)
        blocks = groups.pool_blocks(logged_tokens or 0)
    else:
        groups = groups_of(engine, gpu, shape, length)
        if not engine.flags.max_model_len and blocks < groups.blocks_for(length):
            length = max(1, groups.longest_request(blocks))
            groups = groups_of(engine, gpu, shape, length)
        logged_tokens = groups.logged_tokens(blocks)
    longest = min(length, groups.longest_request(blocks))
    if engine.flags.max_model_len and blocks < groups.blocks_for(length):
        needs = f"{groups.blocks_for(length):,} blocks of {groups.block_size:,} tokens"
        cause = f"{length:,} needs {needs}, and the pool has {blocks:,}; vLLM would not start"
        raise bad_flag("max_model_len", cause)
    if not longest or not logged_tokens:
        raise InputError(f"is too small for one request of {shape.name}", key="engine.kv_tokens")
    settings = _vllm_settings(engine, gpu, logged_tokens, groups.block_size, length, blocks)
    groups = groups._replace(blocks_per_token=Fraction(blocks, logged_tokens))
    return settings._replace(max_model_len=longest, groups=groups)


def groups_of(engine: Vllm, gpu: Gpu, shape: ModelShape, length: int) -> Groups:
    flags, version = engine.flags, version_of(engine)
    in_flight_tokens = vllm_batch_limits(flags, gpu, length, version)[0] * (1 + _overlaps(engine))
    block_size = vllm_block_size(flags, version)
    return vllm_groups(shape, flags, version, block_size, length, in_flight_tokens)


def _overlaps(engine: Vllm) -> bool:
    return _on(engine.flags.async_scheduling, engine, _ASYNC_SINCE) and not engine.on_cpu


def _on(flag: bool | None, engine: Vllm, since: Version) -> bool:
    return version_of(engine) >= since if flag is None else flag


def _vllm_settings(
    engine: Vllm, gpu: Gpu, kv_tokens: int, block_size: int, length: int, blocks: int
) -> VllmSettings:
    """`blocks` includes the one that stays empty."""
    flags, version = engine.flags, version_of(engine)
    budget, seqs = vllm_batch_limits(flags, gpu, length, version)
    if budget < seqs:
        cause = f"{seqs:,} is more than max_num_batched_tokens ({budget:,}); vLLM would not start"
        raise bad_flag("max_num_seqs", cause)
    if budget < length and not flags.enable_chunked_prefill:
        cause = f"must be at least max_model_len ({length:,}) when chunked prefill is off"
        raise bad_flag("max_num_batched_tokens", cause)

    return VllmSettings(
        kv_tokens=kv_tokens,
        block_size=block_size,
        caching=flags.enable_prefix_caching,
        overlap=_overlaps(engine),
        max_num_seqs=seqs,
        max_num_batched_tokens=budget,
        max_model_len=length,
        chunking=flags.enable_chunked_prefill,
        chunk_cap=flags.long_prefill_token_threshold if flags.enable_chunked_prefill else 0,
        priority=flags.scheduling_policy == "priority",
        reserve_full_isl=_on(flags.scheduler_reserve_full_isl, engine, MODELLED["vllm"]),
        watermark_blocks=int(flags.watermark * blocks),
    )


def vllm_block_size(flags: VllmFlags, version: Version) -> int:
    return flags.block_size or (16 if version < MODELLED["vllm"] else 64)


def vllm_batch_limits(flags: VllmFlags, gpu: Gpu, length: int, version: Version) -> tuple[int, int]:
    """The most tokens and the most requests in one step."""
    if gpu.memory_mib >= 70 * GIB and not gpu.name.startswith("A100"):
        large = gpu.memory_mib >= 160 * GIB and version >= MODELLED["vllm"]
        budget, seqs = 16_384 if large else 8192, 1024
    else:
        budget, seqs = 2048, 256
    seqs = flags.max_num_seqs or seqs
    if not flags.enable_chunked_prefill:
        budget = max(budget, length)
    budget = flags.max_num_batched_tokens or min(budget, seqs * length)
    return budget, flags.max_num_seqs or min(seqs, budget)


def sglang_chunk_tokens(flags: SglangFlags, gpu: Gpu) -> int:
    """0 when chunking is off."""
    if flags.chunked_prefill_size is not None:
        return max(flags.chunked_prefill_size, 0)
    tiers = ((160, 16_384), (60, 8192), (20, 4096), (0, 2048))
    return next(size for gib, size in tiers if gpu.memory_mib >= gib * GIB)


def sglang_settings(
    flags: SglangFlags, gpu: Gpu, kv_tokens: int, context_tokens: int | None
) -> SglangSettings:
    kv_tokens = _whole_blocks(kv_tokens, flags.page_size)
    context = flags.context_length or context_tokens or kv_tokens
    chunk = sglang_chunk_tokens(flags, gpu)
    if chunk % flags.page_size:
        cause = f"{chunk:,} is not a multiple of page_size; SGLang would not start"
        raise bad_flag("chunked_prefill_size", cause)
    running = flags.max_running_requests or min(max(512 * kv_tokens // context, 2048), 4096)
    return SglangSettings(
        kv_tokens=kv_tokens,
        block_size=flags.page_size,
        caching=not flags.disable_radix_cache,
        overlap=not flags.disable_overlap_schedule,
        max_running_requests=max(1, min(running, kv_tokens // 2)),
        chunked_prefill_size=chunk,
        max_prefill_tokens=max(flags.max_prefill_tokens or 16_384, chunk),
        context_length=min(context, kv_tokens),
        lpm=flags.schedule_policy == "lpm" and not flags.disable_radix_cache,
        conservativeness=flags.schedule_conservativeness,
        eviction_policy=flags.radix_eviction_policy,
        mixed_chunk=flags.enable_mixed_chunk and chunk > 0,
    )


def with_second_pool(
    settings: SglangSettings, flags: SglangFlags, shape: ModelShape, state_bytes: float | None
) -> SglangSettings:
    pool = sglang_pool(shape, flags, settings.kv_tokens, state_bytes)
    running = settings.max_running_requests
    running = min(running, pool.most_running or running)
    return settings._replace(max_running_requests=running, second_pool=pool)


def _whole_blocks(kv_tokens: int, block_size: int) -> int:
    if kv_tokens < block_size:
        raise InputError(f"is less than one block of {block_size:,}", key="engine.kv_tokens")
    return kv_tokens // block_size * block_size
