"""The way from a client to a replica."""

from kvsim.sim.attempt import REJECTED, Attempt
from kvsim.sim.fleet.routers.base import Query, Router


class Ingress:
    def __init__(self, router: Router) -> None:
        self.router = router

    def send(self, attempt: Attempt, query: Query, now_ps: int) -> None:
        router = self.router
        if not router.replicas:
            attempt.end(REJECTED, now_ps, transient=True)
            return
        replica = router.choose(query, now_ps)
        router.sent(query, attempt, replica, now_ps)
        replica.submit(attempt, now_ps)
