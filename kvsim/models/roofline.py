"""Step times for a set-up that nobody has measured, from the model's shape and the data sheet.

Each term is a sum of pieces of work at the GPU's peak rates, each times one fitted constant.
`validation/roofline.py` fits the constants, and relies on that being linear in them.
"""

from math import log2
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kvsim.models.graphs import graph_limits
from kvsim.models.hardware import Hardware
from kvsim.models.peaks import (
    bandwidth_bound,
    decode_token_ms,
    token_flops,
    unbounded_layers,
    within_peaks,
)
from kvsim.models.profile import Errors, FrontEndCost, Profile
from kvsim.models.shape import BF16, ModelShape, Weights
from kvsim.models.timing import Timing
from kvsim.scenario.types import Cost, Sglang, Vllm


class Constants(msgspec.Struct, frozen=True):
    """None belongs to one model or GPU. The first seven are multiples of the time at peak."""

    weight_reads: float
    kv_reads: float
    matmul: float
    expert_matmul: float  # small, uneven matrices
    decode_matmul: float  # partly hidden behind the reading of weights
    attention: float
    link: float
    quantizing: float  # scales and casts, as a share of the 16-bit matmul's time at peak
    widening_flops: float  # to unpack one weight of a type that the GPU cannot multiply
    expert_imbalance: float  # how much longer the busiest GPU takes, with many expert groups
    activation_passes: float  # through memory, for each copy of a token in each layer
    kernel_us: float
    all_reduce_us: float  # for each doubling of the GPUs
    small_batch_layer_us: float
    host_step_us: float
    host_request_us: float
    launch_step_us: float
    launch_kernel_us: float
    launch_moe_layer_us: float
    launch_sglang_kernel_us: float  # more, in SGLang's prefill steps for MoE


class Fitted(msgspec.Struct, frozen=True):
    constants: Constants
    errors: dict[str, Errors]  # by `error_key`


FITTED = msgspec.json.decode(Path(__file__).with_name("roofline.json").read_bytes(), type=Fitted)
TYPICAL_FRONT_END = FrontEndCost(
    serial_ms=0.8,
    serial_per_token_ms=0.002,
    delay_ms=8,
    per_token_ms=0.004,
    per_running_ms=0.1,
    jitter=0.4,
)
TERMS = (
    "step_ms",
    "per_token_ms",
    "per_decode_token_ms",
    "small_batch_ms",
    "per_context_token_ms",
    "per_attention_pair_ms",
    "all_experts_ms",
    "launch_floor_ms",
)

_FITTED_GPUS = ("H100", "H200", "B200", "B300")
_FITTED_WINDOW_TOKENS = 128
_MS_PER_US = 1e-3
_PCIE_GB_PER_S = 64
_PCIE_LATENCY = 8  # times NVLink's. Assumed: no fitted run used PCIe
_NARROW_EXPERT = 3072  # as all the fitted ones are. Wider ones are taken to near a dense layer
_MLA_TILE_HEADS = 64  # its decode kernels pad the heads of one GPU to this
_STATE_PER_HIDDEN = 256  # a linear layer has values twice as wide as the model, by 128 keys
_STATE_BYTES = 8  # 32 bits, read and written
_STATE_FLOPS = 60  # a chunked scan, far below the peak


def estimate(engine: Vllm | Sglang, hardware: Hardware, fitted: Fitted = FITTED) -> Timing:
    cost = within_peaks(linear_cost(engine, hardware, fitted.constants), hardware)
    error = fitted.errors.get(error_key("estimated", hardware.shape))
    return Timing(cost, TYPICAL_FRONT_END, "estimated", error)


def transfer(
    profile: Profile,
    origin: Hardware,
    engine: Vllm | Sglang,
    target: Hardware,
    fitted: Fitted = FITTED,
) -> Timing:
    """Scale each measured term by the ratio of the two set-ups' estimates."""
    before = estimate(profile.engine, origin, fitted).cost
    after = estimate(engine, target, fitted).cost
    measured = replace(profile.cost, per_decode_token_ms=decode_token_ms(profile.cost))
    terms = {}
    for name in TERMS:
        was, expected = getattr(measured, name), getattr(before, name)
        # A term that the profile lacks is the target's estimate; but a small batch's time is then
        # part of `step_ms`, and would count twice.
        if expected and (was or name == "small_batch_ms"):
            terms[name] = getattr(after, name) * was / expected
    reads = bandwidth_bound(target).step_ms / bandwidth_bound(origin).step_ms
    terms["hidden_ms"] = measured.hidden_ms * reads  # which an estimate does not have
    return Timing(
        within_peaks(replace(after, **terms), target),
        profile.front_end or TYPICAL_FRONT_END,
        "transferred",
        fitted.errors.get(error_key("transferred", target.shape)),
    )


def error_key(basis: str, shape: ModelShape) -> str:
    return f"{basis}, {'MoE' if shape.experts else 'dense'}"


def unmeasured(hardware: Hardware) -> list[str]:
    """What this set-up has that none of the runs behind the constants and their error had."""
    shape, gpu, flags = hardware
    wide_windows = shape.sliding_layers > 0 and (shape.window_tokens or 0) > _FITTED_WINDOW_TOKENS
    traits = {
        f"the {gpu.name}": gpu.name not in _FITTED_GPUS,
        "all-reduces over PCIe": flags.tp > 1 and gpu.link_gb_per_s <= _PCIE_GB_PER_S,
        "more than 8 GPUs": flags.tp > 8,
        "CUDA graphs turned off": flags.eager,
        "a model under 7B parameters": shape.total_params < 7e9,
        "dense integer weights": shape.non_expert_type.startswith("int"),
        "wide attention windows (short contexts are charged a whole one)": wide_windows,
    }
    return [trait for trait, present in traits.items() if present]


def linear_cost(engine: Vllm | Sglang, hardware: Hardware, constants: Constants) -> Cost:
    pieces = [_weights(part, hardware, constants) for part in hardware.shape.weights]
    pieces += [piece(hardware, constants) for piece in (_head, _attention, _traffic, _latencies)]
    terms = {name: sum(getattr(piece, name) or 0.0 for piece in pieces) for name in TERMS}
    terms["launch_floor_ms"] = _launch_floor_ms(engine, hardware.shape, constants)
    graph_tokens, prefill_graphs = graph_limits(engine, hardware.gpu)
    return replace(Cost(graph_tokens=graph_tokens, prefill_graphs=prefill_graphs), **terms)


def _weights(part: Weights, hardware: Hardware, constants: Constants) -> Cost:
    """Reading and multiplying one GPU's share of some weights."""
    shape, gpu, flags = hardware
    ways = {"kv": min(flags.tp, shape.kv_heads), "copied": 1}.get(part.split, flags.tp)
    params, flops = part.params / ways, token_flops(shape, part) / ways
    tflops = gpu.peak_tflops(part.type.name)
    quantized = part.type != BF16
    widened = quantized and tflops == gpu.tflops_16bit
    if part.type.name == "mxfp4" and not widened:  # its activations have 8 bits
        tflops = gpu.peak_tflops("fp8")
    read_ms, matmul_ms = (
        _read_ms(params * part.type.bytes_per_param, hardware),
        flops / tflops / 1e9,
    )

    pass_ms = constants.weight_reads * read_ms
    pass_ms += constants.widening_flops * widened * _flops_ms(params, hardware)
    token_ms = constants.quantizing * quantized * _flops_ms(flops, hardware)
    decode_ms = constants.decode_matmul * matmul_ms
    if part.split != "expert":
        token_ms += constants.matmul * matmul_ms
        return Cost(step_ms=pass_ms, per_token_ms=token_ms, per_decode_token_ms=decode_ms)
    imbalance = constants.expert_imbalance * (1 - 1 / flags.ep)
    width = shape.expert_params / (3 * shape.hidden_size * shape.experts * shape.layers)
    narrow = min(1, _NARROW_EXPERT / width)
    multiple = narrow * constants.expert_matmul + (1 - narrow) * constants.matmul
    return Cost(
        all_experts_ms=pass_ms + imbalance * read_ms,
        per_token_ms=token_ms + (multiple + imbalance) * matmul_ms,
        per_decode_token_ms=decode_ms,
    )


def _head(hardware: Hardware, constants: Constants) -> Cost:
    """Only tokens that are sampled pass through it."""
    params = hardware.shape.head_params / hardware.flags.tp
    return Cost(
        step_ms=constants.weight_reads * _read_ms(BF16.bytes_per_param * params, hardware),
        per_decode_token_ms=constants.decode_matmul * _flops_ms(2 * params, hardware),
    )


def _attention(hardware: Hardware, constants: Constants) -> Cost:
    """Full attention grows with the context. A window, the top keys or a state cost each token."""
    shape, gpu, flags = hardware
    padding = max(1, _MLA_TILE_HEADS * flags.tp / shape.query_heads) if shape.kv_lora_rank else 1
    pair_ms = _flops_ms(shape.layer_flops_per_pair() / flags.tp, hardware)
    decode_pair_ms = _flops_ms(padding * shape.layer_flops_per_pair(True) / flags.tp, hardware)
    key_bytes = shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
    key_ms = max(_read_ms(key_bytes, hardware), decode_pair_ms)

    full = unbounded_layers(shape)
    window = shape.sliding_layers * (shape.window_tokens or 0)
    top = shape.full_layers * (shape.sparse_top_k or 0)
    state = shape.linear_layers * shape.hidden_size * _STATE_PER_HIDDEN / flags.tp
    # Every GPU runs the whole indexer, in FP8, with half as many heads as attention has.
    index_pair_ms = shape.query_heads * shape.index_bytes_per_token / gpu.peak_tflops("fp8") / 1e9

    token_ms = window * pair_ms + top * decode_pair_ms + _flops_ms(state * _STATE_FLOPS, hardware)
    decode_ms = (window + top) * key_ms + _read_ms(state * _STATE_BYTES, hardware)
    context_ms = full * key_ms + _read_ms(shape.index_bytes_per_token, hardware)
    return Cost(
        per_token_ms=constants.attention * token_ms,
        per_attention_pair_ms=constants.attention * (full * pair_ms + index_pair_ms),
        per_decode_token_ms=constants.kv_reads * decode_ms,
        per_context_token_ms=constants.kv_reads * context_ms,
    )


def _traffic(hardware: Hardware, constants: Constants) -> Cost:
    """A token's activations: through memory on every GPU, and round two all-reduces a layer."""
    shape, gpu, flags = hardware
    token_bytes = shape.layers * shape.hidden_size * BF16.bytes_per_param
    copies = 1 + shape.experts_per_token / flags.ep
    ring_bytes = 2 * token_bytes * 2 * (1 - 1 / flags.tp)
    token_ms = constants.activation_passes * _read_ms(copies * token_bytes, hardware)
    token_ms += constants.link * ring_bytes / gpu.link_gb_per_s / 1e6
    return Cost(per_token_ms=token_ms, per_decode_token_ms=token_ms)


def _latencies(hardware: Hardware, constants: Constants) -> Cost:
    """What a faster GPU does not shorten."""
    shape, gpu, flags = hardware
    hops = 2 * shape.layers * log2(flags.tp)
    if gpu.link_gb_per_s <= _PCIE_GB_PER_S:
        hops *= _PCIE_LATENCY
    step_us = constants.kernel_us * _kernels(shape) + constants.all_reduce_us * hops
    return Cost(
        step_ms=(constants.host_step_us + step_us) * _MS_PER_US,
        small_batch_ms=constants.small_batch_layer_us * shape.layers * _MS_PER_US,
        per_decode_token_ms=constants.host_request_us * _MS_PER_US,
    )


def _launch_floor_ms(engine: Vllm | Sglang, shape: ModelShape, constants: Constants) -> float:
    kernel_us = constants.launch_kernel_us
    # Without graphs the one floor must serve decode steps too, and most steps are those.
    if isinstance(engine, Sglang) and shape.experts and not engine.flags.eager:
        kernel_us += constants.launch_sglang_kernel_us
    moe_us = constants.launch_moe_layer_us * shape.layers * bool(shape.experts)
    return (constants.launch_step_us + kernel_us * _kernels(shape) + moe_us) * _MS_PER_US


def _kernels(shape: ModelShape) -> int:
    """Roughly how many a step runs: a plain layer's, and those that each feature adds."""
    quantized = shape.non_expert_type != BF16.name
    each = 10 + 4 * quantized + 6 * bool(shape.experts) + 4 * bool(shape.kv_lora_rank)
    return shape.layers * (each + 12 * bool(shape.sparse_top_k)) + 4 * shape.linear_layers


def _read_ms(size_bytes: float, hardware: Hardware) -> float:
    return size_bytes / hardware.gpu.memory_gb_per_s / 1e6


def _flops_ms(flops: float, hardware: Hardware) -> float:
    """At the 16-bit peak."""
    return flops / hardware.gpu.tflops_16bit / 1e9
