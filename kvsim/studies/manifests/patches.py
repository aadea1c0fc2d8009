"""The fastest rollout that a manifest can express, as a JSON patch for it."""

from collections.abc import Iterable
from math import ceil
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from kvsim.answer import repeatable
from kvsim.scenario.fleet import Rollout
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress
from kvsim.studies.manifests.objects import Field, read_objects
from kvsim.studies.manifests.servers import Server, find_server
from kvsim.studies.manifests.updates import Stopping, hook_s, stopping_of
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sizing.common import Runs, scenario_with_slo
from kvsim.studies.sizing.rollouts import Planner, RolloutPlan, best_plan, rollout_trials
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import Plan, PlanSummary

File = str | PathLike[str]
Operation = dict[str, Any]

_MIN_READY = ("Deployment", "Rollout")  # the kinds that have minReadySeconds


class PatchSummary(PlanSummary, frozen=True):
    resource: str  # as kubectl names it
    namespace: str | None
    patch: list[Operation]  # RFC 6902; empty if no plan passes


class RolloutPatch(RolloutPlan):
    summary: PatchSummary

    def __init__(self, summary: PatchSummary, evidence: dict[str, Result]) -> None:
        super().__init__(summary, evidence)


class _ManifestPlanner(Planner):
    """Each plan is simulated as the patched manifest would run it."""

    def __init__(self, scenario: Scenario, trials: Trials, server: Server) -> None:
        super().__init__(scenario, trials)
        self._server = server
        self._waits = server.kind in _MIN_READY
        self._drains = scenario.engine.kind == "sglang"
        self._today = stopping_of(server, scenario.engine.kind, [])
        self._open = server.holder is server.resource and hook_s(server) is not None

    def plans(self, longest_s: float) -> list[Plan]:
        fleet = self.scenario.fleet
        plans = [
            replace(plan, drain_s=self._finishing_s(plan))
            for plan in super().plans(longest_s)
            if (plan.warm, plan.slow_start_s) == (fleet.warm is not None, fleet.slow_start_s)
            and (self._waits or not plan.pause_s)
        ]
        return list(dict.fromkeys(plans))

    def applied(self, plan: Plan) -> Scenario:
        scenario = super().applied(plan)
        changes = list(scenario.changes)
        rollout = changes[self.place].rollout or Rollout()
        wait_s = ceil(max(rollout.min_ready_s, plan.pause_s)) if self._waits else 0
        rollout = replace(rollout, pause_s=0, min_ready_s=wait_s, **self._stopping(plan)._asdict())
        changes[self.place] = replace(self.change, rollout=rollout)
        return replace(scenario, changes=tuple(changes))

    def patch(self, plan: Plan) -> list[Operation]:
        server, spec = self._server, self._server.spec
        operations = [_strategy(server, plan)]
        wait_s = (self.applied(plan).changes[self.place].rollout or Rollout()).min_ready_s
        if wait_s != spec["minReadySeconds"].whole(0):
            operations.append(_add(spec["minReadySeconds"], int(wait_s)))
        stopping = self._stopping(plan)
        if stopping.grace_s != self._today.grace_s:
            operations.append(_add(server.pod["terminationGracePeriodSeconds"], stopping.grace_s))
        if stopping.pre_stop_s != self._today.pre_stop_s:
            hook = {"exec": {"command": ["sleep", str(stopping.pre_stop_s)]}}
            hooks = server.container["lifecycle"]
            operations += [
                _add(hooks["preStop"], hook) if hooks else _add(hooks, {"preStop": hook})
            ]
        return operations

    def _finishing_s(self, plan: Plan) -> int:
        """How long requests may go on after today's hook."""
        pre_stop_s, drain_s, grace_s = self._today
        today_s = max(0, min(drain_s, grace_s - pre_stop_s))
        return max(today_s, ceil(plan.drain_s)) if self._open else today_s

    def _stopping(self, plan: Plan) -> Stopping:
        """vLLM's own timeout may stand in a script beside secrets, so the hook sleeps instead."""
        pre_stop_s, drain_s, grace_s = self._today
        if not self._open:
            return self._today
        work_s = pre_stop_s + ceil(plan.drain_s)
        grace_s = max(grace_s, work_s)
        if self._drains:
            return Stopping(pre_stop_s, grace_s - pre_stop_s, grace_s)
        return Stopping(max(pre_stop_s, work_s - drain_s), drain_s, grace_s)


@repeatable
@with_every_fit
def patch_rollout(
    scenario: Source,
    overrides: Overrides = (),
    *,
    manifest: File | Iterable[File],
    deployment: str | None = None,
    progress: Progress | None = None,
) -> RolloutPatch:
    """`plan_rollout` among the plans that a manifest can express, with the patch for the best."""
    files = [manifest] if isinstance(manifest, str | PathLike) else manifest
    server = find_server(read_objects(map(Path, files)), deployment)
    if server.kind == "LLMInferenceService":
        raise server.resource.error("has no update strategy to patch; plan without --manifest")
    with scenario_with_slo(scenario, overrides) as loaded:
        runs = Runs(progress)
        planner = _ManifestPlanner(*rollout_trials(loaded, runs), server)
        found = best_plan(loaded, planner, runs)
    fastest, metadata = found.summary.fastest, server.resource["metadata"]
    patch = planner.patch(fastest.plan) if fastest and fastest.plan else []
    noted = replace(found.summary, notes=_notes(server, patch) + found.summary.notes)
    summary = PatchSummary(
        **asdict(noted),
        resource=f"{server.kind.lower()}/{metadata['name'].name}",
        namespace=metadata["namespace"].name if metadata["namespace"] else None,
        patch=patch,
    )
    return RolloutPatch(summary, found.evidence)


def _strategy(server: Server, plan: Plan) -> Operation:
    waves = {"maxSurge": plan.max_surge, "maxUnavailable": plan.max_unavailable}
    if server.kind == "Rollout":  # a canary without steps is a rolling update
        return _add(server.spec["strategy"], {"canary": waves})
    key, settings = {
        "Deployment": ("strategy", "rollingUpdate"),
        "InferenceService": ("deploymentStrategy", "rollingUpdate"),
        "LeaderWorkerSet": ("rolloutStrategy", "rollingUpdateConfiguration"),
    }[server.kind]
    return _add(server.spec[key], {"type": "RollingUpdate", settings: waves})


def _add(field: Field, value: object) -> Operation:
    return {"op": "add", "path": "/" + "/".join(field.path), "value": value}


def _notes(server: Server, patch: list[Operation]) -> list[str]:
    pod_keys = ("terminationGracePeriodSeconds", "lifecycle", "preStop")
    notes = {
        "Only plans that the manifest can express were tried: no new warming or slow start.": True,
        "The patch changes the pods' template, which starts a rollout. Its old pods still stop in"
        " the old way, so apply it at a quiet time.": any(
            each["path"].endswith(pod_keys) for each in patch
        ),
        "The patch replaces the strategy, with its steps, analysis and traffic routing.": patch
        and server.kind == "Rollout",
        "KServe takes a deploymentStrategy only outside Knative.": patch
        and server.kind == "InferenceService",
    }
    return [text for text, applies in notes.items() if applies]
