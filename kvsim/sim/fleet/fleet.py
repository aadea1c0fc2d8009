"""One run of a fleet on SimPy. At equal times, changes to the fleet come before arrivals."""

from collections.abc import Callable

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Flush, Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.engines import make_replica
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.clients import Clients
from kvsim.sim.fleet.pods import Pods, Process
from kvsim.sim.fleet.rollout import Controller, Strategy, strategy
from kvsim.sim.fleet.routers import ROUTERS
from kvsim.sim.results.gaps import Gaps
from kvsim.traces.trace import Trace

_REQUESTS_PER_REPORT = 5000


class Fleet:
    """Building it checks the scenario's fleet and changes, before a long trace is read."""

    def __init__(self, scenario: Scenario, deployment: Deployment, leaps: bool) -> None:
        self._scenario = scenario
        self._deployment = deployment
        self._leaps = leaps
        name = scenario.fleet.router
        if name not in ROUTERS:
            cause = f"unknown router '{name}'; {nearest(name, ROUTERS)}"
            raise InputError(cause, key="fleet.router")
        self._router = ROUTERS[name](stream(scenario.seed, "router"))
        self._env = env = simpy.Environment()
        self.gaps = Gaps()
        self.pods = Pods(env, self._router, self._make_replica)
        replicas = scenario.fleet.replicas
        self._controller = Controller(env, self.pods, replicas, from_s(scenario.fleet.startup_s))
        for index, change in enumerate(scenario.changes):
            key = f"changes.{index}"
            if change.flush is not None:
                env.process(self._flush(from_s(change.at_s), change.flush, f"{key}.flush.replica"))
            elif change.rollout is not None:
                if name == "recorded":
                    cause = "recorded routing names fixed replicas, so it cannot follow a rollout"
                    raise InputError(cause, key=key)
                plan = strategy(change.rollout, replicas, f"{key}.rollout")
                env.process(self._roll(from_s(change.at_s), plan))

    def run(self, trace: Trace, on_sent: Callable[[int], None]) -> Clients:
        if self._scenario.fleet.router == "recorded":
            self._check_recorded(trace)
        clients = Clients(trace, self._scenario.workload, self._router)
        self._env.process(self._arrivals(clients, on_sent))
        self._env.run()
        for pod in self.pods.all:
            pod.replica.advance(NEVER)
            on_sent(len(clients.attempts))
        return clients

    def _arrivals(self, clients: Clients, on_sent: Callable[[int], None]) -> Process:
        """Sleep until the next arrival, then send all that come before any other event."""
        while (arrival_ps := clients.next_ps()) != NEVER:
            yield self._env.timeout(arrival_ps - self.pods.now_ps)
            clients.send(int(min(self._env.peek(), NEVER)), _REQUESTS_PER_REPORT)
            on_sent(len(clients.attempts))

    def _roll(self, at_ps: int, plan: Strategy) -> Process:
        yield self._env.timeout(at_ps)
        self._controller.roll(plan)

    def _flush(self, at_ps: int, flush: Flush, key: str) -> Process:
        yield self._env.timeout(at_ps)
        ready = [pod.replica for pod in self.pods.ready()]
        if flush.replica is not None:
            numbers = ", ".join(str(replica.number) for replica in ready) or "none"
            ready = [replica for replica in ready if replica.number == flush.replica]
            if not ready:
                cause = f"replica {flush.replica} is not serving at {at_ps / PS_PER_S:g} s"
                raise InputError(f"{cause}; these are: {numbers}", key=key)
        for replica in ready:
            replica.flush(at_ps)

    def _make_replica(self, number: int) -> Replica:
        deployment, scenario = self._deployment, self._scenario
        return make_replica(
            number,
            deployment.settings,
            deployment.timing,
            self.gaps,
            scenario.seed,
            scenario.workload.ignore_eos,
            self._leaps,
        )

    def _check_recorded(self, trace: Trace) -> None:
        replicas = self._scenario.fleet.replicas
        for request in trace.requests:
            if request.replica < 0:
                cause = f"request {request.index} of the trace has no 'replica' field"
                raise InputError(cause, key="fleet.router")
            if request.replica >= replicas:
                cause = f"request {request.index} names replica {request.replica}, counted from 0"
                raise InputError(f"{cause}, but there are {replicas}", key="fleet.replicas")
