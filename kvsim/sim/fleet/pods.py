"""The replicas of a fleet over their lives: start, serve, drain, stop."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import ABORTED
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.ingress import Ingress

Process = Generator[simpy.Event, None, None]


@dataclass(eq=False)
class Pod:
    """Times are NEVER until they happen."""

    replica: Replica
    deployment: Deployment
    generation: int
    created_ps: int
    ready_ps: int = NEVER
    removed_ps: int = NEVER  # out of routing
    killed_ps: int = NEVER
    stopped_ps: int = NEVER  # when it gave its GPUs back; set by the end of the run


class Pods:
    def __init__(
        self,
        env: simpy.Environment,
        ingress: Ingress,
        make: Callable[[int, Deployment], Replica],
        deployment: Deployment,
    ):
        self.all: list[Pod] = []
        self.active: list[Pod] = []  # starting or ready, oldest first
        self._env = env
        self._ingress = ingress
        self._deployment = deployment
        self._make = make

    @property
    def now_ps(self) -> int:
        return int(self._env.now)

    def ready(self) -> list[Pod]:
        return [pod for pod in self.active if pod.ready_ps != NEVER]

    def create(self, generation: int, count: int) -> list[Pod]:
        first = len(self.all)
        pods = [
            Pod(
                self._make(first + index, self._deployment),
                self._deployment,
                generation,
                self.now_ps,
            )
            for index in range(count)
        ]
        self.all += pods
        self.active += pods
        return pods

    def make_ready(self, pods: list[Pod]) -> None:
        for pod in pods:
            if pod.removed_ps == NEVER:
                pod.ready_ps = self.now_ps
        self._publish()

    def terminate(self, pods: list[Pod], drain_ps: int) -> Process:
        """Take pods out of routing now, and return the process that kills them after the drain."""
        for pod in pods:
            pod.removed_ps = self.now_ps
            pod.replica.advance(self.now_ps)
            pod.replica.log.close(self.now_ps)
        self.active = [pod for pod in self.active if pod.removed_ps == NEVER]
        self._publish()
        return self._drain(pods, drain_ps)

    def _drain(self, pods: list[Pod], drain_ps: int) -> Process:
        yield self._env.timeout(drain_ps)
        for pod in pods:
            pod.killed_ps = self.now_ps
            pod.replica.cancel_all(self.now_ps, ABORTED)

    def _publish(self) -> None:
        self._ingress.router.use([pod.replica for pod in self.ready()], self.now_ps)
