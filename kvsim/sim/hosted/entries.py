"""Cache entries, each of which is a whole prefix, and matches only as a whole."""

from __future__ import annotations

from kvsim.sim.hosted.charges import Charge
from kvsim.traces.tree import Chain, PrefixSet


class Entry:
    def __init__(self, at: int, long: bool, readable_ps: int, expires_ps: int) -> None:
        self.at = at
        self.long = long
        self.readable_ps = readable_ps
        self.expires_ps = expires_ps
        # Who paid for its last tokens, and the entry of that call before them.
        self.writer: Charge | None = None
        self.below: Entry | None = None
        self.paid = 0
        self.paid_long = 0
        self.was_read = False
        self.was_wanted = False  # a later prompt had the same prefix, in time or not

    def mark_read(self) -> None:
        entry: Entry | None = self
        while entry is not None and not entry.was_read:
            entry.was_read = True
            if entry.writer is not None:
                entry.writer.unread -= entry.paid
                entry.writer.unread_long -= entry.paid_long
            entry = entry.below

    def mark_wanted(self) -> None:
        entry: Entry | None = self
        while entry is not None and not entry.was_wanted:
            entry.was_wanted = True
            if entry.writer is not None:
                entry.writer.futile = max(0, entry.writer.futile - entry.paid - entry.paid_long)
            entry = entry.below


class Entries:
    """Those of one scope. Each chain has its own in order of position."""

    def __init__(self) -> None:
        self.prompts = PrefixSet()
        self._live: dict[Chain, list[Entry]] = {}
        self._ever: dict[Chain, list[Entry]] = {}

    def readable(self, chain: Chain, limit: int, now_ps: int, only_long: bool) -> Entry | None:
        """The longest within a prefix. It drops the expired ones that it passes."""
        while limit > 0:
            chain = chain.holding(limit - 1)
            entries = self._live.get(chain)
            if entries is not None:
                for place in range(_count_to(entries, limit) - 1, -1, -1):
                    entry = entries[place]
                    if entry.expires_ps <= now_ps:
                        entries.pop(place)
                    elif entry.readable_ps <= now_ps and (entry.long or not only_long):
                        return entry
            limit = chain.start
        return None

    def ever_written(self, chain: Chain, limit: int) -> Entry | None:
        while limit > 0:
            chain = chain.holding(limit - 1)
            entries = self._ever.get(chain)
            if entries is not None and entries[0].at <= limit:
                return entries[_count_to(entries, limit) - 1]
            limit = chain.start
        return None

    def alive_at(self, chain: Chain, at: int, now_ps: int) -> Entry | None:
        entries = self._live.get(chain.holding(at - 1))
        if not entries:
            return None
        entry = entries[max(0, _count_to(entries, at) - 1)]
        return entry if entry.at == at and entry.expires_ps > now_ps else None

    def put(self, chain: Chain, entry: Entry) -> None:
        chain = chain.holding(entry.at - 1)
        _put(self._live, chain, entry)
        _put(self._ever, chain, entry)


def _put(shelves: dict[Chain, list[Entry]], chain: Chain, entry: Entry) -> None:
    entries = shelves.get(chain)
    if entries is None:
        shelves[chain] = [entry]
        return
    place = _count_to(entries, entry.at)
    if place and entries[place - 1].at == entry.at:
        entries[place - 1] = entry
    else:
        entries.insert(place, entry)


def _count_to(entries: list[Entry], limit: int) -> int:
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) // 2
        if entries[middle].at <= limit:
            low = middle + 1
        else:
            high = middle
    return low
