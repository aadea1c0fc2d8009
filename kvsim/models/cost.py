"""The time that one forward pass takes, for either engine."""

from kvsim.scenario.types import Cost
from kvsim.scenario.units import PS_PER_MS


class StepCost:
    """A Cost in whole picoseconds. For a given batch it is piecewise linear in context."""

    def __init__(self, cost: Cost) -> None:
        decode_ms = cost.per_decode_token_ms
        self._step_ps = max(1, _ps(cost.step_ms))  # time must pass in every step
        self._prefill_ps = _ps(cost.per_token_ms)
        self._decode_ps = self._prefill_ps if decode_ms is None else _ps(decode_ms)
        self.context_ps = _ps(cost.per_context_token_ms)
        self._pair_ps: float = cost.per_attention_pair_ms * PS_PER_MS
        self._experts_ps: float = cost.all_experts_ms * PS_PER_MS
        self._expert_idle_chance: float = 1 - cost.experts_per_token_share
        self._floor_ps = _ps(cost.launch_floor_ms)
        self._graph_tokens: int = cost.graph_tokens

    def step_ps(self, prefill_tokens: int, decoders: int, context_tokens: int, pairs: int) -> int:
        """`context_tokens` is the KV of all the step's requests at its end."""
        work_ps = self.work_ps(prefill_tokens, decoders, context_tokens)
        if pairs:
            work_ps += int(pairs * self._pair_ps)
        return max(work_ps, self.floor_ps(prefill_tokens + decoders))

    def work_ps(self, prefill_tokens: int, decoders: int, context_tokens: int) -> int:
        """The terms that are linear in context."""
        work_ps = (
            self._step_ps
            + self._prefill_ps * prefill_tokens
            + self._decode_ps * decoders
            + self.context_ps * context_tokens
        )
        if self._experts_ps:
            touched: float = 1 - self._expert_idle_chance ** (prefill_tokens + decoders)
            work_ps += int(self._experts_ps * touched)
        return work_ps

    def floor_ps(self, tokens: int) -> int:
        """Outside CUDA graphs, a step takes at least as long as launching its kernels."""
        return self._floor_ps if tokens > self._graph_tokens else 0


def attention_pairs(tokens: int, context_before: int) -> int:
    return tokens * context_before + tokens * (tokens + 1) // 2


def _ps(milliseconds: float) -> int:
    return round(milliseconds * PS_PER_MS)
