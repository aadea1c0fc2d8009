"""The loop that moves pods towards a goal, as the Kubernetes Deployment controller does."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import simpy

from kvsim.scenario.units import NEVER, PS_PER_NS
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.occurrence import Occurrence
from kvsim.sim.fleet.pods import Pod, Pods, Revision, Shutdown


class Goal(NamedTuple):
    sizes: dict[Revision, int]  # the others go
    floor: int  # of available pods behind the main router
    ceiling: int = NEVER  # of pods, less those that terminate
    pause_ps: int = 0  # after a pod becomes available


Plan = Callable[[int], Goal]
"""The goal for each number of replicas, since that can change in the middle of a rollout."""


class Controller:
    """Whoever changes its attributes calls `wake`. It acts once on all that an instant brings."""

    def __init__(
        self,
        env: simpy.Environment,
        pods: Pods,
        ingress: Ingress,
        first: Revision,
        replicas: int,
        shutdown: Shutdown,
    ) -> None:
        self.replicas = replicas
        self.shutdown = shutdown
        self.revisions = [first]  # oldest first
        self.hidden: set[Revision] = set()  # they get no traffic
        self.canary: Revision | None = None  # it has a router of its own, and `canary_percent`
        self.canary_percent = 0
        self.rolling = False  # a rollout has steps left
        self.unsettled: list[Occurrence] = []
        self._env = env
        self._pods = pods
        self._ingress = ingress
        self._plan: Plan = lambda replicas: Goal({first: replicas}, 0)
        self._reached: simpy.Event | None = None
        self._woken = False
        self._routed: list[Pod] = []
        pods.on_change = self.wake
        pods.begin_with(first, replicas)
        self._publish()

    def aim(self, plan: Plan) -> simpy.Event:
        """The event comes when the goal's pods are available and all others are deleted.

        It never comes if another plan is set first.
        """
        self._plan = plan
        self._reached = self._env.event()
        self.wake()
        return self._reached

    def wake(self, _: object = None) -> None:
        if not self._woken:
            self._woken = True
            self._env.timeout(0).callbacks.append(self._reconcile)

    def serving(self) -> list[tuple[Pod, Revision]]:
        """The pods that are in routing, and have not crashed."""
        return [
            (pod, revision)
            for revision in self.revisions
            if revision not in self.hidden
            for pod in revision.pods
            if pod.ready and pod.routed_ps != NEVER and pod.killed_ps == NEVER
        ]

    def _reconcile(self, _: object) -> None:
        self._woken = False
        goal, pods = self._plan(self.replicas), self._pods
        self.revisions += [each for each in goal.sizes if each not in self.revisions]
        main = [each for each in self.revisions if self._is_main(each)]
        for revision in self.revisions:
            most = self.replicas if revision in main else goal.sizes.get(revision, 0)
            self._shrink(revision, revision.size - most, NEVER, last_seats_first=True)
        pause_ps = pods.available_ps + goal.pause_ps - pods.now_ps
        if pause_ps > 0 and any(each.available for each in goal.sizes):
            self._env.timeout(pause_ps).callbacks.append(self.wake)
        else:
            self._retire(main, goal)
            self._grow(goal)
        for revision in self.revisions:
            pods.schedule(revision)
        self.revisions = [each for each in self.revisions if each.size or each in goal.sizes]
        self.hidden.intersection_update(self.revisions)
        self._publish()
        reached = all(r.size == r.available == goal.sizes.get(r, 0) for r in self.revisions)
        self._report(reached and (bool(goal.sizes) or not pods.terminating))

    def _is_main(self, revision: Revision) -> bool:
        return revision is not self.canary and revision not in self.hidden

    def _retire(self, main: list[Revision], goal: Goal) -> None:
        """Delete what is in excess, as far as the floor allows."""
        for revision in sorted(main, key=goal.sizes.__contains__):
            spare = sum(each.available for each in main) - goal.floor
            # Old pods that are not available count too: they may be about to be.
            old = sum(r.size - max(r.available, min(r.size, goal.sizes.get(r, 0))) for r in main)
            excess = revision.size - goal.sizes.get(revision, 0)
            self._shrink(revision, min(excess, spare + old), spare, last_seats_first=False)

    def _shrink(self, revision: Revision, count: int, spare: int, last_seats_first: bool) -> None:
        """Kubernetes takes pods without GPUs, then unready ones, then those ready for least time.

        It compares those times by their powers of two. Seats stand in for its random ties.
        """
        if count <= 0:
            return
        pending = min(count, revision.pending)
        revision.pending -= pending
        now_ps = self._pods.now_ps

        def order(pod: Pod) -> tuple[bool, int, int]:
            age = ((now_ps - pod.ready_ps) // PS_PER_NS).bit_length() if pod.ready else -1
            return pod.available, age, pod.replica.ordinal * (-1 if last_seats_first else 1)

        for pod in sorted(revision.pods, key=order)[: count - pending]:
            spare -= pod.available
            if pod.available and spare < 0:
                return
            self._pods.delete(pod, revision, self.shutdown)

    def _grow(self, goal: Goal) -> None:
        room = goal.ceiling - sum(each.size for each in self.revisions)
        for revision, size in goal.sizes.items():
            more = max(0, min(room, size - revision.size))
            revision.pending += more
            room -= more

    def _publish(self) -> None:
        shown = [each for each in self.revisions if each not in self.hidden]
        routed = [pod for each in shown for pod in each.pods if pod.ready]
        routed.sort(key=lambda pod: pod.replica.number)
        self._seat(routed)
        apart = {} if self.canary is None else self.canary.pods
        self._ingress.route(
            [pod.replica for pod in routed if pod not in apart],
            [pod.replica for pod in routed if pod in apart],
            self.canary_percent / 100,
            self._pods.now_ps,
        )

    def _seat(self, routed: list[Pod]) -> None:
        """A pod that enters routing takes the lowest free seat. One that surged moves down."""
        before = set(self._routed)
        taken = {pod.replica.ordinal for pod in routed if pod in before}
        free = (seat for seat in count() if seat not in taken)
        for pod in routed:
            if pod not in before:
                pod.replica.ordinal = next(free)
                if pod.routed_ps == NEVER:
                    self._pods.first_routed(pod)
        for pod in routed:
            if pod.replica.ordinal >= self.replicas and (seat := next(free)) < self.replicas:
                pod.replica.ordinal = seat
        self._routed = routed

    def _report(self, reached: bool) -> None:
        if not reached:
            return
        if self._reached is not None:
            self._reached.succeed()
            self._reached = None
            self.wake()
        elif not self._pods.terminating and not any(p.killed_ps != NEVER for p in self._routed):
            for each in self.unsettled:
                if not (self.rolling and each.kind in ("rollout", "rollback")):
                    each.end_ps = self._pods.now_ps
            self.unsettled = [each for each in self.unsettled if each.end_ps == NEVER]
