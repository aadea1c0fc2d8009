"""The JSON objects of a result file, each with its place for messages."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from kvsim.scenario.errors import InputError

T = TypeVar("T")

MAX_LATENCY_S = 86_400
PER_S = {"s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
MAX_CLOCK_S = 1e10  # Unix time in 2286
MAX_REQUESTS = 10**8
Requests = Annotated[int, Meta(ge=0, le=MAX_REQUESTS)]
Concurrency = Annotated[int, Meta(ge=1, le=MAX_REQUESTS)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
ClockS = Annotated[float, Meta(ge=0, le=MAX_CLOCK_S)]
LatencyS = Annotated[float, Meta(ge=0, le=MAX_LATENCY_S)]

_NOT_SPACE = re.compile(r"\S")


class NotResults(InputError):
    """A sound file that holds something else. In a folder it is passed over."""


class Record(NamedTuple):
    fields: dict[str, Any]
    file: str
    place: str = ""  # its line or entry, where the file holds more

    @property
    def where(self) -> str:
        return self.file + self.place

    def has(self, *keys: str) -> bool:
        return all(key in self.fields for key in keys)

    def read(self, kind: type[T]) -> T:
        """Only what `kind` names is taken, so prompts, answers and API keys go no further."""
        try:
            return msgspec.convert(self.fields, kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(str(error).replace("$.", "").replace("`", "'"), self.where) from None


def records_in(text: str, path: Path) -> list[Record]:
    """One object, several in a row, or a list of them."""
    values = list(_values(text, path))
    records = []
    for line, value in values:
        place = f":{line}" if len(values) > 1 else ""
        entries = enumerate(value, 1) if isinstance(value, list) else [(0, value)]
        for number, entry in entries:
            fields = entry if isinstance(entry, dict) else {}
            records.append(
                Record(fields, str(path), place + (f": entry {number}" if number else ""))
            )
    return records


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    # Not msgspec's decoder, because the tools write a bare Infinity.
    decode = json.JSONDecoder().raw_decode
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"the JSON is cut short or damaged ({error.msg}: column {error.colno})"
            raise InputError(cause, f"{path}:{error.lineno}") from None
        except (ValueError, RecursionError):
            cause = "the JSON has a number too long or a nesting too deep to read"
            raise InputError(cause, f"{path}:{line}") from None
        yield line, value
