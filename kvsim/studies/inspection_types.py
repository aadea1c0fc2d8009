"""The figures of `kvsim trace inspect`. Hits count prompts only, unless a name says otherwise."""

from msgspec import Struct


class Spread(Struct, frozen=True):
    mean: float
    p50: float
    p90: float
    p99: float
    max: float


class Rate(Struct, frozen=True):
    """None where the trace is too short to say."""

    mean: float | None
    busiest_minute: float | None


class Burstiness(Struct, frozen=True):
    """Both are 1 for Poisson arrivals."""

    gap_cv: float | None  # None on a coarse clock, whose ties would count as bursts
    minute_dispersion: float | None  # the variance of requests a minute, over their mean


class Sessions(Struct, frozen=True):
    count: int
    inferred: bool
    requests: Spread
    gap_s: Spread | None  # from one arrival to the next


class Gaps(Struct, frozen=True):
    """Of hit tokens: the time since their last use."""

    p50: float
    p90: float
    p99: float


class WorkingSet(Struct, frozen=True):
    distinct_tokens: int
    peak_awaited_tokens: int  # what a cache that knew the future would need for every hit
    knee_tokens: int | None  # what LRU needs for most of them


class Prefix(Struct, frozen=True):
    tokens: int
    segments: list[str]
    requests: int  # that begin with it
    sessions: int
    saved_tokens: int  # by the requests whose match ends where it does


class Reported(Struct, frozen=True):
    """Over the requests that say how much the real cache gave them."""

    requests: int
    token_hit_rate: float
    ideal_token_hit_rate: float


class Share(Struct, frozen=True):
    name: str
    requests: int
    input_tokens: int
    ideal_token_hit_rate: float


class InspectionSummary(Struct, frozen=True):
    format: str
    sharing: str
    requests: int
    answer_cache_hits: int  # logged calls that are not among the requests, as are the next
    failed_calls: int
    span_s: float
    input_tokens: int
    output_tokens: int
    ideal_hit_tokens: int
    ideal_token_hit_rate: float
    ideal_token_hit_rate_with_answers: float
    ideal_block_hit_rate: float | None
    block_size: int | None
    reported: Reported | None
    requests_per_s: Rate
    input_tokens_per_s: Rate
    output_tokens_per_s: Rate
    burstiness: Burstiness
    input_length: Spread
    output_length: Spread
    sessions: Sessions
    reuse_gap_s: Gaps | None
    working_set: WorkingSet
    prefixes: list[Prefix]
    by: dict[str, list[Share]]
    notes: list[str]
