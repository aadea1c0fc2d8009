"""One run of a fleet on SimPy. At equal times, changes to the fleet come before arrivals."""

from collections.abc import Callable

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fleet import Change, Flush
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import Attempt
from kvsim.sim.engines import make_replica
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.clients import Clients
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.occurrence import Occurrence
from kvsim.sim.fleet.pods import Pods, Process
from kvsim.sim.fleet.prompts import Prompts
from kvsim.sim.fleet.rollout import Controller, strategy
from kvsim.sim.fleet.routers import make_router
from kvsim.sim.results.gaps import Gaps
from kvsim.traces.trace import Trace

_EVENTS_PER_REPORT = 5000


class Fleet:
    """Building it checks the scenario's fleet and changes, before a long trace is read."""

    def __init__(self, scenario: Scenario, deployment: Deployment, leaps: bool) -> None:
        self._scenario = scenario
        self._leaps = leaps
        self._env = simpy.Environment()
        self._agenda = Agenda()
        router = make_router(
            scenario.fleet, deployment, self._agenda, stream(scenario.seed, "router")
        )
        self._ingress = Ingress(router)
        self.gaps = Gaps()
        self.occurrences: list[Occurrence] = []  # in order of beginning
        self.notes: list[str] = []  # for the summary
        self.pods = Pods(self._env, self._ingress, self._make_replica, deployment)
        for index, change in enumerate(scenario.changes):
            if change.rollout is not None:
                if scenario.fleet.router == "recorded":
                    cause = "recorded routing names fixed replicas, so it cannot follow a rollout"
                    raise InputError(cause, key=f"changes.{index}")
                strategy(change.rollout, scenario.fleet.replicas, f"changes.{index}.rollout")

    def run(
        self,
        trace: Trace,
        on_sent: Callable[[int], None] = lambda _: None,
        forced_hits: list[int] | None = None,
    ) -> list[Attempt]:
        """The last try of each request, in order of arrival. The trace is left as it was.

        With `forced_hits`, the request of each row hits that many tokens wherever it is sent, if
        caching is on. Miss causes then mean nothing.
        """
        scenario, env = self._scenario, self._env
        self._check_against(trace)
        changing = any(change.prompt or change.rotate_salt for change in scenario.changes)
        self.prompts = Prompts(trace, stream(scenario.seed, "prompts"), changing)
        self._clients = clients = Clients(
            trace,
            scenario.workload,
            scenario.clients,
            self.prompts,
            self._ingress,
            self._agenda,
            stream(scenario.seed, "clients"),
        )
        clients.forced_hits = forced_hits or []
        startup_ps = from_s(scenario.fleet.startup_s)
        self._controller = Controller(env, self.pods, scenario.fleet.replicas, startup_ps)
        for index, change in enumerate(scenario.changes):
            env.process(self._change(change, index))
        if scenario.warmup_s:
            env.process(self._warm_up(trace.requests[0].arrival_ps + from_s(scenario.warmup_s)))
        env.process(self._traffic(on_sent))
        env.run()
        for pod in self.pods.all:
            pod.replica.advance(NEVER)
            on_sent(len(clients.attempts))
        self._note_stops()
        self.notes += self._ingress.router.notes
        return clients.attempts

    def _traffic(self, on_sent: Callable[[int], None]) -> Process:
        """Sleep until the clients or the fleet next act; then do all that precedes other events.

        A change can fail requests and so bring their retries forward, which is why it wakes this.
        """
        clients, env = self._clients, self._env
        while (due_ps := int(min(clients.next_ps(), env.peek()))) < NEVER:
            yield env.timeout(due_ps - self.pods.now_ps)
            clients.send(int(min(env.peek(), NEVER)), _EVENTS_PER_REPORT)
            on_sent(len(clients.attempts))

    def _warm_up(self, until_ps: int) -> Process:
        """Gaps between tokens are counted as they happen, so those of the warm-up are dropped."""
        yield self._env.timeout(until_ps)
        self.gaps = Gaps()
        for pod in self.pods.all:
            pod.replica.advance(until_ps)
            pod.replica.gaps = self.gaps

    def _change(self, change: Change, index: int) -> Process:
        yield self._env.timeout(from_s(change.at_s))
        now_ps = self.pods.now_ps
        self.occurrences.append(Occurrence(index, change.kind, now_ps, now_ps))
        key = f"changes.{index}"
        if change.flush is not None:
            self._flush(change.flush, f"{key}.flush.replica")
        elif change.rollout is not None:
            self._controller.roll(strategy(change.rollout, self._scenario.fleet.replicas, key))
        elif change.prompt is not None:
            self.prompts.change(change.prompt)
        elif change.rotate_salt is not None:
            self.prompts.rotate_salt(change.rotate_salt)

    def _flush(self, flush: Flush, key: str) -> None:
        now_ps = self.pods.now_ps
        ready = [pod.replica for pod in self.pods.ready()]
        if flush.replica is not None:
            numbers = ", ".join(str(replica.number) for replica in ready) or "none"
            ready = [replica for replica in ready if replica.number == flush.replica]
            if not ready:
                cause = f"replica {flush.replica} is not serving at {now_ps / PS_PER_S:g} s"
                raise InputError(f"{cause}; these are: {numbers}", key=key)
        for replica in ready:
            replica.flush(now_ps)

    def _make_replica(self, number: int, deployment: Deployment) -> Replica:
        scenario, clients = self._scenario, self._clients
        replica = make_replica(
            number,
            deployment.settings,
            deployment.timing,
            self.gaps,
            scenario.seed,
            scenario.workload.ignore_eos,
            self._leaps,
            scenario.cache,
        )
        clients.replicas.append(replica)
        if clients.waits_for_answers:
            self._agenda.follow(replica)
        if clients.forced_hits and deployment.settings.caching:
            replica.caches[0].preload(clients.trunk, max(clients.forced_hits))
        return replica

    def _note_stops(self) -> None:
        """A pod that is out of routing stops when it has drained."""
        for pod in self.pods.all:
            if pod.removed_ps != NEVER:
                pod.stopped_ps = min(max(pod.removed_ps, pod.replica.clock_ps), pod.killed_ps)

    def _check_against(self, trace: Trace) -> None:
        for index, change in enumerate(self._scenario.changes):
            for field, names in (("tenant", trace.tenants), ("task", trace.tasks)):
                name = getattr(change.prompt or change.rotate_salt, field, None)
                if name is not None and name not in names[1:]:
                    hint = (
                        nearest(name, names[1:21]) if names[1:] else f"its rows have no '{field}'"
                    )
                    key = f"changes.{index}.{change.kind}.{field}"
                    raise InputError(f"'{name}' is not in the trace; {hint}", key=key)
        if self._scenario.fleet.router == "recorded":
            self._check_recorded(trace)

    def _check_recorded(self, trace: Trace) -> None:
        replicas = self._scenario.fleet.replicas
        for request in trace.requests:
            if request.replica < 0:
                cause = f"request {request.index} of the trace has no 'replica' field"
                raise InputError(cause, key="fleet.router")
            if request.replica >= replicas:
                cause = f"request {request.index} names replica {request.replica}, counted from 0"
                raise InputError(f"{cause}, but there are {replicas}", key="fleet.replicas")
