"""The way from a client to a replica: a traffic split, a router, and slow start."""

from collections.abc import Callable
from random import Random

from kvsim.sim.attempt import ABORTED, REJECTED, Attempt
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.fleet.slow_start import SlowStart


class Lane:
    """A router and the replicas behind it."""

    def __init__(self, router: Router, slow_start_ps: int) -> None:
        self.router = router
        self.replicas: list[Replica] = []
        self.slow_start = SlowStart(slow_start_ps)

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        if replicas != self.replicas:
            self.replicas = replicas
            self.router.use(list(replicas), now_ps)


class Ingress:
    def __init__(self, new_router: Callable[[], Router], slow_start_ps: int, random: Random):
        self.crashed: set[Replica] = set()
        self.sent = 0  # attempts that reached a replica
        self._new_router = new_router
        self._slow_start_ps = slow_start_ps
        self._draw = random.random
        self._joined_ps: dict[Replica, int] = {}
        self._main = Lane(new_router(), slow_start_ps)
        self._canary: Lane | None = None
        self._canary_share = 0.0
        self._notes: list[str] = []  # of routers that are gone

    def send(self, attempt: Attempt, query: Query, now_ps: int) -> None:
        if (replica := self.pick(attempt, query, now_ps)) is not None:
            replica.submit(attempt, now_ps)

    def pick(self, attempt: Attempt, query: Query, now_ps: int) -> Replica | None:
        """The replica that the attempt must go to. If there is none, the attempt is ended."""
        lane = self._main
        if self._canary is not None:
            draw: float = self._draw()
            if draw < self._canary_share:
                lane = self._canary
        if not lane.replicas:
            attempt.end(REJECTED, now_ps, transient=True)
            return None
        replica = lane.router.choose(query, now_ps)
        if lane.slow_start.ramps:
            replica = lane.slow_start.admit(replica, query.session, now_ps)
        lane.router.sent(query, attempt, replica, now_ps)
        if self.crashed and replica in self.crashed:
            attempt.replica = replica.number
            attempt.end(ABORTED, now_ps, transient=True)
            return None
        self.sent += 1
        return replica

    def is_empty(self) -> bool:
        return not self._main.replicas and self._canary is None

    def route(self, main: list[Replica], canary: list[Replica], share: float, now_ps: int) -> None:
        """Take the replicas that are ready. The canary's get `share` of the requests."""
        first_ps = now_ps if self._joined_ps else -self._slow_start_ps
        for replica in main + canary:
            self._joined_ps.setdefault(replica, first_ps)
        self._canary_share = share
        if self._canary is None and share:
            self._canary = Lane(self._new_router(), self._slow_start_ps)
        elif self._canary is not None and not share:
            self._retire(self._canary.router, now_ps)
            self._canary = None
        for lane in self._lanes():
            lane.use(main if lane is self._main else canary, now_ps)
            lane.slow_start.use(lane.replicas, self._joined_ps, now_ps)

    def promote_canary(self) -> None:
        """Its router, with all that it knows, becomes the main one. `route` must follow."""
        if self._canary is not None:
            self._main, self._canary = self._canary, self._main

    def restart_routers(self, now_ps: int) -> None:
        for lane in self._lanes():
            self._retire(lane.router, now_ps)
            lane.router = self._new_router()
            lane.router.use(list(lane.replicas), now_ps)

    def notes(self) -> list[str]:
        return self._notes + [note for lane in self._lanes() for note in lane.router.notes]

    def _lanes(self) -> list[Lane]:
        return [self._main] if self._canary is None else [self._main, self._canary]

    def _retire(self, router: Router, now_ps: int) -> None:
        router.use([], now_ps)
        self._notes += router.notes
