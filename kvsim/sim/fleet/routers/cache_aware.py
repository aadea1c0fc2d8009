"""A generic prefix-aware router. It remembers what it sent where, and never hears of evictions."""

from random import Random
from typing import Final

from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.fleet.routers.scoring import Scoring
from kvsim.sim.fleet.routers.tracking import Endpoint

SLACK_REQUESTS: Final = 4


class CacheAware(Scoring):
    """The highest score wins: matched share of the prompt - in flight / (mean in flight / 2 + 4).

    So a conversation stays unless its replica is far busier than another, while a prefix that
    everybody shares attracts nobody.
    """

    def __init__(self, random: Random, agenda: Agenda) -> None:
        super().__init__(random, agenda)
        self._tokens_per_request = 0.0

    def meet(self, endpoint: Endpoint) -> None:
        self.index.add(endpoint, 1)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        count = len(self.ready)
        self.index.look_up(query.key, query.prompt_tokens)
        requests = self.in_flight / count / 2 + SLACK_REQUESTS
        self._tokens_per_request = query.prompt_tokens / requests
        endpoint = self.first_cheapest(self.turn % count)
        self.turn = endpoint.place + 1
        return endpoint

    def cost(self, endpoint: Endpoint) -> float:
        return self._tokens_per_request * endpoint.in_flight - self.index.matched(endpoint)

    def floor(self, load: float) -> float:
        return self._tokens_per_request * load - self.index.bound

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self.index.of(endpoint).extend(query.key, query.prompt_tokens)
        return 0
