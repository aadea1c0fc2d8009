"""Mooncake JSONL: a timestamp, two lengths and block ids for each request."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Final

from msgspec import MsgspecError

from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Workload
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.blocks import BlockSizes, match_blocks
from kvsim.traces.rows import Row, decode_loose_row, decode_row, open_text
from kvsim.traces.trace import Request, Trace
from kvsim.traces.turns import Turns

MAX_LINE_CHARACTERS: Final = 64 * 1024 * 1024
MAX_SPAN_S: Final = 10**9
USUAL_BLOCK_SIZE: Final = 512
_PS_PER_UNIT: Final = {"s": 10**12, "ms": 10**9, "us": 10**6, "ns": 10**3}


def read_mooncake(path: Path, workload: Workload, on_rows: Callable[[int], None]) -> Trace:
    reader = _Reader(path, workload)
    with open_text(path) as file:
        reader.read(file, on_rows)
    return reader.compile()


class _Reader:
    def __init__(self, path: Path, workload: Workload) -> None:
        self._path = path
        self._workload = workload
        self._unit_ps: int = _PS_PER_UNIT[workload.time_unit or "ms"]
        self._sizes = BlockSizes(workload.block_size)
        self._requests: list[Request] = []
        self._ids: list[list[int]] = []
        self._scripted: set[int] = set()  # rows whose answer has ids
        self._salts: dict[str, int] = {"": 0}
        self._tenants: dict[str, int] = {"": 0}
        self._tasks: dict[str, int] = {"": 0}
        self._sessions: dict[str, int] = {}
        self._empty_answers = 0
        self._in_order = True
        self._line = 0

    def read(self, file: IO[str], on_rows: Callable[[int], None]) -> None:
        readline = file.readline
        while True:
            line = readline(MAX_LINE_CHARACTERS)
            if not line:
                return
            self._line += 1
            if len(line) == MAX_LINE_CHARACTERS:
                raise self._error(f"the line is over {MAX_LINE_CHARACTERS:,} characters")
            try:
                row = decode_row(line)
            except MsgspecError:
                if line.isspace():
                    continue
                row = decode_loose_row(line, f"{self._path}:{self._line}")
            self._add(row)
            if self._line % 20_000 == 0:
                on_rows(len(self._requests))

    def compile(self) -> Trace:
        requests = self._requests
        if not requests:
            raise InputError("holds no requests", self._path)
        if not self._in_order:
            requests.sort(key=lambda request: request.arrival_ps)
        origin_ps = self._origin_ps()
        block_size = self._block_size()
        ids: list[list[int]] = []
        tokens: list[int] = []
        scripted: set[int] = set()
        for request in requests:
            request.arrival_ps -= origin_ps
            ids.append(self._ids[request.index])
            tokens.append(request.input_tokens)
            if self._scripted and request.index in self._scripted:
                scripted.add(len(tokens) - 1)
                tokens[-1] += request.output_tokens
        forks = match_blocks(ids, tokens, block_size)
        ids.clear()
        self._ids.clear()

        notes = []
        turns = Turns(requests, forks, block_size)
        turns.name_sessions()
        evidence = f"{turns.grew_by_answer:,} of {turns.extended:,} follow-ups grew by the answer"
        reuse = self._workload.reuse_outputs
        if reuse or (reuse is None and turns.answers_return()):
            forks = turns.with_answers(scripted)
            notes.append(f"Answers return in the next prompt: {evidence} (workload.reuse_outputs).")
        elif reuse is None and turns.extended:
            notes.append(f"Answers are not reused: only {evidence} (workload.reuse_outputs).")
        if self._empty_answers:
            notes.append(f"{self._empty_answers:,} requests with no output generate one token.")
        trace = Trace(requests, forks)
        trace.origin_ps = origin_ps
        trace.notes = notes
        trace.has_sessions = bool(self._sessions)
        trace.tenants, trace.tasks = list(self._tenants), list(self._tasks)
        return trace

    def _add(self, row: Row) -> None:
        timestamp = row.timestamp
        if isinstance(timestamp, int):
            arrival_ps = timestamp * self._unit_ps
        else:
            whole = int(timestamp)  # taken apart, since Unix times use all of a float's digits
            fraction_ns = round((timestamp - whole) * (self._unit_ps // 1000))
            arrival_ps = whole * self._unit_ps + fraction_ns * 1000
        if self._requests and arrival_ps < self._requests[-1].arrival_ps:
            self._in_order = False
        request = Request(len(self._requests), arrival_ps, row.input_length, row.output_length)
        if request.output_tokens == 0:
            request.output_tokens = 1
            self._empty_answers += 1
        request.max_tokens = row.max_tokens or 0
        request.priority = row.priority or 0
        salt, session, replica = row.cache_salt, row.session_id, row.replica
        if salt is not None:
            request.salt = self._salts.setdefault(str(salt), len(self._salts))
        if session is not None and session != "":
            request.session = self._sessions.setdefault(str(session), len(self._sessions))
            if isinstance(session, int):
                request.session_id = session
        if row.tenant is not None:
            request.tenant = self._tenants.setdefault(str(row.tenant), len(self._tenants))
        if row.task is not None:
            request.task = self._tasks.setdefault(str(row.task), len(self._tasks))
        if replica is not None:
            request.replica = replica

        ids, sizes = row.hash_ids, self._sizes
        if not sizes.narrow(request.input_tokens, len(ids)):
            cause = f"{len(ids):,} hash_ids do not fit an input_length of {request.input_tokens:,}"
            if self._workload.block_size:
                cause += f" with workload.block_size {sizes.low}"
            elif self._requests and ids:
                cause += f" at the block size of the rows before ({self._range()})"
            raise self._error(cause + "; each block has one id, the last partial one too")
        answer_ids = row.output_hash_ids
        if answer_ids:
            if len(answer_ids) != request.output_tokens or not sizes.fix(1):
                raise self._error("output_hash_ids needs one id for each prompt and output token")
            ids = ids + answer_ids
            self._scripted.add(request.index)
        self._requests.append(request)
        self._ids.append(ids)

    def _origin_ps(self) -> int:
        """Unix times count from the first request; others are kept as they are."""
        first_ps, last_ps = self._requests[0].arrival_ps, self._requests[-1].arrival_ps
        first = first_ps // self._unit_ps
        if self._workload.time_unit is None and (10**9 <= first < 3 * 10**9 or first >= 10**14):
            cause = f"timestamps from {first} look like Unix time in another unit than milliseconds"
            raise InputError(f"{cause}; set workload.time_unit to s, ms, us or ns", self._path)
        origin_ps = first_ps if first_ps >= MAX_SPAN_S * PS_PER_S else 0
        if last_ps - origin_ps > MAX_SPAN_S * PS_PER_S:
            cause = f"request {self._requests[-1].index} comes over 30 years after the first"
            raise InputError(f"{cause}; do the timestamps mix clocks or units?", self._path)
        return origin_ps

    def _block_size(self) -> int:
        sizes = self._sizes
        size = USUAL_BLOCK_SIZE if sizes.low <= USUAL_BLOCK_SIZE <= sizes.high else sizes.settled()
        if size is None:
            cause = f"one id could cover {self._range()} tokens; set workload.block_size"
            raise InputError(cause, self._path)
        return size

    def _range(self) -> str:
        low, high = self._sizes.low, self._sizes.high
        return str(low) if low == high else f"{low} to {high}"

    def _error(self, cause: str) -> InputError:
        return InputError(cause, f"{self._path}:{self._line}")
