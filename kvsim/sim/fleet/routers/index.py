"""Which prefixes a router believes each replica to hold.

Positions count tokens, in whole blocks. A block belongs to the chain that holds its last token.
"""

from __future__ import annotations

from collections import deque
from math import gcd
from typing import Final

from kvsim.sim.fleet.routers.tracking import Endpoint
from kvsim.sim.ordered import count_below
from kvsim.traces.tree import Chain

FEW: Final = 8  # a chain with more holders than this is not read holder by holder


class Entry:
    """One replica holds one chain up to `end`."""

    def __init__(self, memory: Memory, chain: Chain, end: int, slot: int) -> None:
        self.memory = memory
        self.chain = chain
        self.end = end
        self.slot = slot  # among the chain's holders
        self.ends: list[int] = []  # of the prompts that hold it, sorted


class Prompt:
    def __init__(self, memory: Memory, chain: Chain, end: int, sent_ps: int) -> None:
        self.memory = memory
        self.chain = chain
        self.end = end
        self.sent_ps = sent_ps


class Memory:
    """What one replica is believed to hold: kept with `extend` and `cut`, or else as the union of
    prompts that come and go, with `hold` and `release`."""

    def __init__(self, endpoint: Endpoint, block: int, holders: dict[Chain, list[Entry]]) -> None:
        self.endpoint = endpoint
        self.block = block
        self.tokens = 0
        self.look_up = -1  # the one that `matched` answers
        self.matched = 0
        self._holders = holders
        self._entries: dict[Chain, Entry] = {}
        self._prompts: deque[Prompt] = deque()

    def match(self, chain: Chain, end: int) -> int:
        """How many of a path's first `end` tokens are here."""
        while end > 0:
            if chain.start < end:
                entry = self._entries.get(chain)
                if entry is not None:
                    return self.whole(min(entry.end, end))
                end = chain.start
            chain = chain.parent
        return 0

    def whole(self, tokens: int) -> int:
        return tokens - tokens % self.block

    def extend(self, chain: Chain, end: int) -> None:
        end = self.whole(end)
        while end > 0:
            chain = chain.holding(end - 1)
            first, entry = self.whole(chain.start), self._entry(chain)
            known = entry.end
            if end > known:
                self._resize(entry, end)
            if known > first:
                return
            end = first

    def cut(self, chain: Chain, end: int) -> None:
        """Keep no more of one chain than up to `end`."""
        entry = self._entries.get(chain)
        if entry is not None and end < entry.end:
            self._resize(entry, self.whole(end))

    def hold(self, chain: Chain, end: int) -> None:
        end = self.whole(end)
        while end > 0:
            chain = chain.holding(end - 1)
            entry = self._entry(chain)
            if end >= entry.end:
                entry.ends.append(end)
                self._resize(entry, end)
            else:
                entry.ends.insert(count_below(entry.ends, end + 1), end)
            end = self.whole(chain.start)

    def release(self, chain: Chain, end: int) -> None:
        end = self.whole(end) if self._entries else 0
        while end > 0:
            chain = chain.holding(end - 1)
            entry = self._entries[chain]
            entry.ends.pop(count_below(entry.ends, end + 1) - 1)
            end = self.whole(chain.start)
            self._resize(entry, entry.ends[-1] if entry.ends else end)

    def remember(self, chain: Chain, end: int, now_ps: int) -> None:
        """Hold a prompt until `trim` drops it."""
        self.hold(chain, end)
        self._prompts.append(Prompt(self, chain, end, now_ps))

    def trim(self, most_tokens: int) -> None:
        """Drop what was used least recently, a prompt at a time."""
        while self.tokens > most_tokens:
            prompt = self._prompts.popleft()
            self.release(prompt.chain, prompt.end)

    def empty(self) -> None:
        for entry in list(self._entries.values()):
            self._resize(entry, self.whole(entry.chain.start))

    def _entry(self, chain: Chain) -> Entry:
        entry = self._entries.get(chain)
        if entry is None:
            holders = self._holders.setdefault(chain, [])
            entry = self._entries[chain] = Entry(self, chain, self.whole(chain.start), len(holders))
            holders.append(entry)
        return entry

    def _resize(self, entry: Entry, end: int) -> None:
        self.tokens += end - entry.end
        entry.end = end
        if end <= entry.chain.start:
            del self._entries[entry.chain]
            holders = self._holders[entry.chain]
            last = holders.pop()
            if last is not entry:
                holders[entry.slot], last.slot = last, entry.slot
            elif not holders:
                del self._holders[entry.chain]


class PrefixIndex:
    """After `look_up`, only the endpoints in `found` can match more than `bound` tokens.

    So a prefix that the whole fleet holds costs nothing to look up.
    """

    def __init__(self) -> None:
        self.found: list[Endpoint] = []
        self.bound = 0
        self.grain = 0  # every match is a multiple of this
        self.holders: dict[Chain, list[Entry]] = {}  # in an order that leaps can change
        self._memories: list[Memory] = []
        self._look_up = 0
        self._chain = Chain(None, 0)  # where the look-up stopped

    def add(self, endpoint: Endpoint, block: int) -> None:
        """Endpoints must be added in their order."""
        self._memories.append(Memory(endpoint, block, self.holders))
        self.grain = gcd(self.grain, block)

    def of(self, endpoint: Endpoint) -> Memory:
        return self._memories[endpoint.order]

    def forget(self, endpoint: Endpoint) -> None:
        memory = self.of(endpoint)
        memory.empty()
        self._memories[endpoint.order] = Memory(endpoint, memory.block, self.holders)

    def look_up(self, chain: Chain, end: int) -> None:
        self._look_up += 1
        self.found.clear()
        while end > 0:
            if chain.start < end:
                holders = self.holders.get(chain)
                if holders is not None:
                    if len(holders) > FEW:
                        break
                    for entry in holders:
                        memory = entry.memory
                        if memory.look_up != self._look_up:
                            memory.look_up = self._look_up
                            memory.matched = memory.whole(min(entry.end, end))
                            self.found.append(memory.endpoint)
                end = chain.start
            chain = chain.parent
        self._chain, self.bound = chain, end - end % self.grain

    def matched(self, endpoint: Endpoint) -> int:
        """The tokens that it holds of the prompt that was looked up."""
        memory = self._memories[endpoint.order]
        if memory.look_up != self._look_up:
            memory.look_up = self._look_up
            memory.matched = memory.match(self._chain, self.bound)
        return memory.matched
