"""Routers that keep no memory of the traffic."""

from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router


class RoundRobin(Router):
    def choose(self, query: Query, now_ps: int) -> Replica:
        index = self.turn % len(self.replicas)
        self.turn = index + 1
        return self.replicas[index]


class LeastLoaded(Router):
    """The replica with the fewest requests in flight."""

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        for replica in replicas:
            self.agenda.follow(replica)

    def choose(self, query: Query, now_ps: int) -> Replica:
        count = len(self.replicas)
        best, fewest = 0, -1
        self.agenda.catch_up(now_ps)
        for offset in range(count):
            index = (self.turn + offset) % count
            load = self.replicas[index].in_flight()
            if fewest < 0 or load < fewest:
                best, fewest = index, load
                if load == 0:
                    break
        self.turn = best + 1
        return self.replicas[best]


class Recorded(Router):
    """The replica that the trace names."""

    def choose(self, query: Query, now_ps: int) -> Replica:
        return self.replicas[query.recorded]
