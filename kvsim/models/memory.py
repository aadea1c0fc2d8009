"""How much KV fits beside the weights, by each engine's own rule. docs/memory.md states them."""

from bisect import bisect_right
from typing import Literal, NamedTuple

from msgspec import Struct

from kvsim.models.gpus import Gpu
from kvsim.models.graphs import sglang_graph_batch
from kvsim.models.groups import is_grouped, sglang_state_bytes, unmodelled_layout
from kvsim.models.settings import (
    groups_of,
    hybrid_vllm_settings,
    sglang_chunk_tokens,
    version_of,
    vllm_batch_limits,
    vllm_block_size,
)
from kvsim.models.shape import ModelShape
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.flags import SglangFlags, VllmFlags
from kvsim.scenario.types import Sglang, Vllm

GIB = 2**30


class Overheads(NamedTuple):
    """GiB on each GPU that the engines measure, and that arithmetic cannot give."""

    links: float  # communication buffers, taken before the weights load
    non_torch: float  # what vLLM finds taken outside PyTorch after that
    non_torch_links: float  # more, with several GPUs


# Fitted on logged start-ups by validation/kv_capacity.py, which gives the leave-one-out error.
FITTED = Overheads(links=1.42, non_torch=0.07, non_torch_links=2.13)
# Read from other start-up logs than those.
_DRIVER_GIB = 0.6  # counted by nvidia-smi, and not by CUDA
_CONTEXT_GIB = 0.6
_GRAPHS_GIB = 0.6
_SORTING_SAMPLER_BYTES = 39  # for each logit, where top-p sorts the vocabulary
_SAMPLER_BYTES = 14  # the logit, and three FP32 tensors of its shape

_SGLANG_PREFILL_GRAPHS = (
    *range(4, 33, 4),
    *range(48, 257, 16),
    *range(288, 513, 32),
    *range(576, 1025, 64),
    *range(1280, 4097, 256),
)
_QUANTIZATIONS = {
    "bf16": ("bf16", "unquant"),
    "fp8": ("fp8", "modelopt_fp8", "fbgemm_fp8", "ptpc_fp8", "w8a8_fp8", "fp8_per_block"),
    "int8": ("int8", "w8a8_int8"),
    "nvfp4": ("nvfp4", "fp4", "modelopt_fp4", "petit_nvfp4"),
    "mxfp4": ("mxfp4",),
    "int4": ("int4", "awq", "awq_marlin"),
}
# These say how to read a checkpoint, whose own config says how many bits it has.
_CHECKPOINT_FORMATS = ("modelopt", "compressed_tensors", "gptq", "gptq_marlin", "moe_wna16")


class Breakdown(Struct, frozen=True):
    """GiB on one GPU. The parts add up to `total`."""

    total: float
    weights: float
    kv: float
    state: float = 0.0  # of linear-attention layers
    activations: float = 0.0
    graphs: float = 0.0
    runtime: float = 0.0  # the driver, CUDA and communication buffers
    unclaimed: float = 0.0  # outside the memory fraction, or kept as a margin


class Memory(Struct, frozen=True):
    kv_tokens: int  # of one replica, as the engine logs it
    usable_tokens: int  # without the block that vLLM keeps empty
    source: Literal["derived", "flags", "log"]
    notes: tuple[str, ...]
    kv_bytes_per_token: int | None = None  # on one GPU
    memory_fraction: float | None = None
    gib: Breakdown | None = None
    pool_blocks: int | None = None  # of a hybrid on vLLM, for all its groups of layers


def served_shape(shape: ModelShape, flags: VllmFlags | SglangFlags) -> ModelShape:
    """The model with the weights that the `quantization` flag gives it."""
    method = (flags.quantization or "none").lower().replace("-", "_")
    quantized = shape.expert_type != "bf16"
    if method in ("none", "auto") or (quantized and method in _CHECKPOINT_FORMATS):
        return shape
    types = {name: kind for kind, names in _QUANTIZATIONS.items() for name in names}
    if method in _CHECKPOINT_FORMATS:
        cause = f"'{method}' needs a quantized checkpoint. Give its config.json, or one of: "
        raise InputError(cause + ", ".join(_QUANTIZATIONS), key="engine.flags.quantization")
    if method not in types:
        cause = f"'{method}' is not modelled; {nearest(method, _QUANTIZATIONS)}"
        raise InputError(cause, key="engine.flags.quantization")
    if types[method] == shape.expert_type:
        return shape
    note = f"All linear layers are taken to be {types[method]}, as the quantization flag says."
    return shape.with_weights(types[method])._replace(notes=(note,))


def kv_capacity(
    engine: Vllm | Sglang, shape: ModelShape, gpu: Gpu, overheads: Overheads = FITTED
) -> Memory:
    flags = engine.flags
    shape = served_shape(shape, flags)
    _check_split(shape, flags)
    weights = shape.weight_bytes(flags.tp, flags.pp) / GIB
    token_bytes: float = shape.kv_bytes_per_token(flags.tp, flags.kv_cache_dtype)
    notes = list(shape.notes)
    block, grouped = block_size_of(engine), is_grouped(shape, flags, gpu)
    unmodelled = shape.hybrid and unmodelled_layout(shape)
    if isinstance(engine, Vllm):
        fraction, parts = _vllm(engine, shape, gpu, weights, overheads, notes)
    else:
        fraction, parts = _sglang(engine.flags, shape, gpu, weights, overheads, notes)
        own_pool = grouped or (unmodelled and not engine.flags.disable_hybrid_swa_memory)
        if shape.full_layers and own_pool:  # window layers have a smaller one
            layer_bytes = shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
            token_bytes -= (
                (1 - engine.flags.swa_full_tokens_ratio) * shape.sliding_layers * layer_bytes
            )
    if grouped and isinstance(engine, Vllm):  # until the end, tokens are those of one group
        groups = groups_of(engine, gpu, shape, shape.context_tokens)
        block = groups.block_size
        token_bytes = groups.layers * shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
    token_bytes *= shape.stage_share(flags.pp)

    tokens = int(parts["kv"] * GIB / token_bytes)
    given = _given_tokens(engine, block, token_bytes, tokens)
    tokens = (tokens if given is None else given) // block * block
    total = gpu.memory_mib / 1024
    parts |= {"weights": weights, "kv": tokens * token_bytes / GIB}
    unclaimed = total - sum(parts.values())
    if tokens <= block or unclaimed < 0:
        cause = (
            f"{shape.name} does not fit {flags.tp * flags.pp} x {gpu.name}: its weights take"
            f" {weights:.1f} GiB of each GPU's {total:.1f}, which leaves "
        )
        if given is not None and given > 0:
            raise InputError(f"{cause}no room for {given:,} tokens of KV", key="engine.flags")
        cause += f"no KV at a memory fraction of {fraction:.3g}. Use more GPUs or smaller weights"
        raise InputError(cause, key="engine.flags.tensor_parallel_size")

    if given is None and parts["kv"] < 10:
        notes.append(f"Only {parts['kv']:.1f} GiB is left for KV, and that may be off by 1 GiB.")
    if given is None and gpu.amd:
        notes.append("The memory rule was checked on NVIDIA GPUs only.")
    if shape.sparse_top_k and flags.kv_cache_dtype == "auto" and not shape.fp8_kv:
        notes.append("KV is taken to be 16-bit; for sparse attention, an engine may choose FP8.")
    if shape.vision:
        notes.append("The vision encoder's weights are counted, and its activations are not.")
    usable, blocks = usable_tokens(engine, tokens), None
    if grouped and isinstance(engine, Vllm):
        blocks = tokens // block
        usable = tokens = hybrid_vllm_settings(engine, gpu, shape, None, blocks).kv_tokens
    if grouped or unmodelled:
        notes.append(_hybrid_note(engine, shape, blocks, block))
    gib = Breakdown(total, unclaimed=unclaimed, **parts)
    source: Literal["derived", "flags"] = "derived" if given is None else "flags"
    return Memory(tokens, usable, source, tuple(notes), round(token_bytes), fraction, gib, blocks)


def usable_tokens(engine: Vllm | Sglang, logged_tokens: int) -> int:
    return logged_tokens - (block_size_of(engine) if isinstance(engine, Vllm) else 0)


def _vllm(
    engine: Vllm,
    shape: ModelShape,
    gpu: Gpu,
    weights: float,
    overheads: Overheads,
    notes: list[str],
) -> tuple[float, dict[str, float]]:
    flags, version = engine.flags, version_of(engine)
    measured = flags.enable_extensible_kv_cache
    if measured is None:
        measured = version >= (0, 36)
    fraction = flags.gpu_memory_utilization
    if fraction is None:
        fraction = 1.0 if measured else 0.92 if version >= (0, 20) else 0.9

    length = flags.max_model_len or shape.context_tokens
    budget, seqs = vllm_batch_limits(flags, gpu, length, version)
    # The profiling run peaks in an MLP (gate, up and their product, beside four hidden states),
    # or later in the sampler.
    forward = budget * 2 * (3 * shape.mlp_size / flags.tp + 4 * shape.hidden_size)
    logit_bytes = _SAMPLER_BYTES if version >= (0, 17) else _SORTING_SAMPLER_BYTES
    peak = max(forward, seqs * shape.vocab_size * logit_bytes) / GIB
    graphs = _GRAPHS_GIB if not flags.eager and (measured or version >= (0, 20)) else 0
    non_torch = overheads.non_torch + overheads.non_torch_links * (flags.tp * flags.pp > 1)
    runtime = _DRIVER_GIB + non_torch

    claimed = fraction * (gpu.memory_mib / 1024 - _DRIVER_GIB)
    if measured:
        margin = max(2 if gpu.amd else 1, 0.75 * peak)
        claimed = min(claimed, _free_gib(flags, gpu, overheads) - margin)
    if not (flags.kv_cache_memory_bytes or flags.num_gpu_blocks_override):
        if measured:
            notes.append(
                "vLLM 0.36 measures its free memory after warm-up. That rule follows its source,"
                " and was not checked against a start-up log; older versions keep more back."
            )
        elif (0, 27) < version < (0, 36) and flags.enable_extensible_kv_cache is None:
            notes.append("If this vLLM has enable_extensible_kv_cache, set it: more KV fits.")
    kv = claimed - weights - peak - graphs - non_torch
    return fraction, {"kv": kv, "activations": peak, "graphs": graphs, "runtime": runtime}


def _sglang(
    flags: SglangFlags,
    shape: ModelShape,
    gpu: Gpu,
    weights: float,
    overheads: Overheads,
    notes: list[str],
) -> tuple[float, dict[str, float]]:
    fraction = flags.mem_fraction_static or _sglang_fraction(flags, shape, gpu)
    aiter = gpu.amd and (not shape.kv_lora_rank or shape.query_heads // flags.tp in (16, 128))
    if aiter and (flags.context_length or shape.context_tokens) > 8192:
        fraction *= 0.85
        notes.append("The memory fraction is cut by 15%, as SGLang does for AMD's aiter backend.")
    free = _free_gib(flags, gpu, overheads)
    pools = free * fraction - weights
    kv = pools
    if shape.linear_layers and flags.max_mamba_cache_size:
        kv -= flags.max_mamba_cache_size * sglang_state_bytes(shape, flags) / GIB
    elif shape.linear_layers:
        kv /= 1 + flags.mamba_full_memory_ratio
    return fraction, {"kv": kv, "state": pools - kv, "runtime": gpu.memory_mib / 1024 - free}


def _sglang_fraction(flags: SglangFlags, shape: ModelShape, gpu: Gpu) -> float:
    chunk = sglang_chunk_tokens(flags, gpu)
    activation_tokens = max(chunk or flags.max_prefill_tokens or 16_384, 2048)
    reserve_mib = 512 + 128 * flags.tp * flags.pp + 1.5 * activation_tokens
    if not flags.eager:
        reserve_mib += 2 * sglang_graph_batch(flags, gpu)
        graphs = bisect_right(_SGLANG_PREFILL_GRAPHS, chunk) + max(chunk - 4096, 0) // 512
        reserve_mib += 1536 if shape.kv_lora_rank else 8 * graphs
    if gpu.memory_mib > 60 * 1024:
        reserve_mib = max(reserve_mib, 10 * 1024)
    fraction = round(1 - reserve_mib / gpu.memory_mib, 3)
    if shape.vision:
        size = shape.vision.layers / 24 * (shape.vision.hidden_size / 1024) ** 2
        fraction *= 0.95 * min(max(1.1 - 0.1 * size, 0.8), 1.05)
    return fraction


def _free_gib(flags: VllmFlags | SglangFlags, gpu: Gpu, overheads: Overheads) -> float:
    """Before the weights are loaded."""
    context = _CONTEXT_GIB + overheads.links * (flags.tp * flags.pp > 1)
    return gpu.memory_mib / 1024 - _DRIVER_GIB - context


def _given_tokens(
    engine: Vllm | Sglang, block_size: int, token_bytes: float, room_tokens: int
) -> int | None:
    if isinstance(engine, Sglang):
        cap = engine.flags.max_total_tokens
        return cap if cap and cap < room_tokens else None
    if blocks := engine.flags.num_gpu_blocks_override:
        return blocks * block_size
    size = engine.flags.kv_cache_memory_bytes
    return int(size / token_bytes) if size else None


def block_size_of(engine: Vllm | Sglang) -> int:
    if isinstance(engine, Sglang):
        return engine.flags.page_size
    return vllm_block_size(engine.flags, version_of(engine))


def _check_split(shape: ModelShape, flags: VllmFlags | SglangFlags) -> None:
    tp = flags.tp
    if shape.query_heads % tp or (shape.kv_heads % tp and tp % shape.kv_heads):
        heads = f"{shape.query_heads} query heads and {shape.kv_heads} KV heads"
        cause = f"{tp} GPUs cannot share {shape.name}'s {heads}; the engine would not start"
        raise InputError(cause, key="engine.flags.tensor_parallel_size")
    if flags.pp > shape.layers:
        cause = f"is more than {shape.name}'s {shape.layers} layers"
        raise InputError(cause, key="engine.flags.pipeline_parallel_size")
    if tp % flags.ep:
        raise InputError(f"must divide the tensor-parallel size, {tp}", key="engine.flags.ep_size")


def _hybrid_note(engine: Vllm | Sglang, shape: ModelShape, blocks: int | None, size: int) -> str:
    layers = f"{shape.sliding_layers} of its {shape.layers} layers see only a window"
    if shape.linear_layers:
        layers = f"{shape.linear_layers} of its {shape.layers} layers keep a state for each request"
    if blocks is not None:
        effect = f"this is what vLLM logs for one pool of {blocks:,} blocks of {size:,} tokens"
    elif isinstance(engine, Sglang) and shape.full_layers:
        effect = "this is the full layers' pool, and the others' can fill first"
    elif shape.linear_layers:
        effect = "vLLM takes the states out of this figure, so it is an upper bound"
    else:
        effect = "they are counted in full here, so more tokens of long requests fit"
    return f"Not a plain capacity: {shape.name} is a hybrid, and {layers}; {effect}."
