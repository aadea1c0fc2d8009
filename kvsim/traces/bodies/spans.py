"""OpenTelemetry's GenAI spans, as OTLP JSON or one to a row."""

import re
from typing import Any, Final

from kvsim.traces.bodies.calls import Call, set_answer
from kvsim.traces.bodies.log import FAILED, NOT_GENERATION, REPEATED, Log
from kvsim.traces.bodies.messages import Prompt
from kvsim.traces.bodies.values import Json, a_count, a_name, an_object, first, objects, unpacked
from kvsim.traces.intake import Intake
from kvsim.traces.trace import Trace
from kvsim.traces.usage import span_usage

_SUMMING: Final = "sum up or repeat other calls, as an agent's span does"
_OPERATIONS: Final = ("", "chat", "text_completion", "completion", "generate_content", "responses")
_NUMBERED: Final = re.compile(r"gen_ai\.(prompt|completion)\.(\d{1,6})\.(.+)")

_Id = tuple[str, str]  # of the trace and of the span


class Spans(Log):
    def __init__(self, intake: Intake) -> None:
        super().__init__(intake)
        self._parents: dict[_Id, _Id] = {}
        self._ids: dict[Call, _Id] = {}

    def add_row(self, row: Json, where: str) -> None:
        if "resourceSpans" not in row:
            self._add_span(row, where)
        for resource in objects(row.get("resourceSpans"), "resourceSpans"):
            for scope in objects(resource.get("scopeSpans"), "scopeSpans"):
                for span in objects(scope.get("spans"), "spans"):
                    self._add_span(span, where)

    def compile(self) -> Trace:
        """A span with a call somewhere below it is no call of its own."""
        above: set[_Id] = set()
        for span in self._ids.values():
            while span in self._parents and (span := self._parents[span]) not in above:
                above.add(span)
        calls = [call for call in self.calls if self._ids[call] not in above]
        self.left_out[_SUMMING] += len(self.calls) - len(calls)
        self.calls = calls
        return super().compile()

    def _add_span(self, span: Json, where: str) -> None:
        ids = {**an_object(span.get("context"), "context"), **span}
        trace_id = a_name(ids, "traceId", "trace_id")
        own = (trace_id, a_name(ids, "spanId", "span_id"))
        is_repeat = own in self._parents
        if own[1]:
            parent = a_name(ids, "parentSpanId", "parent_span_id", "parent_id")
            self._parents[own] = (trace_id, parent or "root")
        fields = _attributes(unpacked(span.get("attributes"), "attributes")) or span
        call = Call(where, start=first(span, "startTimeUnixNano", "start_time", "startTime"))
        call.start = call.start or first(span, "start_time_unix_nano", "timestamp")
        call.end = first(span, "endTimeUnixNano", "end_time", "endTime", "end_time_unix_nano")
        call.time_unit = "ns" if "startTimeUnixNano" in span else None
        call.model = a_name(fields, "gen_ai.request.model", "gen_ai.response.model")
        call.set_usage(span_usage(fields))
        operation = a_name(fields, "gen_ai.operation.name", "llm.request.type").lower()
        has_content = "gen_ai.input.messages" in fields or "gen_ai.prompt.0.role" in fields
        if not (call.usage or (operation in _OPERATIONS and (call.model or has_content))):
            return
        if is_repeat:
            self.left_out[REPEATED] += 1
        elif operation not in _OPERATIONS:
            self.left_out[NOT_GENERATION if "embed" in operation else _SUMMING] += 1
        elif fields.get("error.type") or _has_failed(span.get("status")):
            self.left_out[FAILED] += 1
        else:
            call.session = a_name(fields, "gen_ai.conversation.id", "session.id")
            call.user = a_name(fields, "user.id", "enduser.id")
            call.max_tokens = a_count(fields, "gen_ai.request.max_tokens") or 0
            if has_content:
                self._read_content(call, fields)
            self._ids[call] = own
            self.calls.append(call)

    def _read_content(self, call: Call, fields: Json) -> None:
        def value(name: str) -> Any:
            return unpacked(fields.get(f"gen_ai.{name}"), f"gen_ai.{name}")

        prompt, reply = Prompt(), Prompt()
        prompt.add_tools(value("tool.definitions"))
        if system := fields.get("gen_ai.system_instructions"):
            is_plain = isinstance(system, str) and not re.match(r"\[\s*\{", system)
            prompt.add("system", system if is_plain else value("system_instructions"))
        prompt.add_items(value("input.messages") or _numbered(fields, "prompt"), "messages")
        reply.add_items(value("output.messages") or _numbered(fields, "completion"), "messages")
        if prompt.messages:
            self.set_prompt(call, prompt)
            set_answer(call, reply)


def _has_failed(status: object) -> bool:
    code = first(status, "code", "status_code") if isinstance(status, dict) else status
    return code == 2 or str(code).upper().endswith("ERROR")


def _attributes(attributes: Any) -> Json:
    if isinstance(attributes, list):
        return {each["key"]: _any_value(each.get("value") or {}) for each in attributes}
    return an_object(attributes, "attributes")


def _any_value(value: Json) -> Any:
    if "arrayValue" in value:
        return [_any_value(each) for each in value["arrayValue"].get("values", [])]
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"].get("values", []))
    return next(iter(value.values()), None)


def _numbered(fields: Json, side: str) -> list[Json]:
    """Older exporters give each field of each message an attribute."""
    messages: dict[int, Json] = {}
    calls: dict[tuple[int, str], Json] = {}
    for key, value in fields.items():
        if (match := _NUMBERED.fullmatch(key)) and match[1] == side:
            message = messages.setdefault(int(match[2]), {"role": "assistant", "tool_calls": []})
            if match[3].startswith("tool_calls."):
                _, number, name = match[3].split(".", 2)
                call = calls.setdefault((int(match[2]), number), {})
                if not call:
                    message["tool_calls"].append(call)
                call[name] = value
            else:
                message[match[3]] = value
    return [messages[number] for number in sorted(messages)]
