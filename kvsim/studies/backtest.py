"""How well does a scenario predict a real replay of its trace?"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.calibration.readers import read_results
from kvsim.calibration.replay import figures_from
from kvsim.calibration.runs import Figures, Run, Sample, figures_of
from kvsim.calibration.scores import Comparison, compare
from kvsim.models.profile import read_profile
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import simulate
from kvsim.studies.traffic import read_traffic
from kvsim.traces.trace import Request

STEP_MARGIN = 0.1
_SAME = "is it a replay of this one?"


class Phase(Struct, frozen=True):
    """The requests that arrived in one span of time."""

    run: Comparison
    faster: Figures
    slower: Figures


class Backtest(Shown, Struct, frozen=True, dict=True):
    """`faster` and `slower` have steps that are 10% off. Near saturation they lie far apart."""

    runs: list[Comparison]
    faster: Figures
    slower: Figures
    phases: list[Phase]
    same_cached_share: float | None  # of requests, where the server reported its cached tokens
    notes: list[str]


@repeatable
def backtest(
    scenario: Source,
    measured: str | PathLike[str],
    overrides: Overrides = (),
    *,
    phases_s: Sequence[float] | None = None,
) -> Backtest:
    """Compare a scenario with the per-request results of its trace on real servers.

    `phases_s` has the times that divide it into phases: by default, those at which its changes
    began and had settled.
    """
    real = read_replay(Path(measured))
    loaded, trace = read_traffic(scenario, overrides)
    requests = matching(real, trace.requests)
    for sample, request in zip(real.samples, requests, strict=True):
        if request.replica < 0 and sample.replica is not None:
            request.replica = sample.replica
    try:
        results = [
            simulate(with_steps(loaded, 1 + margin), trace=trace)
            for margin in (0, -STEP_MARGIN, STEP_MARGIN)
        ]
    except InputError as error:
        raise load_document(scenario, overrides).locate(error) from None
    sides = [_attempts_of(requests, each) for each in results]

    def phase(name: str, members: Sequence[int]) -> Phase:
        predicted, *ends = (figures_from([side[each] for each in members]) for side in sides)
        figures = figures_of([real.samples[each] for each in members])
        return Phase(compare(name, predicted, figures), *ends)

    whole = phase(real.name, range(len(requests)))
    spans = _spans(requests, _settling_s(results[0]) if phases_s is None else phases_s)
    pairs = zip(real.samples, sides[0], strict=True)
    same = sum(sample.cached_tokens == attempt.cached_tokens for sample, attempt in pairs)
    notes = list(results[0].summary.notes)
    if left_out := len(trace.requests) - len(requests):
        notes.append(f"{left_out:,} requests have no measured result, and count on neither side.")
    if failed := len(requests) - whole.run.predicted.requests:
        notes.append(f"{failed:,} requests that were really served failed in the simulation.")
    return Backtest(
        [whole.run],
        whole.faster,
        whole.slower,
        [phase(*each) for each in spans.items()] if len(spans) > 1 else [],
        None if real.measured.token_hit_rate is None else same / len(requests),
        notes,
    )


def read_replay(path: Path) -> Run:
    found = read_results([path])
    if len(found) != 1 or not isinstance(real := found[0], Run) or not real.samples:
        raise InputError("expected one run, with a row for each request", path)
    return real


def has_length(sample: Sample, request: Request) -> bool:
    """A chat template adds a few tokens."""
    return abs(sample.input_tokens - request.input_tokens) <= 64 + 0.05 * request.input_tokens


def with_steps(scenario: Scenario, scale: float) -> Scenario:
    engine = replace(scenario.engine, step_scale=scenario.engine.step_scale * scale)
    return replace(scenario, engine=engine)


def replay_scenario(profile: Path, trace: Path) -> dict[str, Any]:
    """A trace sent on its own clock to the very server that a profile was measured on."""
    engine = to_builtins(read_profile(profile).engine) | {"profile": str(profile)}
    return {"workload": {"trace": str(trace), "arrivals": "exact"}, "engine": engine}


def _attempts_of(requests: list[Request], result: Result) -> list[Attempt]:
    attempts = {each.request: each for each in result.attempts}
    return [attempts[request] for request in requests]


def _settling_s(result: Result) -> list[float]:
    if not (occurrences := result.occurrences):
        return []
    bounds_ps = occurrences[0].start_ps, max(each.end_ps for each in occurrences)
    return [each / PS_PER_S for each in bounds_ps if each != NEVER]


def _spans(requests: list[Request], bounds_s: Sequence[float]) -> dict[str, list[int]]:
    """The places of the requests that arrived between each two bounds, if there are any."""
    if not (bounds := sorted(set(bounds_s))):
        return {}
    between = [f"{start:,g} to {end:,g} s" for start, end in pairwise(bounds)]
    names = [f"Before {bounds[0]:,g} s", *between, f"After {bounds[-1]:,g} s"]
    spans: list[list[int]] = [[] for _ in names]
    for place, request in enumerate(requests):
        spans[bisect_right(bounds, request.arrival_ps / PS_PER_S)].append(place)
    return {name: places for name, places in zip(names, spans, strict=True) if places}


def matching(real: Run, requests: list[Request]) -> list[Request]:
    """The request of each sample: by the `index` column, or else in order of sending."""
    indexes = [each.index for each in real.samples if each.index is not None]
    if len(indexes) < len(real.samples):
        if len(real.samples) != len(requests):
            counts = f"has {len(real.samples):,} results for {len(requests):,} requests"
            raise InputError(f"{counts}; add an 'index' column: the row in the trace", real.where)
        indexes = [each.index for each in requests]
    rows = {each.index: each for each in requests}
    if len(set(indexes)) < len(indexes) or not rows.keys() >= set(indexes):
        raise InputError(
            f"'index' must name each of the trace's rows once, from 0; {_SAME}", real.where
        )
    for sample, index in zip(real.samples, indexes, strict=True):
        tokens = rows[index].input_tokens
        if not has_length(sample, rows[index]):
            cause = f"request {index} has {sample.input_tokens:,} input tokens, and {tokens:,}"
            raise InputError(f"{cause} in the trace; {_SAME}", real.where)
    return [rows[index] for index in indexes]
