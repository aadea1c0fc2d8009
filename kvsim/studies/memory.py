"""How much KV fits in one replica?"""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kvsim.models.deployment import check_ranks
from kvsim.models.gpus import find_gpu
from kvsim.models.hardware import check_model
from kvsim.models.memory import Memory, kv_capacity, usable_tokens
from kvsim.models.shapes import find_model
from kvsim.scenario.errors import InputError
from kvsim.scenario.launch import parse_command
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Sglang, Vllm
from kvsim.traces.sources import open_text

_PIECE_CHARACTERS = 1024 * 1024  # a longer line is read in pieces
_EVENT = re.compile(
    r"KV cache size: (?P<vllm>\d[\d,]{0,18}) tokens"
    r"|max_total_num_tokens=(?P<sglang>\d{1,15})\b"
    r"|(?P<start>Initializing a V1 LLM engine|server_args=)"
)


def memory(
    *,
    engine: str | None = None,
    model: str | PathLike[str] | None = None,
    gpu: str | None = None,
    tp: int | None = None,
    command: str | None = None,
    log: str | PathLike[str] | None = None,
    **more: Any,
) -> Memory:
    """The KV capacity of one replica, derived or else read from the start-up log `log`.

    `more` takes `version`, `memory_fraction` and the engine's flags by their own names, such as
    `kv_cache_dtype` and `quantization`. Bad input raises InputError.
    """
    logged = None
    if log is not None:
        kind, logged = read_log(Path(log))
        if engine and engine.lower() != kind:
            raise InputError(f"is a log of {kind}, not {engine}", Path(log))
        engine = kind
    name = None if model is None else str(model)
    setup = engine_from(kind=engine, model=name, gpu=gpu, tp=tp, command=command, **more)
    if logged is None:
        if command and name:
            check_model(parse_command(command).model, find_model(name), "--command")
        return _derive(setup)
    return Memory(logged, usable_tokens(setup, logged), "log", tuple(_cross_check(setup)))


def read_log(path: Path) -> tuple[str, int]:
    """The engine and the KV tokens of the last start in a log."""
    found, started_at = None, 0
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_PIECE_CHARACTERS), ""), 1):
            for event in _EVENT.finditer(line):
                kind = str(event.lastgroup)
                if kind == "start":
                    found, started_at = None, number
                else:
                    found = kind, int(event[kind].replace(",", ""))
    if found and found[1]:
        return found
    lines = "'GPU KV cache size: N tokens' (vLLM) or 'max_total_num_tokens=N' (SGLang)"
    if started_at:
        raise InputError(f"the last start, here, never logged {lines}", f"{path}:{started_at}")
    raise InputError(f"has no line with {lines}", path)


def _cross_check(engine: Vllm | Sglang) -> Iterator[str]:
    if not engine.model:
        return
    try:
        shape = find_model(engine.model)
        if shape.hybrid:
            yield f"Not a plain capacity: {shape.name} is a hybrid of several kinds of layer."
        if engine.gpu:
            tokens = kv_capacity(engine, shape, find_gpu(engine.gpu)).kv_tokens
            yield f"Without the log, the figure would be {tokens:,} tokens."
    except InputError as error:
        yield f"The log's figure could not be cross-checked: {error.cause}"


def _derive(engine: Vllm | Sglang) -> Memory:
    if not engine.model or not engine.gpu:
        raise InputError("give a model (or a launch line) and a GPU, or a start-up log")
    shape = find_model(engine.model)
    check_ranks(engine, shape)
    answer = kv_capacity(engine, shape, find_gpu(engine.gpu))
    notes = list(answer.notes)
    if engine.flags.dp > 1:
        notes.append(f"This is for each of the {engine.flags.dp} data-parallel ranks.")
    if isinstance(engine, Vllm) and not shape.hybrid:
        length = engine.flags.max_model_len or shape.context_tokens
        if length > answer.usable_tokens:
            notes.append(
                f"One request of {length:,} tokens does not fit, so vLLM will not start unless"
                " --max-model-len is lower, or auto."
            )
    if unmodelled := [name for name in engine.unmodelled if name != "--pipeline-parallel-size"]:
        notes.append(f"Not modelled, and may change this figure: {', '.join(unmodelled)}.")
    return replace(answer, notes=tuple(notes))
