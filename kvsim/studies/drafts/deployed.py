"""What a manifest adds to a first scenario."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import engine_from, plain
from kvsim.scenario.types import Scenario
from kvsim.studies.manifests.reading import Manifest
from kvsim.studies.sizing.variants import busy_moment_s
from kvsim.traces.trace import Trace

Sentences = dict[str, list[str]]


def manifest_sections(manifest: Manifest, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options win, as a manifest often names a private folder or no GPU type."""
    given = {key: value for key, value in options.items() if value is not None}
    if given.get("kind", kind := manifest.engine["kind"]).lower() != kind:
        raise InputError(f"{manifest.title} starts {kind}", "--engine")
    engine = manifest.engine | given
    if not engine["model"]:
        cause = f"{manifest.title} has its model in a variable or a volume; --model names it"
        raise InputError(cause, manifest.paths[0])
    changes = [{"at_s": 0, "rollout": manifest.rollout}]
    return {"engine": plain(engine_from(**engine)), "fleet": manifest.fleet, "changes": changes}


def with_manifest(
    scenario: Scenario,
    manifest: Manifest,
    trace: Trace,
    deployment: Deployment,
    remarks: Sentences,
    placeholders: Sentences,
    timed: bool,
) -> Scenario:
    """Unless the user has `timed` the changes, the rollout comes at a busy time."""
    fleet = scenario.fleet
    remarks["fleet"] = [f"From {manifest.title}."]
    if manifest.detect_s:
        remarks["fleet"].append(f"For a `crash`, its probe gives detect_s: {manifest.detect_s}.")
    if manifest.gpus not in (0, deployment.gpus):
        placeholders["engine"].append(
            f"A replica asks for {manifest.gpus} GPUs, but these flags use {deployment.gpus}."
        )
    if fleet.startup_s == manifest.fleet["startup_s"]:
        placeholders["fleet"].append("startup_s is a guess that fits the probes. Measure yours.")
    if fleet.router == "round-robin":
        placeholders["fleet"].append("The router is not read from manifests. Name yours.")
    if timed or not scenario.changes:
        return scenario
    remarks["changes"] = [
        "A deploy by its strategy, at a busy time. `--set changes=` leaves it out."
    ]
    if not (fleet.pre_stop_s or fleet.drain_s):
        remarks["changes"].append("Its pods abort their requests when they stop.")
    change = replace(scenario.changes[0], at_s=busy_moment_s(scenario, trace))
    return replace(scenario, changes=(change,))
