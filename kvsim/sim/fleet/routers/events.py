"""An index that follows the engines' store and remove events."""

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import NEVER
from kvsim.sim.cache.log import EVICTED, EXPIRED, FLUSHED, STORED
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.index import Memory, PrefixIndex
from kvsim.sim.fleet.routers.tracking import Endpoint
from kvsim.sim.ordered import Heap, Ranked, count_below


class Subscription(Ranked):
    """Ranked by when its replica's cache may next expire something, even while it idles."""

    def __init__(self, memory: Memory, heard: int) -> None:
        super().__init__()
        self.replica = memory.endpoint.replica
        self._memory = memory
        self._heard = heard
        self._late = heard > 0

    def read(self) -> None:
        """Only events that have their date: those are the same with and without leaps."""
        log, memory, index = self.replica.log, self._memory, self._heard
        dated = len(log.times_ps)
        while index < dated:
            event = log.event(index)
            index += 1
            if event.kind == STORED:
                start = event.start
                while start and index < dated:  # one store is logged from its end backwards
                    part = log.event(index)
                    if part.kind != STORED or part.end != start:
                        break
                    if part.chain is not event.chain.holding(start - 1):
                        break
                    start, index = part.start, index + 1
                # Blocks whose parent is unknown cannot be placed.
                if not self._late or memory.match(event.chain, start) == memory.whole(start):
                    memory.extend(event.chain, event.end)
            elif event.kind in (EVICTED, EXPIRED, FLUSHED):
                memory.cut(event.chain, event.start)
        self._heard = index


class Feed:
    """Unless it `recovers`, a router never learns what was stored before it started."""

    def __init__(self, index: PrefixIndex, agenda: Agenda, recovers: bool) -> None:
        self._index = index
        self._agenda = agenda
        self._recovers = recovers
        self._started_ps = -1
        self._subscriptions: dict[Replica, Subscription] = {}
        self._inbox: list[Replica] = []
        self._expiring: Heap[Subscription] = Heap()

    def subscribe(self, endpoint: Endpoint, now_ps: int) -> None:
        replica, missed = endpoint.replica, 0
        if len(replica.ranks()) > 1:
            cause = "follows the cache of each data-parallel rank; give the ranks as fleet.replicas"
            raise InputError(cause, key="fleet.router")
        if self._started_ps < 0:
            self._started_ps = now_ps
        self._agenda.report(replica, self._inbox)
        if not self._recovers:
            replica.advance(now_ps)
            missed = count_below(replica.log.times_ps, self._started_ps)
        self._subscriptions[replica] = Subscription(self._index.of(endpoint), missed)

    def unsubscribe(self, endpoint: Endpoint) -> None:
        self._expiring.discard(self._subscriptions.pop(endpoint.replica))

    def catch_up(self, now_ps: int) -> None:
        self._read(now_ps)
        expiring = self._expiring.items
        while expiring and expiring[0].rank <= now_ps:
            expiring[0].replica.advance(now_ps)
            self._read(now_ps)

    def _read(self, now_ps: int) -> None:
        self._agenda.catch_up(now_ps)
        for replica in self._inbox:
            subscription = self._subscriptions.get(replica)
            if subscription is not None:
                subscription.read()
                if replica.retention is not None:
                    due_ps = replica.retention.quiet_until(NEVER)
                    self._expiring.put(subscription, due_ps, replica.number)
        self._inbox.clear()
