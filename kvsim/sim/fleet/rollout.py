"""The ways to replace a fleet's pods, as Kubernetes and Argo Rollouts have them."""

import re
from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor

import simpy

from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Fleet, Rollout
from kvsim.scenario.units import from_s
from kvsim.sim.fleet.controller import Controller, Goal, Plan
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.pods import Process, Revision
from kvsim.sim.fleet.revisions import shutdown

_AMOUNT = re.compile(r"\s*(\d{1,9})\s*(%?)\s*")


def check_rollout(rollout: Rollout, key: str) -> None:
    amounts = {"max_surge": rollout.max_surge, "max_unavailable": rollout.max_unavailable}
    for name, amount in amounts.items():
        if not _AMOUNT.fullmatch(str(amount)):
            cause = f"expected a count or a percentage such as 25%, not '{amount}'"
            raise InputError(cause, key=f"{key}.{name}")
    if not any(count_of(amount, 1) for amount in amounts.values()):
        raise InputError("max_surge and max_unavailable cannot both be 0", key=key)
    for index, step in enumerate(rollout.steps):
        if not _AMOUNT.fullmatch(str(step.weight)) or _percent(step.weight) > 100:
            cause = f"expected a whole percentage up to 100, not '{step.weight}'"
            raise InputError(cause, key=f"{key}.steps.{index}.weight")


def limits(rollout: Rollout, replicas: int) -> tuple[int, int]:
    """The surge rounds up and the unavailable down, but one of them allows a pod."""
    surge = ceil(count_of(rollout.max_surge, replicas))
    unavailable = floor(count_of(rollout.max_unavailable, replicas))
    return surge, unavailable if surge else max(1, unavailable)


def canary_sizes(replicas: int, percent: int, may_surge: bool) -> tuple[int, int]:
    """The canary and stable pods whose ratio is nearest to a weight. Ties round up."""
    exact = Fraction(replicas * percent, 100)
    up, down = ceil(exact), floor(exact)
    may_empty = percent in (0, 100) or replicas == 0 or (replicas == 1 and not may_surge)
    if may_empty:
        canary = floor(exact + Fraction(1, 2))
        return canary, replicas - canary
    options = []
    for total in (replicas, replicas + 1) if may_surge else (replicas,):
        tied = total * percent % 100 == 50
        options += [(size, total) for size in ((up,) if tied else (up, down)) if 0 < size < total]
    options = options or [(down, replicas)]
    canary, total = min(options, key=lambda each: abs(Fraction(100 * each[0], each[1]) - percent))
    return canary, total - canary


def count_of(amount: int | str, replicas: int) -> Fraction:
    return Fraction(_percent(amount) * (replicas if "%" in str(amount) else 100), 100)


def _percent(amount: int | str) -> int:
    return int(str(amount).replace("%", ""))


def _share(replicas: int, percent: int) -> int:
    return ceil(Fraction(replicas * percent, 100))


class Rollouts:
    """One rollout runs at a time. One that is overtaken stops where it is, and its pods are old."""

    def __init__(
        self,
        env: simpy.Environment,
        controller: Controller,
        ingress: Ingress,
        fleet: Fleet,
        first: Revision,
    ) -> None:
        self.target = first
        self._stable = first  # the last that had all the traffic
        self._previous = first  # where a rollback leads once the target is stable
        self._rollout = Rollout()
        self._story: Process | None = None
        self._env = env
        self._controller = controller
        self._ingress = ingress
        self._fleet = fleet

    def roll_out(self, revision: Revision, rollout: Rollout) -> None:
        self.target, self._rollout = revision, rollout
        stories: dict[str, Callable[[], Process]] = {
            "rolling": self._rolling,
            "recreate": self._recreate,
            "canary": self._canary,
            "traffic-canary": self._traffic_canary,
            "blue-green": lambda: self._blue_green(from_s(rollout.promote_after_s)),
        }
        self._begin(stories[rollout.strategy]())

    def roll_back(self) -> None:
        """By the last rollout's strategy, without its steps. Old pods that remain are kept."""
        if self.target is self._stable:
            self.target = self._previous
        else:
            self._previous, self.target = self.target, self._stable
        if self._rollout.strategy in ("blue-green", "traffic-canary"):
            self._begin(self._blue_green(0))
        else:
            self._begin(
                self._recreate() if self._rollout.strategy == "recreate" else self._rolling()
            )

    def _begin(self, story: Process) -> None:
        self._story = story
        self._controller.rolling = True
        self._controller.shutdown = shutdown(self._fleet, self._rollout)
        self._tell(story)

    def _tell(self, story: Process) -> None:
        """Unlike a SimPy process, it takes its first step at once and can be dropped at any."""
        if story is not self._story:
            return
        if (event := next(story, None)) is not None:
            event.callbacks.append(lambda _: self._tell(story))
        else:
            self._controller.rolling = False
            self._controller.shutdown = shutdown(self._fleet, Rollout())
            self._controller.wake()

    def _rolling(self) -> Process:
        self._join()
        yield self._controller.aim(self._within_limits(100))
        self._promote()
        yield self._controller.aim(self._alone)

    def _recreate(self) -> Process:
        self._join()
        yield self._controller.aim(lambda _: Goal({}, 0))
        self._promote()
        yield self._controller.aim(self._alone)

    def _canary(self) -> Process:
        self._join()
        for step in self._rollout.steps:
            yield self._controller.aim(self._within_limits(_percent(step.weight)))
            yield self._env.timeout(from_s(step.pause_s))
        if self._rollout.promote:
            yield from self._rolling()

    def _traffic_canary(self) -> Process:
        """The canary grows first, and then the traffic moves."""
        controller = self._controller
        self._join()
        controller.canary = self.target
        steps = [(_percent(step.weight), from_s(step.pause_s)) for step in self._rollout.steps]
        for percent, pause_ps in steps + [(100, 0)] * self._rollout.promote:
            yield controller.aim(self._beside_stable(controller.canary_percent, percent))
            controller.canary_percent = percent
            yield controller.aim(self._beside_stable(percent, percent))
            yield self._env.timeout(pause_ps)
        if self._rollout.promote:
            self._ingress.promote_canary()
            yield from self._switch()

    def _blue_green(self, wait_ps: int) -> Process:
        controller, stable, target = self._controller, self._stable, self.target
        if target is not stable:
            self._end_split()
            controller.hidden.add(target)
            yield controller.aim(lambda n: Goal({stable: n, target: n}, n))
            yield self._env.timeout(wait_ps)
        elif stable.available < controller.replicas:  # it cannot take all the traffic yet
            left = list(controller.revisions)
            yield controller.aim(lambda n: Goal({r: len(r.pods) for r in left} | {stable: n}, 0))
        yield from self._switch()

    def _switch(self) -> Process:
        """All traffic moves at once. The old pods stay a while, warm, in case of a rollback."""
        controller, target = self._controller, self.target
        self._promote()
        self._end_split()
        old = [each for each in controller.revisions if each is not target]
        controller.hidden = set(old)
        controller.aim(lambda n: Goal({target: n} | {each: each.size for each in old}, 0))
        yield self._env.timeout(from_s(self._rollout.scale_down_delay_s))
        yield controller.aim(self._alone)

    def _join(self) -> None:
        """The target's pods go behind the main router."""
        self._end_split()
        self._controller.hidden.discard(self.target)

    def _end_split(self) -> None:
        self._controller.canary, self._controller.canary_percent = None, 0

    def _promote(self) -> None:
        if self.target is not self._stable:
            self._previous, self._stable = self._stable, self.target

    def _alone(self, replicas: int) -> Goal:
        return Goal({self.target: replicas}, 0)

    def _within_limits(self, percent: int) -> Plan:
        def plan(replicas: int) -> Goal:
            surge, unavailable = limits(self._rollout, replicas)
            canary, stable = canary_sizes(replicas, percent, surge > 0)
            sizes = {self._stable: stable} if stable else {}
            sizes[self.target] = canary
            pause_ps = from_s(self._rollout.pause_s)
            return Goal(sizes, replicas - unavailable, replicas + surge, pause_ps)

        return plan

    def _beside_stable(self, percent_now: int, percent_next: int) -> Plan:
        """Each side has the pods for the larger of its two shares."""
        least, most = sorted((percent_now, percent_next))

        def plan(replicas: int) -> Goal:
            stable = _share(replicas, 100 - least * self._rollout.dynamic_stable_scale)
            return Goal({self._stable: stable, self.target: _share(replicas, most)}, stable)

        return plan
