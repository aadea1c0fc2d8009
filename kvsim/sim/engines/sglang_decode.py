"""SGLang as the decode half of a disaggregated pair.

It takes memory for a prompt before the prefill begins, in order of arrival. When the KV is there,
so is the first token, and the request joins the batch without a step. It keeps no prefix cache.
"""

from typing import Final

from kvsim.models.cost import StepCost
from kvsim.models.settings import SglangSettings
from kvsim.sim.attempt import COMPLETED, PENDING
from kvsim.sim.engines.connector import Connector
from kvsim.sim.engines.sequence import PARKED, RUNNING, Sequence, Step
from kvsim.sim.engines.sglang import SglangReplica
from kvsim.sim.results.gaps import Gaps

RESERVED_DECODE_TOKENS: Final = 512  # kept free for each request that has memory


class DecodingSglang(SglangReplica):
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
        settings = settings._replace(caching=False, lpm=False)
        super().__init__(number, settings, cost, gaps, leaps, ignore_eos)
        self.alarms = connector.alarms
        self._connector = connector
        self._unplaced: dict[Sequence, None] = {}  # oldest first
        self._parked: list[Sequence] = []
        self._settled = False  # nobody can be placed before something else changes

    def enqueue(self, sequence: Sequence) -> None:
        self._settled = False
        self._unplaced[sequence] = None

    def schedule(self, step: Step) -> int:
        for sequence in [each for each in self._parked if each.ready_ps <= self.clock_ps]:
            self._parked.remove(sequence)
            self._join(sequence)
        self._settled = not self.queue.count  # retracted requests go first
        while self._settled and self._unplaced and self._place_first():
            pass
        return super().schedule(step)

    def abort(self, sequence: Sequence) -> None:
        self._settled = False
        if sequence in self._unplaced:
            del self._unplaced[sequence]
        elif sequence.state == PARKED:
            self._parked.remove(sequence)
            self._release(sequence)
        else:
            super().abort(sequence)

    def is_steady(self) -> bool:
        return (self._settled or not self._unplaced) and super().is_steady()

    def is_blocked(self) -> bool:
        return (self._settled or self.queue.count > 0) and self._expects_change()

    def waiting_count(self) -> int:
        return self.queue.count + len(self._unplaced) + len(self._parked)

    def _expects_change(self) -> bool:
        return len(self._parked) > 0

    def _place_first(self) -> bool:
        sequence = next(iter(self._unplaced))
        holders = len(self.running) + len(self._parked)
        tokens = self._budget.paged(sequence.prompt)
        fits = tokens + RESERVED_DECODE_TOKENS * (holders + 1) <= self.cache.free
        if holders >= self.settings.max_running_requests or tokens > self.cache.free:
            return False
        if holders and not fits:
            return False
        del self._unplaced[sequence]
        self.cache.free -= tokens
        sequence.state, sequence.kv = PARKED, sequence.prompt
        sequence.ready_ps = self._connector.load(sequence, 0, sequence.prompt, self.clock_ps)
        self._parked.append(sequence)
        return True

    def _join(self, sequence: Sequence) -> None:
        sequence.state = RUNNING
        self.note_admission(sequence)
        self.deliver(sequence)
        if sequence.output > 1:
            self._start_decoding([sequence], ahead=False)
            return
        self._release(sequence)
        attempt = sequence.attempt
        attempt.output_tokens = 1
        if attempt.outcome == PENDING:  # nobody can hear of a pass in the instant that it begins
            attempt.end(COMPLETED, max(attempt.first_token_ps, self.clock_ps + 1))
        self.end(sequence)

    def _release(self, sequence: Sequence) -> None:
        self._settled = False
        super()._release(sequence)
