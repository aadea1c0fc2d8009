"""The requests that gain one token in every decode step, as one aggregate.

A member's KV is its KV on joining plus the steps since, so a step costs the same for any batch
size, and many steps have a closed form.
"""

from typing import Final

from mypy_extensions import i64

from kvsim.models.cost import StepCost
from kvsim.sim.engines.sequence import Milestone, Sequence
from kvsim.sim.ordered import Heap, count_below

# Within these bounds a leap's duration fits in 64 bits.
_MAX_STEPS: Final = 1 << 12
_MAX_STEP_PS: Final = 1 << 48
_MAX_INCREMENT_PS: Final = 1 << 36


class Decoders:
    def __init__(self, block_size: int) -> None:
        self.tick = 0  # decode steps launched
        self.count = 0
        self.by_finish: Heap[Sequence] = Heap()  # ranked by the tick of the step that ends them
        self.milestones: Heap[Milestone] = Heap()
        self._block_size = block_size
        self._base_sum = 0  # of kv - tick
        self._phases: list[int] = []  # sorted; a member needs a block when tick % size is its phase

    def add(self, sequence: Sequence) -> None:
        sequence.joined = self.tick
        self.count += 1
        self._base_sum += sequence.kv - self.tick
        phase = (self.tick - sequence.kv) % self._block_size
        self._phases.insert(count_below(self._phases, phase), phase)
        steps = sequence.prompt + sequence.output - 1 - sequence.kv  # the last token has no KV
        if steps > 0:
            self.by_finish.put(sequence, self.tick + steps, sequence.number)
        if sequence.reasoning:
            steps = sequence.prompt + sequence.reasoning - sequence.kv
            if steps + sequence.placeholders > 0:  # a placeholder is a token of the step in flight
                milestone = sequence.milestone = Milestone(sequence.attempt)
                self.milestones.put(milestone, self.tick + steps, sequence.number)

    def remove(self, sequence: Sequence) -> None:
        """Take a member out, with its `kv` brought up to date."""
        self.count -= 1
        self._base_sum -= sequence.kv - sequence.joined
        phase = (sequence.joined - sequence.kv) % self._block_size
        self._phases.pop(count_below(self._phases, phase))
        self.by_finish.discard(sequence)
        if sequence.milestone is not None:
            self.milestones.discard(sequence.milestone)
        sequence.kv += self.tick - sequence.joined
        sequence.joined = -1

    def context_tokens(self) -> int:
        return self._base_sum + self.count * self.tick

    def new_blocks(self, steps: int) -> int:
        """How many blocks the next steps begin."""
        size = self._block_size
        start = self.tick % size
        end = start + steps
        passed = count_below(self._phases, start)
        return end // size * self.count + count_below(self._phases, end % size) - passed

    def steps_before_a_finish(self) -> int:
        items = self.by_finish.items
        return items[0].rank - self.tick - 1 if items else 0


class Leap:
    """The decode steps ahead, while batch and memory stay sufficient: an arithmetic series."""

    def __init__(self, decoders: Decoders, cost: StepCost) -> None:
        self._decoders = decoders
        self._cost = cost
        self.steps = 0
        self.first_ps = 0
        self.increment_ps = 0
        self.covered = True  # by the range of steps that the cost was fitted on

    def plan(self, free_blocks: int) -> None:
        """Go as far as the next finish, the end of memory, or a knee or limit of the cost."""
        decoders, cost = self._decoders, self._cost
        count = decoders.count
        steps = min(decoders.steps_before_a_finish(), _MAX_STEPS)
        context_tokens = decoders.context_tokens() + count
        self.covered = cost.fitted.covers(0, count, context_tokens, 0)
        room = cost.fitted.context_tokens - context_tokens
        if self.covered and steps * count > room:
            steps = min(steps, room // count + 1)
        self.first_ps = cost.work_ps(0, count, context_tokens)
        self.increment_ps = cost.context_ps * count
        floor_ps = cost.floor_ps(0, count)
        if self.first_ps < floor_ps:
            if self.increment_ps:
                steps = min(steps, (floor_ps - self.first_ps) // self.increment_ps + 1)
            self.first_ps, self.increment_ps = floor_ps, 0
        if self.first_ps > _MAX_STEP_PS or self.increment_ps > _MAX_INCREMENT_PS:
            steps = 0
        if steps * count > free_blocks and decoders.new_blocks(steps) > free_blocks:
            fitting = 0
            while fitting + 1 < steps:
                middle = (fitting + steps) >> 1
                if decoders.new_blocks(middle) <= free_blocks:
                    fitting = middle
                else:
                    steps = middle
            steps = fitting
        self.steps = steps

    def duration_ps(self, steps: int) -> int:
        if steps == 0:
            return 0
        count = i64(steps)  # compiled, a plain int leaves its fast path on products this large
        return int(count * i64(self.first_ps) + (count * (count - 1) >> 1) * i64(self.increment_ps))

    def steps_within(self, time_ps: int) -> int:
        high = min(self.steps, time_ps // self.first_ps)
        if self.duration_ps(high) <= time_ps:
            return high
        low = 0
        while low + 1 < high:
            middle = (low + high) >> 1
            if self.duration_ps(middle) <= time_ps:
                low = middle
            else:
                high = middle
        return low
