"""vLLM's admission when it has a connector.

A request whose hit the connector extends takes blocks for the load and is parked, using no budget
and no running slot. Parked requests are admitted before those that hold no blocks.

A load could overwrite blocks that a step in flight still writes. So with async scheduling they are
freed only when that step has ended, and a request that is in it is not preempted.
"""

from kvsim.models.cost import StepCost
from kvsim.models.settings import VllmSettings
from kvsim.sim.attempt import COMPLETED, Attempt
from kvsim.sim.engines.connector import LATER, Connector
from kvsim.sim.engines.sequence import PARKED, Sequence, Step
from kvsim.sim.engines.vllm import VllmReplica
from kvsim.sim.results.gaps import Gaps


class ConnectedVllm(VllmReplica):
    def __init__(
        self,
        number: int,
        settings: VllmSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        connector: Connector,
    ) -> None:
        super().__init__(number, settings, cost, gaps, leaps)
        self.connector = connector
        self.alarms = connector.alarms
        self.log.evictions = connector.evictions
        self._parked: list[Sequence] = []
        self._kept: dict[Attempt, Sequence] = {}
        self._deferred: list[Sequence] = []  # ended, while a step in flight has their blocks
        self._passed_over = False  # somebody was, in the last pass
        self._preempted = False

    def release(self, attempt: Attempt, now_ps: int) -> None:
        self.advance(now_ps)
        if attempt in self._kept:
            self.rouse(now_ps)
            super()._free(self._kept.pop(attempt))
            self.log.date(now_ps)

    def flush(self, now_ps: int) -> None:
        super().flush(now_ps)
        self.connector.flush(now_ps)

    def empty_tiers(self) -> None:
        self.connector.empty_tiers()

    def enqueue(self, sequence: Sequence) -> None:
        super().enqueue(sequence)
        if not sequence.attempt.preemptions:
            self.connector.queued(sequence)

    def schedule(self, step: Step) -> int:
        self._free_deferred()
        self.connector.begin_pass(self.clock_ps)
        preemptions = self._preemptions
        duration_ps = super().schedule(step)
        self._preempted = self._preemptions > preemptions
        return self.held_up(duration_ps, self.connector.end_pass())

    def handle(self, step: Step) -> None:
        self._free_deferred()
        super().handle(step)

    def abort(self, sequence: Sequence) -> None:
        if sequence.state == PARKED:
            self._stalled = False
            self._parked.remove(sequence)
            self._free(sequence)
        else:
            super().abort(sequence)

    def end(self, sequence: Sequence, outcome: int = COMPLETED) -> None:
        self.connector.ended(sequence, self.clock_ps)
        super().end(sequence, outcome)

    def is_steady(self) -> bool:
        # Decoding evicts the GPU hits of waiting requests, and so changes what they would load.
        moving = self._passed_over or len(self._parked) + len(self.alarms) > 0
        if self.waiting.items and (moving or not self.settings.chunking):
            return False
        if self.log.evictions is not None:
            return False
        if self._parked and not (self._stalled and self.settings.reserve_full_isl):
            return False
        return super().is_steady()

    def is_blocked(self) -> bool:
        return not self._preempted

    def waiting_count(self) -> int:
        return len(self.waiting.items) + len(self._parked)

    def _schedule_waiting(self) -> None:
        self._passed_over = False
        if self._parked and not self._resume_parked():
            return
        passed: list[Sequence] = []
        waiting = self.waiting.items
        while waiting and self._has_room():
            sequence = waiting[0]
            hit = self._look_up(sequence)
            end = self.connector.offer(sequence, hit * self._block_size, self.clock_ps)
            if end == LATER:
                self._passed_over = True
                self.waiting.discard(sequence)
                passed.append(sequence)
            elif not self._take_offer(sequence, hit, end):
                break
        for sequence in passed:
            self.waiting.put(sequence, sequence.rank, sequence.tiebreak)

    def _only_decodes(self, sequence: Sequence) -> bool:
        return super()._only_decodes(sequence) and not self.connector.follows(sequence)

    def _has_room(self) -> bool:
        return self._budget > 0 and self.running_count() < self.settings.max_num_seqs

    def _take_offer(self, sequence: Sequence, hit: int, end: int) -> bool:
        """Admit or park a request, and say whether there was room."""
        start, length = hit * self._block_size, sequence.length()
        if (length - 1) % self._block_size == 0:  # the last token takes its block when it runs
            end = min(end, length - 1)
        parks = end > start and self.connector.parks
        if parks:
            if not self._fits(sequence, hit, end + self._promised() * self._block_size):
                return False
            tokens = 0
        else:
            tokens = self._within_budget(sequence, min(end, length - 1))
            if not tokens:
                return False
        must_fit = length if self.settings.reserve_full_isl else min(end + tokens, length)
        if not self._fits(sequence, hit, must_fit):
            return False

        self.waiting.discard(sequence)
        self._claim(sequence, hit)
        if end > start:
            self.pool.take(self._blocks(end) - hit)
            sequence.kv = end
            sequence.ready_ps = self.connector.load(sequence, start, end, self.next_step_ps())
        if parks:
            self._park(sequence)
        else:
            self._adopt(sequence)
            self._run_from_hit(sequence, tokens)
        return True

    def _park(self, sequence: Sequence) -> None:
        sequence.state = PARKED
        self.connector.alarm(sequence.ready_ps)
        parked = self._parked
        place = len(parked)
        while self.settings.priority and place and sequence.precedes(parked[place - 1]):
            place -= 1
        parked.insert(place, sequence)

    def _promised(self) -> int:
        """Blocks that unfinished prefills still need. A load cannot be preempted to find them."""
        blocks = 0
        for sequence in self._parked + self.running:
            if sequence.state == PARKED or not sequence.placeholders:
                blocks += max(0, self._blocks(sequence.length()) - self._blocks(sequence.kv))
        return blocks

    def _resume_parked(self) -> bool:
        """Admit those whose load has arrived, and say whether the waiting requests get a turn."""
        for sequence in self._parked.copy():
            if not self._has_room():
                return False
            if sequence.ready_ps > self.clock_ps:
                continue
            self._look_up(sequence)  # for the decoders whose keys it is about to duplicate
            self._adopt(sequence)
            tokens = self._within_budget(sequence, sequence.kv)
            must_fit = sequence.length() if self.settings.reserve_full_isl else sequence.kv + tokens
            if not tokens or not self._fits(sequence, 0, self._beyond(sequence, must_fit)):
                return False
            self._parked.remove(sequence)
            self._run_from_hit(sequence, tokens)
        return True

    def _beyond(self, sequence: Sequence, tokens: int) -> int:
        return tokens - self._blocks(sequence.kv) * self._block_size

    def _adopt(self, sequence: Sequence) -> None:
        """Loaded blocks get their keys. The last token is computed even if it was loaded."""
        self._register(sequence, sequence.kv)
        self._log_keys(sequence)
        sequence.kv = min(sequence.kv, sequence.length() - 1)

    def _run_from_hit(self, sequence: Sequence, tokens: int) -> None:
        claimed, sequence.hit = sequence.hit, sequence.kv
        self.connector.admitted(sequence)
        self._start(sequence)
        sequence.hit = claimed
        self._grant(sequence, tokens)

    def _launch(self, step: Step) -> int:
        granted, start_ps = self._granted.copy(), self.next_step_ps()
        compute_ps = super()._launch(step)
        duration_ps = self.held_up(compute_ps, self.connector.wait_ps(start_ps, compute_ps))
        for sequence in granted:
            sequence.written_ps = start_ps + duration_ps
            self.connector.computed(sequence, self.clock_ps, start_ps + duration_ps)
        return duration_ps

    def _free(self, sequence: Sequence) -> None:
        if sequence.generated == sequence.output and self.connector.keeps(sequence):
            self._kept[sequence.attempt] = sequence
        elif sequence.written_ps > self.clock_ps:
            self._deferred.append(sequence)
            self.connector.alarm(sequence.written_ps)
        else:
            super()._free(sequence)

    def _free_deferred(self) -> None:
        while self._deferred and self._deferred[0].written_ps <= self.clock_ps:
            self._stalled = False
            super()._free(self._deferred.pop(0))
            self.log.date(self.clock_ps)

    def _single_out(self, sequence: Sequence) -> None:
        super()._single_out(sequence)
        sequence.written_ps = 0 if self.pending is None else self.pending.end_ps
