"""What a table of lengths cannot say for itself: its columns' meanings, and what prompts share."""

from typing import Literal

from kvsim.scenario.fields import Count, Section, Share, Tokens


class Columns(Section, frozen=True):
    """The title of each column, or `none` to leave out one that would be recognised."""

    time: str | None = None
    date: str | None = None
    end: str | None = None
    duration: str | None = None
    input: str | None = None
    output: str | None = None
    reasoning: str | None = None
    cached: str | None = None
    cache_write: str | None = None
    session: str | None = None
    user: str | None = None
    tenant: str | None = None
    task: str | None = None
    model: str | None = None
    adapter: str | None = None
    replica: str | None = None
    status: str | None = None
    error: str | None = None
    answer_cache: str | None = None
    images: str | None = None
    requests: str | None = None
    block_ids: str | None = None


class Sharing(Section, frozen=True):
    prefix_tokens: Tokens | None = None
    prefix_share: Share | None = None
    prefixes: Count = 1
    per: Literal["all", "tenant", "task", "user"] = "all"
    turns: bool | None = None

    def __post_init__(self) -> None:
        if self.prefix_tokens is not None and self.prefix_share is not None:
            raise ValueError("give either 'prefix_tokens' or 'prefix_share'")
        if not self.has_prefix and (self.prefixes > 1 or self.per != "all"):
            raise ValueError("'prefixes' and 'per' need 'prefix_tokens' or 'prefix_share'")

    @property
    def has_prefix(self) -> bool:
        return bool(self.prefix_tokens or self.prefix_share)
