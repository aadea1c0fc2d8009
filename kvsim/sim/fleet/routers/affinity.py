"""Consistent hashing. A new replica has a new address, and so new points on the ring."""

from math import ceil
from random import Random
from typing import Final

from kvsim.scenario.router_options import BoundedLoadOptions
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query, characters_note
from kvsim.sim.fleet.routers.tracking import Endpoint, Tracking
from kvsim.sim.ordered import count_below

SESSION_POINTS: Final = 160  # on the ring, for each replica
RING_BITS: Final = 48


class Ring(Tracking):
    """Seeded draws stand in for the hashes of replica addresses and keys."""

    def __init__(self, random: Random, agenda: Agenda, points: int, counts_flights: bool) -> None:
        super().__init__(random, agenda, counts_flights)
        self._count = points
        self._points: list[list[int]] = []  # of each endpoint
        self._ring: list[int] = []
        self._owners: dict[int, Endpoint] = {}

    def meet(self, endpoint: Endpoint) -> None:
        draw = Random(self.hash_of("addresses") + endpoint.replica.number).getrandbits
        self._points.append([draw(RING_BITS) for _ in range(self._count)])

    def start_rankings(self, count: int) -> None:
        self._ring = []

    def rank(self, endpoint: Endpoint) -> None:
        pass

    def hash_of(self, key: object) -> int:
        point = self.agenda.hashes.get(key)
        if point is None:
            point = self.agenda.hashes[key] = self.random.getrandbits(RING_BITS)
        return point

    def place_of(self, key: object) -> int:
        if not self._ring:
            self._owners = {
                point: endpoint for endpoint in self.ready for point in self._points[endpoint.order]
            }
            self._ring = sorted(self._owners)
        return count_below(self._ring, self.hash_of(key))

    def owner(self, place: int) -> Endpoint:
        return self._owners[self._ring[place % len(self._ring)]]


class SessionAffinity(Ring):
    """With no regard for load."""

    def __init__(self, random: Random, agenda: Agenda) -> None:
        super().__init__(random, agenda, SESSION_POINTS, False)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        return self.owner(self.place_of(query.session))


class BoundedLoad(Ring):
    """KubeAI's: onward round the ring, to the first replica that is not far above the mean."""

    def __init__(self, random: Random, agenda: Agenda, options: BoundedLoadOptions) -> None:
        super().__init__(random, agenda, options.replication, True)
        self._percent: float = options.mean_load_factor
        self._key_tokens = ceil((options.prefix_char_length or 0) / options.chars_per_token)
        if self._key_tokens:
            self.notes.append(characters_note(options.chars_per_token))

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        tokens = min(self._key_tokens, query.prompt_tokens)
        place = self.place_of((query.text.holding(tokens - 1), tokens) if tokens else query.session)
        most = self._percent * (self.in_flight + 1) / (100 * len(self.ready))
        while self.owner(place).in_flight > most:
            place += 1
        return self.owner(place)
