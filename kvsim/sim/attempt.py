"""One try at serving a request, and the record of what became of it."""

from __future__ import annotations

from typing import Final

from kvsim.traces.trace import Request
from kvsim.traces.tree import Chain

PENDING: Final = -1
COMPLETED: Final = 0
ABORTED: Final = 1
REJECTED: Final = 2
TIMED_OUT: Final = 3
OUTCOMES: Final = ("completed", "aborted", "rejected", "timed_out")


class Watcher:
    """Hears of an attempt when its replica is advanced that far, which may be later than it
    happened. Across replicas the order of these calls depends on leaps, so it must not matter."""

    def first_token(self, attempt: Attempt) -> None:
        pass

    def ended(self, attempt: Attempt) -> None:
        pass


class Attempt:
    """Times are -1 until they happen."""

    def __init__(self, request: Request, chain: Chain, arrival_ps: int, max_tokens: int) -> None:
        self.request = request
        self.chain = chain  # the cache key: its text under its salt
        self.text = chain  # the request's path, in the version of the prompt that was sent
        self.version = 0
        self.max_tokens = max_tokens
        self.earlier: Attempt | None = None  # the try before this one
        self.prefill: Prefill | None = None  # its part on a prefill replica, if it has one
        self.client: Watcher | None = None
        self.router: Watcher | None = None
        self.replica = -1
        self.arrival_ps = arrival_ps  # of the first try
        self.sent_ps = arrival_ps
        self.queued_ps = -1  # when it had passed the front end
        self.scheduled_ps = -1
        self.first_token_ps = -1
        self.first_content_ps = -1  # of the token after its reasoning, if it has any
        self.finished_ps = -1
        self.cached_tokens = 0  # at first admission
        self.matched_tokens = 0  # further than that, where a hybrid's full attention alone hit
        self.prefilled_tokens = 0  # computed, again after each preemption
        self.output_tokens = 0
        self.preemptions = 0
        self.outcome = PENDING
        self.transient = False  # it failed for a reason that another try may not meet
        self.reusable_tokens = 0  # what an ideal cache would have hit; set by miss attribution

    def begin_answer(self, now_ps: int) -> None:
        self.first_token_ps = now_ps
        if self.router is not None:
            self.router.first_token(self)

    def end(self, outcome: int, now_ps: int, transient: bool = False) -> None:
        self.outcome = outcome
        self.transient = transient
        self.finished_ps = now_ps
        if self.first_token_ps > now_ps:  # it was still in the front end
            self.first_token_ps = -1
        if self.router is not None:
            self.router.ended(self)
        if self.client is not None:
            self.client.ended(self)

    def again(self, now_ps: int) -> Attempt:
        retry = Attempt(self.request, self.chain, self.arrival_ps, self.max_tokens)
        retry.text, retry.version = self.text, self.version
        retry.earlier, retry.sent_ps = self, now_ps
        return retry

    def tries(self) -> int:
        count, earlier = 1, self.earlier
        while earlier is not None:
            count, earlier = count + 1, earlier.earlier
        return count

    def first_admitted(self) -> Attempt:
        """The try, or its prefill, whose hit counts for the request; else this one's."""
        first, earlier = self.prefilling(), self.earlier
        while earlier is not None:
            if earlier.prefilling().scheduled_ps >= 0:
                first = earlier.prefilling()
            earlier = earlier.earlier
        return first

    def prefilling(self) -> Attempt:
        """The part of it that computes the prompt."""
        return self if self.prefill is None else self.prefill


class Prefill(Attempt):
    """What a prefill replica is asked: the same prompt, for one token, and to keep its KV."""

    def __init__(self, whole: Attempt) -> None:
        super().__init__(whole.request, whole.chain, whole.arrival_ps, 1)
        self.whole = whole
        self.text, self.version, self.sent_ps = whole.text, whole.version, whole.sent_ps
        self.transfer_ps = -1  # when both sides were ready for the transfer
        self.arrived_ps = -1
        self.released_ps = -1
        self.transferred_bytes = 0
