"""What backs each feature, and which features a run used. docs/evidence.md has the same table."""

from collections import Counter
from typing import NamedTuple

from kvsim.scenario.types import Scenario
from kvsim.sim.attempt import Attempt
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results.types import Backing, Label, NotModelled, TierUse
from kvsim.traces.trace import Trace

RECORDED: Label = "recorded from the engine"
VALIDATED: Label = "validated on measurements"
DOCUMENTED: Label = "modelled from documentation"

SPECULATIVE = "speculative decoding"
_SPECULATIVE_AFFECTS = ["tpot_ms", "itl_ms", "e2e_ms", "output_tokens_per_s"]
_ADAPTERS_AFFECT = ["ttft_ms", "queue_ms", "tpot_ms", "itl_ms", "e2e_ms", "output_tokens_per_s"]


class Feature(NamedTuple):
    name: str
    label: Label
    source: str


FEATURES = {
    "vllm": Feature("vLLM's scheduler and cache", RECORDED, "vLLM 0.36.0, request by request"),
    "sglang": Feature("SGLang's scheduler and cache", RECORDED, "SGLang 1.0.1, request by request"),
    "fitted": Feature(
        "fitted step times", VALIDATED, "Benchmark runs; each profile states its own error"
    ),
    "estimated": Feature(
        "estimated step times",
        VALIDATED,
        "The method, on other set-ups than yours; each result states its error",
    ),
    "routers": Feature("routers", DOCUMENTED, "Each router's source and documentation"),
    "changes": Feature(
        "rollouts, crashes and autoscaling",
        DOCUMENTED,
        "Kubernetes and Argo Rollouts; compared with rollouts of one small CPU fleet",
    ),
    "clients": Feature("timeouts and retries", DOCUMENTED, "The OpenAI client's rules"),
    "retention": Feature("expiry and pinning", DOCUMENTED, "Hosted caches; neither engine expires"),
    "offload": Feature(
        "vLLM's CPU offload", RECORDED, "vLLM 0.36.0, request by request, with stand-in transfers"
    ),
    "tiers": Feature(
        "cache tiers", DOCUMENTED, "LMCache, HiCache and Mooncake Store; SSD and shared stores"
    ),
    "vllm hybrids": Feature(
        "vLLM's window and state groups", RECORDED, "vLLM 0.36.0, request by request"
    ),
    "sglang hybrids": Feature(
        "SGLang's window and state pools", DOCUMENTED, "The source of SGLang 1.0.1"
    ),
    "ranks": Feature("data-parallel ranks", DOCUMENTED, "The source of each engine's balancer"),
    "adapters": Feature("LoRA adapters", DOCUMENTED, "The engines' cache keys"),
    "disaggregation": Feature(
        "prefill/decode disaggregation",
        DOCUMENTED,
        "vLLM's NIXL connector, llm-d and SGLang; the size of a transfer matches a published one",
    ),
}


def backing(
    scenario: Scenario, trace: Trace, pods: list[Pod], tiers: list[TierUse]
) -> list[Backing]:
    offload = [tier.preset for tier in tiers] == ["vllm-cpu"] and all(
        tier.write in (None, "through") and not tier.answers and tier.ttl_s is None
        for tier in scenario.cache.tiers
    )
    bases = {pod.deployment.timing.basis for pod in pods}
    clients, cache = scenario.clients, scenario.cache
    used = dict.fromkeys((pod.deployment.kind for pod in pods), True) | {
        "fitted": "measured" in bases,
        "estimated": bool(bases & {"transferred", "estimated"}),
        "routers": len(pods) > 1,
        "changes": bool(scenario.changes or scenario.fleet.autoscale),
        "clients": bool(clients.timeout_s or clients.first_token_timeout_s or clients.retries),
        "retention": cache.ttl_s is not None or bool(cache.pin_s),
        "offload": offload,
        "tiers": bool(tiers) and not offload,
        "ranks": any(pod.deployment.ranks > 1 for pod in pods),
        "disaggregation": scenario.disaggregation is not None,
        "adapters": any(request.adapter for request in trace.requests),
    }
    used |= {
        f"{pod.deployment.kind} hybrids": True
        for pod in pods
        if pod.deployment.settings.hybrid_kind
    }
    return [Backing(each.name, each.label) for key, each in FEATURES.items() if used.get(key)]


def not_modelled(pods: list[Pod], attempts: list[Attempt]) -> list[NotModelled]:
    """What the scenario asks for and does not get, with the figures that it would change."""
    found = []
    if any(pod.deployment.speculates for pod in pods):
        text = "These figures are of one token a step; drafts would make decoding faster or slower."
        found.append(NotModelled(SPECULATIVE, _SPECULATIVE_AFFECTS, text))
    if slots := _most_adapters(attempts):
        text = (
            f"A replica ran up to {slots:,} at once. With fewer slots (max_loras, 1 by default in"
            " vLLM) requests would wait. Loading and applying an adapter take no time here."
        )
        found.append(NotModelled("the slots and compute of LoRA adapters", _ADAPTERS_AFFECT, text))
    return found


def _most_adapters(attempts: list[Attempt]) -> int:
    moves = [
        (time_ps, step, each.replica, each.request.adapter)
        for each in attempts
        if each.request.adapter and 0 <= each.scheduled_ps < each.finished_ps
        for time_ps, step in ((each.scheduled_ps, 1), (each.finished_ps, -1))
    ]
    requests: Counter[tuple[int, int]] = Counter()
    adapters: Counter[int] = Counter()
    most = 0
    for _, step, replica, adapter in sorted(moves):
        before = requests[replica, adapter]
        requests[replica, adapter] += step
        adapters[replica] += bool(before + step) - bool(before)
        most = max(most, adapters[replica])
    return most
