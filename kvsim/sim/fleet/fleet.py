"""One run of a fleet on SimPy. At equal times, changes to the fleet come before arrivals."""

from collections.abc import Callable
from itertools import count

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.fleet import Change, Rollout
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import PENDING, Attempt
from kvsim.sim.engines import make_replica
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.ranks import Ranks
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet import checks
from kvsim.sim.fleet.autoscaler import Autoscaler
from kvsim.sim.fleet.clients import Clients
from kvsim.sim.fleet.controller import Controller
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.occurrence import AUTOSCALER, Occurrence
from kvsim.sim.fleet.pods import Pod, Pods, Process, Revision
from kvsim.sim.fleet.prompts import Prompts
from kvsim.sim.fleet.revisions import Revisions, shutdown
from kvsim.sim.fleet.rollout import Rollouts
from kvsim.sim.fleet.routers import make_router
from kvsim.sim.fleet.warming import Warming
from kvsim.sim.results.gaps import Gaps
from kvsim.traces.trace import Trace

_EVENTS_PER_REPORT = 5000


class Fleet:
    """Building it checks the scenario's fleet and changes, before a long trace is read."""

    def __init__(self, scenario: Scenario, deployment: Deployment, leaps: bool) -> None:
        self._scenario = scenario
        self._leaps = leaps
        self._env = env = simpy.Environment()
        self._agenda = agenda = Agenda()
        fleet, seed = scenario.fleet, scenario.seed
        self._revisions = Revisions(fleet, scenario.engine, deployment)
        checks.check_changes(scenario, self._revisions)
        self._ingress = Ingress(
            # The same seed each time: a hash does not change when its router restarts.
            lambda: make_router(fleet, deployment, agenda, stream(seed, "router")),
            from_s(fleet.slow_start_s),
            stream(seed, "traffic split"),
        )
        self.events_per_report = _EVENTS_PER_REPORT
        self.gaps = Gaps()
        self.occurrences: list[Occurrence] = []  # in order of beginning
        self.notes = checks.grace_notes(scenario)  # for the summary
        self.pods = Pods(env, agenda, fleet, deployment.gpus, self._make_replica, self._warm)
        self._generations = count(1)
        self._victims = stream(seed, "crashes")
        self._over = 0  # how many of the first requests are known to be over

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
        checks.check_against(scenario, trace)
        self._trace = trace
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
        self._start_controllers()
        for index, change in enumerate(scenario.changes):
            env.process(self._repeat(change, index))
        if scenario.warmup_s:
            env.process(self._warm_up(trace.requests[0].arrival_ps + from_s(scenario.warmup_s)))
        env.process(self._traffic(on_sent))
        env.run()
        for pod in self.pods.all:
            pod.replica.advance(NEVER)
            on_sent(len(clients.attempts))
        self.notes = list(dict.fromkeys(self.notes + self._last_notes()))
        return clients.attempts

    @property
    def attempts(self) -> list[Attempt]:
        """Those made so far, for a caller that follows the run from `on_sent`."""
        return self._clients.attempts

    def _start_controllers(self) -> None:
        env, fleet, trace = self._env, self._scenario.fleet, self._trace
        first, ingress = self._revisions.first, self._ingress
        self._controller = controller = Controller(
            env, self.pods, ingress, first, fleet.replicas, shutdown(fleet, Rollout())
        )
        self._rollouts = Rollouts(env, controller, ingress, fleet, first)
        if warm := fleet.warm:
            tenant = -1 if warm.tenant is None else trace.tenants.index(warm.tenant)
            task = -1 if warm.task is None else trace.tasks.index(warm.task)
            self._warming = Warming(self._clients.attempts, tenant, task, warm.min_sessions)
        if fleet.autoscale is not None:
            autoscaler = Autoscaler(fleet.autoscale, controller, ingress)
            from_ps = trace.requests[0].arrival_ps
            env.process(autoscaler.run(env, from_ps, self._has_traffic, self._autoscale))

    def _traffic(self, on_sent: Callable[[int], None]) -> Process:
        """Sleep until the clients or the fleet next act; then do all that precedes other events.

        A change can fail requests and so bring their retries forward, which is why it wakes this.
        While a pod drains or warms, any event can be its last, so they are taken one by one.
        """
        clients, env, pods, agenda = self._clients, self._env, self.pods, self._agenda
        while True:
            due_ps = int(min(clients.next_ps(), env.peek()))
            if pods.awaited:
                due_ps = max(pods.now_ps, min(due_ps, agenda.next_ps()))
            if due_ps >= NEVER:
                return
            yield env.timeout(due_ps - pods.now_ps)
            if not pods.awaited:
                clients.send(int(min(env.peek(), NEVER)), self.events_per_report)
            elif env.peek() > due_ps:
                agenda.catch_up(due_ps)
                while not pods.notice_idle() and clients.next_ps() <= due_ps:
                    clients.send(due_ps + 1, 1)
            on_sent(len(clients.attempts))

    def _has_traffic(self) -> bool:
        """Whether a request is still to be sent, to be answered or, perhaps, to be tried again."""
        attempts, now_ps, settings = (
            self._clients.attempts,
            self.pods.now_ps,
            self._scenario.clients,
        )
        if len(attempts) < len(self._trace.requests):
            return True
        while self._over < len(attempts):
            attempt = attempts[self._over]
            if attempt.outcome == PENDING and attempt.replica >= 0:
                self.pods.all[attempt.replica].replica.advance(now_ps)
            may_retry = attempt.transient and attempt.tries() <= settings.retries
            if attempt.outcome == PENDING or (
                may_retry and now_ps <= attempt.finished_ps + from_s(settings.max_backoff_s)
            ):
                return True
            self._over += 1
        return False

    def _warm_up(self, until_ps: int) -> Process:
        """Gaps between tokens are counted as they happen, so those of the warm-up are dropped."""
        yield self._env.timeout(until_ps)
        self.gaps = Gaps()
        for pod in self.pods.all:
            pod.replica.advance(until_ps)
            for rank in pod.replica.ranks():
                rank.gaps = self.gaps

    def _repeat(self, change: Change, index: int) -> Process:
        yield self._env.timeout(from_s(change.at_s))
        self._apply(change, index)
        if change.every_s is None:
            return
        until_ps = NEVER if change.until_s is None else from_s(change.until_s)
        for times in count(2):
            yield self._env.timeout(from_s(change.every_s))
            now_ps = self.pods.now_ps
            if times > (change.times or times) or now_ps > until_ps or not self._has_traffic():
                return
            checks.check_repeats(change, now_ps, f"changes.{index}")
            self._apply(change, index)

    def _apply(self, change: Change, index: int) -> None:
        now_ps, rollouts = self.pods.now_ps, self._rollouts
        moves_pods = change.rollout or change.rollback or change.crash or change.scale
        self._record(index, change.kind, settles=moves_pods is not None)
        if change.rollout is not None:
            key, generation = f"changes.{index}.rollout", next(self._generations)
            revision = self._revisions.after(rollouts.target, change.rollout, generation, key)
            rollouts.roll_out(revision, change.rollout)
        elif change.rollback is not None:
            rollouts.roll_back()
        elif change.scale is not None:
            self._controller.replicas = change.scale.replicas
        elif change.crash is not None:
            serving = self._serving(change.crash.replica, change)
            for pod, revision in self._victims.sample(
                serving, min(change.crash.replicas, len(serving))
            ):
                self._ingress.crashed.add(pod.replica)
                self.pods.crash(pod, revision, change.crash)
        elif change.router_restart is not None:
            self._ingress.restart_routers(now_ps)
        elif change.flush is not None:
            for pod, _ in self._serving(change.flush.replica, change):
                pod.replica.flush(now_ps)
        elif change.prompt is not None:
            self.prompts.change(change.prompt)
        elif change.rotate_salt is not None:
            self.prompts.rotate_salt(change.rotate_salt)

    def _autoscale(self, replicas: int) -> None:
        self._record(AUTOSCALER, "scale", settles=True)
        self._controller.replicas = replicas

    def _record(self, index: int, kind: str, settles: bool) -> None:
        now_ps = self.pods.now_ps
        self.occurrences.append(Occurrence(index, kind, now_ps, NEVER if settles else now_ps))
        if settles:
            self._controller.unsettled.append(self.occurrences[-1])
            self._controller.wake()

    def _serving(self, seat: int | None, change: Change) -> list[tuple[Pod, Revision]]:
        found = [
            each for each in self._controller.serving() if seat in (None, each[0].replica.ordinal)
        ]
        if not found:
            when = f"at {change.at_s:,g} s" if change.every_s is None else "that recurs"
            what = "no replica" if seat is None else f"replica {seat} not"
            self.notes.append(f"The {change.kind} {when} found {what} serving, and did nothing.")
        return found

    def _make_replica(self, number: int, deployment: Deployment) -> Replica:
        ranks = [self._make_rank(number, deployment) for _ in range(deployment.ranks)]
        replica = Ranks(ranks, deployment.kind == "vllm") if len(ranks) > 1 else ranks[0]
        self._clients.replicas.append(replica)
        if self._clients.waits_for_answers:
            self._agenda.follow(replica)
        return replica

    def _make_rank(self, number: int, deployment: Deployment) -> Replica:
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
        if clients.forced_hits and deployment.settings.caching:
            replica.caches[0].preload(clients.trunk, max(clients.forced_hits))
        return replica

    def _warm(self, pod: Pod) -> None:
        warm, settings = self._scenario.fleet.warm, pod.deployment.settings
        if warm is not None and settings.caching:
            tokens = min(warm.tokens or settings.kv_tokens // 2, settings.kv_tokens)
            if not self._warming.warm(pod.replica, tokens, self.pods.now_ps):
                shared = f"no prefix that {warm.min_sessions} sessions had sent"
                self.notes.append(f"A new replica started cold: fleet.warm found {shared}.")

    def _last_notes(self) -> list[str]:
        first, *later = self._revisions.deployments.values()
        notes = []
        for each in later:
            basis = f"its step times are {each.timing.basis}"
            notes.append(f"A rollout deploys {each.description}; {basis}.")
            notes += [f"After a rollout: {note}" for note in each.notes if note not in first.notes]
        if stalled := self._controller.unsettled:
            waiting = sum(each.pending for each in self._controller.revisions)
            notes.append(
                f"The {stalled[0].kind} at {stalled[0].start_ps / PS_PER_S:,g} s stalled: no GPUs"
                f" are free for {waiting:,} of its replicas (fleet.spare_gpus)."
            )
        return notes + self._ingress.notes()
