"""vLLM on a model with sliding-window or linear-attention layers.

The scheduler is the same, but a request also has a Table in the other groups. There decoding frees
blocks as well as taking them, and the order of the two decides what is evicted. So the Decoders
make their changes one by one, at the tick and the place in the batch at which each would.
"""

from kvsim.models.cost import StepCost
from kvsim.models.groups import Groups
from kvsim.models.settings import VllmSettings
from kvsim.sim.cache.groups import GroupedPool
from kvsim.sim.cache.log import CacheLog
from kvsim.sim.engines.sequence import Sequence, Step
from kvsim.sim.engines.vllm import VllmReplica
from kvsim.sim.engines.vllm_tables import LoneStateTable, StateTable, Table, WindowTable
from kvsim.sim.ordered import Heap
from kvsim.sim.results.gaps import Gaps


class HybridVllm(VllmReplica):
    def __init__(
        self,
        number: int,
        settings: VllmSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        groups: Groups,
    ) -> None:
        size, blocks = settings.block_size, groups.pool_blocks(settings.kv_tokens) - 1
        pool = GroupedPool(settings.kv_tokens, blocks, size, groups.group_count, CacheLog(size))
        super().__init__(number, settings, cost, gaps, leaps, pool)
        self._grouped = pool
        self._groups = groups
        self._count: int = groups.group_count
        budget = settings.max_num_batched_tokens
        self._largest_chunk: int = min(budget, settings.chunk_cap or budget)
        self._tables: dict[Sequence, Table] = {}  # of the running requests and the last candidate
        self._due: Heap[Table] = Heap()  # those of the Decoders
        self._granting = False  # keys that are given now belong to the step being built

    def is_steady(self) -> bool:
        # Decoding frees memory here, so a head that was refused may fit in any later pass.
        if self.waiting.items and self.running_count() < self.settings.max_num_seqs:
            return False
        return super().is_steady()

    def free_blocks(self) -> int:
        return self.pool.free() // (1 + self._count)

    def allocate_decode(self, steps: int) -> None:
        if not self.running:  # else they take their turns among the others
            self._decode_before(self.decoders.tick + steps + 1, 0)

    def _schedule_running(self) -> None:
        super()._schedule_running()
        self._decode_before(self.decoders.tick + 1, 0)

    def _next_chunk(self, sequence: Sequence) -> int:
        self._decode_before(self.decoders.tick, sequence.order)
        table = self._tables[sequence]
        tokens = table.chunk(sequence.kv, super()._next_chunk(sequence), self._largest_chunk)
        if tokens:
            table.trim(self._settled(table))
        return tokens

    def _look_up(self, sequence: Sequence) -> int:
        self._granting = True
        matched, pool, groups = super()._look_up(sequence), self._grouped, self._groups
        self._granting = False
        table: Table
        if groups.window_tokens:
            table = WindowTable(sequence, pool, groups, matched)
        elif self.settings.caching:
            table = StateTable(sequence, pool, groups, matched)
        else:
            table = LoneStateTable(sequence, pool, groups)
        self._tables[sequence] = table
        return table.hit

    def _opening_chunk(self, sequence: Sequence, hit: int) -> int:
        table, start = self._tables.pop(sequence), hit * self._block_size
        tokens = table.chunk(start, self._within_budget(sequence, start), self._largest_chunk)
        if not tokens or table.must_wait():
            return 0
        end = start + tokens
        if not self._fits_with(table, end, table.wanted(start, end)):
            return 0
        end, whole = sequence.length(), self.settings.reserve_full_isl
        if whole and not self._fits_with(table, end, table.wanted_in_all(start, end)):
            return 0
        self._tables[sequence] = table
        return tokens

    def _fits_with(self, table: Table, end: int, wanted: int) -> bool:
        """Whether `end` tokens fit, with the groups' hit and `wanted` new blocks in each group."""
        sequence, hit, size = table.sequence, table.hit, self._block_size
        end += wanted * self._count * size
        if self._fits(sequence, hit, end + (hit - table.first) * self._count * size):
            return True  # even if all of that hit is in the free queue
        claimed = self._grouped.free_in_groups(sequence.chain, table.first, hit)
        return self._fits(sequence, hit, end + claimed * size)

    def _claim(self, sequence: Sequence, hit: int) -> None:
        super()._claim(sequence, hit)
        table = self._tables[sequence]
        table.claim()
        if sequence.attempt.scheduled_ps < 0:
            sequence.attempt.matched_tokens = table.junction * self._block_size

    def _new_blocks(self, sequence: Sequence, tokens: int) -> int:
        wanted = self._tables[sequence].wanted(sequence.kv, sequence.kv + tokens)
        return super()._new_blocks(sequence, tokens) + wanted * self._count

    def _grant(self, sequence: Sequence, tokens: int) -> None:
        table = self._tables[sequence]
        table.settled_tokens = self._settled(table)
        table.earlier_tokens, table.granted_tick = sequence.kv, self.decoders.tick
        table.grow(sequence.kv, sequence.kv + tokens)
        self._granting = True
        super()._grant(sequence, tokens)
        self._granting = False
        table.save_in_passing(table.earlier_tokens, sequence.kv)

    def _register(self, sequence: Sequence, tokens: int) -> None:
        start = sequence.shared
        super()._register(sequence, tokens)
        if sequence.shared > start:
            self._tables[sequence].register(start, sequence.shared, tokens if self._granting else 0)

    def _preempt(self, victim: Sequence) -> None:
        if victim.chunk:
            table = self._tables[victim]
            table.earlier_tokens = table.settled_tokens
        super()._preempt(victim)

    def _free(self, sequence: Sequence) -> None:
        table, first = self._tables.pop(sequence), self._groups.released_first
        if not first:
            super()._free(sequence)
        table.release(self._settled(table), sequence.generated == sequence.output)
        if first:
            super()._free(sequence)

    def _launch(self, step: Step) -> int:
        pool = self._grouped
        if pool.unwritten:
            pool.unwritten.clear()
        tables = [self._tables[sequence] for sequence in self._granted]
        for group in pool.groups:
            for table in tables:
                if table.passed:
                    table.let_go(group, table.passed - 1, table.passed)
        for table in tables:
            table.passed = 0
        return super()._launch(step)

    def _settled(self, table: Table) -> int:
        """A request's KV without the tokens that are still in flight."""
        in_flight = table.granted_tick > self.decoded_tick
        return table.earlier_tokens if in_flight else table.sequence.kv

    # The Decoders' tables.

    def _only_decodes(self, sequence: Sequence) -> bool:
        if not super()._only_decodes(sequence):
            return False
        return self._settled(self._tables[sequence]) == sequence.kv - int(self.overlap)

    def _order_matters(self) -> bool:
        if super()._order_matters():
            return True
        blocks = self.decoders.new_blocks(1)
        for sequence in self.running:  # however its chunk is cut, and with a state in passing
            tokens = self._wanted(sequence)
            blocks += self._blocks(sequence.kv + tokens) - self._blocks(sequence.kv) + (tokens > 1)
        return blocks > self.free_blocks()

    def _aggregate(self, sequence: Sequence) -> None:
        super()._aggregate(sequence)
        self._due.put(self._tables[sequence], self.decoders.tick + 1, sequence.order)

    def _single_out(self, sequence: Sequence) -> None:
        super()._single_out(sequence)
        table = self._tables[sequence]
        self._due.discard(table)
        table.earlier_tokens, table.granted_tick = sequence.kv - 1, self.decoders.tick

    def _decode_before(self, tick: int, order: int) -> None:
        """Make the Decoders' changes of earlier ticks, and of earlier places in this one."""
        due, size, in_flight = self._due.items, self._block_size, int(self.overlap)
        while due and (due[0].rank < tick or (due[0].rank == tick and due[0].tiebreak < order)):
            table = due[0]
            sequence = table.sequence
            kv = sequence.kv + table.rank - 1 - sequence.joined
            if table.interval:  # a block needs its key before it is let go
                self._register(sequence, kv - in_flight)
            table.trim(kv - in_flight)
            if kv % size == 0:
                self.pool.take(1 + table.wanted(kv, kv + 1) * self._count)
                table.grow(kv, kv + 1)
            steps = min(size - kv % size, table.next_trim(kv - in_flight) + in_flight - kv)
            self._due.put(table, table.rank + steps, sequence.order)
