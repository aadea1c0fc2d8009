"""What every kind of KV memory offers its replica."""

from typing import Final

from kvsim.sim.cache.claims import Claims
from kvsim.sim.cache.log import CacheLog
from kvsim.traces.tree import Chain

PINNED: Final = 1 << 60  # added to a rank in the order of eviction, to come after all others


class Cache:
    def __init__(self, capacity_tokens: int, block_size: int, log: CacheLog) -> None:
        self.capacity_tokens = capacity_tokens
        self.block_size = block_size
        self.log = log
        self.pinned: Claims | None = None  # evicted last, but free memory like the rest

    def blank_tokens(self) -> int:
        """Memory that holds nothing."""
        raise NotImplementedError

    def cached_tokens(self) -> int:
        """Memory that holds KV which no request is using."""
        raise NotImplementedError

    def flush(self) -> None:
        """Remove all that no request is using."""
        raise NotImplementedError

    def expire(self, chain: Chain, kept: int) -> None:
        """Remove what no request is using of a chain beyond `kept` tokens.

        The chains that leave it beyond that point have had their turn.
        """
        raise NotImplementedError

    def unpin(self, chain: Chain, pinned: int) -> None:
        """A chain is no longer pinned beyond `pinned` tokens."""
        raise NotImplementedError

    def preload(self, chain: Chain, tokens: int) -> None:
        """Hold a prefix for good, in memory added for it. For replays that prescribe their hits."""
        raise NotImplementedError

    def check(self) -> None:
        """Recount the structure, and raise AssertionError if it is not sound."""
        raise NotImplementedError

    def held_tokens(self) -> int:
        return self.capacity_tokens - self.blank_tokens() - self.cached_tokens()
