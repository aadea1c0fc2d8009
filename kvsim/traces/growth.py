"""More or fewer users with the same habits: whole sessions are copied or dropped.

The n-th copies of all sessions make a population of their own. Populations share the prefixes that
several senders have in common, such as system prompts, and nothing else.
"""

from __future__ import annotations

from random import Random
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_NS, PS_PER_S
from kvsim.traces.intake import MAX_SPAN_S, Names
from kvsim.traces.trace import MAX_MADE_REQUESTS, Request, Trace
from kvsim.traces.tree import Chain, Forks

NEIGHBOURS: Final = 32
"""A copy starts somewhere among this many sessions that start nearest to its original."""
_FEW_USERS: Final = 10  # fewer are services or keys, with many people behind each
_MOST_FRAGMENTS: Final = 10  # into which inferring the sessions may break one conversation
_MOST_KIN: Final = 32


class _Run:
    """A chain, with what the senders make of it."""

    def __init__(self, start: int, parent: _Run | None) -> None:
        self.start = start
        self.parent = parent
        self.sender = -1
        self.ends: list[int] = []  # how far along it each sender's prompts go
        self.common_end = start
        self.session = -1  # one that goes beyond its common part


class Sessions:
    """The sessions of a trace, ready to be copied many times. The trace is never changed."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.count = max([request.session for request in trace.requests]) + 1
        self._runs: dict[Chain, _Run] = {}
        self._last_runs = [self._run(chain) for chain in trace.chains]
        self._find_common()
        self._kin = self._find_kin()
        self._starts: list[int] = []  # of each group of kin, in order
        self._ranks = [-1] * self.count  # a group's place there, by its leader
        self._first_gaps: list[int] = []  # to each group's second request; a second at least
        salted: dict[int, int] = {}
        for request in trace.requests:
            leader = self._kin[request.session]
            rank = self._ranks[leader]
            if rank < 0:
                self._ranks[leader] = len(self._starts)
                self._starts.append(request.arrival_ps)
                self._first_gaps.append(PS_PER_S)
            elif self._first_gaps[rank] == PS_PER_S:
                self._first_gaps[rank] = max(PS_PER_S, request.arrival_ps - self._starts[rank])
            if request.salt:
                sender = self._sender(request)
                salted[request.salt] = sender if salted.get(request.salt, sender) == sender else -1
        self._leeways = _leeways(self._starts)
        self._own_salts = {salt for salt, sender in salted.items() if sender >= 0}

    def scaled(self, scale: float, random: Random) -> Trace:
        """With equal seeds, a larger scale holds the sessions of a smaller one."""
        if scale * len(self._trace.requests) > MAX_MADE_REQUESTS:
            cause = f"would make over {MAX_MADE_REQUESTS:,} requests"
            raise InputError(cause, key="workload.rate_scale")
        lots = [random.random() for _ in range(self.count)]
        whole = int(scale)
        copies = [whole + int(lots[leader] < scale - whole) for leader in self._kin]
        return self.copied(copies, random)

    def copied(self, copies: list[int], random: Random) -> Trace:
        """A trace with `copies[n]` of session n. The first of them keeps its times."""
        trace = self._trace
        arrivals: list[int] = []
        places: list[int] = []
        populations: list[int] = []
        live = list(range(len(trace.requests)))
        for population in range(max(copies)):
            live = [place for place in live if copies[trace.requests[place].session] > population]
            shifts = self._shifts(random) if population else [0] * len(self._starts)
            for place in live:
                request = trace.requests[place]
                rank = self._ranks[self._kin[request.session]]
                arrivals.append(request.arrival_ps + shifts[rank])
                places.append(place)
                populations.append(population)
        if not arrivals:
            raise InputError("leaves no session", key="workload.rate_scale")
        return self._made(arrivals, places, populations)

    def starts_ps(self) -> list[int]:
        """In order. Sessions that share text of their own have one start between them."""
        return self._starts

    def restarted(self, starts_ps: list[list[int]]) -> Trace:
        """A copy of what began at `starts_ps()[n]` for each of the times in `starts_ps[n]`.

        It ends when the recording did.
        """
        requests = self._trace.requests
        end_ps = requests[-1].arrival_ps
        arrivals: list[int] = []
        places: list[int] = []
        populations: list[int] = []
        for place, request in enumerate(requests):
            rank = self._ranks[self._kin[request.session]]
            for population, start_ps in enumerate(starts_ps[rank]):
                arrival_ps = request.arrival_ps - self._starts[rank] + start_ps
                if arrival_ps <= end_ps:
                    arrivals.append(arrival_ps)
                    places.append(place)
                    populations.append(population)
        return self._made(arrivals, places, populations)

    def _made(self, arrivals: list[int], places: list[int], populations: list[int]) -> Trace:
        trace = self._trace
        requests: list[Request] = []
        tree = _Tree()
        sessions: dict[int, int] = {}
        users = Names()
        last_salt = max([request.salt for request in trace.requests])
        order: list[int] = sorted(range(len(arrivals)), key=arrivals.__getitem__)
        for made in order:
            place, population = places[made], populations[made]
            request = trace.requests[place].copy(len(requests), arrivals[made])
            key = population * self.count + request.session
            request.session = sessions.setdefault(key, len(sessions))
            if request.user:
                name = trace.users[request.user]
                request.user = users.number(f"{name}#{population + 1}" if population else name)
            if population:
                request.session_id = request.reported_cached_tokens = request.billed_uncached = -1
                request.reported_ttft_ps = request.reported_e2e_ps = -1
                if request.salt in self._own_salts:
                    request.salt += population * last_salt
            length = request.input_tokens + request.output_tokens
            tree.add(self._last_runs[place], length, population)
            requests.append(request)
        grown = trace.with_requests(requests, tree.forks)
        grown.users = list(users.numbers)
        return grown

    def _run(self, chain: Chain) -> _Run:
        run = self._runs.get(chain)
        if run is None:
            parent = self._run(chain.parent) if chain.start else None
            run = self._runs[chain] = _Run(chain.start, parent)
        return run

    def _sender(self, request: Request) -> int:
        named = request.user > 0 and len(self._trace.users) > _FEW_USERS
        return self.count + request.user if named else request.session

    def _find_common(self) -> None:
        requests = self._trace.requests
        senders = [self._sender(request) for request in requests]
        order: list[int] = sorted(range(len(requests)), key=senders.__getitem__)
        for place in order:
            run: _Run | None = self._last_runs[place]
            end = requests[place].input_tokens
            while run is not None:
                if run.start < end:
                    if run.sender == senders[place]:
                        run.ends[-1] = max(run.ends[-1], end)
                        break
                    run.sender = senders[place]
                    run.ends.append(end)
                    end = run.start
                run = run.parent
        several = 2
        if not self._trace.has_sessions:
            several = max(2, min(_MOST_FRAGMENTS, self.count // 100))
        for each in self._runs.values():
            if len(each.ends) >= several:
                each.ends.sort()
                each.common_end = each.ends[-several]

    def _find_kin(self) -> list[int]:
        """Each session's leader. A few that share text of their own move and drop out together."""
        leaders = list(range(self.count))
        sizes = [1] * self.count
        for place, request in enumerate(self._trace.requests):
            run: _Run | None = self._last_runs[place]
            end = request.input_tokens
            while run is not None:
                if end > run.common_end:
                    if run.session < 0:
                        run.session = request.session
                    one, other = _leader(leaders, run.session), _leader(leaders, request.session)
                    if one != other and sizes[one] + sizes[other] <= _MOST_KIN:
                        leaders[other] = one
                        sizes[one] += sizes[other]
                end = min(end, run.start)
                run = run.parent
        return [_leader(leaders, session) for session in range(self.count)]

    def _shifts(self, random: Random) -> list[int]:
        """By rank. A copy's start is reflected into the span of the original starts."""
        starts, draw = self._starts, random.random
        shifts = []
        for rank, start_ps in enumerate(starts):
            lot: float = draw()
            moved_ps = start_ps + int((2 * lot - 1) * self._leeways[rank])
            if self._leeways[rank] == 0:  # its neighbours start at the same instant
                moved_ps += int(lot * self._first_gaps[rank])
            elif moved_ps < starts[0]:
                moved_ps = 2 * starts[0] - moved_ps
            elif moved_ps > starts[-1]:
                moved_ps = 2 * starts[-1] - moved_ps
            shifts.append(moved_ps - start_ps + (start_ps - moved_ps) % PS_PER_NS)
        return shifts


def _leeways(starts: list[int]) -> list[int]:
    """The distance within which each start has its nearest neighbours.

    It shrinks in a burst, which therefore stays one, while mere noise is drawn afresh.
    """
    count = len(starts)
    neighbours = min(NEIGHBOURS, max(2, count // 16), count - 1)
    leeways = []
    low = 0
    for start_ps in starts:
        while low + neighbours + 1 < count and (
            starts[low + neighbours + 1] - start_ps <= start_ps - starts[low]
        ):
            low += 1
        leeways.append(max(start_ps - starts[low], starts[low + neighbours] - start_ps))
    return leeways


class _Reach:
    def __init__(self, sequence: int, end: int) -> None:
        self.sequence = sequence
        self.end = end


class _Tree:
    """The forks of the new trace, from the sequence that has gone furthest along each run."""

    def __init__(self) -> None:
        self.forks = Forks()
        self._common: dict[_Run, _Reach] = {}
        self._own: list[dict[_Run, _Reach]] = []

    def add(self, last: _Run, end: int, population: int) -> None:
        while len(self._own) <= population:
            self._own.append({})
        run: _Run | None = last
        while run is not None:
            if end > run.common_end:
                if self._joins(self._own[population], run, end):
                    return
                end = run.common_end
            if end > run.start:
                if self._joins(self._common, run, end):
                    return
                end = run.start
            run = run.parent
        self.forks.append(-1, 0)

    def _joins(self, reaches: dict[_Run, _Reach], run: _Run, end: int) -> bool:
        sequence = len(self.forks.at)
        reach = reaches.get(run)
        if reach is None:
            reaches[run] = _Reach(sequence, end)
            return False
        self.forks.append(reach.sequence, min(reach.end, end))
        if end > reach.end:
            reach.sequence, reach.end = sequence, end
        return True


def _leader(leaders: list[int], session: int) -> int:
    while leaders[session] != session:
        session = leaders[session]
    return session


def scale_rate(trace: Trace, scale: float, random: Random) -> Trace:
    grown = Sessions(trace).scaled(scale, random)
    grown.notes.append(
        f"Whole sessions are {'copied' if scale > 1 else 'dropped'}, which turns"
        f" {len(trace.requests):,} requests into {len(grown.requests):,} (workload.rate_scale)."
    )
    return grown


def scale_clock(trace: Trace, scale: float) -> None:
    """Compress the clock of a trace that nobody else holds."""
    if trace.requests[-1].arrival_ps / scale > MAX_SPAN_S * PS_PER_S:
        raise InputError("makes the traffic last over 30 years", key="workload.clock_scale")
    effect = "sooner, which inflates" if scale > 1 else "later, which lowers"
    trace.notes.append(
        f"The clock runs at {scale:g} times its speed (workload.clock_scale), so users return"
        f" {effect} hit rates. For more or fewer users, use workload.rate_scale."
    )
    for request in trace.requests:
        request.arrival_ps = round(request.arrival_ps / PS_PER_NS / scale) * PS_PER_NS
        if request.think_ps > 0:
            request.think_ps = round(request.think_ps / PS_PER_NS / scale) * PS_PER_NS
