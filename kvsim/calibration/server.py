"""The server that was measured: the command's options, and what the result files add to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from kvsim.calibration.replay import Cache
from kvsim.calibration.runs import Run, Server
from kvsim.models.deployment import settings_of, stated_kv_tokens
from kvsim.models.gpus import known_gpu
from kvsim.models.hardware import check_model
from kvsim.models.settings import SglangSettings, VllmSettings
from kvsim.models.shape import ModelShape
from kvsim.models.shapes import find_model, local_model
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags
from kvsim.scenario.launch import parse_command
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Sglang, Vllm

_AMPLE_KV_TOKENS = 10**9
_REFUSED = {
    "speculative_algorithm": "speculative decoding",
    "enable_dp_attention": "data-parallel attention",
    "enable_hierarchical_cache": "a hierarchical cache",
}


class Measured(NamedTuple):
    engine: Vllm | Sglang
    shape: ModelShape | None
    replicas: int


def describe_server(runs: Sequence[Run], replicas: int | None, **options: Any) -> Measured:
    """`options` are those of `engine_from`. The files fill what they leave open."""
    reported, where = _reported(runs)
    kind = options.pop("kind")
    if reported.version and kind and kind.lower() != reported.engine:
        raise InputError(f"was measured on {reported.engine}, not {kind}", where)
    if not (kind or options["command"] or reported.version):
        raise InputError("say which engine was measured: --engine vllm or sglang")
    engine = engine_from(kind=kind or (reported.engine if reported.version else None), **options)
    engine = replace(
        _with_reported_flags(engine, reported, where),
        version=engine.version or reported.version,
        kv_tokens=engine.kv_tokens or reported.kv_tokens,
        model=engine.model or reported.model,
    )
    if not engine.model or not engine.gpu:
        raise InputError("say what was measured: --model and --gpu")
    if Path(engine.model).exists():
        engine = replace(engine, model=str(Path(engine.model).absolute()))
    if gpu := known_gpu(engine.gpu or ""):
        engine = replace(engine, gpu=gpu.name)
    shape = _shape(engine.model or "")
    for run in runs:
        check_model(run.server.model, shape, run.where)
    if options["command"]:
        check_model(parse_command(options["command"]).model, shape, "--command")
    # A profile is of one rank.
    ranks = dict.fromkeys({"data_parallel_size", "dp_size"} & set(engine.flags.__struct_fields__))
    one_rank = replace(engine, flags=replace(engine.flags, **ranks))
    return Measured(one_rank, shape, replicas or reported.flags.get("dp_size", engine.flags.dp))


def replay_settings(
    engine: Vllm | Sglang, shape: ModelShape | None, context_tokens: int | None, notes: list[str]
) -> VllmSettings | SglangSettings:
    if stated_kv_tokens(engine) is None and not (shape and known_gpu(engine.gpu or "")):
        engine = replace(engine, kv_tokens=_AMPLE_KV_TOKENS)
        notes.append("KV memory is taken to have limited no run; if it did, give --kv-tokens.")
    found: list[str] = []
    settings = settings_of(engine, context_tokens, found)
    notes += [note for note in found if note.startswith("Not modelled")]
    return settings


def cache_state(runs: Sequence[Run], stated: str | None, caching: bool) -> Cache:
    """A warm cache makes prefill look twice as fast, and a result file may not show it."""
    unknown = [run for run in runs if run.measured.token_hit_rate is None]
    if stated is not None and stated.lower() not in ("cold", "warm"):
        raise InputError(f"expected cold or warm, not '{stated}'", "--cache")
    if not caching or not unknown or (stated or "").lower() == "cold":
        return "cold"
    if stated is None:
        cause = (
            "reports no cached tokens, so say how the prefix cache stood: --cache cold if no run"
            " repeated an earlier one's prompts (other seeds, a flush or a restart in between),"
            " --cache warm if they ran in this order with one seed on one server"
        )
        raise InputError(cause, unknown[0].where)
    if len(runs) < 2:
        raise InputError("a warm cache needs the runs that warmed it; add them with --warmup")
    dates = [run.started for run in runs if run.started]
    if dates != sorted(dates):
        names = ", ".join(run.name for run in sorted(runs, key=lambda run: run.started))
        raise InputError(f"with a warm cache, give the runs in the order they ran: {names}")
    return "warm"


def _reported(runs: Sequence[Run]) -> tuple[Server, str]:
    described = [run for run in runs if run.server.version] or [r for r in runs if r.server.model]
    if not described:
        return Server(), ""
    first = described[0]
    for run in described:
        if run.server.flags != first.server.flags:
            raise InputError(f"is from a server with other flags than {first.name}", run.where)
    return first.server, first.where


def _with_reported_flags(engine: Vllm | Sglang, reported: Server, where: str) -> Vllm | Sglang:
    for name, what in _REFUSED.items():
        if reported.flags.get(name):
            raise InputError(f"was measured with {what}, which is not modelled", where)
    if not reported.flags or not isinstance(engine, Sglang):
        return engine
    if (size := reported.flags.get("tp_size")) and (
        engine.flags.tensor_parallel_size or engine.flags.tp_size or size
    ) != size:
        raise InputError(f"was measured with tp_size {size}, not {engine.flags.tp}", where)
    theirs = {n: v for n, v in reported.flags.items() if n in SglangFlags.__struct_fields__}
    try:
        flags = engine_from(kind="sglang", flags=asdict(engine.flags) | theirs).flags
    except InputError as error:
        raise InputError(error.cause, where, error.key) from None
    return replace(engine, flags=flags)


def _shape(model: str) -> ModelShape | None:
    """None for a model that cannot be found: the runs must then identify every term."""
    if shape := local_model(model):
        return shape
    try:
        return find_model(model)
    except InputError:
        if model.endswith(".json"):
            raise
        return None
