"""A scenario's traffic: where it comes from, and how to read it."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Positive, Seconds, Section, Tokens
from kvsim.scenario.generate import Generate
from kvsim.scenario.tables import Columns, Sharing


class Workload(Section, frozen=True):
    trace: str | tuple[str, ...] | None = None
    generate: Generate | None = None
    format: str | None = None
    block_size: Tokens | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    arrivals: Literal["auto", "exact", "spread"] = "auto"
    reuse_outputs: bool | None = None
    max_tokens: Tokens | Literal["exact"] | None = None
    ignore_eos: bool = False
    rate_scale: Positive = 1
    clock_scale: Positive = 1
    context_scale: Annotated[float, Meta(ge=0.001, le=1000)] = 1
    salt: Literal["none", "tenant", "group", "user"] | None = None
    from_s: Seconds | None = None
    until_s: Seconds | None = None
    pool_models: bool = False
    id_scope: Literal["file", "trace"] | None = None
    turns: Literal["whole", "increments"] | None = None
    session_starts_s: Seconds | None = None
    share_system_prompts: bool | None = None
    sharing: Sharing | Literal["none"] | None = None
    columns: Columns | None = None
    only: dict[Literal["model", "tenant", "task"], str | int] | None = None
    rate_per_s: Positive | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    duration_unit: Literal["s", "ms", "us", "ns"] | None = None
    input_excludes_cached: bool | None = None
    tokenizer: str | None = None
    media_tokens: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    output_tokens: Tokens | None = None
    turn_gap_s: Positive | None = None

    def __post_init__(self) -> None:
        if bool(self.paths) == (self.generate is not None):
            raise ValueError("give either 'trace' or 'generate'")

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.trace,) if isinstance(self.trace, str) else self.trace or ()
