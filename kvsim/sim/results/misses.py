"""Why each prompt token that was not a hit had to be computed.

A missed token has the first cause that applies, in the order of CAUSES. The first five follow from
the trace. The others are read from the caches' logs, merged by time, as things stood when the
request was first admitted.
"""

from __future__ import annotations

from typing import Final

from kvsim.sim.attempt import REJECTED, Attempt, Prefill
from kvsim.sim.cache.log import CLOSED, EVICTED, EXPIRED, NO_CHAIN, STORED, CacheLog, Event
from kvsim.sim.ordered import Heap, Ranked
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Chain, PrefixSet

FIRST_SIGHT: Final = 0
CHANGED_PREFIX: Final = 1
OTHER_SCOPE: Final = 2
CACHING_OFF: Final = 3
BLOCK_ROUNDING: Final = 4
OTHER_REPLICA: Final = 5
WAS_EVICTED: Final = 6
HAD_EXPIRED: Final = 7
LOST_IN_RESTART: Final = 8
NOT_YET_COMPUTED: Final = 9
NO_WINDOW_OR_STATE: Final = 10  # it comes right after block rounding
ONLY_ON_DECODE: Final = 11  # it follows from the trace, and comes before block rounding
CAUSES: Final = (
    "first_sight",
    "changed_prefix",
    "other_scope",
    "caching_off",
    "block_rounding",
    "other_replica",
    "evicted",
    "expired",
    "lost_in_restart",
    "not_yet_computed",
    "no_window_or_state",
    "only_on_decode",
)
MINUTE_PS: Final = 60 * 10**12


class Reader(Ranked):
    """A place in one replica's log."""

    def __init__(self, log: CacheLog) -> None:
        super().__init__()
        self.log = log
        self.index = 0
        self.closed = False
        self.stories: list[Story] = []  # those in which this replica has a part


class Holding:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.end = 0


class Removal:
    def __init__(self, end: int, cause: int, earlier: Removal | None) -> None:
        self.end = end
        self.cause = cause
        self.earlier = earlier  # the latest that reached further


class Story:
    """One chain across the fleet: who holds how much of it, and how the rest last went."""

    def __init__(self) -> None:
        self.holdings: list[Holding] = []
        self.removal: Removal | None = None

    def holding(self, reader: Reader) -> Holding:
        for holding in self.holdings:
            if holding.reader is reader:
                return holding
        reader.stories.append(self)
        self.holdings.append(Holding(reader))
        return self.holdings[-1]

    def remove(self, end: int, cause: int) -> None:
        earlier = self.removal
        while earlier is not None and earlier.end <= end:
            earlier = earlier.earlier
        self.removal = Removal(end, cause, earlier)


class Misses:
    """`by_minute` has the tokens of each cause, by the minute in which their requests arrived.

    Requests that arrived before `from_ps` are history only, and so are admissions in the logs that
    are not among the attempts. The lists go by replica number.
    """

    def __init__(self, block_sizes: list[int], caching: list[bool], from_ps: int) -> None:
        self.by_minute: dict[int, list[int]] = {}
        self._block_sizes = block_sizes
        self._caching = caching
        self._from_ps = from_ps
        self._minute = -1
        self._tokens = [0] * len(CAUSES)  # of that minute
        self._unexplained: set[Attempt] = set()  # by the trace alone
        self._stories: dict[Chain, Story] = {}  # only of chains that somebody missed

    def count(
        self,
        attempts: list[Attempt],
        trace: Trace,
        logs: list[CacheLog],
        prefill_logs: list[CacheLog] | None = None,
    ) -> dict[str, int]:
        """A request's misses are explained within the pool that computed its prompt."""
        self._from_the_trace(attempts, trace)
        if self._stories and prefill_logs:
            self._from_the_logs(prefill_logs)
            self._stories = {chain: Story() for chain in self._stories}
        if self._stories and self._unexplained:
            self._from_the_logs(logs)
        self._stories.clear()
        self._unexplained.clear()
        minutes = list(self.by_minute.values())
        return {
            name: sum([each[n] for each in minutes])
            for n, name in enumerate(CAUSES)
            if prefill_logs or n != ONLY_ON_DECODE
        }

    def _from_the_trace(self, attempts: list[Attempt], trace: Trace) -> None:
        salted = any(attempt.chain is not attempt.text for attempt in attempts)
        originals: dict[Request, Chain] = {}
        if any(attempt.version for attempt in attempts):
            originals = dict(zip(trace.requests, trace.chains, strict=True))
        in_scope, any_salt, any_version = PrefixSet(), PrefixSet(), PrefixSet()
        on_prefill = PrefixSet()
        for last in attempts:
            attempt = last.first_admitted()
            if attempt.outcome == REJECTED:
                continue
            prompt, hit = attempt.request.input_tokens, attempt.cached_tokens
            length = prompt + last.output_tokens
            # A request can hit what a later arrival computed first, hence the max.
            seen = unsalted = max(hit, min(prompt, in_scope.add(attempt.chain, length)))
            if salted:
                unsalted = max(seen, min(prompt, any_salt.add(attempt.text, length)))
            known = unsalted
            if originals:
                known = max(known, min(prompt, any_version.add(originals[attempt.request], length)))
            prefilled = seen
            if isinstance(attempt, Prefill):
                prefilled = max(hit, min(seen, on_prefill.add(attempt.chain, prompt)))
            if attempt.scheduled_ps < 0 or attempt.arrival_ps < self._from_ps:
                continue
            tokens = self._turn_to(attempt)
            tokens[FIRST_SIGHT] += prompt - known
            tokens[CHANGED_PREFIX] += known - unsalted
            tokens[OTHER_SCOPE] += unsalted - seen
            if not self._caching[attempt.replica]:
                tokens[CACHING_OFF] += seen - hit  # a tier can still hit
                continue
            tokens[ONLY_ON_DECODE] += seen - prefilled
            seen = prefilled
            block_size = self._block_sizes[attempt.replica]
            end = min(seen, prompt - 1)  # the last token is always computed
            end = max(hit, end - end % block_size)  # a load can end within a block
            tokens[BLOCK_ROUNDING] += seen - end
            attempt.reusable_tokens = end
            if attempt.matched_tokens:
                tokens[NO_WINDOW_OR_STATE] += min(end, attempt.matched_tokens) - hit
                hit = attempt.matched_tokens
            if end > hit:
                self._unexplained.add(attempt)
            chain = attempt.chain
            while end > hit:
                chain = chain.holding(end - 1)
                if chain not in self._stories:
                    self._stories[chain] = Story()
                end = chain.start - chain.start % block_size

    def _turn_to(self, attempt: Attempt) -> list[int]:
        minute = attempt.arrival_ps // MINUTE_PS
        if minute != self._minute:
            self._minute = minute
            self._tokens = self.by_minute.setdefault(minute, [0] * len(CAUSES))
        return self._tokens

    def _from_the_logs(self, logs: list[CacheLog]) -> None:
        readers: Heap[Reader] = Heap()
        for number, log in enumerate(logs):
            if log.times_ps:
                readers.put(Reader(log), log.times_ps[0], number)
        while readers.items:
            reader = readers.items[0]
            log, index = reader.log, reader.index
            times_ps = log.times_ps
            while index < len(times_ps) and times_ps[index] == reader.rank:
                chain = log.chains[index]
                if chain is NO_CHAIN:
                    self._note(log.event(index), reader)
                elif (story := self._stories.get(chain)) is not None:
                    self._apply(log.event(index), story, reader)
                index += 1
            reader.index = index
            if index < len(times_ps):
                readers.put(reader, times_ps[index], reader.tiebreak)
            else:
                readers.discard(reader)
        for story in self._stories.values():
            story.holdings.clear()  # or the cycle through its readers would keep it alive

    def _note(self, event: Event, reader: Reader) -> None:
        if event.kind == CLOSED:
            self._close(reader)
        elif event.attempt is not None and event.attempt in self._unexplained:
            self._unexplained.remove(event.attempt)
            self._explain(event.attempt, reader)

    def _apply(self, event: Event, story: Story, reader: Reader) -> None:
        if reader.closed:
            if event.kind == STORED:
                story.remove(event.end, LOST_IN_RESTART)
        elif event.kind == STORED:
            holding = story.holding(reader)
            holding.end = max(holding.end, event.end)
        else:
            story.holding(reader).end = event.start
            cause = HAD_EXPIRED if event.kind == EXPIRED else LOST_IN_RESTART
            story.remove(event.end, WAS_EVICTED if event.kind == EVICTED else cause)

    def _close(self, reader: Reader) -> None:
        reader.closed = True
        for story in reader.stories:
            holding = story.holding(reader)
            story.holdings.remove(holding)
            story.remove(holding.end, LOST_IN_RESTART)
        reader.stories.clear()  # a draining replica that crashes is closed twice

    def _explain(self, attempt: Attempt, reader: Reader) -> None:
        chain, end = attempt.chain, attempt.reusable_tokens
        block_size = self._block_sizes[attempt.replica]
        present = max(attempt.cached_tokens, attempt.matched_tokens)
        while end > present:
            self._turn_to(attempt)
            chain = chain.holding(end - 1)
            start = max(present, chain.start - chain.start % block_size)
            story = self._stories[chain]
            at = start
            for holding in story.holdings:
                if holding.reader is not reader:
                    at = self._blame(OTHER_REPLICA, at, min(holding.end, end))
            removal = story.removal
            while removal is not None and at < end:
                at = self._blame(removal.cause, at, min(removal.end, end))
                removal = removal.earlier
            self._blame(NOT_YET_COMPUTED, at, end)
            end = start

    def _blame(self, cause: int, start: int, end: int) -> int:
        """Count a range if it is not empty, and return where the unexplained tokens begin."""
        if end <= start:
            return start
        self._tokens[cause] += end - start
        return end
