"""Checks on the JSON values of a log. A message names the field and never quotes its value."""

import json
from typing import Any, Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS

Json = dict[str, Any]

_ENCODER: Final = json.JSONEncoder(ensure_ascii=False)


def to_json(value: object) -> str:
    return _ENCODER.encode(value)


def first(fields: Json, *names: str) -> Any:
    """The first of these fields that has a value."""
    for name in names:
        value = fields.get(name)
        if value is not None and value != "":
            return value
    return None


def unpacked(value: Any, name: str) -> Any:
    """Exports often hold JSON inside a string."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except ValueError:
        raise InputError(f"'{name}' is not valid JSON; was it cut short?") from None


def an_object(value: Any, name: str) -> Json:
    """A missing one is empty."""
    if value is not None and not isinstance(value, dict):
        raise InputError(f"'{name}' must be an object")
    return value or {}


def objects(value: Any, name: str) -> list[Json]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"'{name}' must be a list of objects")
    return value


def a_text(value: Any, name: str) -> str:
    if value is not None and not isinstance(value, str):
        raise InputError(f"'{name}' must be a string")
    return value or ""


def a_name(fields: Json, *names: str) -> str:
    """An id, which may be written as a number. Empty where there is none."""
    value = first(fields, *names)
    return str(value) if isinstance(value, str | int) else ""


def a_count(fields: Json, *names: str) -> int | None:
    value = first(fields, *names)
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = -1.0
    if isinstance(value, bool) or not (0 <= number <= MAX_TOKENS and number.is_integer()):
        name = next(name for name in names if fields.get(name) is value)
        raise InputError(f"'{name}' must be a whole number from 0 to {MAX_TOKENS:,}")
    return int(number)
