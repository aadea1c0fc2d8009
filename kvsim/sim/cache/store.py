"""What one tier holds: chunks, evicted by least recent use and, usually, tails before heads.

Positions count chunks. A chunk belongs to the chain that holds its last token, and runs of chunks
with the same history are one Extent. Unlike a GPU's cache, a tier can lose a head and keep its
tail: a request renews only the chunks that it reads or offers.

Transfers end at known times, so nothing has to be told when they do. An expired chunk is a miss
at once, and gives up its room when its turn comes or it is written again.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain

FOREVER: Final = -1


class Shelf:
    """The keys of one model. A store that outlives a rollout can have several."""

    def __init__(self, chunk_tokens: int, token_bytes: int) -> None:
        self.chunk_tokens = chunk_tokens
        self.chunk_bytes = chunk_tokens * token_bytes
        self.extents: dict[Chain, list[Extent]] = {}  # in order of position

    def path(self, chain: Chain, low: int, high: int) -> list[Chain]:
        """The chains that have some of a path's chunks, head first."""
        chains = []
        while high > low:
            first = chain.start // self.chunk_tokens
            if first < high:
                chains.append(chain)
                high = first
            chain = chain.parent
        chains.reverse()
        return chains

    def end_of(self, path: list[Chain], index: int, high: int) -> int:
        return path[index + 1].start // self.chunk_tokens if index + 1 < len(path) else high


class Extent(Ranked):
    def __init__(self, shelf: Shelf, chain: Chain, low: int, high: int) -> None:
        super().__init__()
        self.shelf = shelf
        self.chain = chain
        self.low = low
        self.high = high
        self.stamp = 0  # the lowest is evicted first; 0 for a gap
        self.used_ps = 0
        self.ready_ps = 0  # when it has been written
        self.busy_ps = 0  # it is not evicted before
        self.aside = False  # out of the order of eviction, while it is busy
        self.offer = 0  # the last that had it


class Visit:
    """One request's use of one store."""

    def __init__(self) -> None:
        self.stamp = 0
        self.offered = 0  # the chunks before this need no further offer
        self.seen: list[int] = []  # the bounds of the ranges that its end will renew

    def see(self, low: int, high: int) -> None:
        if self.seen and self.seen[-1] == low:
            self.seen[-1] = high
        else:
            self.seen.append(low)
            self.seen.append(high)


class Store:
    def __init__(
        self, capacity_bytes: int, full_at: float, evict_to: float, heads_first: bool, ttl_ps: int
    ) -> None:
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0
        self.evicted: list[Extent] | None = None  # for a tier below, which takes them
        self.found_ready_ps = 0  # the latest among the chunks of the last look-up
        self.found_busy_ps = 0
        self._full_bytes = capacity_bytes - int((1 - full_at) * capacity_bytes)
        self._low_bytes = capacity_bytes - int((1 - evict_to) * capacity_bytes)
        self._heads_first = heads_first
        self._ttl_ps = ttl_ps
        self._order: Heap[Extent] = Heap()
        self._busy: Heap[Extent] = Heap()
        self._stamps = 0
        self._offers = 0

    def lookup(
        self, shelf: Shelf, chain: Chain, low: int, high: int, now_ps: int, by_ps: int
    ) -> int:
        """Where a path's run from `low` ends, among chunks that are written by some time."""
        self.found_ready_ps = self.found_busy_ps = 0
        path = shelf.path(chain, low, high)
        for index, each in enumerate(path):
            end = shelf.end_of(path, index, high)
            extents = shelf.extents.get(each)
            if extents is None:
                return low
            for extent in extents:
                if extent.high <= low:
                    continue
                if extent.low > low or extent.ready_ps > by_ps or self.expired(extent, now_ps):
                    return low
                self.found_ready_ps = max(self.found_ready_ps, extent.ready_ps)
                self.found_busy_ps = max(self.found_busy_ps, extent.busy_ps)
                low = min(extent.high, end)
                if low == end:
                    break
            if low < end:
                break
        return low

    def read(
        self, shelf: Shelf, chain: Chain, low: int, high: int, visit: Visit, now_ps: int
    ) -> list[Extent]:
        """Renew those of some chunks that are here. The caller says how long they are busy."""
        tiles = self._tile(shelf, chain, low, high)
        extents = [each for each in tiles if each.stamp and not self.expired(each, now_ps)]
        for extent in extents:
            self._use(extent, visit, now_ps)
        return extents

    def offer(
        self, shelf: Shelf, chain: Chain, low: int, high: int, visit: Visit, now_ps: int
    ) -> list[Extent]:
        """Renew the chunks that are here, and take the others from the head on while there is room.

        Returns the new ones, for the caller to say when they are ready.
        """
        self._offers += 1
        gaps: list[Extent] = []
        wanted = 0
        for extent in self._tile(shelf, chain, low, high):
            if extent.stamp and self.expired(extent, now_ps):
                self._remove(extent)
            if not extent.stamp:
                visit.see(extent.low, extent.high)
                self._stamp_of(visit)
                gaps.append(extent)
                wanted += (extent.high - extent.low) * shelf.chunk_bytes
            elif extent.ready_ps <= now_ps:
                self._use(extent, visit, now_ps)
            extent.offer = self._offers
        visit.offered = high
        if wanted and self.used_bytes + wanted > self._full_bytes:
            self._evict_to(self._low_bytes - wanted, now_ps)
        for index, gap in enumerate(gaps):
            room = (self.capacity_bytes - self.used_bytes) // shelf.chunk_bytes
            if room < gap.high - gap.low:
                visit.offered = gap.high = gap.low + room
                if room:
                    self._insert(gap, visit.stamp, now_ps)
                return gaps[: index + (room > 0)]
            self._insert(gap, visit.stamp, now_ps)
        return gaps

    def leave(self, shelf: Shelf, chain: Chain, visit: Visit, now_ps: int) -> None:
        """A request has ended: what it used becomes the most recent."""
        self._stamps += 1
        seen = visit.seen
        for index in range(0, len(seen), 2):
            below: Extent | None = None
            for extent in self._tile(shelf, chain, seen[index], seen[index + 1]):
                if extent.stamp:
                    if below is not None and _alike(below, extent, now_ps):
                        self._unlist(below)
                        extent.low = below.low
                    extent.stamp, extent.used_ps = self._stamps, now_ps
                    self._rank(extent)
                    below = extent

    def clear(self) -> None:
        for extent in self._order.items + self._busy.items:
            self._remove(extent)

    def expired(self, extent: Extent, now_ps: int) -> bool:
        ttl_ps = self._ttl_ps
        return ttl_ps != FOREVER and now_ps > max(extent.used_ps + ttl_ps, extent.busy_ps)

    def _tile(self, shelf: Shelf, chain: Chain, low: int, high: int) -> list[Extent]:
        """The extents and gaps that make up a range, head first. Splits those that cross it."""
        tiles: list[Extent] = []
        path = shelf.path(chain, low, high)
        for index, each in enumerate(path):
            end = shelf.end_of(path, index, high)
            extents = shelf.extents.get(each)
            place = 0
            while extents is not None and place < len(extents) and low < end:
                extent = extents[place]
                if extent.low >= end:
                    break
                if extent.low < low < extent.high:
                    extents.insert(place, self._split(extent, low))
                elif extent.high > low:
                    if extent.low > low:
                        tiles.append(Extent(shelf, each, low, extent.low))
                    if extent.high > end:
                        extent = self._split(extent, end)
                        extents.insert(place, extent)
                    tiles.append(extent)
                    low = extent.high
                place += 1
            if low < end:
                tiles.append(Extent(shelf, each, low, end))
            low = end
        return tiles

    def _split(self, extent: Extent, at: int) -> Extent:
        """Returns the part below."""
        lower = Extent(extent.shelf, extent.chain, extent.low, at)
        extent.low = at
        lower.stamp, lower.used_ps = extent.stamp, extent.used_ps
        lower.ready_ps, lower.busy_ps = extent.ready_ps, extent.busy_ps
        self._rank(lower)
        return lower

    def _stamp_of(self, visit: Visit) -> int:
        if not visit.stamp:
            visit.stamp = self._stamps = self._stamps + 1
        return visit.stamp

    def _use(self, extent: Extent, visit: Visit, now_ps: int) -> None:
        visit.see(extent.low, extent.high)
        extent.used_ps = now_ps
        if extent.stamp < self._stamp_of(visit):
            extent.stamp = visit.stamp
            self._rank(extent)

    def _rank(self, extent: Extent) -> None:
        if not extent.aside:
            self._order.put(
                extent, extent.stamp, extent.high if self._heads_first else -extent.high
            )

    def _insert(self, extent: Extent, stamp: int, now_ps: int) -> None:
        extent.stamp, extent.used_ps = stamp, now_ps
        extents = extent.shelf.extents.setdefault(extent.chain, [])
        place = len(extents)
        while place and extents[place - 1].low > extent.low:
            place -= 1
        extents.insert(place, extent)
        self.used_bytes += (extent.high - extent.low) * extent.shelf.chunk_bytes
        self._rank(extent)

    def _evict_to(self, most_bytes: int, now_ps: int) -> None:
        """As far as it can, without the chunks that are busy or in the current offer."""
        order, busy = self._order.items, self._busy.items
        while busy and busy[0].rank <= now_ps:
            extent = busy[0]
            self._busy.discard(extent)
            extent.aside = False
            self._rank(extent)
        while order and self.used_bytes > most_bytes:
            extent = order[0]
            if extent.busy_ps > now_ps or extent.offer == self._offers:
                self._order.discard(extent)
                extent.aside = True
                self._busy.put(extent, extent.busy_ps, 0)
                continue
            size = extent.shelf.chunk_bytes
            count = (self.used_bytes - most_bytes + size - 1) // size
            if count < extent.high - extent.low:
                at = extent.low + count if self._heads_first else extent.high - count
                extents, lower = extent.shelf.extents[extent.chain], self._split(extent, at)
                extents.insert(extents.index(extent), lower)
                extent = lower if self._heads_first else extent
            self._remove(extent)
            if self.evicted is not None and not self.expired(extent, now_ps):
                self.evicted.append(extent)

    def _remove(self, extent: Extent) -> None:
        self.used_bytes -= (extent.high - extent.low) * extent.shelf.chunk_bytes
        self._unlist(extent)

    def _unlist(self, extent: Extent) -> None:
        (self._busy if extent.aside else self._order).discard(extent)
        extent.aside, extent.stamp = False, 0
        extents = extent.shelf.extents[extent.chain]
        extents.remove(extent)
        if not extents:
            del extent.shelf.extents[extent.chain]


def _alike(below: Extent, above: Extent, now_ps: int) -> bool:
    if below.chain is not above.chain or below.high != above.low:
        return False
    ready = max(below.ready_ps, now_ps) == max(above.ready_ps, now_ps)
    return ready and max(below.busy_ps, now_ps) == max(above.busy_ps, now_ps)
