"""Whether a fleet keeps up with its traffic, judged by how things stand when the traffic ends.

A backlog grows if its rises over equal slices of time agree: their mean is over two standard
errors above zero. A burst is one large rise among small ones, and a queue that only wanders has
rises of both signs, so neither passes.
"""

from math import sqrt
from typing import Final

from kvsim.scenario.units import PS_PER_S
from kvsim.sim.attempt import TIMED_OUT, Attempt

KEEPS_UP: Final = 0
GROWS: Final = 1
SHEDS: Final = 2  # timeouts keep the backlog from growing

_SLICES: Final = 64
_RISES: Final = 16  # tested at a time, over the whole run, its last half and its last quarter
_STANDARD_ERRORS: Final = 2.2
_TURNED: Final = 0.8  # of its peak
_LEAST_REQUESTS: Final = 10
_LEAST_WAIT_PS: Final = PS_PER_S // 2  # a queue that empties faster only awaits the next step
_SHED_SHARE: Final = 0.03
_BATCH_GROWTH: Final = 1.4  # at exactly full load a batch grows as the root of time


class Backlog:
    """`waiting` and `unfinished` are counts at the edges of equal slices of a span.

    It is `bounded` where a fixed number of users wait for their answers.
    """

    def __init__(self, attempts: list[Attempt], start_ps: int, end_ps: int, bounded: bool) -> None:
        self._bounded = bounded
        self._attempts = attempts
        self._start_ps = start_ps
        self._end_ps = end_ps
        self._slice_ps = (end_ps - start_ps) // _SLICES + 1
        self._arrived = [0] * (_SLICES + 2)
        self._timed_out = [0] * (_SLICES + 2)
        self._crowded_out = [0] * (_SLICES + 2)  # timed out after a long wait in a queue
        self.waiting: list[int] = []
        self.unfinished: list[int] = []
        self.drain_ps = 0  # from the end of the span until the last of `waiting` is served
        self._left_ps = 0  # the same for each of them, summed
        admitted, finished = [0] * (_SLICES + 2), [0] * (_SLICES + 2)
        for attempt in attempts:
            if attempt.arrival_ps > end_ps:
                break
            edge = self._edge_after(attempt.arrival_ps)
            self._arrived[edge] += 1
            served_ps = _served_ps(attempt)
            admitted[self._edge_after(served_ps)] += 1
            finished[self._edge_after(attempt.finished_ps)] += 1
            if served_ps > end_ps:
                self.drain_ps = max(self.drain_ps, served_ps - end_ps)
                self._left_ps += served_ps - end_ps
            if attempt.earlier is not None or attempt.outcome == TIMED_OUT:
                self._count_timeout(attempt, edge)
        waiting = unfinished = 0
        for edge in range(_SLICES + 1):
            waiting += self._arrived[edge] - admitted[edge]
            unfinished += self._arrived[edge] - finished[edge]
            self.waiting.append(waiting)
            self.unfinished.append(unfinished)

    def verdict(self) -> int:
        if not self._bounded and (self._queue_grows() or self._batches_grow()):
            return GROWS
        return SHEDS if self._sheds() else KEEPS_UP

    def timed_out_share(self) -> float:
        """Of the requests of the last quarter, those with a try that timed out."""
        return self._share(self._timed_out, _SLICES - _SLICES // 4, _SLICES)

    def _queue_grows(self) -> bool:
        if self._left_ps < _LEAST_WAIT_PS * self.waiting[-1]:
            return False
        return any(_rises(self.waiting, stride) for stride in (4, 2, 1))

    def _batches_grow(self) -> bool:
        """An engine with room admits everything, and is overloaded with no queue at all."""
        half, quarter = _SLICES // 2, _SLICES // 4
        first = self._attempts[:_LEAST_REQUESTS]
        unloaded_ps = sum([each.finished_ps - each.arrival_ps for each in first]) // len(first)
        earlier = sum(self._arrived[half + 1 : half + quarter + 1])
        later = sum(self._arrived[half + quarter + 1 :])
        return (
            half * self._slice_ps > 4 * unloaded_ps  # else an empty fleet is still filling
            and later <= earlier + 2 * sqrt(2.0 * earlier)  # more traffic makes larger batches too
            and self.unfinished[-1] >= _BATCH_GROWTH * self.unfinished[half]
            and (_rises(self.unfinished, 4) or _rises(self.unfinished, 2))
        )

    def _sheds(self) -> bool:
        """Timeouts to the end that load causes, and not a limit too short for long answers."""
        eighth = _SLICES // 8
        ends = (_SLICES - eighth, _SLICES)
        if sum(self._timed_out[_SLICES - 2 * eighth + 1 :]) < _LEAST_REQUESTS:
            return False
        crowded = min([self._share(self._crowded_out, end - eighth, end) for end in ends])
        if crowded >= _SHED_SHARE and min(self.waiting[_SLICES - 2 * eighth :]) > 0:
            return True
        first = self._attempts[:_LEAST_REQUESTS]
        began_well = all(each.outcome != TIMED_OUT and each.earlier is None for each in first)
        timed_out = min([self._share(self._timed_out, end - eighth, end) for end in ends])
        return began_well and timed_out >= 0.5

    def _count_timeout(self, last: Attempt, edge: int) -> None:
        attempt: Attempt | None = last
        while attempt is not None and attempt.outcome != TIMED_OUT:
            attempt = attempt.earlier
        if attempt is not None:
            self._timed_out[edge] += 1
            waited_ps = _served_ps(attempt) - attempt.sent_ps
            self._crowded_out[edge] += 4 * waited_ps >= attempt.finished_ps - attempt.sent_ps

    def _share(self, counts: list[int], start: int, end: int) -> float:
        return sum(counts[start + 1 : end + 1]) / max(1, sum(self._arrived[start + 1 : end + 1]))

    def _edge_after(self, time_ps: int) -> int:
        if time_ps > self._end_ps:
            return _SLICES + 1
        return 0 if time_ps < self._start_ps else (time_ps - self._start_ps) // self._slice_ps + 1


def _served_ps(attempt: Attempt) -> int:
    return attempt.scheduled_ps if attempt.scheduled_ps >= 0 else attempt.finished_ps


def _rises(counts: list[int], stride: int) -> bool:
    """Whether the last counts rise steadily, and have not turned."""
    edges = range(_SLICES - (_RISES - 1) * stride, _SLICES + 1, stride)
    rises = [counts[edge] - counts[edge - stride] for edge in edges]
    total = sum(rises)
    turned = counts[-1] < _TURNED * max(counts[edges[0] :]) or max(rises[-_RISES // 4 :]) < 0
    if total < _LEAST_REQUESTS or turned:
        return False
    variance = sum([(rise - total / _RISES) ** 2 for rise in rises]) / (_RISES - 1)
    return total > _STANDARD_ERRORS * sqrt(variance * _RISES)
