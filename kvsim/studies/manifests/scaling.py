"""A manifest's replicas, and the Horizontal Pod Autoscaler that changes them."""

import re
from typing import Any

from kvsim.studies.manifests.objects import Field, title
from kvsim.studies.manifests.servers import Server

_METRICS = {
    "waiting": re.compile("num_requests_waiting|num_queue_reqs"),
    "running": re.compile("num_requests_running|num_running_reqs"),
    "kv_usage": re.compile("(kv|gpu)_cache_usage_perc|token_usage"),
    "requests_per_s": re.compile("requests_per_second"),
}
_QUANTITY = re.compile(r"(\d{1,9}(?:\.\d+)?)([mk]?)")


def size_of(server: Server, hpa: Field | None, unused: list[str]) -> dict[str, Any]:
    """Keys of `fleet`."""
    own = server.spec["scaling"] or server.spec
    stated = server.spec["replicas"] or own["minReplicas"]
    replicas = stated.whole(1)
    if own["maxReplicas"].whole(0) > max(1, replicas):
        unused.append("KServe's own autoscaling is left out: the fleet stays at its least size.")
    fleet: dict[str, Any] = {}
    if hpa is not None:
        spec = hpa["spec"]
        least, most = spec["minReplicas"].whole(1) or 1, spec["maxReplicas"].whole(1)
        replicas = min(max(replicas, least), most)
        if target := _targets(hpa, unused):
            fleet["autoscale"] = {"target": target, "min_replicas": least, "max_replicas": most}
            fleet["autoscale"] |= _behavior(spec["behavior"], unused)
        else:
            unused.append(f"{title(hpa)} has no metric that is modelled, so the size is fixed.")
    if not replicas:
        unused.append("Zero replicas are taken as one.")
    return {"replicas": replicas or 1, **fleet}


def _targets(hpa: Field, unused: list[str]) -> dict[str, float]:
    targets: dict[str, float] = {}
    for metric in hpa["spec"]["metrics"]:
        source = metric["pods"] or metric["external"] or metric["object"] or metric["resource"]
        name = (source["metric"]["name"] or source["name"]).text
        spelled = re.sub(r"\W", "_", name)[:100]
        key = next((key for key, known in _METRICS.items() if known.search(spelled)), None)
        amount = _QUANTITY.fullmatch(source["target"]["averageValue"].text)
        value = float(amount[1]) * {"m": 1, "": 1e3, "k": 1e6}[amount[2]] / 1e3 if amount else 0
        if key and value and (key != "kv_usage" or value <= 1):
            targets[key] = min(value, targets.get(key, value))
        else:
            unused.append(f"The autoscaler's metric {spelled} is no known mean for a replica.")
    return targets


def _behavior(behavior: Field, unused: list[str]) -> dict[str, Any]:
    if not behavior:
        return {}
    up, down = behavior["scaleUp"], behavior["scaleDown"]
    scale_up = {"window_s": up["stabilizationWindowSeconds"].whole(0)}
    if policies := list(up["policies"]):
        periods = [each["periodSeconds"].whole(15) for each in policies]
        scale_up |= {"pods": 0, "percent": 0, "period_s": max(periods)}
        for each in policies:
            scale_up["pods" if each["type"].text == "Pods" else "percent"] = each["value"].whole(0)
        if len(set(periods)) > 1 or len(policies) > len({each["type"].text for each in policies}):
            unused.append("Of the scale-up policies, the last of each type counts, at one period.")
    if any(each["value"].text != "100" for each in down["policies"]):
        unused.append("The autoscaler's scale-down policies are left out.")
    if any(
        each["selectPolicy"].text not in ("", "Max") or each["tolerance"] for each in (up, down)
    ):
        unused.append("The autoscaler's selectPolicy and tolerance are left out.")
    return {"scale_up": scale_up, "down_window_s": down["stabilizationWindowSeconds"].whole(300)}
