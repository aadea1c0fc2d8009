"""Ordered collections for the hot paths.

`heapq` can neither remove nor re-rank an item, and both it and `bisect` compare through Python
objects, which costs more than the rest of a scheduling pass.
"""

from __future__ import annotations

from typing import Generic, TypeVar


class Ranked:
    """An item that is in at most one Heap. Lower `(rank, tiebreak)` comes first."""

    def __init__(self) -> None:
        self.rank = 0
        self.tiebreak = 0
        self.slot = -1  # its place in the heap; -1 outside

    def precedes(self, other: Ranked) -> bool:
        if self.rank != other.rank:
            return self.rank < other.rank
        return self.tiebreak < other.tiebreak


T = TypeVar("T", bound=Ranked)


class Heap(Generic[T]):
    def __init__(self) -> None:
        self.items: list[T] = []

    def put(self, item: T, rank: int, tiebreak: int) -> None:
        """Add an item, or move one that is here already."""
        item.rank = rank
        item.tiebreak = tiebreak
        if item.slot < 0:
            item.slot = len(self.items)
            self.items.append(item)
        self._settle(item, item.slot)

    def discard(self, item: T) -> None:
        if item.slot >= 0:
            last = self.items.pop()
            if last is not item:
                self._settle(last, item.slot)
            item.slot = -1

    def _settle(self, item: T, slot: int) -> None:
        items = self.items
        while slot > 0:
            parent = items[(slot - 1) >> 1]
            if not item.precedes(parent):
                break
            items[slot] = parent
            parent.slot, slot = slot, (slot - 1) >> 1
        while (below := 2 * slot + 1) < len(items):
            child = items[below]
            if below + 1 < len(items) and items[below + 1].precedes(child):
                below += 1
                child = items[below]
            if not child.precedes(item):
                break
            items[slot] = child
            child.slot, slot = slot, below
        items[slot] = item
        item.slot = slot


def count_below(values: list[int], value: int) -> int:
    """How many of the sorted `values` are less than `value`."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
