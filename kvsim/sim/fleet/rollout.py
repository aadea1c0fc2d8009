"""A rolling restart, as the Kubernetes Deployment controller makes it. New replicas start cold."""

import re
from math import ceil, floor
from typing import NamedTuple

import simpy

from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Rollout
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.fleet.pods import Pod, Pods, Process


class Strategy(NamedTuple):
    surge: int
    unavailable: int
    drain_ps: int


def strategy(rollout: Rollout, replicas: int, key: str) -> Strategy:
    surge = _pods(rollout.max_surge, replicas, f"{key}.max_surge")
    unavailable = _pods(rollout.max_unavailable, replicas, f"{key}.max_unavailable")
    if surge == 0 and unavailable == 0:
        raise InputError("max_surge and max_unavailable cannot both be 0", key=key)
    fewer = floor(unavailable) if surge else max(1, floor(unavailable))
    return Strategy(ceil(surge), fewer, from_s(rollout.drain_s))


def _pods(amount: int | str, replicas: int, key: str) -> float:
    match = re.fullmatch(r"\s*(\d{1,9})\s*(%?)\s*", str(amount))
    if match is None:
        raise InputError(f"expected a count or a percentage such as 25%, not '{amount}'", key=key)
    return int(match[1]) * replicas / 100 if match[2] else int(match[1])


class Controller:
    """Moves the fleet towards `replicas` pods of the newest generation."""

    def __init__(self, env: simpy.Environment, pods: Pods, replicas: int, startup_ps: int) -> None:
        self._env = env
        self._pods = pods
        self._replicas = replicas
        self._startup_ps = startup_ps
        self._generation = 0
        self._strategy = Strategy(0, 0, 0)
        pods.make_ready(pods.create(self._generation, replicas))

    def roll(self, strategy: Strategy) -> None:
        """Begin a rollout. One that is under way is overtaken: its pods are old ones now."""
        self._generation += 1
        self._strategy = strategy
        self._reconcile()

    def _reconcile(self) -> None:
        pods, strategy = self._pods, self._strategy
        old = [pod for pod in pods.active if pod.generation != self._generation]
        spare = len(pods.ready()) - (self._replicas - strategy.unavailable)
        # Kubernetes deletes pods that are not ready, then those that were ready for the least time.
        starting = [pod for pod in old if pod.ready_ps == NEVER]
        serving = sorted((pod for pod in old if pod.ready_ps != NEVER), key=lambda p: -p.ready_ps)
        missing = self._replicas - (len(pods.active) - len(old))
        if doomed := starting + serving[: max(0, spare)]:
            self._env.process(pods.terminate(doomed, strategy.drain_ps))
        count = min(missing, self._replicas + strategy.surge - len(pods.active))
        if count > 0:
            self._env.process(self._start(pods.create(self._generation, count)))

    def _start(self, wave: list[Pod]) -> Process:
        yield self._env.timeout(self._startup_ps)
        self._pods.make_ready(wave)
        self._reconcile()
