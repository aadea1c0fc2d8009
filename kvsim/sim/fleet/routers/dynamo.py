"""NVIDIA Dynamo's KV router, as of 1.6. Costs are in tokens: its own blocks times their size."""

from collections import deque
from math import exp
from random import Random
from typing import Final

from kvsim.scenario.router_options import DynamoOptions
from kvsim.scenario.units import from_s
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.fleet.routers.events import Feed
from kvsim.sim.fleet.routers.index import PrefixIndex, Prompt
from kvsim.sim.fleet.routers.ranking import Ranking
from kvsim.sim.fleet.routers.scoring import Scoring
from kvsim.sim.fleet.routers.tracking import Endpoint

TTL_S: Final = 120.0


class Dynamo(Scoring):
    """Cost = tokens left to prefill, with this prompt + prompt tokens held, with this prompt.

    Requests in flight that share a prefix hold it once, and their answers are not counted.
    """

    def __init__(self, random: Random, agenda: Agenda, options: DynamoOptions) -> None:
        super().__init__(random, agenda)
        self._credit: float = options.router_kv_overlap_score_credit
        self._decay: float = options.router_kv_overlap_score_credit_decay
        self._scale: float = options.router_prefill_load_scale
        self._request_blocks: float = options.router_decode_active_request_weight
        self._temperature: float = options.router_temperature
        self._ttl_ps = from_s(options.router_ttl_secs or TTL_S)
        self._events: bool = options.router_kv_events
        # A new router asks each worker for what it holds.
        self._feed = Feed(self.index, agenda, recovers=True)
        self._presumed: deque[Prompt] = deque()
        self._active = PrefixIndex()
        self._backlogs = Ranking(0)
        self._prompt_tokens = 0

    def meet(self, endpoint: Endpoint) -> None:
        block = endpoint.replica.caches[0].block_size
        self.index.add(endpoint, block)
        self._active.add(endpoint, block)

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        if self._events:
            self._feed.subscribe(endpoint, now_ps)

    def leave(self, endpoint: Endpoint) -> None:
        super().leave(endpoint)
        if self._events:
            self._feed.unsubscribe(endpoint)

    def start_rankings(self, count: int) -> None:
        self.loads, self._backlogs = Ranking(count), Ranking(count)

    def rank(self, endpoint: Endpoint) -> None:
        active = self._active.of(endpoint)
        requests = self._request_blocks * active.block * endpoint.in_flight
        load = self._scale * endpoint.prefill_tokens + active.tokens + requests
        self.loads.put(endpoint.place, load)
        if self._decay:
            self._backlogs.put(endpoint.place, float(endpoint.prefill_tokens))

    def catch_up(self, now_ps: int) -> None:
        self._feed.catch_up(now_ps)
        presumed = self._presumed
        while presumed and presumed[0].sent_ps + self._ttl_ps <= now_ps:
            prompt = presumed.popleft()
            prompt.memory.release(prompt.chain, prompt.end)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self._prompt_tokens = query.prompt_tokens
        self.index.look_up(query.key, query.prompt_tokens)
        self._active.look_up(query.key, query.prompt_tokens)
        return self._sample() if self._temperature else self.any_cheapest()

    def exceptions(self) -> list[Endpoint]:
        return self.index.found + self._active.found

    def cost(self, endpoint: Endpoint) -> float:
        credit = self._credit
        if self._decay:
            excess = endpoint.prefill_tokens - self._backlogs.root.load
            credit /= 1 + self._decay * excess / self._prompt_tokens
        prefill = self._prompt_tokens - credit * self.index.matched(endpoint)
        prefill = max(prefill, float(-endpoint.prefill_tokens))
        load = self.loads.load(endpoint.place)
        return load + self._scale * prefill - self._active.matched(endpoint)

    def floor(self, load: float) -> float:
        prefill = self._prompt_tokens - self._credit * self.index.bound
        return load + self._scale * prefill - self._active.bound

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        memory = self.index.of(endpoint)
        matched = memory.match(query.key, query.prompt_tokens) if self._credit else 0
        self._active.of(endpoint).hold(query.key, query.prompt_tokens)
        if not self._events:
            memory.hold(query.key, query.prompt_tokens)
            self._presumed.append(Prompt(memory, query.key, query.prompt_tokens, now_ps))
        return query.prompt_tokens - matched

    def settle(self, query: Query, endpoint: Endpoint) -> None:
        self._active.of(endpoint).release(query.key, query.prompt_tokens)

    def _sample(self) -> Endpoint:
        """A softmax over the costs, scaled to run from 0 to 1."""
        costs = [self.cost(endpoint) for endpoint in self.ready]
        least: float = min(costs)
        spread: float = (max(costs) - least) or 1.0
        weights = [exp((least - cost) / spread / self._temperature) for cost in costs]
        return self.random.choices(self.ready, weights)[0]
