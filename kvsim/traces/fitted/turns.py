"""What a log's cached counts and lengths say about which request continues which.

A count is the outcome under today's cache. It bounds the shared prefix from below, and where it
equals the length of an earlier request it names that request. A return that missed shows only in
its length, which is an earlier prompt and answer and a little more.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator
from math import log2

from kvsim.scenario.fitted import OCTAVES, Habits
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.trace import Request, Trace

_COARSEST_BLOCK = 512  # the prompt of a trace of block ids is shared in whole blocks
_MOST_NAMESAKES = 8
_MIN_REPEATS = 8
_LEAST_MEMORY = 4000  # requests
_MEMORY_HORIZONS = 16
_PER_OCTAVE = 6  # candidates, which stand for the rest
_LENGTH_BINS = 4  # to an octave

Scope = tuple[int, int, int]
Candidate = tuple[int, int, float]


def scope_of(request: Request) -> Scope:
    return request.model, request.salt, request.adapter


def octave(value: float) -> int:
    return min(int(value).bit_length(), OCTAVES - 1)


def padded(by_octave: tuple[float, ...], value: float) -> list[float]:
    return [*by_octave, *[value] * (OCTAVES - len(by_octave))]


def width(of_octave: int) -> int:
    return 1 << max(of_octave - 1, 0)


def repeated_counts(requests: list[Request], block_tokens: int) -> set[int]:
    """Counts that are far more frequent than their neighbours: the lengths of shared prefixes."""
    counts = Counter(request.reported_cached_tokens for request in requests)
    step = max(block_tokens, 2)
    return {
        tokens
        for tokens, times in counts.items()
        if times >= _MIN_REPEATS
        and 2 * times > sum(counts[tokens + step * away] for away in range(-4, 5) if away)
    }


class Turns:
    """`named[i]` is the request whose prompt, or prompt and answer, request i hit; or -1."""

    def __init__(self, trace: Trace, habits: Habits) -> None:
        self.requests = requests = trace.requests
        self.habits = habits
        self.times_s = [request.arrival_ps / PS_PER_S for request in requests]
        self.ends = [r.input_tokens + habits.answers_return * r.output_tokens for r in requests]
        self.repeated = repeated_counts(requests, habits.block_tokens)
        # The turn before, where session ids give it.
        self.previous = trace.forks.parent if trace.has_sessions else None
        self.named = [-1] * len(requests)
        self.held = [0] * len(requests)  # what it shares with the named one
        self.extended = [False] * len(requests)
        self._name()

    def _name(self) -> None:
        block, requests = self.habits.block_tokens, self.requests
        by_block: dict[tuple[Scope, bool, int], list[int]] = {}
        for index, request in enumerate(requests):
            count, scope = request.reported_cached_tokens, scope_of(request)
            if count > self.habits.common_tokens and count not in self.repeated:
                coarse = max(block, min(count & -count, _COARSEST_BLOCK))
                for whole, slack in ((True, block + 1), (False, block + 1), (False, coarse)):
                    if self.previous is not None:
                        earlier = [self.previous[index]] * (self.previous[index] >= 0)
                    else:
                        blocks = range(count // block, (count + slack) // block + 1)
                        lists = (by_block.get((scope, whole, each), []) for each in blocks)
                        earlier = [turn for each in lists for turn in each[-_MOST_NAMESAKES:]]
                    if self._choose(index, earlier, whole, slack):
                        break
            for whole in (True, False):
                tokens = request.input_tokens + whole * request.output_tokens
                by_block.setdefault((scope, whole, tokens // block), []).append(index)

    def _choose(self, index: int, earlier: list[int], whole: bool, slack: int) -> bool:
        """Of several that fit the count, the one nearest to the usual absence is likeliest."""
        request, best = self.requests[index], None
        for turn in earlier:
            tokens = self.requests[turn].input_tokens + whole * self.requests[turn].output_tokens
            away_s, added = self.times_s[index] - self.times_s[turn], request.input_tokens - tokens
            fits = 0 <= tokens - request.reported_cached_tokens < slack and added >= 0
            recent = self.previous is not None or away_s <= 2 * self.habits.horizon_s
            if fits and recent and not self.extended[turn]:
                option = (abs(log2((away_s + 1) / (self.habits.usual_s + 1))), turn, tokens)
                best = min(best or option, option)
        if best:
            _, self.named[index], self.held[index] = best
            self.extended[best[1]] = True
        return best is not None

    def memory(self) -> int:
        """How many requests back a missed return is looked for."""
        span_s = max(self.times_s[-1] - self.times_s[0], 1)
        rate = len(self.requests) / span_s
        return max(_LEAST_MEMORY, round(_MEMORY_HORIZONS * self.habits.horizon_s * rate))

    def opening_densities(self) -> list[float]:
        """For each request, how many unnamed ones of its length come a second and a token."""
        bins = [int(_LENGTH_BINS * log2(max(each.input_tokens, 1))) for each in self.requests]
        counts = Counter(each for each, turn in zip(bins, self.named, strict=True) if turn < 0)
        scale = max(self.times_s[-1] - self.times_s[0], 1) * (2 ** (1 / _LENGTH_BINS) - 1)
        return [counts[each] / scale / 2 ** (each / _LENGTH_BINS) for each in bins]

    def keenness(self) -> list[float]:
        by_length = padded(self.habits.keenness, 1)
        return [by_length[octave(end)] for end in self.ends]

    def candidates(self) -> Iterator[list[Candidate]]:
        """For each request in turn, earlier ones that it may continue although it missed them.

        Each comes with the octave of the absence, and the density of such a return.
        """
        growth, memory, total = self.habits.growth, self.memory(), len(self.requests)
        octaves = [(k, share / width(k)) for k, share in enumerate(growth) if share]
        pools: dict[Scope, list[int]] = {}  # sorted; each is an end and an index in one number
        times_s, keenness = self.times_s, self.keenness()
        for index, request in enumerate(self.requests):
            pool = pools.setdefault(scope_of(request), [])
            found: list[Candidate] = []
            tokens, now_s = request.input_tokens, times_s[index]
            least = max(request.reported_cached_tokens, 1)
            for k, density in octaves if self.named[index] < 0 else ():
                longest = tokens - (1 << k >> 1)
                if longest < least:
                    break
                low = bisect_left(pool, max(longest - width(k) + 1, least) * total)
                high = bisect_left(pool, (longest + 1) * total, low)
                if high > low:
                    some = pool[low : high : (high - low - 1) // _PER_OCTAVE + 1]
                    weight = density * (high - low) / len(some)
                    for each in some:
                        turn = each % total
                        found.append((turn, octave(now_s - times_s[turn]), weight * keenness[turn]))
            yield found
            if not self.extended[index]:
                insort(pool, self.ends[index] * total + index)
            if (old := index - memory) >= 0 and not self.extended[old]:
                pool = pools[scope_of(self.requests[old])]
                del pool[bisect_left(pool, self.ends[old] * total + old)]
