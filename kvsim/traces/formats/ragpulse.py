"""RAGPulse: prompts as lists of chunks, whose lengths are in five tables beside the trace."""

from pathlib import Path

from msgspec import Struct

from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Tokens
from kvsim.traces.blocks import id_text, match_chunks
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.json_rows import JsonRows, Length, Time
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.sources import Source, open_source
from kvsim.traces.trace import Request, Trace

# In the order of a prompt: the segment's name and part, and the key of its ids in their table.
_KINDS = (
    ("system prompt", "system", "sys_prompt_id"),
    ("passage", "messages", "passage_id"),
    ("history", "messages", "history_id"),
    ("web search", "messages", "web_search_id"),
    ("user", "messages", "user_input_id"),
)


class Chunks(Struct, forbid_unknown_fields=True):
    sys_prompt: tuple[int, ...] = ()
    passages_ids: tuple[int, ...] = ()
    history: tuple[int, ...] = ()
    web_search: tuple[int, ...] = ()
    user_input: tuple[int, ...] = ()


class Row(Struct, forbid_unknown_fields=True):
    timestamp: Time
    input_length: Tokens
    output_length: Length
    hash_ids: Chunks
    session_id: str | int


class Entry(Struct):
    token_length: Length
    chunk: int


def recognises(source: Source) -> bool:
    return {"hash_ids", "sys_prompt"} <= source.json_keys() or _kind_of_table(source) is not None


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._chunks: list[list[tuple[int, int]]] = []  # each row's, as (kind, id)
        self._lengths: dict[tuple[int, int], int] = {}
        self._names: list[str] = []  # each row's file
        self._folders: list[Path] = []

    def read(self, source: Source) -> None:
        if self._read_table(source):
            return
        intake = self._intake
        unit_ps = PS_PER_UNIT[intake.workload.time_unit or "s"]
        for row in JsonRows(Row).of(source):
            request = intake.add(to_ps(row.timestamp, unit_ps), row.input_length, row.output_length)
            intake.set_session(request, row.session_id)
            lists = enumerate(getattr(row.hash_ids, name) for name in Chunks.__struct_fields__)
            self._chunks.append([(kind, each) for kind, ids in lists for each in ids])
            self._names.append(source.name)
        if source.path is not None and source.path.parent not in self._folders:
            self._folders.append(source.path.parent)

    def compile(self) -> Trace:
        requests = self._intake.in_order()
        if not self._lengths:
            self._read_siblings()
        chunks = [self._known_chunks(request) for request in requests]
        forks = match_chunks(
            [id_text([each * len(_KINDS) + kind for kind, each in own]) for own in chunks],
            [[self._lengths[chunk] for chunk in own] for own in chunks],
        )
        if self._intake.workload.reuse_outputs:
            cause = "does not apply to RAGPulse, whose history follows the changing passages"
            raise InputError(cause, key="workload.reuse_outputs")
        trace = self._intake.trace(forks)
        trace.segments = [Segment(name, part) for name, part, _ in _KINDS]
        trace.segments.append(Segment("template", "messages"))
        self._set_marks(requests, chunks)
        return trace

    def _read_table(self, source: Source) -> bool:
        kind = _kind_of_table(source)
        if kind is None:
            return False
        rows = JsonRows(Entry, {_KINDS[kind][2]: "chunk"})
        for entry in rows.of(source):
            length = self._lengths.setdefault((kind, entry.chunk), entry.token_length)
            if length != entry.token_length:
                raise rows.error(f"chunk {entry.chunk} already has a length of {length}")
        return True

    def _read_siblings(self) -> None:
        for folder in self._folders:
            for path in sorted(folder.glob("[1-5]_*.jsonl*")):
                with open_source(path) as source:
                    self._read_table(source)

    def _known_chunks(self, request: Request) -> list[tuple[int, int]]:
        """But for empty ones."""
        chunks, where = self._chunks[request.index], self._names[request.index]
        for kind, each in chunks:
            if (kind, each) not in self._lengths:
                cause = f"no table has the length of {_KINDS[kind][2]} {each}"
                raise InputError(f"{cause}; keep the files 1_* to 5_* beside the trace", where)
        if sum(self._lengths[chunk] for chunk in chunks) > request.input_tokens:
            cause = f"the chunks of request {request.index} are longer than its input_length"
            raise InputError(cause, where)
        return [chunk for chunk in chunks if self._lengths[chunk]]

    def _set_marks(self, requests: list[Request], chunks: list[list[tuple[int, int]]]) -> None:
        """The few tokens that no chunk covers come last, and are not shared."""
        marks: dict[tuple[Mark | None, tuple[int, int]], Mark] = {}
        for request, own in zip(requests, chunks, strict=True):
            mark, end = None, 0
            for chunk in own:
                end += self._lengths[chunk]
                mark = marks.setdefault((mark, chunk), Mark(mark, end, chunk[0]))
            if end < request.input_tokens:
                mark = Mark(mark, request.input_tokens, len(_KINDS))
            request.last_mark = mark


def _kind_of_table(source: Source) -> int | None:
    keys = source.json_keys()
    kinds = (kind for kind, (_, _, key) in enumerate(_KINDS) if {key, "token_length"} <= keys)
    return next(kinds, None)
