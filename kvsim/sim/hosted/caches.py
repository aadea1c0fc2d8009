"""The three ways in which hosted caches match. None of them runs out of room."""

from __future__ import annotations

from heapq import heappop, heappush

from kvsim.models.providers import Terms
from kvsim.scenario.provider import Provider
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.hosted.charges import FAILED, Charge
from kvsim.sim.hosted.entries import Entries, Entry
from kvsim.sim.hosted.plans import Plan, Point
from kvsim.traces.trace import Trace
from kvsim.traces.tree import Chain


class HostedCache:
    """That of one model. Lifetimes count from the start of the call that wrote or read."""

    def __init__(self, provider: Provider, terms: Terms, trace: Trace) -> None:
        self.ttl_ps = from_s(float(terms.ttl_s))
        self.min_tokens: int = max(1, terms.min_tokens)
        self.renews: bool = terms.renews
        self._chains = trace.chains
        self._key_isolates: bool = terms.key_isolates
        self._delay_ps = 0 if terms.readable == "start" else from_s(float(provider.first_token_s))
        token_ps = int(PS_PER_S / provider.output_tokens_per_s)
        self._token_ps: int = token_ps if terms.readable == "finish" else 0

    def serve_all(self, charges: list[Charge]) -> None:
        """In order of time."""
        for charge in charges:
            if charge.outcome != FAILED:
                request = charge.request
                scope = request.salt + (request.cache_key << 32 if self._key_isolates else 0)
                self.serve(charge, self._chains[charge.place], scope)
                charge.uncached -= charge.read + charge.written + charge.written_long

    def serve(self, charge: Charge, chain: Chain, scope: int) -> None:
        raise NotImplementedError

    def readable_ps(self, charge: Charge) -> int:
        return charge.time_ps + self._delay_ps + charge.output * self._token_ps


class EntryCache(HostedCache):
    def __init__(self, provider: Provider, terms: Terms, trace: Trace) -> None:
        super().__init__(provider, terms, trace)
        self.long_ttl_ps = from_s(float(terms.long_ttl_s or 0.0))
        self._block_size = trace.block_size
        self._scopes: dict[int, Entries] = {}

    def entries(self, scope: int) -> Entries:
        entries = self._scopes.get(scope)
        if entries is None:
            entries = self._scopes[scope] = Entries()
        return entries

    def expiry_ps(self, charge: Charge, long: bool) -> int:
        return charge.time_ps + (self.long_ttl_ps if long else self.ttl_ps)

    def renew(self, entry: Entry, charge: Charge, long: bool) -> None:
        if self.renews:
            entry.expires_ps = max(entry.expires_ps, self.expiry_ps(charge, long))

    def store(self, entries: Entries, charge: Charge, chain: Chain, at: int, long: bool) -> Entry:
        """Returns the entry that is there now, which another call may have written."""
        expires_ps = self.expiry_ps(charge, long)
        entry = entries.alive_at(chain, at, charge.time_ps)
        if entry is None:
            entry = Entry(at, long, self.readable_ps(charge), expires_ps)
            entries.put(chain, entry)
        elif self.renews:
            entry.expires_ps = max(entry.expires_ps, expires_ps)
            entry.readable_ps = min(entry.readable_ps, self.readable_ps(charge))
            entry.long = entry.long or long
        return entry

    def whole_blocks(self, tokens: int) -> int:
        """A trace of block ids may show the next turn as sharing only this much of a prompt."""
        return tokens - tokens % self._block_size


class BreakpointCache(EntryCache):
    """Entries are written only at breakpoints, and found only near them."""

    def __init__(self, provider: Provider, terms: Terms, trace: Trace, plan: Plan) -> None:
        super().__init__(provider, terms, trace)
        self._plan = plan
        self._most_writes: int = terms.max_breakpoints
        self._upgrade_rewrites: bool = terms.upgrade_rewrites

    def serve(self, charge: Charge, chain: Chain, scope: int) -> None:
        points = self._plan.points(charge.request)
        if not points or points[-1].at < self.min_tokens:
            return
        entries, end = self.entries(scope), points[-1].at
        writes = [point for point in points[-self._most_writes :] if point.at >= self.min_tokens]
        long_end = 0
        for point in writes:
            long_end = point.at if point.long else long_end

        hit = self._find(entries, charge, chain, points, False)
        found = 0 if hit is None else hit.at
        long_found = found
        if self._upgrade_rewrites and long_end and hit is not None and not hit.long:
            long_hit = self._find(entries, charge, chain, points, True)
            long_found = 0 if long_hit is None else long_hit.at
            if long_hit is not None:
                self._read(long_hit, charge, long_end)
        charge.written_long = charge.unread_long = max(0, long_end - long_found)
        charge.written = charge.unread = end - max(found, long_end)
        charge.read = end - charge.written - charge.written_long
        if hit is not None and (long_found == found or found > long_end):
            self._read(hit, charge, long_end)
        charge.shared = entries.prompts.add(chain, charge.request.input_tokens)
        known = self._explain(entries, charge, chain, found, end)
        if hit is not None and not hit.long:
            for point in writes:  # a lifetime that was not paid for is not granted
                point.long = point.long and point.at > long_found
        self._write(entries, charge, chain, writes, long_found, max(found, long_end), known)

    def _find(
        self, entries: Entries, charge: Charge, chain: Chain, points: list[Point], only_long: bool
    ) -> Entry | None:
        for point in reversed(points):
            entry = entries.readable(chain, point.at, charge.time_ps, only_long)
            if entry is None:
                break
            if entry.at == point.at or self._plan.reaches(charge.request, point, entry.at):
                return entry
        return None

    def _read(self, entry: Entry, charge: Charge, long_end: int) -> None:
        entry.mark_read()
        entry.mark_wanted()
        asks_long = entry.at <= long_end or not self._upgrade_rewrites
        self.renew(entry, charge, entry.long and asks_long)

    def _explain(self, entries: Entries, charge: Charge, chain: Chain, found: int, end: int) -> int:
        """Say why it writes what was written before, and return where that ends."""
        earlier = entries.ever_written(chain, end) if found < end else None
        if earlier is None or earlier.at <= found:
            return found
        earlier.mark_wanted()
        if earlier.expires_ps <= charge.time_ps:
            charge.expired = earlier.at - found
        elif earlier.readable_ps > charge.time_ps:
            charge.concurrent = earlier.at - found
        else:
            charge.out_of_reach = earlier.at - found
        return earlier.at

    def _write(
        self,
        entries: Entries,
        charge: Charge,
        chain: Chain,
        writes: list[Point],
        long_from: int,
        short_from: int,
        known: int,
    ) -> None:
        """It pays the long price from `long_from` on, and the usual one from `short_from`."""
        below: Entry | None = None
        paid = paid_long = 0
        for point in writes:
            # A breakpoint within what was read is kept too, at no charge.
            entry = self.store(entries, charge, chain, point.at, point.long)
            if entry.writer is None and point.at > long_from:
                entry.writer, entry.below, below = charge, below, entry
                entry.paid = max(0, point.at - short_from) - paid
                entry.paid_long = min(charge.written_long, point.at - long_from) - paid_long
                paid, paid_long = paid + entry.paid, paid_long + entry.paid_long
        last = writes[-1]
        charge.futile = max(0, last.at - known)
        rounded = self.whole_blocks(last.at)
        if last.at == charge.request.input_tokens and self.min_tokens <= rounded < last.at:
            entry = self.store(entries, charge, chain, rounded, last.long)
            if entry.writer is None and entry.below is None and rounded > known:
                entry.below = below


class UnitCache(EntryCache):
    """Units end with each prompt, with its answer, and where it was seen to leave another."""

    def serve(self, charge: Charge, chain: Chain, scope: int) -> None:
        entries, prompt = self.entries(scope), charge.request.input_tokens
        hit = entries.readable(chain, prompt, charge.time_ps, False)
        if hit is not None:
            charge.read = hit.at
            self.renew(hit, charge, False)
        shared = entries.prompts.add(chain, prompt)
        for at in [shared, self.whole_blocks(prompt), prompt, prompt + charge.output]:
            if at >= self.min_tokens:
                self.store(entries, charge, chain, at, False)


class Held:
    """How much of a chain is cached until when: the longer a prefix, the sooner it expires."""

    def __init__(self) -> None:
        self._ends: list[int] = []
        self._expiries_ps: list[int] = []

    def end(self, now_ps: int) -> int:
        while self._ends and self._expiries_ps[0] <= now_ps:
            self._ends.pop(0)
            self._expiries_ps.pop(0)
        return self._ends[0] if self._ends else 0

    def hold(self, end: int, expires_ps: int) -> None:
        ends, expiries_ps = self._ends, self._expiries_ps
        place = len(ends)
        while place and ends[place - 1] <= end:
            place -= 1
            if expiries_ps[place] <= expires_ps:
                ends.pop(place)
                expiries_ps.pop(place)
        if place == 0 or expiries_ps[place - 1] < expires_ps:
            ends.insert(place, end)
            expiries_ps.insert(place, expires_ps)


class PrefixCache(HostedCache):
    """The longest common prefix with any recent prompt, in whole steps."""

    def __init__(self, provider: Provider, terms: Terms, trace: Trace) -> None:
        super().__init__(provider, terms, trace)
        self._step: int = terms.step_tokens
        self._scopes: dict[int, dict[Chain, Held]] = {}
        self._pending: list[tuple[int, int]] = []  # when each call's write becomes readable
        self._writes: list[tuple[dict[Chain, Held], Chain, int, int]] = []

    def serve(self, charge: Charge, chain: Chain, scope: int) -> None:
        now_ps, prompt = charge.time_ps, charge.request.input_tokens
        while self._pending and self._pending[0][0] <= now_ps:
            held, path, end, expires_ps = self._writes[heappop(self._pending)[1]]
            _hold(held, path, end, expires_ps)
        if prompt < self.min_tokens:
            return
        held = self._scopes.setdefault(scope, {})
        found = _longest(held, chain, prompt, now_ps)
        found -= found % self._step
        charge.read = found if found >= self.min_tokens else 0
        if self.renews:
            _hold(held, chain, charge.read, now_ps + self.ttl_ps)
        if charge.read < prompt - prompt % self._step:
            heappush(self._pending, (self.readable_ps(charge), len(self._writes)))
            self._writes.append((held, chain, prompt, now_ps + self.ttl_ps))


def _longest(held: dict[Chain, Held], chain: Chain, limit: int, now_ps: int) -> int:
    while limit > 0:
        chain = chain.holding(limit - 1)
        part = held.get(chain)
        end = 0 if part is None else part.end(now_ps)
        if end:
            return min(end, limit)
        limit = chain.start
    return 0


def _hold(held: dict[Chain, Held], chain: Chain, end: int, expires_ps: int) -> None:
    while end > 0:
        chain = chain.holding(end - 1)
        part = held.get(chain)
        if part is None:
            part = held[chain] = Held()
        part.hold(end, expires_ps)
        end = chain.start
