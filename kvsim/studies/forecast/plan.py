"""Which nodes to order when, for a forecast of users and context?"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from math import fsum, inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from kvsim.answer import Shown, repeatable
from kvsim.models.deployment import resolve
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress
from kvsim.studies.forecast.costs import cost_of, flips
from kvsim.studies.forecast.nodes import NodeSizer, grown
from kvsim.studies.forecast.sheet import Step, read_forecast
from kvsim.studies.forecast.types import ForecastSummary, NodePlan, NodesAtError
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sizing.common import Runs, cautions, scenario_with_slo
from kvsim.studies.sizing.setups import Candidate, Choices, candidates
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import Reason
from kvsim.studies.uncertainty import step_scales
from kvsim.traces.workload import load_trace

if TYPE_CHECKING:
    import pandas as pd

_WINDOW_S = 300.0


class Forecast(Shown):
    """`scenario` is the best plan's in the month that needs the most nodes."""

    def __init__(self, summary: ForecastSummary, evidence: dict[str, Result]) -> None:
        self.summary = summary
        self.evidence = evidence
        self.scenario = next((run.scenario for run in evidence.values()), None)

    def rows(self) -> list[dict[str, Any]]:
        """One for each set-up and month."""
        return [
            {"setup": plan.name, "gpu": plan.gpu, "step_times": plan.step_times}
            | {key: value for key, value in asdict(month).items() if key != "slo"}
            for plan in self.summary.plans
            for month in plan.months
        ]

    @cached_property
    def months(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.rows())


@repeatable
@with_every_fit
def forecast(
    scenario: Source,
    overrides: Overrides = (),
    *,
    forecast: str | PathLike[str],
    engine: Sequence[str] = (),
    gpu: Sequence[str] = (),
    tp: Sequence[int] = (),
    weights: Sequence[str] = (),
    kv_cache_dtype: Sequence[str] = (),
    progress: Progress | None = None,
) -> Forecast:
    """Whole nodes, orders and costs for each month of a CSV file, and each of the set-ups."""
    steps, notes = read_forecast(Path(forecast))
    with scenario_with_slo(scenario, overrides) as written:
        steady = _steady(written)
        options = candidates(steady, Choices(engine, gpu, tp, weights, kv_cache_dtype))
        basis = _basis(steady, options)
        sizers = {
            each.name: NodeSizer(written, each.scenario, resolve(each.scenario.engine))
            for each in options
            if each.scenario
        }
        runs = Runs(progress)

        def trials_of(step: Step) -> Trials:
            workload = grown(steady, step).workload
            return Trials(load_trace(workload, steady.seed, runs.on_rows), runs)

        for step in steps:
            if going := [sizer for sizer in sizers.values() if not sizer.reason]:
                trials = trials_of(step)
                for sizer in going:
                    sizer.add(step, trials)
        plans = [_plan(option, sizers.get(option.name)) for option in options]
        plans.sort(key=lambda plan: _rank(plan, basis))
        complete = [plan for plan in plans if not plan.reason]
        evidence: dict[str, Result] = {}
        for place, plan in enumerate(complete):
            peak = max(range(len(steps)), key=lambda n: (plan.months[n].serving_nodes, n))
            sizer, step, month = sizers[plan.name], steps[peak], plan.months[peak]
            trials, nodes = trials_of(step), month.serving_nodes
            result = trials.result(sizer.fleet(step, nodes))
            ends = [
                NodesAtError(scale, sizer.smallest(step, trials.with_steps(scale), nodes))
                for scale in step_scales(result.summary.step_times)
            ]
            plans[place] = plan = replace(plan, model_error=ends)
            if place and (ends or plans[0].model_error):
                close = min(_at_ends(plan, basis)) <= max(_at_ends(plans[0], basis))
                plans[place] = replace(plan, within_model_error=close)
            if place == 0:
                evidence[f"{plan.name}, in {month.month}"] = result
                failed = result.summary.requests - result.summary.outcomes.completed
                notes += _luck(plan) + _notes(written) + cautions(steady, month.slo, failed)
                notes += result.summary.notes
        summary = ForecastSummary(
            plans=plans,
            ranked_by=basis,
            reason=plans[0].reason,
            flips=flips(complete, steady),
            currency=steady.prices.currency if steady.prices else "",
            window_s=steady.slo.window_s or _WINDOW_S,
            runs=runs.count,
            notes=notes,
        )
    return Forecast(summary, evidence)


def _steady(scenario: Scenario) -> Scenario:
    """Nodes are bought for the busiest window, whatever an autoscaler does outside it."""
    refusals = {
        "disaggregation": (scenario.disaggregation, "a forecast plans one pool of nodes"),
        "clients.concurrency": (scenario.clients.concurrency, "would keep the load from growing"),
        "changes": (any(each.scale for each in scenario.changes), "a `scale` would undo the plan"),
    }
    for key, (applies, cause) in refusals.items():
        if applies:
            raise InputError(cause, key=key)
    slo = replace(scenario.slo, window_s=scenario.slo.window_s or _WINDOW_S)
    return replace(scenario, slo=slo, fleet=replace(scenario.fleet, autoscale=None))


def _basis(scenario: Scenario, options: list[Candidate]) -> str:
    if scenario.purchase.node_price or scenario.prices:
        return "owned" if scenario.purchase.node_price else "rented"
    if len({each.gpu for each in options if each.scenario}) > 1:
        cause = "or purchase.node_price is needed to rank different GPUs"
        raise InputError(cause, key="prices.gpu_hour")
    return "nodes"


def _plan(option: Candidate, sizer: NodeSizer | None) -> NodePlan:
    if sizer is None:
        return NodePlan(option.name, option.gpu, [], Reason("cannot_start", option.refused or ""))
    months, rates = sizer.months, sizer.rates
    plan = NodePlan(option.name, option.gpu, months, sizer.reason, sizer.deployment.timing.basis)
    if sizer.reason:
        return plan
    owned = rates.node_price and fsum(month.owned_cost or 0 for month in months)
    rented = rates.gpu_hour and fsum(month.rented_cost or 0 for month in months)
    return replace(plan, owned_cost=owned, rented_cost=rented)


def _rank(plan: NodePlan, basis: str) -> tuple[float, int]:
    cost = cost_of(plan, basis) or sum(month.nodes for month in plan.months)
    return inf if plan.reason else cost, -len(plan.months)


def _at_ends(plan: NodePlan, basis: str) -> list[float]:
    """Roughly: as if every month moved in the proportion of the largest."""
    cost, peak = _rank(plan, basis)[0], max(plan.months, key=lambda month: month.nodes)
    more = [(end.serving_nodes or inf) - peak.serving_nodes for end in plan.model_error]
    return [cost * (1 + nodes / peak.nodes) for nodes in (0, *more)]


def _luck(plan: NodePlan) -> list[str]:
    return [
        f"{one.month} needs more nodes than {other.month}, with no more traffic: the counts depend"
        " on the sample. Size on longer traffic."
        for one, other in permutations(plan.months, 2)
        if one.serving_nodes > other.serving_nodes
        and one.users_scale <= other.users_scale
        and one.context_scale <= other.context_scale
    ][:1]


def _notes(written: Scenario) -> list[str]:
    terms = written.purchase
    notes = {
        "The scenario has no rollout, so the surge is Kubernetes' 25%, and the SLO is not tested"
        " during one.": not any(change.rollout for change in written.changes),
        "The autoscaler is left out: every node is paid for all month.": written.fleet.autoscale,
        "Order dates need purchase.lead_weeks.": terms.lead_weeks is None,
        "Power needs purchase.node_kw.": not terms.node_kw,
        "The cost of owning leaves out electricity (purchase.kwh_price).": terms.node_price
        and not terms.kwh_price,
        "The costs leave out cache tiers.": written.cache.tiers,
    }
    return [text for text, applies in notes.items() if applies]
