"""A Kubernetes Service. It balances connections, at random, and never sees a request."""

from random import Random

from kvsim.scenario.router_options import ServiceOptions
from kvsim.scenario.units import from_s
from kvsim.sim.attempt import COMPLETED, Attempt, Watcher
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.ordered import Heap, Ranked


class Connection(Ranked):
    """Ranked in its pool by when it was last used, latest first."""

    def __init__(self, replica: Replica, number: int, pool: "Heap[Connection]") -> None:
        super().__init__()
        self.replica = replica
        self.number = number
        self.pool = pool
        self.requests = 0
        self.used_ps = 0

    def offer(self, now_ps: int) -> None:
        self.used_ps = max(self.used_ps, now_ps)
        self.pool.put(self, -self.used_ps, self.number)


class Exchange(Watcher):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def ended(self, attempt: Attempt) -> None:
        connection = self._connection
        connection.requests -= 1
        if attempt.outcome == COMPLETED or connection.slot >= 0:  # HTTP/1.1 cancels by closing
            connection.offer(attempt.finished_ps)


class Service(Router):
    """A client takes the connection that it used last, and opens one only when it has none free."""

    def __init__(self, random: Random, agenda: Agenda, options: ServiceOptions) -> None:
        super().__init__(random, agenda)
        self._clients: int = options.clients
        self._keepalive_ps = from_s(options.keepalive_s)
        self._http2: bool = options.http2
        self._pools: dict[int, Heap[Connection]] = {}
        self._ready: set[Replica] = set()
        self._opened = 0

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        for replica in replicas:
            if replica not in self._ready:
                self.agenda.follow(replica)
        self._ready = set(replicas)

    def choose(self, query: Query, now_ps: int) -> Replica:
        free = self._pool(query, now_ps).items
        return free[0].replica if free else self.replicas[self.draw(len(self.replicas))]

    def sent(self, query: Query, attempt: Attempt, replica: Replica, now_ps: int) -> None:
        pool = self._pool(query, now_ps)
        if pool.items and pool.items[0].replica is replica:
            connection = pool.items[0]
        else:
            self._opened += 1
            connection = Connection(replica, self._opened, pool)
        if not self._http2:
            pool.discard(connection)
        elif not pool.items:
            connection.offer(now_ps)
        connection.requests += 1
        attempt.router = Exchange(connection)

    def _pool(self, query: Query, now_ps: int) -> Heap[Connection]:
        """A client's free connections, of which the first is open."""
        self.agenda.catch_up(now_ps)
        pool = self._pools.get(query.session % self._clients)
        if pool is None:
            pool = self._pools[query.session % self._clients] = Heap()
        while pool.items:
            first = pool.items[0]
            alive = first.requests > 0 or now_ps < first.used_ps + self._keepalive_ps
            if alive and first.replica in self._ready:
                break
            pool.discard(first)
        return pool
