"""Three independent gates. A failed request counts as slower than any limit."""

from collections.abc import Callable

from kvsim.scenario.accept import Accept
from kvsim.sim.results.percentiles import MIN_TAIL_SAMPLES, is_thin, percentile
from kvsim.sim.results.tally import Tally
from kvsim.studies.acceptance.arms import Arms
from kvsim.studies.acceptance.loads import Load
from kvsim.studies.acceptance.types import Basis, Gate, Verdict

_BUDGETS = {"warm": "warm_ttft_gain", "mixed": "mixed_tail_regression", "cold": "cold_timeout_s"}
_COLD_PERCENT = 90  # no percentile is read, but it takes as many requests to show a tail
_OVERLOADED = Verdict(
    "failed", "OVERLOADED with caching on: latency grows as long as the load lasts"
)


def judge(
    budget: Accept, loads: dict[str, Load], simulated: dict[str, Arms], measured: dict[str, Arms]
) -> dict[str, Gate]:
    gates = {}
    for name in _BUDGETS:
        predicted = _verdict(name, budget, loads[name].counted, simulated[name])
        real = measured.get(name)
        decided = _verdict(name, budget, loads[name].counted, real) if real else predicted
        basis: Basis = "measured" if real else "simulated"
        gates[name] = Gate(decided.status, decided.reason, basis, predicted)
    return gates


def _verdict(name: str, budget: Accept, counted: list[int], arms: Arms) -> Verdict:
    on, off = arms
    if (limit := getattr(budget, _BUDGETS[name])) is None:
        return _open(f"no budget: set accept.{_BUDGETS[name]}")
    if on is None:
        return _open("no result with caching on")
    if not on.timed:
        return _open("a hosted API has no latency model; replay the load and give --measured")
    if name == "cold":
        return _OVERLOADED if on.overloaded else _cold(on.tally(counted), limit, budget)
    if off is None:
        return _open("no result with caching off")
    percent = budget.warm_percentile if name == "warm" else budget.tail_percentile
    if on.overloaded:
        return _OVERLOADED
    if is_thin(len(counted), percent):
        return _too_few(len(counted), percent)
    cached, plain = on.tally(counted), off.tally(counted)
    if cached.failed() > plain.failed() + budget.failed_share * len(counted):
        failures = f"{cached.failed():,} of {len(counted):,} requests fail"
        return Verdict("failed", f"{failures}, against {plain.failed():,} with caching off")
    within: Callable[[float, float], bool] = (
        (lambda new, old: new < old and new <= (1 - limit) * old)
        if name == "warm"
        else (lambda new, old: new <= (1 + limit) * old)
    )
    metrics = ("ttft",) if name == "warm" else ("ttft", "e2e")
    checks = [_compared(each, percent, cached, plain, within, off.overloaded) for each in metrics]
    allowed = f"must fall by {limit:.0%}" if name == "warm" else f"may rise by {limit:.0%}"
    reason = f"{'; '.join(text for _, text in checks)} ({allowed}; n = {len(counted):,})"
    return Verdict("passed" if all(met for met, _ in checks) else "failed", reason)


def _compared(
    metric: str,
    percent: int,
    cached: Tally,
    plain: Tally,
    within: Callable[[float, float], bool],
    overloaded: bool,
) -> tuple[bool, str]:
    new, old = (
        percentile(getattr(each, f"{metric}_ms"), percent, each.failed())
        for each in (cached, plain)
    )
    name = f"p{percent} {metric.upper()}"
    if new is None:
        return False, f"{name} falls on a failed request"
    if old is None:
        return True, f"{name} is {new:,.0f} ms, and without caching falls on a failed request"
    if overloaded:
        return within(new, old), f"{name} is {new:,.0f} ms, and without caching it is OVERLOADED"
    change = f", {new / old - 1:+.1%}" if old else ""
    return within(new, old), f"{name} is {new:,.0f} ms against {old:,.0f} ms{change}"


def _cold(tally: Tally, timeout_s: float, budget: Accept) -> Verdict:
    late = sum(ms > 1000 * timeout_s for ms in tally.e2e_ms)
    slowest = f"; the slowest takes {tally.e2e_ms[-1] / 1000:,.1f} s" if tally.e2e_ms else ""
    reason = (
        f"of {tally.requests:,} requests, {tally.failed():,} fail and {late:,} exceed"
        f" {timeout_s:,g} s{slowest}"
    )
    if late + tally.failed() > budget.failed_share * tally.requests:
        return Verdict("failed", reason)
    if is_thin(tally.requests, _COLD_PERCENT):
        return _too_few(tally.requests, _COLD_PERCENT)
    return Verdict("passed", reason)


def _too_few(count: int, percent: int) -> Verdict:
    needed = 100 * MIN_TAIL_SAMPLES // (100 - percent)
    return _open(f"too few samples: {count:,} requests of the {needed:,} needed")


def _open(reason: str) -> Verdict:
    return Verdict("not evaluated", reason)
