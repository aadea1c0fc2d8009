"""A row of a Mooncake JSONL file, with the keys that its dialects add."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from kvsim.scenario.fields import Tokens
from kvsim.traces.json_rows import JsonRows, Length, Time

Name = str | int | None


class Row(Struct, forbid_unknown_fields=True, gc=False):
    output_length: Length | None = None
    input_length: Tokens | None = None
    timestamp: Time | None = None
    hash_ids: Raw = Raw()
    output_hash_ids: list[int] | None = None
    max_tokens: Tokens | None = None
    priority: int | None = None
    cache_salt: Name = None
    adapter: Name = None
    session_id: Name = None
    tenant: Name = None
    task: Name = None
    user: Name = None
    model: Name = None
    replica: Annotated[int, Meta(ge=0)] | None = None
    cached_tokens: Length | None = None
    delay: Time | None = None
    block_size: Tokens | None = None
    block_tokens: list[Tokens] | None = None
    # These are refused.
    wait_for: list[Name] | None = None
    tool_wait_ms: float | None = None
    parent_chat_id: Name = None


def mooncake_rows() -> JsonRows:
    aliases = {
        "input_tokens": "input_length",
        "output_tokens": "output_length",
        "created_time": "timestamp",
        "delay_ms": "delay",
        "lora": "adapter",
        "lora_name": "adapter",
    }
    return JsonRows(Row, aliases)


def fault(row: Row) -> str:
    """Why a row cannot be used."""
    if row.parent_chat_id is not None:
        return "'parent_chat_id' marks a Qwen Bailian trace; set workload.format to bailian"
    if row.wait_for or row.tool_wait_ms:
        return (
            "dependencies between requests ('wait_for', 'tool_wait_ms') are not modelled;"
            " give the Dynamo request trace that this file was made from"
        )
    if row.input_length is None:
        return "has no 'input_length'; rows of text or messages cannot be mixed with lengths"
    return "has no 'output_length'"
