"""vLLM's block pool: hash-chained full blocks and one free queue.

All positions and sizes here count blocks. A block belongs to the chain that holds its last token,
and runs of blocks with the same history are kept as one Span. Blocks without a key are a counter.

A request releases its tail before its head, so no key outlives the last copy of the key before it.
What the pool holds of a chain is therefore always one range from the chain's start.

A pinned copy that reaches the front of the queue steps aside into a heap, which keeps its order.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.cache.base import PINNED, Cache
from kvsim.sim.cache.log import EVICTED, EXPIRED, FLUSHED, CacheLog
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain

NOBODY: Final = -1


class Span:
    """Keys `low` to `high` of a chain, and the copies that carry them, earliest first."""

    def __init__(self, chain: Chain, low: int, high: int, below: Span | None) -> None:
        self.chain = chain
        self.low = low
        self.high = high
        self.below = below
        self.copies: list[Copy] = []

    def is_held(self) -> bool:
        return any(copy.holders > 0 for copy in self.copies)


class Copy(Ranked):
    """The physical blocks of a span. Only a span's first copy can be hit."""

    def __init__(self, span: Span, holders: int, owner: int) -> None:
        super().__init__()
        self.span = span
        self.holders = holders
        self.owner = owner  # who holds it, while it is a duplicate
        self.freed = 0  # the number of the release that freed it
        self.earlier: Copy = self  # its neighbours in the free queue
        self.later: Copy = self

    def link_after(self, earlier: Copy) -> None:
        self.earlier = earlier
        self.later = earlier.later
        earlier.later.earlier = self
        earlier.later = self

    def unlink(self) -> None:
        self.earlier.later = self.later
        self.later.earlier = self.earlier


class BlockPool(Cache):
    def __init__(self, capacity_tokens: int, block_size: int, log: CacheLog) -> None:
        super().__init__(capacity_tokens, block_size, log)
        self._blank = capacity_tokens // block_size
        self._cached = 0
        self._tops: dict[Chain, Span] = {}
        self._queue = Copy(Span(Chain(None, 0), 0, 0, None), 0, NOBODY)  # the ring's sentinel
        self._aside: Heap[Copy] = Heap()
        self._releases = 0

    def free(self) -> int:
        return self._blank + self._cached

    def lookup(self, chain: Chain, end: int) -> int:
        """How many of a path's first `end` blocks are here. Changes nothing."""
        while end > 0:
            first = chain.start // self.block_size
            if first < end:
                top = self._tops.get(chain)
                if top is not None:
                    return min(top.high, end)
                end = first
            chain = chain.parent
        return 0

    def free_among(self, chain: Chain, end: int) -> int:
        """How many blocks of a hit are in the free queue. Changes nothing."""
        count = 0
        while end > 0:
            first = chain.start // self.block_size
            span = self._tops[chain] if first < end else None
            while span is not None:
                if span.low < end and span.copies[0].holders == 0:
                    count += min(span.high, end) - span.low
                span = span.below
            end = min(end, first)
            chain = chain.parent
        return count

    def claim(self, chain: Chain, end: int) -> None:
        """Hold the blocks of a hit."""
        while end > 0:
            first = chain.start // self.block_size
            above: Span | None = None
            span = self._ending_at(self._tops[chain], end) if first < end else None
            while span is not None:
                copy = span.copies[0]
                if copy.holders == 0:
                    self._dequeue(copy)
                    self._cached -= span.high - span.low
                copy.holders += 1
                above = self._join(above, span)
                span = above.below
            end = min(end, first)
            chain = chain.parent

    def take(self, count: int) -> None:
        """Take blocks from the front of the free queue, blank ones first."""
        while self._blank < count:
            self._evict(self._next_victim(), count - self._blank, EVICTED)
        self._blank -= count

    def register(self, chain: Chain, start: int, end: int, owner: int) -> None:
        """Give keys to blocks that `owner` has taken. Keys that exist gain a duplicate."""
        while end > start:
            low = max(start, chain.start // self.block_size)
            if low < end:
                self._register(chain, low, end, owner)
                end = low
            chain = chain.parent

    def release(self, chain: Chain, hit: int, keyed: int, held: int, owner: int) -> None:
        """Let go of `held` blocks, last to first. `keyed` have keys, and `hit` were claimed."""
        self._blank += held - keyed
        self._releases += 1
        end = keyed
        while end > 0:
            first = chain.start // self.block_size
            above: Span | None = None
            span = self._tops[chain] if first < end else None
            while span is not None:
                if span.low < end:
                    copy = span.copies[0] if span.high <= hit else self._copy_of(span, owner)
                    copy.holders -= 1
                    if copy.holders == 0:
                        copy.owner = NOBODY
                        copy.freed = self._releases
                        copy.link_after(self._queue.earlier)
                        self._cached += span.high - span.low
                    span = self._join(above, span)
                above = span
                span = span.below
            end = min(end, first)
            chain = chain.parent

    def blank_tokens(self) -> int:
        return self._blank * self.block_size

    def cached_tokens(self) -> int:
        return self._cached * self.block_size

    def flush(self) -> None:
        while self._cached:
            self._evict(self._next_victim(), self._cached, FLUSHED)

    def expire(self, chain: Chain, kept: int) -> None:
        end = kept // self.block_size
        top = self._tops.get(chain)
        while top is not None and top.high > end and not top.is_held():
            self._split(top, end)
            while top.copies:
                self._evict(top.copies[-1], top.high - top.low, EXPIRED)
            top = top.below

    def unpin(self, chain: Chain, pinned: int) -> None:
        end = pinned // self.block_size
        span = self._tops.get(chain) if self._aside.items else None
        while span is not None and span.high > end:
            self._split(span, end)
            for copy in span.copies:
                if copy.slot >= 0:
                    self._aside.put(copy, copy.freed, -span.high)
            span = span.below

    def preload(self, chain: Chain, tokens: int) -> None:
        self.capacity_tokens += tokens - tokens % self.block_size
        self.register(chain, 0, tokens // self.block_size, NOBODY)

    def check(self) -> None:
        cached = held = 0
        for chain, top in self._tops.items():
            span: Span | None = top
            end = top.high
            while span is not None:
                assert span.low < span.high == end
                assert span.copies
                for copy in span.copies:
                    if copy.holders:
                        held += span.high - span.low
                    else:
                        cached += span.high - span.low
                        assert copy.earlier.later is copy
                        assert (copy.later is copy) == (copy.slot >= 0)
                end, span = span.low, span.below
            assert end == chain.start // self.block_size == self.lookup(chain, end)
        self._check_counts(cached, held)

    def _check_counts(self, cached: int, held: int) -> None:
        assert cached == self._cached
        assert self._blank >= 0
        assert held * self.block_size <= self.held_tokens()

    def _register(self, chain: Chain, low: int, high: int, owner: int) -> None:
        top = self._tops.get(chain)
        if top is not None and top.high > low:
            self._ending_at(top, low)
            span = self._ending_at(top, high)
            while span is not None and span.low >= low:
                span.copies.append(Copy(span, 1, owner))
                span = span.below
            low = top.high
            if low >= high:
                return
        if top is not None and len(top.copies) == 1 and top.copies[0].holders == 1:
            top.high = high  # its one holder is the owner, who holds every block before `low`
        else:
            top = self._tops[chain] = Span(chain, low, high, top)
            top.copies.append(Copy(top, 1, owner))

    def _next_victim(self) -> Copy:
        """The copy that was freed first, among those without a pin if there are any."""
        pinned, aside = self.pinned, self._aside.items
        if pinned is None:
            return self._queue.later
        while self._queue.later is not self._queue and not (aside and aside[0].rank < PINNED):
            copy = self._queue.later
            span = copy.span
            end = pinned.end(span.chain) // self.block_size
            if span.high > end:
                self._split(span, end)
                return copy
            copy.unlink()
            copy.earlier = copy.later = copy
            self._aside.put(copy, PINNED + copy.freed, -span.high)
        return aside[0]

    def _dequeue(self, copy: Copy) -> None:
        if copy.slot < 0:
            copy.unlink()
        else:
            self._aside.discard(copy)

    def _evict(self, copy: Copy, most: int, kind: int) -> None:
        """Blank up to `most` blocks of a free copy, from its end."""
        span = copy.span
        count = min(most, span.high - span.low)
        self._cached -= count
        self._blank += count
        if len(span.copies) > 1:
            self._split(span, span.high - count)
            span.copies.remove(copy)
            self._dequeue(copy)
            return
        size = self.block_size
        self.log.removed(kind, span.chain, (span.high - count) * size, span.high * size)
        span.high -= count
        if span.high == span.low:
            self._dequeue(copy)
            span.copies.clear()
            if span.below is None:
                del self._tops[span.chain]
            else:
                self._tops[span.chain] = span.below

    def _ending_at(self, span: Span, end: int) -> Span | None:
        """The highest span, from `span` down, that ends by `end`; splits one that crosses it."""
        while span.low >= end:
            if span.below is None:
                return None
            span = span.below
        if span.high <= end:
            return span
        self._split(span, end)
        return span.below

    def _split(self, span: Span, end: int) -> None:
        """Give the keys below `end` a span of their own, if there are any."""
        if span.low >= end:
            return
        lower = self._lower_part(span, end)
        span.low = end
        for copy in span.copies:
            part = Copy(lower, copy.holders, copy.owner)
            lower.copies.append(part)
            part.freed = copy.freed
            if copy.slot >= 0:
                self._aside.put(part, copy.rank, -end)
            elif copy.holders == 0:
                part.link_after(copy)

    def _lower_part(self, span: Span, end: int) -> Span:
        lower = span.below = Span(span.chain, span.low, end, span.below)
        return lower

    def _join(self, above: Span | None, span: Span) -> Span:
        """Merge a span into the one above if nothing tells them apart. Returns what holds it."""
        if above is None or len(above.copies) > 1 or len(span.copies) > 1:
            return span
        upper, lower = above.copies[0], span.copies[0]
        if upper.holders != lower.holders:
            return span
        if lower.holders == 0:
            if upper.later is not lower or upper.freed != lower.freed:
                return span
            lower.unlink()
        above.low = span.low
        above.below = span.below
        span.copies.clear()
        return above

    def _copy_of(self, span: Span, owner: int) -> Copy:
        for index in range(len(span.copies) - 1, 0, -1):
            if span.copies[index].owner == owner:
                return span.copies[index]
        return span.copies[0]
