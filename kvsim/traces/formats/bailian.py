"""Qwen Bailian: Mooncake's keys, with seconds, content ids for 16 tokens, and parent requests."""

from msgspec import Raw, Struct

from kvsim.scenario.fields import Tokens
from kvsim.traces.id_rows import NOT_IDS, IdRows
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.json_rows import JsonRows, Length, Time, ids_of
from kvsim.traces.sources import Source
from kvsim.traces.trace import Trace
from kvsim.traces.turns import link_turns

USUAL_BLOCK_SIZE = 16


class Row(Struct, forbid_unknown_fields=True, gc=False):
    chat_id: int  # names a request, not a session
    parent_chat_id: int  # -1 on a first turn
    timestamp: Time
    input_length: Tokens
    output_length: Length
    hash_ids: Raw
    type: str | None = None
    turn: int | None = None


def recognises(source: Source) -> bool:
    return {"hash_ids", "parent_chat_id"} <= source.json_keys()


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._ids = IdRows(intake, USUAL_BLOCK_SIZE)
        self._chats: list[tuple[int, int]] = []  # each row's own and its parent's

    def read(self, source: Source) -> None:
        intake, rows = self._intake, JsonRows(Row)
        unit_ps = PS_PER_UNIT[intake.workload.time_unit or "s"]
        self._ids.begin_file(source.name)
        for row in rows.of(source):
            request = intake.add(to_ps(row.timestamp, unit_ps), row.input_length, row.output_length)
            request.task = intake.tasks.number(row.type or "")
            self._chats.append((row.chat_id, row.parent_chat_id))
            ids = ids_of(row.hash_ids)
            if cause := f"'hash_ids': {NOT_IDS}" if ids is None else self._ids.add(request, ids):
                raise rows.error(cause)

    def compile(self) -> Trace:
        intake, ids = self._intake, self._ids
        scopes = ids.files() if ids.separate_files() else [range(len(self._chats))]
        for scope, rows in enumerate(scopes):
            self._name_sessions(scope, rows)
        ids.note_missing()
        block_size = ids.block_size()
        forks = ids.forks(intake.in_order(), block_size)
        return intake.trace(link_turns(intake, forks, block_size, set()))

    def _name_sessions(self, scope: int, rows: range) -> None:
        """A session is named after its first request, which a sample may lack."""
        requests = self._intake.requests
        firsts: dict[int, int] = {}
        for row in sorted(rows, key=lambda row: (requests[row].arrival_ps, self._chats[row])):
            chat, parent = self._chats[row]
            firsts[chat] = chat if parent < 0 else firsts.get(parent, parent)
            self._intake.set_session(requests[row], f"{scope}/{firsts[chat]}")
