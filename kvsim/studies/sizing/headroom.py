"""How much traffic does this fleet take, and what stops it from taking more?"""

from __future__ import annotations

from functools import cached_property
from math import floor, log2
from typing import TYPE_CHECKING

from msgspec import to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.models.deployment import Deployment
from kvsim.models.settings import VllmSettings
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Cost, Scenario
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sizing.common import Runs, cautions, scenario_with_slo
from kvsim.studies.sizing.reasons import why_missed
from kvsim.studies.sizing.search import last_passing
from kvsim.studies.sizing.trials import Trials, Tweak, scaled_steps
from kvsim.studies.sizing.types import HeadroomSummary, Load, LoadAtError, Reason, Relief
from kvsim.studies.uncertainty import step_scales
from kvsim.traces.growth import scale_clock, scale_rate
from kvsim.traces.workload import load_trace

if TYPE_CHECKING:
    import pandas as pd

_LEVELS_TO_DOUBLE = 32  # so that neighbouring levels of traffic are 2% apart
_MOST_DOUBLINGS = 8
_FEWEST_SESSIONS, _MOST_REQUESTS = 20, 2_000_000
_CURVE = (-64, -32, -20, -10, -4, 0, 1, 5, 12)  # levels from the limit
_NOISE_LEVELS = 2


class Headroom(Shown):
    def __init__(self, summary: HeadroomSummary, evidence: dict[str, Result]) -> None:
        self.summary = summary
        self.evidence = evidence

    @cached_property
    def points(self) -> pd.DataFrame:
        import pandas as pd

        rows = to_builtins(self.summary.points)
        for row in rows:
            row |= {check["name"]: check["value_ms"] for check in row.pop("slo")}
        return pd.DataFrame(rows)


class _Traffic:
    """Levels of traffic, each as `workload.rate_scale` makes it. Level 0 is the scenario's."""

    def __init__(self, scenario: Scenario, runs: Runs) -> None:
        self._scenario, self._runs = scenario, runs
        workload = scenario.workload
        plain = replace(workload, rate_scale=1, clock_scale=1)
        self._read = None if workload.generate else load_trace(plain, scenario.seed, runs.on_rows)
        requests = self.at(0)[0].trace.requests
        sessions = len({request.session for request in requests})
        self.least = -_levels(sessions / _FEWEST_SESSIONS)
        self.most = _levels(_MOST_REQUESTS / len(requests))

    def scale(self, level: int) -> float:
        own = float(self._scenario.workload.rate_scale)
        return float(f"{own * 2 ** (level / _LEVELS_TO_DOUBLE):.3g}") if level else own

    def at(self, level: int, tweak: Tweak | None = None) -> tuple[Trials, Scenario]:
        scale, seed = self.scale(level), self._scenario.seed
        workload = replace(self._scenario.workload, rate_scale=scale)
        if self._read is None or scale == 1:
            trace = load_trace(workload, seed, lambda rows: None)
        else:
            trace = scale_rate(self._read, scale, stream(seed, "growth"))
            if workload.clock_scale != 1:
                scale_clock(trace, float(workload.clock_scale))
        return Trials(trace, self._runs, tweak), replace(self._scenario, workload=workload)

    def limit(self, start: int, tweak: Tweak | None = None) -> int | None:
        def passes(level: int) -> bool:
            trials, scenario = self.at(level, tweak)
            verdict = trials.passing(scenario)
            return verdict is not None and not verdict.overloaded

        return last_passing(passes, start, _LEVELS_TO_DOUBLE // 4, self.least, self.most)

    def load(self, level: int) -> Load:
        trials, scenario = self.at(level)
        run, requests = trials.verdict(scenario), trials.trace.requests
        span_s = (requests[-1].arrival_ps - requests[0].arrival_ps) / PS_PER_S
        rate = len(requests) / span_s if span_s else None
        figures = run.met, run.overloaded, run.failed, run.mean_e2e_ms, run.checks
        return Load(self.scale(level), rate, *figures)


@repeatable
@with_every_fit
def headroom(
    scenario: Source, overrides: Overrides = (), *, progress: Progress | None = None
) -> Headroom:
    """The largest `workload.rate_scale` at which the fleet meets its SLO and keeps up."""
    with scenario_with_slo(scenario, overrides) as loaded:
        if loaded.clients.loop == "closed" and loaded.clients.concurrency is not None:
            cause = "fixes the number of users, so more sessions only make the run longer"
            raise InputError(cause, key="clients.concurrency")
        if loaded.disaggregation and loaded.disaggregation.prefill.engine:
            cause = "headroom needs both pools on one engine; `kvsim sweep` can vary the load"
            raise InputError(cause, key="disaggregation.prefill.engine")
        runs = Runs(progress)
        traffic = _Traffic(loaded, runs)
        level = traffic.limit(0)
        return _none(traffic, runs) if level is None else _found(traffic, level, runs)


def _none(traffic: _Traffic, runs: Runs) -> Headroom:
    trials, scenario = traffic.at(traffic.least)
    result = trials.result(scenario)
    reason = Reason("load", "the backlog grows")
    if not result.summary.slo_met:
        reason = why_missed(trials, scenario)
    scale = traffic.scale(traffic.least)
    summary = HeadroomSummary(
        replicas=scenario.fleet.replicas,
        rate_scale=None,
        growth=None,
        limited_by=None,
        reason=Reason(reason.kind, f"at rate_scale {scale:g}, {reason.text}"),
        knee_rate_scale=None,
        binds=[],
        reliefs=[],
        model_error=[],
        points=[traffic.load(level) for level in sorted({traffic.least, 0})],
        runs=runs.count,
        notes=result.summary.notes,
    )
    return Headroom(summary, {f"rate_scale {scale:g}": result})


def _found(traffic: _Traffic, level: int, runs: Runs) -> Headroom:
    def scale(found: int | None) -> float | None:
        return None if found is None else traffic.scale(found)

    trials, scenario = traffic.at(level)
    result = trials.result(scenario)
    near = [level + each for each in _CURVE if traffic.least <= level + each <= traffic.most]
    points = {each: traffic.load(each) for each in near}
    limited_by, relieved, ends = "search", {}, []
    if level < traffic.most:
        limited_by = "backlog" if points[level + 1].slo_met else "slo"
        relieved = {name: traffic.limit(level, tweak) for name, tweak in _RELIEFS.items()}
        ends = [
            LoadAtError(each, scale(traffic.limit(level, scaled_steps(each))))
            for each in step_scales(result.summary.step_times)
        ]
    gains = {name: found - level for name, found in relieved.items() if found is not None}
    notes = cautions(scenario, points[level].slo, points[level].failed)
    if lighter := [p.rate_scale for each, p in points.items() if each < level and not p.slo_met]:
        notes.append(f"Less traffic is not always safe: rate_scale {lighter[-1]:g} misses the SLO.")
    if relieved and any(each.rollout and each.rollout.engine for each in scenario.changes):
        notes.append("What binds was found by relieving the first engine, not a rollout's.")
    summary = HeadroomSummary(
        replicas=scenario.fleet.replicas,
        rate_scale=traffic.scale(level),
        growth=traffic.scale(level) / traffic.scale(0),
        limited_by=limited_by,
        reason=None,
        knee_rate_scale=_knee(list(points.values())),
        binds=_binding(gains),
        reliefs=[Relief(name, scale(found)) for name, found in relieved.items()],
        model_error=ends,
        points=list(points.values()),
        runs=runs.count,
        notes=notes + result.summary.notes,
    )
    return Headroom(summary, {f"rate_scale {summary.rate_scale:g}": result})


def _binding(gains: dict[str, int]) -> list[str]:
    """Faster steps also free memory and slots sooner, so they help whatever binds. More room
    helps only where room is short, and so comes first if it gains even half as much."""
    best = max(gains.values(), default=0)
    helpful = sorted((n for n in gains if gains[n] > _NOISE_LEVELS), key=lambda n: -gains[n])
    rooms = [n for n in helpful if n in ("kv_memory", "batch_limit") and 2 * gains[n] >= best]
    return rooms or [name for name in helpful if gains[name] >= best - _NOISE_LEVELS]


def _levels(ratio: float) -> int:
    return floor(_LEVELS_TO_DOUBLE * min(_MOST_DOUBLINGS, max(0, log2(ratio))))


def _knee(points: list[Load]) -> float | None:
    """Kleinrock's: beyond it, mean latency rises by a larger share than the load does."""
    best = max(points, key=lambda point: point.rate_scale / (point.mean_e2e_ms or float("inf")))
    return None if best is points[0] or best is points[-1] else best.rate_scale


def _halved(deployment: Deployment, *terms: str) -> Deployment:
    cost: Cost = deployment.timing.cost
    if cost.per_decode_token_ms is None:
        cost = replace(cost, per_decode_token_ms=cost.per_token_ms)
    cost = replace(cost, **{term: getattr(cost, term) / 2 for term in terms})
    return deployment._replace(timing=deployment.timing._replace(cost=cost))


def _more_kv(old: Deployment) -> Deployment:
    return old._replace(settings=old.settings._replace(kv_tokens=2 * old.settings.kv_tokens))


def _more_slots(old: Deployment) -> Deployment:
    settings = old.settings
    if isinstance(settings, VllmSettings):
        slots = min(2 * settings.max_num_seqs, settings.max_num_batched_tokens)
        return old._replace(settings=settings._replace(max_num_seqs=slots))
    slots = 2 * settings.max_running_requests
    return old._replace(settings=settings._replace(max_running_requests=slots))


_DECODE_TERMS = (
    *("step_ms", "per_decode_token_ms", "per_context_token_ms", "small_batch_ms"),
    *("hidden_ms", "all_experts_ms", "launch_floor_ms"),
)
_RELIEFS: dict[str, Tweak] = {
    "prefill": lambda old: _halved(old, "per_token_ms", "per_attention_pair_ms"),
    "decode": lambda old: _halved(old, *_DECODE_TERMS),
    "kv_memory": _more_kv,
    "batch_limit": _more_slots,
}
