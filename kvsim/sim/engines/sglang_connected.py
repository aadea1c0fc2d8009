"""SGLang's admission when it has a connector.

Loaded tokens enter the radix tree like computed ones. A parked request holds their memory and a
running slot; when they have arrived it goes to the front of the queue, and hits them.
"""

from kvsim.models.cost import StepCost
from kvsim.models.settings import SglangSettings
from kvsim.sim.attempt import COMPLETED, Attempt
from kvsim.sim.cache.radix import Node
from kvsim.sim.engines.connector import LATER, Connector
from kvsim.sim.engines.sequence import PARKED, WAITING, Sequence, Step
from kvsim.sim.engines.sglang import SglangReplica
from kvsim.sim.engines.sglang_budget import MAX_RESERVED
from kvsim.sim.results.gaps import Gaps


class ConnectedSglang(SglangReplica):
    def __init__(
        self,
        number: int,
        settings: SglangSettings,
        cost: StepCost,
        gaps: Gaps,
        leaps: bool,
        ignore_eos: bool,
        connector: Connector,
    ) -> None:
        super().__init__(number, settings, cost, gaps, leaps, ignore_eos)
        self.connector = connector
        self.alarms = connector.alarms
        self.log.evictions = connector.evictions
        self._parked: list[Sequence] = []
        self._kept: dict[Attempt, Sequence] = {}
        self._loaded: dict[Sequence, int] = {}  # how far, for those that were parked
        self._queued: list[Sequence] = []  # since the last pass, and due a prefetch
        self._passed_over = False  # somebody was, in the last pass
        self._retracted = False

    def release(self, attempt: Attempt, now_ps: int) -> None:
        self.advance(now_ps)
        if attempt in self._kept:
            self.rouse(now_ps)
            self.full = False
            super()._release(self._kept.pop(attempt))

    def flush(self, now_ps: int) -> None:
        super().flush(now_ps)
        self.connector.flush(now_ps)

    def empty_tiers(self) -> None:
        self.connector.empty_tiers()

    def enqueue(self, sequence: Sequence) -> None:
        super().enqueue(sequence)
        self.connector.queued(sequence)
        if self.connector.prefetches:
            self._queued.append(sequence)

    def schedule(self, step: Step) -> int:
        self.connector.begin_pass(self.clock_ps)
        self._passed_over = self._retracted = False
        for sequence in self._queued:
            if sequence.state == WAITING:
                node = self.cache.match(sequence.chain, sequence.length() - 1)
                self.connector.prefetch(sequence, node.end)
        self._queued.clear()
        for sequence in self._parked[::-1]:
            if sequence.ready_ps <= self.clock_ps:
                self._loaded[sequence] = sequence.kv
                self._checkpoint(sequence, sequence.kv)
                self._unpark(sequence)
                self.queue.prepend(sequence)
        duration_ps = super().schedule(step)
        return self.held_up(duration_ps, self.connector.end_pass())

    def abort(self, sequence: Sequence) -> None:
        if sequence.state == PARKED:
            self._unpark(sequence)
        else:
            super().abort(sequence)

    def end(self, sequence: Sequence, outcome: int = COMPLETED) -> None:
        self._loaded.pop(sequence, 0)
        self.connector.ended(sequence, self.clock_ps)
        super().end(sequence, outcome)

    def is_steady(self) -> bool:
        return not self._queued and self.log.evictions is None and super().is_steady()

    def is_blocked(self) -> bool:
        return not self._retracted and self._expects_change()

    def waiting_count(self) -> int:
        return self.queue.count + len(self._parked)

    def _expects_change(self) -> bool:
        return self._passed_over or len(self._parked) + len(self._kept) > 0

    def _reserved(self) -> float:
        reserved = super()._reserved()
        for sequence in self._parked:
            reserved += sequence.length() - sequence.kv + min(sequence.limit, MAX_RESERVED)
        return reserved

    def _admit(self, sequence: Sequence) -> bool:
        connector, length = self.connector, sequence.length()
        node = self.cache.match(sequence.chain, length - 1)
        end = min(self._loaded.get(sequence, 0), length - 1)
        if not end or node.end < end - end % self._page:
            end = connector.offer(sequence, node.end, self.clock_ps)
        if end == LATER:
            self._passed_over = True
            self._place += 1
            return True
        end = min(end, length - 1)
        end -= end % self._page
        if end <= node.end:
            return self._admit_from(sequence, node, node.end)
        if connector.parks:
            return self._park(sequence, node, end)
        return self._admit_from(sequence, node, end)

    def _park(self, sequence: Sequence, node: Node, end: int) -> bool:
        taken = len(self._batch) + len(self.running) + len(self._parked)
        self.cache.lock(node)
        sequence.shared = node.end
        if taken >= self.settings.max_running_requests or not self._fits(
            sequence, sequence.length() - node.end
        ):
            self.cache.unlock(node)
            self._passed_over = self._passed_over or len(self._parked) > 0
            return False
        self.queue.remove(sequence)
        sequence.state = PARKED
        sequence.lock = node
        sequence.inserted = 0
        self._load(sequence, node.end, end)
        self._budget.promise(sequence.length() - end + min(sequence.limit, MAX_RESERVED))
        self.connector.alarm(sequence.ready_ps)
        self._parked.append(sequence)
        return True

    def _unpark(self, sequence: Sequence) -> None:
        self._parked.remove(sequence)
        self._release(sequence)
        sequence.state = WAITING
        self.full = False

    def _load(self, sequence: Sequence, start: int, end: int) -> None:
        self.cache.make_room(end - start)
        self.cache.free -= end - start
        sequence.kv = end
        sequence.ready_ps = self.connector.load(sequence, start, end, self.next_step_ps())

    def _begin(self, sequence: Sequence, end: int) -> None:
        self._loaded.pop(sequence, 0)
        if end > sequence.kv:
            self._load(sequence, sequence.kv, end)
            self._checkpoint(sequence, end)
            sequence.hit = end
        self.connector.admitted(sequence)
        super()._begin(sequence, end)

    def _launch_prefill(self, step: Step) -> int:
        batch, start_ps = self._batch.copy(), self.next_step_ps()
        compute_ps = super()._launch_prefill(step)
        duration_ps = self.held_up(compute_ps, self.connector.wait_ps(start_ps, compute_ps))
        for sequence in batch:
            self.connector.computed(sequence, self.clock_ps, start_ps + duration_ps)
        return duration_ps

    def _retract(self) -> None:
        self._retracted = True
        super()._retract()

    def _release(self, sequence: Sequence) -> None:
        if sequence.generated == sequence.output and self.connector.keeps(sequence):
            self._kept[sequence.attempt] = sequence
        else:
            super()._release(sequence)
