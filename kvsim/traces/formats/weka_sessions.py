"""A session of a WEKA trace, and its threads: the main one and each sub-agent's."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Seconds, Tokens
from kvsim.traces.json_rows import Length, plainly
from kvsim.traces.sources import MAX_LINE_BYTES, Source

MAIN = "main"


class Entry(Struct, gc=False):
    """A request, or a sub-agent with requests of its own."""

    t: Seconds
    type: str = "n"
    model: str = ""
    input_tokens: Length | None = field(default=None, name="in")
    output_tokens: Length | None = field(default=None, name="out")
    hash_ids: Raw = Raw()
    api_time: float | None = None
    think_time: float | None = None
    subagent_type: str | None = None
    tool_tokens: Length | None = None
    system_tokens: Length | None = None
    requests: "list[Entry] | None" = None


class Session(Struct):
    block_size: Tokens
    requests: list[Entry]
    hash_id_scope: str | None = None
    tool_tokens: Length | None = None
    system_tokens: Length | None = None


class Thread(NamedTuple):
    task: str
    start_s: float  # what its requests' times count from, within the session
    prefix_tokens: int  # its tools and system prompt
    requests: list[Entry]


_decode = msgspec.json.Decoder(Session, strict=False).decode


def sessions_of(source: Source) -> Iterator[tuple[str, Session]]:
    """Each with where it is: a line, or a whole file if the first line leaves it open."""
    number = 0
    while text := source.line():
        number += 1
        if text.isspace():
            continue
        where = f"{source.name}:{number}"
        if not text[-100:].rstrip().endswith(b"}"):
            text += source.stream.read(MAX_LINE_BYTES)
        try:
            yield where, _decode(text)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"expected a WEKA session: {plainly(error)}", where) from None


def threads_of(session: Session) -> list[Thread]:
    threads = []
    waiting: list[tuple[str, float, Session | Entry]] = [(MAIN, 0.0, session)]
    for task, start_s, holder in waiting:
        requests = []
        for entry in holder.requests or []:
            if entry.type == "subagent":
                inner_s = _inner_start_s(entry, start_s)
                waiting.append((entry.subagent_type or "subagent", inner_s, entry))
            else:
                requests.append(entry)
        prefix_tokens = (holder.tool_tokens or 0) + (holder.system_tokens or 0)
        threads.append(Thread(task, start_s, prefix_tokens, requests))
    return threads


def without_doubles(requests: list[Entry]) -> list[Entry]:
    """Old files record most turns twice, streamed and plain. A few such pairs are real retries."""
    kept: list[Entry] = []
    single = None
    for entry in requests:
        if single is not None and _is_double(single, entry):
            single.output_tokens = max(single.output_tokens or 0, entry.output_tokens or 0)
            single = None
        else:
            kept.append(single := entry)
    return kept if 4 * len(kept) <= 3 * len(requests) else requests


def _is_double(one: Entry, other: Entry) -> bool:
    return (
        {one.type, other.type} == {"s", "n"}
        and (one.model, one.input_tokens) == (other.model, other.input_tokens)
        and one.hash_ids == other.hash_ids
    )


def _inner_start_s(agent: Entry, outer_s: float) -> float:
    """Inner times count from the sub-agent's start if the first is before it, else as its own does.

    Requests are timed in whole seconds, so one may seem to come just before its sub-agent.
    """
    first_s = min((entry.t for entry in agent.requests or []), default=0)
    return outer_s + agent.t if first_s == 0 or first_s <= agent.t - 1 else outer_s
