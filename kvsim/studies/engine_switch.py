"""The same deployment on the other engine."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from kvsim.models.catalog import choose
from kvsim.models.deployment import NAMES
from kvsim.scenario.engine_change import changed_engine
from kvsim.scenario.flags import SGLANG_SYNONYMS, SglangFlags, VllmFlags
from kvsim.scenario.types import Sglang, Vllm

_COMMON = ("dtype", "quantization", "kv_cache_dtype")
_VLLM_OF = {"context_length": "max_model_len", "disable_cuda_graph": "enforce_eager"}
_CARRIED = {
    *(*_COMMON, *_VLLM_OF, *_VLLM_OF.values(), *SGLANG_SYNONYMS, *SGLANG_SYNONYMS.values()),
    *("enable_prefix_caching", "disable_radix_cache", "enable_expert_parallel", "ep_size"),
}


def switched(engine: Vllm | Sglang, kind: str) -> tuple[Vllm | Sglang, list[str]]:
    """With notes. What is served, and on what, carries over; tuning is the new engine's default."""
    if kind == engine.kind:
        return engine, []
    dropped = [name for name in to_builtins(engine.flags) if name not in _CARRIED]
    if engine.profile:  # which may be all that names the model and the hardware
        engine = replace(choose(engine).engine, kv_tokens=engine.kv_tokens)
        dropped.append("profile")
    kept = {"cost": to_builtins(engine.cost), "kv_tokens": engine.kv_tokens, "profile": None}
    other = changed_engine(engine, {"kind": kind, "flags": _translated(engine.flags), **kept})
    notes = []
    if dropped:
        names = f"{NAMES[engine.kind]}'s {', '.join(dropped)}"
        notes.append(f"{NAMES[other.kind]} has its own defaults in place of {names}.")
    if engine.kv_tokens:
        notes.append("engine.kv_tokens applies to both engines; without it each derives its own.")
    return other, notes


def _translated(flags: VllmFlags | SglangFlags) -> dict[str, Any]:
    found = {name: getattr(flags, name) for name in _COMMON} | {"pipeline_parallel_size": flags.pp}
    if isinstance(flags, VllmFlags):
        found |= {theirs: getattr(flags, ours) for theirs, ours in _VLLM_OF.items()}
        return found | {"disable_radix_cache": not flags.enable_prefix_caching, "ep_size": flags.ep}
    found |= {theirs: getattr(flags, ours) for ours, theirs in _VLLM_OF.items()}
    caching = not flags.disable_radix_cache
    return found | {"enable_prefix_caching": caching, "enable_expert_parallel": flags.ep > 1}
