"""The permitted order in which a cache that forgets nothing computes the fewest tokens.

Two requests share a segment if they agree on it and on all before it. That depends on the set of
the earlier segments and not on their order, so this is a shortest path over sets, found by A*:

- Placing a segment can only split the classes of requests that agree. So what the other segments
  cost under the present classes is a lower bound.
- A segment that splits no class harms none and will never be cheaper. It is placed at once.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kvsim.studies.layout.inventory import start_of
from kvsim.studies.layout.templates import Template, split
from kvsim.traces.segments import Mark
from kvsim.traces.trace import Request, Trace

Column = NDArray[np.int64]
MOST_WORK = 60_000_000  # rows sorted; several seconds
_ROWS_PER_CALL = 300  # what a sort of no rows costs


class Found(NamedTuple):
    order: tuple[int, ...]
    proven: bool  # False if the search was cut short


class _State(NamedTuple):
    order: tuple[int, ...]
    tokens: int  # computed in the segments so far
    classes: Column
    # The requests whose next turn reuses their history; None unless the prompt so far ends with
    # the history and what joins it.
    followed: NDArray[np.bool_] | None


class _Texts:
    """The requests of one template, as columns."""

    def __init__(self, template: Template, answers_return: bool) -> None:
        self.prompt = template.prompt
        self.salts: list[int] = []
        self.texts: list[list[list[int]]] = [[] for _ in self.prompt]  # by segment, then request
        self.tokens: list[list[list[int]]] = [[] for _ in self.prompt]
        self.threads: list[int] = []  # turns between which the history only grows
        self.answers: list[int] = []  # the tokens that return in the next turn
        self._answers_return = answers_return
        self._numbers: dict[object, int] = {}
        self._latest: dict[int, tuple[int, list[Mark], bool]] = {}
        self._added = 1 + sum(each.count for each in self.prompt if each.kept and each.tokens)

    def add(self, request: Request, pieces: list[list[Mark]]) -> None:
        row = len(self.salts)
        self.salts.append(request.salt)
        self.threads.append(row)
        self.answers.append(0)
        for number, marks in enumerate(pieces):
            if self.prompt[number].scope == "history":
                self._add_turn(row, request, marks)
                texts = [row + 1 if marks else 0]
                tokens = [marks[-1].end - start_of(marks[0]) if marks else 0]
            else:
                texts = [self._numbers.setdefault(each.text, len(self._numbers)) for each in marks]
                tokens = [each.end - start_of(each) for each in marks]
            self.texts[number].append(texts)
            self.tokens[number].append(tokens)

    def _add_turn(self, row: int, request: Request, history: list[Mark]) -> None:
        if request.session in self._latest:
            earlier, known, returns = self._latest[request.session]
            grown = len(history) == len(known) + self._added
            if grown and (not known or known[0].text is history[0].text):
                self.threads[row] = self.threads[earlier]
                self.answers[earlier] = returns * (history[-1].end - start_of(history[-1]))
        returns = self._answers_return and not request.reasoning_tokens
        self._latest[request.session] = row, history, returns


class _Search:
    def __init__(self, texts: _Texts, before: list[set[int]]) -> None:
        self._before = before
        self._texts = [np.array(each, np.int64).T for each in texts.texts]
        self._tokens = [np.array(each, np.int64).T for each in texts.tokens]
        self._threads = np.array(texts.threads, np.int64)
        self._answers = np.array(texts.answers, np.int64)
        self._kept = [number for number, each in enumerate(texts.prompt) if each.kept]
        self._history = [each.scope == "history" for each in texts.prompt]
        self._start = _State((), 0, np.unique(texts.salts, return_inverse=True)[1], None)
        self._work = 0

    def best(self) -> Found:
        found = self._shortest()
        written = tuple(range(len(self._before)))
        permitted = all(max(each, default=-1) < number for number, each in enumerate(self._before))
        if permitted and self._cost(written) <= self._cost(found.order):
            return Found(written, found.proven)
        return found

    def _shortest(self) -> Found:
        bound, state = self._settled(self._start)
        heap = [(bound, -len(state.order), state.order, state)]
        least: dict[tuple[frozenset[int], bool], int] = {}
        while True:
            state = heappop(heap)[-1]
            if len(state.order) == len(self._before):
                return Found(state.order, True)
            for number in self._available(state.order):
                if self._work > MOST_WORK:
                    return Found(self._finished(state), False)
                bound, child = self._settled(self._then(state, number))
                key = frozenset(child.order), child.followed is None
                if key not in least or child.tokens < least[key]:
                    least[key] = child.tokens
                    heappush(heap, (bound, -len(child.order), child.order, child))

    def _available(self, order: Sequence[int]) -> list[int]:
        placed = set(order)
        return [n for n, each in enumerate(self._before) if n not in placed and each <= placed]

    def _settled(self, state: _State) -> tuple[int, _State]:
        """With every harmless segment placed, and the lower bound of its completions."""
        rest = set(range(len(self._before))).difference(state.order)
        added, harmless = {}, set()
        for number in rest:
            child = self._then(state._replace(followed=None), number)
            added[number] = child.tokens - state.tokens
            unsplit = child.classes.max() == state.classes.max()
            if unsplit and state.followed is None and child.followed is None:
                harmless.add(number)
        bound = state.tokens + sum(added.values())
        while ready := harmless.intersection(self._available(state.order)):
            first = min(ready)
            state = state._replace(order=(*state.order, first), tokens=state.tokens + added[first])
        return bound, state

    def _finished(self, state: _State) -> tuple[int, ...]:
        """The rest, those that split the fewest classes first."""
        splits = [self._then(state, number).classes.max() for number in range(len(self._before))]
        order = list(state.order)
        while ready := self._available(order):
            order.append(min(ready, key=splits.__getitem__))
        return tuple(order)

    def _cost(self, order: Sequence[int]) -> int:
        state = self._start
        for number in order:
            state = self._then(state, number)
        return state.tokens

    def _then(self, state: _State, number: int) -> _State:
        tokens, classes, followed = state.tokens, state.classes, state.followed
        if self._history[number]:
            # Of the turns that agree so far, each computes only what the one before did not hold.
            firsts, _ = self._split(classes[::-1], self._threads[::-1])
            followed = np.ones(len(classes), np.bool_)
            followed[len(classes) - 1 - firsts] = False
            tokens += int(self._tokens[number][0][~followed].sum()) - self._joining((), followed)
            classes = self._split(classes, self._texts[number][0])[1]
            return _State(
                (*state.order, number), tokens, classes, followed if followed.any() else None
            )
        if followed is not None and number not in self._kept and len(self._texts[number]):
            tokens, followed = tokens + self._joining(state.order, followed), None
        for texts, lengths in zip(self._texts[number], self._tokens[number], strict=True):
            firsts, classes = self._split(classes, texts)
            tokens += int(lengths[firsts].sum())
        return _State((*state.order, number), tokens, classes, followed)

    def _joining(self, placed: Sequence[int], followed: NDArray[np.bool_]) -> int:
        """The tokens still to come that the next turn reuses, if nothing else comes before them."""
        kept = [self._tokens[number][:, followed] for number in self._kept if number not in placed]
        return int(self._answers[followed].sum()) + sum(int(each.sum()) for each in kept)

    def _split(self, classes: Column, texts: Column) -> tuple[Column, Column]:
        """The first request of each new class, and each request's class."""
        self._work += len(classes) + _ROWS_PER_CALL
        keys = texts * len(classes) + classes
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        return firsts, numbers


def best_orders(
    trace: Trace, templates: Sequence[Template], rules: list[list[set[int]]], answers_return: bool
) -> list[Found]:
    """Each template is searched by itself."""
    columns = [_Texts(template, answers_return) for template in templates]
    for request in trace.requests:
        number, pieces = split(trace, request, templates)
        columns[number].add(request, pieces)
    return [
        _Search(texts, before).best() if texts.salts else Found(tuple(range(len(before))), True)
        for texts, before in zip(columns, rules, strict=True)
    ]
