"""The prefixes that a new replica computes before it is ready: those most shared of late."""

from typing import Final

from kvsim.sim.attempt import Attempt
from kvsim.sim.engines.replica import Replica
from kvsim.traces.trace import Request
from kvsim.traces.tree import Chain

RECENT_REQUESTS: Final = 2000


class Stretch:
    """Tokens of one chain that the same sessions sent."""

    def __init__(self, chain: Chain, start: int, end: int, sessions: int) -> None:
        self.chain = chain
        self.start = start
        self.end = end
        self.sessions = sessions


class Warming:
    """`attempts` is the growing list of what has been sent. A tenant or task of -1 means all."""

    def __init__(self, attempts: list[Attempt], tenant: int, task: int, min_sessions: int) -> None:
        self._attempts = attempts
        self._tenant = tenant
        self._task = task
        self._min_sessions = min_sessions
        self._read = 0
        self._recent: list[Attempt] = []
        self._stretches: list[Stretch] = []  # most shared first, and so after what precedes them

    def warm(self, replica: Replica, tokens: int, now_ps: int) -> int:
        """Send a request of one output token for each prefix. Returns how many there were."""
        if self._read < len(self._attempts):
            self._rank()
        ends: dict[Chain, int] = {}
        for stretch in self._stretches:
            if tokens <= 0:
                break
            ends[stretch.chain] = min(stretch.end, stretch.start + tokens)
            tokens -= stretch.end - stretch.start
        for chain in list(ends):
            if chain.start > 0 and ends.get(chain.parent, 0) == chain.start:
                del ends[chain.parent]  # the longer prefix covers it
        for index, (chain, end) in enumerate(ends.items()):
            replica.submit(Attempt(Request(index, now_ps, end, 1), chain, now_ps, 1), now_ps)
        return len(ends)

    def _rank(self) -> None:
        for attempt in self._attempts[self._read :]:
            request = attempt.request
            if self._tenant in (-1, request.tenant) and self._task in (-1, request.task):
                self._recent.append(attempt)
        self._read = len(self._attempts)
        self._recent = self._recent[-RECENT_REQUESTS:]
        reaches: dict[Chain, list[int]] = {}
        for attempt in {each.request.session: each for each in self._recent}.values():
            chain, end = attempt.chain, attempt.request.input_tokens
            while end > 0:
                chain = chain.holding(end - 1)
                reaches.setdefault(chain, []).append(end)
                end = chain.start
        self._stretches = []
        for chain, ends in reaches.items():
            start, sessions = chain.start, len(ends)
            for end in sorted(ends):
                if end > start and sessions >= self._min_sessions:
                    self._stretches.append(Stretch(chain, start, end, sessions))
                start, sessions = end, sessions - 1
        self._stretches.sort(key=lambda each: (-each.sessions, each.start))
