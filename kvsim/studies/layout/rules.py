"""Which orders of a template's segments are permitted."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from kvsim.scenario.errors import InputError, nearest
from kvsim.studies.layout.templates import Template

_RANKS = {"tools": 0, "system": 1, "messages": 2}


def check_names(
    templates: Sequence[Template], pins: Sequence[str], orders: Sequence[Sequence[str]]
) -> None:
    known = [name for template in templates for name in template.names()]
    for option, names in [("--pin", pins), *(("--order", order) for order in orders)]:
        for name in names:
            if name not in known:
                raise InputError(f"no segment is named '{name}'; {nearest(name, known)}", option)
    for order in orders:
        if all(len({*order} & {*template.names()}) < 2 for template in templates):
            raise InputError("expected two or more segments of one prompt, as A,B", "--order")


def predecessors(
    template: Template, pins: Sequence[str], orders: Sequence[Sequence[str]]
) -> list[set[int]]:
    """For each segment, those that must come before it. Nothing crosses a pinned one."""
    names, prompt = template.names(), template.prompt
    conversation = [n for n, each in enumerate(prompt) if each.scope == "history" or each.kept]
    ranks = [_RANKS.get(part or "") for part in template.stated_parts]
    for number in conversation:
        ranks[number] = _RANKS["messages"]

    def precedes(one: int, other: int) -> bool:
        first, second = ranks[one], ranks[other]
        if one < other and (names[one] in pins or names[other] in pins):
            return True
        return first == 0 if second is None else first is not None and first < second

    numbers = range(len(prompt))
    before = [{one for one in numbers if precedes(one, other)} for other in numbers]
    asked = [[names.index(name) for name in order if name in names] for order in orders]
    for chain in [conversation, *asked]:
        for one, other in pairwise(chain):
            before[other].add(one)
    try:
        TopologicalSorter(dict(enumerate(before))).prepare()
    except CycleError as error:
        cycle = " before ".join(f"'{names[number]}'" for number in error.args[1])
        cause = f"no order is permitted: the parts, the history, --pin and --order ask for {cycle}"
        raise InputError(cause) from None
    return before
