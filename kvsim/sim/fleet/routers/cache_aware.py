"""A generic prefix-aware router. It remembers what it sent where, and never hears of evictions."""

from random import Random
from typing import Final

from kvsim.sim.attempt import Attempt
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.traces.tree import Chain

SLACK_REQUESTS: Final = 4


class Sent:
    def __init__(self, replica: int, end: int) -> None:
        self.replica = replica
        self.end = end


class CacheAware(Router):
    """The highest score wins: matched share of the prompt - in flight / (mean in flight / 2 + 4).

    So a conversation stays unless its replica is far busier than another, while a prefix that
    everybody shares attracts nobody.
    """

    def __init__(self, random: Random, agenda: Agenda) -> None:
        super().__init__(random, agenda)
        self._sent: dict[Chain, list[Sent]] = {}
        self._matched: list[int] = []  # by replica number, for the query at hand

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        super().use(replicas, now_ps)
        for replica in replicas:
            self.agenda.follow(replica)
        if replicas:
            self._matched += [0] * (replicas[-1].number + 1 - len(self._matched))

    def choose(self, query: Query, now_ps: int) -> Replica:
        count = len(self.replicas)
        total = 0
        self.agenda.catch_up(now_ps)
        for replica in self.replicas:
            total += replica.in_flight()
            self._matched[replica.number] = 0
        self._match(query.key, query.prompt_tokens)
        tokens_per_request = query.prompt_tokens / (total / count / 2 + SLACK_REQUESTS)

        best, best_score = -1, 0.0
        for offset in range(count):
            index = (self.turn + offset) % count
            replica = self.replicas[index]
            score = self._matched[replica.number] - tokens_per_request * replica.in_flight()
            if best < 0 or score > best_score:
                best, best_score = index, score
        self.turn = best + 1
        return self.replicas[best]

    def sent(self, query: Query, attempt: Attempt, replica: Replica, now_ps: int) -> None:
        self._remember(query.key, query.prompt_tokens, replica.number)

    def _match(self, chain: Chain, end: int) -> None:
        matched = self._matched
        while end > 0:
            entries = self._sent.get(chain) if chain.start < end else None
            if entries is not None:
                for sent in entries:
                    if matched[sent.replica] == 0:
                        matched[sent.replica] = min(sent.end, end)
            end = min(end, chain.start)
            chain = chain.parent

    def _remember(self, chain: Chain, end: int, replica: int) -> None:
        known = self._matched[replica]
        while end > known:
            if chain.start < end:
                entries = self._sent.setdefault(chain, [])
                if chain.start >= known:
                    entries.append(Sent(replica, end))
                else:
                    for sent in entries:
                        if sent.replica == replica:
                            sent.end = end
                end = chain.start
            chain = chain.parent
