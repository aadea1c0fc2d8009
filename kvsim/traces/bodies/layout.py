"""How messages become the text that a model reads, without a chat template or a tokenizer."""

from array import array
from hashlib import shake_128
from typing import Final, NamedTuple

from kvsim.traces.bodies.messages import OPAQUE, PLAIN, Message

BYTES_PER_TOKEN: Final = 4
"""The usual figure for English. A token's id takes as many."""

_HEADERS: Final = {
    role: f"<|end|>\n<|{role}|>\n" for role in ("tools", "system", "user", "assistant", "tool")
}


class End(NamedTuple):
    """Where a message ends: in which piece, and after which of its text if not after all."""

    message: int
    piece: int
    text: str | None = None


class Text(NamedTuple):
    pieces: list[str]  # no token spans two
    ends: list[End]


class Layout:
    """Each message follows a header with its role. The unit is a byte of text."""

    width = 1

    def __init__(self, media_tokens: int) -> None:
        self.media_tokens = media_tokens
        self.notes: list[str] = []
        self.saw_media = False

    def prompt(self, messages: list[Message]) -> Text:
        pieces: list[str] = []
        ends: list[End] = []
        for index, message in enumerate(messages):
            if message.role != PLAIN:
                pieces.append(_HEADERS[message.role])
            pieces.append(message.plain() if message.calls or message.reasoning else message.text)
            ends.append(End(index, len(pieces) - 1))
        if messages[-1].role != PLAIN:
            pieces.append(_HEADERS["assistant"])
        return Text(pieces, ends)

    def answer(self, messages: list[Message], prompt: Text, answer: Message) -> list[str]:
        """The pieces that the model generated."""
        return [answer.plain()]

    def encode(self, piece: str) -> bytes:
        """Media become units that follow from their identity."""
        parts = OPAQUE.split(piece)
        encoded = [self._encode_text(parts[0])]
        for index in range(1, len(parts), 3):
            identity, tokens, text = parts[index : index + 3]
            self.saw_media |= not tokens
            size = int(tokens or self.media_tokens) * BYTES_PER_TOKEN
            encoded += [shake_128(identity.encode()).digest(size), self._encode_text(text)]
        return b"".join(encoded)

    def _encode_text(self, text: str) -> bytes:
        return text.encode(errors="replace")


def packed(ids: list[int]) -> bytes:
    return array("I", ids).tobytes()
