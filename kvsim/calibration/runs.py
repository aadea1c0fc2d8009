"""What a benchmark measured, in one form for every tool that wrote it."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from kvsim.sim.results.percentiles import describe
from kvsim.sim.results.types import Latency


class Sample(Struct, frozen=True, gc=False):
    """One request that succeeded, as its client saw it."""

    input_tokens: int
    output_tokens: int
    ttft_s: float
    e2e_s: float
    sent_s: float | None = None  # from the run's first request
    cached_tokens: int | None = None  # as the server reported them
    index: int | None = None  # its row in the trace that was replayed
    replica: int | None = None


class Spread(Struct, frozen=True):
    """Milliseconds; None where the tool did not report the figure."""

    mean: float | None = None
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None


class Figures(Struct, frozen=True):
    """The summary of a run. TPOT is (E2E - TTFT) / (output - 1), whatever the tool calls so."""

    requests: int
    duration_s: float | None
    output_tokens_per_s: float | None
    ttft_ms: Spread
    tpot_ms: Spread
    e2e_ms: Spread
    itl_ms: Spread = Spread()
    token_hit_rate: float | None = None


class Lengths(Struct, frozen=True):
    """Tokens a request. Without samples they are taken as uniform over `mean` +- `half_range`."""

    mean: float
    half_range: float = 0


class Load(Struct, frozen=True):
    """How the client sent. With neither a rate nor a limit, everything went at once."""

    concurrency: int | None = None
    rate_per_s: float | None = None
    arrivals: Literal["poisson", "constant"] = "poisson"


class Server(Struct, frozen=True):
    """What a result file says of the server. `flags` has the engine's own option names."""

    engine: Literal["vllm", "sglang"] | None = None
    version: str | None = None
    model: str | None = None
    kv_tokens: int | None = None
    flags: dict[str, Any] = {}


class Run(Struct, frozen=True):
    """One load level on one server. `samples` is empty, or has all requests in order of sending."""

    name: str
    where: str  # file, and line or entry, for messages
    tool: str
    load: Load
    input_tokens: Lengths
    output_tokens: Lengths
    measured: Figures
    samples: tuple[Sample, ...] = ()
    failed: int = 0
    shared_prefix_tokens: int = 0  # that the tool says it put before every prompt of a group
    prefix_groups: int = 1
    started: str = ""  # ISO 8601, to order runs that shared a cache
    server: Server = Server()
    origin_s: float | None = None  # when `sent_s` is 0, on the file's own clock
    unmeasured: int = 0  # loaded the server, but neither sampled nor failed: warm-up, or cut off
    notes: tuple[str, ...] = ()  # what was assumed or left out, to show beside the numbers


class StepTime(Struct, frozen=True, gc=False):
    """One forward pass, in the terms of the step cost."""

    prefill_tokens: int
    decoders: int
    context_tokens: int  # the KV of all its requests at its end
    attention_pairs: int  # of its prefill tokens
    duration_ms: float


class Steps(Struct, frozen=True):
    """Forward passes that were timed with no client in between."""

    name: str
    where: str
    tool: str
    steps: tuple[StepTime, ...]
    notes: tuple[str, ...] = ()


def figures_of(samples: Sequence[Sample]) -> Figures:
    """The duration runs from the first send to the last finish, and needs send times."""
    spans = [(each.sent_s, each.sent_s + each.e2e_s) for each in samples if each.sent_s is not None]
    duration_s = max(end for _, end in spans) - min(start for start, _ in spans) if spans else None
    decoded = [each for each in samples if each.output_tokens > 1]
    cached = [each.cached_tokens for each in samples if each.cached_tokens is not None]
    tokens = sum(each.input_tokens for each in samples)
    return Figures(
        len(samples),
        duration_s,
        sum(each.output_tokens for each in samples) / duration_s if duration_s else None,
        _spread([each.ttft_s for each in samples]),
        _spread([(each.e2e_s - each.ttft_s) / (each.output_tokens - 1) for each in decoded]),
        _spread([each.e2e_s for each in samples]),
        token_hit_rate=sum(cached) / tokens if len(cached) == len(samples) else None,
    )


def spread_of(latency: Latency) -> Spread:
    return Spread(latency.mean, latency.p50, latency.p90, latency.p99)


def _spread(seconds: list[float]) -> Spread:
    return spread_of(describe(sorted(1000 * each for each in seconds)))
