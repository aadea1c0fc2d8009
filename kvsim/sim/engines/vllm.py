"""The vLLM V1 scheduler: one token budget, running requests first, preemption by recomputation.

`running` holds the requests that go through the rules one by one. Those that only decode are moved
to the Decoders, and come back whenever their place in the batch could matter. With leaps off nobody
is moved, and what remains is the engine's own algorithm.
"""

from kvsim.models.cost import StepCost, attention_pairs
from kvsim.models.settings import VllmSettings
from kvsim.sim.cache.blocks import BlockPool
from kvsim.sim.cache.log import CacheLog
from kvsim.sim.engines.answers import Answers
from kvsim.sim.engines.replica import Replica
from kvsim.sim.engines.sequence import FINISHED, RUNNING, WAITING, Sequence, Step, place_of
from kvsim.sim.ordered import Heap
from kvsim.sim.results.gaps import Gaps


class VllmReplica(Replica):
    def __init__(
        self,
        number: int,
        settings: VllmSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        pool: BlockPool | None = None,
    ) -> None:
        if pool is None:
            pool = BlockPool(settings.kv_tokens, settings.block_size, CacheLog(settings.block_size))
        super().__init__(number, pool, cost, gaps, settings.overlap, leaps)
        self.settings = settings
        self.pool = pool
        self.running: list[Sequence] = []
        self.waiting: Heap[Sequence] = Heap()
        self._block_size = settings.block_size
        self._answers = Answers(pool)
        self._granted: list[Sequence] = []
        self._overtaken: list[Sequence] = []  # decoders that must step singly from the next pass
        self._budget = 0
        self._chunk_cap = 0
        self._admissions = 0
        self._preemptions = 0
        self._newest_decoder = 0  # no decoder has a higher order
        self._stalled = False  # the last pass only decoded, and nothing has changed since

    def most_output(self, prompt_tokens: int) -> int:
        return self.settings.max_model_len - prompt_tokens

    def enqueue(self, sequence: Sequence) -> None:
        self._stalled = False
        priority = sequence.attempt.request.priority if self.settings.priority else 0
        self.waiting.put(sequence, priority, sequence.number)

    def schedule(self, step: Step) -> int:
        decoders = self.decoders
        self._budget = self._chunk_cap = self.settings.max_num_batched_tokens
        if self.settings.chunk_cap and self.running_count() + self.waiting_count() > 1:
            self._chunk_cap = self.settings.chunk_cap
        if self.leaps:
            self._regroup()
        if decoders.count:
            self.allocate_decode(1)
            self._budget -= decoders.count
        decoders.tick += 1
        step.tick, step.decoders = decoders.tick, decoders.count

        preemptions = self._preemptions
        self._schedule_running()
        if self._preemptions == preemptions:
            self._schedule_waiting()
        self._stalled = not self.running and self._preemptions == preemptions
        return self._launch(step)

    def handle(self, step: Step) -> None:
        for sequence in step.sampling:
            if sequence.state == FINISHED:
                continue  # it stopped before its limit, which nobody could foresee
            self.deliver(sequence)
            if sequence.state == RUNNING:
                sequence.placeholders -= 1
                self._register(sequence, sequence.kv - sequence.placeholders)
            if sequence.generated == sequence.output:
                self.abort(sequence)
                self.end(sequence)

    def abort(self, sequence: Sequence) -> None:
        self._stalled = False
        if sequence.state == WAITING:
            self.waiting.discard(sequence)
            return
        if sequence.joined >= 0:
            self._single_out(sequence)
        self._release(sequence)

    def is_steady(self) -> bool:
        if self.running or self._overtaken:
            return False
        # A head that was refused stays refused while memory only shrinks, if its need is fixed.
        return not self.waiting.items or (self._stalled and self.settings.reserve_full_isl)

    def free_blocks(self) -> int:
        return self.pool.free()

    def allocate_decode(self, steps: int) -> None:
        self.pool.take(self.decoders.new_blocks(steps))

    def running_count(self) -> int:
        return len(self.running) + self.decoders.count

    def waiting_count(self) -> int:
        return len(self.waiting.items)

    def unsettle(self) -> None:
        self._stalled = False

    def _schedule_running(self) -> None:
        index = 0
        while index < len(self.running) and self._budget > 0:
            sequence = self.running[index]
            tokens = self._next_chunk(sequence)
            while (
                sequence.state == RUNNING and self._new_blocks(sequence, tokens) > self.pool.free()
            ):
                victim = self._victim()
                if victim.written_ps > self.clock_ps:
                    return  # its blocks would come too late to help
                if victim.order <= sequence.order:
                    index -= 1
                self._preempt(victim)
            if sequence.state == RUNNING and tokens > 0:
                self._grant(sequence, tokens)
            index += 1

    def _schedule_waiting(self) -> None:
        settings, waiting = self.settings, self.waiting.items
        while waiting and self._budget > 0 and self.running_count() < settings.max_num_seqs:
            sequence = waiting[0]
            hit = self._look_up(sequence)
            tokens = self._opening_chunk(sequence, hit)
            if not tokens:
                return
            self.waiting.discard(sequence)
            self._claim(sequence, hit)
            self._start(sequence)
            self._grant(sequence, tokens)

    def _next_chunk(self, sequence: Sequence) -> int:
        return min(self._wanted(sequence), self._budget)

    def _opening_chunk(self, sequence: Sequence, hit: int) -> int:
        """How many tokens a waiting request may compute now; 0 if it must wait."""
        start = hit * self._block_size
        tokens = self._within_budget(sequence, start)
        must_fit = sequence.length() if self.settings.reserve_full_isl else start + tokens
        return tokens if tokens and self._fits(sequence, hit, must_fit) else 0

    def _within_budget(self, sequence: Sequence, start: int) -> int:
        tokens = min(sequence.length() - start, self._chunk_cap)
        if tokens > self._budget and not self.settings.chunking:
            return 0
        return min(tokens, self._budget)

    def _start(self, sequence: Sequence) -> None:
        sequence.state = RUNNING
        sequence.order = self._admissions = self._admissions + 1
        self.note_admission(sequence)
        if self.leaps and self.settings.caching:
            overtaken = self._overtaken
            self._answers.add(sequence, self.running + overtaken if overtaken else self.running)
        self.running.append(sequence)

    def _fits(self, sequence: Sequence, hit: int, tokens: int) -> bool:
        reserve = self.settings.watermark_blocks if self.running_count() else 0
        spare = self.pool.free() - (self._blocks(tokens) - hit + reserve)
        return spare >= hit or spare >= self.pool.free_among(sequence.chain, hit)

    def _claim(self, sequence: Sequence, hit: int) -> None:
        self.pool.claim(sequence.chain, hit)
        sequence.kv = sequence.hit = sequence.shared = sequence.logged = hit * self._block_size

    def _look_up(self, sequence: Sequence) -> int:
        if not self.settings.caching:
            return 0
        for writer in self._answers.overlapping(sequence):
            if writer.joined >= 0:
                # Its keys as they would stand in the middle of this pass.
                self._register(writer, writer.length() + self.decoders.tick - writer.joined - 1)
                self._overtaken.append(writer)
        return self.pool.lookup(sequence.chain, (sequence.length() - 1) // self._block_size)

    def _wanted(self, sequence: Sequence) -> int:
        if sequence.generated + sequence.placeholders >= sequence.limit:
            return 0
        return min(sequence.length() + sequence.placeholders - sequence.kv, self._chunk_cap)

    def _grant(self, sequence: Sequence, tokens: int) -> None:
        self.pool.take(self._new_blocks(sequence, tokens))
        sequence.kv += tokens
        sequence.chunk = tokens
        if sequence.kv <= sequence.prompt or tokens > 1:
            sequence.attempt.prefilled_tokens += tokens
        self._register(sequence, min(sequence.kv, sequence.length()))
        if sequence.logged < sequence.prompt - sequence.prompt % self._block_size:
            self._log_keys(sequence)
        self._budget -= tokens
        self._granted.append(sequence)

    def _victim(self) -> Sequence:
        if not self.settings.priority:
            return self.running[-1]
        return max(self.running, key=lambda each: (each.attempt.request.priority, each.number))

    def _preempt(self, victim: Sequence) -> None:
        if victim.chunk:  # the grant is withdrawn, but as in vLLM its keys stay
            self._budget += victim.chunk
            victim.chunk = 0
            self._granted.remove(victim)
        self._release(victim)
        victim.state = WAITING
        victim.kv = victim.placeholders = 0
        victim.attempt.preemptions += 1
        self._preemptions += 1
        if self.settings.priority:
            self.enqueue(victim)
        else:
            self.waiting.put(victim, 0, -self._preemptions)

    def _release(self, sequence: Sequence) -> None:
        self.running.pop(place_of(self.running, sequence.order))
        self._answers.discard(sequence)
        self._free(sequence)

    def _free(self, sequence: Sequence) -> None:
        size = self._block_size
        self._log_keys(sequence)
        hit, keyed, held = sequence.hit // size, sequence.shared // size, self._blocks(sequence.kv)
        self.pool.release(sequence.chain, hit, keyed, held, sequence.number)
        self.note_release(sequence)

    def _launch(self, step: Step) -> int:
        prefill_tokens = pairs = 0
        decoding, context_tokens = self.decoders.count, self.decoders.context_tokens()
        for sequence in self._granted:
            context_tokens += sequence.kv
            if sequence.chunk == 1:
                decoding += 1
            else:
                prefill_tokens += sequence.chunk
                pairs += attention_pairs(sequence.chunk, sequence.kv - sequence.chunk)
            sequence.chunk = 0
            if sequence.kv == sequence.length() + sequence.placeholders:
                sequence.placeholders += 1
                step.sampling.append(sequence)
        self._granted.clear()
        if not context_tokens:
            return 0
        return self.step_ps(prefill_tokens, decoding, context_tokens, pairs)

    def _register(self, sequence: Sequence, tokens: int) -> None:
        size = self._block_size
        if tokens >= sequence.shared + size and self.settings.caching:
            keyed = tokens // size
            self.pool.register(sequence.chain, sequence.shared // size, keyed, sequence.number)
            sequence.shared = keyed * size

    def _log_keys(self, sequence: Sequence) -> None:
        self.log.stored(sequence.chain, sequence.logged, sequence.shared)
        sequence.logged = sequence.shared

    def _blocks(self, tokens: int) -> int:
        return (tokens + self._block_size - 1) // self._block_size

    def _new_blocks(self, sequence: Sequence, tokens: int) -> int:
        return self._blocks(sequence.kv + tokens) - self._blocks(sequence.kv)

    # Moving requests between `running` and the Decoders, at the start of a pass.

    def _regroup(self) -> None:
        decoders = self.decoders
        while self._overtaken:
            sequence = self._overtaken.pop()
            if sequence.joined >= 0:
                self._single_out(sequence)
        for index in range(len(self.running) - 1, -1, -1):
            if self._only_decodes(self.running[index]):
                self._aggregate(self.running.pop(index))
        while decoders.count and decoders.steps_before_a_finish() == 0:
            self._single_out(decoders.by_finish.items[0])
        if decoders.count and self._order_matters():
            for sequence in decoders.by_finish.items.copy():
                self._single_out(sequence)

    def _only_decodes(self, sequence: Sequence) -> bool:
        """Whether it is in step with the Decoders, and has more than its last step to go."""
        return (
            sequence.token_ps == self.decoded_ps
            and sequence.placeholders == int(self.overlap)
            and sequence.kv + 1 == sequence.length() + sequence.placeholders
            and sequence.generated + sequence.placeholders + 1 < sequence.output
            and not sequence.literal
        )

    def _order_matters(self) -> bool:
        """Whether this pass might run out of memory, or of budget before the last decoder.

        Or whether a decoder might evict a key that a request before it is about to duplicate.
        """
        budget = self._budget - self.decoders.count
        blocks = 0
        for sequence in self.running:
            tokens = self._wanted(sequence)
            early = sequence.order < self._newest_decoder
            if early and (tokens > budget or self._duplicates(sequence, tokens)):
                return True
            tokens = min(tokens, budget)
            budget -= tokens
            blocks += self._new_blocks(sequence, tokens)
        spare = self.pool.free() - blocks
        return spare < self.decoders.count and spare < self.decoders.new_blocks(1)

    def _duplicates(self, sequence: Sequence, tokens: int) -> bool:
        blocks = sequence.shared // self._block_size + 1
        return (
            min(sequence.kv + tokens, sequence.length()) >= blocks * self._block_size
            and self.pool.lookup(sequence.chain, blocks) == blocks
        )

    def _aggregate(self, sequence: Sequence) -> None:
        self.decoders.add(sequence)
        self._newest_decoder = max(self._newest_decoder, sequence.order)
        pending = self.pending
        if pending is not None:
            pending.sampling.pop(place_of(pending.sampling, sequence.order))
            pending.decoders += 1

    def _single_out(self, sequence: Sequence) -> None:
        sequence.generated += self.decoders.tick - sequence.joined
        sequence.token_ps = self.decoded_ps
        self.decoders.remove(sequence)
        self._register(sequence, sequence.length() - 1)
        self.running.insert(place_of(self.running, sequence.order), sequence)
        pending = self.pending
        if pending is not None:
            pending.sampling.insert(place_of(pending.sampling, sequence.order), sequence)
            pending.decoders -= 1
