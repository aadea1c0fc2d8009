"""The tiers of a fleet: a replica's own end with it, and the shared ones outlive every replica."""

from kvsim.models.deployment import Deployment
from kvsim.models.tiers import PRESETS, Tiering, TierSettings, resolve_tiers
from kvsim.scenario.caching import Caching
from kvsim.sim.attempt import Attempt
from kvsim.sim.cache.level import Level, Meter, Site
from kvsim.sim.engines.offload import Offload
from kvsim.sim.engines.replica import Replica
from kvsim.sim.engines.turns import Turns


class Tiers:
    def __init__(self, cache: Caching, deployments: list[Deployment]) -> None:
        self.hits: dict[Attempt, dict[str, int]] = {}
        self.meters: dict[str, Meter] = {}
        self.counted_from_ps = 0
        self.by_name: dict[str, TierSettings] = {}  # as the first deployment with each has it
        self._cache = cache
        self._tierings: dict[str, Tiering] = {}
        self._shared: dict[str, Site] = {}
        self._turns = Turns()
        for deployment in deployments:
            self.of(deployment)

    def of(self, deployment: Deployment) -> Tiering:
        key = repr(deployment.engine)
        if key not in self._tierings:
            tiering = resolve_tiers(self._cache, deployment.engine, deployment.settings)
            self._tierings[key] = tiering
            for tier in tiering.tiers:
                self.by_name.setdefault(tier.name, tier)
        return self._tierings[key]

    def notes(self) -> list[str]:
        return [note for tiering in self._tierings.values() for note in tiering.notes]

    def connector(self, deployment: Deployment) -> Offload | None:
        """For one scheduler of a new replica."""
        tiering = self.of(deployment) if self.by_name else None
        if not (tiering and tiering.tiers):
            return None
        levels: list[Level] = []
        for tier in tiering.tiers:
            site = Site(tier)
            if tier.shared:
                site = self._shared.setdefault(tier.name, site)
            meter = self.meters.setdefault(tier.name, Meter(self.counted_from_ps))
            levels.append(Level(tier, site, tiering.keys, meter, levels[-1] if levels else None))
        loading = PRESETS[tiering.tiers[0].preset].loading
        return Offload(levels, loading, tiering.prefetch, deployment.settings.caching, self.hits)

    def join(self, replica: Replica) -> None:
        if self._shared:
            self._turns.join(replica)
