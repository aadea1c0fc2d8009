"""What a scenario can say. docs/scenario.md describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, field

from kvsim.scenario.accept import Accept
from kvsim.scenario.caching import Caching
from kvsim.scenario.disaggregation import Disaggregation
from kvsim.scenario.fields import (
    Count,
    Milliseconds,
    Positive,
    Seconds,
    Section,
    Share,
    TokensOrZero,
)
from kvsim.scenario.flags import SglangFlags, VllmFlags
from kvsim.scenario.fleet import Change, Fleet
from kvsim.scenario.prices import Prices
from kvsim.scenario.provider import Provider
from kvsim.scenario.purchase import Purchase
from kvsim.scenario.workload import Workload


class Cost(Section, frozen=True):
    """The time of one step, as a sum of these terms."""

    step_ms: Milliseconds = 0
    per_token_ms: Milliseconds = 0
    per_decode_token_ms: Milliseconds | None = None
    small_batch_ms: Milliseconds = 0
    hidden_ms: Milliseconds = 0  # the most token time that hides behind reading the weights
    per_context_token_ms: Milliseconds = 0
    per_attention_pair_ms: Milliseconds = 0
    all_experts_ms: Milliseconds = 0
    experts_per_token_share: Share = 1
    launch_floor_ms: Milliseconds = 0
    graph_tokens: TokensOrZero = 0
    prefill_graphs: bool = True


class Engine(Section, frozen=True, tag_field="kind"):
    version: str | None = None
    model: str | None = None
    gpu: str | None = None
    kv_tokens: Count | None = None
    profile: str | None = None
    cost: Cost | None = None
    step_scale: Annotated[float, Meta(ge=0.001, le=1000)] = 1
    unmodelled: tuple[str, ...] = ()  # a launch line's flags that may change the results

    def __post_init__(self) -> None:
        if self.profile is not None and self.cost is not None:
            raise ValueError("give either 'profile' or 'cost', not both")

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def on_cpu(self) -> bool:
        return (self.gpu or "").lower() == "cpu"


class Vllm(Engine, frozen=True, tag="vllm"):
    flags: VllmFlags = field(default_factory=VllmFlags)


class Sglang(Engine, frozen=True, tag="sglang"):
    flags: SglangFlags = field(default_factory=SglangFlags)


class ClientSettings(Section, frozen=True):
    """The back-off's defaults are the OpenAI client's."""

    loop: Literal["open", "closed"] = "open"
    concurrency: Count | None = None
    think_s: Seconds | None = None
    timeout_s: Positive | None = None
    first_token_timeout_s: Positive | None = None
    cancel_on_timeout: bool = True
    retries: Annotated[int, Meta(ge=0, le=100)] = 0
    retry_streams: bool = True
    backoff_s: Seconds = 0.5
    max_backoff_s: Seconds = 8

    def __post_init__(self) -> None:
        if self.think_s is not None and self.loop == "open":
            raise ValueError("'think_s' needs 'loop: closed'")


class Slo(Section, frozen=True):
    ttft_p50_ms: Positive | None = None
    ttft_p90_ms: Positive | None = None
    ttft_p95_ms: Positive | None = None
    ttft_p99_ms: Positive | None = None
    ttfc_p50_ms: Positive | None = None
    ttfc_p90_ms: Positive | None = None
    ttfc_p95_ms: Positive | None = None
    ttfc_p99_ms: Positive | None = None
    tpot_p50_ms: Positive | None = None
    tpot_p90_ms: Positive | None = None
    tpot_p95_ms: Positive | None = None
    tpot_p99_ms: Positive | None = None
    e2e_p50_ms: Positive | None = None
    e2e_p90_ms: Positive | None = None
    e2e_p95_ms: Positive | None = None
    e2e_p99_ms: Positive | None = None
    session_p50_ms: Positive | None = None
    session_p90_ms: Positive | None = None
    session_p95_ms: Positive | None = None
    session_p99_ms: Positive | None = None
    window_s: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None


class Scenario(Section, frozen=True):
    workload: Workload
    engine: Vllm | Sglang
    cache: Caching = field(default_factory=Caching)
    clients: ClientSettings = field(default_factory=ClientSettings)
    fleet: Fleet = field(default_factory=Fleet)
    changes: tuple[Change, ...] = ()
    slo: Slo = field(default_factory=Slo)
    warmup_s: Seconds = 0
    seed: int = 0
    prices: Prices | None = None
    disaggregation: Disaggregation | None = None
    provider: Provider | None = None
    accept: Accept = field(default_factory=Accept)
    purchase: Purchase = field(default_factory=Purchase)

    @property
    def has_engine(self) -> bool:
        """Traffic and hosted APIs need none, and get a blank one."""
        return self.engine != Vllm()
