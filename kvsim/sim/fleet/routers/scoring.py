"""Routers that weigh a replica's match against its load, without scoring every replica."""

from random import Random
from typing import Final

from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.index import PrefixIndex
from kvsim.sim.fleet.routers.ranking import Node
from kvsim.sim.fleet.routers.tracking import Endpoint, Tracking

MANY_TIES: Final = 16


class Scoring(Tracking):
    """The lowest cost wins. The search passes over each part of `loads` whose floor cannot win."""

    def __init__(self, random: Random, agenda: Agenda, counts_flights: bool = True) -> None:
        super().__init__(random, agenda, counts_flights)
        self.index = PrefixIndex()
        self.least_cost = 0.0  # of the last search
        self._search = 0
        self._ties: list[Endpoint] = []
        self._most_ties = 0

    def cost(self, endpoint: Endpoint) -> float:
        raise NotImplementedError

    def floor(self, load: float) -> float:
        """The least cost of an endpoint with this load or more, unless it is in `exceptions`."""
        raise NotImplementedError

    def exceptions(self) -> list[Endpoint]:
        return self.index.found

    def leave(self, endpoint: Endpoint) -> None:
        self.index.forget(endpoint)

    def first_cheapest(self, start: int) -> Endpoint:
        """Among equals, the first from a place on."""
        self._find(start, 1)
        return self._ties[0]

    def any_cheapest(self) -> Endpoint:
        """Among equals, each with the same chance."""
        self._find(0, MANY_TIES)
        if len(self._ties) < MANY_TIES:
            return self._ties[self.draw(len(self._ties))]
        while True:
            endpoint = self.ready[self.draw(len(self.ready))]
            if self.cost(endpoint) == self.least_cost:
                return endpoint

    def _find(self, start: int, most_ties: int) -> None:
        loads = self.loads
        self._search += 1
        self._ties.clear()
        self._most_ties = most_ties
        lightest = loads.lightest(start)
        loads.mark(lightest, self._search)
        self.least_cost = self.cost(self.ready[lightest])
        for endpoint in self.exceptions():
            if endpoint.place >= 0:
                loads.mark(endpoint.place, self._search)
                cost = self.cost(endpoint)
                if cost < self.least_cost:
                    self.least_cost = cost
        self._visit(loads.root, start, len(self.ready))
        self._visit(loads.root, 0, start)

    def _visit(self, node: Node, first: int, end: int) -> None:
        if node.end <= first or node.first >= end:
            return
        wanted = len(self._ties) < self._most_ties
        if node.marked != self._search:
            floor = self.floor(node.load)
            if floor > self.least_cost or (floor == self.least_cost and not wanted):
                return
        if node.left is not node:
            self._visit(node.left, first, end)
            self._visit(node.right, first, end)
            return
        endpoint = self.ready[node.first]
        cost = self.cost(endpoint)
        if cost < self.least_cost:
            self.least_cost = cost
            self._ties.clear()
            self._ties.append(endpoint)
        elif cost == self.least_cost and wanted:
            self._ties.append(endpoint)
