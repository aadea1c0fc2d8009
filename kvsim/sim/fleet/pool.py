"""Replicas behind one router, and what changes them: a whole fleet, or half of one."""

from collections.abc import Callable
from itertools import count
from random import Random

import simpy

from kvsim.scenario.fleet import Change, Fleet, Rollout
from kvsim.scenario.streams import stream
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.autoscaler import Autoscaler
from kvsim.sim.fleet.controller import Controller
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.occurrence import AUTOSCALER, Occurrence
from kvsim.sim.fleet.pods import Pod, Pods, Revision
from kvsim.sim.fleet.revisions import Revisions, shutdown
from kvsim.sim.fleet.rollout import Rollouts
from kvsim.sim.fleet.routers import make_router


class Pool:
    """It adds to `occurrences` and `notes`, which are the fleet's."""

    def __init__(
        self,
        env: simpy.Environment,
        agenda: Agenda,
        settings: Fleet,
        revisions: Revisions,
        pods: Pods,
        seed: int,
        occurrences: list[Occurrence],
        notes: list[str],
    ) -> None:
        self.settings = settings
        self.revisions = revisions
        self.pods = pods
        deployment = revisions.first.deployment
        self.ingress = Ingress(
            # The same seed each time: a hash does not change when its router restarts.
            lambda: make_router(settings, deployment, agenda, stream(seed, "router")),
            from_s(settings.slow_start_s),
            stream(seed, "traffic split"),
        )
        self._env = env
        self._occurrences = occurrences
        self._notes = notes
        self._generations = count(1)

    def start(self, from_ps: int, has_traffic: Callable[[], bool]) -> None:
        env, settings, first = self._env, self.settings, self.revisions.first
        self._controller = controller = Controller(
            env, self.pods, self.ingress, first, settings.replicas, shutdown(settings, Rollout())
        )
        self._rollouts = Rollouts(env, controller, self.ingress, settings, first)
        if settings.autoscale is not None:
            autoscaler = Autoscaler(settings.autoscale, controller, self.ingress)
            env.process(autoscaler.run(env, from_ps, has_traffic, self._autoscale))

    def apply(self, change: Change, index: int, victims: Random) -> None:
        now_ps, rollouts = self.pods.now_ps, self._rollouts
        moves_pods = change.rollout or change.rollback or change.crash or change.scale
        self._record(index, change.kind, settles=moves_pods is not None)
        if change.rollout is not None:
            key, generation = f"changes.{index}.rollout", next(self._generations)
            revision = self.revisions.after(rollouts.target, change.rollout, generation, key)
            rollouts.roll_out(revision, change.rollout)
        elif change.rollback is not None:
            rollouts.roll_back()
        elif change.scale is not None:
            self._controller.replicas = change.scale.replicas
        elif change.crash is not None:
            serving = self._serving(change.crash.replica, change)
            for pod, revision in victims.sample(serving, min(change.crash.replicas, len(serving))):
                self.ingress.crashed.add(pod.replica)
                self.pods.crash(pod, revision, change.crash)
        elif change.router_restart is not None:
            self.ingress.restart_routers(now_ps)
        elif change.flush is not None:
            for pod, _ in self._serving(change.flush.replica, change):
                pod.replica.flush(now_ps)
                for rank in pod.replica.ranks() if change.flush.tiers else ():
                    rank.empty_tiers()

    def last_notes(self) -> list[str]:
        first = self.revisions.first.deployment
        notes = []
        for each in self.revisions.later():
            basis = f"its step times are {each.timing.basis}"
            notes.append(f"A rollout deploys {each.description}; {basis}.")
            notes += [f"After a rollout: {note}" for note in each.notes if note not in first.notes]
        if stalled := self._controller.unsettled:
            waiting = sum(each.pending for each in self._controller.revisions)
            notes.append(
                f"The {stalled[0].kind} at {stalled[0].start_ps / PS_PER_S:,g} s stalled: no GPUs"
                f" are free for {waiting:,} of its replicas (fleet.spare_gpus)."
            )
        return notes + self.ingress.notes()

    def _autoscale(self, replicas: int) -> None:
        self._record(AUTOSCALER, "scale", settles=True)
        self._controller.replicas = replicas

    def _record(self, index: int, kind: str, settles: bool) -> None:
        now_ps = self.pods.now_ps
        self._occurrences.append(Occurrence(index, kind, now_ps, NEVER if settles else now_ps))
        if settles:
            self._controller.unsettled.append(self._occurrences[-1])
            self._controller.wake()

    def _serving(self, seat: int | None, change: Change) -> list[tuple[Pod, Revision]]:
        found = [
            each for each in self._controller.serving() if seat in (None, each[0].replica.ordinal)
        ]
        if not found:
            when = f"at {change.at_s:,g} s" if change.every_s is None else "that recurs"
            what = "no replica" if seat is None else f"replica {seat} not"
            self._notes.append(f"The {change.kind} {when} found {what} serving, and did nothing.")
        return found
