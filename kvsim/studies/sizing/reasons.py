"""Why a run misses its SLO although it has more replicas, or less traffic, than it can use."""

from collections import Counter
from math import inf

from msgspec.structs import replace

from kvsim.scenario.types import Scenario
from kvsim.sim.results.types import SloCheck, Summary
from kvsim.studies.sizing.trials import Trials
from kvsim.studies.sizing.types import Reason
from kvsim.studies.sizing.variants import sized, with_prefill

_UNLOADED = 1024  # replicas
_SPREADING_ROUTERS = ("cache-aware", "least-loaded", "random")
_SLOW = {"ttft": "prefill", "tpot": "decode"}


def why_missed(trials: Trials, scenario: Scenario) -> Reason:
    """Takes away one suspect at a time, and names the first whose absence helps."""
    if scenario.changes:
        calm = replace(scenario, changes=())
        if trials.passing(calm):
            return _changes_reason(trials.result(scenario).summary, scenario)
        scenario = calm
    summary = trials.result(scenario).summary
    missed = worst(summary.slo)
    if missed.value_ms is None and summary.outcomes.rejected >= max(1, missed.failed / 2):
        text = (
            f"{summary.outcomes.rejected:,} of {summary.requests:,} prompts never fit the context"
            f" length or a replica's {summary.setup.kv_tokens:,} KV tokens"
        )
        return Reason("never_fit", text)
    replicas = scenario.fleet.replicas
    if section := scenario.disaggregation:
        return _pools_reason(trials, scenario, section.prefill.replicas, summary)
    for larger in (2 * replicas, 4 * replicas, _UNLOADED):
        if replicas < larger <= _UNLOADED and trials.passing(sized(scenario, larger)):
            text = f"the fleet is too small, and {miss_text(missed)}; {larger:,} replicas pass"
            return Reason("load", text)
    for router in _SPREADING_ROUTERS:
        fleet = replace(scenario.fleet, router=router, router_options={})
        if router != scenario.fleet.router and trials.passing(replace(scenario, fleet=fleet)):
            pins = (summary.imbalance or 1) >= 2
            fault = "pins traffic to a few replicas" if pins else "places requests badly"
            text = f"the {scenario.fleet.router} router {fault}; with {router} the SLO is met"
            return Reason("router", text)
    if replicas < _UNLOADED:
        summary = trials.result(sized(scenario, _UNLOADED)).summary
    return _speed_reason(summary)


def worst(checks: list[SloCheck]) -> SloCheck:
    return max(checks, key=share_of_limit)


def share_of_limit(check: SloCheck) -> float:
    if check.value_ms is None:
        return 0 if check.met else inf
    return check.value_ms / check.limit_ms


def miss_text(check: SloCheck) -> str:
    where = "" if check.window_start_s is None else f" in the window at {check.window_start_s:,g} s"
    if check.value_ms is None:
        return f"{check.name} falls on failures ({check.failed:,} of {check.samples:,}){where}"
    return f"{check.name} is {check.value_ms:,.5g} against {check.limit_ms:,g}{where}"


def _pools_reason(trials: Trials, scenario: Scenario, prefills: int, summary: Summary) -> Reason:
    decodes, text = scenario.fleet.replicas, miss_text(worst(summary.slo))
    for more in ((4 * prefills, decodes), (prefills, 4 * decodes), (4 * prefills, 4 * decodes)):
        if max(more) <= _UNLOADED and trials.passing(
            sized(with_prefill(scenario, more[0]), more[1])
        ):
            passes = "{:,} prefill and {:,} decode replicas pass".format(*more)
            return Reason("load", f"the fleet is too small, and {text}; {passes}")
    pools = summary.disaggregation
    if pools and (pools.transfer_ms.mean or 0) > (summary.ttft_ms.mean or inf) / 2:
        return Reason("transfer", f"KV transfers take most of the time to first token, and {text}")
    return Reason("pools", f"{text}, and larger pools miss too")


def _changes_reason(summary: Summary, scenario: Scenario) -> Reason:
    kinds = " and ".join(Counter(change.kind.replace("_", " ") for change in scenario.changes))
    text = f"the SLO is met without the {kinds}, but with it {miss_text(worst(summary.slo))}"
    if worst(summary.slo).value_ms is None:
        hint = "a longer drain_s or clients.retries would save requests"
        return Reason("change_aborts", f"{text}; {hint}")
    return Reason("change", text)


def _speed_reason(summary: Summary) -> Reason:
    missed = worst(summary.slo)
    if missed.value_ms is None:
        outcomes = summary.outcomes
        counts = f"{outcomes.timed_out:,} time out, {outcomes.aborted:,} are aborted"
        return Reason("failures", f"{miss_text(missed)}: {counts}")
    metric = missed.name.split("_")[0]
    waits = metric != "tpot" and (summary.queue_ms.p99 or 0) > missed.value_ms - missed.limit_ms
    if summary.overloaded or (waits and (summary.queue_ms.mean or 0) > missed.limit_ms / 100):
        return Reason("load", f"requests still wait in a queue, and {miss_text(missed)}")
    phase = _SLOW.get(metric)
    if phase is None:
        prefill_ms, e2e_ms = summary.ttft_ms.mean or 0, summary.e2e_ms.mean or 0
        phase = "prefill" if 2 * prefill_ms > e2e_ms else "decode"
    unloaded = f"even on {summary.setup.replicas:,} unloaded replicas"
    return Reason(phase, f"{phase} is too slow {unloaded}, where {miss_text(missed)}")
