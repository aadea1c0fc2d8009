"""The answers of `kvsim size`, as `--json` prints them. docs/sizing.md defines the fields."""

from typing import Any

from msgspec import Struct

from kvsim.models.timing import Basis
from kvsim.sim.results.types import SloCheck, Spending


class Outcome(Struct, frozen=True):
    """A whole run of one fleet. It has no checks if the scenario cannot run at that size."""

    replicas: int
    slo_met: bool
    slo: list[SloCheck]
    requests: int
    failed: int
    overloaded: bool


class Reason(Struct, frozen=True):
    kind: str
    text: str


class Need(Struct, frozen=True):
    """What one condition takes by itself."""

    condition: str
    replicas: int | None


class SizeAtError(Struct, frozen=True):
    step_scale: float
    replicas: int | None  # None if none up to `most_replicas` passes
    most_replicas: int
    prefill_replicas: int | None = None


class Sized(Struct, frozen=True):
    """One candidate. `engine` is its section, for a scenario."""

    name: str
    engine: dict[str, Any] | None
    reason: Reason | None = None
    replicas: int | None = None
    gpus: int | None = None
    cost: Spending | None = None
    step_times: Basis | None = None
    overloaded: bool = False
    failed: int = 0
    failing_sizes: list[int] = []
    model_error: list[SizeAtError] = []
    within_model_error: bool = False  # of the first
    tiers: list[dict[str, Any]] = []  # for a scenario's `cache`
    prefill_replicas: int | None = None  # if it is disaggregated; `replicas` then decode


class SizeSummary(Struct, frozen=True):
    replicas: int | None
    prefill_replicas: int | None
    gpus: int | None
    cost: Spending | None
    reason: Reason | None
    passing: Outcome | None
    failing: Outcome | None  # one replica fewer, or the largest fleet that was tried
    failing_condition: str | None
    conditions: list[Need]
    sustained_replicas: int | None  # which also keep up with the traffic
    depends_on_model_error: bool
    resampled_replicas: list[int | None]
    depends_on_sample: bool
    ranked_by: str
    candidates: list[Sized]  # the best first
    runs: int
    notes: list[str]


class Load(Struct, frozen=True):
    rate_scale: float
    requests_per_s: float | None
    slo_met: bool
    overloaded: bool
    failed: int
    mean_e2e_ms: float | None
    slo: list[SloCheck]


class Relief(Struct, frozen=True):
    resource: str
    rate_scale: float | None


class LoadAtError(Struct, frozen=True):
    step_scale: float
    rate_scale: float | None


class HeadroomSummary(Struct, frozen=True):
    replicas: int
    rate_scale: float | None
    growth: float | None  # over the scenario's own rate_scale
    limited_by: str | None  # slo, backlog, or search if the most that was tried passes
    reason: Reason | None
    knee_rate_scale: float | None
    binds: list[str]  # several if they are too close to tell apart
    reliefs: list[Relief]
    model_error: list[LoadAtError]
    points: list[Load]
    runs: int
    notes: list[str]


class Plan(Struct, frozen=True):
    max_surge: int
    max_unavailable: int
    pause_s: float
    drain_s: float
    warm: bool
    slow_start_s: float


class PlanOutcome(Struct, frozen=True):
    plan: Plan | None  # None for the scenario's own
    duration_s: float | None  # None if it stalls, or outlasts the traffic
    peak_gpus: int
    slo_met: bool
    slo: list[SloCheck]
    failed: int


class PlanAtError(Struct, frozen=True):
    step_scale: float
    slo_met: bool


class PlanSummary(Struct, frozen=True):
    replicas: int
    at_s: float
    window_s: float
    fastest: PlanOutcome | None
    as_written: PlanOutcome
    reason: Reason | None
    overrides: list[str]  # for --set
    model_error: list[PlanAtError]
    plans: int
    runs: int
    notes: list[str]
