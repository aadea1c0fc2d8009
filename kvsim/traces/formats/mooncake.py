"""Mooncake JSONL and its dialects: a timestamp, two lengths and block ids for each request."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.traces.blocks import id_text, match_chunks
from kvsim.traces.formats.mooncake_rows import Row, fault, mooncake_rows
from kvsim.traces.formats.mooncake_sessions import UNTIMED, Sessions
from kvsim.traces.id_rows import NOT_IDS, IdRows
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.json_rows import ids_of
from kvsim.traces.sources import Source
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks
from kvsim.traces.turns import link_turns

USUAL_BLOCK_SIZE: Final = 512
_UNIX_NS: Final = 10**18


def recognises(source: Source) -> bool:
    start = source.head[:4096]
    if start.lstrip().startswith(b"[") or b'"requests"' in start:
        return False
    keys = source.json_keys()
    if "hash_ids" in keys:
        return "parent_chat_id" not in keys and "sys_prompt" not in keys
    # Rows without ids are a table of lengths, unless they can only be a load generator's.
    has_delays = "delay" in keys or "delay_ms" in keys
    has_turns = "session_id" in keys and "timestamp" not in keys
    only_ours = keys <= set(Row.__struct_fields__)
    return "input_length" in keys and (has_delays or (has_turns and only_ours))


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._unit_ps: int = PS_PER_UNIT[intake.workload.time_unit or "ms"]
        self._rows = mooncake_rows()
        self._ids = IdRows(intake, USUAL_BLOCK_SIZE)
        self._block_tokens: list[list[int]] = []  # by row, if the trace has them
        self._timed = False  # whether sessions begin with a timestamp
        self._name = ""

    def read(self, source: Source) -> None:
        self._name = source.name
        self._ids.begin_file(source.name)
        for row in self._rows.of(source):
            self._add(row)

    def compile(self) -> Trace:
        intake, ids = self._intake, self._ids
        intake.first_ps()  # there must be requests
        ids.separate_files()
        ids.note_missing()
        has_ids = any(ids.ids)
        block_size = 1 if self._block_tokens else ids.block_size()
        sessions = Sessions(intake, ids.ids, block_size)
        increments = sessions.are_increments()
        sessions.set_times()
        self._check_unit()

        requests = intake.in_order()
        if self._block_tokens:
            forks = self._match_chunks(requests)
        else:
            forks = ids.forks(requests, block_size)
        if increments:
            forks = sessions.add_history(forks)
        else:
            scripted: set[int] = set()
            if ids.scripted:
                scripted = {at for at, each in enumerate(requests) if each.index in ids.scripted}
            forks = sessions.continue_without_ids(link_turns(intake, forks, block_size, scripted))
        trace = intake.trace(forks)
        trace.sharing = "recorded" if has_ids else "assumed"
        trace.block_size = block_size if has_ids else 1
        return trace

    def _add(self, row: Row) -> None:
        intake = self._intake
        input_tokens, output_tokens = row.input_length, row.output_length
        refused = row.wait_for or row.tool_wait_ms or row.parent_chat_id is not None
        if refused or input_tokens is None or output_tokens is None:
            raise self._rows.error(fault(row))
        time, session = row.timestamp, row.session_id
        arrival_ps = UNTIMED if time is None else to_ps(time, self._unit_ps)
        request = intake.add(arrival_ps, input_tokens, output_tokens)
        if request.index == 0:
            self._timed = time is not None
        elif self._timed and time is None and str(session) not in intake.sessions.numbers:
            raise self._rows.error("has no 'timestamp', and follows no turn of its session")
        elif time is not None and not self._timed:
            raise self._rows.error("has a 'timestamp', but the trace's first row has none")
        if session is not None:
            intake.set_session(request, session)
        self._describe(request, row)
        if cause := self._add_ids(request, row):
            if time is not None and time >= _UNIX_NS:
                cause += ". In a GMI trace ids cover unstated lengths, so it cannot be read"
            raise self._rows.error(cause)

    def _describe(self, request: Request, row: Row) -> None:
        intake = self._intake
        request.max_tokens = row.max_tokens or 0
        request.priority = row.priority or 0
        if row.cache_salt is not None:
            request.salt = intake.salts.number(row.cache_salt)
        if row.adapter is not None:
            request.adapter = intake.adapters.number(row.adapter)
        if row.tenant is not None:
            request.tenant = intake.tenants.number(row.tenant)
        if row.task is not None:
            request.task = intake.tasks.number(row.task)
        if row.user is not None:
            request.user = intake.users.number(row.user)
        if row.model is not None:
            request.model = intake.models.number(row.model)
        if row.replica is not None:
            request.replica = row.replica
        if row.cached_tokens is not None:
            request.reported_cached_tokens = row.cached_tokens
        if row.delay is not None:
            request.think_ps = to_ps(row.delay, self._unit_ps)

    def _add_ids(self, request: Request, row: Row) -> str:
        """Returns what is wrong with them, if anything."""
        rows, ids = self._ids, ids_of(row.hash_ids)
        if ids is None:
            return f"'hash_ids': {NOT_IDS}"
        lengths = row.block_tokens
        if lengths is not None or self._block_tokens:
            if lengths is None or len(self._block_tokens) != request.index:
                return "'block_tokens' must be on every row or on none"
            if len(lengths) != ids.count(b",") or sum(lengths) > request.input_tokens:
                return "'block_tokens' needs a length for each id, within the input_length"
            self._block_tokens.append(lengths)
            rows.ids.append(ids)
            return ""
        if row.block_size is not None and (cause := rows.fix_block_size(row.block_size)):
            return cause
        if cause := rows.add(request, ids):
            return cause
        answer_ids = row.output_hash_ids
        if answer_ids:
            if not ids or len(answer_ids) != request.output_tokens or not rows.sizes.fix(1):
                return "output_hash_ids needs one id for each prompt and output token"
            rows.ids[-1] += id_text(answer_ids)
            rows.scripted.add(request.index)
        return ""

    def _match_chunks(self, requests: list[Request]) -> Forks:
        ids = [self._ids.ids[request.index] for request in requests]
        return match_chunks(ids, [self._block_tokens[request.index] for request in requests])

    def _check_unit(self) -> None:
        first = self._intake.first_ps() // self._unit_ps
        is_odd = 10**9 <= first < 3 * 10**9 or first >= 10**14
        if is_odd and self._intake.workload.time_unit is None:
            cause = f"timestamps from {first} look like Unix time in another unit than milliseconds"
            raise InputError(f"{cause}; set workload.time_unit to s, ms, us or ns", self._name)
