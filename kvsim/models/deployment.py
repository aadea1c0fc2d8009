"""A scenario's engine section becomes the settings and timing of one replica."""

import re
from pathlib import Path
from typing import NamedTuple

from kvsim.models.catalog import choose
from kvsim.models.gpus import find_gpu, known_gpu
from kvsim.models.groups import is_grouped, unmodelled_layout
from kvsim.models.memory import GIB, block_size_of, kv_capacity, usable_tokens
from kvsim.models.settings import (
    MODELLED,
    SglangSettings,
    VllmSettings,
    hybrid_vllm_settings,
    sglang_settings,
    version_of,
    vllm_settings,
    with_second_pool,
)
from kvsim.models.shape import ModelShape
from kvsim.models.shapes import find_model, local_model
from kvsim.models.timing import Timing
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Sglang, Vllm

NAMES = {"vllm": "vLLM", "sglang": "SGLang"}
_USUAL_GPU = "H100"
_SPECULATIVE = re.compile(r"speculative|--spec-")
_DIFFERENCES = {
    ("vllm", (0, 10)): (
        "vLLM 0.10's defaults apply, with 0.36's rules. Not modelled: it evicts cached blocks while"
        " blank ones exist, lets requests pass one that is over the budget, always applies the"
        " chunk cap, and preempts by priority differently."
    ),
    ("sglang", (0, 5)): (
        "SGLang 0.5 is simulated by 1.0's rules and defaults. Not modelled: it has no lpm window,"
        " no peak test for ignore_eos, and never parks a chunked request."
    ),
}


class Deployment(NamedTuple):
    kind: str
    description: str
    settings: VllmSettings | SglangSettings
    timing: Timing
    gpus: int
    notes: list[str]
    gpu: str = ""
    ranks: int = 1  # data-parallel; `settings` are of one, and `gpus` of all
    speculates: bool = False  # which is not modelled
    engine: Vllm | Sglang = Vllm()  # with what its profile says of it


def resolve(engine: Vllm | Sglang) -> Deployment:
    engine, timing, notes, context_tokens = choose(engine)
    if engine.gpu and not (engine.profile or engine.on_cpu):
        find_gpu(engine.gpu)
    settings = settings_of(engine, context_tokens, notes)
    runs = "with the scenario's step cost"
    if timing.basis != "given":
        runs = f"serving {_short(engine.model or '')} on {engine.flags.tp} x {engine.gpu}"
    ranks = engine.flags.dp
    if ranks > 1:
        shape = local_model(engine.model or "")
        check_ranks(engine, shape)
        if shape is None and isinstance(engine, Vllm):
            notes.append("The ranks are taken to be independent, as they are for a dense model.")
        runs += f", in each of {ranks} data-parallel ranks"
    if engine.step_scale != 1:
        runs += f", steps x {engine.step_scale:g}"
    description = "{} {}.{} {}".format(NAMES[engine.kind], *version_of(engine), runs)
    timing = timing._replace(scale=engine.step_scale)
    gpus, gpu = engine.flags.tp * ranks, engine.gpu or ""
    speculates = any(_SPECULATIVE.search(flag) for flag in engine.unmodelled)
    return Deployment(
        engine.kind, description, settings, timing, gpus, notes, gpu, ranks, speculates, engine
    )


def settings_of(
    engine: Vllm | Sglang, context_tokens: int | None, notes: list[str]
) -> VllmSettings | SglangSettings:
    """Adds to `notes` what was assumed, and what is not modelled."""
    if engine.flags.pp > 1:
        raise InputError("is not modelled", key="engine.flags.pipeline_parallel_size")
    notes += _version_notes(engine)
    if engine.unmodelled:
        notes.append(f"Not modelled, and may change the results: {', '.join(engine.unmodelled)}.")
    kv_tokens = stated_kv_tokens(engine)
    shape = local_model(engine.model or "")
    blocks = state_bytes = None
    if isinstance(engine, Vllm) and engine.kv_tokens is None:
        blocks = engine.flags.num_gpu_blocks_override
    if kv_tokens is None:
        if not engine.model or known_gpu(engine.gpu or "") is None:
            cause = "is needed without a known model and GPU: see the engine's start-up log"
            raise InputError(cause, key="engine.kv_tokens")
        shape = shape or find_model(engine.model)
        memory = kv_capacity(engine, shape, find_gpu(engine.gpu or ""))
        kv_tokens, blocks = memory.usable_tokens, memory.pool_blocks
        state_bytes = memory.gib.state * GIB if memory.gib else None
        derived = "KV capacity is derived; the start-up log has the real one (engine.kv_tokens)."
        notes += [derived, *memory.notes]
    if shape is not None:
        context_tokens = shape.context_tokens
        notes += _hybrid_notes(shape)
    elif engine.model:
        notes.append(
            f"The layers of {_short(engine.model)} are taken to be full attention. With sliding"
            " windows or linear attention it would hit less: give its config.json as engine.model."
        )
    gpu = known_gpu(engine.gpu or _USUAL_GPU)
    if gpu is None:
        gpu = find_gpu(_USUAL_GPU)
        notes.append(f"Flags that are not given have their defaults on an {_USUAL_GPU}.")
    grouped = shape if shape is not None and is_grouped(shape, engine.flags, gpu) else None
    if isinstance(engine, Vllm):
        if grouped is not None:
            settings = hybrid_vllm_settings(engine, gpu, grouped, kv_tokens, blocks)
            notes.append(_groups_note(grouped, settings))
            return settings
        if isinstance(interval := engine.flags.prefix_cache_retention_interval, int) and interval:
            cause = "needs a model whose sliding-window layers have groups of their own"
            raise InputError(cause, key="engine.flags.prefix_cache_retention_interval")
        return vllm_settings(engine, gpu, kv_tokens, context_tokens)
    plain = sglang_settings(engine.flags, gpu, kv_tokens, context_tokens)
    if grouped is None:
        return plain
    pooled = with_second_pool(plain, engine.flags, grouped, state_bytes)
    notes.append(_pool_note(grouped, pooled))
    return pooled


def stated_kv_tokens(engine: Vllm | Sglang) -> int | None:
    """The usable capacity, where it takes no arithmetic on memory."""
    if engine.kv_tokens is None and isinstance(engine, Vllm):
        blocks = engine.flags.num_gpu_blocks_override
        return usable_tokens(engine, blocks * block_size_of(engine)) if blocks else None
    return engine.kv_tokens


def check_ranks(engine: Vllm | Sglang, shape: ModelShape | None) -> None:
    if (
        isinstance(engine, Vllm)
        and engine.flags.dp > 1
        and (engine.flags.enable_expert_parallel or (shape and shape.experts))
    ):
        cause = (
            "is data-parallel attention for this model: vLLM splits the experts over its ranks and"
            " steps them together, which is not modelled. Describe one rank, with engine.kv_tokens"
            " from its log and a profile measured on it, and give their number as fleet.replicas"
        )
        raise InputError(cause, key="engine.flags.data_parallel_size")


def _version_notes(engine: Vllm | Sglang) -> list[str]:
    version, modelled = version_of(engine), MODELLED[engine.kind]
    if version == modelled:
        return []
    if known := _DIFFERENCES.get((engine.kind, version)):
        return [known]
    defaults = "defaults"
    if isinstance(engine, Vllm) and version < modelled:
        defaults = "0.10's defaults, but for async scheduling from 0.14"
    rules = "{} {}.{} is simulated by {}.{}'s rules".format(NAMES[engine.kind], *version, *modelled)
    return [f"{rules} and {defaults}; set any flag whose default differs."]


def _hybrid_notes(shape: ModelShape) -> list[str]:
    if not shape.hybrid or not (layout := unmodelled_layout(shape)):
        return []
    return [
        f"{_short(shape.name)} has {layout}, whose caching is not modelled: hit rate and KV use are"
        " those of full attention."
    ]


def _groups_note(shape: ModelShape, settings: VllmSettings) -> str:
    groups = settings.groups
    assert groups is not None
    kind = settings.hybrid_kind
    kept = f"a {kind} is kept at prompt ends and where prompts part"
    if groups.interval_blocks == 1:
        kept = f"every {kind} that a step leaves is kept"
    elif groups.interval_blocks:
        kept += f", and every {groups.interval_blocks * groups.block_size:,} tokens"
    return (
        f"{_short(shape.name)} is a hybrid: its KV tokens are the figure that this vLLM logs for"
        f" {groups.pool_blocks(settings.kv_tokens):,} blocks, shared by {groups.group_count + 1}"
        f" groups of layers. A hit needs a {kind}; {kept} (prefix_cache_retention_interval)."
    )


def _pool_note(shape: ModelShape, settings: SglangSettings) -> str:
    pool = settings.second_pool
    assert pool is not None
    units = pool.units(settings.kv_tokens)
    rule = (
        f"{units:,} tokens for its window layers. A hit needs a window, kept at the ends of chunks"
        " and requests and where prompts part. Approximated: a request takes its window for"
        " decoding at admission, so that pool retracts nobody"
        if pool.window_tokens
        else f"{units:,} states; at most {settings.max_running_requests:,} requests run. A hit"
        " needs a state, kept near the ends of requests and where prompts part. Approximated:"
        " a request takes all its states at admission, and its strategy is not chosen by GPU"
    )
    return f"{_short(shape.name)} is a hybrid: beside its KV tokens it has a pool of {rule}."


def _short(model: str) -> str:
    """A hub name whole, and a path by its last parts."""
    path = Path(model)
    return "/".join(path.parts[-2:]) if path.is_absolute() else model
