"""How many replicas, of which set-up, meet the SLO for the least money?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

from msgspec import to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.models.prices import gpu_hour_price
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import MAX_REPLICAS
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sizing.common import Runs, cautions, scenario_with_slo
from kvsim.studies.sizing.pools import at_step_scale, both_ways, prefill_gpus
from kvsim.studies.sizing.setups import Candidate, Choices, candidates
from kvsim.studies.sizing.sizer import Bounds, Sizer
from kvsim.studies.sizing.tiers import with_tier_sizes
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import Need, Reason, Sized, SizeSummary
from kvsim.studies.sizing.variants import AS_WRITTEN, busy_moment_s, resizes_itself, sized
from kvsim.studies.uncertainty import check_resamples, step_scales
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_BOUNDS = Bounds(scan=64, most=1024)


class Sizing(Shown):
    """`scenario` is the chosen set-up at its size; None if no fleet meets the SLO."""

    def __init__(self, summary: SizeSummary, sizer: Sizer | None, main: Result | None) -> None:
        self.summary = summary
        self.scenario = main.scenario if main else None
        self._sizer = sizer
        self._main = main

    @cached_property
    def evidence(self) -> dict[str, Result]:
        runs = {f"Fleet of {self.summary.replicas}": self._main} if self._main else {}
        failing, condition = self.summary.failing, self.summary.failing_condition
        if self._sizer and failing and failing.slo and condition:
            variant = self._sizer.variant(condition, failing.replicas)
            label = "" if condition == AS_WRITTEN else f", {condition.replace('_', ' ')}"
            if variant:
                runs[f"Fleet of {failing.replicas}{label}"] = self._sizer.trials.result(variant)
        return runs

    @cached_property
    def candidates(self) -> pd.DataFrame:
        import pandas as pd

        return pd.json_normalize(to_builtins(self.summary.candidates), max_level=1)


@repeatable
@with_every_fit
def size(
    scenario: Source,
    overrides: Overrides = (),
    *,
    replica_down: bool = False,
    cold: bool = False,
    rollout: bool = False,
    engine: Sequence[str] = (),
    gpu: Sequence[str] = (),
    tp: Sequence[int] = (),
    weights: Sequence[str] = (),
    kv_cache_dtype: Sequence[str] = (),
    tier_gib: Mapping[str, Sequence[float]] | None = None,
    max_replicas: int | None = None,
    resamples: int | None = None,
    progress: Progress | None = None,
) -> Sizing:
    """The smallest fleet that meets the scenario's SLO, over every combination of the lists.

    Each size up to `max_replicas` is tried; by default each up to 64, and strides up to 1,024.
    """
    if resamples:
        check_resamples(resamples)
    if max_replicas is not None and not 1 <= max_replicas <= MAX_REPLICAS:
        raise InputError(f"expected 1 to {MAX_REPLICAS:,}", "--max-replicas")
    bounds = Bounds(max_replicas, max_replicas) if max_replicas else DEFAULT_BOUNDS
    asked = {AS_WRITTEN: True, "replica_down": replica_down, "cold": cold, "rollout": rollout}
    conditions = [name for name, wanted in asked.items() if wanted]
    with scenario_with_slo(scenario, overrides) as loaded:
        options = candidates(loaded, Choices(engine, gpu, tp, weights, kv_cache_dtype))
        options = with_tier_sizes(loaded, options, tier_gib or {})
        _check_prices(loaded, options)
        runs = Runs(progress)
        trace = load_trace(loaded.workload, loaded.seed, runs.on_rows)
        return size_candidates(options, trace, runs, conditions, bounds, resamples)


def size_candidates(
    options: Sequence[Candidate],
    trace: Trace,
    runs: Runs,
    conditions: Sequence[str] = (AS_WRITTEN,),
    bounds: Bounds = DEFAULT_BOUNDS,
    resamples: int | None = 0,
) -> Sizing:
    """Sizes any scenarios that share a trace, and ranks them."""
    trials = Trials(trace, runs)
    rows: list[tuple[Sized, Sizer | None]] = []
    main: Result | None = None  # only the best run is kept
    for option in [each for one in options for each in both_ways(one, trials, conditions, bounds)]:
        if option.scenario is None:
            refusal = Reason("cannot_start", option.refused or "")
            rows.append((Sized(option.name, None, refusal), None))
            continue
        each = Sizer(option.scenario, trials, conditions, bounds)
        row, result = _size_one(option.name, each)
        if all(_rank(row) < _rank(other) for other, _ in rows):
            main = result
        rows.append((row, each))
    rows.sort(key=lambda pair: _rank(pair[0]))
    best, sizer = rows[0]
    ranked = [best] + [replace(row, within_model_error=_close(best, row)) for row, _ in rows[1:]]
    return Sizing(_summary(ranked, sizer, main, resamples, runs), sizer, main)


def _check_prices(scenario: Scenario, options: list[Candidate]) -> None:
    gpus = list(dict.fromkeys(each.gpu for each in options if each.scenario))
    if scenario.prices:
        for gpu in gpus:
            gpu_hour_price(scenario.prices, gpu)
    elif len(gpus) > 1:
        example = ", ".join(f"{gpu}: PRICE" for gpu in gpus)
        cause = f"are needed to rank different GPUs; add `prices: {{gpu_hour: {{{example}}}}}`"
        raise InputError(cause, key="prices")


def _size_one(name: str, sizer: Sizer) -> tuple[Sized, Result | None]:
    replicas, failed = sizer.smallest()
    deployment = sizer.trials.deployment(sizer.scenario)
    engine = to_builtins(sizer.scenario.engine)
    row = Sized(name, engine, step_times=deployment.timing.basis, failing_sizes=failed)
    if section := sizer.scenario.disaggregation:
        row = replace(row, prefill_replicas=section.prefill.replicas)
    row = replace(row, tiers=to_builtins(list(sizer.scenario.cache.tiers)))
    if replicas is None:
        return replace(row, reason=sizer.reason()), None
    result = sizer.trials.result(sized(sizer.scenario, replicas))
    summary = result.summary
    row = replace(
        row,
        replicas=replicas,
        gpus=replicas * deployment.gpus + prefill_gpus(sizer.scenario, deployment),
        cost=summary.cost,
        overloaded=sizer.broken(replicas, keeping_up=True) is not None,
        failed=summary.requests - summary.outcomes.completed,
        model_error=[at_step_scale(sizer, s, replicas) for s in step_scales(summary.step_times)],
    )
    return row, result


def _price(row: Sized) -> float:
    return (row.cost.per_million_requests if row.cost else row.gpus) or inf


def _rank(row: Sized) -> tuple[float, bool, bool, bool]:
    return _price(row), row.engine is None, row.overloaded, row.step_times == "estimated"


def _close(best: Sized, other: Sized) -> bool:
    """Whether `other` at its fast end costs no more than `best` at its slow end."""

    def prices(row: Sized) -> list[float]:
        sizes = [(end.replicas or inf) + (end.prefill_replicas or 0) for end in row.model_error]
        size = (row.replicas or 1) + (row.prefill_replicas or 0)
        return [_price(row), *(_price(row) * each / size for each in sizes)]

    uncertain = bool(best.model_error or other.model_error)
    return uncertain and other.replicas is not None and min(prices(other)) <= max(prices(best))


def _summary(
    ranked: list[Sized], sizer: Sizer | None, main: Result | None, resamples: int | None, runs: Runs
) -> SizeSummary:
    best = ranked[0]
    replicas = best.replicas
    passing = failing = condition = sustained = None
    needs: list[Need] = []
    resampled: list[int | None] = []
    notes: list[str] = []
    if sizer:
        needs = [Need(each, sizer.alone(each)) for each in sizer.conditions]
        notes = _condition_notes(sizer)
        if best.failing_sizes and (condition := sizer.broken(best.failing_sizes[-1])):
            failing = sizer.outcome(condition, best.failing_sizes[-1])
    if sizer and main and replicas:
        passing, sustained = sizer.outcome(AS_WRITTEN, replicas), sizer.sustained(replicas)
        outcomes = [sizer.outcome(each, replicas) for each in sizer.conditions]
        eventful = sizer.variant(sizer.conditions[-1], replicas) or sizer.scenario
        notes += cautions(eventful, passing.slo, max(each.failed for each in outcomes))
        notes += _unfinished_notes(sizer, replicas)
        if resamples != 0:
            resampled, doubts = sizer.on_resamples(resamples, replicas)
            notes += doubts
        notes += main.summary.notes
    return SizeSummary(
        replicas=replicas,
        prefill_replicas=best.prefill_replicas if replicas else None,
        gpus=best.gpus,
        cost=best.cost,
        reason=best.reason,
        passing=passing,
        failing=failing,
        failing_condition=condition,
        conditions=needs,
        sustained_replicas=sustained,
        depends_on_model_error=any(
            (end.replicas, end.prefill_replicas) != (replicas, best.prefill_replicas)
            for end in best.model_error
        ),
        resampled_replicas=resampled,
        depends_on_sample=any(each != replicas for each in resampled),
        ranked_by="cost" if sizer and sizer.scenario.prices else "gpus",
        candidates=ranked,
        runs=runs.count,
        notes=notes,
    )


def _condition_notes(sizer: Sizer) -> list[str]:
    scenario, notes = sizer.scenario, []
    at_s = busy_moment_s(scenario, sizer.trials.trace)
    if "cold" in sizer.conditions:
        notes.append(f"Cold: no warm-up, and all caches and the router are emptied at {at_s:,g} s.")
    if "rollout" in sizer.conditions and not any(each.rollout for each in scenario.changes):
        notes.append(f"The rollout is a default rolling update at {at_s:,g} s.")
    if scenario.disaggregation:
        notes.append("Smaller sizes and other traffic are tried with this prefill pool.")
    if resizes_itself(scenario):
        notes.append("The scenario scales its fleet, so the answer is only the size to start with.")
    return notes


def _unfinished_notes(sizer: Sizer, replicas: int) -> list[str]:
    variant = sizer.variant("rollout" if "rollout" in sizer.conditions else AS_WRITTEN, replicas)
    last_ps = sizer.trials.trace.requests[-1].arrival_ps
    happened = sizer.trials.verdict(variant).occurrences if variant else []
    if any(each.kind == "rollout" and each.end_ps > last_ps for each in happened):
        return ["The rollout has not finished when the traffic ends, so its rest is untested."]
    return []
