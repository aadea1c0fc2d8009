"""SGLang on a model with sliding-window or linear-attention layers, which have a pool of their own.

A request takes what it will need of that pool for decoding when it is admitted, and not step by
step. So decoding, and with it a leap, never touches that pool.
"""

from typing import Final

from kvsim.models.cost import StepCost
from kvsim.models.groups import WINDOW_TRIM_TOKENS, SecondPool
from kvsim.models.settings import SglangSettings
from kvsim.sim.cache.log import CacheLog
from kvsim.sim.cache.radix import Node
from kvsim.sim.cache.radix_hybrid import HybridRadixCache
from kvsim.sim.engines.sequence import Sequence
from kvsim.sim.engines.sglang import SglangReplica
from kvsim.sim.results.gaps import Gaps
from kvsim.traces.tree import PrefixSet

DECODE_TRACK_TOKENS: Final = 256  # a decoding request copies its state at each multiple


class Hold:
    """What one request has of the second pool."""

    def __init__(self, node: Node, branch: int) -> None:
        self.node = node  # whose window or state it locks
        self.branch = branch  # where the full-attention match ended, if beyond the hit
        self.units = 0  # outside the tree
        self.reserve = 0  # the part of those that it keeps to the end
        self.tracked = 0  # where its prefill last copied its state
        self.prefilled = 0


class HybridSglang(SglangReplica):
    def __init__(
        self,
        number: int,
        settings: SglangSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        ignore_eos: bool,
        pool: SecondPool,
    ) -> None:
        page, units = settings.block_size, pool.units(settings.kv_tokens)
        policy, log = settings.eviction_policy, CacheLog(page)
        tree = HybridRadixCache(settings.kv_tokens, page, policy, log, pool.window_tokens, units)
        super().__init__(number, settings, cost, gaps, leaps, ignore_eos, tree)
        self._tree = tree
        self._window: int = pool.window_tokens
        self._grid: int = pool.grid_tokens
        self._state_copies: int = pool.state_copies
        self._holds: dict[Sequence, Hold] = {}
        # Without a state KV stays out of the tree, so only these tell what such a miss is due to.
        self._computed = PrefixSet()
        self._stored = PrefixSet()

    def _build_prefill_batch(self) -> None:
        if self.chunked is None or not self._window or self._tree.room() >= self._page:
            super()._build_prefill_batch()

    def _admit(self, sequence: Sequence) -> bool:
        tree = self._tree
        node = tree.match(sequence.chain, sequence.length() - 1)
        matched = tree.matched_tokens
        branch = matched - matched % self._grid if self._grid else 0
        hold = self._holds[sequence] = Hold(node, branch if branch > node.end else 0)
        if self._window:
            to_come = min(sequence.limit - sequence.generated, self._window + WINDOW_TRIM_TOKENS)
            hold.reserve = self._budget.paged(to_come) + self._page
        else:
            hold.reserve = 1 + self._state_copies
        tree.lock_parts(node, 1)
        if self._admit_from(sequence, node, node.end):
            return True
        tree.lock_parts(node, -1)
        del self._holds[sequence]
        return False

    def _fits(self, candidate: Sequence, tokens: int) -> bool:
        if not super()._fits(candidate, tokens):
            return False
        hold, budget = self._holds[candidate], self._budget
        wanted = int(hold.branch > 0)
        if self._window and not budget.chunking:
            wanted = budget.paged(tokens)
        elif self._window and (self._batch or self.running):
            wanted = budget.paged(min(tokens, budget.chunk_tokens))
        elif self._window:
            wanted = self._page  # alone, its chunks shrink to the pool
        return hold.reserve + wanted <= self._tree.room()

    def _begin(self, sequence: Sequence, end: int) -> None:
        hold, matched = self._holds[sequence], self._tree.matched_tokens
        self._keep(hold, hold.reserve + int(hold.branch > 0 and not self._window))
        if not self._window and self.settings.caching:
            computed = self._computed.add(sequence.chain, sequence.length())
            if matched >= self._stored.known(sequence.chain, sequence.length() - 1):
                matched = max(matched, computed)
        if sequence.attempt.scheduled_ps < 0 and matched > end:
            sequence.attempt.matched_tokens = matched - matched % self._page
        super()._begin(sequence, end)

    def _add_to_batch(self, sequence: Sequence, tokens: int) -> None:
        hold, start = self._holds[sequence], sequence.kv
        if self._window:
            tokens = min(tokens, self._tree.room() // self._page * self._page)
            self._keep(hold, hold.units + self._budget.paged(tokens))
        elif start < hold.branch <= start + tokens:
            hold.tracked = hold.branch
        elif 0 < self._grid <= tokens:
            hold.tracked = start + tokens - tokens % self._grid
        hold.prefilled = start + tokens
        super()._add_to_batch(sequence, tokens)

    def _checkpoint(self, sequence: Sequence, kv: int) -> None:
        hold = self._holds.get(sequence)
        if hold is None:
            return
        finished = sequence.generated == sequence.output
        if not self.settings.caching:
            self._keep(hold, min(hold.units, hold.reserve + self._budget.paged(self._window)))
        elif self._window:
            self._keep(hold, 0 if finished else hold.reserve)
            self._save_windows(sequence, hold, kv - kv % self._page)
        elif finished:
            self._keep(hold, 0)
            self._computed.add(sequence.chain, kv)
            self._save_state(sequence, hold, self._last_state(hold, min(kv, sequence.length())))
        elif hold.tracked == hold.branch > 0:
            self._keep(hold, hold.reserve)
            self._save_state(sequence, hold, hold.branch)

    def _release(self, sequence: Sequence) -> None:
        super()._release(sequence)
        hold = self._holds.pop(sequence)
        self._keep(hold, 0)
        self._tree.lock_parts(hold.node, -1)

    def _save_windows(self, sequence: Sequence, hold: Hold, end: int) -> None:
        """Only the last window gets into the tree, and the one behind a branch."""
        own = sequence.shared
        super()._checkpoint(sequence, end)
        if own < hold.branch < end:
            self._save_window(sequence, own, hold.branch)
        self._save_window(sequence, own, end)
        self._move_lock(sequence, hold)

    def _save_window(self, sequence: Sequence, own: int, end: int) -> None:
        start = end - 1 - self._window  # a resent prompt is matched without its last token
        if end > own:
            self._tree.save(sequence.chain, max(own, start - start % self._page), end)

    def _last_state(self, hold: Hold, kv: int) -> int:
        if not self._state_copies:
            return kv
        crossed = kv - kv % DECODE_TRACK_TOKENS
        return crossed if crossed > hold.prefilled else hold.tracked

    def _save_state(self, sequence: Sequence, hold: Hold, end: int) -> None:
        """KV gets into the tree only as far as a state."""
        end -= end % self._page
        if end > sequence.shared:
            super()._checkpoint(sequence, end)
            self._stored.add(sequence.chain, end)
            self._tree.save(sequence.chain, end - 1, end)
            self._tree.drop_states_before(sequence.lock or hold.node)
            self._move_lock(sequence, hold)

    def _move_lock(self, sequence: Sequence, hold: Hold) -> None:
        node = sequence.lock or hold.node
        self._tree.lock_parts(node, 1)
        self._tree.lock_parts(hold.node, -1)
        hold.node = node

    def _keep(self, hold: Hold, units: int) -> None:
        self._tree.take(units - hold.units)
        hold.units = units
