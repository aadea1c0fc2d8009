"""A scenario's fleet, and the changes that it goes through. docs/changes.md describes each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from kvsim.scenario.fields import Count, Pods, Positive, Seconds, Section, Share, TokensOrZero

MAX_REPLICAS = 10_000
MAX_REPEATS = 10_000

Replicas = Annotated[int, Meta(ge=1, le=MAX_REPLICAS)]
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Period = Annotated[float, Meta(ge=0.001, le=1e9)]

_TIMING_FIELDS = 5  # the fields of a Change that come before its kinds
# The keys of a rollout that only some strategies read.
_KEYS_OF = {
    "rolling": ("max_surge", "max_unavailable", "pause_s"),
    "recreate": (),
    "canary": ("steps", "promote", "max_surge", "max_unavailable"),
    "traffic-canary": ("steps", "promote", "scale_down_delay_s", "dynamic_stable_scale"),
    "blue-green": ("promote_after_s", "scale_down_delay_s"),
}


class Targets(Section, frozen=True):
    """Means over the ready replicas."""

    waiting: Positive | None = None
    running: Positive | None = None
    kv_usage: Annotated[float, Meta(gt=0, le=1)] | None = None
    requests_per_s: Positive | None = None

    def __post_init__(self) -> None:
        if all(getattr(self, name) is None for name in self.__struct_fields__):
            raise ValueError(f"give at least one of: {', '.join(self.__struct_fields__)}")


class ScaleUp(Section, frozen=True):
    """An HPA's `behavior.scaleUp`, with its defaults."""

    pods: Whole = 4
    percent: Whole = 100
    period_s: Positive = 15
    window_s: Seconds = 0


class Autoscale(Section, frozen=True):
    """A Horizontal Pod Autoscaler, with its defaults."""

    target: Targets
    max_replicas: Replicas
    min_replicas: Replicas = 1
    period_s: Period = 15
    tolerance: Share = 0.1
    down_window_s: Seconds = 300
    scale_up: ScaleUp | None = None

    def __post_init__(self) -> None:
        if self.min_replicas > self.max_replicas:
            raise ValueError("'min_replicas' is above 'max_replicas'")


class Warm(Section, frozen=True):
    tokens: Count | None = None
    min_sessions: Count = 2
    tenant: str | None = None
    task: str | None = None


class SlowFirst(Section, frozen=True):
    for_s: Positive
    step_scale: Annotated[float, Meta(ge=1, le=1000)]


class Fleet(Section, frozen=True):
    replicas: Replicas = 1
    router: str = "round-robin"
    router_options: dict[str, Any] = field(default_factory=dict)
    startup_s: Seconds = 120
    spare_gpus: Whole | None = None
    pre_stop_s: Seconds = 0
    drain_s: Seconds = 0
    grace_s: Seconds | None = None
    slow_first: SlowFirst | None = None
    slow_start_s: Seconds = 0
    warm: Warm | None = None
    autoscale: Autoscale | None = None


class CanaryStep(Section, frozen=True):
    weight: Pods  # a percentage, with or without its sign
    pause_s: Seconds = 0


class Rollout(Section, frozen=True):
    """The defaults are those of Kubernetes and Argo Rollouts. None means the fleet's value."""

    strategy: Literal["rolling", "recreate", "canary", "traffic-canary", "blue-green"] = "rolling"
    engine: dict[str, Any] | None = None
    startup_s: Seconds | None = None
    min_ready_s: Seconds = 0
    pre_stop_s: Seconds | None = None
    drain_s: Seconds | None = None
    grace_s: Seconds | None = None
    max_surge: Pods = "25%"
    max_unavailable: Pods = "25%"
    pause_s: Seconds = 0
    steps: Annotated[tuple[CanaryStep, ...], Meta(max_length=100)] = ()
    promote: bool = True
    dynamic_stable_scale: bool = False
    promote_after_s: Seconds = 0
    scale_down_delay_s: Seconds = 30

    def __post_init__(self) -> None:
        for name, default in zip(self.__struct_fields__, self.__struct_defaults__, strict=True):
            readers = [strategy for strategy, keys in _KEYS_OF.items() if name in keys]
            if readers and self.strategy not in readers and getattr(self, name) != default:
                raise ValueError(f"'{name}' needs strategy {' or '.join(readers)}")
        if "steps" in _KEYS_OF[self.strategy] and not self.steps:
            raise ValueError("a canary needs 'steps', such as [{weight: 20%, pause_s: 300}]")


class Rollback(Section, frozen=True):
    pass


class Crash(Section, frozen=True):
    replica: Whole | None = None
    replicas: Replicas = 1
    detect_s: Seconds = 30
    down_s: Seconds = 0

    def __post_init__(self) -> None:
        if self.replica is not None and self.replicas != 1:
            raise ValueError("give either 'replica' (which one) or 'replicas' (how many)")


class Scale(Section, frozen=True):
    replicas: Annotated[int, Meta(ge=0, le=MAX_REPLICAS)]


class RouterRestart(Section, frozen=True):
    pass


class Flush(Section, frozen=True):
    replica: Whole | None = None
    tiers: bool = False  # also its own cache tiers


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
    every_s: Period | None = None
    until_s: Seconds | None = None
    times: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] | None = None
    pool: Literal["prefill", "decode"] | None = None  # of a disaggregated fleet; None for both
    rollout: Rollout | None = None
    rollback: Rollback | None = None
    crash: Crash | None = None
    scale: Scale | None = None
    router_restart: RouterRestart | None = None
    flush: Flush | None = None
    prompt: PromptChange | None = None
    rotate_salt: SaltChange | None = None

    def __post_init__(self) -> None:
        if len(self._given()) != 1:
            kinds = ", ".join(self.__struct_fields__[_TIMING_FIELDS:])
            raise ValueError(f"give one of: {kinds}; write {{}} for its defaults")
        if self.every_s is None and (self.until_s, self.times) != (None, None):
            raise ValueError("'until_s' and 'times' need 'every_s'")
        if self.until_s is not None and self.until_s < self.at_s:
            raise ValueError("'until_s' is before 'at_s'")

    @property
    def kind(self) -> str:
        return self._given()[0]

    def _given(self) -> list[str]:
        names = self.__struct_fields__[_TIMING_FIELDS:]
        return [name for name in names if getattr(self, name) is not None]
