"""Routers that name a seat in the fleet, which a replica's replacement takes over."""

from random import Random

from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.ordered import count_below


class BySeat(Router):
    """A seat with no ready replica passes to the next that has one.

    A surge can leave replicas with ordinals beyond the seats. They stand in at vacant ones.
    """

    def __init__(self, random: Random, agenda: Agenda, seats: int) -> None:
        super().__init__(random, agenda)
        self.seats = seats
        self._least_seats = seats
        self._stand_ins: dict[Replica, int] = {}
        self._seated: dict[int, Replica] = {}
        self._taken: list[int] = []

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        self.seats = max(self._least_seats, len(replicas))
        seated = self._seated = {replica.ordinal: replica for replica in replicas}
        moving = []
        for replica in replicas:
            if replica.ordinal >= self.seats:
                seat = self._stand_ins.get(replica, replica.ordinal)
                if seat in seated or seat >= self.seats:
                    moving.append(replica)
                else:
                    seated[seat] = replica
        vacant = [seat for seat in range(self.seats) if seat not in seated]
        for replica, seat in zip(moving, vacant, strict=False):
            seated[seat], self._stand_ins[replica] = replica, seat
        self._taken = sorted(seated)

    def at(self, seat: int) -> Replica:
        return self._seated[self._taken[count_below(self._taken, seat) % len(self._taken)]]


class SessionModulo(BySeat):
    def choose(self, query: Query, now_ps: int) -> Replica:
        if query.session_id >= 0:
            return self.at(query.session_id % self.seats)
        if not self.notes:
            self.notes.append("Sessions whose id is no whole number were numbered in order.")
        return self.at(query.session % self.seats)


class Recorded(BySeat):
    """The replica that the trace names."""

    def choose(self, query: Query, now_ps: int) -> Replica:
        replica = self.at(query.recorded)
        if replica.ordinal != query.recorded and not self.notes:
            self.notes.append("Requests whose recorded replica was not ready went to the next one.")
        return replica
