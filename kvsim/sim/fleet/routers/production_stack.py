"""The routing logics of vLLM's production-stack that look at prompts, as of August 2026."""

from collections import deque
from random import Random
from typing import Final

from kvsim.scenario.router_options import LoadAwareOptions, PrefixAwareOptions
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query, characters_note
from kvsim.sim.fleet.routers.events import Feed
from kvsim.sim.fleet.routers.ranking import Ranking
from kvsim.sim.fleet.routers.scoring import Scoring
from kvsim.sim.fleet.routers.tracking import Endpoint

TRIE_CHUNK_CHARS: Final = 128
LMCACHE_CHUNK_TOKENS: Final = 256
RATE_WINDOW_PS: Final = 60 * PS_PER_S


class Sent:
    def __init__(self, endpoint: Endpoint, time_ps: int) -> None:
        self.endpoint = endpoint
        self.time_ps = time_ps


class WithRates(Scoring):
    """Where a logic has no answer, the replica that was sent least in the last minute wins."""

    def __init__(self, random: Random, agenda: Agenda, counts_flights: bool) -> None:
        super().__init__(random, agenda, counts_flights)
        self._recent: deque[Sent] = deque()
        self._counts: list[int] = []  # of each endpoint
        self._rates = Ranking(0)

    def meet(self, endpoint: Endpoint) -> None:
        self._counts.append(0)

    def start_rankings(self, count: int) -> None:
        self.loads, self._rates = Ranking(count), Ranking(count)
        for endpoint in self.ready:
            self._tally(endpoint, 0)

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self._expire(now_ps)
        self._recent.append(Sent(endpoint, now_ps))
        self._tally(endpoint, 1)
        return 0

    def least_sent(self, now_ps: int) -> Endpoint:
        self._expire(now_ps)
        return self.ready[self._rates.lightest(0)]

    def _expire(self, now_ps: int) -> None:
        while self._recent and self._recent[0].time_ps < now_ps - RATE_WINDOW_PS:
            self._tally(self._recent.popleft().endpoint, -1)

    def _tally(self, endpoint: Endpoint, requests: int) -> None:
        self._counts[endpoint.order] += requests
        if endpoint.place >= 0:
            self._rates.put(endpoint.place, float(self._counts[endpoint.order]))


class PrefixAware(WithRates):
    """Any of the longest matches, whatever the load. Its trie forgets nothing."""

    def __init__(self, random: Random, agenda: Agenda, options: PrefixAwareOptions) -> None:
        super().__init__(random, agenda, False)
        self.notes.append(characters_note(options.chars_per_token))
        self._chunk_tokens: int = round(TRIE_CHUNK_CHARS / options.chars_per_token)
        self._least_chars: int = options.prefix_min_match_length

    def meet(self, endpoint: Endpoint) -> None:
        super().meet(endpoint)
        self.index.add(endpoint, self._chunk_tokens)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self.index.look_up(query.text, query.prompt_tokens)
        endpoint = self.any_cheapest()
        chars = self.index.matched(endpoint) // self._chunk_tokens * TRIE_CHUNK_CHARS
        return endpoint if chars >= self._least_chars else self.least_sent(now_ps)

    def cost(self, endpoint: Endpoint) -> float:
        return float(-self.index.matched(endpoint))

    def floor(self, load: float) -> float:
        return float(-self.index.bound)

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self.index.of(endpoint).extend(query.text, query.prompt_tokens)
        return super().record(query, endpoint, now_ps)


class LoadAware(WithRates):
    """The highest score wins: matched share - beta * (in flight - mean) / max(1, mean)."""

    def __init__(self, random: Random, agenda: Agenda, options: LoadAwareOptions) -> None:
        super().__init__(random, agenda, True)
        self.notes.append("LMCache is not modelled: the router is told what the GPU caches hold.")
        self._beta: float = options.loadaware_beta
        self._feed = Feed(self.index, agenda, recovers=False)
        self._tokens_per_request = 0.0

    def meet(self, endpoint: Endpoint) -> None:
        super().meet(endpoint)
        self.index.add(endpoint, endpoint.replica.caches[0].block_size)

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        self._feed.subscribe(endpoint, now_ps)

    def leave(self, endpoint: Endpoint) -> None:
        super().leave(endpoint)
        self._feed.unsubscribe(endpoint)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self._feed.catch_up(now_ps)
        self.index.look_up(query.key, query.prompt_tokens)
        self._tokens_per_request = 0.0
        self.first_cheapest(0)
        if not self.least_cost:  # nobody holds a chunk of it
            return self.least_sent(now_ps)
        mean = max(1.0, self.in_flight / len(self.ready))
        self._tokens_per_request = self._beta * query.prompt_tokens / mean
        return self.first_cheapest(0)

    def cost(self, endpoint: Endpoint) -> float:
        return self._cost(float(endpoint.in_flight), self.index.matched(endpoint))

    def floor(self, load: float) -> float:
        return self._cost(load, self.index.bound)

    def _cost(self, load: float, matched: int) -> float:
        return self._tokens_per_request * load - (matched - matched % LMCACHE_CHUNK_TOKENS)
