"""The parts of a prompt, where the traffic shows them. They never hold its text."""

from __future__ import annotations


class Segment:
    """One kind of part, such as the tools, the system prompt or a user's message."""

    def __init__(self, name: str, part: str) -> None:
        self.name = name
        self.part = part  # "tools", "system" or "messages", as hosted APIs divide a prompt
        self.scope = ""  # who shares it, where that was described
        self.changes = ""  # how often, likewise: "never", "every request", "every 5 turns"
        self.owner = ""
        self.version = ""


class Mark:
    """The end of a segment in a prompt. Prompts that begin alike share their first marks."""

    def __init__(self, previous: Mark | None, end: int, segment: int) -> None:
        self.previous = previous
        self.end = end  # in tokens from the start of the prompt
        self.segment = segment  # its place in the trace's `segments`
        self.text: object = None  # in generated traffic, the same object wherever the text recurs
