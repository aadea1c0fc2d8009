"""What entered and left one replica's cache, and when.

Events are the same with leaps on or off. For that, the evictions that decoding causes are dated at
the replica's next other event, and generated tokens count as stored when their request ends.
"""

from typing import Final

from kvsim.sim.attempt import Attempt
from kvsim.traces.tree import Chain

STORED: Final = 0
EVICTED: Final = 1
FLUSHED: Final = 2
ADMITTED: Final = 3
CLOSED: Final = 4  # no request can reach this cache any more
EXPIRED: Final = 5


class Event:
    """After a store, the cache holds `chain` up to `end`; after a removal, up to `start`."""

    def __init__(self, kind: int, chain: Chain, start: int, end: int) -> None:
        self.kind = kind
        self.chain = chain
        self.start = start
        self.end = end
        self.time_ps = -1
        self.attempt: Attempt | None = None  # for an admission


class CacheLog:
    def __init__(self, block_size: int) -> None:
        self.events: list[Event] = []
        self._block_size = block_size
        self._dated = 0
        self._due = False

    def stored(self, chain: Chain, start: int, end: int) -> None:
        """Whole blocks of a path. Each belongs to the chain that holds its last token."""
        self._due = True
        while end > start:
            first = max(start, chain.start - chain.start % self._block_size)
            if first < end:
                self.events.append(Event(STORED, chain, first, end))
                end = first
            chain = chain.parent

    def removed(self, kind: int, chain: Chain, start: int, end: int) -> None:
        """Whole blocks of one chain."""
        self._due = self._due or kind != EVICTED
        if len(self.events) > self._dated:
            last = self.events[-1]
            if last.chain is chain and last.kind == kind and last.start == end:
                last.start = start
                return
        self.events.append(Event(kind, chain, start, end))

    def admitted(self, attempt: Attempt) -> None:
        event = Event(ADMITTED, attempt.chain, 0, attempt.cached_tokens)
        event.attempt = attempt
        self.events.append(event)
        self._due = True

    def close(self, now_ps: int) -> None:
        self.events.append(Event(CLOSED, Chain(None, 0), 0, 0))
        self._due = True
        self.date(now_ps)

    def date(self, now_ps: int) -> None:
        if self._due:
            self._due = False
            while self._dated < len(self.events):
                self.events[self._dated].time_ps = now_ps
                self._dated += 1
