"""How far can the figures of one run be trusted?"""

from math import isnan

from kvsim.answer import repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.results.types import Summary
from kvsim.sim.simulation import Progress
from kvsim.studies.intervals_types import Estimate, Intervals, IntervalsSummary, SloEstimate
from kvsim.studies.metrics import readings
from kvsim.studies.trials import Trials, Variant
from kvsim.studies.uncertainty import (
    LEVEL,
    RESAMPLES,
    Interval,
    finite,
    interval,
    slo_value_ms,
    span,
    step_error,
    step_scales,
)


@repeatable
def intervals(
    scenario: Source,
    overrides: Overrides = (),
    *,
    resamples: int = RESAMPLES,
    progress: Progress | None = None,
) -> Intervals:
    """Run a scenario, then again on resampled traffic and at both ends of its step-time error."""
    trials = Trials(resamples, progress)
    document = load_document(scenario, overrides)
    try:
        variant = Variant(document.convert(Scenario))
        result = trials.result(variant.scenario)
        times = result.summary.step_times
        ends = [trials.summary(variant, scale) for scale in step_scales(times)]
        trials.resample([variant])
    except InputError as error:
        raise document.locate(error) from None
    source = trials.source(variant.scenario)
    runs = result.summary, trials.resampled(variant), ends
    summary = IntervalsSummary(
        LEVEL,
        source.method,
        resamples,
        step_error(times),
        _estimates(*runs),
        slo_estimates(*runs),
        source.notes,
    )
    return Intervals(result, summary)


def _estimates(main: Summary, resampled: list[Summary], ends: list[Summary]) -> list[Estimate]:
    draws, at_ends = [readings(each) for each in resampled], [readings(each) for each in ends]
    found = []
    for metric, (value, thin) in readings(main).items():
        if isnan(value):
            continue
        is_share = metric.unit == "share"
        chance = interval(value, [each[metric].value for each in draws], ratio=not is_share)
        if is_share and chance.low is not None and chance.high is not None:
            chance = Interval(max(0, chance.low), min(1, chance.high))
        model = span([value, *[each[metric].value for each in at_ends]]) if ends else None
        found.append(Estimate(metric.name, metric.label, metric.unit, value, chance, model, thin))
    return found


def slo_estimates(
    main: Summary, resampled: list[Summary], ends: list[Summary]
) -> list[SloEstimate]:
    found = []
    for place, check in enumerate(main.slo):
        value = slo_value_ms(check)
        chance = interval(value, [slo_value_ms(each.slo[place]) for each in resampled], ratio=True)
        model = span([value, *[slo_value_ms(each.slo[place]) for each in ends]]) if ends else None
        doubts = {
            # No lower bound means that it failed, or had no samples, every time.
            "chance": chance.low is not None and chance.holds(check.limit_ms),
            "step times": any(each.slo[place].met != check.met for each in ends),
        }
        name, thin = check.name, check.too_few_samples
        estimate = Estimate(name, name, "ms", finite(value), chance, model, thin)
        depends_on = [cause for cause, applies in doubts.items() if applies]
        found.append(SloEstimate(estimate, check.limit_ms, check.met, depends_on))
    return found
