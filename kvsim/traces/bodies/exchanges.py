"""Request bodies, alone or with their responses; batch files; and AIPerf's rows with text."""

import re
from typing import Any, Final
from urllib.parse import unquote

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import from_s
from kvsim.traces.bodies.calls import PROMPT_FIELDS, Call, read_request, read_response
from kvsim.traces.bodies.log import FAILED, NOT_GENERATION, Log
from kvsim.traces.bodies.messages import Message
from kvsim.traces.bodies.values import Json, a_count, a_name, an_object, first, unpacked
from kvsim.traces.intake import Intake
from kvsim.traces.trace import Trace
from kvsim.traces.usage import read_usage

_TIMES: Final = ("timestamp", "time", "ts", "start_time", "startTime", "created_at", "created")
_USAGES: Final = {"usage", "usageMetadata"}
_BEDROCK_MODEL: Final = re.compile(r"/model/([^/]+)/(?:converse|invoke)")
_OTHER_ENDPOINTS: Final = ("embedding", "moderation", "rerank", "count_tokens", "/images", "/audio")


class Exchanges(Log):
    def __init__(self, intake: Intake) -> None:
        super().__init__(intake)
        self._batched: dict[str, Call | None] = {}  # by custom_id
        self._results: dict[str, Call] = {}

    def add_row(self, row: Json, where: str) -> None:
        call = Call(where)
        body = first(row, "request", "request_body", "body", "payload", "params")
        body = an_object(unpacked(body, "request"), "request") or row
        body = an_object(unpacked(body.get("body"), "body"), "body") or body
        if "text_input" in row:
            body = {**row, "messages": [{"role": "user", "content": row["text_input"]}]}
        batch_id = a_name(row, "custom_id")
        has_prompt = any(body.get(name) is not None for name in PROMPT_FIELDS)
        if batch_id in (self._batched if has_prompt else self._results):
            raise InputError("its custom_id was used before")
        endpoint = a_name(row, "url", "path", "endpoint")
        is_other = "embed" in a_name(body, "model") or any(e in endpoint for e in _OTHER_ENDPOINTS)
        if batch_id and not has_prompt:
            self._results[batch_id] = call
            call.flaw = "" if self._read_outcome(call, row) else FAILED
            return
        if batch_id:
            self._batched[batch_id] = None if is_other else call
        if is_other or not self._read_outcome(call, row):
            self.left_out[NOT_GENERATION if is_other else FAILED] += 1
            return
        self._read_labels(call, row)
        if match := _BEDROCK_MODEL.search(endpoint):
            call.model = unquote(match[1])
        if not has_prompt and call.usage is not None:
            self.add_response(call)
            return
        self.set_prompt(call, read_request(call, body))
        if "text_input" in row:  # AIPerf puts a session's earlier turns before it
            call.conversation = call.session
        self.calls.append(call)

    def compile(self) -> Trace:
        failed = set()
        for batch_id, result in self._results.items():
            if batch_id not in self._batched:
                cause = "is a batch result with no request of its custom_id; give both files"
                raise InputError(cause, result.where)
            if (call := self._batched[batch_id]) is not None:
                call.answer = result.answer
                call.set_usage(result.usage)
                if result.flaw:
                    failed.add(call)
                    self.left_out[FAILED] += 1
        self.calls = [call for call in self.calls if call not in failed]
        return super().compile()

    def _read_outcome(self, call: Call, row: Json) -> bool:
        """Whether it succeeded."""
        outer = _response(first(row, "response", "response_body", "result"), call)
        if not outer and not any(map(row.get, PROMPT_FIELDS)) and row.keys() & _USAGES:
            outer = row  # a response that stands alone
        response = _response(first(outer, "body", "message"), call) or outer
        if any(map(_has_failed, (row, outer, response))):
            return False
        answer = call.answer
        read_response(call, response)
        call.answer = answer or call.answer
        if call.usage is None:
            call.set_usage(read_usage(an_object(row.get("usage"), "usage") or row))
        call.start = first(response, "created", "created_at", "createTime")
        return True

    def _read_labels(self, call: Call, row: Json) -> None:
        start = first(row, *_TIMES)
        call.start = start if start is not None else call.start or row.get("response_date")
        call.end = first(row, "end_time", "endTime")
        call.session = a_name(row, "session_id", "conversation_id")
        call.user = a_name(row, "user", "user_id")
        call.tenant = a_name(row, "tenant", "team_id", "team")
        if call.output_tokens is None:
            call.output_tokens = a_count(row, "output_length", "output_tokens", "completion_tokens")
        if row.keys() & {"output_length", "text_input", "payload", "delay"}:
            call.time_unit = "ms"
            if (delay_ms := row.get("delay")) is not None:
                if not 0 <= delay_ms <= 1e12:
                    raise InputError("'delay' must be a number of milliseconds from 0")
                call.delay_ps = from_s(delay_ms / 1000)


def _response(value: Any, call: Call) -> Json:
    """A string is JSON, a stream of events, which is not read, or the answer itself."""
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        if not value.startswith(("data:", "event:")):
            call.answer = Message("assistant", value)
        return {}
    return an_object(unpacked(value, "response"), "response")


def _has_failed(fields: Json) -> bool:
    status = a_name(fields, "status_code", "status", "type").lower()
    if status.isdecimal():
        return len(status) == 3 and status >= "400"
    words = ("error", "errored", "failed", "failure", "canceled", "cancelled", "expired")
    return bool(fields.get("error")) or status in words
