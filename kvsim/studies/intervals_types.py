"""A run with its intervals. docs/uncertainty.md defines each field."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

from kvsim.answer import Shown
from kvsim.sim.results.result import Result
from kvsim.studies.metrics import Unit
from kvsim.studies.uncertainty import Interval

if TYPE_CHECKING:
    import pandas as pd


class Estimate(Struct, frozen=True):
    name: str
    label: str
    unit: Unit
    value: float | None
    interval: Interval  # from chance in the traffic
    model_error: Interval | None  # over the range of step times; None for a given cost
    too_few_samples: bool


class SloEstimate(Struct, frozen=True):
    estimate: Estimate
    limit_ms: float
    met: bool
    depends_on: list[str]  # "chance" and "step times", where they could turn the verdict


class IntervalsSummary(Struct, frozen=True):
    level: float
    method: str
    resamples: int
    step_error: float
    metrics: list[Estimate]
    slo: list[SloEstimate]
    notes: list[str]


class Intervals(Shown):
    def __init__(self, result: Result, summary: IntervalsSummary) -> None:
        self.result = result
        self.summary = summary

    @property
    def metrics(self) -> pd.DataFrame:
        import pandas as pd

        return pd.json_normalize(to_builtins(self.summary.metrics), sep="_").set_index("name")
