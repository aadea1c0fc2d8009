"""What a finished fleet did, in figures and in notes on how to read them."""

from kvsim.models.deployment import Deployment
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.attempt import ABORTED, REJECTED, Attempt
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.results.misses import Misses
from kvsim.sim.results.percentiles import describe, describe_gaps
from kvsim.sim.results.slo import check_slo
from kvsim.sim.results.tally import Tally
from kvsim.sim.results.types import Outcomes, Setup, StepTimes, Summary
from kvsim.traces.trace import Trace

FORMAT = 1
_BACKLOG_SHARE = 0.02
_BACKLOG_S = 10


def summarise(
    scenario: Scenario, deployment: Deployment, trace: Trace, fleet: Fleet, attempts: list[Attempt]
) -> Summary:
    settings = deployment.settings
    tally = Tally(attempts)
    duration_s = (tally.end_ps - attempts[0].arrival_ps) / PS_PER_S
    logs = [pod.replica.log for pod in fleet.pods.all]
    each = [pod.deployment.settings for pod in fleet.pods.all]
    misses = Misses([one.block_size for one in each], [one.caching for one in each], 0)
    checks = check_slo(scenario.slo, attempts, tally)
    busy_ps = sum(pod.replica.busy_ps for pod in fleet.pods.all)
    extrapolated = None
    if deployment.timing.range is not None and busy_ps:
        extrapolated = sum(pod.replica.extrapolated_ps for pod in fleet.pods.all) / busy_ps
    return Summary(
        format=FORMAT,
        setup=Setup(
            engine=deployment.kind,
            description=deployment.description,
            kv_tokens=settings.kv_tokens,
            block_size=settings.block_size,
            replicas=scenario.fleet.replicas,
            router=scenario.fleet.router,
        ),
        step_times=StepTimes(deployment.timing.basis, deployment.timing.error, extrapolated),
        requests=tally.requests,
        outcomes=Outcomes(*tally.outcomes),
        duration_s=duration_s,
        input_tokens=tally.input_tokens,
        cached_tokens=tally.cached_tokens,
        token_hit_rate=tally.token_hit_rate(),
        request_hit_rate=tally.hit_requests / tally.admitted if tally.admitted else None,
        rejected_share=tally.outcomes[REJECTED] / tally.requests,
        miss_tokens=misses.count(attempts, trace, logs),
        preemptions=tally.preemptions,
        output_tokens_per_s=tally.output_tokens / duration_s if duration_s else 0,
        ttft_ms=describe(tally.ttft_ms),
        tpot_ms=describe(tally.tpot_ms),
        itl_ms=describe_gaps(fleet.gaps),
        e2e_ms=describe(tally.e2e_ms),
        front_end_ms=describe(tally.front_end_ms),
        queue_ms=describe(tally.queue_ms),
        prefill_ms=describe(tally.prefill_ms),
        slo=checks,
        slo_met=all(check.met for check in checks) if checks else None,
        notes=[
            *_warnings(scenario, trace, attempts, tally),
            *fleet.notes,
            *deployment.notes,
            *trace.notes,
        ],
    )


def _warnings(scenario: Scenario, trace: Trace, attempts: list[Attempt], tally: Tally) -> list[str]:
    notes = []
    first_ps, last_ps = attempts[0].arrival_ps, attempts[-1].arrival_ps
    late_ps = last_ps + from_s(_BACKLOG_S)
    backlog = sum(attempt.scheduled_ps > late_ps for attempt in attempts)
    if backlog > _BACKLOG_SHARE * tally.requests:
        notes.append(
            f"Overloaded: {backlog:,} requests were still queued {_BACKLOG_S} s after the last"
            " arrival, so these latencies would grow with a longer trace."
        )
    if tally.outcomes[REJECTED]:
        unrouted = sum(attempt.replica < 0 for attempt in attempts)
        if unrouted:
            notes.append(f"{unrouted:,} requests were rejected because no replica was ready.")
        if too_long := tally.outcomes[REJECTED] - unrouted:
            notes.append(f"{too_long:,} requests were rejected as too long for context or KV.")
    if tally.outcomes[ABORTED] and any(change.rollout for change in scenario.changes):
        notes.append("Requests that outlast their replica's drain_s are aborted, and not retried.")
    if tally.cut_short:
        notes.append(f"{tally.cut_short:,} answers were cut short by max_tokens, context or KV.")
    for change in scenario.changes:
        if not first_ps <= from_s(change.at_s) <= last_ps:
            span = f"{first_ps / PS_PER_S:,.0f} to {last_ps / PS_PER_S:,.0f} s"
            notes.append(f"The change at {change.at_s:,g} s lies outside the traffic ({span}).")
    if scenario.fleet.router == "session-affinity" and not trace.has_sessions:
        notes.append("The trace has no session_id, so sessions are inferred from growing prompts.")
    return notes
