"""Which rolling update is the fastest that keeps the SLO, within the spare GPUs?"""

from __future__ import annotations

from functools import cached_property
from itertools import product
from math import ceil, inf
from typing import TYPE_CHECKING

from msgspec import json, to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Rollout, Warm
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sizing.common import Runs, cautions, scenario_with_slo
from kvsim.studies.sizing.reasons import miss_text, worst
from kvsim.studies.sizing.trials import Trials, Verdict
from kvsim.studies.sizing.types import Plan, PlanAtError, PlanOutcome, PlanSummary, Reason
from kvsim.studies.sizing.variants import resizes_itself, with_rollout
from kvsim.studies.uncertainty import step_scales
from kvsim.traces.workload import load_trace

if TYPE_CHECKING:
    import pandas as pd

_WINDOW_S = 60.0
_PAUSES_S = (0, 60)
_SLOW_START_S = 60


class RolloutPlan(Shown):
    def __init__(self, summary: PlanSummary, evidence: dict[str, Result]) -> None:
        self.summary = summary
        self.evidence = evidence

    @cached_property
    def plans(self) -> pd.DataFrame:
        import pandas as pd

        outcomes = [each for each in (self.summary.fastest, self.summary.as_written) if each]
        return pd.json_normalize(to_builtins(outcomes))


class Planner:
    def __init__(self, scenario: Scenario, trials: Trials) -> None:
        places = [at for at, each in enumerate(scenario.changes) if each.rollout or each.rollback]
        self.scenario, self.trials, self.place = scenario, trials, places[0]
        self.change = scenario.changes[self.place]
        if len(places) > 1 or self.change.every_s or self.change.rollout is None:
            raise InputError("a plan is for one rollout, without a rollback", key="changes")
        if scenario.disaggregation:
            raise InputError("rollouts are planned for ordinary fleets only", key="disaggregation")
        self._own = self.change.rollout
        others = tuple(each for each in scenario.changes if each is not self.change)
        self.calm = replace(scenario, changes=others)

    def plans(self, longest_s: float) -> list[Plan]:
        """Those that could be fastest first, and then the gentlest and simplest."""
        fleet, count = self.scenario.fleet, self.scenario.fleet.replicas
        spare = count
        if fleet.spare_gpus is not None:
            spare = fleet.spare_gpus // self.trials.deployment(self.scenario).gpus
        steps = {0, 1, *(ceil(count / waves) for waves in range(1, 5))}
        surges = {min(step, spare) for step in steps}
        pairs = set(product(surges, {0, 1, count // 4, count // 2}))
        pairs |= {(surge, step - surge) for surge, step in product(surges, steps) if step > surge}
        own_drain_s = fleet.drain_s if self._own.drain_s is None else self._own.drain_s
        warm, slow_s = fleet.warm is not None, fleet.slow_start_s
        remedies = {(warm, slow_s), (True, slow_s), (warm, slow_s or _SLOW_START_S)}
        plans = [
            Plan(surge, down, pause_s, drain_s, *remedy)
            for (surge, down), pause_s, drain_s, remedy in product(
                pairs, _PAUSES_S, {own_drain_s, ceil(longest_s)}, remedies
            )
            if 0 < surge + down <= count and not (pause_s and surge + down == count)
        ]
        return sorted(plans, key=lambda plan: (self.least_s(plan), *_harshness(plan)))

    def least_s(self, plan: Plan) -> float:
        """No more than surge plus unavailable pods start at a time."""
        fleet, own_s = self.scenario.fleet, self._own.startup_s
        waves = ceil(fleet.replicas / (plan.max_surge + plan.max_unavailable))
        if resizes_itself(self.scenario):
            waves = 1
        startup_s = fleet.startup_s if own_s is None else own_s
        return waves * startup_s + (waves - 1) * plan.pause_s

    def applied(self, plan: Plan) -> Scenario:
        own, fleet = self._own, self.scenario.fleet
        rollout = Rollout(
            engine=own.engine,
            startup_s=own.startup_s,
            min_ready_s=own.min_ready_s,
            pre_stop_s=own.pre_stop_s,
            grace_s=own.grace_s,
            drain_s=plan.drain_s,
            max_surge=plan.max_surge,
            max_unavailable=plan.max_unavailable,
            pause_s=plan.pause_s,
        )
        changes = list(self.scenario.changes)
        changes[self.place] = replace(self.change, rollout=rollout)
        warm = (fleet.warm or Warm()) if plan.warm else None
        fleet = replace(fleet, warm=warm, slow_start_s=plan.slow_start_s)
        return replace(self.scenario, fleet=fleet, changes=tuple(changes))

    def outcome(self, plan: Plan | None, run: Verdict) -> PlanOutcome:
        rollout = next(each for each in run.occurrences if each.change == self.place)
        tested = rollout.end_ps <= self.trials.trace.requests[-1].arrival_ps
        duration_s = (rollout.end_ps - rollout.start_ps) / PS_PER_S if tested else None
        return PlanOutcome(plan, duration_s, run.peak_gpus, run.met, run.checks, run.failed)

    def fastest(self, plans: list[Plan]) -> PlanOutcome | None:
        best, best_s = None, self.left_s()
        for plan in plans:
            if self.least_s(plan) >= best_s:
                break
            if run := self.trials.passing(self.applied(plan)):
                outcome = self.outcome(plan, run)
                if outcome.duration_s is not None and outcome.duration_s < best_s:
                    best, best_s = outcome, outcome.duration_s
        return best

    def left_s(self) -> float:
        return self.trials.trace.requests[-1].arrival_ps / PS_PER_S - self.change.at_s

    def reason(self, plans: list[Plan]) -> Reason:
        timely = [plan for plan in plans if self.least_s(plan) < self.left_s()]
        if timely:
            gentlest = min(timely, key=_harshness)
            run = self.trials.verdict(self.applied(gentlest))
            if not run.met:
                text = (
                    f"with max_surge {gentlest.max_surge} and max_unavailable"
                    f" {gentlest.max_unavailable}, {miss_text(worst(run.checks))}"
                )
                return Reason("change", f"{text}; `kvsim size --rollout` finds a fleet that copes")
        text = f"no plan that passes ends in the {max(0, self.left_s()):,.0f} s of traffic left"
        return Reason("short_traffic", text)


@repeatable
@with_every_fit
def plan_rollout(
    scenario: Source, overrides: Overrides = (), *, progress: Progress | None = None
) -> RolloutPlan:
    """The fastest rolling update that meets the SLO in every window, at the scenario's size."""
    with scenario_with_slo(scenario, overrides) as loaded:
        runs = Runs(progress)
        return best_plan(loaded, Planner(*rollout_trials(loaded, runs)), runs)


def rollout_trials(written: Scenario, runs: Runs) -> tuple[Scenario, Trials]:
    """What a Planner takes: the scenario with a rollout and a windowed SLO, and its traffic."""
    trace = load_trace(written.workload, written.seed, runs.on_rows)
    windowed = replace(written.slo, window_s=written.slo.window_s or _WINDOW_S)
    return with_rollout(replace(written, slo=windowed), trace), Trials(trace, runs)


def best_plan(written: Scenario, planner: Planner, runs: Runs) -> RolloutPlan:
    trials, scenario = planner.trials, planner.scenario
    if planner.change.at_s < trials.trace.requests[0].arrival_ps / PS_PER_S + scenario.warmup_s:
        cause = "is before the requests that count, so the rollout would go untested"
        raise InputError(cause, key=f"changes.{planner.place}.at_s")
    calm = trials.result(planner.calm)
    plans = planner.plans(max(a.finished_ps - a.sent_ps for a in calm.attempts) / PS_PER_S)
    # A new engine may meet limits that the old one misses.
    hopeless = not calm.summary.slo_met and not (planner.change.rollout or Rollout()).engine
    fastest = None if hopeless else planner.fastest(plans)
    evidence = {"As written": trials.result(scenario)}
    notes = _notes(written, scenario)
    reason, overrides, ends = None, [], []
    if fastest and fastest.plan:
        chosen = planner.applied(fastest.plan)
        result = trials.result(chosen)
        evidence = {"Fastest plan": result} | evidence
        overrides = _overrides(written, chosen)
        ends = [
            PlanAtError(each, trials.with_steps(each).passing(chosen) is not None)
            for each in step_scales(result.summary.step_times)
        ]
        notes += cautions(chosen, fastest.slo, fastest.failed) + result.summary.notes
    elif calm.summary.slo_met:
        reason = planner.reason(plans)
    else:
        reason = Reason("load", f"even without a rollout, {miss_text(worst(calm.summary.slo))}")
    summary = PlanSummary(
        replicas=scenario.fleet.replicas,
        at_s=planner.change.at_s,
        window_s=scenario.slo.window_s or inf,
        fastest=fastest,
        as_written=planner.outcome(None, trials.verdict(scenario)),
        reason=reason,
        overrides=overrides,
        model_error=ends,
        plans=len(plans),
        runs=runs.count,
        notes=notes,
    )
    return RolloutPlan(summary, evidence)


def _harshness(plan: Plan) -> tuple[float, ...]:
    extras = plan.pause_s, plan.warm, plan.slow_start_s
    return plan.max_unavailable, plan.max_surge, -plan.drain_s, *extras


def _notes(written: Scenario, scenario: Scenario) -> list[str]:
    notes = []
    if written.slo.window_s is None:
        notes.append(f"Each window of {_WINDOW_S:g} s must meet the SLO (slo.window_s).")
    if written.fleet.spare_gpus is None:
        notes.append("Spare GPUs are taken to be unlimited (fleet.spare_gpus).")
    if written.changes != scenario.changes:
        notes.append("The scenario has no rollout, so a default one at a busy time stands in.")
    return notes


def _overrides(written: Scenario, chosen: Scenario) -> list[str]:
    values = {
        "changes": (written.changes, chosen.changes),
        "fleet.warm": (written.fleet.warm, chosen.fleet.warm),
        "fleet.slow_start_s": (written.fleet.slow_start_s, chosen.fleet.slow_start_s),
        "slo.window_s": (written.slo.window_s, chosen.slo.window_s),
    }
    return [
        f"{key}={json.format(json.encode(new), indent=0).decode()}"
        for key, (old, new) in values.items()
        if old != new
    ]
