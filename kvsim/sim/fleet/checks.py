"""What is wrong with a fleet and its changes, or worth a note, before anything runs."""

from kvsim.scenario.disaggregation import DECODE, PREFILL
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fleet import MAX_REPEATS, Change, Fleet, Rollout
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.fleet.revisions import Revisions, shutdown_times_s
from kvsim.sim.fleet.rollout import check_rollout
from kvsim.traces.trace import Trace

_KUBERNETES_GRACE_S = 30


def pools_of(scenario: Scenario) -> dict[str, tuple[Fleet, str]]:
    """Each pool's settings and their key, by its name. An ordinary fleet's has none."""
    if scenario.disaggregation is None:
        return {"": (scenario.fleet, "fleet")}
    prefill = scenario.disaggregation.prefill, "disaggregation.prefill"
    return {DECODE: (scenario.fleet, "fleet"), PREFILL: prefill}


def check_pools(scenario: Scenario) -> None:
    for index, change in enumerate(scenario.changes):
        key = f"changes.{index}.pool"
        if change.pool and scenario.disaggregation is None:
            raise InputError("needs a 'disaggregation' section", key=key)
        if change.pool and (change.prompt or change.rotate_salt):
            raise InputError(f"a {change.kind} change is not of one pool", key=key)
        seated = change.flush is not None and change.flush.replica is not None
        if scenario.disaggregation and not change.pool and (change.crash or change.scale or seated):
            raise InputError(f"is needed for this {change.kind}: prefill or decode", key=key)


def check_changes(scenario: Scenario, revisions: Revisions, pool: str) -> None:
    """Each rollout's engine is tried over the one before it, in the order of their first times."""
    current = previous = revisions.first
    for index, change in sorted(_changes_of(scenario, pool), key=lambda each: each[1].at_s):
        key = f"changes.{index}"
        if change.rollout is not None:
            check_rollout(change.rollout, f"{key}.rollout")
            previous = current
            current = revisions.after(current, change.rollout, 1, f"{key}.rollout")
        elif change.rollback is not None:
            if current is previous:
                raise InputError("no rollout comes before this rollback", key=key)
            current, previous = previous, current
        named = change.flush or change.crash
        if named is not None and (named.replica or 0) >= (most := most_replicas(scenario, pool)):
            cause = f"there is no replica {named.replica}: there are {most}, counted from 0"
            raise InputError(cause, key=f"{key}.{change.kind}.replica")


def most_replicas(scenario: Scenario, pool: str) -> int:
    fleet, _ = pools_of(scenario)[pool]
    scaled = [change.scale.replicas for _, change in _changes_of(scenario, pool) if change.scale]
    return max(fleet.replicas, *scaled, fleet.autoscale.max_replicas if fleet.autoscale else 0)


def check_against(scenario: Scenario, trace: Trace) -> None:
    for pool, (fleet, key) in pools_of(scenario).items():
        _check_names(fleet.warm, trace, f"{key}.warm")
        if fleet.router == "recorded":
            _check_recorded(trace, most_replicas(scenario, pool))
    for index, change in enumerate(scenario.changes):
        _check_names(change.prompt or change.rotate_salt, trace, f"changes.{index}.{change.kind}")
        check_repeats(change, trace.requests[-1].arrival_ps, f"changes.{index}")


def check_repeats(change: Change, until_ps: int, key: str) -> None:
    if change.until_s is not None:
        until_ps = min(until_ps, from_s(change.until_s))
    if change.every_s is None or change.times is not None:
        return
    if (until_ps - from_s(change.at_s)) // from_s(change.every_s) >= MAX_REPEATS:
        cause = f"repeats over {MAX_REPEATS:,} times by {until_ps / PS_PER_S:,g} s"
        raise InputError(cause, key=f"{key}.every_s")


def grace_notes(scenario: Scenario) -> list[str]:
    times = []
    for pool, (fleet, _) in pools_of(scenario).items():
        changes = [change for _, change in _changes_of(scenario, pool)]
        rollouts = [change.rollout for change in changes if change.rollout is not None]
        if fleet.autoscale or any(change.scale for change in changes):
            rollouts.append(Rollout())
        times += [shutdown_times_s(fleet, rollout) for rollout in rollouts]
    needed_s = max((hook + drain for hook, drain, grace in times if grace is None), default=0)
    if needed_s <= _KUBERNETES_GRACE_S:
        return []
    return [
        f"A drain of {needed_s:g} s assumes a grace period as long; Kubernetes' default of"
        f" {_KUBERNETES_GRACE_S} s would cut it short (grace_s)."
    ]


def _changes_of(scenario: Scenario, pool: str) -> list[tuple[int, Change]]:
    return [each for each in enumerate(scenario.changes) if each[1].pool in (None, pool)]


def _check_names(section: object, trace: Trace, key: str) -> None:
    for field, names in (("tenant", trace.tenants), ("task", trace.tasks)):
        name = getattr(section, field, None)
        if name is not None and name not in names[1:]:
            hint = nearest(name, names[1:21]) if names[1:] else f"its rows have no '{field}'"
            raise InputError(f"'{name}' is not in the trace; {hint}", key=f"{key}.{field}")


def _check_recorded(trace: Trace, replicas: int) -> None:
    for request in trace.requests:
        if request.replica < 0:
            cause = f"request {request.index} of the trace has no 'replica' field"
            raise InputError(cause, key="fleet.router")
        if request.replica >= replicas:
            cause = f"request {request.index} names replica {request.replica}, counted from 0"
            raise InputError(f"{cause}, but there are {replicas}", key="fleet.replicas")
