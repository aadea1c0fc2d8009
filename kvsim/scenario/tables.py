"""What a table of lengths cannot say for itself: its columns' meanings, and what prompts share."""

from typing import Literal

from kvsim.scenario.fields import Count, Section, Share, Tokens
from kvsim.scenario.fitted import Fitted


class Columns(Section, frozen=True):
    """The title of each column, or `none` to leave out one that would be recognised."""

    time: str | None = None
    date: str | None = None
    end: str | None = None
    duration: str | None = None
    ttft: str | None = None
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
    fitted: Fitted | None = None
    use: str | None = None  # one of the fits, with no range

    def __post_init__(self) -> None:
        if self.fitted and (self.has_prefix or self.turns is not None):
            raise ValueError("a fit says all that is shared; state nothing beside it")
        if self.use is not None and not (self.fitted and self.use in self.fitted.fits):
            fits = ", ".join(self.fitted.fits) if self.fitted else "there are none"
            raise ValueError(f"'use' names one of the fits: {fits}")
        if self.prefix_tokens is not None and self.prefix_share is not None:
            raise ValueError("give either 'prefix_tokens' or 'prefix_share'")
        if not self.has_prefix and (self.prefixes > 1 or self.per != "all"):
            raise ValueError("'prefixes' and 'per' need 'prefix_tokens' or 'prefix_share'")

    @property
    def has_prefix(self) -> bool:
        return bool(self.prefix_tokens or self.prefix_share)
