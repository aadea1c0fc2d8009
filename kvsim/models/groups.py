"""How each engine lays out a model with window or linear-attention layers. See docs/hybrids.md."""

from bisect import bisect_right
from fractions import Fraction
from math import lcm
from typing import NamedTuple

from kvsim.models.gpus import Gpu
from kvsim.models.shape import ModelShape
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags, VllmFlags

_LOGS_CONCURRENCY_SINCE = (0, 21)
_SPARSE_KEYS_SINCE = (0, 29)
_IN_PASSING_SINCE = (0, 36)
_KERNEL_CHUNK_TOKENS = 64  # of linear attention, which can save a state between two chunks
WINDOW_TRIM_TOKENS = 128  # how often SGLang frees what a decoding request's window has left


class Groups(NamedTuple):
    """vLLM's groups beside the one of full attention. All have blocks of one size."""

    group_count: int
    layers: int  # in each group, with padding
    block_size: int
    window_tokens: int  # 0 for states
    request_blocks: int  # the most that a request holds in one of them
    interval_blocks: int  # between checkpoints beside the usual ones; 0 for none
    saves_in_passing: bool
    released_first: bool  # before the full group
    blocks_per_token: Fraction  # of the pool, for each token of the capacity that is logged

    def logged_tokens(self, blocks: int) -> int:
        return int(blocks / self.blocks_per_token)

    def pool_blocks(self, logged_tokens: int) -> int:
        return -(-logged_tokens * self.blocks_per_token // 1)

    def blocks_for(self, length: int) -> int:
        """What vLLM budgets for the longest request."""
        return -(-length // self.block_size) + self.group_count * self.request_blocks

    def longest_request(self, blocks: int) -> int:
        """Tokens that can always finish alone in a pool, one of whose blocks stays empty."""

        def held(full: int) -> int:
            # A state more than vLLM budgets: a step in flight may hold one back.
            each = min(full, self.request_blocks) if self.window_tokens else self.request_blocks + 1
            return full + self.group_count * each

        return bisect_right(range(1, blocks), blocks - 1, key=held) * self.block_size


class SecondPool(NamedTuple):
    """SGLang's pool for window KV, in tokens, or for states."""

    window_tokens: int  # 0 for states
    units_per_token: Fraction  # for each token of the full-attention pool
    grid_tokens: int  # a prefill can leave a window or state at a multiple of this; 0 for never
    state_copies: int  # that a running request keeps beside its state
    most_running: int | None

    def units(self, kv_tokens: int) -> int:
        return int(kv_tokens * self.units_per_token)


def is_grouped(shape: ModelShape, flags: VllmFlags | SglangFlags, gpu: Gpu) -> bool:
    """Whether the engine stores some layers otherwise than as full attention, by modelled rules."""
    if not shape.hybrid or unmodelled_layout(shape):
        return False
    if isinstance(flags, VllmFlags):
        if shape.linear_layers and flags.disable_hybrid_kv_cache_manager:
            cause = f"cannot be set for {shape.name}'s linear attention; vLLM would not start"
            raise bad_flag("disable_hybrid_kv_cache_manager", cause)
        return not flags.disable_hybrid_kv_cache_manager
    # Gemma 3 gets no window pool with FlashAttention 3, which is SGLang's choice on Hopper.
    hopper = gpu.name.startswith(("H", "GH"))
    off = flags.disable_hybrid_swa_memory or (shape.architecture == "gemma3" and hopper)
    return bool(shape.linear_layers) or not off


def unmodelled_layout(shape: ModelShape) -> str:
    """What a hybrid has whose caching is not modelled, if anything."""
    others = shape.layers - shape.full_layers
    if shape.architecture == "llama4":
        return "chunked attention"
    if shape.sliding_layers and shape.linear_layers:
        return "both window and linear-attention layers"
    if not shape.full_layers:
        return "only sliding-window layers"
    if shape.full_layers >= 1.5 * others or shape.window_tokens == 1:
        return "an unusual share of sliding-window or linear-attention layers"
    return ""


def vllm_groups(
    shape: ModelShape,
    flags: VllmFlags,
    version: tuple[int, int],
    block_size: int,
    length: int,
    in_flight_tokens: int,
) -> Groups:
    """`length` is the longest request, and `in_flight_tokens` the most in unfinished steps."""
    fewer, more = sorted((shape.full_layers, shape.layers - shape.full_layers))
    layers = more if more < 1.5 * fewer else fewer
    count = -(-(shape.layers - shape.full_layers) // layers)
    in_passing = flags.enable_prefix_caching and version >= _IN_PASSING_SINCE
    window = shape.window_tokens or 0
    if window:
        request_blocks = -(-min(window - 1 + in_flight_tokens, length) // block_size) + 1
    else:
        request_blocks = 2 + in_passing if flags.enable_prefix_caching else 1
        unit = lcm(block_size, _KERNEL_CHUNK_TOKENS) if in_passing else block_size
        dtype = flags.mamba_ssm_cache_dtype
        if dtype == "auto":  # Qwen3.5's config asks for 32 bits
            dtype = "float32" if shape.architecture.startswith("qwen3_5") else "bfloat16"
        unit_bytes = unit * shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
        block_size = unit * max(1, -(-shape.layer_state_bytes(flags.tp, dtype) // unit_bytes))
    groups = Groups(
        group_count=count,
        layers=layers,
        block_size=block_size,
        window_tokens=window,
        request_blocks=request_blocks,
        interval_blocks=_interval_blocks(flags, version, block_size, window),
        saves_in_passing=in_passing,
        released_first=shape.layer_types[0] != "full",
        blocks_per_token=Fraction(1 + count, block_size),
    )
    if version < _LOGS_CONCURRENCY_SINCE:
        return groups
    return groups._replace(blocks_per_token=Fraction(groups.blocks_for(length), length))


def sglang_pool(
    shape: ModelShape, flags: SglangFlags, kv_tokens: int, state_pool_bytes: float | None
) -> SecondPool:
    """`state_pool_bytes` is the states' memory on one GPU, where that has been derived."""
    page = flags.page_size
    if window := shape.window_tokens:
        tokens = int(kv_tokens * flags.swa_full_tokens_ratio) // page * page
        if tokens < (least := 2 * window + WINDOW_TRIM_TOKENS + 4 * page):
            cause = f"gives the window layers {tokens:,} tokens, and one request needs {least:,}"
            raise bad_flag("swa_full_tokens_ratio", cause)
        return SecondPool(window, Fraction(tokens, kv_tokens), page, 0, None)
    if state_pool_bytes is None:
        kv_bytes = kv_tokens * shape.kv_bytes_per_token(flags.tp, flags.kv_cache_dtype)
        state_pool_bytes = kv_bytes * flags.mamba_full_memory_ratio
    states = flags.max_mamba_cache_size or int(state_pool_bytes / sglang_state_bytes(shape, flags))
    copies = 2 if not flags.disable_overlap_schedule else int(page > 1)
    copies, budgeted = (0, 1) if flags.disable_radix_cache else (copies, 3 + copies)
    if states < budgeted:
        cause = f"is {states:,} states, and one request needs {budgeted}; SGLang would not start"
        raise bad_flag("max_mamba_cache_size", cause)
    grid = lcm(page, _KERNEL_CHUNK_TOKENS) if copies else 0
    return SecondPool(0, Fraction(states, kv_tokens), grid, copies, states // budgeted)


def sglang_state_bytes(shape: ModelShape, flags: SglangFlags) -> int:
    """One request's, in all layers on one GPU."""
    return max(1, shape.linear_layers * shape.layer_state_bytes(flags.tp, flags.mamba_ssm_dtype))


def _interval_blocks(flags: VllmFlags, version: tuple[int, int], size: int, window: int) -> int:
    interval = flags.prefix_cache_retention_interval
    if not isinstance(interval, int):
        return int(interval is not None or version < _SPARSE_KEYS_SINCE)
    if interval and (interval % size or not window):
        allowed = f"a multiple of the block size, {size}" if window else "0 for linear attention"
        cause = f"must be None or {allowed}; vLLM would not start"
        raise bad_flag("prefix_cache_retention_interval", cause)
    return interval // size


def bad_flag(name: str, cause: str) -> InputError:
    return InputError(cause, key=f"engine.flags.{name}")
