"""The cheapest mix of prefill and decode replicas, and the ordinary fleets to hold it against."""

from collections.abc import Sequence

from msgspec.structs import replace

from kvsim.models.deployment import Deployment
from kvsim.models.prices import gpu_hour_price
from kvsim.scenario.disaggregation import Disaggregation
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.halves import prefill_revisions
from kvsim.studies.sizing.search import first_passing
from kvsim.studies.sizing.setups import Candidate
from kvsim.studies.sizing.sizer import Bounds, Sizer
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import SizeAtError
from kvsim.studies.sizing.variants import with_prefill


def prefill_gpus(scenario: Scenario, decode: Deployment) -> int:
    if (section := scenario.disaggregation) is None:
        return 0
    return section.prefill.replicas * _prefill(scenario, section, decode).gpus


def both_ways(
    option: Candidate, trials: Trials, conditions: Sequence[str], bounds: Bounds
) -> list[Candidate]:
    """Ordinary fleets come first, so that they win a tie. The other has its prefill pool sized."""
    scenario = option.scenario
    if scenario is None or (section := scenario.disaggregation) is None:
        return [option]
    replicas, _ = _Mixes(scenario, section, trials, conditions, bounds).cheapest()
    name = f"Disaggregated, with {replicas:,} for prefill: {option.name}"
    split = option._replace(name=name, scenario=with_prefill(scenario, replicas))
    return [*_ordinary(option, scenario, section), split]


def at_step_scale(sizer: Sizer, scale: float, replicas: int) -> SizeAtError:
    if (section := sizer.scenario.disaggregation) is None:
        return sizer.at_step_scale(scale, replicas)
    most = sizer.near(max(replicas, section.prefill.replicas))
    trials, bounds = sizer.trials.with_steps(scale), Bounds(most, most)
    prefill, decode = _Mixes(sizer.scenario, section, trials, sizer.conditions, bounds).cheapest()
    return SizeAtError(scale, decode, most, prefill if decode else None)


def _ordinary(option: Candidate, scenario: Scenario, section: Disaggregation) -> list[Candidate]:
    """The decode pool's engine behind either pool's router, through the changes of both."""
    merged = [replace(each, pool=None) for each in scenario.changes]
    changes = tuple(each for at, each in enumerate(merged) if each not in merged[:at])
    found = {}
    for pool in (section.prefill, scenario.fleet):
        fleet = replace(scenario.fleet, router=pool.router, router_options=pool.router_options)
        found[pool.router] = option._replace(
            name=f"Ordinary, {pool.router}: {option.name}",
            scenario=replace(scenario, fleet=fleet, changes=changes, disaggregation=None),
        )
    return list(found.values())


def _prefill(scenario: Scenario, section: Disaggregation, decode: Deployment) -> Deployment:
    return prefill_revisions(scenario, section, decode).first.deployment


class _Mixes:
    """It takes it that a replica more in either pool does no harm."""

    def __init__(
        self,
        scenario: Scenario,
        section: Disaggregation,
        trials: Trials,
        conditions: Sequence[str],
        bounds: Bounds,
    ) -> None:
        self._scenario, self._trials = scenario, trials
        self._conditions, self._bounds = conditions, bounds
        self._most = bounds.most
        decode = trials.deployment(scenario)
        self._prices = [
            each.gpus * (gpu_hour_price(scenario.prices, each.gpu) if scenario.prices else 1)
            for each in (_prefill(scenario, section, decode), decode)
        ]

    def cheapest(self) -> tuple[int, int | None]:
        """Prefill and decode replicas; None if no mix passes.

        It walks the edge of what passes, from the fewest prefill replicas to the fewest decode.
        """
        ample = 1
        while not self._passes(ample, ample):
            if ample == self._most:
                return self._most, None
            ample = min(self._most, 2 * ample)
        roomy = min(self._most, 2 * ample)
        if not self._passes(roomy, roomy):
            roomy = ample
        least_prefill = first_passing(lambda n: self._passes(n, roomy), ample, roomy) or ample
        least_decode = first_passing(lambda n: self._passes(roomy, n), ample, roomy) or ample
        best, lowest, decode = (ample, ample), self._price(ample, ample), roomy
        for prefill in range(min(least_prefill, ample), roomy + 1):
            if self._price(prefill, min(least_decode, ample)) >= lowest:
                break
            if (found := self._fewest_decode(prefill, decode)) is not None:
                decode = found
                if self._price(prefill, decode) < lowest:
                    best, lowest = (prefill, decode), self._price(prefill, decode)
        return best

    def _fewest_decode(self, prefill: int, most: int) -> int | None:
        return first_passing(lambda decode: self._passes(prefill, decode), most, most)

    def _passes(self, prefill: int, decode: int) -> bool:
        scenario = with_prefill(self._scenario, prefill)
        return not Sizer(scenario, self._trials, self._conditions, self._bounds).broken(decode)

    def _price(self, prefill: int, decode: int) -> float:
        return prefill * self._prices[0] + decode * self._prices[1]
