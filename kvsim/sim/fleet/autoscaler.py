"""The Kubernetes Horizontal Pod Autoscaler, on per-pod metrics of the engines."""

from collections import deque
from collections.abc import Callable
from math import ceil

import simpy

from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Autoscale
from kvsim.scenario.units import from_s
from kvsim.sim.fleet.controller import Controller
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.pods import Process

MAX_DECISIONS = 1_000_000
_DIGITS = 9  # so that 4 x 6 / 4.8 is 5, and not a little more


def recommend(
    current: int, ratio: float, ready: int, starting: int, pending: int, tolerance: float
) -> int:
    """The replicas that one metric asks for. `ratio` is its mean over its target.

    Pods without a metric count so as to damp the move: as idle on the way up and, if they have
    started, as on target on the way down.
    """
    pods, load = ready, ratio * ready
    if ratio > 1:
        pods += starting + pending
    elif ratio < 1:
        pods, load = pods + starting, load + starting
    damped, wanted = load / pods, ceil(round(load, _DIGITS))
    if round(abs(damped - 1), _DIGITS) <= tolerance or (damped > 1) != (ratio > 1):
        return current
    if pods > ready and (wanted > current) != (ratio > 1):
        return current
    return wanted


class Extreme:
    """The largest of the values that were added within a window."""

    def __init__(self, window_ps: int) -> None:
        self._window_ps = window_ps
        self._values: deque[tuple[int, int]] = deque()

    def add(self, value: int, now_ps: int) -> int:
        values = self._values
        while values and values[0][0] <= now_ps - self._window_ps:
            values.popleft()
        while values and values[-1][1] <= value:
            values.pop()
        values.append((now_ps, value))
        return values[0][1]


class Autoscaler:
    def __init__(self, settings: Autoscale, controller: Controller, ingress: Ingress) -> None:
        self._settings = settings
        self._controller = controller
        self._ingress = ingress
        self._sent = 0
        self._highest = Extreme(from_s(settings.down_window_s))
        self._lowest = Extreme(from_s(settings.scale_up.window_s if settings.scale_up else 0))
        self._moves: deque[tuple[int, int]] = deque()  # time, and the replicas added

    def run(
        self,
        env: simpy.Environment,
        from_ps: int,
        has_traffic: Callable[[], bool],
        scale: Callable[[int], None],
    ) -> Process:
        yield env.timeout(from_ps)
        self._stabilise(self._controller.replicas, from_ps)
        for _ in range(MAX_DECISIONS):
            yield env.timeout(from_s(self._settings.period_s))
            if not has_traffic():
                return
            if (replicas := self._decide(int(env.now))) != self._controller.replicas:
                scale(replicas)
        cause = f"makes over {MAX_DECISIONS:,} decisions in this run"
        raise InputError(cause, key="fleet.autoscale.period_s")

    def _decide(self, now_ps: int) -> int:
        settings, current = self._settings, self._controller.replicas
        wanted = self._recommend(now_ps)
        if current == 0:  # which turns an autoscaler off
            return 0
        replicas = current
        if wanted is not None and settings.min_replicas <= current <= settings.max_replicas:
            replicas = min(self._stabilise(wanted, now_ps), self._most(now_ps))
        replicas = max(settings.min_replicas, min(settings.max_replicas, replicas))
        if replicas != current:
            self._moves.append((now_ps, replicas - current))
        return replicas

    def _recommend(self, now_ps: int) -> int | None:
        controller, settings = self._controller, self._settings
        sent, self._sent = self._ingress.sent - self._sent, self._ingress.sent
        pods = [pod for pod, _ in controller.serving()]
        if not pods:
            return None
        totals = {"waiting": 0.0, "running": 0.0, "kv_usage": 0.0}
        for pod in pods:
            pod.replica.advance(now_ps)
            gauges = pod.replica.gauges()
            totals["waiting"] += gauges.waiting
            totals["running"] += gauges.running
            totals["kv_usage"] += gauges.held_tokens / pod.deployment.settings.kv_tokens
        totals["requests_per_s"] = sent / settings.period_s
        shown = [each for each in controller.revisions if each not in controller.hidden]
        starting = sum(len(each.pods) for each in shown) - len(pods)
        pending = sum(each.pending for each in shown)
        ratios = [
            total / len(pods) / target
            for name, total in totals.items()
            if (target := getattr(settings.target, name)) is not None
        ]
        return max(
            recommend(controller.replicas, ratio, len(pods), starting, pending, settings.tolerance)
            for ratio in ratios
        )

    def _stabilise(self, wanted: int, now_ps: int) -> int:
        highest = self._highest.add(wanted, now_ps)
        if self._settings.scale_up is None:
            return highest
        return min(highest, max(self._controller.replicas, -self._lowest.add(-wanted, now_ps)))

    def _most(self, now_ps: int) -> int:
        """An HPA with no `behavior` has an older rule."""
        policy, current = self._settings.scale_up, self._controller.replicas
        if policy is None:
            return max(2 * current, 4)
        while self._moves and self._moves[0][0] <= now_ps - from_s(policy.period_s):
            self._moves.popleft()
        before = current - sum(added for _, added in self._moves)
        return max(current, before + policy.pods, ceil(before * (100 + policy.percent) / 100))
