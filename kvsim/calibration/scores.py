"""Predicted beside measured."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

from msgspec import Struct

from kvsim.calibration.replay import Bench
from kvsim.calibration.residuals import step_times_ms
from kvsim.calibration.runs import Figures, Steps
from kvsim.models.profile import Errors
from kvsim.models.timing import Timing

METRICS = ("throughput", "e2e", "tpot", "ttft", "ttft_p99")


class Comparison(Struct, frozen=True):
    """`errors` has predicted / measured - 1, for each of METRICS that was measured."""

    name: str
    predicted: Figures
    measured: Figures
    errors: dict[str, float]


class StepComparison(Struct, frozen=True):
    """Absolute relative errors of single steps."""

    name: str
    steps: int
    median_error: float
    mean_error: float


def headline(figures: Figures) -> dict[str, float | None]:
    means = (each.mean for each in (figures.e2e_ms, figures.tpot_ms, figures.ttft_ms))
    values = (figures.output_tokens_per_s, *means, figures.ttft_ms.p99)
    return dict(zip(METRICS, values, strict=True))


def compare(name: str, predicted: Figures, measured: Figures) -> Comparison:
    ours = headline(predicted)
    errors = {
        metric: value / theirs - 1
        for metric, theirs in headline(measured).items()
        if theirs and (value := ours[metric])
    }
    return Comparison(name, predicted, measured, errors)


def compare_runs(bench: Bench, timing: Timing, wanted: Sequence[int]) -> list[Comparison]:
    return [
        compare(bench.runs[number].name, replay.figures, bench.runs[number].measured)
        for number, replay in zip(wanted, bench.replay(timing, wanted), strict=True)
    ]


def compare_steps(steps: Steps, timing: Timing) -> StepComparison:
    pairs = zip(step_times_ms(steps.steps, timing), steps.steps, strict=True)
    errors = [abs(ours / step.duration_ms - 1) for ours, step in pairs]
    return StepComparison(steps.name, len(errors), median(errors), fmean(errors))


def median_errors(comparisons: Iterable[Comparison], method: str) -> Errors | None:
    errors = [each.errors for each in comparisons]
    medians = {
        metric: round(median(sizes), 4)
        for metric in METRICS
        if (sizes := [abs(each[metric]) for each in errors if metric in each])
    }
    return Errors(method, len(errors), **medians) if errors else None
