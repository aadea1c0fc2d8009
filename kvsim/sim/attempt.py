"""One try at serving a request, and the record of what became of it."""

from typing import Final

from kvsim.traces.trace import Request
from kvsim.traces.tree import Chain

PENDING: Final = -1
COMPLETED: Final = 0
ABORTED: Final = 1
REJECTED: Final = 2
TIMED_OUT: Final = 3
OUTCOMES: Final = ("completed", "aborted", "rejected", "timed_out")


class Attempt:
    """Times are -1 until they happen."""

    def __init__(self, request: Request, chain: Chain, arrival_ps: int, max_tokens: int) -> None:
        self.request = request
        self.chain = chain  # the cache key: the request's path under its salt
        self.max_tokens = max_tokens
        self.replica = -1
        self.arrival_ps = arrival_ps
        self.queued_ps = -1  # when it had passed the front end
        self.scheduled_ps = -1
        self.first_token_ps = -1
        self.finished_ps = -1
        self.cached_tokens = 0  # at first admission
        self.output_tokens = 0
        self.preemptions = 0
        self.outcome = PENDING
        self.reusable_tokens = 0  # what an ideal cache would have hit; set by miss attribution

    def end(self, outcome: int, now_ps: int) -> None:
        self.outcome = outcome
        self.finished_ps = now_ps
        if self.first_token_ps > now_ps:  # it was still in the front end
            self.first_token_ps = -1
