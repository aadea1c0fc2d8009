"""vLLM's pool for a hybrid model: further groups of layers on the full group's free queue.

A window or state group gives keys to some blocks only, and lets go of a request's head first. So
what it holds of a chain has holes, and is a sorted list of Pieces. Positions count blocks. The
cache log tells of the full-attention group alone.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.cache.blocks import NOBODY, BlockPool, Copy, Span
from kvsim.sim.cache.log import EXPIRED, CacheLog
from kvsim.traces.tree import Chain

Key = tuple[Chain, int]  # the chain of a block's last token, and the block's end


class Piece(Span):
    def __init__(self, group: Group, chain: Chain, low: int, high: int) -> None:
        super().__init__(chain, low, high, None)
        self.group = group


_NO_PIECES: Final[list[Piece]] = []


class Group:
    def __init__(self, block_size: int) -> None:
        self.pieces: dict[Chain, list[Piece]] = {}
        # The latest state of each conversation, and the one that it followed if it was the latest.
        self.tips: dict[Key, Key | None] = {}
        self._block_size = block_size

    def longest(self, chain: Chain, end: int, need: int) -> int:
        """The last place up to `end` that has the `need` blocks before it, or all of them."""
        best = low = end
        while end > 0:
            first = chain.start // self._block_size
            if first < end:
                pieces = self.pieces.get(chain, _NO_PIECES)
                for index in range(_count_from_below(pieces, end) - 1, -1, -1):
                    piece = pieces[index]
                    high = min(piece.high, end)
                    if high < low:
                        best = high
                    low = piece.low
                    if best - low >= need:
                        return best
                end = first
            chain = chain.parent
        return 0 if low else best

    def first_copy(self, key: Key) -> Copy | None:
        chain, end = key
        pieces = self.pieces.get(chain, _NO_PIECES)
        index = _count_from_below(pieces, end)
        return pieces[index - 1].copies[0] if index and pieces[index - 1].high >= end else None


class GroupedPool(BlockPool):
    """Its figures in tokens are shares of the capacity that the engine logs."""

    def __init__(
        self, logged_tokens: int, blocks: int, block_size: int, groups: int, log: CacheLog
    ) -> None:
        super().__init__(logged_tokens, block_size, log)
        self.blocks = self._blank = blocks
        self.groups = [Group(block_size) for _ in range(groups)]
        self.unwritten: set[Copy] = set()  # states that the step being built has yet to compute
        self._logged_tokens = logged_tokens
        self._superseded = Copy(self._queue.span, 0, NOBODY)  # a ring that is evicted first

    def usable(self, chain: Chain, end: int, need: int) -> int:
        """How much of a full-attention hit every group can resume from. Changes nothing."""
        turn = agreed = 0
        while end and agreed < len(self.groups):
            found = self.groups[turn % len(self.groups)].longest(chain, end, need)
            agreed = agreed + 1 if found == end else 1
            end = found
            turn += 1
        return end

    def free_in_groups(self, chain: Chain, low: int, high: int) -> int:
        """How many of the groups' blocks of a hit are in the free queue."""
        count = 0
        for group in self.groups:
            for piece in self._between(group, chain, low, high):
                if piece.copies[0].holders == 0:
                    count += piece.high - piece.low
        return count

    def claim_in_groups(self, chain: Chain, low: int, high: int) -> None:
        for group in self.groups:
            for piece in self._between(group, chain, low, high):
                copy = piece.copies[0]
                if copy.holders == 0:
                    self._dequeue(copy)
                    self._cached -= piece.high - piece.low
                copy.holders += 1

    def register_in(self, group: Group, chain: Chain, start: int, end: int, owner: int) -> None:
        while end > start:
            low = max(start, chain.start // self.block_size)
            if low < end:
                self._add_copies(group, chain, low, end, owner)
                end = low
            chain = chain.parent

    def release_in(
        self, group: Group, chain: Chain, low: int, high: int, hit: int, owner: int
    ) -> None:
        """Let go of blocks, last to first. Those below `hit` were claimed."""
        self._releases += 1
        self._blank += high - low
        for piece in self._between(group, chain, low, high):
            copy = piece.copies[0] if piece.high <= hit else self._copy_of(piece, owner)
            if copy.owner == owner:
                copy.owner = NOBODY
            elif piece.high > hit:
                continue  # the owner's own block has no key
            self._blank -= piece.high - piece.low
            copy.holders -= 1
            if copy.holders == 0:
                copy.freed = self._releases
                copy.link_after(self._queue.earlier)
                self._cached += piece.high - piece.low

    def release_blank(self, count: int) -> None:
        self._blank += count

    def withdraw(self, group: Group, chain: Chain, end: int, owner: int) -> None:
        """Blank a state whose step will not run."""
        piece = self._between(group, chain, end - 1, end)[0]
        copy = self._copy_of(piece, owner)
        self._cached += 1
        self._evict(copy, 1, EXPIRED)

    def supersede(self, copy: Copy) -> None:
        if copy.holders == 0:
            self._dequeue(copy)
            copy.link_after(self._superseded.earlier)

    def blank_tokens(self) -> int:
        return self._blank * self._logged_tokens // self.blocks

    def cached_tokens(self) -> int:
        return self.free() * self._logged_tokens // self.blocks - self.blank_tokens()

    def flush(self) -> None:
        super().flush()
        for group in self.groups:
            group.tips.clear()

    def expire(self, chain: Chain, kept: int) -> None:
        super().expire(chain, kept)
        top = self._tops.get(chain)  # what a request is using keeps its windows and states
        end = max(kept // self.block_size, 0 if top is None else top.high)
        for piece in self._beyond(chain, end):
            for copy in piece.copies.copy():
                if copy.holders == 0:
                    self._evict(copy, piece.high - piece.low, EXPIRED)

    def unpin(self, chain: Chain, pinned: int) -> None:
        super().unpin(chain, pinned)
        for piece in self._beyond(chain, pinned // self.block_size):
            for copy in piece.copies:
                if copy.slot >= 0:
                    self._aside.put(copy, copy.freed, -piece.high)

    def preload(self, chain: Chain, tokens: int) -> None:
        super().preload(chain, tokens)
        for group in self.groups:
            self.register_in(group, chain, 0, tokens // self.block_size, NOBODY)

    def _check_counts(self, cached: int, held: int) -> None:
        for group in self.groups:
            for chain, pieces in group.pieces.items():
                end = chain.start // self.block_size
                for piece in pieces:
                    assert end <= piece.low < piece.high
                    assert piece.copies
                    end = piece.high
                    cached += (end - piece.low) * sum([not each.holders for each in piece.copies])
        assert cached == self._cached
        assert self._blank >= 0
        assert self.free() <= self.blocks

    def _next_victim(self) -> Copy:
        copy = self._superseded.later
        return super()._next_victim() if copy is self._superseded else copy

    def _evict(self, copy: Copy, most: int, kind: int) -> None:
        piece = copy.span
        if not isinstance(piece, Piece) or len(piece.copies) > 1:
            super()._evict(copy, most, kind)
            return
        count = min(most, piece.high - piece.low)
        self._cached -= count
        self._blank += count
        piece.high -= count
        if piece.high == piece.low:
            self._dequeue(copy)
            piece.copies.clear()
            pieces = piece.group.pieces[piece.chain]
            pieces.pop(_count_from_below(pieces, piece.low))
            if not pieces:
                del piece.group.pieces[piece.chain]

    def _lower_part(self, span: Span, end: int) -> Span:
        if not isinstance(span, Piece):
            return super()._lower_part(span, end)
        lower = Piece(span.group, span.chain, span.low, end)
        pieces = span.group.pieces[span.chain]
        pieces.insert(_count_from_below(pieces, span.low), lower)
        return lower

    def _cut(self, pieces: list[Piece], end: int) -> int:
        """Let no piece cross `end`, and return how many lie below it."""
        count = _count_from_below(pieces, end)
        if count and pieces[count - 1].high > end:
            self._split(pieces[count - 1], end)
        return count

    def _between(self, group: Group, chain: Chain, start: int, end: int) -> list[Piece]:
        """The pieces of a stretch of a path, last to first."""
        found: list[Piece] = []
        while end > start:
            low = max(start, chain.start // self.block_size)
            if low < end:
                pieces = group.pieces.get(chain)
                if pieces is not None:
                    below = self._cut(pieces, low)
                    for index in range(self._cut(pieces, end) - 1, below - 1, -1):
                        found.append(pieces[index])
                end = low
            chain = chain.parent
        return found

    def _beyond(self, chain: Chain, end: int) -> list[Piece]:
        found: list[Piece] = []
        for group in self.groups:
            pieces = group.pieces.get(chain, _NO_PIECES)
            below = self._cut(pieces, end)
            found += pieces[below:]
        return found

    def _add_copies(self, group: Group, chain: Chain, low: int, high: int, owner: int) -> None:
        pieces = group.pieces.setdefault(chain, [])
        index = self._cut(pieces, low)
        self._cut(pieces, high)
        while low < high:
            stop = min(high, pieces[index].low) if index < len(pieces) else high
            if stop > low:
                pieces.insert(index, Piece(group, chain, low, stop))
            piece = pieces[index]
            piece.copies.append(Copy(piece, 1, owner))
            low = piece.high
            index += 1


def _count_from_below(pieces: list[Piece], block: int) -> int:
    """How many of the pieces begin below a block."""
    low, high = 0, len(pieces)
    while low < high:
        middle = (low + high) >> 1
        if pieces[middle].low < block:
            low = middle + 1
        else:
            high = middle
    return low
