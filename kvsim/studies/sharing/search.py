"""The fits that reproduce recorded hits when today's fleet is simulated."""

import gc
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.fitted import CENTRAL, Fit, Fitted, Habits
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.simulation import Progress, simulate
from kvsim.studies.sharing.habits import learn_habits
from kvsim.traces.fitted.links import check_lengths_only, has_counts, with_fit
from kvsim.traces.fitted.turns import Turns
from kvsim.traces.trace import Trace

TOLERANCE = 0.02
"""A fit matches if its hit rate is this near to the record's."""

WINDOW_TOLERANCE = 0.15
"""And if it is this near in windows of time, as a root mean square."""

_EDGE = 0.01  # from the record, where the ends of a log's fits aim
_NEAR_ENOUGH = 0.004
_MOST_TILT = 0.25  # more would overrule the log, to make up for a fleet that is described wrongly
_DOUBT = 0.2  # of the missed returns that lengths show
_LONG_LAG = 0.6
_AWAYS_S = (10, 40, 160, 640)
_CENTRAL_AWAY_S = 80
_MOST_RETURNING = 0.98
_WINDOWS = 12
_STEPS = 5


class Hits(NamedTuple):
    """Recorded from `start_s`, on the simulation's clock, until the next begins."""

    start_s: float
    input_tokens: float
    cached_tokens: float


class Match(Struct, frozen=True):
    token_hit_rate: float
    window_error: float


class Found(NamedTuple):
    fitted: Fitted
    recorded_hit_rate: float
    matches: dict[str, Match]
    runs: int


def find_fits(scenario: Scenario, trace: Trace, progress: Progress | None = None) -> Found:
    """Fit a trace that was read with no stated sharing to its hit counters or cached counts.

    Raises InputError if nothing matches.
    """
    check_lengths_only(trace)
    turns = None
    hits = [Hits(start / PS_PER_S, *tokens) for start, _, *tokens in trace.recorded_hits]
    if not hits:
        if not has_counts(trace):
            cause = "records no hits to fit; name the column of cached tokens in workload.columns"
            raise InputError(cause, key="workload.trace")
        hits = [
            Hits(each.arrival_ps / PS_PER_S, each.input_tokens, each.reported_cached_tokens)
            for each in trace.requests
            if each.reported_cached_tokens >= 0
        ]
        turns = learn_habits(trace)
    search = _Search(scenario, trace, hits, turns.habits if turns else None, progress)
    fits = _of_log(search, turns) if turns else _of_counters(search)
    matching = {name: fit for name, fit in fits.items() if search.matches(fit)}
    if not matching or (turns and CENTRAL not in matching):
        nearest = search.match(fits[CENTRAL])
        raise InputError(
            f"no sharing matches the record: it has a hit rate of {search.recorded:.1%}, and the"
            f" central fit gives {nearest.token_hit_rate:.1%} on this fleet, with an error of"
            f" {100 * nearest.window_error:.1f} points over time. Is the scenario the fleet that"
            " served it, in replicas, KV capacity, router, speed and changes?",
            key="fleet",
        )
    if CENTRAL not in matching:
        best = min(matching, key=lambda name: search.match(matching[name]).window_error)
        matching = {CENTRAL: matching.pop(best), **matching}
    matches = {name: search.match(fit) for name, fit in matching.items()}
    return Found(Fitted(1, matching, search.habits), search.recorded, matches, len(search.tried))


class _Search:
    def __init__(
        self,
        scenario: Scenario,
        trace: Trace,
        hits: Sequence[Hits],
        habits: Habits | None,
        progress: Progress | None,
    ) -> None:
        self._scenario, self._trace, self._progress = scenario, trace, progress
        self.habits = habits
        self.tried: dict[Fit, Match] = {}
        # The simulated caches start empty, and the real ones did not.
        start_s = min(
            each.start_s for each in hits if each.start_s >= scenario.warmup_s or each is hits[-1]
        )
        counted = [each for each in hits if each.start_s >= start_s]
        self._starts_s = sorted({each.start_s for each in counted[:: -(-len(counted) // _WINDOWS)]})
        self._record = self._windows(counted)
        self.recorded = _rate(self._record)

    def _windows(self, hits: Sequence[Hits]) -> list[list[float]]:
        sums = [[0.0, 0.0] for _ in self._starts_s]
        for each in hits:
            if place := bisect_right(self._starts_s, each.start_s):
                sums[place - 1][0] += each.input_tokens
                sums[place - 1][1] += each.cached_tokens
        return sums

    def match(self, fit: Fit) -> Match:
        if fit not in self.tried:
            if self._progress:
                self._progress("Fitting", len(self.tried), None)
            fitted = Fitted(1, {CENTRAL: fit}, self.habits)
            trace = with_fit(self._trace, fitted, None, self._scenario.seed)
            tries = [a.first_admitted() for a in simulate(self._scenario, trace=trace).attempts]
            windows = self._windows(
                [
                    Hits(a.request.arrival_ps / PS_PER_S, a.request.input_tokens, a.cached_tokens)
                    for a in tries
                    if a.scheduled_ps >= 0
                ]
            )
            pairs = [each for each in zip(self._record, windows, strict=True) if each[1][0]]
            squares = sum(real[0] * (_rate([real]) - _rate([made])) ** 2 for real, made in pairs)
            error = sqrt(squares / max(sum(real[0] for real, _ in pairs), 1))
            self.tried[fit] = Match(_rate(windows), error)
            del tries, trace
            gc.collect()
        return self.tried[fit]

    def matches(self, fit: Fit) -> bool:
        match = self.match(fit)
        near = abs(match.token_hit_rate - self.recorded) <= TOLERANCE
        return near and match.window_error <= WINDOW_TOLERANCE

    def solve(
        self,
        make: Callable[[float], Fit],
        bounds: tuple[float, float],
        start: float,
        slope: float,
        offset: float = 0,
    ) -> Fit:
        """The fit nearest to the record and `offset`, by secants; hits rise with its parameter."""
        errors: dict[float, float] = {}
        value = start
        for _ in range(_STEPS):
            value = round(min(max(value, bounds[0]), bounds[1]), 4)
            if value in errors:
                break
            error = self.match(make(value)).token_hit_rate - self.recorded - offset
            other_side = [each for each in errors if errors[each] * error < 0]
            if errors:
                other = min(other_side or errors, key=lambda each: abs(each - value))
                slope = max((error - errors[other]) / (value - other), slope / 4)
            errors[value] = error
            if abs(error) <= _NEAR_ENOUGH:
                break
            value -= error / slope
        return make(min(errors, key=lambda each: abs(errors[each])))


def _rate(windows: Sequence[Sequence[float]]) -> float:
    return sum(each[1] for each in windows) / max(sum(each[0] for each in windows), 1)


def _of_log(search: _Search, turns: Turns) -> dict[str, Fit]:
    """The ends doubt the missed returns, and stand on either side of the record."""

    def tilted(fit: Fit, start: float, offset: float) -> Fit:
        bounds, slope = (-_MOST_TILT, _MOST_TILT), max(search.recorded, 0.1)
        return search.solve(lambda tilt: replace(fit, tilt=tilt), bounds, start, slope, offset)

    fits = {CENTRAL: tilted(Fit(), 0, 0)}
    if not search.matches(fits[CENTRAL]):
        return fits
    hidden = _hidden_share(turns)
    for name, side in (("low", -1), ("high", 1)):
        for strength in (1, 0.5, 0.25, 0):
            end = Fit(
                missed=round(1 + side * strength * _DOUBT, 4),
                hidden=round(strength * hidden * (side > 0), 4),
                lag=round(strength * _LONG_LAG * (side < 0), 4),
            )
            fits[name] = tilted(end, fits[CENTRAL].tilt, side * _EDGE)
            if search.matches(fits[name]):
                break
    return fits


def _hidden_share(turns: Turns) -> float:
    """Hits that name no turn leave no mark in lengths; twice as many may have been missed."""
    common, other, missed = turns.habits.common_tokens, 0, 1
    for request, turn in zip(turns.requests, turns.named, strict=True):
        if turn < 0 and request.reported_cached_tokens > common:
            other += request.reported_cached_tokens - common
        elif turn < 0:
            missed += max(request.input_tokens - common, 0)
    return min(1, 2 * other / missed)


def _of_counters(search: _Search) -> dict[str, Fit]:
    """From one prefix and no conversation, to conversations whose returns nearly all miss."""

    def mixed(away_s: float, prefix_share: float, amount: float) -> Fit:
        """Beyond an amount of 1, a prefix makes up for what returns cannot give."""
        prefix_share += (1 - prefix_share) * max(amount - 1, 0)
        returning = round(_MOST_RETURNING * min(amount, 1), 4)
        return Fit(prefix_share=round(prefix_share, 4), returning=returning, away_s=away_s)

    def solved(away_s: float, prefix_share: float) -> Fit:
        make = partial(mixed, away_s, prefix_share)
        if search.match(make(1)).token_hit_rate < search.recorded:
            return search.solve(make, (1, 2), 1, 0.7)
        return search.solve(make, (0, 1), 1, search.match(make(1)).token_hit_rate or 1)

    prefix = search.solve(lambda share: Fit(prefix_share=share), (0, 1), search.recorded, 1)
    return {
        CENTRAL: solved(_CENTRAL_AWAY_S, prefix.prefix_share / 3),
        "prefix": prefix,
        **{f"away-{away_s}s": solved(away_s, 0) for away_s in _AWAYS_S},
    }
