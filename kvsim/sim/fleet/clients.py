"""The clients: when each request is sent, how long they wait for it, and when they try again.

At equal times, what replicas finish comes first, then handoffs between pools, then timers in the
order of their requests, and then new arrivals.
"""

from collections import deque
from random import Random
from typing import Final

from kvsim.scenario.types import ClientSettings
from kvsim.scenario.units import MAX_TOKENS, NEVER, from_s
from kvsim.scenario.workload import Workload
from kvsim.sim.attempt import PENDING, TIMED_OUT, Attempt, Watcher
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.prompts import Prompts
from kvsim.sim.fleet.relay import Relay
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Chain

# What a request waits for.
BEGIN: Final = 0
FIRST_TOKEN: Final = 1
LAST_TOKEN: Final = 2
RETRY: Final = 3
RELEASE: Final = 4

_MOST_JITTER: Final = 0.25  # of a back-off, as in the OpenAI client


class Call(Ranked):
    """A request from its first try to its last, with the one timer that it has at a time."""

    def __init__(self, place: int) -> None:
        super().__init__()
        self.place = place  # in the trace
        self.record = -1  # its place in `Clients.attempts`
        self.awaits = BEGIN


class Clients(Watcher):
    """`attempts` has the latest try of each request, in the order of their first."""

    def __init__(
        self,
        trace: Trace,
        workload: Workload,
        settings: ClientSettings,
        prompts: Prompts,
        ingress: Ingress,
        agenda: Agenda,
        random: Random,
        relay: Relay | None = None,
    ) -> None:
        self.attempts: list[Attempt] = []
        self.replicas: list[Replica] = []  # all that there ever were, by number
        self.forced_hits: list[int] = []  # by row: what to hit of `trunk`, for a counterfactual
        self.trunk = Chain(None, 0)
        self._requests = trace.requests
        self._chains = trace.chains
        self._settings = settings
        self._prompts = prompts
        self._ingress = ingress
        self._relay = relay
        self._agenda = agenda
        self._draw = random.random
        self._exact: bool = workload.max_tokens == "exact"
        self._ignore_eos: bool = workload.ignore_eos
        self._max_tokens = workload.max_tokens if isinstance(workload.max_tokens, int) else 0

        self._closed: bool = settings.loop == "closed"
        self._users: bool = self._closed and settings.concurrency is not None
        self._free: int = settings.concurrency or len(trace.requests)
        self._timeout_ps = _limit_ps(settings.timeout_s)
        self._first_token_ps = _limit_ps(settings.first_token_timeout_s)
        self.waits_for_answers: bool = self._closed or settings.concurrency is not None
        self.follows_replicas: bool = self.waits_for_answers or relay is not None
        timed = min(self._timeout_ps, self._first_token_ps) != NEVER
        self._watching: bool = self.waits_for_answers or timed or settings.retries > 0
        self._timers: Heap[Call] = Heap()
        self._calls: dict[Request, Call] = {}
        self._held: deque[Call] = deque()  # by the limit on concurrency
        self._next = 0  # the place of the next request that waits for no other
        self._follow_ups: list[int] = []  # in a closed loop, each request's next turn, or -1
        self._is_follow_up: list[bool] = []
        if self._closed:
            self._link_turns()

    def next_ps(self) -> int:
        """Nothing is sent before this time, unless the fleet changes."""
        due_ps = self._arrival_ps()
        if self._timers.items:
            due_ps = min(due_ps, self._timers.items[0].rank)
        if self._relay is not None:
            due_ps = min(due_ps, self._relay.next_ps())
        return min(due_ps, self._agenda.next_ps()) if self.follows_replicas else due_ps

    def send(self, before_ps: int, most: int) -> None:
        """Do what is due before a time. No SimPy event may lie before it."""
        timers = self._timers.items
        for _ in range(most):
            now_ps = self.next_ps()
            if now_ps >= before_ps:
                return
            if self.follows_replicas and self._agenda.next_ps() == now_ps:
                self._agenda.catch_up(now_ps)
            elif self._relay is not None and self._relay.next_ps() == now_ps:
                self._relay.act(now_ps)
            elif timers and timers[0].rank == now_ps:
                self._fire(timers[0], now_ps)
            elif self._watching:
                self._free -= self._users
                self._begin(Call(self._take_arrival()), now_ps)
            else:
                self._transmit(self._new_attempt(self._take_arrival(), now_ps), now_ps)

    def ended(self, attempt: Attempt) -> None:
        call, settings = self._calls[attempt.request], self._settings
        failures = attempt.tries() if attempt.transient else 0
        if 0 < failures <= settings.retries and (
            settings.retry_streams or attempt.first_token_ps < 0
        ):
            backoff_s = min(
                settings.backoff_s * (1 << min(failures - 1, 30)), settings.max_backoff_s
            )
            jitter: float = 1 - _MOST_JITTER * self._draw()
            self._await(call, RETRY, attempt.finished_ps + from_s(backoff_s * jitter))
        elif self.waits_for_answers:
            self._await(call, RELEASE, attempt.finished_ps)
        else:
            self._timers.discard(call)
            del self._calls[attempt.request]

    def _arrival_ps(self) -> int:
        if self._next == len(self._requests):
            return NEVER
        if self._users:  # they begin together, and then each takes a new session when it is free
            return self._requests[0].arrival_ps if self._free else NEVER
        return self._requests[self._next].arrival_ps

    def _take_arrival(self) -> int:
        place = self._next
        self._next += 1
        while self._next < len(self._is_follow_up) and self._is_follow_up[self._next]:
            self._next += 1
        return place

    def _fire(self, call: Call, now_ps: int) -> None:
        self._timers.discard(call)
        if call.awaits == BEGIN:
            self._begin(call, now_ps)
        elif call.awaits == RETRY:
            self.attempts[call.record] = self.attempts[call.record].again(now_ps)
            self._try(call, now_ps)
        elif call.awaits == RELEASE:
            self._release(call, now_ps)
        else:
            self._check_timeout(call, now_ps)

    def _begin(self, call: Call, now_ps: int) -> None:
        call.record = len(self.attempts)
        self._calls[self._new_attempt(call.place, now_ps).request] = call
        if self._closed:
            self._try(call, now_ps)
        elif self._free:
            self._free -= 1
            self._try(call, now_ps)
        else:
            self._held.append(call)

    def _try(self, call: Call, now_ps: int) -> None:
        attempt = self.attempts[call.record]
        attempt.client, attempt.sent_ps = self, now_ps
        if self._first_token_ps < self._timeout_ps:
            self._await(call, FIRST_TOKEN, now_ps + self._first_token_ps)
        elif self._timeout_ps != NEVER:
            self._await(call, LAST_TOKEN, now_ps + self._timeout_ps)
        self._transmit(attempt, now_ps)

    def _check_timeout(self, call: Call, now_ps: int) -> None:
        attempt = self.attempts[call.record]
        replica = self.replicas[attempt.replica]
        replica.advance(now_ps)
        if attempt.outcome != PENDING:
            return
        if call.awaits == FIRST_TOKEN and 0 <= attempt.first_token_ps <= now_ps:
            if self._timeout_ps != NEVER:
                self._await(call, LAST_TOKEN, attempt.sent_ps + self._timeout_ps)
        elif self._settings.cancel_on_timeout:
            if self._relay is not None:
                self._relay.cancel(attempt, now_ps, TIMED_OUT)
            replica.cancel(attempt, now_ps, TIMED_OUT)
        else:
            attempt.end(TIMED_OUT, now_ps, transient=True)

    def _release(self, call: Call, now_ps: int) -> None:
        """A request is over, for better or worse: its session or the next request may go on."""
        request = self._requests[call.place]
        del self._calls[request]
        if not self._closed:
            if self._held:
                self._try(self._held.popleft(), now_ps)
            else:
                self._free += 1
        elif (place := self._follow_ups[call.place]) >= 0:
            self._await(Call(place), BEGIN, now_ps + self._think_ps(request, self._requests[place]))
        elif self._users and self._next < len(self._requests):
            self._begin(Call(self._take_arrival()), now_ps)

    def _think_ps(self, earlier: Request, request: Request) -> int:
        if self._settings.think_s is not None:
            return from_s(self._settings.think_s)
        known = request.think_ps >= 0
        return request.think_ps if known else request.arrival_ps - earlier.arrival_ps

    def _await(self, call: Call, what: int, time_ps: int) -> None:
        call.awaits = what
        self._timers.put(call, time_ps, call.place)

    def _new_attempt(self, place: int, now_ps: int) -> Attempt:
        request = self._requests[place]
        limit = self._max_tokens or request.max_tokens
        if self._ignore_eos or (self._exact and not limit):
            limit = min(limit or MAX_TOKENS, request.output_tokens)
        attempt = Attempt(request, self._chains[place], now_ps, limit or MAX_TOKENS)
        self._prompts.dress(attempt)
        self.attempts.append(attempt)
        return attempt

    def _transmit(self, attempt: Attempt, now_ps: int) -> None:
        query = Query(attempt)
        if self.forced_hits:
            hit = self.forced_hits[attempt.request.index]
            attempt.chain = Chain(self.trunk if hit else None, hit)
        if self._relay is None:
            self._ingress.send(attempt, query, now_ps)
        else:
            self._relay.send(attempt, query, now_ps)

    def _link_turns(self) -> None:
        self._follow_ups = [-1] * len(self._requests)
        latest: dict[int, int] = {}
        for place, request in enumerate(self._requests):
            earlier = latest.get(request.session, -1)
            latest[request.session] = place
            self._is_follow_up.append(earlier >= 0)
            if earlier >= 0:
                self._follow_ups[earlier] = place


def _limit_ps(seconds: float | None) -> int:
    return NEVER if seconds is None else max(1, from_s(seconds))
