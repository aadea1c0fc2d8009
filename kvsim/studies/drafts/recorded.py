"""What a fleet's metrics add to a draft: its engine, its replicas and its deploys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario
from kvsim.studies.drafts.sources import Findings
from kvsim.traces.metrics.deploys import deploys, first_replicas
from kvsim.traces.metrics.files import holds_metrics, read_metrics
from kvsim.traces.metrics.types import Metrics, hit_rate

_OTHER_CLOCKS = ("from_s", "clock_scale")


def metrics_of(findings: Findings, stated: Mapping[str, Any]) -> Metrics | None:
    if not (findings.traces and holds_metrics(Path(findings.traces[0]))):
        return None
    return read_metrics(findings.traces, stated.get("workload.date_order"))


def with_metrics(
    scenario: Scenario, metrics: Metrics, stated: Mapping[str, Any], remarks: dict[str, list[str]]
) -> Scenario:
    """What the user `stated` wins, and what happened wins over what a manifest plans."""
    if scenario.engine.kind != metrics.engine:
        raise InputError(
            f"is {scenario.engine.kind}, but the metrics are {metrics.engine}'s", key="engine.kind"
        )
    keys = ("fleet.replicas", "changes", *(f"workload.{key}" for key in _OTHER_CLOCKS))
    if any(key.startswith(keys) for key in stated):
        return scenario
    fleet = replace(scenario.fleet, replicas=first_replicas(metrics))
    remarks.setdefault("fleet", []).append("The replicas are those that first reported metrics.")
    if not (changes := deploys(metrics, fleet.startup_s)):
        return replace(scenario, fleet=fleet)
    remarks["changes"] = [
        f"As the metrics show them, to {metrics.step_s:g} s. They show no drain (fleet.drain_s)"
        " and no new flags. `--set changes=` leaves them out."
    ]
    fleet = replace(fleet, autoscale=None, spare_gpus=None)
    return replace(scenario, fleet=fleet, changes=tuple(changes))


def fit_advice(metrics: Metrics) -> list[str]:
    rate = hit_rate(metrics.steps)
    advice = (
        f"The metrics record a hit rate of {rate or 0:.1%}; `kvsim fit` fits the sharing to it."
    )
    return [advice] if rate else []
