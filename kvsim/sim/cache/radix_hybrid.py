"""SGLang's radix cache for a hybrid model: a node may also have a Part in a second pool.

A part is the window layers' KV for the node's tokens, or the linear layers' state at its end. That
pool counts tokens or states, and has its own locks and order of eviction. The cache log tells of
the full-attention KV alone.
"""

from __future__ import annotations

from kvsim.sim.cache.base import PINNED
from kvsim.sim.cache.log import EVICTED, CacheLog
from kvsim.sim.cache.radix import Node, RadixCache
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain


class Part(Ranked):
    def __init__(self, node: Node, locks: int, used: int) -> None:
        super().__init__()
        self.node = node
        self.locks = locks
        self.used = used


class HybridRadixCache(RadixCache):
    def __init__(
        self,
        capacity_tokens: int,
        page_size: int,
        policy: str,
        log: CacheLog,
        window_tokens: int,
        units: int,
    ) -> None:
        super().__init__(capacity_tokens, page_size, policy, log)
        self.window_tokens = window_tokens  # 0 for states
        self.units = units
        self.free_units = units
        self.matched_tokens = 0  # how far full attention reached in the last match
        self._evictable_units = 0
        self._parts: dict[Node, Part] = {}
        self._unlocked: Heap[Part] = Heap()
        self._preloaded: set[Chain] = set()  # these can be resumed anywhere

    def match(self, chain: Chain, tokens: int) -> Node:
        """The last node that has a state, or a whole window behind it."""
        best = node = self.deepest(chain, tokens)
        self.matched_tokens = best.end
        while node is not self.root:
            if node not in self._parts and node.lane.chain not in self._preloaded:
                best = node.parent
            elif best.end - node.parent.end >= self.window_tokens:
                break
            node = node.parent
        if best is not self.root:
            self._refresh(best)
            self._touch(best)
        return best

    def room(self) -> int:
        return self.free_units + self._evictable_units

    def take(self, units: int) -> None:
        """Evict parts as needed. A leaf goes with its part, as nothing could resume from it."""
        while self.free_units < units and self._unlocked.items:
            node = self._unlocked.items[0].node
            if self._is_candidate(node):
                self._remove(node, EVICTED)
            else:
                self._drop(node)
        self.free_units -= units

    def save(self, chain: Chain, start: int, end: int) -> None:
        """Give the cached tokens from `start` to `end` their window KV, or `end` its state."""
        last = node = self._node_at(chain, end)
        if self.window_tokens:
            self._node_at(chain, start)
        while node.end > start:
            if node not in self._parts and node.lane.chain not in self._preloaded:
                self.take(self._size(node))
                self._parts[node] = Part(node, 0, 0)
                self._evictable_units += self._size(node)
            if not self.window_tokens:
                break
            node = node.parent
        self._time += 1
        self._touch(last)

    def drop_states_before(self, node: Node) -> None:
        """A path keeps one state, beside those that are in use or where it branches."""
        while node is not self.root:
            node = node.parent
            part = self._parts.get(node)
            if part is not None and part.locks == 0 and node.children == 1:
                self._drop(node)

    def lock_parts(self, node: Node, change: int) -> None:
        """Add or take away one lock on what a request needs to go on from a node."""
        start = node.end - 1
        if self.window_tokens:
            start = max(0, node.end - self.window_tokens)
            start -= start % self.block_size
            self._node_at(node.lane.chain, start)
        while node is not self.root and node.end > start:
            part = self._parts.get(node)
            if part is not None:
                if part.locks == 0 or part.locks + change == 0:
                    self._evictable_units -= change * self._size(node)
                part.locks += change
                self._rank_part(part)
            node = node.parent

    def unpin(self, chain: Chain, pinned: int) -> None:
        super().unpin(chain, pinned)
        lane = self._lanes.get(chain)
        if lane is not None:
            for node in lane.nodes:
                if node.end > pinned and node in self._parts:
                    self._rank_part(self._parts[node])

    def preload(self, chain: Chain, tokens: int) -> None:
        super().preload(chain, tokens)
        self._preloaded.add(chain)

    def check(self) -> None:
        super().check()
        stored = evictable = 0
        for node, part in self._parts.items():
            assert node in node.lane.nodes
            assert (part.slot >= 0) == (part.locks == 0)
            stored += self._size(node)
            evictable += 0 if part.locks else self._size(node)
        assert evictable == self._evictable_units
        assert 0 <= self.free_units <= self.units - stored

    def _was_split(self, upper: Node, lower: Node) -> None:
        part = self._parts.get(lower)
        if part is not None and self.window_tokens:
            self._parts[upper] = Part(upper, part.locks, part.used)
            self._rank_part(self._parts[upper])

    def _remove(self, leaf: Node, kind: int) -> None:
        while True:
            self._drop(leaf)
            super()._remove(leaf, kind)
            leaf = leaf.parent
            if kind != EVICTED or leaf.slot < 0 or leaf in self._parts:
                return

    def _node_at(self, chain: Chain, end: int) -> Node:
        if end == 0:
            return self.root
        return self._ending_at(self._lanes[chain.holding(end - 1)], end, accessed=False)

    def _size(self, node: Node) -> int:
        return node.end - node.parent.end if self.window_tokens else 1

    def _drop(self, node: Node) -> None:
        if node in self._parts:
            self._unlocked.discard(self._parts.pop(node))
            self._evictable_units -= self._size(node)
            self.free_units += self._size(node)

    def _touch(self, node: Node) -> None:
        reach_tokens = self.window_tokens + self.block_size + 1 if self.window_tokens else 1
        start = node.end - reach_tokens
        while node is not self.root and node.end > start:
            part = self._parts.get(node)
            if part is not None:
                part.used = self._time
                self._rank_part(part)
            node = node.parent

    def _rank_part(self, part: Part) -> None:
        node, pinned = part.node, self.pinned
        if part.locks:
            self._unlocked.discard(part)
        elif pinned is not None and node.end <= pinned.end(node.lane.chain):
            self._unlocked.put(part, PINNED + part.used, -node.end)
        else:
            self._unlocked.put(part, part.used, -node.end)
