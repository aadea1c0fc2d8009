"""The four loads, all made from a scenario's own requests."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import merge
from itertools import count, islice, takewhile
from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from kvsim.models.deployment import resolve
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import MAX_REPEATS, Change, PromptChange
from kvsim.scenario.streams import stream
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S, from_s
from kvsim.sim.attempt import ABORTED, Attempt
from kvsim.sim.fleet.checks import check_against
from kvsim.sim.fleet.prompts import Prompts
from kvsim.studies.layout.inventory import ideal_hits
from kvsim.traces.reuse import path_of, without_answers
from kvsim.traces.trace import MAX_MADE_REQUESTS, Request, Trace
from kvsim.traces.tree import Chain, Forks

LOADS = ("cold", "warm", "mixed", "recovery")
_PRIMING_SHARE = 0.25
_PRESSURE_S = 60
_ANSWER_MARGIN_S = 120  # a lifetime may count from the end of an answer


class Load(NamedTuple):
    """Request i has `index` i. `sent` is `trace` with the scenario's prompt changes made."""

    definition: str
    scenario: Scenario
    trace: Trace
    sent: Trace
    versions: list[str]
    reusable: list[int]  # the tokens that an unlimited cache would hit
    counted: list[int]
    from_ps: int  # when counting begins

    def blank_attempts(self) -> list[Attempt]:
        """Each has failed, until a result says otherwise."""
        attempts = []
        for request, chain in zip(self.sent.requests, self.sent.chains, strict=True):
            attempts.append(Attempt(request, chain, request.arrival_ps, 0))
            attempts[-1].end(ABORTED, request.arrival_ps)
        return attempts


def make_loads(scenario: Scenario, trace: Trace, lifetime_s: float | None) -> dict[str, Load]:
    """`lifetime_s` is the longest that an idle prefix is kept, if anything limits that."""
    if scenario.disaggregation:
        raise InputError("acceptance is tested on ordinary fleets only", key="disaggregation")
    check_against(scenario, trace)
    requests = _renumbered(trace.requests)
    mixed = trace.with_requests(requests, trace.forks)
    mixed.prompt_forks, mixed.answer_forks = trace.prompt_forks, trace.answer_forks
    first_ps, steady = requests[0].arrival_ps, replace(scenario, changes=())
    from_ps = first_ps + from_s(scenario.warmup_s)
    if from_ps > requests[-1].arrival_ps:
        raise InputError("leaves no request to count", key="warmup_s")
    return {
        "cold": _load("Every prompt is new text.", steady, all_new(mixed), first_ps),
        "warm": _warm(steady, mixed),
        "mixed": _load("The traffic and changes as written.", scenario, mixed, from_ps),
        "recovery": _recovery(steady, mixed, lifetime_s),
    }


def all_new(trace: Trace) -> Trace:
    forks = Forks()
    for _ in trace.requests:
        forks.append(-1, 0)
    return trace.with_requests(trace.requests, forks)


def primed_ps(scenario: Scenario, trace: Trace) -> int:
    first_ps, last_ps = trace.requests[0].arrival_ps, trace.requests[-1].arrival_ps
    return first_ps + (from_s(scenario.warmup_s) or int(_PRIMING_SHARE * (last_ps - first_ps)))


def _warm(scenario: Scenario, trace: Trace) -> Load:
    """Chosen by what was sent, not by what hit, so that eviction and routing count against it."""
    from_ps = primed_ps(scenario, trace)
    forks = trace.prompt_forks or without_answers(trace.requests, trace.forks)
    definition = (
        f"Requests after {from_ps / PS_PER_S:,.0f} s that begin as an earlier prompt did;"
        " the others prime the cache and load the servers."
    )
    load = _load(definition, scenario, trace.with_requests(trace.requests, forks), from_ps)
    return load._replace(counted=[each for each in load.counted if load.reusable[each]])


def _recovery(scenario: Scenario, trace: Trace, lifetime_s: float | None) -> Load:
    plan, requests = scenario.accept.recovery, trace.requests
    first_ps, last_ps = requests[0].arrival_ps, requests[-1].arrival_ps
    at_ps = from_s(plan.at_s) if plan.at_s else (first_ps + last_ps) // 2
    if not first_ps <= at_ps <= last_ps:
        cause = f"the traffic lasts from {first_ps / PS_PER_S:,g} to {last_ps / PS_PER_S:,g} s"
        raise InputError(cause, key="accept.recovery.at_s")
    when = f"at {at_ps / PS_PER_S:,.0f} s"
    if plan.after == "version":
        change = Change(at_ps / PS_PER_S, prompt=PromptChange("new", plan.from_token))
        definition = f"After all prompts change {when}, from token {plan.from_token:,} on."
        at_ps = min(last_ps, from_s(change.at_s))
        return _load(definition, replace(scenario, changes=(change,)), trace, at_ps)
    if plan.after == "memory":
        for_s = plan.for_s or _PRESSURE_S
        deployment = resolve(scenario.engine)
        tokens = scenario.fleet.replicas * deployment.ranks * deployment.settings.kv_tokens
        crowded, own = _crowded(trace, tokens, at_ps, from_s(for_s))
        definition = f"After {tokens:,} tokens of one-off prompts join {when}, over {for_s:,g} s."
        load = _load(definition, scenario, crowded, at_ps)
        return load._replace(counted=[each for each in load.counted if each in own])
    if lifetime_s is None:
        cause = "nothing expires here: set cache.ttl_s, or choose another event"
        raise InputError(cause, key="accept.recovery.after")
    pause_s = plan.for_s or lifetime_s + _ANSWER_MARGIN_S
    paused = _renumbered(requests)
    for request in paused:
        request.arrival_ps += from_s(pause_s) * (request.arrival_ps >= at_ps)
    definition = f"After the traffic pauses {when}, for {pause_s:,g} s."
    later = trace.with_requests(paused, trace.forks)
    return _load(definition, scenario, later, at_ps + from_s(pause_s))


def _crowded(trace: Trace, tokens: int, at_ps: int, for_ps: int) -> tuple[Trace, set[int]]:
    """With one-off prompts of the mean length, and the places of the trace's own requests."""
    requests = trace.requests
    length = sum(each.input_tokens for each in requests) // len(requests)
    if (fillers := ceil(tokens / length)) > MAX_MADE_REQUESTS:
        cause = f"filling this much KV takes over {MAX_MADE_REQUESTS:,} prompts"
        raise InputError(cause, key="accept.recovery.after")
    extra = [Request(-1, at_ps + for_ps * n // fillers, length, 1) for n in range(fillers)]
    for session, request in enumerate(extra, 1 + max(each.session for each in requests)):
        request.session = session
    joined = list(merge(requests, extra, key=lambda each: each.arrival_ps))
    places = [place for place, each in enumerate(joined) if each.index >= 0]
    forks = Forks()
    for each in joined:
        parent = trace.forks.parent[each.index] if each.index >= 0 else -1
        forks.append(*(places[parent], trace.forks.at[each.index]) if parent >= 0 else (-1, 0))
    return trace.with_requests(_renumbered(joined), forks), set(places)


def _load(definition: str, scenario: Scenario, trace: Trace, from_ps: int) -> Load:
    requests = trace.requests
    sent, versions = _as_sent(scenario, trace)
    first = bisect_left(requests, from_ps, key=lambda each: each.arrival_ps)
    # Rounded down, so that the run's own warm-up never takes in the last request.
    warmup_s = max(0, from_ps - requests[0].arrival_ps) // 10**6 / 1e6
    reusable = [max(0, each) for each in ideal_hits(sent)]
    counted = list(range(first, len(requests)))
    scenario = replace(scenario, warmup_s=warmup_s)
    return Load(definition, scenario, trace, sent, versions, reusable, counted, from_ps)


def _renumbered(requests: Sequence[Request]) -> list[Request]:
    return [each.copy(index, each.arrival_ps) for index, each in enumerate(requests)]


def _as_sent(scenario: Scenario, trace: Trace) -> tuple[Trace, list[str]]:
    """A file or a hosted API knows of no changes, so they are written into the text."""
    edits = [each for each in scenario.changes if each.prompt or each.rotate_salt]
    prompts = Prompts(trace, stream(scenario.seed, "prompts"), True)
    if not edits:
        return trace, prompts.versions * len(trace.requests)
    last_ps = trace.requests[-1].arrival_ps
    due = [(at_ps, change) for change in edits for at_ps in _times_ps(change, last_ps)]
    due = sorted(due, key=lambda pair: pair[0])[::-1]
    attempts = []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        while due and due[-1][0] <= request.arrival_ps:
            if (change := due.pop()[1]).prompt:
                prompts.change(change.prompt)
            elif change.rotate_salt:
                prompts.rotate_salt(change.rotate_salt)
        attempts.append(Attempt(request, chain, request.arrival_ps, 0))
        prompts.dress(attempts[-1])
    versions = [prompts.versions[each.version] for each in attempts]
    return trace.with_requests(trace.requests, _forks_of(attempts)), versions


def _times_ps(change: Change, last_ps: int) -> list[int]:
    until_ps = min(last_ps, NEVER if change.until_s is None else from_s(change.until_s))
    times_ps = count(from_s(change.at_s), from_s(change.every_s or 0))
    most = (change.times or MAX_REPEATS) if change.every_s else 1
    return list(islice(takewhile(until_ps.__ge__, times_ps), most))


def _forks_of(attempts: list[Attempt]) -> Forks:
    furthest: dict[Chain, tuple[int, int]] = {}  # how far along a chain, and who went there
    forks = Forks()
    for index, attempt in enumerate(attempts):
        parent, at, end = -1, 0, attempt.request.input_tokens + attempt.request.output_tokens
        for chain in reversed(path_of(attempt.chain, end)):
            reach, sender = furthest.get(chain, (0, -1))
            if reach and parent < 0:
                parent, at = sender, min(reach, end)
            if reach < end:
                furthest[chain] = end, index
            end = chain.start
        forks.append(parent, at)
    return forks
