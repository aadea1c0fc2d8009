"""A tier as one replica sees it: its store, and the time that it takes to get there.

Positions count tokens. A link carries one transfer at a time at its full bandwidth, in order, as
vLLM's copy streams do. Reads and writes have a link each.
"""

from __future__ import annotations

from typing import Final

from kvsim.models.tiers import PRESETS, TierSettings
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.cache.store import FOREVER, Extent, Shelf, Store, Visit
from kvsim.traces.tree import Chain

ON_COMPUTE: Final = 0
ON_HIT: Final = 1
ON_GPU_EVICTION: Final = 2
ON_DEMOTION: Final = 3  # when the tier above evicts
_LEAST_HICACHE_TOKENS: Final = 10


class Link:
    def __init__(self) -> None:
        self.free_ps = 0

    def carry(self, from_ps: int, duration_ps: int) -> int:
        self.free_ps = max(self.free_ps, from_ps) + duration_ps
        return self.free_ps


class Meter:
    """What all replicas moved to and from the tiers of one name, after the warm-up."""

    def __init__(self, from_ps: int) -> None:
        self.from_ps = from_ps
        self.read_bytes = 0
        self.written_bytes = 0


class Site:
    """A store with its own links. A shared tier has one for the whole fleet."""

    def __init__(self, tier: TierSettings) -> None:
        preset = PRESETS[tier.preset]
        ttl_ps = FOREVER if tier.ttl_s is None else from_s(tier.ttl_s)
        self.store = Store(
            tier.capacity_bytes, preset.full_at, preset.evict_to, preset.heads_first, ttl_ps
        )
        self.shelves: dict[object, Shelf] = {}
        self.reads = Link()
        self.writes = Link()


class Level:
    def __init__(
        self, tier: TierSettings, site: Site, keys: object, meter: Meter, above: Level | None
    ) -> None:
        self.name: str = tier.name
        self.shared: bool = tier.shared
        self.answers: bool = tier.answers
        self.chunk: int = tier.chunk_tokens
        self.store = site.store
        # vLLM's own: a request waits for chunks in transfer, and offers again what was refused.
        self.waits: bool = tier.preset == "vllm-cpu"
        self.least_tokens = self.chunk if self.waits else 1
        if tier.preset == "hicache":
            self.least_tokens = _LEAST_HICACHE_TOKENS
        self.trigger: int = _trigger(tier.write, above)
        self.shelf = site.shelves.setdefault(
            (keys, self.chunk), Shelf(self.chunk, tier.token_bytes)
        )
        self.token_ps: int = round(tier.token_bytes * 1000 / tier.replica_gb_per_s)
        self._site_token_ps: int = round(tier.token_bytes * 1000 / tier.fleet_gb_per_s)
        self._token_bytes: int = tier.token_bytes
        self._latency_ps = from_s(tier.latency_ms / 1000)
        self._lease_ps = from_s(PRESETS[tier.preset].lease_s)
        self._site = site
        self._meter = meter
        self._reads = Link()
        self._writes = Link()

    def reach(self, chain: Chain, start: int, length: int, now_ps: int) -> int:
        """How far it continues a hit. Changes nothing."""
        low, high = start // self.chunk, length // self.chunk
        by_ps = NEVER if self.waits else now_ps
        end = self.store.lookup(self.shelf, chain, low, high, now_ps, by_ps) * self.chunk
        return end if end - start >= self.least_tokens else start

    def readable_by(self, now_ps: int, until_ps: int) -> int:
        """How many tokens a read that is asked for now would deliver by a time."""
        tokens, until_ps = NEVER, until_ps - self._latency_ps
        if self.token_ps:
            tokens = (until_ps - max(now_ps, self._reads.free_ps)) // self.token_ps
        if self._site_token_ps:
            left_ps = until_ps - max(now_ps, self._site.reads.free_ps)
            tokens = min(tokens, left_ps // self._site_token_ps)
        return 0 if until_ps < now_ps else max(0, tokens)

    def read(
        self, chain: Chain, start: int, end: int, visit: Visit, now_ps: int, from_ps: int
    ) -> int:
        """Returns when the tokens have arrived."""
        if now_ps >= self._meter.from_ps:
            self._meter.read_bytes += (end - start) * self._token_bytes
        done_ps = self._carry(self._reads, self._site.reads, end - start, now_ps, from_ps)
        low, high = start // self.chunk, (end + self.chunk - 1) // self.chunk
        for extent in self.store.read(self.shelf, chain, low, high, visit, now_ps):
            extent.busy_ps = max(extent.busy_ps, done_ps, now_ps + self._lease_ps)
        return done_ps

    def renew(self, chain: Chain, end: int, visit: Visit, now_ps: int) -> None:
        self.store.read(self.shelf, chain, 0, end // self.chunk, visit, now_ps)

    def write(self, chain: Chain, end: int, visit: Visit, now_ps: int, from_ps: int) -> int:
        """Offer what a visit has not yet offered. Returns when it is written, or 0 if none."""
        fresh = self.store.offer(self.shelf, chain, visit.offered, end // self.chunk, visit, now_ps)
        if not fresh:
            return 0
        tokens = sum([extent.high - extent.low for extent in fresh]) * self.chunk
        if now_ps >= self._meter.from_ps:
            self._meter.written_bytes += tokens * self._token_bytes
        done_ps = self._carry(self._writes, self._site.writes, tokens, now_ps, from_ps)
        _arrive(fresh, done_ps)
        return done_ps

    def fill(
        self, chain: Chain, start: int, end: int, visit: Visit, now_ps: int, done_ps: int
    ) -> None:
        """Keep a copy of what a read from a lower tier brings."""
        low, high = start // self.chunk, end // self.chunk
        _arrive(self.store.offer(self.shelf, chain, low, high, visit, now_ps), done_ps)

    def _carry(self, own: Link, common: Link, tokens: int, now_ps: int, from_ps: int) -> int:
        # The common link is booked from now, so that one replica's long step holds up no other.
        own_ps = own.carry(from_ps, tokens * self.token_ps)
        return max(own_ps, common.carry(now_ps, tokens * self._site_token_ps)) + self._latency_ps


def _trigger(write: str, above: Level | None) -> int:
    if write == "back":
        return ON_GPU_EVICTION if above is None else ON_DEMOTION
    if write == "selective":
        return ON_HIT
    return ON_COMPUTE if above is None or above.trigger == ON_DEMOTION else above.trigger


def _arrive(extents: list[Extent], done_ps: int) -> None:
    for extent in extents:
        extent.ready_ps = extent.busy_ps = done_ps
