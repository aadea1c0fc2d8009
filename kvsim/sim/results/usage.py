"""The GPUs that a fleet held, and how evenly its replicas were used."""

from bisect import bisect_left
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from kvsim.models.prices import gpu_hour_price
from kvsim.scenario.prices import Prices
from kvsim.scenario.units import NEVER, PS_PER_S
from kvsim.sim.attempt import Attempt
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results.effort import Routed
from kvsim.sim.results.types import Spending, TierUse

_BRIEF_SHARE = 0.25  # of the longest service; a replica that served less gives mostly noise


class GpuUse(NamedTuple):
    peak: int
    hours: float


def gpu_use(pods: list[Pod], start_ps: int, end_ps: int) -> GpuUse:
    """A replica holds its GPUs from its creation until it has drained."""
    steps: Counter[int] = Counter()
    gpu_ps = 0
    for pod in pods:
        since_ps, until_ps = max(pod.created_ps, start_ps), pod.stopped_ps
        if since_ps < until_ps and since_ps <= end_ps:
            steps[since_ps] += pod.deployment.gpus
            steps[until_ps] -= pod.deployment.gpus
            gpu_ps += pod.deployment.gpus * (min(until_ps, end_ps) - since_ps)
    held = peak = 0
    for time_ps in sorted(steps):
        held += steps[time_ps]
        peak = max(peak, held)
    return GpuUse(peak, gpu_ps / PS_PER_S / 3600)


def spending(
    prices: Prices,
    pods: list[Pod],
    start_ps: int,
    end_ps: int,
    completed: int,
    tiers: list[TierUse],
) -> Spending:
    total = sum(
        gpu_hour_price(prices, gpu)
        * gpu_use([pod for pod in pods if pod.deployment.gpu == gpu], start_ps, end_ps).hours
        for gpu in dict.fromkeys(pod.deployment.gpu for pod in pods)
    )
    total += sum(prices.gib_hour.get(tier.name, 0) * tier.gib_hours for tier in tiers)
    hours = (end_ps - start_ps) / PS_PER_S / 3600
    return Spending(
        total=total,
        per_hour=total / hours if hours else None,
        per_million_requests=total / completed * 1e6 if completed else None,
        currency=prices.currency,
        as_of=prices.as_of.isoformat() if prices.as_of else None,
    )


def imbalance(pods: list[Pod], attempts: list[Attempt]) -> float | None:
    """The most tries that a replica got, over an even share of those sent while it served."""
    routed = Routed(attempts, pods[-1].replica.number + 1)
    served = [pod for pod in pods if pod.routed_ps != NEVER]
    steps: Counter[int] = Counter({NEVER: 0})
    for pod in served:
        steps[pod.routed_ps] += 1
        steps[pod.removed_ps] -= 1
    times_ps = sorted(steps)
    even = {times_ps[0]: 0.0}  # what a replica that always served would have had by then
    serving = 0
    for start_ps, end_ps in pairwise(times_ps):
        serving += steps[start_ps]
        sent = bisect_left(routed.sent_ps, end_ps) - bisect_left(routed.sent_ps, start_ps)
        even[end_ps] = even[start_ps] + (sent / serving if serving else 0)
    shares = {pod.replica.number: even[pod.removed_ps] - even[pod.routed_ps] for pod in served}
    least = _BRIEF_SHARE * max(shares.values(), default=0)
    ratios = [routed.tries[number] / share for number, share in shares.items() if share > least]
    return max(ratios, default=None)
