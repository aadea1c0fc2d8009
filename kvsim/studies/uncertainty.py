"""The two reasons to doubt a figure: traffic that varies by chance, and error in step times.

A figure is NaN where it has no value, and infinite where a percentile falls on failed requests.
"""

import gc
from collections.abc import Sequence
from math import exp, inf, isfinite, isnan, log, nan
from statistics import stdev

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
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 3, 1000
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

    Their mean is not used, so a bias that they share cancels. With `ratio` it is worked out in
    logarithms, as suits latencies.
    """
    from scipy.special import stdtrit

    known = [each for each in resampled if not isnan(each)]
    if isnan(value) or len(known) < 2:
        return Interval(None, None)
    if not all(map(isfinite, [value, *known])):
        return span([value, *known])
    factor = float(stdtrit(len(known) - 1, (1 + LEVEL) / 2))
    if ratio and min(value, *known) > 0:
        times = exp(factor * stdev(map(log, known)))
        return Interval(value / times, value * times)
    half = factor * stdev(known)
    return Interval(max(0, value - half) if ratio else value - half, value + half)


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
    error = step_error(times)
    return (1 / (1 + error), 1 + error) if error else ()


def summary_of(scenario: Scenario, trace: Trace, timing: Timing | None = None) -> Summary:
    """One of many runs. Its replicas, which are full of cycles, are freed."""
    summary = simulate(scenario, trace=trace, timing=timing).summary
    gc.collect(1)
    return summary
