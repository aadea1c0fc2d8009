"""What a finished fleet did, in figures and in notes on how to read them."""

from bisect import bisect_left
from operator import attrgetter

from kvsim.models.deployment import Deployment
from kvsim.scenario.disaggregation import PREFILL as PREFILL_POOL
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.attempt import COMPLETED, REJECTED, Attempt
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results import evidence, notes
from kvsim.sim.results.backlog import KEEPS_UP, Backlog
from kvsim.sim.results.decline import HitCurve, cache_alert
from kvsim.sim.results.effort import Effort, Session, session_times_ms, sessions_of
from kvsim.sim.results.misses import Misses
from kvsim.sim.results.percentiles import describe, describe_gaps
from kvsim.sim.results.pools import disaggregated
from kvsim.sim.results.slo import check_slo, limits_ms
from kvsim.sim.results.tally import FRONT_END, PREFILL, QUEUE, Tally, ttft_part_ms
from kvsim.sim.results.tiers import hits_by_tier, price_notes, tier_use
from kvsim.sim.results.types import Outcomes, Setup, StepTimes, Summary
from kvsim.sim.results.usage import gpu_use, imbalance, spending
from kvsim.traces.trace import Trace

FORMAT = 1


def summarise(
    scenario: Scenario, deployment: Deployment, trace: Trace, fleet: Fleet, attempts: list[Attempt]
) -> Summary:
    settings, pods = deployment.settings, fleet.pods.all
    from_ps = attempts[0].arrival_ps + from_s(scenario.warmup_s)
    counted = after_warmup(scenario, attempts)
    # What needs memory only for a while comes first, so that the rest can reuse it.
    each = [pod.deployment.settings for pod in pods]
    logs = [rank.log for rank in _ranks([pod for pod in pods if pod.pool != PREFILL_POOL])]
    prefill_logs = [pod.replica.log for pod in pods if pod.pool == PREFILL_POOL]
    misses = Misses([one.block_size for one in each], [one.caching for one in each], from_ps)
    miss_tokens = misses.count(attempts, trace, logs, prefill_logs)
    front_end_ms, queue_ms, prefill_ms = (
        describe(ttft_part_ms(counted, part)) for part in (FRONT_END, QUEUE, PREFILL)
    )
    tally, effort, curve = Tally(counted), Effort(counted), HitCurve(counted)
    every_session = sessions_of(attempts)
    sessions = counted_sessions(scenario, every_session, from_ps)
    session_ms = session_times_ms(sessions)
    duration_s = (tally.end_ps - from_ps) / PS_PER_S
    checks = check_slo(scenario.slo, counted, tally, sessions)
    gpus = gpu_use(pods, from_ps, tally.end_ps)
    prices, completed = scenario.prices, tally.outcomes[COMPLETED]
    backlog = backlog_of(scenario, attempts, every_session, from_ps)
    pools = None
    if fleet.halves is not None:
        pools = disaggregated(fleet.halves, pods, counted, from_ps, tally.end_ps)
    uneven = (
        [pools.prefill.imbalance, pools.decode.imbalance] if pools else [imbalance(pods, counted)]
    )
    tiers = tier_use(fleet.tiers, pods, counted, from_ps, tally.end_ps)
    summary = Summary(
        format=FORMAT,
        setup=Setup(
            engine=deployment.kind,
            description=deployment.description,
            kv_tokens=settings.kv_tokens,
            block_size=settings.block_size,
            replicas=scenario.fleet.replicas,
            router=scenario.fleet.router,
            loop=scenario.clients.loop,
            concurrency=scenario.clients.concurrency,
        ),
        step_times=_step_times(deployment, pods),
        requests=tally.requests,
        outcomes=Outcomes(*tally.outcomes),
        warmup_requests=len(attempts) - len(counted),
        attempts=effort.attempts,
        retried_requests=effort.retried_requests,
        wasted_prefill_tokens=effort.wasted_prefill_tokens,
        wasted_output_tokens=effort.wasted_output_tokens,
        duration_s=duration_s,
        input_tokens=tally.input_tokens,
        cached_tokens=tally.cached_tokens,
        token_hit_rate=tally.token_hit_rate(),
        request_hit_rate=tally.request_hit_rate(),
        sharing=trace.sharing,
        rejected_share=tally.outcomes[REJECTED] / tally.requests,
        hit_tokens=hits_by_tier(tiers, tally.cached_tokens),
        tiers=tiers,
        miss_tokens=miss_tokens,
        preemptions=tally.preemptions,
        output_tokens_per_s=tally.output_tokens / duration_s if duration_s else 0,
        ttft_ms=describe(tally.ttft_ms),
        ttfc_ms=describe(tally.ttfc_ms) if tally.reasoned else None,
        tpot_ms=describe(tally.tpot_ms),
        itl_ms=describe_gaps(fleet.gaps),
        e2e_ms=describe(tally.e2e_ms),
        front_end_ms=front_end_ms,
        queue_ms=queue_ms,
        prefill_ms=prefill_ms,
        session_ms=describe(session_ms),
        failed_sessions=len(sessions) - len(session_ms),
        peak_gpus=gpus.peak,
        gpu_hours=gpus.hours,
        cost=spending(prices, pods, from_ps, tally.end_ps, completed, tiers) if prices else None,
        imbalance=max(filter(None, uneven), default=uneven[0]),
        overloaded=backlog.verdict() != KEEPS_UP,
        cache_alert=cache_alert(counted, curve, misses.by_minute),
        slo=checks,
        slo_met=all(check.met for check in checks) if checks else None,
        disaggregation=pools,
        evidence=evidence.backing(scenario, trace, pods, tiers),
        not_modelled=evidence.not_modelled(pods, attempts),
        notes=[],
    )
    summary.notes.extend(
        [
            *notes.load_notes(backlog, tally.requests),
            *notes.cache_notes(summary.cache_alert),
            *notes.outcome_notes(scenario, counted, tally),
            *([] if scenario.warmup_s else notes.cold_start_notes(counted, curve, tally)),
            *notes.slo_notes(scenario, trace, summary),
            *notes.retention_notes(scenario, trace, deployment.settings.caching),
            *notes.change_notes(scenario, attempts, from_ps),
            *[f"Not modelled: {each.feature}. {each.text}" for each in summary.not_modelled],
            *price_notes(prices, tiers),
            *fleet.notes,
            *deployment.notes,
            *trace.notes,
        ]
    )
    return summary


def backlog_of(
    scenario: Scenario, attempts: list[Attempt], every_session: list[Session], from_ps: int
) -> Backlog:
    # A closed loop winds down once its last session has begun, whatever the load.
    closed = scenario.clients.loop == "closed"
    until_ps = every_session[-1].start_ps if closed else attempts[-1].arrival_ps
    bounded = closed and scenario.clients.concurrency is not None
    return Backlog(attempts, min(from_ps, until_ps), until_ps, bounded)


def after_warmup(scenario: Scenario, attempts: list[Attempt]) -> list[Attempt]:
    from_ps = attempts[0].arrival_ps + from_s(scenario.warmup_s)
    counted = attempts[bisect_left(attempts, from_ps, key=attrgetter("arrival_ps")) :]
    if not counted:
        span_s = (attempts[-1].arrival_ps - attempts[0].arrival_ps) / PS_PER_S
        cause = f"leaves no request to count: the traffic lasts {span_s:,g} s"
        raise InputError(cause, key="warmup_s")
    return counted


def counted_sessions(scenario: Scenario, sessions: list[Session], from_ps: int) -> list[Session]:
    counted = sessions[bisect_left(sessions, from_ps, key=attrgetter("start_ps")) :]
    if not counted and any(name.startswith("session") for name in limits_ms(scenario.slo)):
        raise InputError("leaves no whole session to hold against the SLO", key="warmup_s")
    return counted


def _ranks(pods: list[Pod]) -> list[Replica]:
    return [rank for pod in pods for rank in pod.replica.ranks()]


def _step_times(deployment: Deployment, pods: list[Pod]) -> StepTimes:
    busy_ps = sum(rank.busy_ps for rank in _ranks(pods))
    extrapolated = None
    if deployment.timing.range is not None and busy_ps:
        extrapolated = sum(rank.extrapolated_ps for rank in _ranks(pods)) / busy_ps
    return StepTimes(deployment.timing.basis, deployment.timing.error, extrapolated)
