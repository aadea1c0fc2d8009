"""What a benchmark measured, in one form for every tool that wrote it."""

from typing import Any, Literal

from msgspec import Struct


class Sample(Struct, frozen=True, gc=False):
    """One request that succeeded, as its client saw it."""

    input_tokens: int
    output_tokens: int
    ttft_s: float
    e2e_s: float
    sent_s: float | None = None  # from the run's first request
    cached_tokens: int | None = None  # as the server reported them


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
    cached_share: float | None = None  # of input tokens, where the server reported hits
    shared_prefix_tokens: int = 0  # that the tool says it put before every prompt of a group
    prefix_groups: int = 1
    started: str = ""  # ISO 8601, to order runs that shared a cache
    server: Server = Server()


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
