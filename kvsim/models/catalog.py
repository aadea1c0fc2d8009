"""The best step times for a scenario's engine: its profile, a bundled one, or an estimate."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from kvsim.models.gpus import find_gpu, known_gpu
from kvsim.models.graphs import graph_limits
from kvsim.models.hardware import Hardware, geometry, hardware_of
from kvsim.models.profile import Profile, read_profile
from kvsim.models.roofline import estimate, transfer, unmeasured
from kvsim.models.shapes import bundled_model, find_model, local_model
from kvsim.models.timing import Timing, measured
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Sglang, Vllm

BUNDLED = Path(__file__).parent / "profiles"
"""Holds MODEL/ENGINE-GPU-tpN*.yaml, so that a search reads only the files that could match."""

_DEFAULT_MODEL = "meta-llama/Llama-3.1-70B"
_DEFAULT_GPU = "H100"
_GPUS_IN_A_SERVER = 8
_LAYOUT_FLAGS = (
    *("dtype", "quantization", "kv_cache_dtype", "enable_expert_parallel", "ep_size"),
    *("enforce_eager", "disable_cuda_graph", "cuda_graph_max_bs", "max_cudagraph_capture_size"),
)
_MEMORY_FLAGS = (
    *("gpu_memory_utilization", "enable_extensible_kv_cache", "kv_cache_memory_bytes"),
    *("num_gpu_blocks_override", "mem_fraction_static", "max_total_tokens"),
)
# These change what the capacity that is logged for a hybrid stands for.
_HYBRID_FLAGS = (
    *("max_model_len", "max_num_batched_tokens", "async_scheduling", "block_size"),
    *("enable_prefix_caching", "disable_hybrid_kv_cache_manager", "mamba_ssm_cache_dtype"),
    *("disable_hybrid_swa_memory", "swa_full_tokens_ratio"),
    *("mamba_full_memory_ratio", "max_mamba_cache_size"),
)
_TP_FLAGS = ("tensor_parallel_size", "tp_size")


class Choice(NamedTuple):
    engine: Vllm | Sglang  # with what the scenario left open filled in
    timing: Timing
    notes: list[str]
    context_tokens: int | None = None


def choose(engine: Vllm | Sglang) -> Choice:
    if engine.cost is not None:
        return Choice(engine, Timing(engine.cost), [])
    if engine.profile is not None:
        return from_profile(engine, read_profile(Path(engine.profile)))
    notes: list[str] = []
    engine = _with_defaults(engine, notes)
    hardware = hardware_of(engine)
    _check_fit(hardware)
    profile = _bundled(engine.kind, hardware)
    if profile is None:
        # Scaling another set-up's bundled profile is no better than this (docs/accuracy.md).
        return Choice(engine, estimate(engine, hardware), notes + _beyond_the_error(hardware))
    return Choice(
        engine,
        _measured(profile, engine),
        [*notes, f"Step times: {profile.source}.", *profile.caveats],
    )


def _measured(profile: Profile, engine: Vllm | Sglang) -> Timing:
    """Which steps pay the launch floor follows this engine's version and flags."""
    timing = measured(profile)
    if gpu := known_gpu(engine.gpu or ""):
        tokens, prefill = graph_limits(engine, gpu)
        if (tokens, prefill) != graph_limits(profile.engine, gpu):
            cost = replace(timing.cost, graph_tokens=tokens, prefill_graphs=prefill)
            return timing._replace(cost=cost)
    return timing


def _with_defaults(engine: Vllm | Sglang, notes: list[str]) -> Vllm | Sglang:
    if not engine.model or not engine.gpu:
        engine = replace(
            engine, model=engine.model or _DEFAULT_MODEL, gpu=engine.gpu or _DEFAULT_GPU
        )
        notes.append(
            f"Without both engine.model and engine.gpu, {engine.model} on {engine.gpu} is assumed."
        )
    if not _states_tp(engine):
        shape, gpu, _ = hardware_of(engine)
        if shape.weight_bytes() > 0.9 * gpu.memory_mib * 2**20:
            engine = _with_flags(engine, tensor_parallel_size=_GPUS_IN_A_SERVER)
            notes.append(
                f"The weights do not fit one GPU, so {_GPUS_IN_A_SERVER} are assumed"
                " (engine.flags.tensor_parallel_size)."
            )
    return engine


def _check_fit(hardware: Hardware) -> None:
    shape, gpu, flags = hardware
    if (gib := shape.weight_bytes(flags.tp, flags.pp) / 2**30) > gpu.memory_mib / 1024:
        cause = f"the weights would take {gib:.0f} GiB of each {gpu.name}; use more GPUs"
        raise InputError(cause, key="engine.flags.tensor_parallel_size")


def _beyond_the_error(*set_ups: Hardware) -> list[str]:
    traits = ", ".join(dict.fromkeys(trait for each in set_ups for trait in unmeasured(each)))
    return [f"The stated error was not measured with {traits}; it may be larger."] if traits else []


def _bundled(kind: str, hardware: Hardware) -> Profile | None:
    for folder in sorted(BUNDLED.iterdir()):
        shape = bundled_model(folder.name)
        if shape is not None and geometry(shape) == geometry(hardware.shape):
            for path in sorted(folder.glob(f"{kind}-{hardware.gpu.name}-tp{hardware.flags.tp}*")):
                profile = read_profile(path)
                if hardware_of(profile.engine).layout() == hardware.layout():
                    return profile
    return None


def from_profile(engine: Vllm | Sglang, profile: Profile) -> Choice:
    server = profile.engine
    if engine.kind != server.kind:
        raise InputError(
            f"is {engine.kind}, but the profile is of {server.kind}", key="engine.kind"
        )
    engine = _inherit(engine, server)
    notes = list(profile.caveats)
    ours = asdict(engine.flags)
    others = [
        f"{name}={value}"
        for name, value in _stated_flags(server).items()
        if ours[name] != value and name not in (*_TP_FLAGS, *_LAYOUT_FLAGS, *_MEMORY_FLAGS)
    ]
    if others:
        notes.append(
            f"The measured server had flags that this one does not set: {', '.join(others)}."
        )

    if not _same_set_up(engine, server):
        if known_gpu(server.gpu or "") is None:
            cause = f"was measured on '{server.gpu}', which has no data sheet to scale from"
            raise InputError(f"{cause}; it holds for that set-up only", key="engine.profile")
        origin, target = hardware_of(server), hardware_of(engine)
        if origin.layout() != target.layout():
            _check_fit(target)
            notes.append(f"Step times are scaled from {server.flags.tp} x {server.gpu}.")
            notes += _beyond_the_error(origin, target)
            return Choice(engine, transfer(profile, origin, engine, target), notes)
    theirs = asdict(server.flags)
    same_pool = all(ours.get(n) in (None, theirs.get(n)) for n in _MEMORY_FLAGS)
    if server.kv_tokens and (shape := local_model(engine.model or "")) and shape.hybrid:
        same_pool &= engine.version == server.version or isinstance(engine, Sglang)
        same_pool &= all(ours.get(n) == theirs.get(n) for n in _HYBRID_FLAGS)
    if engine.kv_tokens is None and same_pool:
        engine = replace(engine, kv_tokens=server.kv_tokens)
    return Choice(engine, _measured(profile, engine), notes, profile.context_tokens)


def _inherit(engine: Vllm | Sglang, server: Vllm | Sglang) -> Vllm | Sglang:
    """What a scenario leaves open of the hardware is the measured server's. Scheduling never is:
    a benchmark often runs with caching off, or with limits that production does not have."""
    if not _states_tp(engine):
        engine = _with_flags(engine, tensor_parallel_size=server.flags.tp)
    if engine.model is None:
        stated, names = _stated_flags(engine), (*_LAYOUT_FLAGS, *_MEMORY_FLAGS)
        flags = {n: v for n, v in _stated_flags(server).items() if n in names and n not in stated}
        engine = _with_flags(engine, **flags)
    return replace(
        engine,
        version=engine.version or server.version,
        model=engine.model or server.model,
        gpu=engine.gpu or server.gpu,
    )


def _same_set_up(engine: Vllm | Sglang, server: Vllm | Sglang) -> bool:
    """By name, which also works for a private model or a new card. Another model is an error."""
    names = [Path(each.model or "").name.lower() for each in (engine, server)]
    same_model = engine.model == server.model or (names[0] == names[1] != "config.json")
    if not same_model:
        shapes = [find_model(each.model or "") for each in (engine, server)]
        if geometry(shapes[0]) != geometry(shapes[1]):
            cause = f"is not the profile's {server.model}; leave the profile out for an estimate"
            raise InputError(cause, key="engine.model")
        same_model = shapes[0].expert_type == shapes[1].expert_type
    gpus = [(each.gpu or "").lower() for each in (engine, server)]
    if gpus[0] != gpus[1]:
        find_gpu(gpus[0])
    ours, theirs = asdict(engine.flags), asdict(server.flags)
    same_flags = all(ours.get(name) == theirs.get(name) for name in _LAYOUT_FLAGS)
    return same_model and same_flags and gpus[0] == gpus[1] and engine.flags.tp == server.flags.tp


def _stated_flags(engine: Vllm | Sglang) -> dict[str, object]:
    defaults = asdict(type(engine.flags)())
    return {name: value for name, value in asdict(engine.flags).items() if value != defaults[name]}


def _states_tp(engine: Vllm | Sglang) -> bool:
    return any(getattr(engine.flags, name, None) for name in _TP_FLAGS)


def _with_flags(engine: Vllm | Sglang, **flags: object) -> Vllm | Sglang:
    return replace(engine, flags=replace(engine.flags, **flags))
