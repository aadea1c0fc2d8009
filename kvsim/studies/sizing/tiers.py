"""More GPUs, or more memory? Each candidate of a search at several sizes of its tiers."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

from msgspec import ValidationError, convert
from msgspec.structs import replace

from kvsim.models.tiers import listed_tiers
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.tiers import Gib
from kvsim.scenario.types import Scenario
from kvsim.studies.sizing.setups import MOST_CANDIDATES, Candidate

OPTION = "--tier-gib"


def with_tier_sizes(
    scenario: Scenario, options: list[Candidate], tier_gib: Mapping[str, Sequence[float]]
) -> list[Candidate]:
    if not tier_gib:
        return options
    try:
        sizes = convert({name: list(each) for name, each in tier_gib.items()}, dict[str, list[Gib]])
    except ValidationError:
        raise InputError("expected sizes of 0 GiB or more", OPTION) from None
    tiers = listed_tiers(scenario.cache, scenario.engine)
    names = [tier.name for tier in tiers]
    for name in sizes:
        if name not in names:
            hint = nearest(name, names) if names else f"add `cache: {{tiers: [{{name: {name}}}]}}`"
            raise InputError(f"the scenario has no tier '{name}'; {hint}", OPTION)
        if not scenario.prices or name not in scenario.prices.gib_hour:
            example = f"prices: {{gpu_hour: {{GPU: PRICE}}, gib_hour: {{{name}: PRICE}}}}"
            cause = f"are needed to weigh a tier against GPUs; add `{example}`"
            raise InputError(cause, key="prices")
    axes = [sorted(set(each)) for each in sizes.values()]
    if not 0 < (count := len(options) * prod(map(len, axes))) <= MOST_CANDIDATES:
        raise InputError(f"makes {count:,} set-ups; expected 1 to {MOST_CANDIDATES}", OPTION)
    found = []
    for option, values in product(options, product(*axes)):
        gib = dict(zip(sizes, values, strict=True))
        resized = tuple(
            replace(tier, tokens=None, gib=gib[tier.name]) if tier.name in gib else tier
            for tier in tiers
        )
        cache = replace(scenario.cache, tiers=resized)
        parts = [f"{size:,g} GiB of {name}" if size else f"no {name}" for name, size in gib.items()]
        variant = option.scenario and replace(option.scenario, cache=cache)
        found.append(option._replace(name=", ".join([option.name, *parts]), scenario=variant))
    return found
