"""Data-parallel ranks: schedulers with caches of their own, behind one address.

A router sees one replica. SGLang deals requests to its ranks in turn. vLLM takes the rank with the
fewest in flight, and counts a waiting request up to four times as that rank's KV fills.
"""

from typing import Final

from kvsim.models.cost import StepCost
from kvsim.sim.attempt import Attempt
from kvsim.sim.engines.replica import Gauges, Replica

_ROOMY_USAGE: Final = 0.5  # up to this share of KV, vLLM ignores the queue
_QUEUE_WEIGHT: Final = 6.0


class Ranks(Replica):
    def __init__(self, ranks: list[Replica], by_load: bool) -> None:
        first = ranks[0]
        super().__init__(first.number, first.caches[0], first.cost, first.gaps, False, False)
        self._ranks = ranks
        self._by_load = by_load
        self._turn = 0

    def ranks(self) -> list[Replica]:
        return self._ranks

    def submit(self, attempt: Attempt, now_ps: int) -> None:
        self.advance(now_ps)
        in_turn = self._ranks[self._turn :] + self._ranks[: self._turn]
        self._turn = (self._turn + 1) % len(in_turn)
        rank = min(in_turn, key=_load) if self._by_load else in_turn[0]
        rank.submit(attempt, now_ps)

    def cancel(self, attempt: Attempt, now_ps: int, outcome: int) -> None:
        self.advance(now_ps)
        for rank in self._ranks:
            rank.cancel(attempt, now_ps, outcome)

    def cancel_all(self, now_ps: int, outcome: int) -> None:
        self.advance(now_ps)
        for rank in self._ranks:
            rank.cancel_all(now_ps, outcome)

    def flush(self, now_ps: int) -> None:
        self.advance(now_ps)
        for rank in self._ranks:
            rank.flush(now_ps)

    def retime(self, now_ps: int, cost: StepCost) -> None:
        self.advance(now_ps)
        for rank in self._ranks:
            rank.retime(now_ps, cost)

    def wake(self) -> int:
        return min([rank.wake() for rank in self._ranks])

    def in_flight(self) -> int:
        return sum([rank.in_flight() for rank in self._ranks])

    def gauges(self) -> Gauges:
        """Requests are summed. KV is the mean, as it is read against one rank's capacity."""
        running = waiting = held_tokens = 0
        for rank in self._ranks:
            gauges = rank.gauges()
            running += gauges.running
            waiting += gauges.waiting
            held_tokens += gauges.held_tokens
        return Gauges(running, waiting, held_tokens // len(self._ranks))

    def _serve(self, until_ps: int) -> None:
        for rank in self._ranks:
            rank.advance(until_ps)


def _load(rank: Replica) -> float:
    gauges = rank.gauges()
    usage = gauges.held_tokens / rank.caches[0].capacity_tokens
    return rank.in_flight() + gauges.waiting * _QUEUE_WEIGHT * max(0.0, usage - _ROOMY_USAGE)
