"""A scenario's engine section becomes the settings and step cost of one replica."""

from pathlib import Path
from typing import NamedTuple

from kvsim.models.cost import StepCost
from kvsim.models.gpus import find_gpu
from kvsim.models.profile import Profile, bundled_profiles, read_profile
from kvsim.models.settings import SglangSettings, VllmSettings, sglang_settings, vllm_settings
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Sglang, Vllm

_MODELLED = {"vllm": ("vLLM", "0.36"), "sglang": ("SGLang", "1.0")}
_DIFFERENCES = {
    ("vllm", "0.10"): (
        "vLLM 0.10's defaults apply, with 0.36's rules. Not modelled: it evicts cached blocks while"
        " blank ones exist, lets requests pass one that is over the budget, always applies the"
        " chunk cap, and preempts by priority differently."
    ),
    ("sglang", "0.5"): (
        "SGLang 0.5 is simulated by 1.0's rules and defaults. Not modelled: it has no lpm window,"
        " no peak test for ignore_eos, and never parks a chunked request."
    ),
}


class Deployment(NamedTuple):
    kind: str
    description: str
    settings: VllmSettings | SglangSettings
    cost: StepCost
    notes: list[str]


def resolve(engine: Vllm | Sglang) -> Deployment:
    kind = "vllm" if isinstance(engine, Vllm) else "sglang"
    name, modelled = _MODELLED[kind]
    version = ".".join((engine.version or modelled).removeprefix("v").split(".")[:2])
    notes = []
    if version != modelled:
        unknown = f"{name} {version} is simulated by {modelled}'s rules and defaults; set any flag"
        notes.append(_DIFFERENCES.get((kind, version), f"{unknown} whose default differs."))

    kv_tokens, cost = engine.kv_tokens, engine.cost
    gpu, context_tokens, runs = engine.gpu, None, "with the scenario's step cost"
    if cost is None:
        profile = _profile(engine, kind)
        gpu, context_tokens, runs = profile.gpu, profile.context_tokens, f"serving {profile}"
        cost = profile.cost
        notes += [profile.caveat] if profile.caveat else []
        if kv_tokens is None and profile.kv_tokens:
            kv_tokens = profile.kv_tokens
            notes.append(f"KV capacity is {profile.kv_tokens_source} (engine.kv_tokens).")
    if kv_tokens is None:
        cause = "is needed: one replica's KV capacity, from the engine's start-up log"
        raise InputError(cause, key="engine.kv_tokens")

    card = find_gpu(gpu or "H100")
    settings: VllmSettings | SglangSettings
    if isinstance(engine, Vllm):
        settings = vllm_settings(engine.flags, card, kv_tokens, context_tokens, version == "0.10")
    else:
        settings = sglang_settings(engine.flags, card, kv_tokens, context_tokens)
    return Deployment(kind, f"{name} {version} {runs}", settings, StepCost(cost), notes)


def _profile(engine: Vllm | Sglang, kind: str) -> Profile:
    """A profile is never stretched to other hardware: that would be a plausible wrong number."""
    size = engine.flags.tensor_parallel_size
    if isinstance(engine, Sglang):
        size = size or engine.flags.tp_size
    gpu = find_gpu(engine.gpu).name if engine.gpu else None
    profiles = [read_profile(Path(engine.profile))] if engine.profile else bundled_profiles(kind)
    for profile in profiles:
        key = profile.mismatch(kind, engine.model, gpu, size)
        if not key:
            return profile
    have = "; ".join(f"{profile.engine}, {profile}" for profile in profiles)
    cause = f"no step times for this set-up, only for {have}. Give engine.cost or engine.profile"
    raise InputError(cause, key=key)
