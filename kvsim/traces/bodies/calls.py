"""One logged call, and how it is read from the bodies of a request and its response."""

from dataclasses import dataclass, field
from typing import Any, Final

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.messages import PLAIN, Breakpoint, Message, Prompt, opaque
from kvsim.traces.bodies.values import Json, a_count, a_name, an_object, first, objects
from kvsim.traces.usage import Usage, read_usage

PROMPT_FIELDS: Final = ("messages", "input", "prompt")


class History:
    """A conversation up to one message. Calls that begin alike have the same first links."""

    __slots__ = ("_next", "before", "message")

    def __init__(self, before: "History | None", message: Message) -> None:
        self.before = before
        self.message = message
        self._next: dict[Message, History] = {}

    def extended(self, messages: "list[Message] | tuple[Message, ...]") -> "History":
        link = self
        for message in messages:
            following = link._next.get(message)
            if following is None:
                following = link._next[message] = History(link, message)
            link = following
        return link

    def messages(self) -> list[Message]:
        messages, link = [], self
        while link.before is not None:
            messages.append(link.message)
            link = link.before
        messages.reverse()
        return messages


@dataclass(slots=True, eq=False)
class Call:
    where: str
    start: object = None  # as the log writes it
    end: object = None
    time_unit: str | None = None  # the format's own
    time_ps: int | None = None
    duration_ps: int = -1
    delay_ps: int | None = None  # after the answer before it in its session
    # The tools and system prompt stand apart, since a conversation goes on when they change.
    head: tuple[Message, ...] = ()
    own_head: int = 0  # how many of those a call that builds on this one does not inherit
    history: History | None = None  # None where the log has no body
    breakpoints: list[Breakpoint] = field(default_factory=list)
    marks_only: bool = False  # it turned the provider's automatic breakpoint off
    has_hidden_parts: bool = False
    is_bare: bool = False  # a model and one message, which is all that some logs keep
    flaw: str = ""  # why its body is not the whole prompt
    answer: Message | None = None
    usage: Usage | None = None
    output_tokens: int | None = None
    max_tokens: int = 0
    id: str = ""
    previous_id: str = ""  # its body holds only what follows that response
    conversation: str = ""  # its body holds only what follows the last call in it
    follows: "Call | None" = None
    model: str = ""
    user: str = ""
    tenant: str = ""
    session: str = ""
    salt: str = ""
    cache_key: str = ""

    def messages(self) -> list[Message]:
        return [*self.head, *(self.history.messages() if self.history else ())]

    def prompt_tokens(self) -> int | None:
        """As recorded for the prompt that was sent, before any compaction."""
        if self.usage is None:
            return None
        return (*self.usage.compactions, self.usage)[0].prompt or None

    def set_usage(self, usage: Usage | None) -> None:
        if usage is not None and usage.prompt:  # gateways write 0 for unknown
            self.usage, self.output_tokens = usage, usage.generated or None


def read_request(call: Call, body: Json) -> Prompt:
    """A body of OpenAI's chat, completions or Responses API, of Anthropic's or of Bedrock's."""
    options = an_object(body.get("prompt_cache_options"), "prompt_cache_options")
    prompt = Prompt(options.get("ttl"))
    call.marks_only = options.get("mode") == "explicit"
    tools = an_object(body.get("toolConfig"), "toolConfig") or body
    prompt.add_tools(first(tools, "tools", "functions"))
    if system := first(body, "system", "instructions"):
        prompt.add("system", system)
    call.own_head = len(prompt.messages)
    if "messages" in body:
        prompt.add_items(body["messages"], "messages")
    elif isinstance(body.get("input"), str):
        prompt.add("user", body["input"])
    elif "input" in body:
        prompt.add_items(body["input"], "input")
    else:
        prompt.add(PLAIN, _one_prompt(body.get("prompt")))
    if not prompt.messages or (len(prompt.messages) == 1 and not prompt.messages[0].plain()):
        raise InputError("its prompt is empty")
    prompt.mark_end(body.get("cache_control"))

    metadata = an_object(body.get("metadata"), "metadata")
    call.is_bare = len(prompt.messages) == 1 and body.keys() <= {"model", *PROMPT_FIELDS}
    call.model = call.model or a_name(body, "model")
    call.user = call.user or a_name(body, "user", "safety_identifier")
    call.user = call.user or a_name(metadata, "user_id")
    call.session = call.session or a_name(body, "session_id") or a_name(metadata, "session_id")
    call.salt = a_name(body, "cache_salt")
    call.cache_key = a_name(body, "prompt_cache_key")
    call.max_tokens = a_count(body, "max_completion_tokens", "max_tokens", "max_output_tokens") or 0
    call.previous_id = a_name(body, "previous_response_id")
    conversation = body.get("conversation")
    call.conversation = a_name(body, "conversation")
    if isinstance(conversation, dict):
        call.conversation = a_name(conversation, "id")
    return prompt


def read_response(call: Call, response: Json) -> None:
    call.id = a_name(response, "id", "responseId") or call.id
    call.model = call.model or a_name(response, "model", "modelVersion")
    call.set_usage(read_usage(an_object(first(response, "usage", "usageMetadata"), "usage")))
    reply, output = Prompt(), response.get("output")
    if choices := objects(response.get("choices"), "choices"):
        if choices[0].get("message"):
            reply.add_items([{"role": "assistant", **an_object(choices[0]["message"], "")}], "")
        else:
            reply.add("assistant", choices[0].get("text"))
    elif isinstance(output, dict):
        reply.add("assistant", an_object(output.get("message"), "message").get("content"))
    elif output:
        reply.add_items(output, "output")
    else:
        reply.add("assistant", response.get("content"))
    set_answer(call, reply)


def set_answer(call: Call, reply: Prompt) -> None:
    answers = [message for message in reply.messages if message.role == "assistant"]
    call.answer = answers[0] if answers else None


def unseen_answer(call: Call) -> Message:
    """For an answer that comes back in the next prompt, though the log lacks its text."""
    if (call.output_tokens or 0) >= 10**6:
        raise InputError("an answer with no text must have under a million tokens", call.where)
    return Message("assistant", opaque(call.where, call.output_tokens or 1))


def _one_prompt(prompt: Any) -> str:
    if isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    if not isinstance(prompt, str):
        raise InputError("expected 'messages', 'input', or a 'prompt' that is one string")
    return prompt
