"""The nodes that one set-up needs, month after month."""

from datetime import timedelta
from fractions import Fraction
from math import ceil
from operator import attrgetter

from msgspec import json
from msgspec.structs import replace

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Rollout
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.rollout import count_of
from kvsim.studies.forecast.costs import Rates
from kvsim.studies.forecast.sheet import Step
from kvsim.studies.forecast.types import Month
from kvsim.studies.sizing.fleet import DEFAULT_BOUNDS
from kvsim.studies.sizing.search import first_passing
from kvsim.studies.sizing.sizer import Sizer
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import Reason
from kvsim.studies.sizing.variants import AS_WRITTEN


def grown(scenario: Scenario, step: Step) -> Scenario:
    old = scenario.workload
    users, context = old.rate_scale * step.users, old.context_scale * step.context
    return replace(scenario, workload=replace(old, rate_scale=users, context_scale=context))


def surge_replicas(rollout: Rollout, replicas: int) -> int:
    if rollout.strategy in ("rolling", "canary"):
        return min(replicas, ceil(count_of(rollout.max_surge, replicas)))
    return 0 if rollout.strategy == "recreate" else replicas


class NodeSizer:
    """Fills whole nodes with replicas. A replica that is larger than a node takes whole nodes."""

    def __init__(self, written: Scenario, scenario: Scenario, deployment: Deployment) -> None:
        self._written, self._scenario = written, scenario
        self._purchase = scenario.purchase
        self.deployment = deployment
        self.rates = Rates(scenario, deployment.gpu)
        per_node, gpus = self._purchase.gpus_per_node, deployment.gpus
        self._per_node = Fraction(max(1, per_node // gpus), ceil(gpus / per_node))
        self._rollouts = [change.rollout for change in scenario.changes if change.rollout]
        if any(each.engine for each in self._rollouts):
            raise InputError(
                "a forecast is for one engine, so no rollout may change it", key="changes"
            )
        self.months: list[Month] = []
        self.reason: Reason | None = None

    def fleet(self, step: Step, nodes: int) -> Scenario:
        """A rollout has the GPUs of the surge nodes, and not those of the spares."""
        replicas = int(nodes * self._per_node)
        fleet = replace(self._scenario.fleet, replicas=replicas)
        if self._rollouts:
            spare = int(self._surge_nodes(replicas) * self._per_node) * self.deployment.gpus
            fleet = replace(fleet, spare_gpus=spare)
        return replace(grown(self._scenario, step), fleet=fleet)

    def smallest(self, step: Step, trials: Trials, guess: int) -> int | None:
        def passes(nodes: int) -> bool:
            return nodes * self._per_node >= 1 and bool(trials.passing(self.fleet(step, nodes)))

        most = ceil(DEFAULT_BOUNDS.most / self._per_node)
        return first_passing(passes, min(guess, most), most)

    def add(self, step: Step, trials: Trials) -> None:
        guess = 1
        if self.months:
            last = self.months[-1]
            growth = step.users * step.context / (last.users_scale * last.context_scale)
            guess = max(1, round(last.serving_nodes * growth))
        if (nodes := self.smallest(step, trials, guess)) is not None:
            self.months.append(self._month(step, trials, nodes))
            return
        why = Sizer(grown(self._scenario, step), trials, [AS_WRITTEN], DEFAULT_BOUNDS).reason()
        self.reason = Reason(why.kind, f"in {step.month:%Y-%m}, {why.text}")

    def _surge_nodes(self, replicas: int) -> int:
        surge = max(surge_replicas(each, replicas) for each in self._rollouts or [Rollout()])
        return ceil(surge / self._per_node)

    def _month(self, step: Step, trials: Trials, serving: int) -> Month:
        terms, rates, chosen = self._purchase, self.rates, self.fleet(step, serving)
        verdict = trials.verdict(chosen)
        surge = self._surge_nodes(chosen.fleet.replicas)
        spares = max(terms.spare_nodes, ceil(round(terms.spare_share * serving, 9)))
        nodes = serving + surge + spares
        before = self.months[-1].owned_nodes if self.months else rates.held_nodes
        owned = max(before, nodes)
        order_by = None
        if owned > before and terms.lead_weeks is not None:
            order_by = step.month - timedelta(days=ceil(7 * terms.lead_weeks))
        return Month(
            month=f"{step.month:%Y-%m}",
            users_scale=step.users,
            context_scale=step.context,
            replicas=chosen.fleet.replicas,
            serving_nodes=serving,
            surge_nodes=surge,
            spare_nodes=spares,
            nodes=nodes,
            owned_nodes=owned,
            order_nodes=owned - before,
            order_by=order_by,
            power_kw=rates.power_kw(owned),
            owned_cost=rates.owned(owned, step.month),
            rented_cost=rates.rented(nodes, step.month),
            purchase_cost=rates.node_price and rates.node_price * (owned - before),
            overloaded=verdict.overloaded,
            slo=verdict.checks,
            overrides=_overrides(self._written, chosen),
        )


def _overrides(written: Scenario, chosen: Scenario) -> list[str]:
    values: dict[str, object] = {"fleet.replicas": chosen.fleet.replicas}
    keys = "workload.rate_scale workload.context_scale fleet.spare_gpus fleet.autoscale"
    for key in (*keys.split(), "slo.window_s", "engine"):
        old, new = map(attrgetter(key), (written, chosen))
        if old != new:
            values[key] = new
    return [
        f"{key}={json.format(json.encode(value), indent=0).decode()}"
        for key, value in values.items()
    ]
