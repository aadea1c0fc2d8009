"""A profile: the step times of one server, where they come from and how far they hold."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import yaml
from msgspec import Meta

from kvsim.models.track_record import TrackRecord
from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Count, Milliseconds, Section, Share
from kvsim.scenario.types import Cost, Sglang, Vllm

Most = Annotated[int, Meta(ge=0)]
Error = Annotated[float, Meta(ge=0)] | None


class FrontEndCost(Section, frozen=True):
    """Time outside the GPU step. Requests take turns for the serial part."""

    serial_ms: Milliseconds = 0
    serial_per_token_ms: Milliseconds = 0
    delay_ms: Milliseconds = 0
    per_token_ms: Milliseconds = 0
    per_running_ms: Milliseconds = 0
    jitter: Share = 0  # the share of `delay_ms` and `per_running_ms` that is exponential


class FittedRange(Section, frozen=True):
    """The largest steps that the benchmarks ran."""

    step_tokens: Most
    decoders: Most
    context_tokens: Most
    attention_pairs: Most


class Errors(Section, frozen=True):
    """Medians of the absolute relative error of runs that were not fitted."""

    method: str
    runs: Count
    throughput: Error = None
    e2e: Error = None
    tpot: Error = None
    ttft: Error = None
    ttft_p99: Error = None


class Profile(Section, frozen=True):
    format: Literal[1]
    source: str
    engine: Vllm | Sglang  # the server that was measured
    cost: Cost
    front_end: FrontEndCost | None = None
    range: FittedRange | None = None
    error: Errors | None = None
    context_tokens: Count | None = None  # the model's limit
    caveats: tuple[str, ...] = ()
    backtest: TrackRecord | None = None

    def __post_init__(self) -> None:
        if not (self.engine.model and self.engine.gpu):
            raise ValueError("'engine' must name the model and the gpu that were measured")

    def to_yaml(self) -> str:
        plain = msgspec.json.decode(msgspec.json.encode(self))
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=100)


def read_profile(path: Path) -> Profile:
    if not path.exists():
        raise InputError(f"no such file: {path}", key="engine.profile")
    document = Document.read(path)
    if "workload" in document.data:
        raise InputError("is a scenario, not a profile", path)
    if isinstance(version := document.data.get("format"), int) and version > 1:
        raise document.locate(InputError("is from a later kvsim; upgrade to read it", key="format"))
    return document.convert(Profile)
