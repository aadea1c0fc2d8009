"""SGLang's waiting queue and its order: first come first served, or longest prefix match."""

from collections import deque
from itertools import islice, pairwise
from typing import Final

from kvsim.models.settings import SglangSettings
from kvsim.sim.cache.radix import RadixCache
from kvsim.sim.engines.sequence import Sequence
from kvsim.traces.tree import Chain, PrefixSet, common_prefix

PERIOD: Final = 32  # of the refresh, and of the window's gate
HEAD: Final = 128  # the most requests that are refreshed or ranked
WINDOW: Final = 64
TWIN_TOKENS: Final = 32
GROUP_TOKENS: Final = 4096


class WaitingQueue:
    def __init__(self, cache: RadixCache, settings: SglangSettings) -> None:
        self.sequences: deque[Sequence] = deque()
        self.count = 0
        self._cache = cache
        self._lpm: bool = settings.lpm
        self._refreshes: bool = settings.caching and settings.eviction_policy == "lru"
        self._window = 0  # its members are the first in the queue
        self._occasions = 0
        self._consultations = 0

    def append(self, sequence: Sequence) -> None:
        self.sequences.append(sequence)
        self.count += 1

    def prepend(self, sequence: Sequence) -> None:
        self.sequences.appendleft(sequence)
        self.count += 1
        if self._window:
            self._window += 1

    def remove(self, sequence: Sequence) -> None:
        index = self.sequences.index(sequence)
        del self.sequences[index]
        self.count -= 1
        if index < self._window:
            self._window -= 1

    def order(self) -> int:
        """Order the queue for a pass, and return how many at its front may be admitted."""
        if self._lpm and not self._window and self.count > HEAD:
            if self._consultations % PERIOD == 0 and self._arrival_order_loses_reuse():
                self._window = WINDOW
            self._consultations += 1
        if self._window:
            self._refresh(self._window)
            self._rank(self._window)
            return self._window
        if self._lpm and self.count <= HEAD:
            self._rank(self.count)
        else:
            self._refresh(0)
        return self.count

    def _refresh(self, start: int) -> None:
        """Now and then, touch the prefixes of waiting requests so that they are not evicted."""
        if not self._refreshes or self.count == start:
            return
        if self._occasions % PERIOD == 0:
            for sequence in reversed(list(islice(self.sequences, start, start + HEAD))):
                self._cache.match(sequence.chain, sequence.length())
        self._occasions += 1

    def _rank(self, count: int) -> None:
        ranked = [self.sequences.popleft() for _ in range(count)]
        beginnings: set[Chain] = set()
        in_order = True
        last_rank = -self._cache.capacity_tokens
        for sequence in ranked:
            length = sequence.length()
            matched = self._cache.match(sequence.chain, length).end
            sequence.rank = -min(matched, length - 1)
            if matched <= TWIN_TOKENS <= length:
                beginning = sequence.chain.holding(TWIN_TOKENS - 1)
                if beginning in beginnings:
                    sequence.rank = 1  # after all others: its twin will compute this prefix
                beginnings.add(beginning)
            in_order = in_order and last_rank <= sequence.rank
            last_rank = sequence.rank
        if not in_order:
            ranked.sort(key=lambda sequence: sequence.rank)
        self.sequences.extendleft(reversed(ranked))

    def _arrival_order_loses_reuse(self) -> bool:
        head = list(islice(self.sequences, WINDOW))
        groups: dict[Chain, list[int]] = {}
        for index, sequence in enumerate(head):
            if sequence.length() >= GROUP_TOKENS:
                groups.setdefault(sequence.chain.holding(GROUP_TOKENS - 1), []).append(index)
        capacity = self._cache.capacity_tokens
        at_risk = 0
        for members in groups.values():
            for earlier, later in pairwise(members):
                common = _common(head[earlier], head[later])
                queued = PrefixSet()
                between = covered = 0
                for other in head[earlier + 1 : later]:
                    between += other.length() - queued.add(other.chain, other.length())
                    covered = max(covered, min(common, _common(head[earlier], other)))
                if between + common - covered > capacity:
                    at_risk += common
        return 2 * at_risk >= 3 * capacity


def _common(one: Sequence, other: Sequence) -> int:
    return common_prefix(one.chain, other.chain, min(one.length(), other.length()))
