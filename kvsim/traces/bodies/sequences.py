"""Calls with bodies become token sequences: their lengths, what they share and their segments."""

from dataclasses import dataclass, field
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.workload import Workload
from kvsim.traces.bodies.calls import Call
from kvsim.traces.bodies.layout import BYTES_PER_TOKEN, Layout, Text
from kvsim.traces.bodies.messages import PLAIN, TOOLS, Message
from kvsim.traces.bodies.prefixes import Place, Prefixes
from kvsim.traces.bodies.scaling import Extent, Scale
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.tree import Forks

_NAMES: Final = (TOOLS, "system", "user", "assistant", "tool", PLAIN, "template")
_NUMBERS: Final = {name: number for number, name in enumerate(_NAMES)}


def segments() -> list[Segment]:
    return [Segment(name, name if name in (TOOLS, "system") else "messages") for name in _NAMES]


@dataclass(slots=True)
class Sequence:
    """In the layout's units, until `Sequences.in_tokens`."""

    prompt: int
    answer: int = 0  # the part that a later prompt can hold
    output_tokens: int | None = None
    last_mark: Mark | None = None
    breakpoints: list[tuple[Place, int]] = field(default_factory=list)


class Sequences:
    def __init__(self, layout: Layout, workload: Workload) -> None:
        self.all: list[Sequence] = []
        self._layout = layout
        self._reuse_outputs = workload.reuse_outputs is not False
        self._pool_models = workload.pool_models
        self._prefixes = Prefixes(layout.encode, layout.width)
        self._units_per_token = BYTES_PER_TOKEN // layout.width
        self._roots: dict[str | Call, int] = {}
        self._marks: dict[tuple[Mark | None, Place, int], Mark] = {}
        self._recorded: list[int | None] = []

    def add(self, call: Call) -> None:
        """In arrival order. A call whose body is flawed shares nothing, and keeps its lengths."""
        prefixes = self._prefixes
        model = "" if self._pool_models else call.model  # each counts the same text differently
        root = self._roots.setdefault(call if call.flaw else model, len(self._roots))
        place = prefixes.begin(root)
        recorded = call.prompt_tokens()
        self._recorded.append(recorded)
        if call.flaw:
            prefixes.end(place)
            self.all.append(Sequence((recorded or 1) * self._units_per_token))
            self.all[-1].output_tokens = call.output_tokens
            return
        messages = call.messages()
        try:
            text = self._layout.prompt(messages)
            answer = self._layout.answer(messages, text, call.answer) if call.answer else []
        except InputError as error:
            raise InputError(error.cause, call.where) from None
        places = []
        for piece in text.pieces:
            place = prefixes.step(place, piece)
            places.append(place)
        if place[1] == 0:
            raise InputError("its prompt has no tokens", call.where)
        sequence = Sequence(place[1], output_tokens=call.output_tokens)
        self.all.append(sequence)
        self._mark(sequence, call, messages, text, places)
        if call.answer is not None:
            place = self._add_answer(sequence, call, answer, place)
        prefixes.end(place)

    def in_tokens(self) -> tuple[Forks, list[int], list[tuple[tuple[int, int], ...]]]:
        """Call it once. Gives where sequences fork, and each one's prompt and breakpoints."""
        forks = self._prefixes.forks
        if self._units_per_token == 1:
            points = [tuple((at, ttl) for (_, at), ttl in each.breakpoints) for each in self.all]
            return forks, [each.prompt for each in self.all], points
        extents = [
            Extent(each.prompt, each.answer, recorded, each.output_tokens or 1)
            for each, recorded in zip(self.all, self._recorded, strict=True)
        ]
        scale = Scale(forks, extents)
        for (_, place, _), mark in self._marks.items():
            mark.end = scale.tokens(place)
            mark.previous = _before(mark.previous, mark.end)
        scaled = Forks()
        for parent, at in zip(forks.parent, scale.at, strict=True):
            scaled.append(parent, at)
        points = []
        for each, prompt in zip(self.all, scale.prompt_tokens, strict=True):
            each.last_mark = _ending_at(each.last_mark, prompt)
            points.append(
                tuple((min(prompt, scale.tokens(at)), ttl) for at, ttl in each.breakpoints)
            )
        return scaled, scale.prompt_tokens, points

    def _add_answer(self, sequence: Sequence, call: Call, pieces: list[str], place: Place) -> Place:
        prefixes = self._prefixes
        tokens = round(sum(map(prefixes.units, pieces)) / self._units_per_token)
        if sequence.output_tokens is None:
            sequence.output_tokens = tokens
        reasoned = call.usage is not None and call.usage.reasoning > 0
        # Tokens that the log does not show came first, so the answer is at another place later.
        is_hidden = reasoned and call.answer is not None and not call.answer.reasoning
        if is_hidden or sequence.output_tokens > 3 * tokens + 64 or not self._reuse_outputs:
            return place
        if self._units_per_token == 1 and tokens > sequence.output_tokens:
            data = b"".join(map(self._layout.encode, pieces))
            place = prefixes.extend(place, data[: sequence.output_tokens * BYTES_PER_TOKEN])
        else:
            for piece in pieces:
                place = prefixes.step(place, piece)
        sequence.answer = place[1] - sequence.prompt
        return place

    def _mark(
        self,
        sequence: Sequence,
        call: Call,
        messages: list[Message],
        text: Text,
        places: list[Place],
    ) -> None:
        prefixes = self._prefixes
        ends: dict[int, Place] = {}
        for end in text.ends:
            place = places[end.piece]
            if end.text is not None:
                start = places[end.piece - 1][1] if end.piece else 0
                place = prefixes.shortened(place, min(place[1], start + prefixes.units(end.text)))
            ends[end.message] = place
            self._add_mark(sequence, place, messages[end.message].role)
        self._add_mark(sequence, places[-1], "template")
        for message, chars, ttl_s in call.breakpoints:
            place = next((ends[at] for at in range(message, -1, -1) if at in ends), places[-1])
            rest = prefixes.units(messages[message].plain()[chars:]) if message in ends else 0
            sequence.breakpoints.append((prefixes.shortened(place, max(1, place[1] - rest)), ttl_s))

    def _add_mark(self, sequence: Sequence, place: Place, name: str) -> None:
        previous = sequence.last_mark
        if place[1] > (previous.end if previous else 0):
            key = (previous, place, _NUMBERS[name])
            mark = self._marks.get(key)
            if mark is None:
                mark = self._marks[key] = Mark(previous, place[1], key[2])
            sequence.last_mark = mark


def _ending_at(mark: Mark | None, prompt: int) -> Mark | None:
    """A log can give one text two counts, and then a shared mark does not fit both."""
    if mark is None or mark.end == prompt:
        return mark
    return Mark(_before(mark.previous, prompt), prompt, mark.segment)


def _before(mark: Mark | None, end: int) -> Mark | None:
    while mark is not None and mark.end >= end:
        mark = mark.previous
    return mark
