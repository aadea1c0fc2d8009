"""What a reader of a run's figures must be told."""

from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_MS, PS_PER_S, from_s
from kvsim.sim.attempt import ABORTED, REJECTED, Attempt
from kvsim.sim.results.backlog import GROWS, SHEDS, Backlog
from kvsim.sim.results.decline import HitCurve
from kvsim.sim.results.percentiles import MIN_TAIL_SAMPLES, percentile
from kvsim.sim.results.tally import Tally
from kvsim.sim.results.types import CacheAlert, Summary
from kvsim.traces.trace import Trace

_BACKLOG_SHARE = 0.02
_BACKLOG_S = 10
_COLD_LEAST_REQUESTS = 200
_COLD_HIT_LOSS = 0.01
_COLD_TAIL_GAIN = 1.25


def load_notes(backlog: Backlog, requests: int) -> list[str]:
    verdict, waiting = backlog.verdict(), backlog.waiting[-1]
    if verdict == GROWS:
        return [
            f"Overloaded: the backlog was still growing when the traffic ended, at"
            f" {backlog.unfinished[-1]:,} unfinished requests. The tail latencies grow with the"
            " trace's length, so they describe this trace and not the fleet."
        ]
    if verdict == SHEDS:
        return [
            f"Overloaded: {backlog.timed_out_share():.0%} of requests timed out in the last quarter"
            " of the traffic. Only that keeps the tail latencies from growing with the trace's"
            " length."
        ]
    if waiting > _BACKLOG_SHARE * requests and backlog.drain_ps > from_s(_BACKLOG_S):
        return [
            f"{waiting:,} requests were still queued when the traffic ended, and took"
            f" {backlog.drain_ps / PS_PER_S:,.0f} s to clear. The backlog was not growing steadily;"
            " a longer trace would show whether the fleet catches up."
        ]
    return []


def cache_notes(alert: CacheAlert | None) -> list[str]:
    if alert is None:
        return []
    cause = f"The main cause of the misses: {alert.cause.replace('_', ' ')}."
    if alert.kind == "fell":
        return [
            f"The cache stopped paying at about {alert.since_s:,.0f} s: the token hit rate fell"
            f" from {alert.expected_hit_rate:.0%} to {alert.token_hit_rate:.0%} and stayed down."
            f" {cause}"
        ]
    return [
        f"The cache is not paying: it hits {alert.token_hit_rate:.0%} of tokens, where the traffic"
        f" allows {alert.expected_hit_rate:.0%}. {cause}"
    ]


def cold_start_notes(attempts: list[Attempt], curve: HitCurve, whole: Tally) -> list[str]:
    """Whether the first tenth of the requests stands apart, and moves the figures of the whole."""
    if len(attempts) < _COLD_LEAST_REQUESTS:
        return []
    edge = curve.slices // 10
    place = curve.places[edge]
    effects = []
    first, rest, rate = curve.rate(0, edge), curve.rate(edge, curve.slices), whole.token_hit_rate()
    lowest = first is not None and first < min(curve.parts(edge, 9), default=0)
    if lowest and rest and rate is not None and rest - rate >= _COLD_HIT_LOSS:
        effects.append(f"the token hit rate is {rest:.1%}, not {rate:.1%}")
    if p99_ms := percentile(whole.ttft_ms, 99):
        slow_ps = p99_ms * PS_PER_MS
        slow = sum(each.first_token_ps - each.arrival_ps > slow_ps for each in attempts[:place])
        if slow >= max(MIN_TAIL_SAMPLES, len(whole.ttft_ms) / 200):
            later_ms = percentile(Tally(attempts[place:]).ttft_ms, 99)
            if later_ms and p99_ms > _COLD_TAIL_GAIN * later_ms:
                effects.append(f"p99 TTFT is {later_ms:,.0f} ms, not {p99_ms:,.0f}")
    first_s = (attempts[place].arrival_ps - attempts[0].arrival_ps) / PS_PER_S
    if not effects or first_s < 1:
        return []
    return [
        f"The run starts cold: after its first {first_s:,.0f} s, {' and '.join(effects)}."
        " Set warmup_s to leave the start out."
    ]


def outcome_notes(scenario: Scenario, attempts: list[Attempt], tally: Tally) -> list[str]:
    notes = []
    _, aborted, rejected, timed_out = tally.outcomes
    if rejected:
        unrouted = sum(each.outcome == REJECTED and each.transient for each in attempts)
        if unrouted:
            notes.append(f"{unrouted:,} requests were rejected because no replica was ready.")
        if too_long := rejected - unrouted:
            notes.append(f"{too_long:,} requests were rejected as too long for context or KV.")
    if aborted and (killed := sum(each.outcome == ABORTED and each.transient for each in attempts)):
        fate = "on their last try" if scenario.clients.retries else "and clients.retries is 0"
        notes.append(f"{killed:,} requests were aborted by a replica that stopped, {fate}.")
    if timed_out:
        notes.append(f"The latencies leave out {timed_out:,} requests that timed out.")
    if tally.cut_short:
        notes.append(f"{tally.cut_short:,} answers were cut short by max_tokens, context or KV.")
    return notes


def slo_notes(scenario: Scenario, trace: Trace, summary: Summary) -> list[str]:
    notes = []
    for check in summary.slo:
        if check.window_start_s is not None and check.too_few_samples and not check.met:
            notes.append(
                f"{check.name} is missed in a sparse window (n = {check.samples:,}), where a few"
                " samples decide it; a longer slo.window_s is steadier."
            )
    timed = any(check.name.startswith("session") for check in summary.slo)
    if timed and scenario.clients.loop == "open":
        notes.append(
            "In an open loop a slow answer does not delay the next turn, so session times mostly"
            " repeat the trace's; set clients.loop to closed."
        )
    used = timed or scenario.clients.loop == "closed" or "session" in scenario.fleet.router
    if used and not trace.has_sessions:
        notes.append("The trace has no session_id, so sessions are inferred from growing prompts.")
    return notes


def retention_notes(scenario: Scenario, trace: Trace, caching: bool) -> list[str]:
    cache = scenario.cache
    if not caching and (cache.ttl_s is not None or cache.pin_s is not None):
        return ["Prefix caching is off, so cache.ttl_s and cache.pin_s do nothing."]
    if cache.pin_s and cache.pin == "continued" and not any(r.continued for r in trace.requests):
        return ["No session has a second request, so nothing is pinned; see cache.pin."]
    return []


def change_notes(scenario: Scenario, attempts: list[Attempt], from_ps: int) -> list[str]:
    notes = []
    first_ps, last_ps = attempts[0].arrival_ps, attempts[-1].arrival_ps
    for change in scenario.changes:
        if not first_ps <= from_s(change.at_s) <= last_ps:
            span = f"{first_ps / PS_PER_S:,.0f} to {last_ps / PS_PER_S:,.0f} s"
            notes.append(f"The change at {change.at_s:,g} s lies outside the traffic ({span}).")
        elif from_s(change.at_s) < from_ps:
            notes.append(f"The change at {change.at_s:,g} s begins in the warm-up.")
    return notes
