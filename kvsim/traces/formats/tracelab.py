"""TraceLab: a row for each model call of a coding agent, with lengths and timed events."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from kvsim.scenario.fields import TokensOrZero
from kvsim.traces.intake import Intake
from kvsim.traces.json_rows import JsonRows
from kvsim.traces.lengths import assumed_trace, set_think_times
from kvsim.traces.sources import Source
from kvsim.traces.tables.dates import since_epoch_ps
from kvsim.traces.trace import Trace

_INPUTS = ("user_message", "tool_result")
_OUTPUTS = ("reasoning", "text", "tool_call")


class _Event(msgspec.Struct, gc=False):
    event_type: str
    timestamp: datetime | None = None


class _Round(msgspec.Struct, gc=False):
    session_id: Annotated[str, Meta(min_length=1)]
    input_tokens_total: TokensOrZero | None
    output_tokens: TokensOrZero | None
    timing_events: list[_Event]
    prefix_tokens: TokensOrZero | None = None  # the provider's hits
    reasoning_output_tokens: TokensOrZero | None = None
    provider: str | None = None
    model: str | None = None
    user: str | None = None


def recognises(source: Source) -> bool:
    return {"input_tokens_total", "timing_events"} <= source.json_keys()


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._durations_ps: dict[int, int] = {}
        self._rows = JsonRows(_Round)
        self._unusable = 0
        self._late = 0

    def read(self, source: Source) -> None:
        for row in self._rows.of(source):
            self._add(row)

    def compile(self) -> Trace:
        intake = self._intake
        set_think_times(intake.in_order(), self._durations_ps)
        if self._unusable:
            intake.notes.append(f"{self._unusable:,} rounds with no prompt or time are left out.")
        if self._late:
            intake.notes.append(
                f"{self._late:,} rounds have no input event, and arrive at their first event."
            )
        return assumed_trace(intake)

    def _add(self, row: _Round) -> None:
        intake = self._intake
        events = [
            (since_epoch_ps(event.timestamp), event.event_type)
            for event in row.timing_events
            if event.timestamp is not None
        ]
        if not events or not row.input_tokens_total:
            self._unusable += 1
            return
        outputs = [time_ps for time_ps, kind in events if kind in _OUTPUTS]
        first_output_ps = min(outputs, default=max(events)[0])
        inputs = [at_ps for at_ps, kind in events if kind in _INPUTS and at_ps <= first_output_ps]
        self._late += not inputs
        arrival_ps = max(inputs, default=min(events)[0])

        request = intake.add(arrival_ps, row.input_tokens_total, row.output_tokens or 0)
        intake.set_session(request, row.session_id)
        request.model = intake.models.number(row.model or "")
        request.task = intake.tasks.number(row.provider or "")
        request.user = intake.users.number(row.user or "")
        request.reasoning_tokens = min(row.reasoning_output_tokens or 0, request.output_tokens)
        if row.prefix_tokens is not None:
            request.reported_cached_tokens = row.prefix_tokens
        if outputs:
            self._durations_ps[request.index] = max(outputs) - arrival_ps
