"""The replicas of a fleet over their lives: wait for GPUs, start, serve, drain or crash, stop."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import NamedTuple

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Crash, Fleet, SlowFirst
from kvsim.scenario.types import Sglang, Vllm
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.attempt import ABORTED
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica

Process = Generator[simpy.Event, object, None]

MAX_PODS = 200_000


@dataclass(eq=False)
class Pod:
    """One life of an engine process. Times are NEVER until they happen."""

    replica: Replica
    deployment: Deployment
    generation: int
    created_ps: int  # when it got its GPUs
    pool: str = ""  # in a disaggregated fleet
    ready_ps: int = NEVER
    routed_ps: int = NEVER  # when it first got traffic: later than ready, in a blue-green rollout
    removed_ps: int = NEVER  # out of routing for good
    killed_ps: int = NEVER  # by a crash, or with requests unfinished
    stopped_ps: int = NEVER  # when it gave its GPUs back
    available: bool = False  # ready for long enough to let an old pod go

    @property
    def ready(self) -> bool:
        return self.ready_ps != NEVER and self.removed_ps == NEVER


@dataclass(eq=False)
class Revision:
    """What pods are made from, and those that were: a Kubernetes ReplicaSet."""

    generation: int
    engine: Vllm | Sglang
    deployment: Deployment
    startup_ps: int
    min_ready_ps: int = 0
    pods: dict[Pod, None] = field(default_factory=dict)  # not deleted, oldest first
    pending: int = 0  # pods that wait for GPUs
    available: int = 0

    @property
    def size(self) -> int:
        return len(self.pods) + self.pending


class Shutdown(NamedTuple):
    pre_stop_ps: int
    drain_ps: int


class Pods:
    def __init__(
        self,
        env: simpy.Environment,
        agenda: Agenda,
        fleet: Fleet,
        gpus_each: int,
        make: Callable[[int, Deployment, str], Replica],
        warm: Callable[[Pod], None],
        pool: str = "",
        beside: "Pods | None" = None,
    ) -> None:
        """Pools that stand beside each other share `all` and `awaited`."""
        self.all: list[Pod] = beside.all if beside else []  # by replica number
        self.terminating = 0
        self.on_change: Callable[[], None] = lambda: None
        self.on_loss: Callable[[Replica, int], None] = lambda replica, now_ps: None
        # Those that must come to have no request left.
        self.awaited: dict[Replica, simpy.Event] = beside.awaited if beside else {}
        self._pool = pool
        self.available_ps = 0  # when a pod last became available
        self._env = env
        self._agenda = agenda
        self._slow_first = fleet.slow_first
        spare = NEVER if fleet.spare_gpus is None else fleet.spare_gpus
        self._free_gpus = fleet.replicas * gpus_each + spare
        self._make = make
        self._warm = warm

    @property
    def now_ps(self) -> int:
        return int(self._env.now)

    def begin_with(self, revision: Revision, count: int) -> None:
        """The pods that were there before the run."""
        for _ in range(count):
            pod = self._create(revision)
            pod.ready_ps = pod.routed_ps = 0
            self._set_available(pod, revision, True)

    def schedule(self, revision: Revision) -> None:
        """Start as many of its pending pods as there are GPUs for."""
        while revision.pending and self._free_gpus >= revision.deployment.gpus:
            revision.pending -= 1
            self._env.process(self._start(self._create(revision), revision))

    def first_routed(self, pod: Pod) -> None:
        pod.routed_ps = self.now_ps
        if self._slow_first is not None:
            self._env.process(self._run_slowly(pod, self._slow_first))

    def delete(self, pod: Pod, revision: Revision, shutdown: Shutdown) -> None:
        serving = pod.ready and pod.killed_ps == NEVER
        del revision.pods[pod]
        self._remove(pod, revision)
        if pod.killed_ps == NEVER:
            self._close(pod)
        if serving:
            self.terminating += 1
            self._env.process(self._terminate(pod, shutdown))
        else:
            pod.replica.cancel_all(self.now_ps, ABORTED)  # its warming
            self._stop(pod)

    def crash(self, pod: Pod, revision: Revision, crash: Crash) -> None:
        pod.killed_ps = self.now_ps
        self._close(pod)
        self._kill(pod.replica)
        self._env.process(self._restart(pod, revision, crash))

    def notice_idle(self) -> bool:
        """Tell those that wait for a replica to empty, and say whether there were any."""
        idle = [replica for replica in self.awaited if not replica.in_flight()]
        for replica in idle:
            self.awaited.pop(replica).succeed()
        return bool(idle)

    def _create(self, revision: Revision) -> Pod:
        if len(self.all) == MAX_PODS:
            raise InputError(f"the run would start over {MAX_PODS:,} replicas", key="changes")
        replica = self._make(len(self.all), revision.deployment, self._pool)
        pod = Pod(replica, revision.deployment, revision.generation, self.now_ps, self._pool)
        self.all.append(pod)
        revision.pods[pod] = None
        self._free_gpus -= pod.deployment.gpus
        return pod

    def _start(self, pod: Pod, revision: Revision) -> Process:
        yield self._env.timeout(revision.startup_ps)
        if pod.removed_ps == NEVER:
            self._warm(pod)
        if pod.replica.in_flight():
            yield self._idle(pod.replica)
        if pod.removed_ps != NEVER:
            return
        pod.ready_ps = self.now_ps
        if revision.min_ready_ps:
            self.on_change()
            yield self._env.timeout(revision.min_ready_ps)
        if pod.ready:
            self.available_ps = self.now_ps
            self._set_available(pod, revision, True)
            self.on_change()

    def _run_slowly(self, pod: Pod, slow: SlowFirst) -> Process:
        timing = pod.deployment.timing
        slowed = timing._replace(scale=timing.scale * slow.step_scale)
        pod.replica.retime(self.now_ps, slowed.step_cost())
        yield self._env.timeout(from_s(slow.for_s))
        pod.replica.retime(self.now_ps, timing.step_cost())

    def _terminate(self, pod: Pod, shutdown: Shutdown) -> Process:
        """The preStop hook sleeps for its whole time; the drain ends with the last request."""
        replica = pod.replica
        yield self._env.timeout(shutdown.pre_stop_ps)
        replica.advance(self.now_ps)
        if replica.in_flight() and shutdown.drain_ps:
            yield self._idle(replica) | self._env.timeout(shutdown.drain_ps)
            self.awaited.pop(replica, None)
            replica.advance(self.now_ps)
        if replica.in_flight():
            pod.killed_ps = self.now_ps
            self._kill(replica)
        self.terminating -= 1
        self._stop(pod)
        self.on_change()

    def _restart(self, pod: Pod, revision: Revision, crash: Crash) -> Process:
        """The container starts again in its place, so no other pod can take its GPUs."""
        yield self._env.timeout(from_s(crash.detect_s))
        self._remove(pod, revision)
        self.on_change()
        yield self._env.timeout(from_s(crash.down_s))
        if pod in revision.pods:
            del revision.pods[pod]
            self._stop(pod)
            self._env.process(self._start(self._create(revision), revision))

    def _idle(self, replica: Replica) -> simpy.Event:
        self._agenda.follow(replica)
        self.awaited[replica] = self._env.event()
        return self.awaited[replica]

    def _kill(self, replica: Replica) -> None:
        self.on_loss(replica, self.now_ps)
        replica.cancel_all(self.now_ps, ABORTED)

    def _close(self, pod: Pod) -> None:
        pod.replica.advance(self.now_ps)
        for rank in pod.replica.ranks():
            rank.log.close(self.now_ps)

    def _remove(self, pod: Pod, revision: Revision) -> None:
        pod.removed_ps = min(pod.removed_ps, self.now_ps)
        self._set_available(pod, revision, False)

    def _stop(self, pod: Pod) -> None:
        pod.stopped_ps = self.now_ps
        self._free_gpus += pod.deployment.gpus

    def _set_available(self, pod: Pod, revision: Revision, available: bool) -> None:
        revision.available += available - pod.available
        pod.available = available
