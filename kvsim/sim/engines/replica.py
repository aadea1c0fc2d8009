"""One engine process: the loop that vLLM and SGLang share, and its leaps.

Each pass chooses a step and then waits for a result. With overlap, the result is that of the step
before, so one step is always queued behind the one that runs. A replica is lazy: nothing happens
until it is advanced, and every method that takes a time advances it there first.

At equal times, expiry and a step's result come first, then submissions, cancellations and flushes
in the order of their calls, and then the pass that chooses the next step.
"""

from __future__ import annotations

from heapq import heappop
from typing import Final, NamedTuple

from kvsim.models.cost import StepCost, StepRange
from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import COMPLETED, PENDING, REJECTED, Attempt
from kvsim.sim.cache.base import Cache
from kvsim.sim.cache.retention import Retention
from kvsim.sim.engines.decoders import Decoders, Leap
from kvsim.sim.engines.front_end import FrontEnd
from kvsim.sim.engines.sequence import ARRIVING, FINISHED, WAITING, Sequence, Step
from kvsim.sim.ordered import Heap, Ranked
from kvsim.sim.results.gaps import Gaps

TOUCHED: Final = -1  # its rank in an Agenda, until that has asked it again


class Gauges(NamedTuple):
    running: int
    waiting: int
    held_tokens: int


class Gate(Ranked):
    """What a replica must pass before it is advanced."""

    def pass_through(self, until_ps: int) -> None:
        raise NotImplementedError


class Replica(Ranked):
    def __init__(
        self, number: int, cache: Cache, cost: StepCost, gaps: Gaps, overlap: bool, leaps: bool
    ) -> None:
        super().__init__()
        self.number = number
        self.ordinal = number  # its seat in the fleet, which its replacement takes over
        self.agenda: Heap[Replica] | None = None
        self.gate: Gate | None = None
        self.caches = [cache]  # one for each group of layers
        self.log = cache.log
        self.retention: Retention | None = None
        self.alarms: list[int] = []  # a heap of times from which a connector needs a pass
        self.poll_ps = 0  # how often a router or autoscaler reads the gauges; 0 for never
        self.expected = 0  # handoffs of KV that it must see through before it has drained
        self.cost = cost
        self.front_end: FrontEnd | None = None
        self.busy_ps = 0
        self.extrapolated_ps = 0  # in steps beyond those that the cost was fitted on
        self.seen: StepRange | None = None  # for a calibration, which then takes no leaps
        self.gaps = gaps
        self.overlap = overlap
        self.leaps = leaps
        self.decoders = Decoders(cache.block_size)
        self.clock_ps = 0
        self.pending: Step | None = None  # with overlap, the step that the last pass launched
        self.decoded_ps = 0  # when the last decode step that was handled ended
        self.decoded_tick = 0
        self._awaited: Step | None = None
        self._steps = (Step(), Step())
        self._gpu_free_ps = 0
        self._idle = True
        self._leap = Leap(self.decoders, cost)
        self._live: dict[Attempt, Sequence] = {}
        self._arriving: Heap[Sequence] = Heap()  # in the front end, ranked by when they leave it
        self._cancelled: list[Sequence] = []
        self._accepted = 0
        self._unseen = 0  # accepted since the last pass; an engine's gauges do not show them yet
        self._polled_ps = 0
        self._polled = Gauges(0, 0, 0)

    def submit(self, attempt: Attempt, now_ps: int) -> None:
        attempt.replica = self.number
        limit = min(attempt.max_tokens, self.most_output(attempt.request.input_tokens))
        if limit < 1:
            attempt.end(REJECTED, now_ps)
            return
        self.advance(now_ps)
        sequence = self._live[attempt] = Sequence(attempt, limit)
        if self.front_end is None:
            self._accept(sequence, now_ps)
        else:
            due_ps = self.front_end.passed_ps(now_ps, sequence.prompt, self.running_count())
            self._arriving.put(sequence, due_ps, attempt.request.index)

    def cancel(self, attempt: Attempt, now_ps: int, outcome: int) -> None:
        """End an attempt in any state. The engine notices when the running step has ended."""
        self.advance(now_ps)
        if attempt in self._live:
            if attempt.outcome == PENDING:  # else its client has given up already
                attempt.end(outcome, now_ps, transient=True)
            sequence = self._live.pop(attempt)
            if sequence.state == ARRIVING:
                self._arriving.discard(sequence)
            else:
                self._cancelled.append(sequence)
                self.rouse(now_ps)

    def cancel_all(self, now_ps: int, outcome: int) -> None:
        for attempt in list(self._live):
            self.cancel(attempt, now_ps, outcome)

    def flush(self, now_ps: int) -> None:
        """Drop the cached KV that no request is using."""
        self.advance(now_ps)
        for cache in self.caches:
            cache.flush()
        self.log.date(now_ps)
        self.rouse(now_ps)

    def empty_tiers(self) -> None:
        """After a flush, drop what it keeps below its GPUs too."""

    def release(self, attempt: Attempt, now_ps: int) -> None:
        """Let go of the KV that a connector kept at the attempt's finish, if it did."""

    def rouse(self, now_ps: int) -> None:
        """Something was changed from outside, at the time to which it has been advanced."""
        self.unsettle()
        if self._idle and len(self._live) + len(self._cancelled) > len(self._arriving.items):
            self._idle = False
            self.clock_ps = now_ps

    def retime(self, now_ps: int, cost: StepCost) -> None:
        """Steps that are launched from now on take another time."""
        self.advance(now_ps)
        self.cost = cost
        self._leap = Leap(self.decoders, cost)

    def advance(self, until_ps: int) -> None:
        """Make the passes that begin before a time, and handle the steps that end by it."""
        if self.gate is not None:
            self.gate.pass_through(until_ps)
        if self.agenda is not None and (self.slot < 0 or self.rank != TOUCHED):
            self.agenda.put(self, TOUCHED, self.number)
        if self.poll_ps and until_ps - self._polled_ps >= self.poll_ps:
            self._polled_ps = until_ps - until_ps % self.poll_ps
            self._serve(self._polled_ps)
            self._polled = self.gauges()
        self._serve(until_ps)

    def wake(self) -> int:
        """No first token or finish comes before this time, unless the replica is given work."""
        arriving = self._arriving.items
        wake_ps = self._engine_wake_ps()
        if self.alarms:
            awaited = self._awaited
            free_ps = self.clock_ps if awaited is None else awaited.end_ps
            wake_ps = min(wake_ps, max(self.alarms[0], free_ps) + 1)
        return min(wake_ps, arriving[0].rank + 1) if arriving else wake_ps

    def ranks(self) -> list[Replica]:
        """The schedulers behind its address."""
        return [self]

    def in_flight(self) -> int:
        """The attempts that it holds, as far as it has been advanced."""
        return len(self._live) + self.expected

    def polled(self, now_ps: int) -> Gauges:
        """The gauges as they stood at the last multiple of `poll_ps`."""
        self.advance(now_ps)
        return self._polled

    def gauges(self) -> Gauges:
        waiting = self.waiting_count() - self._unseen
        return Gauges(self.running_count(), waiting, self.caches[0].held_tokens())

    # What each engine adds.

    def most_output(self, prompt_tokens: int) -> int:
        """How many tokens the engine lets a prompt generate; below 1 if it refuses it."""
        raise NotImplementedError

    def enqueue(self, sequence: Sequence) -> None:
        raise NotImplementedError

    def schedule(self, step: Step) -> int:
        """Choose a step and allocate for it. Returns its duration, or 0 if nothing can run."""
        raise NotImplementedError

    def handle(self, step: Step) -> None:
        """Give out the tokens of a step that has ended, beyond those that are only counted."""
        raise NotImplementedError

    def abort(self, sequence: Sequence) -> None:
        """Take an unfinished sequence out of the engine, between two passes."""
        raise NotImplementedError

    def is_steady(self) -> bool:
        """Whether passes will only decode, until a request finishes or memory runs out."""
        raise NotImplementedError

    def free_blocks(self) -> int:
        """What decoding can take, evictions included."""
        raise NotImplementedError

    def allocate_decode(self, steps: int) -> None:
        """Do to the engine's state what that many steady passes would."""
        raise NotImplementedError

    def running_count(self) -> int:
        raise NotImplementedError

    def waiting_count(self) -> int:
        raise NotImplementedError

    def unsettle(self) -> None:
        """The cache was changed from outside."""

    def rest(self) -> None:
        """A pass found nothing to do."""

    def is_blocked(self) -> bool:
        """After a pass that launched nothing: whether those that wait depend on a connector."""
        return False

    # What each engine calls.

    def next_step_ps(self) -> int:
        """When a step that this pass launches will start."""
        return max(self._gpu_free_ps, self.clock_ps)

    def step_ps(self, prefill_tokens: int, decoders: int, context_tokens: int, pairs: int) -> int:
        duration_ps = self.cost.step_ps(prefill_tokens, decoders, context_tokens, pairs)
        self.busy_ps += duration_ps
        if not self.cost.fitted.covers(prefill_tokens, decoders, context_tokens, pairs):
            self.extrapolated_ps += duration_ps
        if self.seen is not None:
            self.seen.include(prefill_tokens, decoders, context_tokens, pairs)
        return duration_ps

    def held_up(self, duration_ps: int, wait_ps: int) -> int:
        """The duration of a step, if there is one, that also waits for something."""
        if not duration_ps:
            return 0
        self.busy_ps += wait_ps
        return duration_ps + wait_ps

    def note_admission(self, sequence: Sequence) -> None:
        attempt = sequence.attempt
        if attempt.scheduled_ps < 0 and attempt.outcome == PENDING:
            attempt.scheduled_ps = self.clock_ps
            attempt.cached_tokens = sequence.hit
            self.log.admitted(attempt)
        if self.retention is not None:
            sequence.admitted_ps = self.clock_ps
            self.retention.admitted(attempt)

    def note_release(self, sequence: Sequence) -> None:
        retention = self.retention
        if retention is not None and sequence.shared:
            retention.used(sequence.chain, sequence.shared, sequence.admitted_ps, self.clock_ps)
            if sequence.generated == sequence.output:
                retention.finished(sequence.attempt, sequence.shared, self.clock_ps)

    def deliver(self, sequence: Sequence) -> None:
        """Give one token to a sequence outside the Decoders' count."""
        if sequence.generated:
            self.gaps.add(self.clock_ps - sequence.token_ps, 1)
            if sequence.generated == sequence.reasoning:
                sequence.attempt.first_content_ps = self._returned_ps(self.clock_ps)
        elif sequence.attempt.outcome == PENDING:
            sequence.attempt.begin_answer(self._returned_ps(self.clock_ps))
        sequence.token_ps = self.clock_ps
        sequence.generated += 1

    def end(self, sequence: Sequence, outcome: int = COMPLETED) -> None:
        sequence.state = FINISHED
        attempt = sequence.attempt
        attempt.output_tokens = sequence.generated
        self._live.pop(attempt, None)
        if attempt.outcome == PENDING:
            attempt.end(outcome, self._returned_ps(self.clock_ps))

    def _returned_ps(self, made_ps: int) -> int:
        front_end = self.front_end
        return made_ps if front_end is None else front_end.returned_ps(made_ps)

    def _pass_milestones(self, tick: int, end_ps: int) -> None:
        """Date those of the steps that have ended: `tick`'s at `end_ps`, later ones in the leap."""
        milestones = self.decoders.milestones
        while milestones.items and milestones.items[0].rank <= self.decoded_tick:
            milestone = milestones.items[0]
            made_ps = end_ps + self._leap.duration_ps(milestone.rank - tick)
            milestone.attempt.first_content_ps = self._returned_ps(made_ps)
            milestones.discard(milestone)

    def _engine_wake_ps(self) -> int:
        awaited, pending = self._awaited, self.pending
        if awaited is None:
            return NEVER if self._idle else self.clock_ps + 1
        if self._cancelled or not awaited.is_plain() or not self._may_leap(pending):
            return awaited.end_ps
        self._leap.plan(self.free_blocks())
        return self._gpu_free_ps + self._leap.duration_ps(self._leap.steps)

    def _serve(self, until_ps: int) -> None:
        arriving = self._arriving.items
        while arriving and arriving[0].rank <= until_ps:
            sequence = arriving[0]
            self._run(sequence.rank)
            self._arriving.discard(sequence)
            self._accept(sequence, sequence.rank)
        self._run(until_ps)

    def _accept(self, sequence: Sequence, now_ps: int) -> None:
        if self._idle:
            self._idle = False
            self.clock_ps = now_ps
        if sequence.attempt.outcome == PENDING:
            sequence.attempt.queued_ps = now_ps
        sequence.state = WAITING
        sequence.number = self._accepted
        self._accepted += 1
        self._unseen += 1
        self.enqueue(sequence)

    def _run(self, until_ps: int) -> None:
        alarms = self.alarms
        while not self._idle or (alarms and alarms[0] < until_ps):
            if self._idle:
                self._idle = False
                self.clock_ps = max(self.clock_ps, alarms[0])
            awaited = self._awaited
            if awaited is not None:
                if awaited.end_ps > until_ps:
                    break
                self._expire(awaited.end_ps)
                self._complete(awaited)
            if self.clock_ps >= until_ps:
                break
            if self._cancelled:
                self._abort_cancelled()
            if self._may_leap(self.pending):
                retention = self.retention
                quiet_ps = until_ps if retention is None else retention.quiet_until(until_ps)
                self._take_leap(min(quiet_ps, alarms[0]) if alarms else quiet_ps)
                if self.clock_ps >= until_ps:
                    break
            self._expire(self.clock_ps)
            self._pass()
        self._expire(until_ps)

    def _expire(self, until_ps: int) -> None:
        if self.retention is not None:
            self.retention.advance(until_ps)

    def _pass(self) -> None:
        previous = self.pending
        step = self._steps[1] if previous is self._steps[0] else self._steps[0]
        step.clear()
        self._unseen = 0
        while self.alarms and self.alarms[0] <= self.clock_ps:
            heappop(self.alarms)
        duration_ps = self.schedule(step)
        self.log.date(self.clock_ps)
        launched = None
        if duration_ps:
            self._gpu_free_ps = step.end_ps = self.next_step_ps() + duration_ps
            launched = step
        elif previous is None and len(self._live) == len(self._arriving.items):
            self._idle = True
            self.rest()
        elif previous is None and self.is_blocked():
            self._idle = True
        if self.overlap:
            self._awaited, self.pending = previous, launched
        else:
            self._awaited = launched

    def _complete(self, step: Step) -> None:
        self._awaited = None
        self.clock_ps = step.end_ps
        if step.decoders:
            self.gaps.add(step.end_ps - self.decoded_ps, step.decoders)
        if step.tick:
            self.decoded_ps, self.decoded_tick = step.end_ps, step.tick
            if self.decoders.milestones.items:
                self._pass_milestones(step.tick, step.end_ps)
        if not step.is_plain():
            self.handle(step)
            self.log.date(self.clock_ps)

    def _abort_cancelled(self) -> None:
        for sequence in self._cancelled:
            if sequence.state != FINISHED:
                self.abort(sequence)
                self.end(sequence)
        self._cancelled.clear()
        self.log.date(self.clock_ps)

    def _may_leap(self, pending: Step | None) -> bool:
        if not self.leaps or self.decoders.count == 0:
            return False
        if self.overlap and (pending is None or not pending.tick or not pending.is_plain()):
            return False
        return self.is_steady()

    def _take_leap(self, until_ps: int) -> None:
        """Make as many steady passes as have their result by a time."""
        leap, pending, count = self._leap, self.pending, self.decoders.count
        start_ps = self.clock_ps if pending is None else pending.end_ps
        if start_ps > until_ps or self.decoders.steps_before_a_finish() == 0:
            return
        leap.plan(self.free_blocks())
        ended = steps = leap.steps_within(until_ps - start_ps)
        if pending is not None:  # each pass handles the step before the one that it launches
            steps = min(leap.steps, ended + 1)
            ended = steps - 1
        if steps == 0:
            return
        self._unseen = 0
        self.allocate_decode(steps)
        self.decoders.tick += steps
        duration_ps = leap.duration_ps(steps)
        self._gpu_free_ps = start_ps + duration_ps
        self.busy_ps += duration_ps
        if not leap.covered:
            self.extrapolated_ps += duration_ps
        if pending is None:
            self.gaps.add(start_ps + leap.first_ps - self.decoded_ps, count)
            self.gaps.add_leap(
                leap.first_ps + leap.increment_ps, leap.increment_ps, ended - 1, count
            )
        else:
            self.gaps.add(start_ps - self.decoded_ps, count)
            self.gaps.add_leap(leap.first_ps, leap.increment_ps, ended, count)
            pending.end_ps, pending.tick = self._gpu_free_ps, self.decoders.tick
        self.clock_ps = self.decoded_ps = start_ps + leap.duration_ps(ended)
        self.decoded_tick = self.decoders.tick - (steps - ended)
        if self.decoders.milestones.items:
            self._pass_milestones(self.decoders.tick - steps, start_ps)
