"""What one pooled cache could reuse of a trace, whatever its capacity and TTL.

Each token belongs to the request that touched it last, so a request owns one range of its path.
An LRU cache that evicts a request's deepest tokens first is then a stack of those ranges, and the
stack distance of a hit is a sum over requests.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from kvsim.scenario.units import NEVER
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Chain, Forks, build_chains

UNLIMITED: Final = NEVER


class Reuse:
    """The hits of an unlimited cache, as runs of tokens that one request touched last.

    Run i is `tokens[i]` long. It was left by request `giver[i]` and found by `taker[i]`, with
    `depth[i]` tokens above it in the stack. A request's partial last block takes a whole one.
    """

    def __init__(self, trace: Trace, with_answers: bool) -> None:
        self.requests = trace.requests
        self.block_size = trace.block_size
        self.chains = chains_of(trace, with_answers)
        self.hits: list[int] = []  # by request
        self.giver: list[int] = []
        self.taker: list[int] = []
        self.depth: list[int] = []
        self.tokens: list[int] = []
        # By salt and chain: pairs of an end and its owner, the latest and shortest last.
        self._owners: dict[int, dict[Chain, list[int]]] = {}
        self._sums = [0] * (len(self.requests) + 1)  # a Fenwick tree of what each request owns
        for index, request in enumerate(self.requests):
            self._touch(index, request.input_tokens + request.output_tokens * with_answers)
        self._owners.clear()

    def gap_ps(self, run: int) -> int:
        return self.requests[self.taker[run]].arrival_ps - self.requests[self.giver[run]].arrival_ps

    def hit_tokens(self, capacities: list[int], ttls_ps: list[int]) -> list[list[int]]:
        """By TTL, then capacity. Both lists ascend, and a gap equal to the TTL hits."""
        size = self.block_size
        usable = [capacity // size * size for capacity in capacities]
        # A run gives clamp(capacity - depth, 0, tokens): changes of slope and of offset.
        slopes = [[0] * (len(usable) + 1) for _ in range(len(ttls_ps) + 1)]
        offsets = [[0] * (len(usable) + 1) for _ in range(len(ttls_ps) + 1)]
        for run, depth in enumerate(self.depth):
            row, bottom = bisect_left(ttls_ps, self.gap_ps(run)), depth + self.tokens[run]
            first, last = bisect_right(usable, depth), bisect_right(usable, bottom)
            slopes[row][first] += 1
            slopes[row][last] -= 1
            offsets[row][first] -= depth
            offsets[row][last] += bottom
        grid, totals = [], [0] * len(usable)
        for row in range(len(ttls_ps)):
            slope = offset = 0
            for column, capacity in enumerate(usable):
                slope += slopes[row][column]
                offset += offsets[row][column]
                totals[column] += slope * capacity + offset
            grid.append(totals.copy())
        return grid

    def capacities_for(self, percents: list[int]) -> list[int]:
        """The least capacity that gives each share of all hits. The shares ascend."""
        edges = [2 * depth + 1 for depth in self.depth]  # odd where a run begins
        edges += [2 * (depth + self.tokens[run]) for run, depth in enumerate(self.depth)]
        edges.sort()
        wanted = self._wanted(percents)
        found: list[int] = []
        hits = slope = capacity = 0
        for edge in edges:
            reached = hits + slope * (edge // 2 - capacity)
            while len(found) < len(wanted) and wanted[len(found)] <= reached:
                found.append(self._slots(capacity - (hits - wanted[len(found)]) // slope))
            hits, capacity = reached, edge // 2
            slope += 1 if edge % 2 else -1
        return found

    def ttls_ps_for(self, percents: list[int]) -> list[int]:
        """The least TTL that gives each share of all hits. The shares ascend."""
        gaps = [self.gap_ps(run) for run in range(len(self.tokens))]
        wanted = self._wanted(percents)
        found: list[int] = []
        hits = 0
        for run in sorted(range(len(gaps)), key=gaps.__getitem__):
            hits += self.tokens[run]
            while len(found) < len(wanted) and wanted[len(found)] <= hits:
                found.append(gaps[run])
        return found

    def awaited_tokens(self) -> list[int]:
        """After each request, the tokens that a later one will hit."""
        changes = [0] * len(self.requests)
        for run, tokens in enumerate(self.tokens):
            changes[self.giver[run]] += tokens
            changes[self.taker[run]] -= tokens
        for index in range(1, len(changes)):
            changes[index] += changes[index - 1]
        return changes

    def _wanted(self, percents: list[int]) -> list[int]:
        total = sum(self.hits)
        return [(total * percent + 99) // 100 for percent in percents]

    def _touch(self, index: int, length: int) -> None:
        prompt = self.requests[index].input_tokens
        owners = self._owners.setdefault(self.requests[index].salt, {})
        path = path_of(self.chains[index], length)
        giver, start, at = -1, 0, 0
        for step, chain in enumerate(path):
            end = path[step + 1].start if step + 1 < len(path) else length
            stack = owners.get(chain)
            if stack is None:
                stack = owners[chain] = []
            while stack and at < end:
                if stack[-1] != giver:
                    self._take(giver, index, start, at, prompt)
                    giver, start = stack[-1], at
                at = min(stack[-2], end)
                if stack[-2] <= end:
                    stack.pop()
                    stack.pop()
            stack.append(end)
            stack.append(index)
        self._take(giver, index, start, at, prompt)
        self._resize(index, self._slots(length))
        self.hits.append(min(at, prompt))

    def _take(self, giver: int, taker: int, start: int, end: int, prompt: int) -> None:
        if start == end:
            return
        if start < prompt:
            self.giver.append(giver)
            self.taker.append(taker)
            # The tokens before `start` have left the stack by now, and lie above these.
            self.depth.append(self._owned_after(giver) + start)
            self.tokens.append(min(end, prompt) - start)
        self._resize(giver, self._slots(start) - self._slots(end))

    def _slots(self, tokens: int) -> int:
        return (tokens + self.block_size - 1) // self.block_size * self.block_size

    def _resize(self, request: int, change: int) -> None:
        sums, node = self._sums, request
        while node > 0:
            sums[node] += change
            node &= node - 1

    def _owned_after(self, request: int) -> int:
        sums, node, total = self._sums, request + 1, 0
        while node < len(sums):
            total += sums[node]
            node += node & -node
        return total


def chains_of(trace: Trace, with_answers: bool) -> list[Chain]:
    """Each request's path, whatever the trace's own choice about returning answers."""
    forks = trace.answer_forks if with_answers else trace.prompt_forks
    if forks is None or (forks.at == trace.forks.at and forks.parent == trace.forks.parent):
        return trace.chains
    return build_chains(forks, _lengths(trace.requests))


def path_of(last: Chain, length: int) -> list[Chain]:
    """The chains that hold a sequence's first tokens, from the root."""
    path = [last.holding(length - 1)]
    while path[-1].start > 0:
        path.append(path[-1].holding(path[-1].start - 1))
    path.reverse()
    return path


def holds_answers(requests: list[Request], forks: Forks) -> bool:
    """Whether any sequence copies part of an answer."""
    for index, parent in enumerate(forks.parent):
        if parent >= 0 and forks.at[index] > requests[parent].input_tokens:
            return True
    return False


def without_answers(requests: list[Request], forks: Forks) -> Forks:
    """The tree in which prompts share only what earlier prompts held."""
    longest: dict[Chain, int] = {}  # the request whose prompt goes furthest along each chain
    reach: dict[Chain, int] = {}
    result = Forks()
    for index, last in enumerate(build_chains(forks, _lengths(requests))):
        parent, at, end = -1, 0, requests[index].input_tokens
        for chain in reversed(path_of(last, end)):
            known = reach.get(chain, 0)
            if known and parent < 0:
                parent, at = longest[chain], min(known, end)
            if known < end:
                longest[chain], reach[chain] = index, end
            end = chain.start
        result.append(parent, at)
    return result


def _lengths(requests: list[Request]) -> list[int]:
    return [request.input_tokens + request.output_tokens for request in requests]
