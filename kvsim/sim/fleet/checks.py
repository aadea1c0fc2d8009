"""What is wrong with a fleet and its changes, or worth a note, before anything runs."""

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fleet import MAX_REPEATS, Change, Rollout
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.fleet.revisions import Revisions, shutdown_times_s
from kvsim.sim.fleet.rollout import check_rollout
from kvsim.traces.trace import Trace

_KUBERNETES_GRACE_S = 30


def check_changes(scenario: Scenario, revisions: Revisions) -> None:
    """Each rollout's engine is tried over the one before it, in the order of their first times."""
    current = previous = revisions.first
    for index, change in sorted(enumerate(scenario.changes), key=lambda each: each[1].at_s):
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
        if named is not None and (named.replica or 0) >= (most := most_replicas(scenario)):
            cause = f"there is no replica {named.replica}: there are {most}, counted from 0"
            raise InputError(cause, key=f"{key}.{change.kind}.replica")


def most_replicas(scenario: Scenario) -> int:
    fleet = scenario.fleet
    scaled = [change.scale.replicas for change in scenario.changes if change.scale is not None]
    return max(fleet.replicas, *scaled, fleet.autoscale.max_replicas if fleet.autoscale else 0)


def check_against(scenario: Scenario, trace: Trace) -> None:
    _check_names(scenario.fleet.warm, trace, "fleet.warm")
    for index, change in enumerate(scenario.changes):
        _check_names(change.prompt or change.rotate_salt, trace, f"changes.{index}.{change.kind}")
        check_repeats(change, trace.requests[-1].arrival_ps, f"changes.{index}")
    if scenario.fleet.router == "recorded":
        _check_recorded(trace, most_replicas(scenario))


def check_repeats(change: Change, until_ps: int, key: str) -> None:
    if change.until_s is not None:
        until_ps = min(until_ps, from_s(change.until_s))
    if change.every_s is None or change.times is not None:
        return
    if (until_ps - from_s(change.at_s)) // from_s(change.every_s) >= MAX_REPEATS:
        cause = f"repeats over {MAX_REPEATS:,} times by {until_ps / PS_PER_S:,g} s"
        raise InputError(cause, key=f"{key}.every_s")


def grace_notes(scenario: Scenario) -> list[str]:
    rollouts = [change.rollout for change in scenario.changes if change.rollout is not None]
    if scenario.fleet.autoscale or any(change.scale for change in scenario.changes):
        rollouts.append(Rollout())
    times = [shutdown_times_s(scenario.fleet, rollout) for rollout in rollouts]
    needed_s = max((hook + drain for hook, drain, grace in times if grace is None), default=0)
    if needed_s <= _KUBERNETES_GRACE_S:
        return []
    return [
        f"A drain of {needed_s:g} s assumes a grace period as long; Kubernetes' default of"
        f" {_KUBERNETES_GRACE_S} s would cut it short (grace_s)."
    ]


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
