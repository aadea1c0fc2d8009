"""Step times for a set-up that nobody has measured, from the model's shape and the data sheet."""

from msgspec.structs import replace

from kvsim.models.graphs import graph_limits
from kvsim.models.hardware import Hardware
from kvsim.models.peaks import arithmetic_bound, bandwidth_bound
from kvsim.models.profile import FrontEndCost, Profile
from kvsim.models.timing import Timing
from kvsim.scenario.types import Cost, Sglang, Vllm

TYPICAL_FRONT_END = FrontEndCost(
    serial_ms=0.5,
    serial_per_token_ms=0.002,
    delay_ms=8,
    per_token_ms=0.004,
    per_running_ms=0.1,
    jitter=0.4,
)
_TERMS = (
    "step_ms",
    "per_token_ms",
    "per_decode_token_ms",
    "small_batch_ms",
    "per_context_token_ms",
    "per_attention_pair_ms",
    "all_experts_ms",
    "launch_floor_ms",
)


def estimate(engine: Vllm | Sglang, hardware: Hardware) -> Timing:
    shape, gpu, flags = hardware
    flops, reads = arithmetic_bound(hardware), bandwidth_bound(hardware)
    link_ms = 4 * shape.layers * shape.hidden_size * (1 - 1 / flags.tp) / gpu.link_gb_per_s / 1e6
    token_ms = flops.per_token_ms / 0.6 + link_ms
    graph_tokens, prefill_graphs = graph_limits(engine, gpu)
    cost = Cost(
        step_ms=reads.step_ms / 0.8 + shape.layers * 0.045,
        per_token_ms=token_ms,
        per_decode_token_ms=token_ms + 0.01,
        small_batch_ms=0.015 * shape.layers,
        per_context_token_ms=reads.per_context_token_ms / 0.78,
        per_attention_pair_ms=flops.per_attention_pair_ms / 0.5,
        all_experts_ms=reads.all_experts_ms / 0.8,
        experts_per_token_share=reads.experts_per_token_share,
        launch_floor_ms=0.4 * shape.layers,
        graph_tokens=graph_tokens,
        prefill_graphs=prefill_graphs,
    )
    return Timing(cost, TYPICAL_FRONT_END, "estimated")


def transfer(profile: Profile, origin: Hardware, engine: Vllm | Sglang, target: Hardware) -> Timing:
    """Scale each measured term by the ratio of the two set-ups' estimates."""
    before, after = estimate(profile.engine, origin).cost, estimate(engine, target).cost
    terms = {
        name: getattr(profile.cost, name) * getattr(after, name) / getattr(before, name)
        for name in _TERMS
        if getattr(before, name) and getattr(profile.cost, name) is not None
    }
    return Timing(replace(after, **terms), profile.front_end, "transferred")
