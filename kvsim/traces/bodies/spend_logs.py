"""LiteLLM's spend logs."""

import re
from collections import Counter
from typing import Final

from kvsim.traces.bodies.calls import PROMPT_FIELDS, Call, read_request, read_response
from kvsim.traces.bodies.flaws import is_cut
from kvsim.traces.bodies.log import ANSWER_CACHE, FAILED, NOT_GENERATION, REPEATED, Log
from kvsim.traces.bodies.rows import csv_rows, json_rows
from kvsim.traces.bodies.values import Json, a_name, an_object, first, unpacked
from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source
from kvsim.traces.tables.delimited import title
from kvsim.traces.trace import Trace
from kvsim.traces.usage import read_usage

_OTHER_CALLS: Final = re.compile(
    "embed|rerank|moderation|image|speech|transcription|video|ocr|search|batch|file|mcp"
)


class SpendLogs(Log):
    def __init__(self, intake: Intake) -> None:
        super().__init__(intake)
        self._seen: set[tuple[str, object]] = set()

    def read(self, source: Source) -> None:
        is_json = source.head.lstrip().startswith((b"{", b"["))
        for where, row in json_rows(source) if is_json else csv_rows(source, "prompt_tokens"):
            self.take({title(name): value for name, value in row.items()}, where)

    def add_row(self, row: Json, where: str) -> None:
        call = Call(where, start=first(row, "starttime", "start_time"))
        call.end = first(row, "endtime", "end_time")
        call.id = a_name(row, "request_id")
        if why := self._why_left_out(call, row):
            self.left_out[why] += 1
            return
        call.model = a_name(row, "model", "model_group")
        call.user = a_name(row, "end_user", "user")
        call.tenant = a_name(row, "team_id")
        call.session = a_name(row, "session_id")
        read_response(call, _object(row, "response"))
        if call.answer is not None and is_cut(call.answer):
            call.answer = None
        call.set_usage(read_usage(_object(_object(row, "metadata"), "usage_object")))
        if call.usage is None:
            call.set_usage(read_usage(row))

        body = _object(row, "proxy_server_request")
        body = _object(body, "body") or body
        if not any(map(body.get, PROMPT_FIELDS)):  # older versions have a column for them
            messages = unpacked(row.get("messages"), "messages")
            body = {"messages": messages} if isinstance(messages, list) else {}
        if any(map(body.get, PROMPT_FIELDS)):
            self.set_prompt(call, read_request(call, body))
        self.calls.append(call)

    def compile(self) -> Trace:
        """LiteLLM makes up a session for each call that names none."""
        counts = Counter(call.session for call in self.calls)
        for call in self.calls:
            if counts[call.session] == 1:
                call.session = ""
        return super().compile()

    def _why_left_out(self, call: Call, row: Json) -> str:
        if call.id and (call.id, call.start) in self._seen:
            return REPEATED
        self._seen.add((call.id, call.start))
        if a_name(row, "status").lower() in ("failure", "failed", "error"):
            return FAILED
        if _OTHER_CALLS.search(a_name(row, "call_type").lower()):
            return NOT_GENERATION
        return ANSWER_CACHE if a_name(row, "cache_hit").lower() in ("true", "t", "1") else ""


def _object(fields: Json, name: str) -> Json:
    return an_object(unpacked(fields.get(name), name), name)
