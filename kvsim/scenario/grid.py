"""`--vary KEY=V1,V2` becomes a grid of points, each a set of overrides."""

import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product
from math import prod
from typing import Any

import yaml

from kvsim.scenario.document import MAX_CHARACTERS, parse_value, spelled
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, plain

MAX_POINTS = 10_000

Vary = Mapping[str, Iterable[Any]] | Iterable[str]
"""Dotted keys with their values, or `key=v1,v2` texts."""

_NUMBER = r"\s*(-?\d{1,15}(?:\.\d{1,9})?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?")


def axes(vary: Vary, most: int = MAX_POINTS) -> dict[str, list[Any]]:
    """Each key, in its usual spelling, with its values."""
    if isinstance(vary, Mapping):
        given = [(key, _listed(key, values, most)) for key, values in vary.items()]
    else:
        given = [_parse(text, most) for text in ([vary] if isinstance(vary, str) else vary)]
    found: dict[str, list[Any]] = {}
    for typed, values in given:
        key, origin = spelled(typed), f"--vary {typed}"
        if not key or not values:
            raise InputError("expected dotted.key=value,value", origin)
        if earlier := next((each for each in found if _within(each, key)), None):
            raise InputError(f"would undo --vary {earlier}", origin)
        if len({label(value) for value in values}) < len(values):
            raise InputError("has a value twice", origin)
        found[key] = values
    if (points := prod(map(len, found.values()))) > most:
        raise InputError(f"makes {points:,} points; the limit is {most:,}", "--vary")
    return found


def grid(vary: Vary, most: int = MAX_POINTS) -> list[dict[str, Any]]:
    """Every combination, with the last key changing fastest. Without keys there is one point."""
    found = axes(vary, most)
    return [dict(zip(found, values, strict=True)) for values in product(*found.values())]


def with_point(overrides: Overrides, point: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides for one point: those that all points share, then its own."""
    if isinstance(overrides, Mapping):
        pairs = list(overrides.items())
    else:
        texts = [overrides] if isinstance(overrides, str) else overrides
        pairs = [_assignment(text) for text in texts]
    merged: dict[str, Any] = {}
    for typed, value in pairs:
        key = spelled(typed)
        if varied := next((each for each in point if _within(key, each)), None):
            raise InputError(f"would be undone by --vary {varied}", f"--set {typed}")
        merged.pop(key, None)  # the order of overrides matters
        merged[key] = value
    return merged | dict(point)


def label(value: Any) -> str:
    """A value on one line, much as it is typed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {label(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(label, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError("expected dotted.key=value", f"--set {text}")
    return key.strip(), parse_value(key.strip(), value, f"--set {key.strip()}")


def _listed(key: str, values: Iterable[Any], most: int) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError("expected a list of values", f"--vary {key}")
    listed = [plain(value) for value, _ in zip(values, range(most + 1), strict=False)]
    if len(listed) > most:
        raise InputError(f"has over {most:,} values", f"--vary {key}")
    return listed


def _parse(text: str, most: int) -> tuple[str, list[Any]]:
    key, _, listed = (part.strip() for part in text.partition("="))
    origin = f"--vary {key}"
    if len(listed) > MAX_CHARACTERS:
        raise InputError(f"is over {MAX_CHARACTERS:,} characters", origin)
    listed = f"[{listed}]"
    try:
        root = yaml.compose(listed, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        raise InputError("expected YAML values with commas between them", origin) from None
    if not isinstance(root, yaml.SequenceNode):
        raise InputError("has a bracket too many", origin)
    values: list[Any] = []
    for node in root.value:
        word = listed[node.start_mark.index : node.end_mark.index]
        if values and re.fullmatch(r"0\d\d", word):
            raise InputError("commas part the values, so write 1000 for 1,000", origin)
        if ends := _RANGE.fullmatch(word):
            values += _range(*(Decimal(each) for each in ends.groups("1")), most=most, at=origin)
        else:
            values.append(parse_value(key, word, origin))
        if len(values) > most:
            raise InputError(f"has over {most:,} values", origin)
    return key, values


def _range(*ends_and_step: Decimal, most: int, at: str) -> list[int] | list[float]:
    first, last, step = ends_and_step
    if step <= 0 or last < first or (last - first) % step:
        raise InputError("expected FIRST..LAST[:STEP], where whole steps lead up to LAST", at)
    values = [first + step * n for n in range(min(int((last - first) / step), most) + 1)]
    return [*map(float, values)] if first % 1 or step % 1 else [*map(int, values)]


def _within(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")
