"""The rows of a Mooncake JSONL file, checked one at a time."""

from typing import Annotated

import msgspec
from msgspec import Meta

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS


class Row(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    timestamp: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, le=1e19)]
    input_length: Annotated[int, Meta(ge=1, le=MAX_TOKENS)]
    output_length: Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
    hash_ids: list[int]
    output_hash_ids: list[int] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=MAX_TOKENS)] | None = None
    priority: int | None = None
    cache_salt: str | int | None = None
    session_id: str | int | None = None
    tenant: str | int | None = None
    task: str | int | None = None
    replica: Annotated[int, Meta(ge=0)] | None = None


decode_row = msgspec.json.Decoder(Row, strict=False).decode

# Formats that have Mooncake's four keys, but mean something else by them.
_OTHER_FORMATS = {
    "parent_chat_id": "a Qwen Bailian trace",
    "block_tokens": "a trace with blocks of varying length",
    "delay": "a trace with delays between turns",
    "wait_for": "a trace with dependencies between requests",
}


def decode_loose_row(line: bytes, where: str) -> Row:
    """Read a row that has other keys besides ours, or ours in another letter case."""
    try:
        fields = msgspec.json.decode(line.decode(), type=dict[str, object])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"expected one JSON object on each line ({error})", where) from None
    fields = {name.strip().lower().replace(" ", "_"): value for name, value in fields.items()}
    for name, what in _OTHER_FORMATS.items():
        if name in fields:
            raise InputError(f"'{name}' marks {what}, which cannot be read yet", where)
    known = {name: fields[name] for name in Row.__struct_fields__ if name in fields}
    try:
        return msgspec.convert(known, Row, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "").replace("`", "'"), where) from None
