"""The time that one forward pass takes, for either engine."""

from math import exp
from typing import Final

from kvsim.scenario.types import Cost
from kvsim.scenario.units import PS_PER_MS

_MOST_REMEMBERED: Final = 1024
SMALL_BATCH_TOKENS: Final = 32
_UNBOUNDED: Final = 1 << 60


class StepRange:
    """The largest steps of some set, by each measure."""

    def __init__(self, tokens: int, decoders: int, context_tokens: int, pairs: int) -> None:
        self.tokens = tokens
        self.decoders = decoders
        self.context_tokens = context_tokens
        self.pairs = pairs

    def covers(self, prefill_tokens: int, decoders: int, context_tokens: int, pairs: int) -> bool:
        return (
            prefill_tokens + decoders <= self.tokens
            and decoders <= self.decoders
            and context_tokens <= self.context_tokens
            and pairs <= self.pairs
        )

    def include(self, prefill_tokens: int, decoders: int, context_tokens: int, pairs: int) -> None:
        self.tokens = max(self.tokens, prefill_tokens + decoders)
        self.decoders = max(self.decoders, decoders)
        self.context_tokens = max(self.context_tokens, context_tokens)
        self.pairs = max(self.pairs, pairs)


class StepCost:
    """A Cost in whole picoseconds. For a given batch it is piecewise linear in context."""

    def __init__(self, cost: Cost, scale: float = 1.0) -> None:
        unit = scale * PS_PER_MS
        decode_ms = cost.per_decode_token_ms
        self.fitted = StepRange(_UNBOUNDED, _UNBOUNDED, _UNBOUNDED, _UNBOUNDED)
        self._step_ps: int = max(1, round(cost.step_ms * unit))  # time must pass in every step
        self._prefill_ps: int = round(cost.per_token_ms * unit)
        self._decode_ps: int = self._prefill_ps if decode_ms is None else round(decode_ms * unit)
        self.context_ps: int = round(cost.per_context_token_ms * unit)
        self._pair_ps: float = cost.per_attention_pair_ms * unit
        self._small_batch_ps: float = cost.small_batch_ms * unit
        self._hidden_ps: float = cost.hidden_ms * unit
        self._experts_ps: float = cost.all_experts_ms * unit
        self._expert_share: float = cost.experts_per_token_share
        self._floor_ps: int = round(cost.launch_floor_ms * unit)
        self._graph_tokens: int = cost.graph_tokens
        self._prefill_graphs: bool = cost.prefill_graphs
        self._decoding_ps: list[int] = []  # by the size of a batch that only decodes

    def step_ps(self, prefill_tokens: int, decoders: int, context_tokens: int, pairs: int) -> int:
        """`context_tokens` is the KV of all the step's requests at its end."""
        work_ps = self.work_ps(prefill_tokens, decoders, context_tokens)
        if pairs:
            work_ps += int(pairs * self._pair_ps)
        return max(work_ps, self.floor_ps(prefill_tokens, decoders))

    def work_ps(self, prefill_tokens: int, decoders: int, context_tokens: int) -> int:
        """The terms that are linear in context."""
        context_ps = self.context_ps * context_tokens
        if prefill_tokens or decoders > _MOST_REMEMBERED:
            return self._tokens_ps(prefill_tokens, decoders) + context_ps
        known = self._decoding_ps
        while len(known) <= decoders:
            known.append(self._tokens_ps(0, len(known)))
        return known[decoders] + context_ps

    def _tokens_ps(self, prefill_tokens: int, decoders: int) -> int:
        tokens = prefill_tokens + decoders
        tokens_ps = self._prefill_ps * prefill_tokens + self._decode_ps * decoders
        work_ps = self._step_ps + tokens_ps
        if self._hidden_ps:
            work_ps -= int(self._hidden_ps * (1 - exp(-tokens_ps / self._hidden_ps)))
        if self._small_batch_ps:
            work_ps += int(self._small_batch_ps * saturation(1 / SMALL_BATCH_TOKENS, tokens))
        if self._experts_ps:
            work_ps += int(self._experts_ps * saturation(self._expert_share, tokens))
        return work_ps

    def floor_ps(self, prefill_tokens: int, decoders: int) -> int:
        """Outside CUDA graphs, a step takes at least as long as launching its kernels."""
        graphed = prefill_tokens + decoders <= self._graph_tokens
        return 0 if graphed and (self._prefill_graphs or prefill_tokens == 0) else self._floor_ps


def saturation(share: float, tokens: int) -> float:
    """The part of something that is touched, if each token touches a random `share` of it."""
    untouched: float = (1 - share) ** float(tokens)
    return 1 - untouched


def attention_pairs(tokens: int, context_before: int) -> int:
    return tokens * context_before + tokens * (tokens + 1) // 2
