"""A load with caching on and off, in one form whether simulated, billed or measured."""

from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

from msgspec.structs import replace

from kvsim.scenario.types import Scenario, Vllm
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.result import Result
from kvsim.sim.results.tally import Tally


class Arm(NamedTuple):
    """`attempts` and `costs` are in the order of the load's requests."""

    attempts: list[Attempt]
    overloaded: bool = False
    timed: bool = True
    has_hits: bool = True
    costs: Sequence[float] = ()
    fleet_cost: float | None = None

    def cost(self, places: Sequence[int]) -> float:
        return fsum(self.costs[each] for each in places)

    def tally(self, places: Sequence[int]) -> Tally:
        return Tally([self.attempts[each] for each in places])


class Arms(NamedTuple):
    on: Arm | None
    off: Arm | None


def with_caching(scenario: Scenario, on: bool) -> Scenario:
    """By the engine's own flag, which leaves KV capacity and step times as they are."""
    engine = scenario.engine
    name, value = (
        ("enable_prefix_caching", on)
        if isinstance(engine, Vllm)
        else ("disable_radix_cache", not on)
    )
    return replace(scenario, engine=replace(engine, flags=replace(engine.flags, **{name: value})))


def arm_of(result: Result) -> Arm:
    cost = result.summary.cost
    return Arm(
        result.in_trace_order(), result.summary.overloaded, fleet_cost=cost.total if cost else None
    )
