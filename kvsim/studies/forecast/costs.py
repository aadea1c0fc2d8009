"""What nodes cost, owned or rented, and the price at which another GPU type wins."""

from collections.abc import Mapping
from datetime import date

from kvsim.models.prices import for_gpu, gpu_hour_price
from kvsim.scenario.types import Scenario
from kvsim.studies.forecast.months import following
from kvsim.studies.forecast.types import Flip, NodePlan


def hours_of(month: date) -> int:
    return 24 * (following(month) - month).days


class Rates:
    """The user's figures for one GPU type. A table that is given must name it."""

    def __init__(self, scenario: Scenario, gpu: str) -> None:
        self._purchase = purchase = scenario.purchase

        def stated(table: Mapping[str, float], key: str) -> float | None:
            return for_gpu(table, gpu, f"purchase.{key}", "figure") if table else None

        self.gpu_hour = gpu_hour_price(scenario.prices, gpu) if scenario.prices else None
        self.node_price = stated(purchase.node_price, "node_price")
        self._node_kw = stated(purchase.node_kw, "node_kw")
        self.held_nodes = int(for_gpu(purchase.held_nodes, gpu, "purchase.held_nodes", "count", 0))

    def power_kw(self, nodes: int) -> float | None:
        return None if self._node_kw is None else nodes * self._node_kw * self._purchase.pue

    def owned(self, nodes: int, month: date) -> float | None:
        if self.node_price is None:
            return None
        terms = self._purchase
        energy = (self.power_kw(nodes) or 0) * hours_of(month) * terms.kwh_price
        return nodes * (self.node_price / terms.life_months + terms.node_month) + energy

    def rented(self, nodes: int, month: date) -> float | None:
        gpu_hours = nodes * self._purchase.gpus_per_node * hours_of(month)
        return None if self.gpu_hour is None else gpu_hours * self.gpu_hour


def cost_of(plan: NodePlan, basis: str) -> float | None:
    return plan.owned_cost if basis == "owned" else plan.rented_cost


def flips(plans: list[NodePlan], scenario: Scenario) -> list[Flip]:
    """Fleets do not depend on prices, so each cost is a straight line in its GPU's price."""
    found = []
    gpus = list(dict.fromkeys(plan.gpu for plan in plans))
    for basis in ("owned", "rented") if len(gpus) > 1 else ():
        costs = [(cost, plan) for plan in plans if (cost := cost_of(plan, basis)) is not None]
        for gpu in gpus if costs else ():
            rates = Rates(scenario, gpu)
            price = (rates.node_price if basis == "owned" else rates.gpu_hour) or 0
            target, rival = min((cost, plan.gpu) for cost, plan in costs if plan.gpu != gpu)
            ties = []
            for cost, plan in costs:
                if plan.gpu == gpu:
                    lives = sum(m.owned_nodes for m in plan.months) / scenario.purchase.life_months
                    slope = lives if basis == "owned" else cost / price
                    ties.append(price + (target - cost) / slope)
            found.append(Flip(basis, gpu, rival, price, max(ties) if max(ties) > 0 else None))
    return found
