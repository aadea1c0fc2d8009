"""One run of a fleet on SimPy. At equal times, changes to the fleet come before arrivals."""

from collections.abc import Callable
from itertools import count

import simpy

from kvsim.models.deployment import Deployment
from kvsim.scenario.disaggregation import DECODE, PREFILL
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Change
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.attempt import PENDING, Attempt
from kvsim.sim.engines import make_replica
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.ranks import Ranks
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet import checks
from kvsim.sim.fleet.clients import Clients
from kvsim.sim.fleet.halves import Halves, prefill_revisions
from kvsim.sim.fleet.occurrence import Occurrence, merged
from kvsim.sim.fleet.pods import Pod, Pods, Process
from kvsim.sim.fleet.pool import Pool
from kvsim.sim.fleet.prompts import Prompts
from kvsim.sim.fleet.revisions import Revisions
from kvsim.sim.fleet.tiers import Tiers
from kvsim.sim.fleet.warming import Warming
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
        self.events_per_report = _EVENTS_PER_REPORT
        self.gaps = Gaps()
        self.occurrences: list[Occurrence] = []  # in order of beginning
        self.notes = checks.grace_notes(scenario)  # for the summary
        checks.check_pools(scenario)
        section = scenario.disaggregation
        name = DECODE if section else ""
        self._main = self._pool(name, Revisions(scenario.fleet, scenario.engine, deployment), None)
        self._pools = {name: self._main}
        self.pods = self._main.pods  # its `all` has those of both pools
        self.halves: Halves | None = None
        if section is not None:
            revisions = prefill_revisions(scenario, section, deployment)
            self._pools[PREFILL] = self._pool(PREFILL, revisions, self.pods)
            self.halves = Halves(scenario, section, self._pools[PREFILL], self._main)
        pools = self._pools.values()
        deployments = [each for pool in pools for each in pool.revisions.deployments.values()]
        self.tiers = Tiers(scenario.cache, deployments)
        self.notes += self.tiers.notes()
        if section is not None and self.tiers.by_name:
            raise InputError("cache tiers are not modelled with it", key="disaggregation")
        self._warmings: dict[str, Warming] = {}
        self._victims = stream(scenario.seed, "crashes")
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
            self._main.ingress,
            self._agenda,
            stream(scenario.seed, "clients"),
            self.halves.relay if self.halves else None,
        )
        clients.forced_hits = forced_hits or []
        self.tiers.counted_from_ps = trace.requests[0].arrival_ps + from_s(scenario.warmup_s)
        self._start_pools()
        for index, change in enumerate(scenario.changes):
            env.process(self._repeat(change, index))
        if scenario.warmup_s:
            env.process(self._warm_up(trace.requests[0].arrival_ps + from_s(scenario.warmup_s)))
        env.process(self._traffic(on_sent))
        env.run()
        for pod in self.pods.all:
            pod.replica.advance(NEVER)
            on_sent(len(clients.attempts))
        last_notes = [note for pool in self._pools.values() for note in pool.last_notes()]
        if self.halves is not None:
            last_notes += self.halves.notes()
            self.occurrences = merged(self.occurrences)
        self.notes = list(dict.fromkeys(self.notes + last_notes))
        return clients.attempts

    @property
    def attempts(self) -> list[Attempt]:
        """Those made so far, for a caller that follows the run from `on_sent`."""
        return self._clients.attempts

    def _pool(self, name: str, revisions: Revisions, beside: Pods | None) -> Pool:
        env, agenda, scenario = self._env, self._agenda, self._scenario
        settings, key = checks.pools_of(scenario)[name]
        checks.check_changes(scenario, revisions, name)
        gpus = revisions.first.deployment.gpus
        pods = Pods(env, agenda, settings, gpus, self._make_replica, self._warm, name, beside)
        try:
            return Pool(
                env, agenda, settings, revisions, pods, scenario.seed, self.occurrences, self.notes
            )
        except InputError as error:  # of its router
            raise InputError(error.cause, key=error.key.replace("fleet", key, 1)) from None

    def _start_pools(self) -> None:
        trace = self._trace
        for name, pool in self._pools.items():
            pool.start(trace.requests[0].arrival_ps, self._has_traffic)
            if warm := pool.settings.warm:
                tenant = -1 if warm.tenant is None else trace.tenants.index(warm.tenant)
                task = -1 if warm.task is None else trace.tasks.index(warm.task)
                self._warmings[name] = Warming(self.attempts, tenant, task, warm.min_sessions)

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
        if change.prompt is not None:
            self.prompts.change(change.prompt)
        elif change.rotate_salt is not None:
            self.prompts.rotate_salt(change.rotate_salt)
        pools = [pool for name, pool in self._pools.items() if change.pool in (None, name)]
        for pool in [self._main] if change.prompt or change.rotate_salt else pools:
            pool.apply(change, index, self._victims)

    def _make_replica(self, number: int, deployment: Deployment, pool: str) -> Replica:
        ranks = [self._make_rank(number, deployment, pool) for _ in range(deployment.ranks)]
        replica = Ranks(ranks, deployment.kind == "vllm") if len(ranks) > 1 else ranks[0]
        self._clients.replicas.append(replica)
        self.tiers.join(replica)
        if self.halves is not None:
            self.halves.connect(replica, deployment, pool)
        if self._clients.follows_replicas:
            self._agenda.follow(replica)
        return replica

    def _make_rank(self, number: int, deployment: Deployment, pool: str) -> Replica:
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
            self.halves.connector(pool) if self.halves else self.tiers.connector(deployment),
        )
        if clients.forced_hits and deployment.settings.caching and pool != DECODE:
            replica.caches[0].preload(clients.trunk, max(clients.forced_hits))
        return replica

    def _warm(self, pod: Pod) -> None:
        warm, settings = self._pools[pod.pool].settings.warm, pod.deployment.settings
        if warm is not None and settings.caching:
            tokens = min(warm.tokens or settings.kv_tokens // 2, settings.kv_tokens)
            if not self._warmings[pod.pool].warm(pod.replica, tokens, self.pods.now_ps):
                shared = f"no prefix that {warm.min_sessions} sessions had sent"
                self.notes.append(f"A new replica started cold: fleet.warm found {shared}.")
