"""What entered and left one replica's cache, and when.

Events are the same with leaps on or off. For that, the evictions that decoding causes are dated at
the replica's next other event, and generated tokens count as stored when their request ends.
"""

from array import array
from typing import Final

from kvsim.sim.attempt import Attempt
from kvsim.traces.tree import Chain

STORED: Final = 0
EVICTED: Final = 1
FLUSHED: Final = 2
ADMITTED: Final = 3
CLOSED: Final = 4  # no request can reach this cache any more
EXPIRED: Final = 5

NO_CHAIN: Final = Chain(None, 0)  # stands in `chains` for an admission or the closing
_BITS: Final = 29  # of a position in a packed event
_MASK: Final = (1 << _BITS) - 1


class Event:
    """After a store, the cache holds `chain` up to `end`; after a removal, up to `start`."""

    def __init__(self, kind: int, chain: Chain, start: int, end: int) -> None:
        self.kind = kind
        self.chain = chain
        self.start = start
        self.end = end
        self.attempt: Attempt | None = None  # for an admission


class CacheLog:
    """A request makes about eight events. As objects they would be half of a run's memory, so they
    are kept as columns."""

    def __init__(self, block_size: int) -> None:
        self.chains: list[Chain] = []
        self.times_ps: list[int] = []  # of the events that have been dated
        self.evictions: list[Event] | None = None  # for whoever takes them as they happen
        self._packed = array("q")  # kind, start and end
        self._append = self._packed.append
        self._last = 0  # the last of those
        self._admissions: list[Attempt] = []
        self._block_size = block_size
        self._due = False

    def event(self, index: int) -> Event:
        packed: int = self._packed[index]
        start, end = (packed >> _BITS) & _MASK, packed & _MASK
        event = Event(packed >> 2 * _BITS, self.chains[index], start, end)
        if event.kind == ADMITTED:
            event.attempt = self._admissions[end]
        return event

    def stored(self, chain: Chain, start: int, end: int) -> None:
        """Whole blocks of a path. Each belongs to the chain that holds its last token."""
        self._due = True
        while end > start:
            first = max(start, chain.start - chain.start % self._block_size)
            if first < end:
                self._add(STORED, chain, first, end)
                end = first
            chain = chain.parent

    def removed(self, kind: int, chain: Chain, start: int, end: int) -> None:
        """Whole blocks of one chain."""
        self._due = self._due or kind != EVICTED
        if self.evictions is not None and kind == EVICTED:
            last = self.evictions[-1] if self.evictions else None
            if last is not None and last.chain is chain and last.start == end:
                last.start = start
            else:
                self.evictions.append(Event(kind, chain, start, end))
        undated = len(self.chains) > len(self.times_ps)
        if undated and self.chains[-1] is chain and self._last >> _BITS == (kind << _BITS) + end:
            self._last -= (end - start) << _BITS
            self._packed[-1] = self._last
        else:
            self._add(kind, chain, start, end)

    def admitted(self, attempt: Attempt) -> None:
        self._add(ADMITTED, NO_CHAIN, 0, len(self._admissions))
        self._admissions.append(attempt)
        self._due = True

    def close(self, now_ps: int) -> None:
        self._add(CLOSED, NO_CHAIN, 0, 0)
        self._due = True
        self.date(now_ps)

    def date(self, now_ps: int) -> None:
        if self._due:
            self._due = False
            self.times_ps += [now_ps] * (len(self.chains) - len(self.times_ps))

    def _add(self, kind: int, chain: Chain, start: int, end: int) -> None:
        self._last = (((kind << _BITS) + start) << _BITS) + end
        self._append(self._last)
        self.chains.append(chain)
