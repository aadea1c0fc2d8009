"""A file, a dictionary or a Scenario, with overrides, becomes a checked Scenario."""

import re
import shlex
from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import exists, expanduser
from pathlib import Path
from typing import Any

import msgspec

from kvsim.scenario.document import Document
from kvsim.scenario.engine_change import EngineOnly
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SGLANG_SYNONYMS
from kvsim.scenario.types import Scenario, Sglang, Vllm

Source = str | PathLike[str] | Mapping[str, Any] | Scenario
Overrides = Mapping[str, Any] | Iterable[str]

_PATHS = (("workload", "trace"), ("engine", "profile"))
_YAML = (".yaml", ".yml")
_NAMES = (
    ("workload", "arrivals"),
    ("clients", "loop"),
    ("engine", "kind"),
    ("fleet", "router"),
)
_NAMED_FLAGS = re.compile(r"(num_)?speculative_\w+|enable_lora|max_(cpu_)?lora\w+")


def load_scenario(source: Source, overrides: Overrides = ()) -> Scenario:
    """Check a scenario. `overrides` maps dotted keys to values, or lists `key=value` texts."""
    return load_document(source, overrides).convert(Scenario)


def load_document(source: Source, overrides: Overrides = (), with_sharing: bool = True) -> Document:
    if isinstance(source, str | PathLike):
        document = Document.read(Path(source))
        if not with_sharing:  # whose file may be yet to be written
            _section(document.data, "workload").pop("sharing", None)
        _resolve_paths(document.data, Path(source).parent)
    else:
        document = Document()
        document.data = plain(source)
    if isinstance(overrides, Mapping):
        for dotted, value in overrides.items():
            _read_sharing(document.data, Path())
            document.set(dotted, plain(value))
    else:
        for assignment in [overrides] if isinstance(overrides, str) else overrides:
            _read_sharing(document.data, Path())
            document.assign(assignment)
    if not with_sharing:
        _section(document.data, "workload").pop("sharing", None)
    _resolve_paths(document.data, Path())
    _tidy(document)
    return document


def engine_from(
    *,
    kind: str | None = None,
    model: str | None = None,
    gpu: str | None = None,
    tp: int | None = None,
    command: str | None = None,
    **more: Any,
) -> Vllm | Sglang:
    """An engine from a command's options, which may add to a launch line but not contradict it.

    Only `model` may differ, since a line often names a private folder.

    `more` holds other keys of `engine`, flags by their own names, and `memory_fraction` for
    either engine's name of it. None means not given.
    """
    given = {"kind": kind, "model": model, "gpu": gpu, "command": command, **more}
    keys = {"kind", "command", *Vllm.__struct_fields__}
    engine = {key: value for key, value in given.items() if key in keys}
    flags = {key: value for key, value in given.items() if key not in keys}
    engine["flags"] = {**(engine.get("flags") or {}), **flags}
    if tp is not None:
        engine["flags"]["tensor_parallel_size"] = tp
    document = Document()
    document.data = plain({"engine": engine})
    _tidy(document, options=True)
    _name_fraction(document.data["engine"]["flags"], document.data["engine"]["kind"])
    return document.convert(EngineOnly).engine


def plain(value: object) -> Any:
    """A deep copy in plain types, so that overrides leave the caller's objects alone."""

    def fallback(item: Any) -> Any:
        return item.item() if hasattr(item, "item") else str(item)  # NumPy scalars, and paths

    builtins = msgspec.to_builtins(value, enc_hook=fallback)
    return _lists(builtins)


def _lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _lists(item) for key, item in value.items()}
    return [_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _section(data: dict[str, Any], name: str) -> dict[str, Any]:
    section = data.get(name)
    return section if isinstance(section, dict) else {}


def _rollouts(data: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """With the prefill pool, by their keys. Each may have an `engine`, as the scenario has."""
    changes = data.get("changes")
    listed = enumerate(changes if isinstance(changes, list) else [])
    found = {
        f"changes.{index}.rollout": _section(each, "rollout")
        for index, each in listed
        if isinstance(each, dict)
    }
    if prefill := _section(_section(data, "disaggregation"), "prefill"):
        found["disaggregation.prefill"] = prefill
    return found


def _resolve_paths(data: dict[str, Any], folder: Path) -> None:
    for rollout in _rollouts(data).values():
        _resolve_paths({"engine": rollout.get("engine")}, folder)
    for name, key in _PATHS:
        section = _section(data, name)
        if isinstance(section.get(key), str):
            section[key] = str(folder / expanduser(section[key]))
        elif isinstance(section.get(key), list):
            section[key] = [str(folder / expanduser(str(each))) for each in section[key]]
    for name, key in (("engine", "model"), ("workload", "tokenizer")):
        section = _section(data, name)
        if isinstance(value := section.get(key), str) and value and exists(folder / value):
            section[key] = str(folder / value)  # otherwise it is a name
    _read_sharing(data, folder)


def _read_sharing(data: dict[str, Any], folder: Path) -> None:
    """A file of fits becomes part of the scenario, so that overrides can reach into it."""
    workload = _section(data, "workload")
    if isinstance(file := workload.get("sharing"), str) and file.lower().endswith(_YAML):
        workload["sharing"] = Document.read(folder / expanduser(file)).data


def _tidy(document: Document, options: bool = False) -> None:
    data = document.data
    _drop_nulls(data)
    for name, field in _NAMES:
        section = _section(data, name)
        if isinstance(section.get(field), str):
            section[field] = section[field].lower().replace("_", "-")
    if "provider" in data:
        data.setdefault("engine", {})
    engine = _section(data, "engine")
    if "command" in engine:
        try:
            _expand_command(document, options)
        except InputError as error:
            raise document.locate(error) from None
    engine.setdefault("kind", "vllm")
    _name_unmodelled(engine)
    for place, rollout in _rollouts(data).items():
        try:
            _tidy_rollout(rollout)
        except InputError as error:
            dotted = f"{place}.{error.key}"
            raise document.locate(InputError(error.cause, key=dotted)) from None


def _tidy_rollout(rollout: dict[str, Any]) -> None:
    engine = _section(rollout, "engine")
    for section, field in ((rollout, "strategy"), (rollout, "router"), (engine, "kind")):
        if isinstance(section.get(field), str):
            section[field] = section[field].lower().replace("_", "-")
    if "command" in engine:
        part = Document()
        part.data = {"engine": engine}
        _expand_command(part, options=False)
        engine.setdefault("keep_flags", False)  # a launch line has them all
    _name_unmodelled(engine)


def _name_unmodelled(engine: dict[str, Any]) -> None:
    """These flags are named in the results, as they would be from a launch line."""
    flags = _section(engine, "flags")
    for name in [name for name in flags if _NAMED_FLAGS.fullmatch(str(name))]:
        if flags.pop(name) and isinstance(engine.setdefault("unmodelled", []), list):
            engine["unmodelled"].append(f"--{name.replace('_', '-')}")


def _expand_command(document: Document, options: bool) -> None:
    """The line fills the keys that are not given. It may hold secrets, so it is not kept."""
    from kvsim.scenario.launch import parse_command

    engine = document.data["engine"]
    line = engine.pop("command")
    if isinstance(line, list):  # as in a Kubernetes manifest
        line = shlex.join(map(str, line))
    if not isinstance(line, str):
        raise InputError("expected a launch line; in YAML, quote it", key="engine.command")
    launch = parse_command(line)
    if engine.setdefault("kind", launch.kind) != launch.kind:
        raise InputError(f"starts {launch.kind}, not {engine['kind']}", key="engine.command")
    flags = engine.setdefault("flags", {})
    if not isinstance(flags, dict):
        return  # which the conversion reports
    if options:
        _name_fraction(flags, launch.kind)
    given = {SGLANG_SYNONYMS.get(name, name): value for name, value in flags.items()}
    if options:
        for name, value in launch.flags.items():
            if given.get(name, value) != value and not str(value).startswith("$"):
                cause = f"has another {name} than the options ({given[name]}); give only one"
                raise InputError(cause, key="engine.command")
    origin = document.origins.get(("engine", "command"), "")
    for name, value in {"tensor_parallel_size": 1, **launch.flags}.items():
        if name not in given:
            flags[name] = value
            document.origins["engine", "flags", name] = origin
    for name, value in launch._asdict().items():
        if value and name not in engine:
            engine[name] = list(value) if isinstance(value, tuple) else value
            document.origins["engine", name] = origin


def _name_fraction(flags: dict[str, Any], kind: str) -> None:
    if "memory_fraction" in flags:
        name = "mem_fraction_static" if kind == "sglang" else "gpu_memory_utilization"
        flags[name] = flags.pop("memory_fraction")


def _drop_nulls(data: dict[str, Any]) -> None:
    """An empty value means the default, which also lets an override remove a key."""
    for key, value in list(data.items()):
        if value is None:
            del data[key]
        elif isinstance(value, dict):
            _drop_nulls(value)
