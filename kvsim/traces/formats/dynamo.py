"""Dynamo's request trace: events in the order of completion, of which some are requests."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from kvsim.scenario.fields import Milliseconds, Tokens
from kvsim.scenario.units import PS_PER_MS
from kvsim.traces.id_rows import NOT_IDS, IdRows
from kvsim.traces.intake import Intake, to_ps
from kvsim.traces.json_rows import JsonRows, Length, Time, ids_of
from kvsim.traces.sources import Source
from kvsim.traces.trace import Request, Trace
from kvsim.traces.turns import link_turns

SCHEMA = "dynamo.request.trace.v1"
USUAL_BLOCK_SIZE = 16


class Replay(Struct):
    trace_block_size: Tokens
    input_length: Tokens
    input_sequence_hashes: Raw


class Worker(Struct):
    prefill_worker_id: int | None = None
    prefill_dp_rank: Annotated[int, Meta(ge=0)] | None = None
    decode_worker_id: int | None = None
    decode_dp_rank: Annotated[int, Meta(ge=0)] | None = None


class Served(Struct):
    request_id: str | None = None
    request_received_ms: Time | None = None
    output_tokens: Length | None = None
    input_tokens: Length | None = None
    cached_tokens: Length | None = None
    total_time_ms: Milliseconds | None = None
    model: str | None = None
    worker: Worker | None = None
    replay: Replay | None = None


class Context(Struct):
    session_id: str | None = None


class Event(Struct):
    """A file's row wraps it in `event`; the documentation shows it bare."""

    event: "Event | None" = None
    schema: str = SCHEMA
    event_type: str | None = None
    agent_context: Context | None = None
    request: Served | None = None


def recognises(source: Source) -> bool:
    return b'"dynamo.request.trace.' in source.head or "input_sequence_hashes" in source.json_keys()


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._rows = JsonRows(Event)
        self._ids = IdRows(intake, USUAL_BLOCK_SIZE)
        self._request_ids: set[str] = set()
        self._durations_ps: dict[Request, int] = {}
        self._workers: dict[Request, tuple[int, int]] = {}
        self._repeated = 0
        self._unsized = 0

    def read(self, source: Source) -> None:
        self._ids.begin_file(source.name)
        for row in self._rows.of(source):
            event: Event = row.event or row
            if event.schema != SCHEMA or event.event_type is None:
                raise self._rows.error(f"expected an event of the schema {SCHEMA}")
            if event.event_type == "request_end":
                self._add(event.request or Served(), event.agent_context or Context())

    def compile(self) -> Trace:
        intake, ids = self._intake, self._ids
        if intake.workload.id_scope is not None:  # hashes mean the same in every file
            ids.separate_files()
        ids.note_missing()
        if self._repeated:
            intake.notes.append(f"{self._repeated:,} rows repeat a request, and are left out.")
        if self._unsized:
            intake.notes.append(f"{self._unsized:,} requests have no length, and are left out.")
        requests = intake.in_order()
        replicas = {key: number for number, key in enumerate(sorted(set(self._workers.values())))}
        for request, worker in self._workers.items():
            request.replica = replicas[worker]
        self._set_think_times(requests)
        block_size = ids.block_size()
        return intake.trace(link_turns(intake, ids.forks(requests, block_size), block_size, set()))

    def _add(self, served: Served, context: Context) -> None:
        intake, replay = self._intake, served.replay
        if served.request_received_ms is None:
            raise self._rows.error("a request_end event needs 'request.request_received_ms'")
        if served.request_id in self._request_ids:
            self._repeated += 1
            return
        if served.request_id:
            self._request_ids.add(served.request_id)
        input_tokens = replay.input_length if replay else served.input_tokens
        if not input_tokens:
            self._unsized += 1
            return
        arrival_ps = to_ps(served.request_received_ms, PS_PER_MS)
        request = intake.add(arrival_ps, input_tokens, served.output_tokens or 0)
        request.model = intake.models.number(served.model or "")
        if context.session_id:
            intake.set_session(request, context.session_id)
        if served.cached_tokens is not None:
            request.reported_cached_tokens = served.cached_tokens
        if served.total_time_ms is not None:
            self._durations_ps[request] = to_ps(served.total_time_ms, PS_PER_MS)
        worker = served.worker or Worker()
        if worker.prefill_worker_id is not None:  # where the prompt met a cache
            self._workers[request] = (worker.prefill_worker_id, worker.prefill_dp_rank or 0)
        elif worker.decode_worker_id is not None:
            self._workers[request] = (worker.decode_worker_id, worker.decode_dp_rank or 0)

        ids = ids_of(replay.input_sequence_hashes) if replay else b""
        if ids is None:
            raise self._rows.error(f"'input_sequence_hashes': {NOT_IDS}")
        cause = self._ids.fix_block_size(replay.trace_block_size) if replay else ""
        if cause := cause or self._ids.add(request, ids):
            raise self._rows.error(cause.replace("hash_ids", "input_sequence_hashes"))

    def _set_think_times(self, requests: list[Request]) -> None:
        latest: dict[int, Request] = {}
        for request in requests:
            earlier = latest.get(request.session)
            if request.session >= 0 and earlier is not None and earlier in self._durations_ps:
                ended_ps = earlier.arrival_ps + self._durations_ps[earlier]
                request.think_ps = max(0, request.arrival_ps - ended_ps)
            latest[request.session] = request
