"""The two reasons to doubt a figure: traffic that varies by chance, and error in step times.

A figure is NaN where it has no value, and infinite where a percentile falls on failed requests.
"""

import gc
from collections.abc import Sequence
from math import exp, hypot, inf, isfinite, isnan, log, nan, sqrt
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from kvsim.models.timing import Timing
from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Scenario
from kvsim.sim.results.types import SloCheck, StepTimes, Summary
from kvsim.sim.simulation import simulate
from kvsim.traces.resampling import Resampler
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

LEVEL = 0.95
RESAMPLES = 12
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 4, 1000
_FEW_SESSIONS = 30

_RANGE_IN_MEDIANS = 3  # about the 90th percentile of the errors in docs/accuracy.md
_LEAST_ERROR = 0.05  # a few held-out runs of one benchmark say little about other traffic
_UNMEASURED_ERROR = 0.3  # about that of an estimate from data sheets


class Interval(Struct, frozen=True):
    """An end is None where there is no bound."""

    low: float | None
    high: float | None

    def holds(self, value: float) -> bool:
        above = self.low is None or self.low <= value
        return above and (self.high is None or value <= self.high)


def interval(value: float, resampled: Sequence[float], *, ratio: bool = False) -> Interval:
    """Student's interval around `value`, as wide as the same figure varies over resamples.

    Only their spread is used, so a bias that they share cancels. With `ratio` it is worked out in
    logarithms, as suits latencies.
    """
    known = [each for each in resampled if not isnan(each)]
    if isnan(value) or len(known) < _FEWEST_RESAMPLES:
        return Interval(None, None)
    if not all(map(isfinite, [value, *known])):
        return span([value, *known])
    if ratio and min(value, *known) > 0:
        down, up = _reaches([log(each) for each in known])
        return Interval(value / exp(down), value * exp(up))
    down, up = _reaches(known)
    return Interval(max(0, value - down) if ratio else value - down, value + up)


def _reaches(values: list[float]) -> tuple[float, float]:
    """Each side has its own spread: a few overloaded resamples say nothing of the way down."""
    from scipy.special import stdtrit

    middle, freedom = median(values), (len(values) - 1) / 2
    factor = float(stdtrit(freedom, (1 + LEVEL) / 2)) / sqrt(freedom)
    down = hypot(*(each - middle for each in values if each < middle))
    up = hypot(*(each - middle for each in values if each > middle))
    return factor * down, factor * up


def span(values: Sequence[float]) -> Interval:
    known = [each for each in values if not isnan(each)] or [nan]
    return Interval(finite(min(known)), finite(max(known)))


def finite(value: float) -> float | None:
    return value if isfinite(value) else None


def slo_value_ms(check: SloCheck) -> float:
    if check.value_ms is None:
        return nan if check.met else inf
    return check.value_ms


class Resamples:
    """Other traffic of the same kind: a generator's is drawn anew, and a trace's is resampled."""

    def __init__(self, scenario: Scenario, trace: Trace) -> None:
        self._scenario = scenario
        self._resampler = None if scenario.workload.generate else Resampler(trace)
        self.method = "resampled sessions" if self._resampler else "newly generated traffic"
        self.notes: list[str] = []
        if self._resampler and (count := self._resampler.independent_sessions) < _FEW_SESSIONS:
            self.notes.append(
                f"The intervals rest on too few independent sessions ({count}), and are likely to"
                " be too narrow."
            )

    def trace(self, number: int) -> Trace:
        """The same for the same number. Run it with `reseeded(scenario, number)`."""
        seed = reseeded(self._scenario, number).seed
        if self._resampler:
            return self._resampler.draw(stream(seed, "resampling"))
        return load_trace(self._scenario.workload, seed, lambda rows: None)


def reseeded(scenario: Scenario, number: int) -> Scenario:
    """So that the luck of routers and clients varies along with the traffic."""
    return replace(scenario, seed=stream(scenario.seed, f"resample {number}").getrandbits(48))


def check_resamples(count: int) -> None:
    if not _FEWEST_RESAMPLES <= count <= _MOST_RESAMPLES:
        cause = f"expected {_FEWEST_RESAMPLES} to {_MOST_RESAMPLES:,}, not {count}"
        raise InputError(cause, "--resamples")


def step_error(times: StepTimes) -> float:
    """The share by which step times may be off, from a run's `summary.step_times`."""
    if times.basis == "given":
        return 0
    error = times.error
    medians = (
        [e for e in (error.throughput, error.e2e, error.tpot) if e is not None] if error else []
    )
    if not medians:
        return _UNMEASURED_ERROR
    within = max(_LEAST_ERROR, _RANGE_IN_MEDIANS * max(medians))
    return within + (times.extrapolated_share or 0) * max(0, _UNMEASURED_ERROR - within)


def step_scales(times: StepTimes) -> tuple[float, ...]:
    """The fast end and the slow end, for `with_steps`; nothing for a cost that was given."""
    return scales_for(step_error(times))


def scales_for(error: float) -> tuple[float, ...]:
    return (1 / (1 + error), 1 + error) if error else ()


def summary_of(scenario: Scenario, trace: Trace, timing: Timing | None = None) -> Summary:
    """One of many runs. Its replicas, which are full of cycles, are freed."""
    summary = simulate(scenario, trace=trace, timing=timing).summary
    gc.collect(1)
    return summary
