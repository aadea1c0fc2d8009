"""The least time that a step can take: the model's work at the GPU's peak rates.

Arithmetic and reading overlap, so a step takes at least the larger of the two bounds, not their
sum. Work that depends on the kernels (windows, indexers, padding, all-reduces) is left out.
"""

from msgspec.structs import replace

from kvsim.models.cost import saturation
from kvsim.models.gpus import Gpu
from kvsim.models.hardware import Hardware
from kvsim.models.shape import ModelShape, Weights
from kvsim.scenario.types import Cost


def arithmetic_bound(hardware: Hardware) -> Cost:
    shape, gpu, flags = hardware
    flops_per_ms = 1e9 * flags.tp
    token = sum(token_flops(shape, part) / _most_tflops(gpu, part) for part in shape.weights)
    attention_tflops = gpu.peak_tflops("fp8" if _fp8_kv(hardware) else "bf16")
    pair = unbounded_layers(shape) * shape.layer_flops_per_pair() / attention_tflops
    return Cost(per_token_ms=token / flops_per_ms, per_attention_pair_ms=pair / flops_per_ms)


def bandwidth_bound(hardware: Hardware) -> Cost:
    """Reading the weights and each request's KV once.

    Routing is taken to be uniform. A batch whose tokens agree on their experts reads fewer, so for
    the experts only a lone token's time is a strict bound.
    """
    shape, gpu, flags = hardware
    bytes_per_ms = gpu.memory_gb_per_s * 1e6
    dense = shape.non_expert_params * shape.non_expert_bytes_per_param + 2 * shape.head_params
    experts = shape.expert_params * shape.expert_bytes_per_param
    kv = unbounded_layers(shape) * shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
    return Cost(
        step_ms=dense / flags.tp / bytes_per_ms,
        per_context_token_ms=(kv + shape.index_bytes_per_token) / bytes_per_ms,
        all_experts_ms=experts / flags.tp / bytes_per_ms,
        experts_per_token_share=_expert_share(shape),
    )


def within_peaks(cost: Cost, hardware: Hardware) -> Cost:
    """Raise each term to its bound, so that no step of any size beats the GPU."""
    flops, reads = arithmetic_bound(hardware), bandwidth_bound(hardware)
    step_ms = max(cost.step_ms, reads.step_ms)
    return replace(
        cost,
        step_ms=step_ms,
        hidden_ms=min(cost.hidden_ms, step_ms),
        per_token_ms=max(cost.per_token_ms, flops.per_token_ms),
        per_decode_token_ms=max(decode_token_ms(cost), flops.per_token_ms),
        per_context_token_ms=max(cost.per_context_token_ms, reads.per_context_token_ms),
        per_attention_pair_ms=max(cost.per_attention_pair_ms, flops.per_attention_pair_ms),
        all_experts_ms=max(cost.all_experts_ms, reads.all_experts_ms),
        experts_per_token_share=reads.experts_per_token_share,
    )


def lone_token_ms(cost: Cost) -> float:
    """A decode step of one request with no context."""
    experts_ms = cost.all_experts_ms * saturation(cost.experts_per_token_share, 1)
    return cost.step_ms + experts_ms


def decode_token_ms(cost: Cost) -> float:
    return cost.per_token_ms if cost.per_decode_token_ms is None else cost.per_decode_token_ms


def token_flops(shape: ModelShape, part: Weights) -> float:
    """What one token multiplies of these weights, summed over the GPUs."""
    return 2 * part.params * (_expert_share(shape) if part.split == "expert" else 1)


def unbounded_layers(shape: ModelShape) -> int:
    """Those that attend to the whole context."""
    return 0 if shape.sparse_top_k else shape.full_layers


def _expert_share(shape: ModelShape) -> float:
    return shape.experts_per_token / shape.experts if shape.experts else 1


def _most_tflops(gpu: Gpu, part: Weights) -> float:
    """With 8-bit activations, INT8 weights are multiplied at twice the 16-bit rate."""
    return 2 * gpu.tflops_16bit if part.type.name == "int8" else gpu.peak_tflops(part.type.name)


def _fp8_kv(hardware: Hardware) -> bool:
    shape, _, flags = hardware
    return shape.layer_kv_bytes(1, flags.kv_cache_dtype) < shape.layer_kv_bytes(1, "bf16")
