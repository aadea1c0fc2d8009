"""The SGLang router's `cache_aware` policy, as of sglang-router 0.3.2."""

from random import Random

from kvsim.scenario.router_options import SglangOptions
from kvsim.scenario.units import from_s
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.base import Query, characters_note
from kvsim.sim.fleet.routers.index import Memory, PrefixIndex
from kvsim.sim.fleet.routers.ranking import Ranking
from kvsim.sim.fleet.routers.tracking import Endpoint, Tracking
from kvsim.traces.tree import Chain


class Claim:
    """Who brought a chain's text into the tree, from `start` on."""

    def __init__(self, start: int, memory: Memory) -> None:
        self.start = start
        self.memory = memory


class SglangRouter(Tracking):
    """Its tree holds text, without salts, and never hears of the engines' evictions."""

    def __init__(self, random: Random, agenda: Agenda, options: SglangOptions) -> None:
        super().__init__(random, agenda)
        self.notes.append(characters_note(options.chars_per_token))
        self._threshold: float = options.cache_threshold
        self._most_gap: int = options.balance_abs_threshold
        self._most_ratio: float = options.balance_rel_threshold
        self._most_tokens = int(options.max_tree_size / options.chars_per_token)
        self._interval_ps = from_s(options.eviction_interval_secs)
        self._trim_ps = 0
        self._overfull: list[Memory] = []
        self._index = PrefixIndex()
        self._claims: dict[Chain, list[Claim]] = {}
        self._negated = Ranking(0)  # whose least is the greatest load
        self._holder: Memory | None = None  # of the last longest match

    def meet(self, endpoint: Endpoint) -> None:
        self._index.add(endpoint, 1)

    def start_rankings(self, count: int) -> None:
        self.loads, self._negated = Ranking(count), Ranking(count)

    def rank(self, endpoint: Endpoint) -> None:
        self.loads.put(endpoint.place, float(endpoint.in_flight))
        self._negated.put(endpoint.place, float(-endpoint.in_flight))

    def catch_up(self, now_ps: int) -> None:
        super().catch_up(now_ps)
        if now_ps >= self._trim_ps:
            self._trim_ps = now_ps - now_ps % self._interval_ps + self._interval_ps
            while self._overfull:
                self._overfull.pop().trim(self._most_tokens)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        least, most = self.loads.root.load, -self._negated.root.load
        if most - least <= self._most_gap or most <= self._most_ratio * least:
            matched = self._longest(query.text, query.prompt_tokens)
            if matched / query.prompt_tokens > self._threshold:
                owner = self._owner(query.text.holding(matched - 1), matched)
                if owner.place >= 0:
                    return owner
                self._index.forget(owner)
                return self.ready[0]
        return self.ready[self.loads.lightest(0)]

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        memory, chain, end = self._index.of(endpoint), query.text, query.prompt_tokens
        known, fitted = self._longest(chain, end), memory.tokens <= self._most_tokens
        memory.remember(chain, end, now_ps)
        if fitted and memory.tokens > self._most_tokens:
            self._overfull.append(memory)
        while end > known:
            chain = chain.holding(end - 1)
            end = max(chain.start, known)
            claims = self._claims.setdefault(chain, [])
            while claims and claims[-1].start >= end:  # on text that was trimmed since
                claims.pop()
            if not claims or claims[-1].memory is not memory:
                claims.append(Claim(end, memory))
        return 0

    def _longest(self, chain: Chain, end: int) -> int:
        while end > 0:
            chain = chain.holding(end - 1)
            holders = self._index.holders.get(chain)
            if holders is not None:
                longest = 0
                for entry in holders:
                    if entry.end > longest:
                        longest, self._holder = entry.end, entry.memory
                        if longest >= end:
                            return end
                return longest
            end = chain.start
        return 0

    def _owner(self, chain: Chain, matched: int) -> Endpoint:
        """A node answers with the worker that made it, for as long as that one remains on it."""
        assert self._holder is not None
        claims = self._claims[chain]
        place = len(claims) - 1
        while claims[place].start >= matched:
            place -= 1
        claim = claims[place]
        if claim.memory.match(chain, matched) < matched:
            return self._holder.endpoint
        return claim.memory.endpoint
