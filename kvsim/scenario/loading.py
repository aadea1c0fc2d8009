"""A file, a dictionary or a Scenario, with overrides, becomes a checked Scenario."""

from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any

import msgspec

from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario

Source = str | PathLike[str] | Mapping[str, Any] | Scenario
Overrides = Mapping[str, Any] | Iterable[str]

_PATHS = (("workload", "trace"), ("engine", "profile"))
_NAMES = (
    ("workload", "arrivals"),
    ("engine", "kind"),
    ("fleet", "router"),
)
_NOT_MODELLED = (
    ("cache",),
    ("workload", "rate_scale"),
    ("workload", "clock_scale"),
    ("engine", "command"),
)


def load_scenario(source: Source, overrides: Overrides = ()) -> Scenario:
    """Check a scenario. `overrides` maps dotted keys to values, or lists `key=value` texts."""
    return load_document(source, overrides).convert(Scenario)


def load_document(source: Source, overrides: Overrides = ()) -> Document:
    if isinstance(source, str | PathLike):
        document = Document.read(Path(source))
        _resolve_paths(document.data, Path(source).parent)
    else:
        document = Document()
        document.data = _plain(source)
    if isinstance(overrides, Mapping):
        for dotted, value in overrides.items():
            document.set(dotted, _plain(value))
    else:
        for assignment in [overrides] if isinstance(overrides, str) else overrides:
            document.assign(assignment)
    _resolve_paths(document.data, Path())
    _tidy(document)
    return document


def _plain(value: object) -> Any:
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


def _resolve_paths(data: dict[str, Any], folder: Path) -> None:
    for name, key in _PATHS:
        section = _section(data, name)
        if isinstance(section.get(key), str):
            section[key] = str(folder / expanduser(section[key]))


def _tidy(document: Document) -> None:
    data = document.data
    _drop_nulls(data)
    for key in _NOT_MODELLED:
        if key[-1] in (data if len(key) == 1 else _section(data, key[0])):
            raise document.locate(InputError("is not modelled yet", key=".".join(key)))
    for name, field in _NAMES:
        section = _section(data, name)
        if isinstance(section.get(field), str):
            section[field] = section[field].lower().replace("_", "-")
    _section(data, "engine").setdefault("kind", "vllm")


def _drop_nulls(data: dict[str, Any]) -> None:
    """An empty value means the default, which also lets an override remove a key."""
    for key, value in list(data.items()):
        if value is None:
            del data[key]
        elif isinstance(value, dict):
            _drop_nulls(value)
