"""Opportunity, hits and benefit of a load, as a whole and by task, prefix version and tenant."""

from kvsim.scenario.units import PS_PER_S
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.percentiles import describe, percentile
from kvsim.sim.results.tally import Tally, hit_tokens
from kvsim.studies.acceptance.arms import Arm, Arms
from kvsim.studies.acceptance.loads import Load
from kvsim.studies.acceptance.types import Outcome, Pair, Recovered, Stratum

RECOVERED_SHARE = 0.9
_WINDOWS = 20


def strata_of(load: Load, simulated: Arms, measured: Arms | None) -> list[Stratum]:
    trace = load.trace
    labels = {
        "all": [""] * len(trace.requests),
        "task": [trace.tasks[each.task] for each in trace.requests],
        "version": load.versions,
        "tenant": [trace.tenants[each.tenant] for each in trace.requests],
    }
    strata = []
    for by, names in labels.items():
        groups: dict[str, list[int]] = {}
        for place in load.counted:
            groups.setdefault(names[place], []).append(place)
        if by != "all" and list(groups) == [""]:
            continue
        for name, members in sorted(groups.items()):
            tokens = sum(trace.requests[each].input_tokens for each in members)
            reusable = [load.reusable[each] for each in members]
            opportunity = sum(map(bool, reusable)) / len(members), sum(reusable) / tokens
            real = _pair(load, measured, members, by) if measured else None
            predicted = _pair(load, simulated, members, by)
            strata.append(Stratum(by, name, len(members), tokens, *opportunity, predicted, real))
    return strata


def recovered(load: Load, arm: Arm) -> Recovered:
    """Against the later half of the requests before the event."""
    earlier = [each for each in arm.attempts if each.arrival_ps < load.from_ps]
    cached_tokens, tokens = hit_tokens(earlier[len(earlier) // 2 :])
    before = cached_tokens / tokens if tokens else None
    own = [arm.attempts[each] for each in load.counted]
    window_ps = (own[-1].arrival_ps - load.from_ps) // _WINDOWS + 1
    windows: list[list[Attempt]] = [[] for _ in range(_WINDOWS)]
    for each in own:
        windows[(each.arrival_ps - load.from_ps) // window_ps].append(each)
    counts = enumerate(map(hit_tokens, windows), 1)
    coverage = {number: hits / tokens for number, (hits, tokens) in counts if tokens}
    low = [n for n, share in coverage.items() if share < RECOVERED_SHARE * (before or 0)]
    window_s, after_s = window_ps / PS_PER_S, None
    if before:
        # Pressure builds up, so the low may come later than the event.
        worst = min(low, key=coverage.__getitem__, default=0)
        back = next((n for n in coverage if n > worst and n not in low), None)
        after_s = None if back is None else back * window_s
    return Recovered(before, min(coverage.values(), default=None), window_s, after_s)


def _pair(load: Load, arms: Arms, members: list[int], by: str) -> Pair:
    sides = [(arm, arm.tally(members)) if arm else None for arm in arms]
    on, off = (_outcome(load, *side, members, by) if side else None for side in sides)
    steady = [tally for arm, tally in filter(None, sides) if arm.timed and not arm.overloaded]
    if len(steady) < len(sides):
        return Pair(on, off, None, None)
    return Pair(on, off, _gain(steady, "ttft_ms"), _gain(steady, "e2e_ms"))


def _gain(tallies: list[Tally], metric: str) -> float | None:
    """Failures rank as the slowest, or an arm would gain by dropping its slow requests."""
    new, old = (percentile(getattr(each, metric), 50, each.failed()) for each in tallies)
    return 1 - new / old if new and old else None


def _outcome(load: Load, arm: Arm, tally: Tally, members: list[int], by: str) -> Outcome:
    span_s = (tally.end_ps - load.from_ps) / PS_PER_S
    # A fleet is paid for whole, so its cost has no share by task or tenant.
    cost = arm.fleet_cost if by == "all" else None
    return Outcome(
        request_hit_rate=tally.request_hit_rate() if arm.has_hits else None,
        token_coverage=tally.token_hit_rate() if arm.has_hits else None,
        cached_tokens=tally.cached_tokens if arm.has_hits else None,
        failed=tally.failed() if arm.timed else None,
        ttft_ms=describe(tally.ttft_ms) if arm.timed else None,
        e2e_ms=describe(tally.e2e_ms) if arm.timed else None,
        output_tokens_per_s=tally.output_tokens / span_s if arm.timed and span_s > 0 else None,
        cost=arm.cost(members) if arm.costs else cost,
        overloaded=arm.overloaded,
    )
