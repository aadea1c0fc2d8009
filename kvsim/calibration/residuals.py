"""How far a timing is from the measurements: log ratios, each in units of its usual scatter."""

from collections.abc import Iterator, Sequence
from math import log, sqrt

from kvsim.calibration.replay import Bench, Replayed, figures_from
from kvsim.calibration.runs import Figures, Run, Steps, StepTime, figures_of
from kvsim.models.timing import Timing
from kvsim.scenario.units import PS_PER_MS

_THROUGHPUT_SCATTER = 0.02
_SCATTER = (
    ("e2e_ms", "mean", 0.02),
    ("tpot_ms", "mean", 0.03),
    ("ttft_ms", "mean", 0.07),
    ("ttft_ms", "p50", 0.1),
    ("ttft_ms", "p90", 0.1),
    ("ttft_ms", "p99", 0.15),
    ("itl_ms", "p50", 0.02),  # a step that only decodes
    ("itl_ms", "p99", 0.2),  # a step that is full of prefill
)
_GROUP_SCATTER = (("ttft_ms", "mean", 0.1), ("ttft_ms", "p50", 0.1), ("tpot_ms", "p50", 0.05))
_GROUPS = 3
_MIN_GROUP = 10
_STEP_SCATTER = 0.03
_INDEPENDENT_STEPS = 100  # more steps than this mostly repeat each other
_MAX_STEPS = 4000


class Evidence:
    """The runs that are fitted, and the steps. Each is one block of residuals."""

    def __init__(self, bench: Bench, fitted: Sequence[int], steps: Sequence[Steps]) -> None:
        self.bench = bench
        self.fitted = fitted
        self.steps = [each.steps[:: len(each.steps) // _MAX_STEPS + 1] for each in steps]
        self._groups = [list(_by_prompt_length(bench.runs[number])) for number in fitted]

    def blocks(self, timing: Timing, seed: int) -> list[list[float]]:
        replays = self.bench.replay(timing, self.fitted, seed)
        runs = zip(self.fitted, self._groups, replays, strict=True)
        return [
            *(_of_run(self.bench.runs[number], groups, replay) for number, groups, replay in runs),
            *(_of_steps(each, timing) for each in self.steps),
        ]


def log_figures(figures: Figures) -> Iterator[tuple[float, float]]:
    """The steady ones of the figures that a fit compares, each with its scatter."""
    yield log(figures.output_tokens_per_s or 1), _THROUGHPUT_SCATTER
    for metric, name, scatter in _SCATTER:
        if name == "mean":
            yield log(getattr(figures, metric).mean or 1), scatter


def step_times_ms(steps: Sequence[StepTime], timing: Timing) -> list[float]:
    step_ps = timing.step_cost().step_ps
    return [
        step_ps(each.prefill_tokens, each.decoders, each.context_tokens, each.attention_pairs)
        / PS_PER_MS
        for each in steps
    ]


def _of_run(run: Run, groups: list[tuple[list[int], Figures]], replay: Replayed) -> list[float]:
    measured, predicted = run.measured, replay.figures
    residuals = list(_compare(predicted, measured, _SCATTER))
    if measured.output_tokens_per_s and predicted.output_tokens_per_s:
        ratio = predicted.output_tokens_per_s / measured.output_tokens_per_s
        residuals.append(log(ratio) / _THROUGHPUT_SCATTER)
    for members, figures in groups:
        group = figures_from([replay.attempts[index] for index in members])
        residuals += _compare(group, figures, _GROUP_SCATTER)
    return residuals


def _compare(
    predicted: Figures, measured: Figures, scatters: tuple[tuple[str, str, float], ...]
) -> Iterator[float]:
    for metric, name, scatter in scatters:
        ours, theirs = (getattr(getattr(each, metric), name) for each in (predicted, measured))
        if ours and theirs:
            yield log(ours / theirs) / scatter


def _of_steps(steps: Sequence[StepTime], timing: Timing) -> list[float]:
    scatter = _STEP_SCATTER * sqrt(max(1, len(steps) / _INDEPENDENT_STEPS))
    pairs = zip(step_times_ms(steps, timing), steps, strict=True)
    return [log(ours / step.duration_ms) / scatter for ours, step in pairs]


def _by_prompt_length(run: Run) -> Iterator[tuple[list[int], Figures]]:
    """Where prompts differ in length, the short and the long ones are evidence of their own."""
    samples, count = run.samples, len(run.samples)
    if count >= _GROUPS * _MIN_GROUP and run.input_tokens.half_range > 0.2 * run.input_tokens.mean:
        order = sorted(range(count), key=lambda index: samples[index].input_tokens)
        for group in range(_GROUPS):
            members = order[group * count // _GROUPS : (group + 1) * count // _GROUPS]
            yield members, figures_of([samples[index] for index in members])
