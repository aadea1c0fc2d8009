"""What every kind of KV memory offers its replica."""

from kvsim.sim.cache.log import CacheLog
from kvsim.traces.tree import Chain


class Cache:
    def __init__(self, capacity_tokens: int, block_size: int, log: CacheLog) -> None:
        self.capacity_tokens = capacity_tokens
        self.block_size = block_size
        self.log = log

    def blank_tokens(self) -> int:
        """Memory that holds nothing."""
        raise NotImplementedError

    def cached_tokens(self) -> int:
        """Memory that holds KV which no request is using."""
        raise NotImplementedError

    def drop(self, last_used_by_ps: int, kind: int) -> None:
        """Remove what nobody has used since a time, and log it as `kind`. Changes state."""
        raise NotImplementedError

    def preload(self, chain: Chain, tokens: int) -> None:
        """Hold a prefix for good, in memory added for it. For replays that prescribe their hits."""
        raise NotImplementedError

    def check(self) -> None:
        """Recount the structure, and raise AssertionError if it is not sound."""
        raise NotImplementedError

    def held_tokens(self) -> int:
        return self.capacity_tokens - self.blank_tokens() - self.cached_tokens()
