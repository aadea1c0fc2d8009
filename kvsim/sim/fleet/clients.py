"""Open-loop clients: each request of the trace is sent once, at its own time."""

from kvsim.scenario.types import Workload
from kvsim.scenario.units import MAX_TOKENS, NEVER
from kvsim.sim.attempt import REJECTED, Attempt
from kvsim.sim.cache.keys import Variant
from kvsim.sim.fleet.routers.base import Query, Router
from kvsim.traces.trace import Request, Trace


class Clients:
    def __init__(self, trace: Trace, workload: Workload, router: Router) -> None:
        self.attempts: list[Attempt] = []
        self._trace = trace
        self._router = router
        self._exact: bool = workload.max_tokens == "exact"
        self._ignore_eos: bool = workload.ignore_eos
        self._max_tokens = workload.max_tokens if isinstance(workload.max_tokens, int) else 0
        self._salts: dict[int, Variant] = {}

    def next_ps(self) -> int:
        requests, sent = self._trace.requests, len(self.attempts)
        return requests[sent].arrival_ps if sent < len(requests) else NEVER

    def send(self, before_ps: int, most: int) -> None:
        """Send the requests that come before a time. No SimPy event may lie among them."""
        requests, router = self._trace.requests, self._router
        for index in range(len(self.attempts), min(len(self.attempts) + most, len(requests))):
            request, chain = requests[index], self._trace.chains[index]
            now_ps = request.arrival_ps
            if now_ps >= before_ps:
                return
            if request.salt:
                chain = self._salts.setdefault(request.salt, Variant()).of(chain)
            attempt = Attempt(request, chain, now_ps, self._limit(request))
            self.attempts.append(attempt)
            if router.replicas:
                query = Query(chain, request.input_tokens, request.session, request.replica)
                router.choose(query, now_ps).submit(attempt, now_ps)
            else:
                attempt.end(REJECTED, now_ps)

    def _limit(self, request: Request) -> int:
        limit = self._max_tokens or request.max_tokens
        if self._ignore_eos or (self._exact and not limit):
            return min(limit or MAX_TOKENS, request.output_tokens)
        return limit or MAX_TOKENS
