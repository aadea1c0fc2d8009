"""Who may share a cache, and what does each narrower scope cost?"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import MAX_REPLICAS
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.results.slo import limits_ms
from kvsim.sim.simulation import Progress
from kvsim.studies.layout.inventory import ideal_hits
from kvsim.studies.prompt_costs import Priced, opened, traffic_of
from kvsim.studies.sizing.common import Runs, cautions
from kvsim.studies.sizing.fleet import DEFAULT_BOUNDS
from kvsim.studies.sizing.sizer import Bounds, Sizer
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.variants import AS_WRITTEN, sized
from kvsim.traces.parts import take_part
from kvsim.traces.salts import SCOPES, why_not_shown, with_salts
from kvsim.traces.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

OWN_REPLICAS = "own_replicas"
MOST_TENANTS = 200  # that get a fleet each
CAUTION = (
    "A salt limits reuse and is no isolation boundary: all salts share the same memory, queues and"
    " logs. Rotating a salt deletes nothing: the old KV stays until it is evicted or expires."
)


class ScopeRow(Struct, frozen=True):
    scope: str  # as_written, none, tenant, group, user or own_replicas
    not_shown: str | None = None  # why it has no figures
    holders: int | None = None
    reusable_share: float | None = None  # of input tokens, in a cache that forgets nothing
    token_hit_rate: float | None = None
    ttft_p99_ms: float | None = None  # with own replicas, the worst tenant's
    replicas: int | None = None
    gpus: int | None = None
    no_fleet: str | None = None  # why no size meets the SLO
    input_cost: float | None = None


class ScopesSummary(Struct, frozen=True):
    basis: str  # bill, smallest_fleet or fleet_as_written
    currency: str
    scopes: list[ScopeRow]
    notes: list[str]


class Scopes(Shown):
    def __init__(self, summary: ScopesSummary, trace: Trace, runs: dict[str, Result]) -> None:
        self.summary = summary
        self.trace = trace
        self.evidence = runs

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(to_builtins(self.summary.scopes)).set_index("scope")


@repeatable
def scopes(
    scenario: Source,
    overrides: Overrides = (),
    *,
    max_replicas: int | None = None,
    progress: Progress | None = None,
) -> Scopes:
    """The same traffic with no salt, one for each tenant, group or user, or a fleet a tenant.

    With an SLO, each gets its smallest fleet, as in `size`. With a provider, each gets its bill.
    """
    if max_replicas is not None and not 1 <= max_replicas <= MAX_REPLICAS:
        raise InputError(f"expected 1 to {MAX_REPLICAS:,}", "--max-replicas")
    with opened(scenario, overrides) as loaded:
        bounds = Bounds(max_replicas, max_replicas) if max_replicas else DEFAULT_BOUNDS
        study = _Study(loaded, bounds, Runs(progress))
        if max_replicas and study.basis != "smallest_fleet":
            raise InputError("needs a fleet with an SLO", "--max-replicas")
        trace = traffic_of(loaded, progress)
        rows, sharings = [], []
        for scope in SCOPES:
            if cause := why_not_shown(trace, scope):
                rows.append(ScopeRow(scope, cause))
            else:
                salted = with_salts(trace, scope, loaded.workload.pool_models)
                rows.append(study.shared(scope, salted))
                sharings.append(_sharing(salted))
        if _sharing(trace) not in sharings:
            rows.append(study.shared(AS_WRITTEN, trace))
        rows.append(study.dedicated(trace))
    notes = [CAUTION, *study.notes]
    return Scopes(
        ScopesSummary(study.basis, study.currency, rows, list(dict.fromkeys(notes))),
        trace,
        study.kept,
    )


def _sharing(trace: Trace) -> list[int]:
    numbers: dict[int, int] = {}
    return [numbers.setdefault(request.salt, len(numbers)) for request in trace.requests]


def _reusable_share(trace: Trace) -> float:
    hits = sum(max(0, hit) for hit in ideal_hits(trace))
    return hits / sum(request.input_tokens for request in trace.requests)


class _Fleet(NamedTuple):
    result: Result
    replicas: int
    gpus: int


class _Study:
    def __init__(self, scenario: Scenario, bounds: Bounds, runs: Runs) -> None:
        self.basis = "smallest_fleet" if limits_ms(scenario.slo) else "fleet_as_written"
        if scenario.provider is not None:
            self.basis = "bill"
        self.currency = ""
        self.notes: list[str] = []
        self.kept: dict[str, Result] = {}
        self._scenario = scenario
        self._bounds = bounds
        self._runs = runs

    def shared(self, scope: str, trace: Trace) -> ScopeRow:
        holders = len({request.salt for request in trace.requests})
        row = ScopeRow(scope, holders=holders, reusable_share=_reusable_share(trace))
        if self.basis == "bill":
            run = Priced(self._scenario, trace, None)
            self.notes += run.notes
            costs, self.currency = run.costs, run.costs.price.currency
            return replace(
                row, token_hit_rate=costs.token_hit_rate, input_cost=costs.price.input_cost
            )
        fleet = self._fleet(trace)
        if isinstance(fleet, str):
            return replace(row, no_fleet=fleet)
        self.kept[f"salt: {scope.replace('_', ' ')}"] = fleet.result
        self.notes += fleet.result.summary.notes * (scope == "none")
        return _with_fleets(row, [fleet])

    def dedicated(self, trace: Trace) -> ScopeRow:
        tenants = sorted({request.tenant for request in trace.requests})
        cause = why_not_shown(trace, "tenant")
        if self.basis != "smallest_fleet":
            cause = "a provider has no replicas" if self.basis == "bill" else "sizing needs an slo"
        elif len(tenants) > MOST_TENANTS:
            cause = f"there are over {MOST_TENANTS} tenants"
        if cause:
            return ScopeRow(OWN_REPLICAS, cause)
        workload, fleets = self._scenario.workload, []
        reusable = _reusable_share(with_salts(trace, "tenant", workload.pool_models))
        row = ScopeRow(OWN_REPLICAS, holders=len(tenants), reusable_share=reusable)
        for name in [trace.tenants[tenant] for tenant in tenants]:
            own = with_salts(trace, "none", workload.pool_models)
            take_part(own, replace(workload, only={"tenant": name}, from_s=None, until_s=None))
            try:
                fleet = self._fleet(own)
            except InputError as error:  # such as a warm-up that outlasts a small tenant
                return ScopeRow(OWN_REPLICAS, f"for tenant '{name}', {error}")
            if isinstance(fleet, str):
                return replace(row, no_fleet=f"for tenant '{name}', {fleet}")
            fleets.append(fleet)
        self.notes.append("With replicas of its own, each tenant must meet the SLO by itself.")
        return _with_fleets(row, fleets)

    def _fleet(self, trace: Trace) -> _Fleet | str:
        """Or why there is none."""
        scenario, trials = self._scenario, Trials(trace, self._runs)
        if self.basis == "smallest_fleet":
            sizer = Sizer(scenario, trials, [AS_WRITTEN], self._bounds)
            size = sizer.smallest().size
            if size is None:
                return sizer.reason().text
            scenario = sized(scenario, size)
        result, replicas = trials.result(scenario), scenario.fleet.replicas
        summary = result.summary
        if self.basis == "smallest_fleet":
            self.notes += cautions(scenario, [], summary.requests - summary.outcomes.completed)
        if any(check.too_few_samples for check in summary.slo):
            self.notes.append(
                "A size rests on too few requests for its percentile: it may be luck."
            )
        if summary.overloaded:
            self.notes.append("A fleet does not keep up, so longer traffic would need more.")
        return _Fleet(result, replicas, replicas * trials.deployment(scenario).gpus)


def _with_fleets(row: ScopeRow, fleets: list[_Fleet]) -> ScopeRow:
    summaries = [fleet.result.summary for fleet in fleets]
    tokens = sum(each.input_tokens for each in summaries)
    return replace(
        row,
        token_hit_rate=sum(each.cached_tokens for each in summaries) / tokens if tokens else None,
        ttft_p99_ms=max(filter(None, (each.ttft_ms.p99 for each in summaries)), default=None),
        replicas=sum(fleet.replicas for fleet in fleets),
        gpus=sum(fleet.gpus for fleet in fleets),
    )
