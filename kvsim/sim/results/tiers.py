"""What each tier gave, moved and cost."""

from collections import Counter

from kvsim.models.tiers import GIB
from kvsim.scenario.prices import Prices
from kvsim.scenario.tiers import GPU
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.attempt import Attempt
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.fleet.tiers import Tiers
from kvsim.sim.results.types import TierUse


def tier_use(
    tiers: Tiers, pods: list[Pod], attempts: list[Attempt], start_ps: int, end_ps: int
) -> list[TierUse]:
    if not tiers.by_name:
        return []
    hits: Counter[str] = Counter()
    for attempt in attempts:
        hits.update(tiers.hits.get(attempt.first_admitted(), {}))
    byte_ps: Counter[str] = Counter()
    for pod in pods:
        held_ps = max(0, min(pod.stopped_ps, end_ps) - max(pod.created_ps, start_ps))
        for tier in tiers.of(pod.deployment).tiers:
            byte_ps[tier.name] += tier.capacity_bytes * pod.deployment.ranks * held_ps
    uses = []
    for name, tier in tiers.by_name.items():
        held = tier.capacity_bytes * (end_ps - start_ps) if tier.shared else byte_ps[name]
        meter = tiers.meters.get(name)
        use = TierUse(
            name=name,
            preset=tier.preset,
            shared=tier.shared,
            tokens=tier.capacity_bytes // tier.token_bytes,
            gib=tier.capacity_bytes / GIB,
            chunk_tokens=tier.chunk_tokens,
            hit_tokens=hits[name],
            read_bytes=meter.read_bytes if meter else 0,
            written_bytes=meter.written_bytes if meter else 0,
            gib_hours=held / GIB / PS_PER_S / 3600,
        )
        uses.append(use)
    return uses


def hits_by_tier(uses: list[TierUse], cached_tokens: int) -> dict[str, int]:
    below = {use.name: use.hit_tokens for use in uses}
    return {GPU: cached_tokens - sum(below.values()), **below}


def price_notes(prices: Prices | None, uses: list[TierUse]) -> list[str]:
    return [
        f"The cost leaves out the {use.name} tier: prices.gib_hour has no price for it."
        for use in uses
        if prices and use.name not in prices.gib_hour
    ]
