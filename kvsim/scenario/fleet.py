"""A scenario's fleet, and the changes that it goes through."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from kvsim.scenario.fields import Pods, Seconds, Section, Share, TokensOrZero

_TIMING_FIELDS = 1  # the fields of a Change that come before its kinds


class Fleet(Section, frozen=True):
    replicas: Annotated[int, Meta(ge=1, le=10_000)] = 1
    router: str = "round-robin"
    router_options: dict[str, Any] = field(default_factory=dict)
    startup_s: Seconds = 120


class Rollout(Section, frozen=True):
    """A rolling restart, with the defaults of a Kubernetes Deployment."""

    max_surge: Pods = "25%"
    max_unavailable: Pods = "25%"
    drain_s: Seconds = 0


class Flush(Section, frozen=True):
    replica: Annotated[int, Meta(ge=0)] | None = None


class PromptChange(Section, frozen=True):
    """Prompts differ from `from_token` on. Naming a `version` again changes who gets it."""

    version: str | None = None
    from_token: TokensOrZero = 0
    share: Share = 1
    sessions: Literal["all", "new"] = "all"
    tenant: str | None = None
    task: str | None = None


class SaltChange(Section, frozen=True):
    tenant: str | None = None


class Change(Section, frozen=True):
    at_s: Seconds
    rollout: Rollout | None = None
    flush: Flush | None = None
    prompt: PromptChange | None = None
    rotate_salt: SaltChange | None = None

    def __post_init__(self) -> None:
        if len(self._given()) != 1:
            kinds = ", ".join(self.__struct_fields__[_TIMING_FIELDS:])
            raise ValueError(f"give one of: {kinds}; write {{}} for its defaults")

    @property
    def kind(self) -> str:
        return self._given()[0]

    def _given(self) -> list[str]:
        names = self.__struct_fields__[_TIMING_FIELDS:]
        return [name for name in names if getattr(self, name) is not None]
