"""Mooncake JSONL: a timestamp, two lengths and block ids for each request."""

from typing import Final

from msgspec import MsgspecError

from kvsim.scenario.errors import InputError
from kvsim.traces.blocks import BlockSizes, match_blocks
from kvsim.traces.formats.mooncake_rows import Row, decode_loose_row, decode_row
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.sources import Source
from kvsim.traces.trace import Trace
from kvsim.traces.turns import Turns

USUAL_BLOCK_SIZE: Final = 512


def recognises(source: Source) -> bool:
    return "hash_ids" in source.json_keys()


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._workload = intake.workload
        self._unit_ps: int = PS_PER_UNIT[intake.workload.time_unit or "ms"]
        self._sizes = BlockSizes(intake.workload.block_size)
        self._ids: list[list[int]] = []
        self._scripted: set[int] = set()  # rows whose answer has ids
        self._name = ""
        self._line = 0

    def read(self, source: Source) -> None:
        self._name, self._line = source.name, 0
        while line := source.line():
            self._line += 1
            try:
                row = decode_row(line)
            except MsgspecError:
                if line.isspace():
                    continue
                row = decode_loose_row(line, f"{self._name}:{self._line}")
            self._add(row)

    def compile(self) -> Trace:
        intake = self._intake
        self._check_unit()
        requests = intake.in_order()
        block_size = self._block_size()
        ids: list[list[int]] = []
        tokens: list[int] = []
        scripted: set[int] = set()
        for request in requests:
            ids.append(self._ids[request.index])
            tokens.append(request.input_tokens)
            if self._scripted and request.index in self._scripted:
                scripted.add(len(tokens) - 1)
                tokens[-1] += request.output_tokens
        forks = match_blocks(ids, tokens, block_size)
        ids.clear()
        self._ids.clear()

        notes = intake.notes
        turns = Turns(requests, forks, block_size)
        turns.name_sessions()
        evidence = f"{turns.grew_by_answer:,} of {turns.extended:,} follow-ups grew by the answer"
        reuse = self._workload.reuse_outputs
        if reuse or (reuse is None and turns.answers_return()):
            forks = turns.with_answers(scripted)
            notes.append(f"Answers return in the next prompt: {evidence} (workload.reuse_outputs).")
        elif reuse is None and turns.extended:
            notes.append(f"Answers are not reused: only {evidence} (workload.reuse_outputs).")
        return intake.trace(forks)

    def _add(self, row: Row) -> None:
        intake = self._intake
        arrival_ps = to_ps(row.timestamp, self._unit_ps)
        request = intake.add(arrival_ps, row.input_length, row.output_length)
        request.max_tokens = row.max_tokens or 0
        request.priority = row.priority or 0
        if row.cache_salt is not None:
            request.salt = intake.salts.number(row.cache_salt)
        if row.session_id is not None:
            intake.set_session(request, row.session_id)
        if row.tenant is not None:
            request.tenant = intake.tenants.number(row.tenant)
        if row.task is not None:
            request.task = intake.tasks.number(row.task)
        if row.replica is not None:
            request.replica = row.replica

        ids, sizes = row.hash_ids, self._sizes
        if not sizes.narrow(request.input_tokens, len(ids)):
            cause = f"{len(ids):,} hash_ids do not fit an input_length of {request.input_tokens:,}"
            if self._workload.block_size:
                cause += f" with workload.block_size {sizes.low}"
            elif request.index and ids:
                cause += f" at the block size of the rows before ({self._range()})"
            raise self._error(cause + "; each block has one id, the last partial one too")
        answer_ids = row.output_hash_ids
        if answer_ids:
            if len(answer_ids) != request.output_tokens or not sizes.fix(1):
                raise self._error("output_hash_ids needs one id for each prompt and output token")
            ids = ids + answer_ids
            self._scripted.add(request.index)
        self._ids.append(ids)

    def _check_unit(self) -> None:
        first = self._intake.first_ps() // self._unit_ps
        if self._workload.time_unit is None and (10**9 <= first < 3 * 10**9 or first >= 10**14):
            cause = f"timestamps from {first} look like Unix time in another unit than milliseconds"
            raise InputError(f"{cause}; set workload.time_unit to s, ms, us or ns", self._name)

    def _block_size(self) -> int:
        sizes = self._sizes
        size = USUAL_BLOCK_SIZE if sizes.low <= USUAL_BLOCK_SIZE <= sizes.high else sizes.settled()
        if size is None:
            cause = f"one id could cover {self._range()} tokens; set workload.block_size"
            raise InputError(cause, self._name)
        return size

    def _range(self) -> str:
        low, high = self._sizes.low, self._sizes.high
        return str(low) if low == high else f"{low} to {high}"

    def _error(self, cause: str) -> InputError:
        return InputError(cause, f"{self._name}:{self._line}")
