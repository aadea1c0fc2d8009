"""Why each prompt token that was not a hit had to be computed.

A missed token has the first cause that applies, in the order of CAUSES. The first four follow from
the trace. The others are read from the caches' logs, merged by time, as things stood when the
request was first admitted.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.attempt import REJECTED, Attempt
from kvsim.sim.cache.log import ADMITTED, CLOSED, EVICTED, STORED, CacheLog, Event
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain, PrefixSet

FIRST_SIGHT: Final = 0
OTHER_SCOPE: Final = 1
CACHING_OFF: Final = 2
BLOCK_ROUNDING: Final = 3
OTHER_REPLICA: Final = 4
WAS_EVICTED: Final = 5
LOST_IN_RESTART: Final = 6
NOT_YET_COMPUTED: Final = 7
CAUSES: Final = (
    "first_sight",
    "other_scope",
    "caching_off",
    "block_rounding",
    "other_replica",
    "evicted",
    "lost_in_restart",
    "not_yet_computed",
)


class Reader(Ranked):
    """A place in one replica's log."""

    def __init__(self, log: CacheLog) -> None:
        super().__init__()
        self.events = log.events
        self.index = 0
        self.closed = False
        self.stories: list[Story] = []  # those in which this replica has a part


class Holding:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.end = 0


class Removal:
    def __init__(self, end: int, cause: int, earlier: Removal | None) -> None:
        self.end = end
        self.cause = cause
        self.earlier = earlier  # the latest that reached further


class Story:
    """One chain across the fleet: who holds how much of it, and how the rest last went."""

    def __init__(self) -> None:
        self.holdings: list[Holding] = []
        self.removal: Removal | None = None

    def holding(self, reader: Reader) -> Holding:
        for holding in self.holdings:
            if holding.reader is reader:
                return holding
        reader.stories.append(self)
        self.holdings.append(Holding(reader))
        return self.holdings[-1]

    def remove(self, end: int, cause: int) -> None:
        earlier = self.removal
        while earlier is not None and earlier.end <= end:
            earlier = earlier.earlier
        self.removal = Removal(end, cause, earlier)


class Misses:
    def __init__(self, block_size: int, caching: bool) -> None:
        self._block_size = block_size
        self._caching = caching
        self._tokens = [0] * len(CAUSES)
        self._stories: dict[Chain, Story] = {}  # only of chains that somebody missed

    def count(
        self, attempts: list[Attempt], unsalted: list[Chain], logs: list[CacheLog]
    ) -> dict[str, int]:
        self._from_the_trace(attempts, unsalted)
        if self._stories:
            self._from_the_logs(logs)
        return dict(zip(CAUSES, self._tokens, strict=True))

    def _from_the_trace(self, attempts: list[Attempt], unsalted: list[Chain]) -> None:
        salted = any(attempt.request.salt for attempt in attempts)
        tokens = self._tokens
        in_scope, anywhere = PrefixSet(), PrefixSet()
        for index, attempt in enumerate(attempts):
            if attempt.outcome == REJECTED:
                continue
            prompt, hit = attempt.request.input_tokens, attempt.cached_tokens
            length = prompt + attempt.output_tokens
            # A request can hit what a later arrival computed first, hence the max.
            seen = max(hit, min(prompt, in_scope.add(attempt.chain, length)))
            known = (
                max(seen, min(prompt, anywhere.add(unsalted[index], length))) if salted else seen
            )
            if attempt.scheduled_ps < 0:
                continue
            tokens[FIRST_SIGHT] += prompt - known
            tokens[OTHER_SCOPE] += known - seen
            if not self._caching:
                tokens[CACHING_OFF] += seen
                continue
            end = min(seen, prompt - 1)  # the last token is always computed
            end -= end % self._block_size
            tokens[BLOCK_ROUNDING] += seen - end
            attempt.reusable_tokens = end
            chain = attempt.chain
            while end > hit:
                chain = chain.holding(end - 1)
                if chain not in self._stories:
                    self._stories[chain] = Story()
                end = chain.start - chain.start % self._block_size

    def _from_the_logs(self, logs: list[CacheLog]) -> None:
        readers: Heap[Reader] = Heap()
        for number, log in enumerate(logs):
            if log.events:
                readers.put(Reader(log), log.events[0].time_ps, number)
        while readers.items:
            reader = readers.items[0]
            events, index = reader.events, reader.index
            while index < len(events) and events[index].time_ps == reader.rank:
                self._apply(events[index], reader)
                index += 1
            reader.index = index
            if index < len(events) and events[index].time_ps >= 0:
                readers.put(reader, events[index].time_ps, reader.tiebreak)
            else:
                readers.discard(reader)

    def _apply(self, event: Event, reader: Reader) -> None:
        if event.kind == ADMITTED:
            assert event.attempt is not None
            self._explain(event.attempt, reader)
        elif event.kind == CLOSED:
            self._close(reader)
        elif (story := self._stories.get(event.chain)) is None:
            return
        elif reader.closed:
            if event.kind == STORED:
                story.remove(event.end, LOST_IN_RESTART)
        elif event.kind == STORED:
            holding = story.holding(reader)
            holding.end = max(holding.end, event.end)
        else:
            story.holding(reader).end = event.start
            story.remove(event.end, WAS_EVICTED if event.kind == EVICTED else LOST_IN_RESTART)

    def _close(self, reader: Reader) -> None:
        reader.closed = True
        for story in reader.stories:
            holding = story.holding(reader)
            story.holdings.remove(holding)
            story.remove(holding.end, LOST_IN_RESTART)

    def _explain(self, attempt: Attempt, reader: Reader) -> None:
        chain, end = attempt.chain, attempt.reusable_tokens
        while end > attempt.cached_tokens:
            chain = chain.holding(end - 1)
            start = max(attempt.cached_tokens, chain.start - chain.start % self._block_size)
            story = self._stories[chain]
            at = start
            for holding in story.holdings:
                if holding.reader is not reader:
                    at = self._blame(OTHER_REPLICA, at, min(holding.end, end))
            removal = story.removal
            while removal is not None and at < end:
                at = self._blame(removal.cause, at, min(removal.end, end))
                removal = removal.earlier
            self._blame(NOT_YET_COMPUTED, at, end)
            end = start

    def _blame(self, cause: int, start: int, end: int) -> int:
        """Count a range if it is not empty, and return where the unexplained tokens begin."""
        if end <= start:
            return start
        self._tokens[cause] += end - start
        return end
