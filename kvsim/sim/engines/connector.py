"""KV that comes from outside a replica's GPUs, or goes there: vLLM's word for it is a connector.

A connector belongs to one replica, which calls it from its scheduling passes. This one does
nothing.
"""

from heapq import heappush
from typing import Final

from kvsim.sim.cache.log import Event
from kvsim.sim.engines.sequence import Sequence

LATER: Final = -1  # an offer: it cannot say yet, and other requests may pass


class Connector:
    def __init__(self, parks: bool = True) -> None:
        self.parks = parks  # a request waits for its load outside the batch; else its step does
        self.only_decodes = False  # its replica is the decode half of a disaggregated pair
        self.alarms: list[int] = []  # a heap, which the replica shares
        self.prefetches = False
        self.evictions: list[Event] | None = None  # the GPU's, if it wants them; leaps then stop

    def alarm(self, time_ps: int) -> None:
        """Have the replica make a pass as soon as it can from then on: no leap goes past it."""
        heappush(self.alarms, time_ps)

    def queued(self, sequence: Sequence) -> None:
        """A request has reached the scheduler."""

    def begin_pass(self, now_ps: int) -> None:
        """Leaps skip the passes that only decode, but not the first after an alarm or a finish."""

    def prefetch(self, sequence: Sequence, hit_tokens: int) -> None:
        """If it `prefetches`, SGLang calls this in the first pass after a request is queued."""

    def offer(self, sequence: Sequence, hit_tokens: int, now_ps: int) -> int:
        """How far a load would carry a waiting request's GPU hit: at most to its length.

        It is asked again until the request has its memory. With LATER, an alarm must follow.
        """
        return hit_tokens

    def load(self, sequence: Sequence, start: int, end: int, from_ps: int) -> int:
        """The request holds memory for the last offer. Returns when those tokens are there.

        The GPU is done with its earlier steps at `from_ps`.
        """
        raise NotImplementedError

    def admitted(self, sequence: Sequence) -> None:
        """The request is about to be given its first tokens to compute."""

    def wait_ps(self, start_ps: int, compute_ps: int) -> int:
        """How much longer a step takes for the loads that it needs."""
        return 0

    def computed(self, sequence: Sequence, now_ps: int, done_ps: int) -> None:
        """A step that ends at `done_ps` brings it to `sequence.kv`. Decoding may go untold."""

    def follows(self, sequence: Sequence) -> bool:
        """Whether it must be told of each step of a running request."""
        return False

    def end_pass(self) -> int:
        """Returns how long the pass's step is held up by writes."""
        return 0

    def keeps(self, sequence: Sequence) -> bool:
        """Whether a request that has its last token holds its KV until the replica's `release`."""
        return False

    def ended(self, sequence: Sequence, now_ps: int) -> None:
        """It has left the scheduler, from any state and with any outcome."""

    def flush(self, now_ps: int) -> None:
        """The replica's cache is being reset."""

    def empty_tiers(self) -> None:
        """What the replica keeps below its GPUs is lost."""
