"""The requests of a benchmark run, rebuilt from what its result file says of them."""

from bisect import bisect_right
from itertools import accumulate
from random import Random

from kvsim.calibration.runs import Lengths, Run
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import from_s
from kvsim.traces.trace import Request
from kvsim.traces.tree import Chain

MAX_REQUESTS = 2_000_000


class Prompts:
    """What the prompts of one cache's life have in common.

    With the same seed, the tools' random data sets begin request i of every run alike, whatever
    the lengths. That is what a warm cache is taken to mean.
    """

    def __init__(self) -> None:
        self._texts: list[Chain] = []
        self._prefixes: dict[int, Chain] = {}

    def of(self, index: int, run: Run, prompt_tokens: int) -> Chain:
        if index == len(self._texts):
            shared = run.shared_prefix_tokens
            prefix = self._prefixes.setdefault(index % run.prefix_groups, Chain(None, 0))
            self._texts.append(Chain(prefix if shared else None, shared))
        return Chain(self._texts[index].holding(prompt_tokens - 1), prompt_tokens)


class Traffic:
    """`preload` is text that the cache must hold first, where the server reported its hits."""

    def __init__(self, run: Run, prompts: Prompts) -> None:
        if run.measured.requests > MAX_REQUESTS:
            raise InputError(f"has over {MAX_REQUESTS:,} requests", run.where)
        self.run = run
        self.concurrency = run.load.concurrency or MAX_REQUESTS
        self.requests = [
            Request(index, from_s(sent_s), *lengths)
            for index, (sent_s, lengths) in enumerate(zip(_sends(run), _lengths(run), strict=True))
        ]
        self.preload: tuple[Chain, int] | None = None
        if (hit_rate := run.measured.token_hit_rate) is None:
            self.chains = [prompts.of(r.index, run, r.input_tokens) for r in self.requests]
            return
        hits = [round(hit_rate * each.input_tokens) for each in self.requests]
        if run.samples and run.samples[0].cached_tokens is not None:
            hits = [each.cached_tokens or 0 for each in run.samples]
        trunk = Chain(None, 0)
        self.chains = [Chain(trunk if hit else None, hit) for hit in hits]
        self.preload = (trunk, max(hits)) if any(hits) else None


def _lengths(run: Run) -> list[tuple[int, int]]:
    if run.samples:
        return [(each.input_tokens, each.output_tokens) for each in run.samples]
    random, count = Random(0), run.measured.requests
    inputs, outputs = (_even(each, count, random) for each in (run.input_tokens, run.output_tokens))
    return list(zip(inputs, outputs, strict=True))


def _even(lengths: Lengths, count: int, random: Random) -> list[int]:
    """Evenly spaced and shuffled, so that the mean is the run's own."""
    offsets = (2 * (index + 0.5) / count - 1 for index in range(count))
    tokens = [max(1, round(lengths.mean + offset * lengths.half_range)) for offset in offsets]
    random.shuffle(tokens)
    return tokens


def _sends(run: Run) -> list[float]:
    """When each request was due. Send times that a limit held back would give the answer away."""
    load, count = run.load, run.measured.requests
    sends = [each.sent_s for each in run.samples if each.sent_s is not None]
    if sends and (load.concurrency is None or (load.rate_per_s and _below_the_limit(run, sends))):
        return sends
    if load.rate_per_s is None:
        return [0] * count
    if load.arrivals == "constant":
        return [index / load.rate_per_s for index in range(count)]
    # The tools stretch their draws to the nominal length of the run.
    random = Random(1)
    times = list(accumulate(random.expovariate(1) for _ in range(count)))
    return [(time - times[0]) / times[-1] * count / load.rate_per_s for time in times]


def _below_the_limit(run: Run, sends: list[float]) -> bool:
    ends = sorted(sent + each.e2e_s for sent, each in zip(sends, run.samples, strict=True))
    most = max(n - bisect_right(ends, sent) for n, sent in enumerate(sends, 1))
    return most < (run.load.concurrency or MAX_REQUESTS)
