"""A router's own books: which replicas it knows, and what it has in flight on each."""

from __future__ import annotations

from random import Random

from kvsim.sim.attempt import Attempt, Watcher
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.fleet.routers.ranking import Ranking


class Endpoint:
    def __init__(self, replica: Replica, order: int) -> None:
        self.replica = replica
        self.order = order  # among all that this router has known
        self.place = -1  # among the ready ones; -1 while it is not ready
        self.joined_ps = 0
        self.in_flight = 0
        self.prefill_tokens = 0  # the work that it is thought to have before first tokens


class Flight(Watcher):
    """One attempt on the books."""

    def __init__(self, router: Tracking, endpoint: Endpoint, query: Query, tokens: int) -> None:
        self._router = router
        self._endpoint = endpoint
        self._query = query
        self._prefill_tokens = tokens

    def first_token(self, attempt: Attempt) -> None:
        if self._prefill_tokens:
            self._endpoint.prefill_tokens -= self._prefill_tokens
            self._prefill_tokens = 0
            self._router.count(self._endpoint, 0)

    def ended(self, attempt: Attempt) -> None:
        self._endpoint.prefill_tokens -= self._prefill_tokens
        self._prefill_tokens = 0
        self._router.settle(self._query, self._endpoint)
        self._router.count(self._endpoint, -1)


class Tracking(Router):
    """`loads` ranks the ready endpoints. A router that restarts has nothing in flight."""

    def __init__(self, random: Random, agenda: Agenda, counts_flights: bool = True) -> None:
        super().__init__(random, agenda)
        self.ready: list[Endpoint] = []
        self.loads = Ranking(0)
        self.in_flight = 0  # on the ready endpoints
        self._counts_flights = counts_flights
        self._endpoints: dict[Replica, Endpoint] = {}

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        before, self.ready = self.ready, [self.endpoint_of(replica) for replica in replicas]
        joining = [endpoint for endpoint in self.ready if endpoint.place < 0]
        for endpoint in before:
            endpoint.place = -1
        self.in_flight = 0
        for place, endpoint in enumerate(self.ready):
            endpoint.place = place
            self.in_flight += endpoint.in_flight
        self.start_rankings(len(replicas))
        for endpoint in before:
            if endpoint.place < 0:
                self.leave(endpoint)
        for endpoint in joining:
            endpoint.joined_ps = now_ps
            self.join(endpoint, now_ps)
        for endpoint in self.ready:
            self.rank(endpoint)

    def choose(self, query: Query, now_ps: int) -> Replica:
        self.catch_up(now_ps)
        return self.pick(query, now_ps).replica

    def sent(self, query: Query, attempt: Attempt, replica: Replica, now_ps: int) -> None:
        self.catch_up(now_ps)
        endpoint = self.endpoint_of(replica)
        tokens = self.record(query, endpoint, now_ps)
        if self._counts_flights:
            attempt.router = Flight(self, endpoint, query, tokens)
            endpoint.prefill_tokens += tokens
            self.count(endpoint, 1)

    def endpoint_of(self, replica: Replica) -> Endpoint:
        endpoint = self._endpoints.get(replica)
        if endpoint is None:
            endpoint = self._endpoints[replica] = Endpoint(replica, len(self._endpoints))
            if self._counts_flights:
                self.agenda.follow(replica)
            self.meet(endpoint)
        return endpoint

    def count(self, endpoint: Endpoint, requests: int) -> None:
        endpoint.in_flight += requests
        if endpoint.place >= 0:
            self.in_flight += requests
            self.rank(endpoint)

    # What each router adds.

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        raise NotImplementedError

    def catch_up(self, now_ps: int) -> None:
        """Learn what has happened by now."""
        if self._counts_flights:
            self.agenda.catch_up(now_ps)

    def start_rankings(self, count: int) -> None:
        self.loads = Ranking(count)

    def rank(self, endpoint: Endpoint) -> None:
        self.loads.put(endpoint.place, float(endpoint.in_flight))

    def meet(self, endpoint: Endpoint) -> None:
        """It is seen for the first time."""

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        """It has become ready."""

    def leave(self, endpoint: Endpoint) -> None:
        """It is no longer ready."""

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        """A request is sent. Returns the tokens that count until its first token."""
        return 0

    def settle(self, query: Query, endpoint: Endpoint) -> None:
        """A request has ended."""


def start_polling(replica: Replica, poll_ps: int, now_ps: int) -> None:
    """A lazy replica may lag, and no poll may depend on how far."""
    replica.advance(now_ps)
    replica.poll_ps = poll_ps
