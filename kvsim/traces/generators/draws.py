"""Random lengths, choices and start times."""

from bisect import bisect_right
from itertools import accumulate
from math import cos, exp, inf, log, pi, sqrt
from random import Random
from typing import Final

from kvsim.traces.generators.presets import Plan

_RAMP_STEPS: Final = 64
_DAY_STEPS: Final = 288


class LogNormal:
    def __init__(self, mean: float, cv: float, random: Random) -> None:
        self._mean = mean
        self._sigma = sqrt(log(1 + cv * cv))
        self._uniform = random.random

    def draw(self) -> float:
        sigma = self._sigma
        if sigma == 0:
            return self._mean
        radius: float = self._uniform()
        angle: float = self._uniform()
        normal = sqrt(-2 * log(1 - radius)) * cos(2 * pi * angle)
        return self._mean * exp(sigma * (normal - sigma / 2))


class Lengths:
    """Each drawn length has a share of the context to spare, so that together they always fit."""

    def __init__(self, mean: int, cv: float, plan: Plan, random: Random) -> None:
        self.cut = 0
        self._mean = mean
        self._lengths = LogNormal(float(mean), cv, random)
        spare = plan.context_tokens - plan.least_tokens()
        self._most = mean + spare * mean // max(1, plan.variable_tokens())

    def draw(self) -> int:
        if self._mean == 0:
            return 0
        tokens = max(1, int(self._lengths.draw() + 0.5))
        if tokens <= self._most:
            return tokens
        self.cut += 1
        return self._most


class Zipf:
    """Numbers below a size; the k-th is drawn in proportion to k to the power of -skew."""

    def __init__(self, size: int, skew: float, random: Random) -> None:
        self._size = size
        self._uniform = random.random
        weights = [float(rank + 1) ** -skew for rank in range(size)] if skew else []
        self._ends: list[float] = list(accumulate(weights))

    def draw(self) -> int:
        share: float = self._uniform()
        if not self._ends:
            return int(share * self._size)
        return min(bisect_right(self._ends, share * self._ends[-1]), self._size - 1)

    def distinct(self, count: int) -> list[int]:
        drawn: dict[int, bool] = {}
        for _ in range(20 * count):
            drawn[self.draw()] = True
            if len(drawn) == count:
                break
        number = 0
        while len(drawn) < count:  # the rest are so rare that drawing on would take too long
            drawn[number] = True
            number += 1
        return list(drawn)


class Starts:
    """When sessions begin: a renewal process of rate 1, on a clock that runs at the asked rate.

    Before time 0 the rate is that of time 0.
    """

    def __init__(self, plan: Plan, lead_s: float, phase: float, random: Random) -> None:
        self._plan = plan
        self._random = random
        self._stage = 0
        self._stage_start_s = 0.0
        self._start_s = 0.0  # of the stretch in which the rate is taken as constant
        self._end_s = 0.0
        self._rate = 0.0
        self._passed = 0.0  # the sessions expected from time 0 to that stretch
        self._enter()
        self._next = -lead_s * self._rate
        if plan.arrivals == "constant":
            self._next = phase - int(lead_s * self._rate)
        elif plan.arrivals == "bursty":  # the rest of a gap that is under way
            self._next += self._gamma(1.0) * random.random()
        else:
            self._next += self._gap()

    def draw(self, until_s: float) -> float:
        """The next time, or infinity if there is none before `until_s`."""
        while True:
            if self._rate > 0:
                time_s = self._start_s + (self._next - self._passed) / self._rate
                if time_s < self._end_s:
                    self._next += self._gap()
                    return time_s
            if self._end_s >= until_s:
                return inf
            self._passed += self._rate * (self._end_s - self._start_s)
            self._start_s = self._end_s
            self._enter()

    def _gap(self) -> float:
        arrivals = self._plan.arrivals
        if arrivals == "poisson":
            share: float = self._random.random()
            return -log(1 - share)
        return 1.0 if arrivals == "constant" else self._gamma(0.0)

    def _gamma(self, more_shape: float) -> float:
        variance = self._plan.burst_cv * self._plan.burst_cv
        return self._random.gammavariate(1 / variance + more_shape, variance)

    def _enter(self) -> None:
        """Find the end and the rate of the stretch that begins at `_start_s`."""
        stages, daily, start_s = self._plan.stages, self._plan.daily, self._start_s
        while self._stage < len(stages):
            stage_end_s = self._stage_start_s + stages[self._stage].duration_s
            if start_s < stage_end_s:
                break
            self._stage, self._stage_start_s = self._stage + 1, stage_end_s
        stage = stages[min(self._stage, len(stages) - 1)]
        within = self._stage < len(stages)
        rate = float(stage.requests_per_s)
        end_s = self._stage_start_s + stage.duration_s if within else inf
        if daily is not None and (rate > 0 or within):
            end_s = min(end_s, start_s + daily.day_s / _DAY_STEPS)
        if within and stage.ramp:
            end_s = min(end_s, start_s + max(stage.duration_s / _RAMP_STEPS, 1e-6))
            before = float(stages[self._stage - 1].requests_per_s) if self._stage else 0.0
            done = ((start_s + end_s) / 2 - self._stage_start_s) / stage.duration_s
            rate = before + (rate - before) * done
        if daily is not None and rate > 0:
            swing = (daily.peak_to_trough - 1) / (daily.peak_to_trough + 1)
            days = (start_s + end_s) / 2 / daily.day_s - daily.peak_hour / 24
            rate *= 1 + swing * cos(2 * pi * days)
        self._end_s, self._rate = end_s, rate / self._plan.turns
