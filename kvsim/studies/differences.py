"""Is a difference between paired runs real? Only their readings are known here."""

from collections.abc import Sequence
from math import inf, isnan, nan
from typing import Literal, NamedTuple

from msgspec import Struct

from kvsim.studies.metrics import Metric, Readings, Unit
from kvsim.studies.uncertainty import Interval, finite, interval, span

Verdict = Literal["better", "worse", "too close to call", "not judged"]
Reason = Literal["equal", "chance", "negligible", "model error", "unequal evidence"]


class Sample(NamedTuple):
    main: Readings
    resampled: list[Readings]
    ends: list[Readings]  # with fast steps and with slow ones, if they are in doubt


class Difference(Struct, frozen=True):
    """`change` and its ranges are shares of `baseline` if `relative`, and else in its unit."""

    name: str
    label: str
    unit: Unit
    baseline: float
    value: float
    difference: float
    relative: bool
    change: float | None
    interval: Interval
    model_error: Interval | None
    verdict: Verdict
    reason: Reason | None
    too_few_samples: bool


def differences(
    base: Sample, other: Sample, *, same_steps: bool, judge_speed: bool = True
) -> list[Difference]:
    """With `same_steps` the two err together; otherwise one may be fast while the other is slow."""
    if same_steps:
        ends = list(zip(base.ends, other.ends, strict=True))
    else:
        ends = [(a, b) for a in base.ends or [base.main] for b in other.ends or [other.main]]
    return [
        _difference(metric, base, other, ends if base.ends or other.ends else [], judge_speed)
        for metric, reading in base.main.items()
        if metric in other.main and not isnan(reading.value + other.main[metric].value)
    ]


def _difference(
    metric: Metric,
    base: Sample,
    other: Sample,
    ends: Sequence[tuple[Readings, Readings]],
    judge_speed: bool,
) -> Difference:
    before, after = base.main[metric], other.main[metric]
    relative = metric.unit != "share" and before.value > 0

    def change(one: Readings, two: Readings) -> float:
        a, b = (each[metric].value if metric in each else nan for each in (one, two))
        if not relative:
            return b - a
        return b / a - 1 if a else inf * b

    main = change(base.main, other.main)
    draws = [change(*pair) for pair in zip(base.resampled, other.resampled, strict=True)]
    if relative:
        ratios = interval(1 + main, [1 + each for each in draws], ratio=True)
        chance = Interval(*(None if end is None else end - 1 for end in (ratios.low, ratios.high)))
    else:
        chance = interval(main, draws)
    model = span([main, *(change(*pair) for pair in ends)]) if ends else None

    doubts: dict[Reason, bool] = {
        "equal": main == 0 and not any(draws),
        "unequal evidence": metric.rests_on_speed and not judge_speed,
        "chance": chance.holds(0),
        "negligible": abs(main) <= metric.negligible,
        "model error": model is not None and model.holds(0),
    }
    reason = next((reason for reason, applies in doubts.items() if applies), None)
    verdict: Verdict = "better" if (main > 0) == metric.higher_is_better else "worse"
    if reason:
        verdict = "not judged" if reason == "unequal evidence" else "too close to call"
    return Difference(
        name=metric.name,
        label=metric.label,
        unit=metric.unit,
        baseline=before.value,
        value=after.value,
        difference=after.value - before.value,
        relative=relative,
        change=finite(main),
        interval=chance,
        model_error=model,
        verdict=verdict,
        reason=reason,
        too_few_samples=before.too_few_samples or after.too_few_samples,
    )
