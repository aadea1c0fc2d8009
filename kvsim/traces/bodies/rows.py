"""The rows of a log: JSON lines, JSON documents, or CSV with JSON in its cells."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, Final

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.values import Json
from kvsim.traces.sources import MAX_LINE_BYTES, Source
from kvsim.traces.tables.delimited import TOTALS, find_header, label, title

MAX_DOCUMENT_BYTES: Final = 2**30

_DOCUMENT: Final = re.compile(rb"\s*(\[|\{[ \t]*\r?\n)")
_SPACE: Final = re.compile(r"\s*")
_NEXT_ITEM: Final = re.compile(r"\s*,?\s*")
_DECODER: Final = (
    json.JSONDecoder()
)  # unlike msgspec's, it takes the broken surrogates of real logs


def json_rows(source: Source) -> Iterator[tuple[str, Json]]:
    """Each row's place and value. A page of an API's answer holds its rows under `data`."""
    values = _document(source) if _DOCUMENT.match(source.head) else _lines(source)
    for where, value in values:
        is_page = isinstance(value, dict) and isinstance(value.get("data"), list)
        for row in value["data"] if is_page else [value]:
            if not isinstance(row, dict):
                raise InputError("expected a JSON object for each call", where)
            yield where, row


def csv_rows(source: Source, needed: str) -> Iterator[tuple[str, Json]]:
    """`needed` is a column by which to know the header."""
    lines = iter(partial(source.text().readline, MAX_LINE_BYTES), "")
    table = find_header(lines, lambda cells: needed in map(title, cells))
    if table is None:
        raise InputError(f"has no header with a column '{needed}'", source.name)
    for line, cells in table.rows(source.name):
        if label(cells) in TOTALS:
            raise InputError("is a row of totals, not a call; remove it", f"{source.name}:{line}")
        pairs = zip(table.header, cells, strict=False)
        yield f"{source.name}:{line}", {k: v for k, v in pairs if v not in ("NULL", "\\N")}


def _lines(source: Source) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(iter(source.line, b""), 1):
        if text := line.decode("utf-8-sig").strip():
            where = f"{source.name}:{number}"
            value, end = _decode(text, 0, where)
            if end < len(text):
                raise InputError("expected one JSON object on each line", where)
            yield where, value


def _document(source: Source) -> Iterator[tuple[str, Any]]:
    """An array, or objects that take several lines each. One item is decoded at a time."""
    data = source.stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError("is one JSON document of over 1 GiB; save it as JSON lines", source.name)
    text = data.decode().rstrip()
    del data
    at = _after(_SPACE, text, 0)
    end = len(text)
    if text[at] == "[":
        if text[-1] != "]":
            raise InputError("its JSON array is cut short", source.name)
        at, end = _after(_SPACE, text, at + 1), end - 1
    number = 0
    while at < end:
        number += 1
        where = f"{source.name}, item {number}"
        value, at = _decode(text, at, where)
        at = _after(_NEXT_ITEM, text, at)
        yield where, value


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _decode(text: str, at: int, where: str) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON (at line {error.lineno}, column {error.colno} of it)"
        raise InputError(f"{cause}; was it cut short?", where) from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or has a huge number", where) from None
