"""Time to live and pins, for any kind of cache.

A request that lets go of its KV leaves a lease on that prefix. When a lease ends, whatever no other
lease covers and no request holds has expired. A pin is a lease that also puts its prefix last in
the order of eviction. So each request costs two heap entries, and nothing scans the cache.
"""

from typing import Final

from kvsim.scenario.caching import Caching
from kvsim.scenario.units import from_s
from kvsim.sim.attempt import Attempt
from kvsim.sim.cache.base import Cache
from kvsim.sim.cache.claims import Claim, Claims
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.tree import Chain

UNLIMITED: Final = -1


class Lease(Ranked):
    """Ranked by the first instant at which it no longer holds."""

    def __init__(self, kept: Claim | None) -> None:
        super().__init__()
        self.kept = kept  # against expiry, if anything expires


class Pin(Lease):
    """The session's next request to share the token in the `middle` of the prompt follows it up.

    A side call, such as a sub-agent's, shares less and leaves the pin alone.
    """

    def __init__(self, kept: Claim | None, pinned: Claim, attempt: Attempt) -> None:
        super().__init__(kept)
        self.pinned = pinned
        self.middle = attempt.request.input_tokens // 2
        self.key = (attempt.request.session, attempt.chain.holding(self.middle))


class Retention:
    def __init__(self, cache: Cache, settings: Caching) -> None:
        self._cache = cache
        self._ttl_ps = UNLIMITED if settings.ttl_s is None else from_s(settings.ttl_s)
        self._from_start: bool = settings.ttl_from == "start"
        self._pin_ps = from_s(settings.pin_s or 0)
        self._pin_all: bool = settings.pin == "all"
        self._leases: Heap[Lease] = Heap()
        self._made = 0
        self._kept = Claims(cache.block_size)
        self._pinned = Claims(cache.block_size)
        self._awaiting: dict[tuple[int, Chain], list[Pin]] = {}  # a follow-up, by their key
        if self._pin_ps:
            cache.pinned = self._pinned

    def admitted(self, attempt: Attempt) -> None:
        """A request now holds its hit, so the pins that waited for it have done their job."""
        chain, end = attempt.chain, attempt.request.input_tokens
        while end > 0 and self._awaiting:
            chain = chain.holding(end - 1)
            pins = self._awaiting.get((attempt.request.session, chain))
            if pins is not None:
                for pin in pins.copy():
                    if pin.middle < end:
                        self._end(pin)
            end = chain.start

    def used(self, chain: Chain, end: int, admitted_ps: int, now_ps: int) -> None:
        """A request lets go of a prefix: it finished, was cancelled or was preempted."""
        if self._ttl_ps != UNLIMITED:
            last_ps = (admitted_ps if self._from_start else now_ps) + self._ttl_ps
            self._begin(Lease(self._kept.add(chain, end)), max(last_ps + 1, now_ps))

    def finished(self, attempt: Attempt, end: int, now_ps: int) -> None:
        if self._pin_ps and (self._pin_all or attempt.request.continued):
            kept = None if self._ttl_ps == UNLIMITED else self._kept.add(attempt.chain, end)
            pin = Pin(kept, self._pinned.add(attempt.chain, end), attempt)
            self._awaiting.setdefault(pin.key, []).append(pin)
            self._begin(pin, now_ps + self._pin_ps + 1)

    def quiet_until(self, until_ps: int) -> int:
        """That time, or the end of the next lease if it is earlier."""
        items = self._leases.items
        return min(until_ps, items[0].rank) if items else until_ps

    def advance(self, until_ps: int) -> None:
        leases = self._leases.items
        while leases and leases[0].rank <= until_ps:
            lease = leases[0]
            self._end(lease)
            self._cache.log.date(lease.rank)

    def _begin(self, lease: Lease, due_ps: int) -> None:
        self._made += 1
        self._leases.put(lease, due_ps, self._made)

    def _end(self, lease: Lease) -> None:
        self._leases.discard(lease)
        if isinstance(lease, Pin):
            self._unpin(lease)
        claim = lease.kept
        while claim is not None:
            cover = claim.cover
            claim = self._kept.withdraw(claim)
            self._cache.expire(cover.chain, cover.end())

    def _unpin(self, pin: Pin) -> None:
        pins = self._awaiting[pin.key]
        pins.remove(pin)
        if not pins:
            del self._awaiting[pin.key]
        claim: Claim | None = pin.pinned
        while claim is not None:
            cover = claim.cover
            claim = self._pinned.withdraw(claim)
            self._cache.unpin(cover.chain, cover.end())
