"""The prompts of several APIs, in one form: equal messages compare equal however they were sent."""

import re
from hashlib import blake2b
from typing import Any, Final, NamedTuple

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.values import Json, a_text, an_object, first, objects, to_json, unpacked

TOOLS: Final = "tools"
PLAIN: Final = "prompt"  # the role of a completion's prompt, which gets no template
OPAQUE: Final = re.compile("\ufdd0([0-9a-f]{32})([0-9]{0,6})\ufdd1")
"""Stands in a text for content known only by its identity, and perhaps its number of tokens."""

_ROLES: Final = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bing", "bard"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    "function_call": "assistant",
}
_MARKERS: Final = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
_TEXTS: Final = ("text", "input_text", "output_text", "refusal", "compaction")
_CALLS: Final = ("tool_use", "tool_call", "function_call", "custom_tool_call", "toolUse")
_RESULTS: Final = (
    "tool_result",
    "tool_call_response",
    "function_call_output",
    "custom_tool_call_output",
    "toolResult",
)
_THOUGHTS: Final = ("thinking", "reasoning", "redacted_thinking")
_TTL: Final = re.compile(r"(\d{1,6})([smh])")
_DEFAULT_TTL_S: Final = 300


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # JSON in one spelling, where it is JSON


class Message(NamedTuple):
    role: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""

    def plain(self) -> str:
        calls = [f"\n{call.name}({call.arguments})" for call in self.calls]
        return "".join([self.reasoning, self.text, *calls])


class Breakpoint(NamedTuple):
    message: int
    chars: int  # of the message's `plain()`
    ttl_s: int


def opaque(identity: str, tokens: int | None = None) -> str:
    digest = blake2b(identity.encode(errors="replace"), digest_size=16).hexdigest()
    return f"\ufdd0{digest}{tokens or ''}\ufdd1"


class Prompt:
    """Collects messages. Cache markers move between turns, so they are kept apart."""

    def __init__(self, ttl: object = None) -> None:
        self.messages: list[Message] = []
        self.breakpoints: list[Breakpoint] = []
        self.has_hidden_parts = False  # the provider reads more than the text shows
        self._ttl = ttl
        self._role = "user"
        self._before = 0  # how many messages came before the one being read
        self._open = False  # the last message takes further blocks
        self._texts: list[str] = []  # of the open message
        self._calls: list[ToolCall] = []

    def add_tools(self, tools: Any) -> None:
        for tool in objects(tools, "tools"):
            if "cachePoint" not in tool:
                self._add_text(TOOLS, to_json(self._function(tool)))
            self._mark(tool)
        self._close()

    def add(self, role: object, content: Any) -> None:
        self._start(role)
        self._add_content(content)
        self._close()

    def add_items(self, items: Any, name: str) -> None:
        """Chat messages, or the items of the Responses API."""
        for item in objects(items, name):
            if "role" not in item and "type" in item:
                self._role = "assistant"
                self._add_block(item)
                continue
            if item.get("type") != "message" or item.get("role") != "assistant":
                self._close()
            self._start(item.get("role"))
            if isinstance(thought := first(item, "reasoning_content", "reasoning"), str):
                self._add_thought(thought)
            self._add_content(first(item, "content", "parts", "refusal"))
            for call in objects(item.get("tool_calls"), "tool_calls"):
                self._add_call(call)
            if item.get("function_call"):
                self._add_call(an_object(item["function_call"], "function_call"))
            self._begin(self._role, only_if_empty=True)
            if call_id := item.get("tool_call_id"):
                self.messages[-1] = self.messages[-1]._replace(call_id=str(call_id))
            self._mark(item)
        self._close()

    def mark_end(self, marker: Any) -> None:
        self._mark({"cache_control": marker})

    def _start(self, role: object) -> None:
        if role != PLAIN and str(role).lower() not in _ROLES:
            raise InputError("a message's role must be system, developer, user, assistant or tool")
        self._role = _ROLES.get(str(role).lower(), PLAIN)
        self._before = len(self.messages) - (self._open and self.messages[-1].role == self._role)

    def _begin(self, role: str, only_if_empty: bool = False) -> None:
        if only_if_empty and len(self.messages) > self._before:
            return
        if not self._open or self.messages[-1].role != role:
            self._close()
            self.messages.append(Message(role))
            self._open = True

    def _close(self) -> None:
        if self._open:
            self.messages[-1] = self._current()
            self._texts, self._calls, self._open = [], [], False

    def _current(self) -> Message:
        last = self.messages[-1]
        if not self._open:
            return last
        text = "\n".join(self._texts)
        return Message(last.role, text, last.reasoning, tuple(self._calls), last.call_id)

    def _add_content(self, content: Any) -> None:
        if isinstance(content, str):
            self._add_text(self._role, content)
        elif isinstance(content, list):
            for block in content:
                if isinstance(block, str):
                    self._add_text(self._role, block)
                else:
                    self._add_block(an_object(block, "content"))
        elif content is not None:
            raise InputError("a message's content must be a string or a list")

    def _add_block(self, block: Json) -> None:
        kind = block.get("type")
        inner = block
        if kind is None and block:  # Bedrock names a block by its only key
            kind = next(iter(block))
            inner = block[kind] if isinstance(block[kind], dict) else block
        if kind in _TEXTS:
            self._add_text(self._role, a_text(first(block, "text", "content", "refusal"), "text"))
        elif kind in _CALLS:
            self._add_call(inner)
        elif kind in _RESULTS:
            self._add_result(inner)
        elif kind in _THOUGHTS:
            thought = first(block, "thinking", "content")
            if isinstance(thought, list):
                thought = "".join(str(part.get("text", "")) for part in objects(thought, "content"))
            self.has_hidden_parts |= not thought
            self._add_thought(a_text(thought, "thinking"))
        elif kind != "cachePoint":
            self.has_hidden_parts = True
            self._add_text(self._role, opaque(to_json(_unmarked(block))))
        self._mark(block)

    def _add_text(self, role: str, text: str) -> None:
        self._begin(role)
        if text:
            self._texts.append(text)

    def _add_thought(self, text: str) -> None:
        self._begin(self._role)
        last = self.messages[-1]
        self.messages[-1] = last._replace(reasoning=last.reasoning + text)

    def _add_call(self, call: Json) -> None:
        function = an_object(call.get("function"), "function") or call
        arguments = first(function, "arguments", "input")
        try:
            arguments = to_json(unpacked(arguments, "arguments") or {})
        except InputError:  # models do write broken arguments
            arguments = str(arguments)
        call_id = str(first(call, "call_id", "id", "toolUseId") or "")
        self._begin("assistant")
        self._calls.append(ToolCall(call_id, a_text(function.get("name"), "name"), arguments))

    def _add_result(self, result: Json) -> None:
        self._close()
        call_id = str(first(result, "tool_use_id", "call_id", "toolUseId", "id") or "")
        self.messages.append(Message("tool", call_id=call_id))
        role, self._role, self._open = self._role, "tool", True
        content = first(result, "content", "output", "response", "result")
        is_blocks = isinstance(content, list) and all(
            isinstance(block, dict) and ("type" in block or "text" in block) for block in content
        )
        is_data = not (is_blocks or content is None or isinstance(content, str))
        self._add_content(to_json(content) if is_data else content)
        self._close()
        self._role = role

    def _function(self, tool: Json) -> Json:
        """In the form that chat templates expect."""
        tool = _unmarked(an_object(tool.get("toolSpec"), "toolSpec") or tool)
        if "function" in tool:
            return tool
        if tool.get("type") not in (None, "function", "custom"):
            self.has_hidden_parts = True  # the provider runs it, and adds its results
            return tool
        function: Json = {name: tool[name] for name in ("name", "description") if name in tool}
        function["parameters"] = first(tool, "parameters", "input_schema", "inputSchema") or {}
        return {"type": "function", "function": function}

    def _mark(self, block: Json) -> None:
        marker = first(block, *_MARKERS)
        if marker is None or not self.messages:
            return
        ttl = an_object(marker, "cache_control").get("ttl") or self._ttl
        ttl_s = _DEFAULT_TTL_S
        if ttl is not None:
            if not (match := _TTL.fullmatch(str(ttl))):
                raise InputError("a cache marker's 'ttl' must be like 5m or 1h")
            ttl_s = int(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]
        chars = len(self._current().plain())
        self.breakpoints.append(Breakpoint(len(self.messages) - 1, chars, ttl_s))


def _unmarked(block: Json) -> Json:
    return {name: value for name, value in block.items() if name not in _MARKERS}
