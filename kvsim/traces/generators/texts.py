"""The text that fills each segment of a prompt, and the tree of the prompts that were sent."""

from __future__ import annotations

from random import Random

from kvsim.scenario.generate import PromptSegment
from kvsim.scenario.units import from_s
from kvsim.traces.generators.draws import Lengths
from kvsim.traces.segments import Mark


class Text:
    """Some tokens. Only the same object is the same text."""

    def __init__(self, tokens: int, segment: int) -> None:
        self.tokens = tokens
        self.segment = segment


class Node:
    """A sequence of texts with which a prompt has begun."""

    def __init__(self, mark: Mark | None, text: Text | None, sender: int) -> None:
        self.mark = mark
        self.text = text  # its last
        self.end = 0 if mark is None else mark.end
        self.sender = sender  # the first request that held it
        self._first: Node | None = None  # most have one child, which needs no dictionary
        self._others: dict[Text, Node] | None = None

    def then(self, text: Text, request: int) -> Node:
        first, others = self._first, self._others
        if first is not None and first.text is text:
            return first
        if others is not None and text in others:
            return others[text]
        mark = Mark(self.mark, self.end + text.tokens, text.segment)
        mark.text = text
        child = Node(mark, text, request)
        if first is None:
            self._first = child
        elif others is None:
            self._others = {text: child}
        else:
            others[text] = child
        return child


class Holding:
    """What one tenant, user or session has in a segment at present."""

    def __init__(self) -> None:
        self.texts: list[Text] = []
        self.variants: list[int] = []  # which of a pool they are
        self.uses = 0
        self.period = 0


class Supply:
    """The texts of one segment. Loads that describe it alike share it."""

    def __init__(self, described: PromptSegment, segment: int, random: Random) -> None:
        self.segment = segment
        self._every_turns = described.every_turns or 0
        self._every_ps = from_s(described.every_s or 0.0)
        self._chance: float = described.chance or 0.0
        self._uniform = random.random
        self._holdings: dict[int, Holding] = {}

    def holding(self, holder: int) -> Holding:
        holding = self._holdings.get(holder)
        if holding is None:
            holding = self._holdings[holder] = Holding()
        return holding

    def is_due(self, holding: Holding) -> bool:
        """Count a use, and say whether it is the first or one that brings a change."""
        uses = holding.uses
        holding.uses += 1
        if uses == 0 or (self._every_turns > 0 and uses % self._every_turns == 0):
            return True
        if self._chance == 0:
            return False
        lot: float = self._uniform()
        return lot < self._chance

    def current(self, holding: Holding, now_ps: int, lengths: Lengths, due: bool) -> list[Text]:
        period = now_ps // self._every_ps if self._every_ps else 0
        if due or period != holding.period or not holding.texts:
            holding.texts, holding.period = [Text(lengths.draw(), self.segment)], period
        return holding.texts
