"""Manifest files become the sections of a scenario, and a list of what was not used."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from kvsim.studies.manifests.engines import engine_of, gpus_of, launch_of
from kvsim.studies.manifests.objects import Field, read_objects, referred, title
from kvsim.studies.manifests.scaling import size_of
from kvsim.studies.manifests.servers import Server, find_server
from kvsim.studies.manifests.updates import detect_s, rollout_of, startup_of, stopping_of


class Manifest(NamedTuple):
    """It holds no text of the files but names."""

    title: str
    paths: list[Path]
    patchable: bool
    engine: dict[str, Any]
    gpus: int  # that a replica asks for; 0 if unknown
    fleet: dict[str, Any]
    rollout: dict[str, Any]
    detect_s: int | None
    unused: list[str]


def read_manifest(paths: Iterable[Path], deployment: str | None, command: str | None) -> Manifest:
    """A `command` stands in for the container's own launch line."""
    objects = read_objects(paths)
    server = find_server(objects, deployment)
    scalers = [each for each in objects if each["kind"].text == "HorizontalPodAutoscaler"]
    hpa = next(
        (
            each
            for each in scalers
            if referred(each["spec"]["scaleTargetRef"], each, server.resource)
        ),
        None,
    )
    unused: list[str] = []
    launch = launch_of(server, command)
    engine = engine_of(server, launch, unused)
    fleet = size_of(server, hpa, unused) | {"startup_s": startup_of(server, unused)}
    fleet |= stopping_of(
        server._replace(line=command or server.line), launch.kind, unused
    )._asdict()
    rollout = rollout_of(server, unused)
    others = [each for each in objects if each not in (server.resource, server.holder, hpa)]
    unused += _passed_over(server, others)
    files = list(dict.fromkeys([server.resource.file, server.holder.file]))
    origin = title(server.resource), files, server.kind != "LLMInferenceService"
    return Manifest(*origin, engine, gpus_of(server), fleet, rollout, detect_s(server), unused)


def _passed_over(server: Server, others: list[Field]) -> list[str]:
    container, pod = server.container, server.pod
    beside = [each for key in ("initContainers", "containers") for each in pod[key]]
    sidecars = [each["name"].name for each in beside if each.path != container.path]
    kinds = Counter(each["kind"].name for each in others)
    parts = [key for key in ("prefill", "worker", "workerSpec", "baseRefs") if server.spec[key]]
    found = {
        "The values of environment variables are never read.": container["env"]
        or container["envFrom"],
        "The liveness probe: no pod is restarted for being slow.": container["livenessProbe"],
        "Any probes, hook and grace period that KServe adds; its Deployment shows them.": (
            server.kind.endswith("InferenceService")
        ),
        "The arguments of the ServingRuntime; --command can give them.": container["runtime"],
        f"These parts of the spec: {', '.join(parts)}.": parts,
        f"Other containers: {', '.join(sidecars[:20])}.": sidecars,
        f"Other objects: {', '.join(f'{n} {kind}' for kind, n in kinds.most_common(20))}.": kinds,
    }
    return [text for text, applies in found.items() if applies]
