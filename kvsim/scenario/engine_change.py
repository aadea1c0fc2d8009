"""The engine that a rollout deploys: its `engine` keys over those of the engine before it."""

from typing import Any

import msgspec

from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Section
from kvsim.scenario.flags import SGLANG_SYNONYMS
from kvsim.scenario.types import Sglang, Vllm

_SPEED = ("kind", "model", "gpu", "tensor_parallel_size", "quantization", "dtype")
_MEMORY = (
    *_SPEED,
    "kv_cache_dtype",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "num_gpu_blocks_override",
    "mem_fraction_static",
    "max_total_tokens",
    "disable_hybrid_kv_cache_manager",
    "disable_hybrid_swa_memory",
    "swa_full_tokens_ratio",
    "mamba_full_memory_ratio",
    "max_mamba_cache_size",
)
# Figures that were true of one set-up, and the settings whose change makes them stale.
_STALE_AFTER = {"cost": _SPEED, "profile": _SPEED, "kv_tokens": _MEMORY}


class EngineOnly(Section, frozen=True):
    engine: Vllm | Sglang


def changed_engine(current: Vllm | Sglang, changes: dict[str, Any]) -> Vllm | Sglang:
    """None removes a key. Errors have keys that begin with `engine`."""
    changes = dict(changes)
    new_flags = changes.pop("flags", None) or {}
    keep_flags = changes.pop("keep_flags", True)
    if not isinstance(new_flags, dict):
        raise InputError("expected flags and their values", key="engine.flags")
    if not isinstance(keep_flags, bool):
        raise InputError("expected true or false", key="engine.keep_flags")
    data = msgspec.to_builtins(current)
    flags = _one_spelling(data.pop("flags", {}))
    ranks = flags.get("data_parallel_size") if keep_flags else None
    if changes.get("kind", current.kind) != current.kind:
        data.pop("version", None)
        keep_flags = False
    if not keep_flags:
        data.pop("unmodelled", None)
        flags = {"tensor_parallel_size": flags.get("tensor_parallel_size")}
        flags["data_parallel_size"] = ranks
    if changes.get("cost") or changes.get("profile"):
        data.pop("profile" if changes.get("cost") else "cost", None)
    if isinstance(changes.get("cost"), dict):
        changes["cost"] = _given(data.get("cost", {}) | changes["cost"])
    flags = _given(flags | _one_spelling(new_flags))
    document = Document()
    document.data = {"engine": _given(data | changes) | {"flags": flags}}
    engine = document.convert(EngineOnly).engine
    _refuse_stale(current, engine, changes)
    return engine


def _refuse_stale(before: Vllm | Sglang, after: Vllm | Sglang, changes: dict[str, Any]) -> None:
    old, new = _settings(before), _settings(after)
    for figure, names in _STALE_AFTER.items():
        changed = [name for name in names if old.get(name) != new.get(name)]
        if changed and getattr(after, figure) is not None and figure not in changes:
            cause = f"changes {changed[0]}, so the earlier '{figure}' may not hold"
            raise InputError(f"{cause}; give it here, or null to have it derived", key="engine")


def _settings(engine: Vllm | Sglang) -> dict[str, Any]:
    data = msgspec.to_builtins(engine)
    return {**data, **data.get("flags", {}), "tensor_parallel_size": engine.flags.tp}


def _one_spelling(flags: dict[str, Any]) -> dict[str, Any]:
    return {SGLANG_SYNONYMS.get(name, name): value for name, value in flags.items()}


def _given(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}
