"""SGLang's radix cache: a tree of page runs, locked by path and evicted by whole leaves.

Nodes are the engine's own, since their boundaries decide what an eviction frees. But no operation
walks them, unless the eviction policy counts hits or priorities:

- a Lane lists the nodes that lie on one chain, so a match is a look-up and a bisection;
- a lock is an end position on each lane of its path;
- an access stamps only the deepest node, and an evicted leaf passes its time to its parent.

Positions count tokens and are multiples of the page size.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.cache.base import PINNED, Cache
from kvsim.sim.cache.log import EVICTED, EXPIRED, FLUSHED, CacheLog
from kvsim.sim.ordered import Heap, Ranked, count_below
from kvsim.traces.tree import Chain

LRU: Final = 0
MRU: Final = 1
FIFO: Final = 2
FILO: Final = 3
LFU: Final = 4  # from here on, inserts update every node of the path
SLRU: Final = 5
PRIORITY: Final = 6
POLICIES: Final = ("lru", "mru", "fifo", "filo", "lfu", "slru", "priority")
PROTECTED_HITS: Final = 2


class Lane:
    """The cached pages of one chain, `first` to `top`. Its last node may go on in another lane."""

    def __init__(self, chain: Chain, first: int) -> None:
        self.chain = chain
        self.first = first
        self.top = first
        self.parent: Lane = self
        self.nodes: list[Node] = []
        self.locks: list[int] = []  # sorted; a locked lane puts one lock on its parent

    def locked_to(self) -> int:
        return self.locks[-1] if self.locks else self.first


class Node(Ranked):
    def __init__(self, parent: Node | None, lane: Lane, end: int) -> None:
        super().__init__()
        self.parent: Node = self if parent is None else parent
        self.lane = lane  # of its last page
        self.end = end
        self.children = 0
        self.accessed = 0
        self.created = 0
        self.hits = 0
        self.priority = 0


class RadixCache(Cache):
    def __init__(self, capacity_tokens: int, page_size: int, policy: str, log: CacheLog) -> None:
        super().__init__(capacity_tokens, page_size, log)
        self.free = capacity_tokens  # the scheduler takes and returns KV outside the tree
        self.evictable = 0
        self.root = Node(None, Lane(Chain(None, 0), 0), 0)
        self._policy: int = POLICIES.index(policy)
        self._lanes: dict[Chain, Lane] = {}
        self._leaves: Heap[Node] = Heap()  # the unlocked ones
        self._time = 0

    def match(self, chain: Chain, tokens: int) -> Node:
        """The node that ends a path's longest cached prefix. Splits and refreshes nodes."""
        return self._reach(chain, tokens)

    def deepest(self, chain: Chain, tokens: int) -> Node:
        """The same node, split off but not refreshed."""
        end = tokens - tokens % self.block_size
        while end > 0:
            first = chain.start - chain.start % self.block_size
            if first < end:
                lane = self._lanes.get(chain)
                if lane is not None:
                    return self._ending_at(lane, min(lane.top, end), accessed=True)
                end = first
            chain = chain.parent
        return self.root

    def insert(self, chain: Chain, end: int, shared: int, counted: int, priority: int) -> Node:
        """Put a request's pages in the tree, and free its copies of those that were there.

        Its first `shared` tokens are the tree's already. Nodes beyond `counted` gain a hit.
        """
        node = self._reach(chain, end)
        self.free += node.end - shared
        if node.end < end:
            node = self._grow(node, chain, end)
            node.priority = priority
        if self._policy >= LFU:
            above = node
            while above is not self.root:
                above.hits += above.end > counted
                above.priority = max(above.priority, priority)
                above = above.parent
            self._rank(node)
        return node

    def lock(self, node: Node) -> None:
        """Protect a node and its ancestors from eviction."""
        self._leaves.discard(node)
        lane, end = node.lane, node.end
        while end > 0:
            locked_to = lane.locked_to()
            lane.locks.insert(count_below(lane.locks, end), end)
            self.evictable -= max(0, end - locked_to)
            if len(lane.locks) > 1:
                break
            lane, end = lane.parent, lane.first

    def unlock(self, node: Node) -> None:
        lane, end = node.lane, node.end
        while end > 0:
            lane.locks.pop(count_below(lane.locks, end))
            self.evictable += max(0, end - lane.locked_to())
            if lane.locks:
                break
            lane, end = lane.parent, lane.first
        self._rank(node)

    def make_room(self, tokens: int) -> None:
        """Evict whole leaves until `tokens` are free or nothing is left to evict."""
        while self.free < tokens and self._leaves.items:
            self._remove(self._leaves.items[0], EVICTED)

    def blank_tokens(self) -> int:
        return self.free

    def cached_tokens(self) -> int:
        return self.evictable

    def flush(self) -> None:
        while self._leaves.items:
            self._remove(self._leaves.items[-1], FLUSHED)

    def expire(self, chain: Chain, kept: int) -> None:
        lane = self._lanes.get(chain)
        if lane is None:
            return
        kept = max(kept, lane.locked_to())
        if 0 < kept < lane.top:
            self._ending_at(lane if kept > lane.first else lane.parent, kept, accessed=False)
        while lane.top > kept:
            self._remove(lane.nodes[-1], EXPIRED)

    def unpin(self, chain: Chain, pinned: int) -> None:
        lane = self._lanes.get(chain)
        if lane is not None and lane.top > pinned:
            self._rank(lane.nodes[-1])

    def preload(self, chain: Chain, tokens: int) -> None:
        self.lock(self.insert(chain, tokens - tokens % self.block_size, 0, 0, 0))

    def check(self) -> None:
        size = locked = 0
        for lane in self._lanes.values():
            assert lane.nodes[0].parent.end <= lane.first < lane.top <= lane.nodes[-1].end
            assert lane.locked_to() <= lane.top
            for index, node in enumerate(lane.nodes):
                assert index == 0 or node.parent is lane.nodes[index - 1]
                assert (node.slot >= 0) == self._is_candidate(node)
            size += lane.top - lane.first
            locked += lane.locked_to() - lane.first
        assert size - locked == self.evictable
        assert self.free >= 0
        assert locked <= self.held_tokens()

    def _reach(self, chain: Chain, tokens: int) -> Node:
        node = self.deepest(chain, tokens)
        if node is not self.root:
            self._refresh(node)
        return node

    def _ending_at(self, lane: Lane, end: int, accessed: bool) -> Node:
        """The lane's node that ends at `end`, made by a split if there is none."""
        nodes = lane.nodes
        index, high = 0, len(nodes) - 1
        while index < high:
            middle = (index + high) >> 1
            if nodes[middle].end < end:
                index = middle + 1
            else:
                high = middle
        lower = nodes[index]
        if lower.end == end:
            return lower
        upper = lower.parent = Node(lower.parent, lane, end)
        upper.children = 1
        upper.created = lower.created
        upper.hits = lower.hits
        upper.priority = lower.priority
        if end < lane.top:
            nodes.insert(index, upper)
        else:
            nodes[index] = upper
        while lane.first > upper.parent.end:
            lane = lane.parent
            lane.nodes[-1] = upper
        if accessed:
            self._refresh(lower)
        self._was_split(upper, lower)
        return upper

    def _was_split(self, upper: Node, lower: Node) -> None:
        """For a cache whose nodes hold more than KV."""

    def _grow(self, parent: Node, chain: Chain, end: int) -> Node:
        self.log.stored(chain, parent.end, end)
        self.evictable += end - parent.end
        parent.children += 1
        self._leaves.discard(parent)
        lane = self._lane(chain, end)
        leaf = Node(parent, lane, end)
        while True:
            lane.nodes.append(leaf)
            lane.top = end
            end = lane.first
            if end > 0 and lane.parent is lane:
                lane.parent = self._lane(lane.chain, end)
            if end <= parent.end:
                break
            lane = lane.parent
        self._refresh(leaf)
        leaf.created = leaf.accessed
        self._rank(leaf)
        return leaf

    def _lane(self, chain: Chain, end: int) -> Lane:
        """The lane of the page that ends at `end`."""
        chain = chain.holding(end - 1)
        lane = self._lanes.get(chain)
        if lane is None:
            lane = self._lanes[chain] = Lane(chain, chain.start - chain.start % self.block_size)
        return lane

    def _remove(self, leaf: Node, kind: int) -> None:
        parent = leaf.parent
        self._leaves.discard(leaf)
        self.free += leaf.end - parent.end
        self.evictable -= leaf.end - parent.end
        lane = leaf.lane
        while True:
            start = max(lane.first, parent.end)
            self.log.removed(kind, lane.chain, start, lane.top)
            lane.top = start
            lane.nodes.pop()
            if not lane.nodes:
                del self._lanes[lane.chain]
            if start == parent.end:
                break
            lane = lane.parent
        parent.children -= 1
        parent.accessed = max(parent.accessed, leaf.accessed)
        self._rank(parent)

    def _refresh(self, node: Node) -> None:
        self._time += 1
        node.accessed = self._time
        if node.slot >= 0:
            self._rank(node)

    def _is_candidate(self, node: Node) -> bool:
        return node.children == 0 and node.lane.locked_to() < node.end

    def _rank(self, node: Node) -> None:
        """Give a node its place in the order of eviction, if it is an unlocked leaf."""
        if not self._is_candidate(node):
            return
        policy = self._policy
        if policy == LRU:
            rank = 0
        elif policy == MRU:
            rank = -node.accessed
        elif policy == FIFO:
            rank = node.created
        elif policy == FILO:
            rank = -node.created
        elif policy == LFU:
            rank = node.hits
        elif policy == SLRU:
            rank = int(node.hits >= PROTECTED_HITS)
        else:
            rank = node.priority
        if self.pinned is not None and node.end <= self.pinned.end(node.lane.chain):
            rank += PINNED
        self._leaves.put(node, rank, node.accessed)
