"""The summary of a run, as `--json` prints it. docs/results.md defines each field."""

from typing import Literal

from msgspec import Struct

from kvsim.models.profile import Errors
from kvsim.models.timing import Basis


class Outcomes(Struct, frozen=True):
    completed: int
    aborted: int
    rejected: int
    timed_out: int


class Latency(Struct, frozen=True):
    """Milliseconds; None without samples. `too_few_samples` names percentiles not to rely on."""

    count: int
    mean: float | None
    p50: float | None
    p90: float | None
    p95: float | None
    p99: float | None
    too_few_samples: list[str]


class SloCheck(Struct, frozen=True):
    """`value_ms` is None where the percentile falls on a failed request, or has no samples."""

    name: str
    limit_ms: float
    value_ms: float | None
    met: bool
    window_start_s: float | None
    samples: int  # with those that failed
    failed: int
    too_few_samples: bool


class CacheAlert(Struct, frozen=True):
    """A hit rate that `fell` from the expected one, or is `low` beside what the traffic allows."""

    kind: Literal["fell", "low"]
    since_s: float
    token_hit_rate: float
    expected_hit_rate: float
    cause: str


class Group(Struct, frozen=True):
    """A row of a breakdown. Its name is None for the requests that have none."""

    name: str | float | None
    requests: int
    failed: int
    retried_requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    token_hit_rate: float | None
    request_hit_rate: float | None
    ttft_ms: Latency
    tpot_ms: Latency
    e2e_ms: Latency
    slo_met: bool | None


class Setup(Struct, frozen=True):
    engine: str
    description: str
    kv_tokens: int
    block_size: int
    replicas: int
    router: str
    loop: str
    concurrency: int | None


class StepTimes(Struct, frozen=True):
    """Where they come from, and how far they can be trusted."""

    basis: Basis
    error: Errors | None
    extrapolated_share: float | None  # of GPU time, in steps beyond those that were fitted


class TierUse(Struct, frozen=True):
    """Sizes are of one replica's tier, or of the fleet's if it is shared. The rest is of all."""

    name: str
    preset: str
    shared: bool
    tokens: int
    gib: float
    chunk_tokens: int
    hit_tokens: int
    read_bytes: int
    written_bytes: int
    gib_hours: float


class Spending(Struct, frozen=True):
    """At the scenario's prices. A request is successful if it completed."""

    total: float
    per_hour: float | None
    per_million_requests: float | None
    currency: str
    as_of: str | None


class PoolUse(Struct, frozen=True):
    description: str
    kv_tokens: int
    replicas: int
    router: str
    peak_gpus: int
    gpu_hours: float
    busy_share: float  # of its replicas' time, in steps
    imbalance: float | None


class Disaggregated(Struct, frozen=True):
    flow: str
    prefill: PoolUse
    decode: PoolUse
    prefilled_on_decode: int  # requests
    transferred_gb: float
    handshakes: int
    peak_pinned_share: float  # of one prefill replica's KV
    transfer_ms: Latency
    decode_wait_ms: Latency  # the rest of TTFT after the prefill


Label = Literal[
    "recorded from the engine", "validated on measurements", "modelled from documentation"
]


class Backing(Struct, frozen=True):
    feature: str
    label: Label


class NotModelled(Struct, frozen=True):
    feature: str
    affects: list[str]  # fields of the summary
    text: str


class Summary(Struct, frozen=True):
    format: int
    setup: Setup
    step_times: StepTimes
    requests: int
    outcomes: Outcomes
    warmup_requests: int
    attempts: int
    retried_requests: int
    wasted_prefill_tokens: int
    wasted_output_tokens: int
    duration_s: float
    input_tokens: int
    cached_tokens: int
    token_hit_rate: float | None
    request_hit_rate: float | None
    sharing: str  # how the trace came by it: "recorded", "estimated" or "assumed"
    rejected_share: float
    hit_tokens: dict[str, int]  # by tier, the GPU first
    tiers: list[TierUse]
    miss_tokens: dict[str, int]
    preemptions: int
    output_tokens_per_s: float
    ttft_ms: Latency
    ttfc_ms: Latency | None  # to the first content, where answers begin with reasoning
    tpot_ms: Latency
    itl_ms: Latency
    e2e_ms: Latency
    front_end_ms: Latency
    queue_ms: Latency
    prefill_ms: Latency
    session_ms: Latency
    failed_sessions: int
    peak_gpus: int
    gpu_hours: float
    cost: Spending | None
    imbalance: float | None
    overloaded: bool
    cache_alert: CacheAlert | None
    slo: list[SloCheck]
    slo_met: bool | None
    disaggregation: Disaggregated | None
    evidence: list[Backing]
    not_modelled: list[NotModelled]
    notes: list[str]
