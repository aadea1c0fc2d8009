"""The acceptance record, as `--json` prints it. docs/acceptance.md defines each field."""

from typing import Literal

from msgspec import Struct

from kvsim.scenario.accept import Quality
from kvsim.sim.results.types import Latency

Status = Literal["passed", "failed", "not evaluated"]
Basis = Literal["simulated", "measured"]


class Outcome(Struct, frozen=True):
    """What some requests met. None where the source cannot say. Latency is of those completed."""

    request_hit_rate: float | None
    token_coverage: float | None
    cached_tokens: int | None
    failed: int | None
    ttft_ms: Latency | None
    e2e_ms: Latency | None
    output_tokens_per_s: float | None
    cost: float | None
    overloaded: bool  # its latency then depends on how long the load lasts


class Pair(Struct, frozen=True):
    """A gain is the share by which caching lowers the median; None if either arm is overloaded."""

    on: Outcome | None
    off: Outcome | None
    ttft_gain: float | None
    e2e_gain: float | None


class Stratum(Struct, frozen=True):
    """`by` is all, task, version or tenant. The opportunity is that of one unlimited cache."""

    by: str
    name: str
    requests: int
    input_tokens: int
    request_opportunity: float
    token_opportunity: float
    simulated: Pair
    measured: Pair | None


class LoadRecord(Struct, frozen=True):
    """The first stratum has all the requests that count."""

    definition: str
    sent: int
    strata: list[Stratum]


class Verdict(Struct, frozen=True):
    status: Status
    reason: str


class Gate(Struct, frozen=True):
    status: Status
    reason: str
    basis: Basis
    simulated: Verdict


class Recovered(Struct, frozen=True):
    """Token coverage before the event, and in the worst window after it."""

    before: float | None
    lowest: float | None
    window_s: float
    after_s: float | None  # None if it is not back when the load ends


class Saving(Struct, frozen=True):
    """On the mixed load. An arm has None where no fleet meets the SLO."""

    unit: Literal["gpus", "busy_gpu_hours", "cost"]
    on: float | None
    off: float | None


class AcceptSummary(Struct, frozen=True):
    status: Status
    gates: dict[str, Gate]
    quality: Quality | Literal["not supplied"]
    saving: Saving
    loads: dict[str, LoadRecord]
    recovered: dict[Basis, Recovered]
    notes: list[str]
