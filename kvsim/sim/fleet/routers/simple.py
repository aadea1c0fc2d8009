"""Routers that never look at a prompt."""

from random import Random

from kvsim.scenario.router_options import PowerOfTwoOptions
from kvsim.scenario.units import from_s
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.sim.fleet.routers.tracking import Endpoint, Tracking, start_polling


class RoundRobin(Router):
    def choose(self, query: Query, now_ps: int) -> Replica:
        index = self.turn % len(self.replicas)
        self.turn = index + 1
        return self.replicas[index]


class AtRandom(Router):
    def choose(self, query: Query, now_ps: int) -> Replica:
        return self.replicas[self.draw(len(self.replicas))]


class LeastLoaded(Tracking):
    """The replica with the fewest requests in flight."""

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        place = self.loads.lightest(self.turn % len(self.ready))
        self.turn = place + 1
        return self.ready[place]


class PowerOfTwo(Tracking):
    """The SGLang router's: the lighter of two, by polled tokens if it has both, else by requests.

    The gauges count waiting requests and not their tokens, so each is taken as a mean prompt.
    """

    def __init__(self, random: Random, agenda: Agenda, options: PowerOfTwoOptions) -> None:
        super().__init__(random, agenda)
        self._poll_ps = from_s(options.worker_startup_check_interval)
        self._prompts = 0
        self._prompt_tokens = 0

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        start_polling(endpoint.replica, self._poll_ps, now_ps)

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        count = len(self.ready)
        place = self.draw(count)
        one, other = self.ready[place], self.ready[(place + 1 + self.draw(count - 1)) % count]
        polled_ps = now_ps - now_ps % self._poll_ps if self._poll_ps else -1
        if max(one.joined_ps, other.joined_ps) > polled_ps:
            return one if one.in_flight <= other.in_flight else other
        return one if self._tokens(one, polled_ps) <= self._tokens(other, polled_ps) else other

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self._prompts += 1
        self._prompt_tokens += query.prompt_tokens
        return 0

    def _tokens(self, endpoint: Endpoint, polled_ps: int) -> int:
        gauges = endpoint.replica.polled(polled_ps)
        return gauges.held_tokens + gauges.waiting * self._prompt_tokens // max(1, self._prompts)
