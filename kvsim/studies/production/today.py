"""A scenario becomes the fleet that served some production data, with that data as its traffic."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import engine_from, plain
from kvsim.scenario.tables import Sharing
from kvsim.scenario.types import Scenario
from kvsim.scenario.workload import Workload
from kvsim.traces.metrics.deploys import deploys, first_replicas
from kvsim.traces.metrics.files import read_metrics
from kvsim.traces.metrics.types import Metrics

_FOR_METRICS = ("max_tokens", "ignore_eos", "sharing", "date_order")


def is_trace_of(scenario: Scenario, paths: list[Path]) -> bool:
    return {Path(each).resolve() for each in scenario.workload.paths} == {*map(Path.resolve, paths)}


def fleet_of_metrics(paths: list[Path], options: dict[str, Any]) -> dict[str, Any]:
    """A scenario for an engine that options describe; the metrics say the rest."""
    if not (options["gpu"] and (options["model"] or options["command"])):
        raise InputError("give the fleet in --scenario, or --gpu with --model or --command")
    kind = options["kind"] or (None if options["command"] else read_metrics(paths).engine)
    stated: dict[str, Any] = {**options, "kind": kind}
    engine = plain(engine_from(**stated))
    return {"workload": {"trace": list(map(str, paths))}, "engine": engine}


def as_recorded(
    scenario: Scenario, paths: list[Path], metrics: Metrics | None, notes: list[str]
) -> Scenario:
    workload = scenario.workload
    for key in (
        "rate_scale",
        "clock_scale",
        "context_scale",
        *(("from_s", "until_s") if metrics else ()),
    ):
        if getattr(workload, key) != getattr(Workload("trace"), key):
            raise InputError("a back-test takes the traffic as recorded", key=f"workload.{key}")
    if scenario.disaggregation:
        raise InputError("has no back-test on production data", key="disaggregation")
    own = is_trace_of(scenario, paths)
    if metrics and not own:
        workload = Workload("trace", **{key: getattr(workload, key) for key in _FOR_METRICS})
    workload = replace(workload, trace=tuple(map(str, paths)), generate=None)
    if isinstance(workload.sharing, Sharing) and workload.sharing.fitted:
        workload = replace(workload, sharing=None)  # it may have seen the period to predict
    scenario = replace(scenario, workload=workload)
    if metrics and metrics.engine != scenario.engine.kind:
        cause = f"is {scenario.engine.kind}, but the metrics are {metrics.engine}'s"
        raise InputError(cause, key="engine.kind")
    if metrics and not (own and scenario.changes):
        replicas = first_replicas(metrics)
        fleet = replace(scenario.fleet, replicas=replicas, autoscale=None, spare_gpus=None)
        notes.append("The replicas and their changes are those that the metrics show.")
        return replace(scenario, fleet=fleet, changes=tuple(deploys(metrics, fleet.startup_s)))
    for place, change in enumerate(scenario.changes):
        if change.rollout and change.rollout.engine:
            cause = "would not have the fitted step times; back-test each engine's period alone"
            raise InputError(cause, key=f"changes.{place}.rollout.engine")
    notes.append("The replicas and their changes are taken to have been the scenario's.")
    return scenario
