"""Why vLLM and SGLang differ: runs that make them alike in one respect after another."""

from math import isnan, lcm
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from kvsim.models.deployment import NAMES, resolve
from kvsim.models.timing import Timing
from kvsim.scenario.types import Scenario, Vllm
from kvsim.sim.results.types import Summary
from kvsim.studies.metrics import readings
from kvsim.studies.trials import Trials, Variant

_AMPLE_KV_TOKENS = 10**11
_BY_TRUST = ("given", "measured", "transferred", "estimated")
_UNLIKE_RANGES = 4
_UNLIKE_RUNS = 10
_UNLIKE_EXTRAPOLATION = 0.25

Pair = tuple[Variant, Variant]


class Rung(Struct, frozen=True):
    """What one cause adds to each metric, from the baseline to the other scenario."""

    cause: str
    differences: dict[str, float]


class Ladder(NamedTuple):
    """Each pair keeps what the one before it made equal."""

    as_given: Pair
    equal_kv: Pair
    equal_steps: Pair
    equal_blocks: Pair
    ample_kv: Pair
    lender: str  # the engine whose step times both use

    def rungs(self, trials: Trials) -> list[Rung]:
        """They add up to the whole difference. What is left with ample KV is scheduling."""
        gaps = [_gap(*(trials.summary(variant) for variant in pair)) for pair in self[:5]]
        names = [name for name in gaps[0] if all(name in gap for gap in gaps)]
        gaps.append(dict.fromkeys(names, 0))
        causes = "KV pool size", "kernel speed", "block rounding", "eviction", "scheduling"
        return [
            Rung(cause, {name: gaps[place][name] - gaps[place + 1][name] for name in names})
            for place, cause in enumerate(causes)
        ]


def _gap(base: Summary, other: Summary) -> dict[str, float]:
    after = readings(other)
    gaps = {m.name: after[m].value - r.value for m, r in readings(base).items() if m in after}
    return {name: gap for name, gap in gaps.items() if not isnan(gap)}


def why_no_ladder(base: Scenario, other: Scenario) -> str | None:
    if replace(base, engine=other.engine) != other:
        return "the scenarios differ in more than their engines"
    if any(change.rollout and change.rollout.engine for change in base.changes):
        return "a rollout changes the engine"
    return None


def ladder(base: Scenario, other: Scenario) -> Ladder:
    """The same runs whichever comes first: the smaller pool, and the better-founded step times."""
    given = Variant(base), Variant(other)
    deployments = {each.engine.kind: resolve(each.engine) for each in (base, other)}
    settings = [each.settings for each in deployments.values()]
    unit = lcm(*(each.block_size for each in settings))
    kv_tokens = min(each.kv_tokens for each in settings) // unit * unit
    lender = min(sorted(deployments, reverse=True), key=lambda k: _rank(deployments[k].timing))
    timing = deployments[lender].timing

    def with_steps(variant: Variant) -> Variant:
        scenario = variant.scenario
        if deployments[scenario.engine.kind].timing == timing:
            return variant
        engine = replace(scenario.engine, step_scale=timing.scale)
        return Variant(replace(scenario, engine=engine), timing)

    def with_blocks(variant: Variant) -> Variant:
        if not isinstance(variant.scenario.engine, Vllm):
            return variant
        return _with_flags(variant, block_size=deployments["sglang"].settings.block_size)

    def with_pool(variant: Variant) -> Variant:
        has_it = deployments[variant.scenario.engine.kind].settings.kv_tokens == kv_tokens
        return variant if has_it else _with_kv(variant, kv_tokens)

    pairs: list[Pair] = [given]
    for step in (with_pool, with_steps, with_blocks, lambda each: _with_kv(each, _AMPLE_KV_TOKENS)):
        pairs.append((step(pairs[-1][0]), step(pairs[-1][1])))
    return Ladder(pairs[0], pairs[1], pairs[2], pairs[3], pairs[4], NAMES[lender])


def _rank(timing: Timing) -> tuple[int, int]:
    return _BY_TRUST.index(timing.basis), -(timing.error.runs if timing.error else 0)


def _with_kv(variant: Variant, kv_tokens: int) -> Variant:
    engine = variant.scenario.engine
    if isinstance(engine, Vllm) and (engine.flags.max_model_len or 0) > kv_tokens:
        variant = _with_flags(variant, max_model_len=kv_tokens)  # or it would not start
    engine = replace(variant.scenario.engine, kv_tokens=kv_tokens)
    return variant._replace(scenario=replace(variant.scenario, engine=engine))


def _with_flags(variant: Variant, **flags: int) -> Variant:
    engine = variant.scenario.engine
    engine = replace(engine, flags=replace(engine.flags, **flags))
    return variant._replace(scenario=replace(variant.scenario, engine=engine))


def unequal_evidence(timings: list[Timing], summaries: list[Summary]) -> str | None:
    """Why two engines' step times cannot say which is faster, if they cannot."""
    one, two = timings
    names = [NAMES[each.setup.engine] for each in summaries]
    if one.basis != two.basis:
        return f"{names[0]}'s step times are {one.basis}, and {names[1]}'s {two.basis}"
    if one.basis == "given":
        return None
    if one.basis != "measured":
        return "neither engine was measured on this set-up"
    if not (one.error and two.error):
        return "a profile has no held-out error"
    if (one.error.ttft is None) != (two.error.ttft is None):
        return "the profiles were fitted on different kinds of benchmark"
    if _apart(one.error.runs, two.error.runs) >= _UNLIKE_RUNS:
        return f"the profiles were checked on {one.error.runs:,} and {two.error.runs:,} runs"
    if one.range and two.range:
        widest = max(map(_apart, astuple(one.range), astuple(two.range)))
        if widest >= _UNLIKE_RANGES:
            return f"one profile's benchmarks reach {widest:,.0f} times as far as the other's"
    beyond = [each.step_times.extrapolated_share or 0 for each in summaries]
    if abs(beyond[0] - beyond[1]) >= _UNLIKE_EXTRAPOLATION:
        return "{:.0%} and {:.0%} of GPU time lay beyond the measured ranges".format(*beyond)
    return None


def _apart(one: int, two: int) -> float:
    return max(one, two) / max(1, min(one, two))
