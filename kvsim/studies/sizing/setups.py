"""The candidates of a search: a scenario on other GPUs, layouts, precisions and engines."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from msgspec.structs import replace

from kvsim.models.catalog import choose
from kvsim.models.deployment import NAMES, resolve
from kvsim.models.gpus import find_gpu, known_gpu
from kvsim.models.hardware import hardware_of
from kvsim.scenario.engine_change import changed_engine
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.types import Scenario, Sglang, Vllm
from kvsim.studies.engine_switch import switched

MOST_CANDIDATES = 500
_WEIGHTS = ("bf16", "fp8", "int8", "nvfp4", "mxfp4", "int4")
_KV = ("auto", "bf16", "fp8")
_FIGURES = ("cost", "profile", "kv_tokens")  # each is true of one set-up only
_CAPACITY_FLAGS = ("num_gpu_blocks_override", "kv_cache_memory_bytes", "max_total_tokens")


class Candidate(NamedTuple):
    name: str
    gpu: str
    scenario: Scenario | None
    refused: str | None = None  # why there is no scenario


class Choices(NamedTuple):
    """Where one is empty, the scenario's value stays."""

    engine: Sequence[str] = ()
    gpu: Sequence[str] = ()
    tp: Sequence[int] = ()
    weights: Sequence[str] = ()
    kv_cache_dtype: Sequence[str] = ()


class _SetUp(NamedTuple):
    kind: str
    gpu: str
    tp: int
    weights: str
    kv: str


def candidates(scenario: Scenario, choices: Choices) -> list[Candidate]:
    if not any(choices):
        deployment = resolve(scenario.engine)
        return [Candidate(deployment.description, deployment.gpu, scenario)]
    base = _filled(scenario.engine)
    gpu = known_gpu(base.gpu or "")
    kv = base.flags.kv_cache_dtype
    own = _SetUp(
        base.kind,
        gpu.name if gpu else base.gpu or "",
        base.flags.tp,
        _weights(base),
        "fp8" if kv.startswith("fp8") else "auto" if kv == "auto" else "bf16",
    )
    asked = zip(_checked(choices), own, strict=True)
    axes: list[list[Any]] = [list(dict.fromkeys(values)) or [value] for values, value in asked]
    if (count := prod(map(len, axes))) > MOST_CANDIDATES:
        raise InputError(f"{count:,} set-ups are too many; {MOST_CANDIDATES} at most")
    return [_candidate(scenario, base, own, _SetUp(*each)) for each in product(*axes)]


def _filled(engine: Vllm | Sglang) -> Vllm | Sglang:
    filled = choose(engine).engine
    if not (filled.model and filled.gpu):
        cause = "describes one set-up; to search others, give engine.model and engine.gpu"
        raise InputError(cause, key="engine.cost")
    return filled


def _weights(engine: Vllm | Sglang) -> str:
    return hardware_of(engine).shape.expert_type


def _checked(choices: Choices) -> Choices:
    """A slip of the keyboard is bad input, not a set-up that cannot start."""

    def known(values: Sequence[str], names: Sequence[str], option: str) -> list[str]:
        spelled = [value.lower() for value in values]
        for value in spelled:
            if value not in names:
                raise InputError(f"unknown value '{value}'; {nearest(value, names)}", option)
        return spelled

    if any(tp < 1 for tp in choices.tp):
        raise InputError("expected 1 or more", "--tp")
    try:
        gpus = [find_gpu(name).name for name in choices.gpu]
    except InputError as error:
        raise InputError(error.cause, "--gpu") from None
    return Choices(
        known(choices.engine, list(NAMES), "--engine"),
        gpus,
        choices.tp,
        known(choices.weights, _WEIGHTS, "--weights"),
        known(choices.kv_cache_dtype, _KV, "--kv-cache-dtype"),
    )


def _candidate(scenario: Scenario, base: Vllm | Sglang, own: _SetUp, new: _SetUp) -> Candidate:
    name = f"{NAMES[new.kind]}, {new.tp} x {new.gpu}, {new.weights}"
    name += "" if new.kv == "auto" else f", {new.kv} KV"
    if new == own:
        engine = scenario.engine
    elif any(_states_figures(each.rollout.engine) for each in scenario.changes if each.rollout):
        cause = "a rollout states a cost, profile or kv_tokens, which hold for one set-up"
        return Candidate(name, new.gpu, None, cause)
    try:
        if new != own:
            engine = _engine(base, own, new)
        resolve(engine)
    except InputError as error:
        return Candidate(name, new.gpu, None, error.cause)
    return Candidate(name, new.gpu, replace(scenario, engine=engine))


def _states_figures(engine: dict[str, Any] | None) -> bool:
    return any((engine or {}).get(figure) for figure in _FIGURES)


def _engine(base: Vllm | Sglang, own: _SetUp, new: _SetUp) -> Vllm | Sglang:
    flags: dict[str, Any] = dict.fromkeys(_CAPACITY_FLAGS) | {"tensor_parallel_size": new.tp}
    if new.weights != own.weights:
        flags["quantization"] = new.weights
    if new.kv != own.kv:
        flags["kv_cache_dtype"] = new.kv
    if isinstance(base, Sglang) and base.flags.ep == own.tp > 1:
        flags["ep_size"] = new.tp
    changes = dict.fromkeys(_FIGURES) | {"gpu": new.gpu, "flags": flags}
    return switched(changed_engine(base, changes), new.kind)[0]
