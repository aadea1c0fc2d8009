"""How a manifest's pods start, stop and are replaced."""

import re
from math import ceil
from typing import Any, NamedTuple

from kvsim.scenario.fleet import Fleet
from kvsim.studies.manifests.lines import hides_signal
from kvsim.studies.manifests.objects import Field
from kvsim.studies.manifests.servers import Server

_GRACE_S = 30
_UNIT_S = {"": 1, "s": 1, "m": 60, "h": 3600}
_SLEEP = re.compile(r"(?:\S*sh -c )?(?:\S*/)?sleep (\d{1,6})([smh]?);?")
_TIMEOUT = re.compile(r"--shutdown[-_]timeout[= ]\s*['\"]?(\S*)")
_GATES = ("analysis", "prePromotionAnalysis", "postPromotionAnalysis")


class Stopping(NamedTuple):
    pre_stop_s: int
    drain_s: int
    grace_s: int


def hook_s(server: Server) -> int | None:
    """How long the preStop hook takes; None if it does more than sleep."""
    hook = server.container["lifecycle"]["preStop"]
    if not hook or hook["sleep"]:
        return hook["sleep"]["seconds"].whole(0)
    found = _SLEEP.fullmatch(" ".join(each.text.strip() for each in hook["exec"]["command"]))
    return int(found[1]) * _UNIT_S[found[2]] if found else None


def stopping_of(server: Server, engine: str, unused: list[str]) -> Stopping:
    """On SIGTERM, SGLang finishes its requests. vLLM does so only for its --shutdown-timeout."""
    grace_s = server.pod["terminationGracePeriodSeconds"].whole(_GRACE_S)
    pre_stop_s = hook_s(server)
    if pre_stop_s is None:
        unused.append("The preStop hook is no plain sleep; put its time in fleet.pre_stop_s.")
    drain_s = max(0, grace_s - (pre_stop_s or 0))
    if engine == "vllm":
        stated = _TIMEOUT.search(server.line)
        seconds = stated and re.match(r"\d{1,9}", stated[1])
        drain_s = int(seconds[0]) if seconds else 0
        if stated and not seconds:
            unused.append("--shutdown-timeout is no number; put it in fleet.drain_s.")
    if hides_signal(server.container):
        unused.append(
            "A shell starts the engine without `exec`. If it keeps SIGTERM to itself, pods work on"
            " until they are killed: then set fleet.pre_stop_s to the grace period."
        )
    return Stopping(pre_stop_s or 0, drain_s, grace_s)


def startup_of(server: Server, unused: list[str]) -> int:
    """The default time to load, within what a startup probe allows, until probes have seen it."""
    startup, readiness = server.container["startupProbe"], server.container["readinessProbe"]
    ready_s = int(Fleet().startup_s)
    if startup:
        tries = max(0, startup["failureThreshold"].whole(3) - 1)
        last_s = startup["initialDelaySeconds"].whole(0) + tries * _period_s(startup)
        ready_s = _next_probe_s(startup, min(ready_s, last_s))
    if readiness:
        more = max(0, readiness["successThreshold"].whole(1) - 1)
        ready_s = _next_probe_s(readiness, ready_s) + more * _period_s(readiness)
    if not (startup or readiness or server.kind.endswith("InferenceService")):
        unused.append("With no probe, pods get requests while they load, which is not modelled.")
    return ready_s


def detect_s(server: Server) -> int | None:
    probe = server.container["readinessProbe"]
    return probe["failureThreshold"].whole(3) * _period_s(probe) if probe else None


def _period_s(probe: Field) -> int:
    return probe["periodSeconds"].whole(10) or 10


def _next_probe_s(probe: Field, after_s: int) -> int:
    delay_s, period_s = probe["initialDelaySeconds"].whole(0), _period_s(probe)
    return delay_s + max(0, ceil((after_s - delay_s) / period_s)) * period_s


def rollout_of(server: Server, unused: list[str]) -> dict[str, Any]:
    spec = server.spec
    rollout: dict[str, Any] = {"min_ready_s": spec["minReadySeconds"].whole(0)}
    if server.kind == "LeaderWorkerSet":
        settings = spec["rolloutStrategy"]["rollingUpdateConfiguration"]
        if settings["partition"].whole(0):
            unused.append("The rollout's partition is left out: every group is replaced.")
        return rollout | _waves(settings, 0, 1)
    if server.kind == "Rollout":
        return rollout | _argo(spec["strategy"], unused)
    strategy = spec["strategy" if server.kind == "Deployment" else "deploymentStrategy"]
    if server.kind != "Deployment" and not strategy:
        unused.append("KServe chooses the update strategy; a Deployment's default is assumed.")
    if strategy["type"].text == "Recreate":
        return rollout | {"strategy": "recreate"}
    return rollout | _waves(strategy["rollingUpdate"])


def _waves(settings: Field, surge: int | str = "25%", down: int | str = "25%") -> dict[str, Any]:
    return {
        "max_surge": settings["maxSurge"].pods(surge),
        "max_unavailable": settings["maxUnavailable"].pods(down),
    }


def _argo(strategy: Field, unused: list[str]) -> dict[str, Any]:
    settings = strategy["blueGreen"] or strategy["canary"]
    left = [key for key in (*_GATES, "previewReplicaCount") if settings[key]]
    delay = {"scale_down_delay_s": settings["scaleDownDelaySeconds"].whole(30)}
    if strategy["blueGreen"]:
        wait_s = settings["autoPromotionSeconds"].whole(0)
        rollout = {"strategy": "blue-green", "promote_after_s": wait_s, **delay}
        left += ["promotion by hand"] * (settings["autoPromotionEnabled"].text == "false")
    elif not (steps := _steps(settings["steps"], left)) and not settings["trafficRouting"]:
        rollout = _waves(settings)
    elif settings["trafficRouting"]:
        dynamic = settings["dynamicStableScale"].text == "true"
        rollout = {"strategy": "traffic-canary", "dynamic_stable_scale": dynamic, **delay}
        rollout["steps"] = steps or [{"weight": 100}]
    else:
        rollout = {"strategy": "canary", "steps": steps, **_waves(settings)}
    if left:
        unused.append(f"The rollout goes on without these: {', '.join(dict.fromkeys(left))}.")
    return rollout


def _steps(listed: Field, left: list[str]) -> list[dict[str, int]]:
    steps: list[dict[str, int]] = []
    for step in listed:
        duration = step["pause"]["duration"]
        if step["setWeight"]:
            steps.append({"weight": step["setWeight"].whole(0), "pause_s": 0})
        elif duration and steps:
            steps[-1]["pause_s"] += _duration_s(duration)
        elif "pause" in step.names():
            left.append("a pause before any weight" if duration else "a pause with no duration")
        else:
            left += [key for key in step.names() if key.isalpha()]
    return steps


def _duration_s(duration: Field) -> int:
    if not re.fullmatch(r"\d{1,6}|(\d{1,6}[smh]){1,3}", duration.text):
        raise duration.error("expected a duration, such as 90s, 5m or 1h")
    return sum(int(n) * _UNIT_S[unit] for n, unit in re.findall(r"(\d+)([smh]?)", duration.text))
