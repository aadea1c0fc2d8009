"""Which part of my prompt breaks the cache, and what would another order save?"""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress
from kvsim.studies.layout.breaks import described_breaks, logged_breaks
from kvsim.studies.layout.inventory import SegmentRow, inventory
from kvsim.studies.layout.rules import check_names, predecessors
from kvsim.studies.layout.search import Found, best_orders
from kvsim.studies.layout.templates import Template, reordered, templates_of
from kvsim.studies.layout.types import Break, LayoutSummary, Marking, Order
from kvsim.studies.prompt_costs import Costs, Priced, Stranded, difference, opened, traffic_of

if TYPE_CHECKING:
    import pandas as pd

MATERIAL_SHARE = 0.01  # of the input tokens
_MOST_BREAKPOINT_TRIES = 6
_QUALITY = "Another order can change the model's answers: check their quality before you ship it."
_LOG = (
    "A log does not show how much of the text after a break recurs, so its price is an UPPER BOUND"
    " and no order is tried. Describe the prompt under workload.generate to get a saving."
)
_MESSAGES = "A change within the messages counts as a break only among the turns of one session."


class Layout(Shown):
    """`scenario` has the best order written out; None if that is the order as written."""

    def __init__(self, summary: LayoutSummary, runs: dict[str, Priced]) -> None:
        self.summary = summary
        self.scenario = runs["reordered"].scenario if "reordered" in runs else None
        self.trace = runs["as written"].trace
        self.evidence = {label: run.result for label, run in runs.items() if run.result}

    @cached_property
    def segments(self) -> pd.DataFrame:
        return segment_frame(self.summary.segments)


def segment_frame(rows: list[SegmentRow]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(to_builtins(rows))


@repeatable
def layout(
    scenario: Source,
    overrides: Overrides = (),
    *,
    pin: Sequence[str] = (),
    order: Sequence[Sequence[str]] = (),
    progress: Progress | None = None,
) -> Layout:
    """The segments of a scenario's prompts, the first that breaks reuse, and the best order.

    Nothing moves across a segment in `pin`. Each list in `order` names segments first to last.
    """
    pin = [pin] if isinstance(pin, str) else pin
    order = [order] if order and isinstance(order[0], str) else order  # type: ignore[list-item]
    with opened(scenario, overrides) as loaded:
        generate = loaded.workload.generate
        if generate is None and (pin or order):
            raise InputError("needs described prompts, not a log", "--pin" if pin else "--order")
        templates = templates_of(generate) if generate else []
        check_names(templates, pin, order)
        rules = [predecessors(template, pin, order) for template in templates]
        trace = traffic_of(loaded, progress)
        segments = inventory(trace)
        if not segments:
            cause = "shows no segments; give a log of request bodies, or 'generate' with a 'prompt'"
            raise InputError(cause, key="workload.trace")
        written = Priced(loaded, trace, progress)
        runs = {"as written": written}
        found: list[Found] = []
        if generate:
            stranded = described_breaks(trace, templates)
            found = best_orders(trace, templates, rules, loaded.workload.reuse_outputs is not False)
            if any(list(each.order) != sorted(each.order) for each in found):
                best = reordered(generate, templates, [each.order for each in found])
                other = replace(loaded, workload=replace(loaded.workload, generate=best))
                runs["reordered"] = Priced(other, traffic_of(other, progress), progress)
        else:
            stranded = logged_breaks(trace)
    orders = [_order(*each) for each in zip(templates, found, strict=True)]
    added = alone = None
    if "reordered" in runs:
        runs["reordered"], added = _with_breakpoint(runs["reordered"], _beside_moves(orders))
    if added:  # so that the order is not credited with what a breakpoint does by itself
        marked, name = _with_breakpoint(written, _before_moves(orders))
        alone = Marking(name, difference(written.costs.price, marked.costs.price)) if name else None
    breaks = _breaks(stranded, written, upper_bound=generate is None)
    after = runs["reordered"].costs if "reordered" in runs else None
    summary = LayoutSummary(
        first_break=next((each for each in breaks if each.input_share >= MATERIAL_SHARE), None),
        breaks=breaks,
        orders=orders,
        as_written=written.costs,
        reordered=after,
        added_breakpoint=added,
        saving=difference(written.costs.price, after.price) if after else None,
        breakpoint_alone=alone,
        segments=segments,
        notes=[*_notes(loaded, orders, written.costs, after), *written.notes],
    )
    return Layout(summary, runs)


def _order(template: Template, found: Found) -> Order:
    written = template.names()
    best = [written[number] for number in found.order]
    blocks = SequenceMatcher(None, written, best, autojunk=False).get_matching_blocks()
    still = {name for start, _, size in blocks for name in written[start : start + size]}
    return Order(written, best, [name for name in best if name not in still], found.proven)


def _beside_moves(orders: list[Order]) -> list[str]:
    pairs = [pair for order in orders for pair in pairwise([None, *order.best])]
    moved = {name for order in orders for name in order.moved}
    return [name for pair in pairs if pair[1] in moved for name in pair if name]


def _before_moves(orders: list[Order]) -> list[str]:
    """The last segment of the opening that both orders have."""
    names = []
    for order in orders:
        places = [n for n, name in enumerate(order.written) if name != order.best[n]]
        if places and places[0]:
            names.append(order.written[places[0] - 1])
    return names


def _with_breakpoint(run: Priced, names: list[str]) -> tuple[Priced, str | None]:
    """A provider reads only up to a breakpoint, so one more after a segment may be cheaper."""
    scenario, provider = run.scenario, run.scenario.provider
    if provider is None or provider.breakpoints == "none":
        return run, None
    given = provider.breakpoints or "auto"
    points = given if isinstance(given, tuple) else (given,)
    best, added = run, None
    for name in list(dict.fromkeys(names))[:_MOST_BREAKPOINT_TRIES]:
        marked = replace(scenario, provider=replace(provider, breakpoints=(*points, name)))
        try:
            other = Priced(marked, run.trace, None)
        except InputError:  # the provider takes no more of them
            continue
        if (other.costs.price.input_cost or 0) < (best.costs.price.input_cost or 0):
            best, added = other, name
    return best, added


def _breaks(stranded: dict[str, list[Stranded]], run: Priced, upper_bound: bool) -> list[Break]:
    total = sum(request.input_tokens for request in run.trace.requests)
    breaks = []
    for name in sorted(stranded, key=lambda name: min(each.hit for each in stranded[name])):
        price = run.price_of(stranded[name])
        breaks.append(Break(name, len(stranded[name]), price.tokens / total, price, upper_bound))
    return breaks


def _notes(scenario: Scenario, orders: list[Order], old: Costs, new: Costs | None) -> list[str]:
    if scenario.workload.generate is None:
        return [_LOG, _MESSAGES]
    notes = [_QUALITY] if new else []
    if not all(order.proven for order in orders):
        notes.append("The search was cut short, so a better order may exist; --pin narrows it.")
    if new and len(orders) > 1:
        notes.append("Each prompt of the mix is ordered by itself, whatever it shares with others.")
    gain = (new.warm_coverage or 0) - (old.warm_coverage or 0) if new else 0
    if new and gain > 0 and (new.token_hit_rate or 0) - (old.token_hit_rate or 0) < gain / 2:
        hosted = new.price.input_cost is not None
        causes = "breakpoints, minimum length and lifetime" if hosted else "capacity and routing"
        notes.append(f"The cache gets under half of what the order offers: check its {causes}.")
    return notes
