"""How well does a scenario predict a real replay of its trace?"""

from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from kvsim.calibration.readers import read_results
from kvsim.calibration.replay import figures_from
from kvsim.calibration.runs import Figures, Run
from kvsim.calibration.scores import Comparison, compare
from kvsim.models.profile import read_profile
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_scenario
from kvsim.sim.attempt import Attempt
from kvsim.studies.run import run

STEP_MARGIN = 0.1
_SAME = "is it a replay of this one?"


class Backtest(Struct, frozen=True):
    """`faster` and `slower` have steps that are 10% off. Near saturation they lie far apart."""

    runs: list[Comparison]
    faster: Figures
    slower: Figures
    same_cached_share: float | None  # of requests, where the server reported its cached tokens
    notes: list[str]


def backtest(
    scenario: Source, measured: str | PathLike[str], overrides: Overrides = ()
) -> Backtest:
    """Compare a scenario with the per-request results of its trace on real servers."""
    found = read_results([Path(measured)])
    if len(found) != 1 or not isinstance(real := found[0], Run) or not real.samples:
        raise InputError("expected one run, with a row for each request", Path(measured))
    result = run(scenario, overrides)
    attempts = _matching(real, result.in_trace_order())
    pairs = zip(real.samples, attempts, strict=True)
    same = sum(sample.cached_tokens == attempt.cached_tokens for sample, attempt in pairs)

    def with_steps(scale: float) -> Figures:
        scale *= result.scenario.engine.step_scale
        other = run(load_scenario(scenario, overrides), {"engine.step_scale": scale})
        return figures_from(_matching(real, other.in_trace_order()))

    predicted = figures_from(attempts)
    notes = list(result.summary.notes)
    if left_out := result.summary.requests - len(attempts):
        notes.append(f"{left_out:,} requests have no measured result, and count on neither side.")
    if failed := len(attempts) - predicted.requests:
        notes.append(f"{failed:,} requests that were really served failed in the simulation.")
    return Backtest(
        [compare(real.name, predicted, real.measured)],
        with_steps(1 - STEP_MARGIN),
        with_steps(1 + STEP_MARGIN),
        None if real.measured.token_hit_rate is None else same / len(attempts),
        notes,
    )


def replay_scenario(profile: Path, trace: Path) -> dict[str, Any]:
    """A trace sent on its own clock to the very server that a profile was measured on."""
    engine = to_builtins(read_profile(profile).engine) | {"profile": str(profile)}
    return {"workload": {"trace": str(trace), "arrivals": "exact"}, "engine": engine}


def _matching(real: Run, attempts: list[Attempt]) -> list[Attempt]:
    """By the `index` column, or else in order of sending."""
    indexes = [each.index for each in real.samples if each.index is not None]
    if len(indexes) < len(real.samples):
        if len(real.samples) != len(attempts):
            counts = f"has {len(real.samples):,} results for {len(attempts):,} requests"
            raise InputError(f"{counts}; add an 'index' column: the row in the trace", real.where)
        ordered = sorted(attempts, key=lambda each: each.arrival_ps)
        indexes = [each.request.index for each in ordered]
    if len(set(indexes)) < len(indexes) or max(indexes) >= len(attempts):
        raise InputError(
            f"'index' must name each of the trace's rows once, from 0; {_SAME}", real.where
        )
    for sample, index in zip(real.samples, indexes, strict=True):
        tokens = attempts[index].request.input_tokens
        # A chat template adds a few tokens.
        if abs(sample.input_tokens - tokens) > 64 + 0.05 * tokens:
            cause = f"request {index} has {sample.input_tokens:,} input tokens, and {tokens:,}"
            raise InputError(f"{cause} in the trace; {_SAME}", real.where)
    return [attempts[index] for index in indexes]
