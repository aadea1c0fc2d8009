"""The figures that get intervals and are compared, and how each is read from a run."""

from collections.abc import Callable
from math import nan
from typing import Literal, NamedTuple

from kvsim.sim.results.types import Summary

Unit = Literal["share", "ms", "number", "money"]


class Metric(NamedTuple):
    """Shares change by points, and everything else by a share of itself."""

    name: str
    label: str
    unit: Unit
    higher_is_better: bool
    negligible: float  # the largest change that nobody would act on
    rests_on_speed: bool


class Reading(NamedTuple):
    value: float
    too_few_samples: bool = False


Readings = dict[Metric, Reading]
"""All that a comparison knows of a run; a new kind of run needs only its own `readings`."""


def _latency(name: str, figure: str) -> tuple[Metric, Callable[[Summary], Reading]]:
    def read(summary: Summary) -> Reading:
        latency = getattr(summary, f"{name}_ms")
        return _reading(getattr(latency, figure), figure in latency.too_few_samples)

    label = f"{name.upper()} {figure}"
    return Metric(f"{name}_{figure}_ms", label, "ms", False, 0.02, True), read


def _field(metric: Metric) -> tuple[Metric, Callable[[Summary], Reading]]:
    return metric, lambda summary: _reading(getattr(summary, metric.name))


def _reading(value: float | None, too_few_samples: bool = False) -> Reading:
    return Reading(nan if value is None else value, too_few_samples)


_READERS = dict(
    [
        _field(Metric("token_hit_rate", "token hits", "share", True, 0.002, False)),
        _field(Metric("request_hit_rate", "request hits", "share", True, 0.002, False)),
        *[_latency("ttft", figure) for figure in ("mean", "p50", "p99")],
        *[_latency(name, figure) for name in ("tpot", "e2e") for figure in ("p50", "p99")],
        (
            Metric("failed_share", "failures", "share", False, 0, True),
            lambda summary: Reading(1 - summary.outcomes.completed / summary.requests),
        ),
        _field(Metric("output_tokens_per_s", "tokens/s", "number", True, 0.02, True)),
        _field(Metric("imbalance", "imbalance", "number", False, 0.02, False)),
        _field(Metric("peak_gpus", "peak GPUs", "number", False, 0, False)),
    ]
)


def readings(summary: Summary) -> Readings:
    found = {metric: read(summary) for metric, read in _READERS.items()}
    if cost := summary.cost:
        # The currency is part of the metric, so that two currencies are never compared.
        label = f"{cost.currency or 'cost'}/M requests"
        metric = Metric("cost_per_million_requests", label, "money", False, 0.01, True)
        found[metric] = _reading(cost.per_million_requests)
    return found
