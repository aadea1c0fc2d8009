"""Session affinity by consistent hashing, with no regard for load."""

from random import Random
from typing import Final

from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.ordered import count_below

POINTS: Final = 160  # on the ring, for each replica
RING_BITS: Final = 48


class SessionAffinity(Router):
    """Seeded draws stand in for the hashes of replica addresses and session ids."""

    def __init__(self, random: Random, agenda: Agenda) -> None:
        super().__init__(random, agenda)
        self._salt: int = random.getrandbits(64)
        self._points: dict[Replica, list[int]] = {}
        self._sessions: list[int] = []
        self._ring: list[int] = []
        self._owners: dict[int, Replica] = {}

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        self._ring = []

    def choose(self, query: Query, now_ps: int) -> Replica:
        if not self._ring:
            self._owners = {
                point: replica for replica in self.replicas for point in self._points_of(replica)
            }
            self._ring = sorted(self._owners)
        while len(self._sessions) <= query.session:
            self._sessions.append(self.random.getrandbits(RING_BITS))
        after = count_below(self._ring, self._sessions[query.session])
        return self._owners[self._ring[after % len(self._ring)]]

    def _points_of(self, replica: Replica) -> list[int]:
        if replica not in self._points:
            draw = Random(self._salt + replica.number).getrandbits
            self._points[replica] = [draw(RING_BITS) for _ in range(POINTS)]
        return self._points[replica]
