"""The SGLang scheduler: prefill first, admission against a reserve, retraction when it was wrong.

Running requests always decode together, so all of them are in the Decoders; `running` keeps their
order. A token in flight does not exist yet for any rule.
"""

from typing import Final

from kvsim.models.cost import StepCost, attention_pairs
from kvsim.models.settings import SglangSettings
from kvsim.sim.attempt import ABORTED, REJECTED
from kvsim.sim.cache.log import CacheLog
from kvsim.sim.cache.radix import Node, RadixCache
from kvsim.sim.engines.replica import Replica
from kvsim.sim.engines.sequence import RUNNING, WAITING, Sequence, Step, place_of
from kvsim.sim.engines.sglang_budget import (
    MAX_RESERVED,
    RETRACT_STEPS,
    NewTokenRatio,
    PrefillBudget,
    peak_growth,
)
from kvsim.sim.engines.sglang_queue import WaitingQueue
from kvsim.sim.results.gaps import Gaps

PROMPT_MARGIN: Final = 6  # a prompt must be this much shorter than the context


class SglangReplica(Replica):
    def __init__(
        self,
        number: int,
        settings: SglangSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        ignore_eos: bool,
        cache: RadixCache | None = None,
    ) -> None:
        page = settings.block_size
        if cache is None:
            cache = RadixCache(settings.kv_tokens, page, settings.eviction_policy, CacheLog(page))
        super().__init__(number, cache, cost, gaps, settings.overlap, leaps)
        self.settings = settings
        self.cache = cache
        self.queue = WaitingQueue(cache, settings)
        self.running: list[Sequence] = []
        self.chunked: Sequence | None = None
        self.full = False
        self._page = page
        self._ignore_eos = ignore_eos
        self._ratio = NewTokenRatio(settings.conservativeness)
        self._budget = PrefillBudget(cache, settings)
        self._batch: list[Sequence] = []  # the prefill batch being built
        self._fresh: list[Sequence] = []  # running, but not yet in a decode step
        self._chunk_ran = False
        self._place = 0  # of the next candidate in the queue

    def most_output(self, prompt_tokens: int) -> int:
        context = self.settings.context_length
        if prompt_tokens > context - PROMPT_MARGIN:
            return 0
        spare = self.cache.capacity_tokens - self._budget.paged(prompt_tokens) - self._page - 1
        return min(context - prompt_tokens, spare)

    def enqueue(self, sequence: Sequence) -> None:
        self.queue.append(sequence)

    def schedule(self, step: Step) -> int:
        if self._chunk_ran and self.chunked is not None:
            self._checkpoint(self.chunked, self.chunked.kv)
        self._chunk_ran = False
        self._build_prefill_batch()
        if self._batch:
            return self._launch_prefill(step)
        if self.running:
            return self._launch_decode(step)
        if self.pending is None and self.queue.count and not self._expects_change():
            # Refused by an empty engine, for good: SGLang itself would try for ever.
            head = self.queue.sequences[0]
            self.abort(head)
            self.end(head, ABORTED if head.generated else REJECTED)
        return 0

    def handle(self, step: Step) -> None:
        for sequence in step.sampling:
            if sequence.state == RUNNING:  # else it was retracted, and its token is lost
                self.deliver(sequence)
                if sequence.generated == sequence.output:
                    self._finish(sequence)
                else:
                    self._checkpoint(sequence, sequence.length() - 1)
        for sequence in step.newcomers:
            if sequence.state == RUNNING:
                self.gaps.add(self.clock_ps - sequence.token_ps, 1)
        for sequence in step.finishers:
            if sequence.state == RUNNING:
                self._finish(sequence)

    def abort(self, sequence: Sequence) -> None:
        self.full = False
        if sequence.state == WAITING:
            self.queue.remove(sequence)
            return
        if sequence is self.chunked:
            self.chunked = None
        self._stop_decoding(sequence)
        self._checkpoint(sequence, min(sequence.kv, sequence.length()))
        self._release(sequence)

    def is_steady(self) -> bool:
        return self.chunked is None and not self._fresh and (self.full or not self.queue.count)

    def free_blocks(self) -> int:
        return (self.cache.free + self.cache.evictable) // self._page

    def allocate_decode(self, steps: int) -> None:
        self._ratio.decays_due += steps
        self._take_decode_pages(steps)

    def running_count(self) -> int:
        return len(self.running) + (self.chunked is not None)

    def waiting_count(self) -> int:
        return self.queue.count

    def rest(self) -> None:
        self._ratio.reset()

    def _expects_change(self) -> bool:
        """Whether something other than a step may yet let a waiting request in."""
        return False

    # Prefill.

    def _build_prefill_batch(self) -> None:
        budget, chunked = self._budget, self.chunked
        if not self.running:
            self.full = False
        if chunked is None:
            if self.full or not self.queue.count:
                return
            if len(self.running) >= self.settings.max_running_requests:
                self.full = True
                return
        candidates = self.queue.order()
        budget.start(len(self.running) if self.settings.mixed_chunk else 0, self._reserved())

        if chunked is not None:
            limit = min(budget.chunk_tokens, int(budget.room()))
            if limit <= 0:
                return  # parked
            self._add_to_batch(chunked, min(limit, chunked.length() - chunked.kv))
        self._place = 0
        while candidates > 0 and not budget.is_spent():
            if len(self._batch) + len(self.running) >= self.settings.max_running_requests:
                self.full = True
            if self.full or not self._admit(self.queue.sequences[self._place]):
                return
            candidates -= 1
            if budget.is_out_of_memory():
                self.full = True

    def _reserved(self) -> float:
        reserved = 0.0
        if self.running:
            ratio = 1.0 if self._ignore_eos else self._ratio.value()
            for sequence in self.running:
                reserved += min(sequence.limit - self._generated(sequence), MAX_RESERVED) * ratio
        return reserved

    def _admit(self, sequence: Sequence) -> bool:
        node = self.cache.match(sequence.chain, sequence.length() - 1)
        return self._admit_from(sequence, node, node.end)

    def _admit_from(self, sequence: Sequence, node: Node, end: int) -> bool:
        """Its hit goes as far as a node on the GPU, and from there to `end` by a load."""
        length = sequence.length()
        self.cache.lock(node)
        sequence.shared = node.end
        tokens = 0
        if self._fits(sequence, length - node.end):
            tokens = self._first_chunk(length - end)
        elif self._batch or self.running:
            self.full = True
        if tokens <= 0:
            self.cache.unlock(node)
            return False
        self.queue.remove(sequence)
        sequence.state = RUNNING
        sequence.lock = node
        sequence.kv = sequence.hit = node.end
        sequence.inserted = 0
        self._begin(sequence, end)
        self._add_to_batch(sequence, tokens)
        return True

    def _begin(self, sequence: Sequence, end: int) -> None:
        self.note_admission(sequence)

    def _fits(self, candidate: Sequence, tokens: int) -> bool:
        if not self._ignore_eos:
            return self._budget.fits(candidate, tokens)
        chunked = self.chunked
        rest = 0 if chunked is None else chunked.length() - chunked.kv - chunked.chunk
        available = self._budget.left_after(tokens, rest)
        members = self.running + self._batch
        members.append(candidate)
        to_come = 0
        for each in members:
            to_come += each.limit - self._generated(each) + 1
        if to_come < available:
            return True
        return peak_growth([(each, self._generated(each)) for each in members]) < available

    def _first_chunk(self, tokens: int) -> int:
        """How many of its tokens a candidate may compute now; 0 if it must wait."""
        budget = self._budget
        if not budget.chunking:
            return 0 if self._batch and budget.paged(tokens) >= budget.input_tokens else tokens
        if budget.paged(tokens) <= budget.chunk_tokens:
            return tokens
        return budget.chunk_tokens // self._page * self._page if self.chunked is None else 0

    def _add_to_batch(self, sequence: Sequence, tokens: int) -> None:
        sequence.chunk = tokens
        sequence.attempt.prefilled_tokens += tokens
        self._budget.charge(sequence)
        self._batch.append(sequence)
        if sequence.kv + tokens < sequence.length():
            self.chunked = sequence
        elif sequence is self.chunked:
            self.chunked = None

    def _launch_prefill(self, step: Step) -> int:
        tokens = pages = pairs = context_tokens = 0
        for sequence in self._batch:
            tokens += sequence.chunk
            pairs += attention_pairs(sequence.chunk, sequence.kv)
            pages -= self._budget.paged(sequence.kv)
            sequence.kv += sequence.chunk
            pages += self._budget.paged(sequence.kv)
            context_tokens += sequence.kv
            if sequence is not self.chunked:
                step.sampling.append(sequence)
        self.cache.make_room(tokens + (len(self._batch) * self._page if self._page > 1 else 0))
        self.cache.free -= pages
        self._batch.clear()
        self._chunk_ran = self.chunked is not None

        decoding = 0
        if self.settings.mixed_chunk and self.running:
            self._remove_finishing()
            if self.running and self._decode_fits():
                self._decode(step)
                decoding = len(self.running)
                context_tokens += self.decoders.context_tokens()
        if self._chunk_ran or decoding or not self.running:
            self.full = False
        self._start_decoding(step.sampling, ahead=decoding > 0)
        return self.step_ps(tokens, decoding, context_tokens, pairs)

    def _start_decoding(self, sequences: list[Sequence], ahead: bool) -> None:
        running = self.running
        if ahead:
            place, order = 0, running[0].order - len(sequences)
        else:
            place, order = len(running), running[-1].order + 1 if running else 0
        for index, sequence in enumerate(sequences):
            sequence.order = order + index
            running.insert(place + index, sequence)
            self.decoders.add(sequence)
            self._fresh.append(sequence)

    # Decode.

    def _launch_decode(self, step: Step) -> int:
        memory_is_due = self._remove_finishing()
        if not self.running:
            return 0
        if self._decode_fits():
            self._ratio.decays_due += 1
        elif memory_is_due:
            return 0
        else:
            self._retract()
            if not self.running:
                return 0
        self._decode(step)
        return self.step_ps(0, len(self.running), self.decoders.context_tokens(), 0)

    def _remove_finishing(self) -> bool:
        """Take out the requests whose token in flight is the last that their limit allows."""
        pending = self.pending
        if pending is None or pending.is_plain():
            return False
        count = len(self.running)
        for sequence in pending.sampling + pending.finishers:
            if sequence.joined >= 0 and sequence.limit - self._generated(sequence) == 1:
                self._leave(sequence)
        return len(self.running) < count

    def _decode_fits(self) -> bool:
        if self.cache.free >= self.decoders.count * self._page:
            return True
        tokens = self.decoders.new_blocks(1) * self._page
        self.cache.make_room(tokens)
        return self.cache.free >= tokens

    def _decode(self, step: Step) -> None:
        decoders = self.decoders
        self._take_decode_pages(1)
        step.tick = decoders.tick = decoders.tick + 1
        step.decoders = decoders.count - len(self._fresh)
        step.newcomers, self._fresh = self._fresh, step.newcomers
        ending = decoders.by_finish.items
        while ending and ending[0].rank == decoders.tick:
            sequence = ending[0]
            decoders.by_finish.discard(sequence)
            step.finishers.insert(place_of(step.finishers, sequence.order), sequence)

    def _take_decode_pages(self, steps: int) -> None:
        """Each step first makes room for a page a request, whether or not it needs one."""
        decoders = self.decoders
        earlier = decoders.new_blocks(steps - 1) if steps > 1 else 0
        self.cache.make_room((earlier + decoders.count) * self._page)
        self.cache.free -= decoders.new_blocks(steps) * self._page

    def _retract(self) -> None:
        running = self.running
        running.sort(key=lambda sequence: (-self._generated(sequence), sequence.prompt))
        for order, sequence in enumerate(running):
            sequence.order = order
        while running:
            victim = running[-1]
            self._stop_decoding(victim)
            self._release(victim)
            if not running:
                self.end(victim, ABORTED)  # it did not fit alone
                break
            victim.state = WAITING
            victim.attempt.preemptions += 1
            self.queue.append(victim)
            self.cache.make_room(RETRACT_STEPS * len(running))
            if self._decode_fits():
                break
        generated = sum([self._generated(sequence) for sequence in running])
        self._ratio.estimate(len(running), generated, sum([each.limit for each in running]))

    def _generated(self, sequence: Sequence) -> int:
        if 0 <= sequence.joined < self.decoded_tick:
            return sequence.generated + self.decoded_tick - sequence.joined
        return sequence.generated

    def _stop_decoding(self, sequence: Sequence) -> None:
        """Leave the running batch, and give up the token that the step in flight is making."""
        if sequence.joined >= 0:
            if self.pending is not None and self.pending.tick > sequence.joined + 1:
                self.pending.decoders -= 1
            self._leave(sequence)

    def _leave(self, sequence: Sequence) -> None:
        if sequence.joined == self.decoders.tick:
            self._fresh.remove(sequence)
        elif sequence.joined < self.decoded_tick:
            sequence.generated = self._generated(sequence)
            sequence.token_ps = self.decoded_ps
        self.running.pop(place_of(self.running, sequence.order))
        self.decoders.remove(sequence)
        self.full = False

    # A request's KV.

    def _finish(self, sequence: Sequence) -> None:
        self._stop_decoding(sequence)
        sequence.generated = sequence.output
        self._checkpoint(sequence, sequence.kv)
        self._release(sequence)
        self.end(sequence)

    def _checkpoint(self, sequence: Sequence, kv: int) -> None:
        """Make a request's first `kv` tokens visible to others."""
        cache, priority = self.cache, sequence.attempt.request.priority
        end = kv - kv % self._page
        if not self.settings.caching or sequence.lock is None:
            return
        node = cache.insert(sequence.chain, end, sequence.shared, sequence.inserted, priority)
        cache.lock(node)
        cache.unlock(sequence.lock)
        sequence.lock = node
        sequence.shared = sequence.inserted = end
        prompt = sequence.prompt - sequence.prompt % self._page
        if 0 < prompt < end:  # a boundary here lets the answer be evicted by itself
            cache.insert(sequence.chain, prompt, prompt, prompt, priority + 1)

    def _release(self, sequence: Sequence) -> None:
        self.cache.free += self._budget.paged(sequence.kv) - sequence.shared
        if sequence.lock is not None:
            self.note_release(sequence)  # first, so that its leaf is ranked as pinned
            self.cache.unlock(sequence.lock)
            sequence.lock = None
