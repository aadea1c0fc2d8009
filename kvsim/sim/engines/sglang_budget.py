"""What SGLang lets one prefill batch spend, and the memory that it keeps back for decoding."""

from typing import Final

from kvsim.models.settings import SglangSettings
from kvsim.sim.cache.radix import RadixCache
from kvsim.sim.engines.sequence import Sequence
from kvsim.traces.tree import PrefixSet

MAX_RESERVED: Final = 4096  # tokens of future output that count for one request
DECAY_STEPS: Final = 600
RETRACT_STEPS: Final = 20  # of decoding, for which a retraction makes room


class NewTokenRatio:
    """The share of their remaining limit that running requests are expected to use."""

    def __init__(self, conservativeness: float) -> None:
        self._initial = min(0.7 * conservativeness, 1.0)
        self._floor = self._initial * 0.14
        self._decay = (self._initial - self._floor) / DECAY_STEPS
        self._value = self._initial
        self.decays_due = 0

    def value(self) -> float:
        # Subtracted step by step, because admission compares the rounded result with integers.
        value, floor, decay = self._value, self._floor, self._decay
        for _ in range(self.decays_due):
            value = max(value - decay, floor)
            if value == floor or decay == 0:
                break
        self._value, self.decays_due = value, 0
        return value

    def reset(self) -> None:
        self._value, self.decays_due = self._initial, 0

    def estimate(self, survivors: int, generated: int, limits: int) -> None:
        self._value = min(1.0, (generated + RETRACT_STEPS * survivors) / (limits + 1))
        self.decays_due = 0


class PrefillBudget:
    def __init__(self, cache: RadixCache, settings: SglangSettings) -> None:
        self._cache = cache
        self._settings = settings
        self.chunking: bool = settings.chunked_prefill_size > 0
        self.input_tokens = 0
        self.chunk_tokens = 0
        self._now = 0
        self._later = 0.0

    def start(self, mixed_decoders: int, reserved: float) -> None:
        self.input_tokens = self._settings.max_prefill_tokens - mixed_decoders
        self.chunk_tokens = self._settings.chunked_prefill_size - mixed_decoders
        self._now = mixed_decoders
        self._later = mixed_decoders + reserved

    def room(self) -> float:
        return (self._cache.free + self._cache.evictable) - self._later

    def is_out_of_memory(self) -> bool:
        return self.room() <= 0

    def is_spent(self) -> bool:
        used_up = self.input_tokens <= 0 or (self.chunking and self.chunk_tokens <= 0)
        return used_up and not self.is_out_of_memory()

    def charge(self, sequence: Sequence) -> None:
        """Pay for the chunk that a sequence was given."""
        tokens = self.paged(sequence.chunk)
        self.input_tokens -= tokens
        self.chunk_tokens -= tokens
        tokens += self._cache.block_size
        self._now += tokens
        if sequence.kv + sequence.chunk == sequence.length():
            tokens += min(sequence.limit, MAX_RESERVED)
        self._later += tokens

    def promise(self, tokens: int) -> None:
        """Keep memory back for a request that is not in the batch."""
        self._later += tokens

    def fits(self, candidate: Sequence, tokens: int) -> bool:
        left = min(candidate.limit - candidate.generated, MAX_RESERVED)
        return tokens + left + self._cache.block_size < self.room()

    def left_after(self, tokens: int, rest: int) -> int:
        """Memory for decoding, after a candidate and the `rest` of a chunked request."""
        need = self.paged(tokens) + self._cache.block_size + self.paged(rest)
        return self._cache.free + self._cache.evictable - self._now - need

    def paged(self, tokens: int) -> int:
        return tokens + -tokens % self._cache.block_size


def peak_growth(batch: list[tuple[Sequence, int]]) -> int:
    """The test under `ignore_eos`, where every request is known to run to its limit.

    `batch` has the running requests, the new ones and the candidate, each with the tokens that it
    has generated.
    """
    batch.sort(key=lambda entry: entry[0].limit - entry[1])
    locked = PrefixSet()
    given_back = [
        each.prompt + generated - locked.add(each.chain, each.shared)
        for each, generated in reversed(batch)
    ]
    peak = returned = 0
    for index, (each, generated) in enumerate(batch):
        peak = max(peak, (each.limit - generated + 1) * (len(batch) - index) - returned)
        returned += given_back.pop()
    return peak
