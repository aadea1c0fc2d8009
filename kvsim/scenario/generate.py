"""Traffic that is described, not recorded."""

from typing import Annotated, Literal

from msgspec import Meta

from kvsim.scenario.fields import Count, Positive, Section, Tokens, TokensOrZero


class Chat(Section, frozen=True):
    """Multi-turn chat. Lengths and think times are means."""

    kind: Literal["chat"] = "chat"
    duration_s: Positive = 3600
    requests_per_s: Positive = 5
    turns: Annotated[float, Meta(ge=1, le=1000)] = 6
    think_s: Positive = 40
    system_prompts: Count = 4
    system_tokens: TokensOrZero = 1000
    user_tokens: Tokens = 300
    output_tokens: Tokens = 250
    length_cv: Annotated[float, Meta(ge=0, le=10)] = 0.8
