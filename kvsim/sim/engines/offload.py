"""The connector between one replica and its tiers.

Each tier in turn is asked how far it continues the GPU's hit. What is read from a lower tier leaves
a copy in the first. HiCache reads lower tiers only into host memory, when a request is queued.
"""

from __future__ import annotations

from typing import Final

from kvsim.scenario.units import NEVER, PS_PER_S
from kvsim.sim.attempt import PENDING, Attempt
from kvsim.sim.cache.level import ON_COMPUTE, ON_DEMOTION, ON_GPU_EVICTION, ON_HIT, Level
from kvsim.sim.cache.store import Visit
from kvsim.sim.engines.connector import LATER, Connector
from kvsim.sim.engines.sequence import Sequence
from kvsim.traces.tree import Chain

_LEAST_PREFETCH_TOKENS: Final = 256
_PREFETCH_PS: Final = PS_PER_S  # HiCache's timeout, and what each token adds to it
_PREFETCH_TOKEN_PS: Final = PS_PER_S // 4 // 1024


class Part:
    """Tokens of a request that come from one tier."""

    def __init__(self, level: int, start: int, end: int) -> None:
        self.level = level
        self.start = start
        self.end = end


class Stay:
    """What the connector knows of one request."""

    def __init__(self, levels: int) -> None:
        self.visits = [Visit() for _ in range(levels)]
        self.wait_ps = 0  # for its prefetch, or for its own writes after a preemption
        self.offered: list[Part] = []
        self.loaded: list[Part] = []
        self.prefetched: list[Part] = []
        self.refused = False  # some of its prompt found no room, and is offered at each step


class Offload(Connector):
    """`hits` is given the tokens by tier of each attempt that has any, at its first admission."""

    def __init__(
        self,
        levels: list[Level],
        loading: str,
        prefetch: str,
        caching: bool,
        hits: dict[Attempt, dict[str, int]],
    ) -> None:
        super().__init__(loading == "parked")
        self.levels = levels
        self.prefetches = loading == "layerwise" and len(levels) > 1
        self._direct = 1 if self.prefetches else len(levels)
        self._blocking = loading == "blocking"
        self._prefetch = prefetch
        self._caching = caching
        self._hits = hits
        self._stays: dict[Sequence, Stay] = {}
        self._ended: list[Sequence] = []
        self._now_ps = 0
        self._loaded_ps = 0  # when the loads of the step being built are done
        self._stall_ps = 0
        if levels[0].trigger == ON_GPU_EVICTION:
            self.evictions = []
        for index in range(1, len(levels)):
            if levels[index].trigger == ON_DEMOTION:
                levels[index - 1].store.evicted = []

    def queued(self, sequence: Sequence) -> None:
        self._stays[sequence] = Stay(len(self.levels))

    def begin_pass(self, now_ps: int) -> None:
        self._now_ps = now_ps
        self._loaded_ps = self._stall_ps = 0

    def prefetch(self, sequence: Sequence, hit_tokens: int) -> None:
        stay, host, chain, now_ps = (
            self._stays[sequence],
            self.levels[0],
            sequence.chain,
            self._now_ps,
        )
        length = sequence.length() - 1
        start = host.reach(chain, hit_tokens, length, now_ps)
        host.renew(chain, start, stay.visits[0], now_ps)
        until_ps = NEVER
        if self._prefetch == "timeout":
            until_ps = now_ps + _PREFETCH_PS + (length - start) * _PREFETCH_TOKEN_PS
        for index in range(1, len(self.levels)):
            level = self.levels[index]
            end = level.reach(chain, start, length, now_ps)
            if end - start < (1 if stay.prefetched else _LEAST_PREFETCH_TOKENS):
                continue
            end = min(end, (start + level.readable_by(now_ps, until_ps)) // host.chunk * host.chunk)
            done_ps = until_ps
            if end > start:
                done_ps = level.read(chain, start, end, stay.visits[index], now_ps, now_ps)
                host.fill(chain, start, end, stay.visits[0], now_ps, done_ps)
                stay.prefetched.append(Part(index, start, end))
                start = end
            if self._prefetch != "best_effort":
                stay.wait_ps = max(stay.wait_ps, done_ps)
                self.alarm(stay.wait_ps)

    def offer(self, sequence: Sequence, hit_tokens: int, now_ps: int) -> int:
        stay = self._stays[sequence]
        if stay.wait_ps > now_ps:
            return LATER
        stay.offered.clear()
        start = hit_tokens
        for index in range(self._direct):
            level = self.levels[index]
            end = level.reach(sequence.chain, start, sequence.length(), now_ps)
            if end > start:
                # With prefix caching, another's load of these chunks is about to become a GPU hit.
                store = level.store
                due_ps = store.found_busy_ps if self._caching else store.found_ready_ps
                if level.waits and due_ps > now_ps:
                    return LATER
                stay.offered.append(Part(index, start, end))
                start = end
        return start

    def load(self, sequence: Sequence, start: int, end: int, from_ps: int) -> int:
        stay, chain, now_ps = self._stays[sequence], sequence.chain, self._now_ps
        for part in stay.loaded:
            part.end = min(part.end, start)
        done_ps = from_ps
        parts = [part for part in stay.offered if part.start < end]
        for part in parts:
            part.end = min(part.end, end)
            level, visit = self.levels[part.level], stay.visits[part.level]
            done_ps = max(done_ps, level.read(chain, part.start, part.end, visit, now_ps, from_ps))
            if level.waits:
                self.alarm(done_ps)
        first = self.levels[0]
        for part in parts:
            if part.level and first.trigger != ON_GPU_EVICTION:
                first.fill(chain, part.start, part.end, stay.visits[0], now_ps, done_ps)
        stay.loaded += parts
        if not self.parks:
            self._loaded_ps = max(self._loaded_ps, done_ps)
        return done_ps

    def admitted(self, sequence: Sequence) -> None:
        stay, attempt = self._stays[sequence], sequence.attempt
        if stay.loaded and attempt.scheduled_ps < 0 and attempt.outcome == PENDING:
            self._hits[attempt] = self._by_tier(stay, sequence.hit)
        for index, level in enumerate(self.levels):
            visit = stay.visits[index]
            # After a load, vLLM neither writes nor renews what lies before its end.
            skips = level.waits and len(stay.loaded) > 0
            visit.offered = stay.loaded[-1].end // level.chunk if skips else 0
            if level.trigger == ON_HIT:
                self._write(level, sequence.chain, sequence.hit, visit, self._now_ps)
        stay.loaded.clear()

    def wait_ps(self, start_ps: int, compute_ps: int) -> int:
        load_ps = max(0, self._loaded_ps - start_ps)
        return load_ps if self._blocking else max(0, load_ps - compute_ps)

    def computed(self, sequence: Sequence, now_ps: int, done_ps: int) -> None:
        stay, end = self._stays[sequence], min(sequence.kv, sequence.prompt)
        stay.refused = False
        for index, level in enumerate(self.levels):
            visit = stay.visits[index]
            if level.trigger != ON_COMPUTE or end // level.chunk <= visit.offered:
                continue
            written_ps = self._write(level, sequence.chain, end, visit, done_ps)
            if level.waits:
                stay.wait_ps = max(stay.wait_ps, written_ps)
                stay.refused = stay.refused or visit.offered < end // level.chunk
            else:
                visit.offered = end // level.chunk
            if self._blocking and index == 0:
                self._stall_ps = max(self._stall_ps, written_ps - done_ps)

    def follows(self, sequence: Sequence) -> bool:
        return self._stays[sequence].refused

    def ended(self, sequence: Sequence, now_ps: int) -> None:
        self._ended.append(sequence)
        self.alarm(now_ps)

    def end_pass(self) -> int:
        if self._ended:
            self._ended.sort(key=lambda sequence: sequence.number)
            for sequence in self._ended:
                self._leave(sequence, self._stays.pop(sequence))
            self._ended.clear()
        if self.evictions:
            for event in self.evictions:
                for level in self.levels:
                    if level.trigger == ON_GPU_EVICTION:
                        self._take_evicted(level, event.chain, event.start, event.end)
            self.evictions.clear()
        for index in range(1, len(self.levels)):
            above, level = self.levels[index - 1], self.levels[index]
            evicted = above.store.evicted
            if evicted:
                for extent in evicted:
                    if extent.shelf is above.shelf:
                        start, end = extent.low * above.chunk, extent.high * above.chunk
                        self._take_evicted(level, extent.chain, start, end)
                evicted.clear()
        return self._stall_ps

    def flush(self, now_ps: int) -> None:
        if not (self.parks or self._blocking):  # HiCache's host memory is part of the tree
            self.levels[0].store.clear()

    def empty_tiers(self) -> None:
        for level in self.levels:
            if not level.shared:
                level.store.clear()

    def _leave(self, sequence: Sequence, stay: Stay) -> None:
        end = sequence.length() - 1 if sequence.generated == sequence.output else 0
        for index, level in enumerate(self.levels):
            visit = stay.visits[index]
            if level.answers and level.trigger == ON_COMPUTE and end // level.chunk > visit.offered:
                self._write(level, sequence.chain, end, visit, self._now_ps)
            level.store.leave(level.shelf, sequence.chain, visit, self._now_ps)

    def _take_evicted(self, level: Level, chain: Chain, start: int, end: int) -> None:
        visit = Visit()
        visit.offered = start // level.chunk
        written_ps = self._write(level, chain, end, visit, self._now_ps)
        if level is self.levels[0]:  # the GPU cannot reuse that memory before
            self._stall_ps = max(self._stall_ps, written_ps - self._now_ps)

    def _write(self, level: Level, chain: Chain, end: int, visit: Visit, from_ps: int) -> int:
        written_ps = level.write(chain, end, visit, self._now_ps, from_ps)
        if written_ps and level.waits:
            self.alarm(written_ps)
        return written_ps

    def _by_tier(self, stay: Stay, hit: int) -> dict[str, int]:
        tokens = {level.name: 0 for level in self.levels}
        for part in stay.loaded:
            name, end = self.levels[part.level].name, min(part.end, hit)
            tokens[name] += max(0, end - part.start)
            for source in stay.prefetched:
                moved = max(0, min(end, source.end) - max(part.start, source.start))
                tokens[name] -= moved
                tokens[self.levels[source.level].name] += moved
        return tokens
