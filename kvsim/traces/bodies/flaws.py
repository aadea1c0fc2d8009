"""Bodies that are not the whole prompt, which would give a plausible but wrong hit rate."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.calls import Call, History
from kvsim.traces.bodies.layout import BYTES_PER_TOKEN
from kvsim.traces.bodies.messages import TOOLS, Message
from kvsim.traces.intake import Intake

MAX_FLAWED_SHARE: Final = 0.02
"""Of the prompt tokens. Up to here flawed calls share nothing, which costs as much hit rate."""

_NO_BODY: Final = "it has no body"
_TOKENS_PER_MESSAGE: Final = 8
_TEMPLATE_TOKENS: Final = 64  # some templates add a system prompt
_TOOL_PREAMBLE_TOKENS: Final = 700  # Anthropic's own instructions for tools


def is_cut(message: Message) -> bool:
    text = message.plain()
    return text == "redacted-by-litellm" or "litellm_truncated" in text


def find_short_bodies(calls: list[Call]) -> None:
    """Digits and hashes take up to three times the tokens of prose; more means text is missing."""
    sizes: dict[History, int] = {}
    for call in calls:
        recorded = call.prompt_tokens()
        if call.history is None:
            call.flaw = _NO_BODY
        elif recorded and not call.flaw:
            tokens = _history_tokens(call.history, sizes) + sum(map(_tokens, call.head))
            most = (2 if call.is_bare else 3) * tokens + _TEMPLATE_TOKENS
            if call.head and call.head[0].role == TOOLS:
                most += _TOOL_PREAMBLE_TOKENS
            if recorded > most and not call.has_hidden_parts:
                call.flaw = (
                    f"its text makes about {tokens:,} tokens, but {recorded:,} were recorded; does"
                    " the log cut long text, or keep only the latest turn?"
                )


def has_usable_bodies(calls: list[Call], intake: Intake) -> bool:
    """Otherwise only the recorded lengths can be used. Notes say what was found."""
    flawed = [call for call in calls if call.flaw]
    if not flawed:
        return True
    example = next((call for call in flawed if call.flaw != _NO_BODY), flawed[0])
    found = f"{len(flawed):,} of {len(calls):,} calls lack their whole prompt"
    cause = f"{found} (as at {example.where}, where {example.flaw})"
    lost = sum(call.prompt_tokens() or 0 for call in flawed)
    are_few = lost <= MAX_FLAWED_SHARE * sum(call.prompt_tokens() or 0 for call in calls)
    for call in flawed if are_few else calls:
        if not call.prompt_tokens():
            raise InputError(f"has no token count to go by, and {cause}", call.where)
    intake.notes.append(
        f"{cause}, so " + ("they share nothing." if are_few else "only LENGTHS are used.")
    )
    return are_few


def _history_tokens(history: History, sizes: dict[History, int]) -> int:
    new = []
    while history not in sizes and history.before is not None:
        new.append(history)
        history = history.before
    tokens = sizes.get(history, 0)
    for link in reversed(new):
        tokens = sizes[link] = tokens + _tokens(link.message)
    return tokens


def _tokens(message: Message) -> int:
    return len(message.plain().encode(errors="replace")) // BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE
