"""The llm-d router, as of v0.10: weighted scorers, or the affinity filter with token load."""

from random import Random
from typing import Final

from kvsim.scenario.router_options import (
    LlmdAffinityOptions,
    LlmdApproximateOptions,
    LlmdIndexOptions,
    LlmdLoadOptions,
    LlmdPreciseOptions,
)
from kvsim.scenario.units import from_s
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.fleet.routers.events import Feed
from kvsim.sim.fleet.routers.index import PrefixIndex
from kvsim.sim.fleet.routers.scoring import Scoring
from kvsim.sim.fleet.routers.tracking import Endpoint, start_polling

LEAST_BLOCK_TOKENS: Final = 64
FILTERED_OUT: Final = 1e30


class Estimates:
    """The approximate index: an LRU for each pod of what was sent there.

    It has as many entries as the engine has blocks, even where its own blocks are larger.
    """

    def __init__(self, index: PrefixIndex, options: LlmdIndexOptions) -> None:
        self._index = index
        self._block: int = options.block_size_tokens or 0
        self._blocks: int = options.lru_capacity_per_server or 0
        self._most_tokens: int = options.max_prefix_tokens_to_match

    def meet(self, endpoint: Endpoint) -> None:
        engine_block = endpoint.replica.caches[0].block_size
        self._index.add(endpoint, self._block or max(LEAST_BLOCK_TOKENS, engine_block))

    def hashed_tokens(self, query: Query) -> int:
        return min(query.prompt_tokens, self._most_tokens)

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> None:
        memory, cache = self._index.of(endpoint), endpoint.replica.caches[0]
        memory.remember(query.key, self.hashed_tokens(query), now_ps)
        memory.trim(memory.block * (self._blocks or cache.capacity_tokens // cache.block_size))


class LoadOnly(Scoring):
    """Scores waiting requests and KV usage as of the last poll, and nothing sent since."""

    def __init__(
        self, random: Random, agenda: Agenda, options: LlmdLoadOptions | LlmdApproximateOptions
    ) -> None:
        super().__init__(random, agenda, False)
        self._queue_weight: float = options.queue_weight
        self._kv_weight: float = options.kv_cache_weight
        self._poll_ps = from_s(options.refresh_metrics_interval_ms / 1000)
        self._polled_ps = -1
        self._prefix_weight = 0.0
        self._hashed_tokens = 1

    def meet(self, endpoint: Endpoint) -> None:
        self.index.add(endpoint, endpoint.replica.caches[0].block_size)

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        start_polling(endpoint.replica, self._poll_ps, now_ps)

    def start_rankings(self, count: int) -> None:
        super().start_rankings(count)
        self._polled_ps = -1

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        polled_ps = now_ps - now_ps % self._poll_ps
        if polled_ps != self._polled_ps:
            self._polled_ps = polled_ps
            self._poll(polled_ps)
        return self.any_cheapest()

    def score_prefixes(self, query: Query, tokens: int, weight: float) -> None:
        self.index.look_up(query.key, tokens)
        self._prefix_weight = weight
        self._hashed_tokens = max(1, tokens - tokens % self.index.grain)

    def cost(self, endpoint: Endpoint) -> float:
        share = self.index.matched(endpoint) / self._hashed_tokens
        return self.loads.load(endpoint.place) - self._prefix_weight * share

    def floor(self, load: float) -> float:
        return load - self._prefix_weight * (self.index.bound / self._hashed_tokens)

    def _poll(self, polled_ps: int) -> None:
        fewest, most = -1, 0
        for endpoint in self.ready:
            waiting = endpoint.replica.polled(polled_ps).waiting
            fewest, most = waiting if fewest < 0 else min(fewest, waiting), max(most, waiting)
        for endpoint in self.ready:
            gauges = endpoint.replica.polled(polled_ps)
            queue = (gauges.waiting - fewest) / max(1, most - fewest)
            usage = gauges.held_tokens / endpoint.replica.caches[0].capacity_tokens
            self.loads.put(endpoint.place, self._queue_weight * queue + self._kv_weight * usage)


class Approximate(LoadOnly):
    def __init__(self, random: Random, agenda: Agenda, options: LlmdApproximateOptions) -> None:
        super().__init__(random, agenda, options)
        self._weight: float = options.prefix_weight
        self._estimates = Estimates(self.index, options)

    def meet(self, endpoint: Endpoint) -> None:
        self._estimates.meet(endpoint)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self.score_prefixes(query, self._estimates.hashed_tokens(query), self._weight)
        return super().pick(query, now_ps)

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self._estimates.record(query, endpoint, now_ps)
        return 0


class Precise(LoadOnly):
    """A prefix has no holder until an engine has stored it, so a burst of a new one scatters."""

    def __init__(self, random: Random, agenda: Agenda, options: LlmdPreciseOptions) -> None:
        super().__init__(random, agenda, options)
        self._weight: float = options.prefix_weight
        self._feed = Feed(self.index, agenda, recovers=False)

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        super().join(endpoint, now_ps)
        self._feed.subscribe(endpoint, now_ps)

    def leave(self, endpoint: Endpoint) -> None:
        super().leave(endpoint)
        self._feed.unsubscribe(endpoint)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self._feed.catch_up(now_ps)
        self.score_prefixes(query, query.prompt_tokens, self._weight)
        return super().pick(query, now_ps)


class Affinity(Scoring):
    """Stays among the warm pods until they are far behind; the fewest tokens to prefill win."""

    def __init__(self, random: Random, agenda: Agenda, options: LlmdAffinityOptions) -> None:
        super().__init__(random, agenda)
        self._estimates = Estimates(self.index, options)
        self._threshold: float = options.affinity_threshold
        self._most_behind: float = (
            options.max_ttft_penalty_ms / 1000 * options.peak_prefill_throughput
        )
        self._most_tokens = float(options.queue_threshold_tokens)
        self._least_share = 0.0  # of the prompt, to pass the filter
        self._hashed_tokens = 1
        self._prompt_tokens = 0  # 0 while the filter compares the pods' backlogs alone

    def meet(self, endpoint: Endpoint) -> None:
        self._estimates.meet(endpoint)

    def rank(self, endpoint: Endpoint) -> None:
        self.loads.put(endpoint.place, float(endpoint.prefill_tokens))

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        tokens = self._estimates.hashed_tokens(query)
        self.index.look_up(query.key, tokens)
        self._hashed_tokens = max(1, tokens - tokens % self.index.grain)
        self._least_share, self._prompt_tokens = self._threshold, 0
        self.first_cheapest(0)
        if self.least_cost - self.loads.root.load > self._most_behind:
            self._least_share = 0.0
        self._prompt_tokens = query.prompt_tokens
        return self.any_cheapest()

    def cost(self, endpoint: Endpoint) -> float:
        return self._cost(float(endpoint.prefill_tokens), self.index.matched(endpoint))

    def floor(self, load: float) -> float:
        return self._cost(load, self.index.bound)

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        tokens = self._estimates.hashed_tokens(query)
        matched = self.index.of(endpoint).match(query.key, tokens)
        self._estimates.record(query, endpoint, now_ps)
        return query.prompt_tokens - matched

    def _cost(self, load: float, matched: int) -> float:
        if matched / self._hashed_tokens < self._least_share:
            return FILTERED_OUT
        if not self._prompt_tokens:
            return load
        return min(load + (self._prompt_tokens - matched), self._most_tokens)
