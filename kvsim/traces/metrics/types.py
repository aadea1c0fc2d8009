"""What a fleet's metrics say, step by step. As JSON, this is the file that kvsim saves."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from kvsim.answer import Shown
from kvsim.scenario.histogram import Amount, Histogram

Kind = Literal["vllm", "sglang"]


class Series(NamedTuple):
    """One series as Prometheus has it: values by Unix time in seconds."""

    name: str
    labels: dict[str, str]
    points: dict[float, float]


class Step(Struct, frozen=True):
    """What the whole fleet counted since the step before. Gauges are those at its end."""

    input_tokens: Histogram  # of the requests that finished, like `output_tokens` and `e2e_s`
    output_tokens: Histogram
    ready_replicas: int
    queried_tokens: Amount | None = None
    hit_tokens: Amount | None = None
    waiting: Amount | None = None
    running: Amount | None = None
    ttft_s: Histogram | None = None
    e2e_s: Histogram | None = None


class Life(Struct, frozen=True):
    """One process of one replica. None stands for before the first step, or after the last."""

    ready_s: Amount | None
    stopped_s: Amount | None


class Metrics(Shown, Struct, frozen=True, dict=True):
    """Times count from `start_unix_s`."""

    kvsim_metrics: Literal[1]
    engine: Kind
    model: str | None
    start_unix_s: Amount
    step_s: Annotated[float, Meta(gt=0, le=1e9)]
    notes: list[str]
    lives: list[Life]
    steps: Annotated[list[Step], Meta(min_length=1)]

    @property
    def span_s(self) -> float:
        return self.step_s * len(self.steps)

    @property
    def requests(self) -> int:
        return round(sum(step.input_tokens.count for step in self.steps))

    def between(self, start_s: float, end_s: float) -> list[Step]:
        return self.steps[round(start_s / self.step_s) : round(end_s / self.step_s)]


def hit_rate(steps: Sequence[Step]) -> float | None:
    queried = sum(step.queried_tokens or 0 for step in steps)
    return sum(step.hit_tokens or 0 for step in steps) / queried if queried else None
