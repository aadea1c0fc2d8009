"""What each change did, as `--impact --json` prints it. docs/impact.md defines each field."""

from typing import Literal

from msgspec import Struct

from kvsim.sim.results.types import Summary

Recovery = Literal["unaffected", "recovered", "does not recover", "interrupted"]


class Minute(Struct, frozen=True):
    """The percentiles are of completed requests; None without any."""

    start_s: float
    requests: int
    failed: int
    ttft_p99_ms: float | None
    baseline_ttft_p99_ms: float | None


class Spike(Struct, frozen=True):
    """The rise of a mean latency over the baseline's, and its four parts, which add up to it."""

    total: float
    lost_capacity: float
    cold_cache: float
    imbalance: float
    retries: float


class ChangeImpact(Struct, frozen=True):
    change: int
    kind: str
    start_s: float
    settled_s: float | None
    observed_s: float
    entangled: bool
    hit_rate_dip: float
    worst_minute: Minute
    out_of_slo_s: float | None
    baseline_out_of_slo_s: float | None
    recovery: Recovery
    recovery_s: float | None
    aborted_requests: int
    failed_requests: int
    recomputed_tokens: int
    peak_gpus: int
    baseline_peak_gpus: int
    gpu_hours: float
    baseline_gpu_hours: float
    ttft_spike_ms: Spike | None
    e2e_spike_ms: Spike | None


class ImpactSummary(Struct, frozen=True):
    window_s: float
    simulations: int
    changes: list[ChangeImpact]
    baseline: Summary
    notes: list[str]
