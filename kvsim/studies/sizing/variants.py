"""A scenario at another size, and under the conditions that a fleet may have to survive."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Change, Flush, Rollout, RouterRestart
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.traces.trace import Trace

Condition = Callable[[Scenario, Trace], Scenario | None]
"""None where no replica would be left."""

AS_WRITTEN = "as_written"
_MOMENTS = 40


def sized(scenario: Scenario, replicas: int) -> Scenario:
    return replace(scenario, fleet=replace(scenario.fleet, replicas=replicas))


def with_prefill(scenario: Scenario, replicas: int) -> Scenario:
    if (section := scenario.disaggregation) is None:
        return scenario
    section = replace(section, prefill=replace(section.prefill, replicas=replicas))
    return replace(scenario, disaggregation=section)


def resizes_itself(scenario: Scenario) -> bool:
    pools = [scenario.fleet, scenario.disaggregation and scenario.disaggregation.prefill]
    scaled = any(each.scale for each in scenario.changes)
    return scaled or any(pool and pool.autoscale for pool in pools)


def busy_moment_s(scenario: Scenario, trace: Trace) -> float:
    """The start of the busiest tenth, after caches have filled and with half the traffic left."""
    arrivals = [request.arrival_ps for request in trace.requests]
    first_ps = arrivals[0] + from_s(scenario.warmup_s)
    tenth_ps = max(0, arrivals[-1] - first_ps) // 10
    starts = [first_ps + tenth_ps + 4 * tenth_ps * each // _MOMENTS for each in range(_MOMENTS)]
    busiest = max(
        starts, key=lambda ps: bisect_left(arrivals, ps + tenth_ps) - bisect_left(arrivals, ps)
    )
    return round(busiest / PS_PER_S, 0 if tenth_ps > 10 * PS_PER_S else 3)


def with_rollout(scenario: Scenario, trace: Trace) -> Scenario:
    if any(change.rollout for change in scenario.changes):
        return scenario
    rollout = Change(busy_moment_s(scenario, trace), rollout=Rollout())
    return replace(scenario, changes=(*scenario.changes, rollout))


def _one_down(scenario: Scenario, trace: Trace) -> Scenario | None:
    if resizes_itself(scenario):
        cause = "a fleet that scales would replace it; put a `crash` in `changes` instead"
        raise InputError(cause, "--replica-down")
    if section := scenario.disaggregation:  # one in each pool
        if section.prefill.replicas == 1:
            return None
        scenario = with_prefill(scenario, section.prefill.replicas - 1)
    return sized(scenario, scenario.fleet.replicas - 1) if scenario.fleet.replicas > 1 else None


def _cold(scenario: Scenario, trace: Trace) -> Scenario:
    """A trace starts with short conversations, so its cold start alone would be too kind."""
    at_s = busy_moment_s(scenario, trace)
    losses = Change(at_s, flush=Flush(tiers=True)), Change(at_s, router_restart=RouterRestart())
    return replace(scenario, warmup_s=0, changes=(*scenario.changes, *losses))


CONDITIONS: dict[str, Condition] = {
    AS_WRITTEN: lambda scenario, trace: scenario,
    "replica_down": _one_down,
    "cold": _cold,
    "rollout": with_rollout,
}
