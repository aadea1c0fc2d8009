"""How the hit rate moves over a run: a cache that stops paying, and one that starts cold."""

from itertools import accumulate

from kvsim.scenario.units import PS_PER_S
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.misses import CAUSES, MINUTE_PS
from kvsim.sim.results.tally import hit_tokens
from kvsim.sim.results.types import CacheAlert

_SLICES = 100
_LEAST_SIDE = 30  # requests before and after a fall
_LEAST_LOSS = 0.15  # of prompt tokens
_FALLEN = 2 / 3  # of the earlier hit rate
_FAR_BELOW = 0.5  # of what the traffic allows
_PASSING = ("changed_prefix", "other_scope", "lost_in_restart")
_UNAVOIDABLE = ("first_sight", "block_rounding", "caching_off")


class HitCurve:
    """Token hit rates between the edges of slices that hold equally many requests."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.slices = min(_SLICES, len(attempts))
        self.places = [len(attempts) * edge // self.slices for edge in range(self.slices + 1)]
        sums = [
            hit_tokens(attempts[a:b]) for a, b in zip(self.places, self.places[1:], strict=False)
        ]
        self._cached = list(accumulate((cached for cached, _ in sums), initial=0))
        self._input = list(accumulate((tokens for _, tokens in sums), initial=0))

    def rate(self, start: int, end: int) -> float | None:
        tokens = self._input[end] - self._input[start]
        return (self._cached[end] - self._cached[start]) / tokens if tokens else None

    def parts(self, start: int, count: int) -> list[float]:
        """The rates of equal parts of all that follows an edge, where they have tokens."""
        edges = [start + (self.slices - start) * part // count for part in range(count + 1)]
        rates = map(self.rate, edges, edges[1:])
        return [rate for rate in rates if rate is not None]


def cache_alert(
    attempts: list[Attempt], curve: HitCurve, by_minute: dict[int, list[int]]
) -> CacheAlert | None:
    return _fall(attempts, curve, by_minute) or _shortfall(attempts, curve, by_minute)


def _fall(
    attempts: list[Attempt], curve: HitCurve, by_minute: dict[int, list[int]]
) -> CacheAlert | None:
    """The edge that best parts a high rate from a low one, if the rate stays low after it."""
    slices = curve.slices
    splits = []
    for edge in range(1, slices):
        before, after = curve.rate(0, edge), curve.rate(edge, slices)
        if before is not None and after is not None:
            splits.append(((before - after) * (edge * (slices - edge)) ** 0.5, edge, before, after))
    if not splits:
        return None
    _, edge, before, after = max(splits)
    place = curve.places[edge]
    if min(place, len(attempts) - place) < max(_LEAST_SIDE, len(attempts) // 20):
        return None
    if before - after < _LEAST_LOSS or after > _FALLEN * before:
        return None
    if max(curve.parts(edge, 4)) > (before + after) / 2:
        return None
    since_ps = attempts[place].arrival_ps
    earlier = _summed([n for minute, n in by_minute.items() if minute < since_ps // MINUTE_PS])
    later = _summed([n for minute, n in by_minute.items() if minute >= since_ps // MINUTE_PS])
    # The cause whose share of prompt tokens rose the most; first sight is often largest throughout.
    was, now = (1 - before) / max(1, sum(earlier.values())), (1 - after) / sum(later.values())
    cause = max(CAUSES, key=lambda name: later[name] * now - earlier[name] * was)
    if cause in _PASSING and len(attempts) - place < len(attempts) // 4:
        return None  # the trace ended before the cache could warm again
    return CacheAlert("fell", since_ps / PS_PER_S, after, before, cause)


def _shortfall(
    attempts: list[Attempt], curve: HitCurve, by_minute: dict[int, list[int]]
) -> CacheAlert | None:
    rate = curve.rate(0, curve.slices)
    missed = _summed(list(by_minute.values()))
    avoidable = {name: tokens for name, tokens in missed.items() if name not in _UNAVOIDABLE}
    if rate is None or len(attempts) < _LEAST_SIDE // 2 or not any(avoidable.values()):
        return None
    allowed = rate + (1 - rate) * sum(avoidable.values()) / sum(missed.values())
    latest = curve.parts(0, 4)[-1]  # a cache that was only slow to warm is paying by then
    if allowed - rate < _LEAST_LOSS or max(rate, latest) > _FAR_BELOW * allowed:
        return None
    cause = max(avoidable, key=avoidable.__getitem__)
    return CacheAlert("low", attempts[0].arrival_ps / PS_PER_S, rate, allowed, cause)


def _summed(minutes: list[list[int]]) -> dict[str, int]:
    return {name: sum(each[n] for each in minutes) for n, name in enumerate(CAUSES)}
