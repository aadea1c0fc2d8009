"""Traffic that might as well have been recorded: the same kinds of session, drawn again.

Copying and dropping sessions in place would lay new noise over the recorded noise, and lengthen
every queue. So the starts are cut into stretches of steady rate, which keeps ramps and bursts, and
each stretch gets new starts from its own gaps.
"""

from collections import Counter
from itertools import pairwise
from math import exp, sqrt
from random import Random

from kvsim.traces.growth import NEIGHBOURS, Sessions
from kvsim.traces.trace import Trace

_FEWEST_GAPS = 8
_SIGMAS = 4  # by which two rates must differ; thousands of pairs are tested
_NEAR_SHARE = 0.1  # of a stretch; sessions from further off may be of another mix, or cut short


class Resampler:
    def __init__(self, trace: Trace) -> None:
        self._sessions = Sessions(trace)
        self._starts = starts = self._sessions.starts_ps()
        self._stretches = _stretches(starts, 0, len(starts) - 1)
        self.independent_sessions = len(starts)

    def draw(self, random: Random) -> Trace:
        drawn: list[list[int]] = [[] for _ in self._starts]
        first_stretch = self._stretches[0]
        drawn[_near(first_stretch, 0, random)].append(self._starts[0])
        for stretch in self._stretches:
            for part, start_ps in self._new_starts(stretch, random):
                drawn[_near(stretch, part, random)].append(start_ps)
        return self._sessions.restarted(drawn)

    def _new_starts(self, stretch: range, random: Random) -> list[tuple[float, int]]:
        """Each with how far through the stretch it lies."""
        starts = self._starts
        first_ps, last_ps = starts[stretch.start], starts[stretch.stop]
        if first_ps == last_ps:
            return [(number / len(stretch), first_ps) for number in range(len(stretch))]
        # Starts at one instant are drawn together. Singly, their zero gaps would pile up.
        instants = Counter(starts[stretch.start : stretch.stop + 1])
        steps = [(later - ps, instants[later]) for ps, later in pairwise(instants)]
        found: list[tuple[float, int]] = []
        now_ps = first_ps
        while True:
            gap_ps, count = random.choice(steps)
            now_ps += gap_ps
            if now_ps > last_ps:
                return found
            found += [((now_ps - first_ps) / (last_ps - first_ps), now_ps)] * count


def _near(stretch: range, part: float, random: Random) -> int:
    """The rank of a session near that part of a stretch. Reflection gives each an equal chance."""
    count = len(stretch) + 1
    width = min(2 * count, max(NEIGHBOURS, _NEAR_SHARE * count))
    place = abs(part * count + (random.random() - 0.5) * width)
    return stretch.start + min(int(min(place, 2 * count - place)), count - 1)


def _stretches(starts: list[int], low: int, high: int) -> list[range]:
    """Ranges of gaps, where gap n follows start n. Two steady halves of one rate are joined."""
    if high - low < 2 * _FEWEST_GAPS:
        return [range(low, high)]
    middle = (low + high) // 2
    parts = _stretches(starts, low, middle) + _stretches(starts, middle, high)
    if len(parts) > 2:
        return parts
    gaps_ps = [(starts[part.stop] - starts[part.start]) / len(part) for part in parts]
    alike = max(gaps_ps) <= min(gaps_ps) * exp(_SIGMAS * sqrt(4 / (high - low)))
    return [range(low, high)] if alike else parts
