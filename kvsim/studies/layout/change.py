"""What does this change of a prompt template cost, once and for good?"""

from __future__ import annotations

from functools import cached_property
from itertools import zip_longest
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.generate import Generate, PromptSegment
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress
from kvsim.studies.layout.inventory import inventory
from kvsim.studies.layout.order import segment_frame
from kvsim.studies.layout.templates import Prompt, prompts_of, split, templates_of
from kvsim.studies.layout.types import ChangeSummary, Limit
from kvsim.studies.prompt_costs import Costs, Priced, difference, opened, traffic_of
from kvsim.traces.trace import Trace
from kvsim.traces.tree import Forks, rearranged

if TYPE_CHECKING:
    import pandas as pd

_TEXT_KEYS = [key for key in PromptSegment.__struct_fields__ if key not in ("owner", "part")]
_REWARM = (
    "The re-warm is that of a change halfway through the traffic, for all sessions at once, against"
    " the new template having been there all along."
)


class LayoutChange(Shown):
    def __init__(self, summary: ChangeSummary, old: Priced, new: Priced) -> None:
        self.summary = summary
        self.trace = new.trace
        runs = {"new": new.result, "old": old.result}
        self.evidence = {label: run for label, run in runs.items() if run}

    @cached_property
    def segments(self) -> pd.DataFrame:
        return segment_frame(self.summary.segments)


class _Difference(NamedTuple):
    place: int
    name: str
    texts: list[str]


@repeatable
def layout_change(
    old: Source,
    new: Source | None = None,
    overrides: Overrides = (),
    *,
    change: Overrides = (),
    max_increase_percent: float | None = None,
    max_rewarm_tokens: int | None = None,
    progress: Progress | None = None,
) -> LayoutChange:
    """The first differing segment of two templates, the one-time re-warm and the lasting cost.

    `overrides` apply to both. `change` applies to the new one, which by default is the old.
    """
    if max_increase_percent is not None and not -100 <= max_increase_percent < inf:
        raise InputError("expected a percentage from -100 up", "--max-increase")
    if max_rewarm_tokens is not None and max_rewarm_tokens < 0:
        raise InputError("expected 0 or more", "--max-rewarm-tokens")
    with opened(old, overrides) as loaded:
        old_prompts = prompts_of(_described(loaded))
        before = Priced(loaded, traffic_of(loaded, progress), progress)
    new = old if new is None else new
    if change:
        new, overrides = load_document(new, overrides).data, change
    with opened(new, overrides) as loaded:
        generate = _described(loaded)
        new_prompts = prompts_of(generate)
        if len(new_prompts) != len(old_prompts):
            cause = f"has {len(new_prompts)} loads, and the old scenario {len(old_prompts)}"
            raise InputError(cause, key="workload.generate")
        after = Priced(loaded, traffic_of(loaded, progress), progress)
        if (after.result is None) != (before.result is None):
            raise InputError("one scenario has a provider and one a fleet", key="provider")
        found = [_first_difference(*pair) for pair in zip(old_prompts, new_prompts, strict=True)]
        changed = after
        if any(found):
            changed = Priced(loaded, _changed_halfway(after.trace, generate, found), progress)
    first = min(filter(None, found), default=None)
    rewarm = difference(changed.costs.price, after.costs.price)
    scale = after.costs.requests / before.costs.requests
    base = _expense(before.costs) * scale
    increase = _expense(after.costs) / base - 1 if base else None
    percent = round(100 * increase, 9) if increase is not None else 0.0
    asked = {
        "increase_percent": (max_increase_percent, percent),
        "rewarm_tokens": (max_rewarm_tokens, rewarm.tokens),
    }
    limits = [
        Limit(name, limit, value, value <= limit)
        for name, (limit, value) in asked.items()
        if limit is not None
    ]
    notes = [_REWARM] * bool(first)
    if _arrivals(before.trace) != _arrivals(after.trace):
        notes.append("The scenarios' arrivals differ, so the cost is not the template's alone.")
    summary = ChangeSummary(
        first_difference=first.name if first else None,
        differences=first.texts if first else [],
        rewarm=rewarm,
        lasting=difference(after.costs.price, before.costs.price, scale),
        lasting_increase=increase,
        old=before.costs,
        new=after.costs,
        limits=limits,
        passed=all(limit.met for limit in limits),
        segments=inventory(after.trace),
        notes=[*notes, *after.notes],
    )
    return LayoutChange(summary, before, after)


def _described(scenario: Scenario) -> Generate:
    if scenario.workload.generate is None:
        cause = "a change needs described prompts; for two logs, use `kvsim compare`"
        raise InputError(cause, key="workload.trace")
    return scenario.workload.generate


def _arrivals(trace: Trace) -> list[int]:
    return [request.arrival_ps for request in trace.requests]


def _expense(costs: Costs) -> float:
    return costs.price.input_cost or costs.price.prefill_s or 0.0


def _first_difference(old: Prompt, new: Prompt) -> _Difference | None:
    for place, (was, now) in enumerate(zip_longest(old, new)):
        if was and now and (was.name == now.name or was.scope == now.scope == "history"):
            keys = [key for key in _TEXT_KEYS[1:] if getattr(was, key) != getattr(now, key)]
            if keys:
                texts = [f"{key} {_text(was, key)} to {_text(now, key)}" for key in keys]
                return _Difference(place, now.name, texts)
        elif now and all(each.name != now.name for each in old):
            return _Difference(place, now.name, ["added"])
        elif all(each.name != was.name for each in new):
            return _Difference(place, was.name, ["removed"])
        else:
            return _Difference(place, now.name, [f"now stands where '{was.name}' did"])
    return None


def _text(segment: PromptSegment, key: str) -> str:
    value = getattr(segment, key)
    return "none" if value in (None, "") else str(value)


def _changed_halfway(trace: Trace, generate: Generate, found: list[_Difference | None]) -> Trace:
    """The later half shares with the earlier only what comes before the difference."""
    templates = templates_of(generate)
    places = [
        min((each.place for each in (found[n] for n in template.loads) if each), default=None)
        for template in templates
    ]
    half, count = len(trace.requests) // 2, len(trace.requests)
    among_later = rearranged(trace.forks, list(range(half, count)))
    forks = Forks()
    for index, request in enumerate(trace.requests):
        parent, at = trace.forks.parent[index], trace.forks.at[index]
        if index >= half:
            number, pieces = split(trace, request, templates)
            if places[number] is not None:
                at = min(at, max((m[-1].end for m in pieces[: places[number]] if m), default=0))
            if among_later.at[index - half] >= at:
                parent, at = half + among_later.parent[index - half], among_later.at[index - half]
        forks.append(parent if at else -1, at)
    return trace.with_requests(trace.requests, forks)
