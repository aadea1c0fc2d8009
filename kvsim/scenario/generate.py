"""Traffic that is described, not recorded. docs/generators.md describes each key.

A key that is None takes its value from the mix around it, or else from the preset.
"""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Count, Positive, Section, Share, Tokens, TokensOrZero

Cv = Annotated[float, Meta(ge=0, le=10)]
Skew = Annotated[float, Meta(ge=0, le=5)]
Rate = Annotated[float, Meta(ge=0, le=1e9)]
Few = Annotated[int, Meta(ge=1, le=1000)]
Scope = Literal["all", "pool", "tenant", "group", "user", "session", "request", "history"]
PromptPart = Literal["tools", "system", "messages"]

MAX_SKEWED_VARIANTS = 1_000_000


class PromptSegment(Section, frozen=True):
    """A stretch of every prompt. The scope `history` marks where the earlier turns go."""

    name: str
    tokens: TokensOrZero | None = None
    cv: Cv = 0
    scope: Scope = "all"
    variants: Count | None = None
    skew: Skew = 0
    count: Few = 1
    every_turns: Count | None = None
    every_s: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    chance: Share | None = None
    kept: bool | None = None
    part: PromptPart | None = None
    owner: str = ""
    version: str = ""

    def __post_init__(self) -> None:
        changes = sum(each is not None for each in (self.every_turns, self.every_s, self.chance))
        if self.scope == "history":
            described = self.tokens or self.cv or self.part or self.owner or self.version
            if described or self.kept is not None or changes:
                raise ValueError("the history takes only a name")
        elif self.tokens is None:
            raise ValueError("needs 'tokens', or 'scope: history'")
        if changes > 1:
            raise ValueError("give one of 'every_turns', 'every_s' and 'chance'")
        if changes and self.scope == "request":
            raise ValueError("'scope: request' is new every time; for a slower change widen it")
        if self.scope != "pool":
            if self.variants or self.skew or self.count > 1:
                raise ValueError("'variants', 'skew' and 'count' need 'scope: pool'")
        elif self.variants is None or self.variants < self.count:
            raise ValueError(f"a pool needs 'variants', at least {self.count:,}")
        elif self.skew and self.variants > MAX_SKEWED_VARIANTS:
            raise ValueError(f"a skewed pool holds at most {MAX_SKEWED_VARIANTS:,} variants")


class Stage(Section, frozen=True):
    duration_s: Positive
    requests_per_s: Rate
    ramp: bool = False  # from the rate of the stage before, or from 0


class Daily(Section, frozen=True):
    peak_to_trough: Annotated[float, Meta(ge=1, le=1e6)] = 4
    peak_hour: Annotated[float, Meta(ge=0, le=24)] = 14
    day_s: Annotated[float, Meta(ge=1, le=1e9)] = 86400


class Load(Section, frozen=True):
    """One kind of traffic. Lengths and think times are means."""

    kind: Literal["chat", "rag", "agent", "shared-prefix"] | None = None
    # Arrivals
    requests_per_s: Positive | None = None
    stages: Annotated[tuple[Stage, ...], Meta(min_length=1, max_length=2000)] | None = None
    share: Positive | None = None
    daily: Daily | None = None
    arrivals: Literal["poisson", "bursty", "constant"] | None = None
    burst_cv: Annotated[float, Meta(gt=1, le=10)] | None = None
    # Sessions
    turns: Annotated[float, Meta(ge=1, le=1000)] | None = None
    fixed_turns: bool | None = None
    think_s: Positive | None = None
    think_cv: Cv | None = None
    answer_tokens_per_s: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    context_tokens: Tokens | None = None
    summary_tokens: TokensOrZero | None = None
    # Answers
    output_tokens: Tokens | None = None
    reasoning_tokens: TokensOrZero | None = None
    length_cv: Cv | None = None
    # Senders
    task: str | None = None
    tenant: str | None = None
    tenants: Count | None = None
    groups: Count | None = None
    users: Count | None = None
    adapters: Count | None = None
    salt: Literal["none", "tenant", "group", "user"] | None = None
    # The prompt, or the sizes of a preset's
    prompt: Annotated[tuple[PromptSegment, ...], Meta(min_length=1, max_length=1000)] | None = None
    system_prompts: Count | None = None
    system_tokens: TokensOrZero | None = None
    user_tokens: Tokens | None = None
    tool_tokens: TokensOrZero | None = None
    project_tokens: TokensOrZero | None = None
    documents: Annotated[int, Meta(ge=1, le=MAX_SKEWED_VARIANTS)] | None = None
    document_tokens: Tokens | None = None
    document_skew: Skew | None = None
    top_k: Few | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.requests_per_s, self.stages, self.share)) > 1:
            raise ValueError("give one of 'requests_per_s', 'stages' and 'share'")


class Generate(Load, frozen=True):
    duration_s: Positive | None = None
    requests: Count | None = None
    sessions: Count | None = None
    mix: Annotated[tuple[Load, ...], Meta(max_length=1000)] = ()
