"""The lives of pods become a scenario's changes. Metrics show when, but not why."""

from math import ceil

from kvsim.scenario.fleet import Change, Crash, Rollout, Scale
from kvsim.traces.metrics.types import Life, Metrics

_QUIET_S = 1800  # parts one event from the next, unless the replicas are replaced before


def first_replicas(metrics: Metrics) -> int:
    return max(1, sum(life.ready_s is None for life in metrics.lives))


def deploys(metrics: Metrics, startup_s: float) -> list[Change]:
    """Replacing every replica is a rollout. Otherwise a stop that a start follows is a crash, and
    any other stop or start is scaling. `startup_s` stands in where the metrics show none."""
    lives = metrics.lives
    starts = sorted(life.ready_s for life in lives if life.ready_s is not None)
    stops = sorted(life.stopped_s for life in lives if life.stopped_s is not None)
    changes: list[Change] = []
    replicas = first_replicas(metrics)
    while starts or stops:
        if _is_rollout(lives, starts[:replicas], stops[:replicas], replicas):
            changes.append(_rollout(starts[:replicas], stops[:replicas], metrics.step_s, startup_s))
            del starts[:replicas], stops[:replicas]
        elif starts and stops and 0 <= starts[0] - stops[0] <= 2 * (startup_s + metrics.step_s):
            down_s = max(0, starts.pop(0) - stops[0] - startup_s)
            changes.append(Change(stops.pop(0), crash=Crash(detect_s=0, down_s=down_s)))
        else:
            grows = bool(starts) and (not stops or starts[0] < stops[0])
            events = starts if grows else stops
            at_s, count = events[0], events.count(events[0])
            del events[:count]
            replicas = max(0, replicas + (count if grows else -count))
            earliest_s = changes[-1].at_s if changes else 0
            at_s = max(earliest_s, at_s - startup_s * grows)
            changes.append(Change(at_s, scale=Scale(replicas)))
    return changes


def _is_rollout(lives: list[Life], starts: list[float], stops: list[float], replicas: int) -> bool:
    if not replicas or len(starts) < replicas or len(stops) < replicas:
        return False
    times = sorted(starts + stops)
    if any(times[n + 1] - times[n] > _QUIET_S for n in range(len(times) - 1)):
        return False
    ends = [
        life.stopped_s
        for life in lives
        if (life.ready_s or 0) < times[0] and (life.stopped_s or times[0]) >= times[0]
    ]
    return None not in ends and sorted(filter(None, ends)) == stops


def _rollout(starts: list[float], stops: list[float], step_s: float, startup_s: float) -> Change:
    """Kubernetes starts surge and unavailable replicas together, in waves."""
    replicas = len(starts)
    unavailable = sum(each < starts[0] for each in stops)
    waited_s = starts[0] - stops[0] if unavailable else startup_s
    wave = max(
        1, unavailable, sum(each - starts[0] <= min(step_s, waited_s / 2) for each in starts)
    )
    waves = ceil(replicas / wave)
    if unavailable:
        startup_s = (starts[-1] - stops[0]) / waves
    elif waves > 1:
        startup_s = (starts[-1] - starts[0]) / (waves - 1)
    at_s = stops[0] if unavailable else max(0, starts[0] - startup_s)
    plan = Rollout(
        max_surge=wave - unavailable, max_unavailable=unavailable, startup_s=round(startup_s, 1)
    )
    return Change(round(at_s, 1), rollout=plan)
