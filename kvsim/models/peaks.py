"""The least time that a step can take: the model's work at the GPU's peak rates."""

from kvsim.models.cost import saturation
from kvsim.models.hardware import Hardware
from kvsim.scenario.types import Cost


def arithmetic_bound(hardware: Hardware) -> Cost:
    shape, gpu, flags = hardware
    flops_per_ms = 1e9 * flags.tp
    dense = 2 * shape.non_expert_params / gpu.peak_tflops(shape.non_expert_type)
    experts = 2 * shape.active_expert_params / gpu.peak_tflops(shape.expert_type)
    attention_tflops = gpu.peak_tflops("fp8" if _fp8_kv(hardware) else "bf16")
    pair = _unbounded_layers(hardware) * shape.layer_flops_per_pair() / attention_tflops
    return Cost(
        per_token_ms=(dense + experts) / flops_per_ms, per_attention_pair_ms=pair / flops_per_ms
    )


def bandwidth_bound(hardware: Hardware) -> Cost:
    """Reading the weights and the KV once. Routing is taken to be uniform over the experts."""
    shape, gpu, flags = hardware
    bytes_per_ms = gpu.memory_gb_per_s * 1e6
    dense = shape.non_expert_params * shape.non_expert_bytes_per_param + 2 * shape.head_params
    experts = shape.expert_params * shape.expert_bytes_per_param
    kv = _unbounded_layers(hardware) * shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
    return Cost(
        step_ms=dense / flags.tp / bytes_per_ms,
        per_context_token_ms=(kv + shape.index_bytes_per_token) / bytes_per_ms,
        all_experts_ms=experts / flags.tp / bytes_per_ms,
        experts_per_token_share=shape.experts_per_token / shape.experts if shape.experts else 1,
    )


def lone_token_ms(cost: Cost) -> float:
    """A decode step of one request with no context."""
    experts_ms = cost.all_experts_ms * saturation(cost.experts_per_token_share, 1)
    return cost.step_ms + experts_ms


def _unbounded_layers(hardware: Hardware) -> int:
    """Those that attend to the whole context."""
    return 0 if hardware.shape.sparse_top_k else hardware.shape.full_layers


def _fp8_kv(hardware: Hardware) -> bool:
    shape, _, flags = hardware
    return shape.layer_kv_bytes(1, flags.kv_cache_dtype) < shape.layer_kv_bytes(1, "bf16")
