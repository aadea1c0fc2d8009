"""Files with a JSON object on each line, checked against a type one row at a time."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS
from kvsim.traces.blocks import id_text
from kvsim.traces.sources import Source

Time = Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, le=1e19)]
Length = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]

_END_TO_COMMA = bytes.maketrans(b"]", b",")
_decode_ids = msgspec.json.Decoder(list[int] | None, strict=False).decode
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class JsonRows:
    """Keys may be in any letter case, or have another name in `aliases`; others are dropped.

    The type should forbid unknown fields, which sends such rows the slower way.
    """

    def __init__(self, row: type[msgspec.Struct], aliases: Mapping[str, str] | None = None) -> None:
        self._decode = msgspec.json.Decoder(row, strict=False).decode
        self._fields = set(row.__struct_encode_fields__)
        self._aliases = aliases or {}
        self._name = ""
        self._line = 0

    def of(self, source: Source) -> Iterator[Any]:
        self._name, self._line = source.name, 0
        decode = self._decode
        while line := source.line():
            self._line += 1
            try:
                row = decode(line)
            except (msgspec.MsgspecError, RecursionError):
                if line.isspace():
                    continue
                row = self._loosely(line)
            yield row

    def error(self, cause: str) -> InputError:
        """About the latest row."""
        return InputError(cause, f"{self._name}:{self._line}")

    def _loosely(self, line: bytes) -> Any:
        try:
            fields = _decode_fields(line.decode())
        except (msgspec.MsgspecError, RecursionError) as error:
            raise self.error(f"expected one JSON object on each line ({error})") from None
        named = {name.strip().lower().replace(" ", "_"): value for name, value in fields.items()}
        for alias, name in self._aliases.items():
            if alias in named:
                named.setdefault(name, named[alias])
        known = {name: value for name, value in named.items() if name in self._fields}
        try:
            return self._decode(msgspec.json.encode(known))
        except (msgspec.MsgspecError, RecursionError) as error:
            raise self.error(plainly(error)) from None


def ids_of(raw: Raw) -> bytes | None:
    """The text of a JSON list of ids, which may be absent or null; None if it is anything else."""
    text = bytes(raw)
    if text.translate(None, b"0123456789,- ") == b"[]":
        text = text.translate(_END_TO_COMMA, b"[ ")
        return b"" if text == b"," else text
    try:
        return id_text(_decode_ids(text or b"null") or [])
    except msgspec.MsgspecError:
        return None


def plainly(error: Exception) -> str:
    return str(error).replace("$.", "").replace("`", "'")
