"""The union of some prefixes, from which each can be withdrawn again.

Positions count tokens and are multiples of the block size. As in the caches, a block belongs to the
chain that holds its last token.
"""

from __future__ import annotations

from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain


class Claim(Ranked):
    """A chain is wanted up to some end."""

    def __init__(self, cover: Cover, end: int) -> None:
        super().__init__()
        self.cover = cover
        cover.claims.put(self, -end, 0)


class Cover:
    """The claims on one chain. While there is any, it makes one claim on the chain before it."""

    def __init__(self, chain: Chain, first: int) -> None:
        self.chain = chain
        self.first = first
        self.claims: Heap[Claim] = Heap()
        self.before: Claim | None = None

    def end(self) -> int:
        items = self.claims.items
        return -items[0].rank if items else self.first


class Claims:
    def __init__(self, block_size: int) -> None:
        self._block_size = block_size
        self._covers: dict[Chain, Cover] = {}

    def end(self, chain: Chain) -> int:
        """How far a chain is claimed; 0 if it is not."""
        cover = self._covers.get(chain)
        return 0 if cover is None else cover.end()

    def add(self, chain: Chain, end: int) -> Claim:
        cover = self._cover(chain.holding(end - 1))
        claim = Claim(cover, end)
        while cover.first > 0 and cover.before is None:
            before = self._cover(cover.chain.holding(cover.first - 1))
            cover.before = Claim(before, cover.first)
            cover = before
        return claim

    def withdraw(self, claim: Claim) -> Claim | None:
        """If that leaves its chain unclaimed, returns the claim that must be withdrawn next."""
        cover = claim.cover
        cover.claims.discard(claim)
        if cover.claims.items:
            return None
        del self._covers[cover.chain]
        return cover.before

    def _cover(self, chain: Chain) -> Cover:
        cover = self._covers.get(chain)
        if cover is None:
            first = chain.start - chain.start % self._block_size
            cover = self._covers[chain] = Cover(chain, first)
        return cover
