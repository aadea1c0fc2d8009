"""The prompt templates of generated traffic: a request's texts by segment, and other orders."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kvsim.scenario.generate import Generate, PromptSegment
from kvsim.studies.layout.inventory import marks_past
from kvsim.traces.generators.presets import SIZE_KEYS, plans
from kvsim.traces.segments import Mark
from kvsim.traces.trace import Request, Trace

Prompt = tuple[PromptSegment, ...]


class Template(NamedTuple):
    """The loads of a mix whose segments have the same names and order have one between them."""

    prompt: Prompt  # of its first load
    loads: list[int]
    stated_parts: list[str | None]  # None where a segment's part follows from its place
    before: list[str]  # the names of a request's marks before the history, and after it
    after: list[str]

    def names(self) -> list[str]:
        return [each.name for each in self.prompt]


def prompts_of(generate: Generate) -> list[Prompt]:
    return [plan.prompt for plan in plans(generate, 1)]


def templates_of(generate: Generate) -> list[Template]:
    found: dict[tuple[tuple[str, int, bool], ...], Template] = {}
    for number, prompt in enumerate(prompts_of(generate)):
        written = (generate.mix[number].prompt if generate.mix else None) or generate.prompt
        parts: list[str | None] = [
            each.part if written or each.part == "tools" else None for each in written or prompt
        ]
        sides: list[list[str]] = [[]]
        for each in prompt:
            sides[-1] += [each.name] * _texts(each)
            if each.scope == "history":
                sides.append([])
        new = Template(prompt, [], parts, sides[0], [*sides, []][1])
        key = tuple((each.name, _texts(each), bool(each.kept)) for each in prompt)
        found.setdefault(key, new).loads.append(number)
    return list(found.values())


def split(
    trace: Trace, request: Request, templates: Sequence[Template]
) -> tuple[int, list[list[Mark]]]:
    """Which template made a request, and its marks for each of that template's segments."""
    marks = list(marks_past(request.last_mark, 0))[::-1]

    def fit(number: int) -> tuple[bool, int]:
        before, after = templates[number].before, templates[number].after
        ends = marks[: len(before)] + marks[len(marks) - len(after) :]
        return [trace.segments[each.segment].name for each in ends] == before + after, len(ends)

    number = max(range(len(templates)), key=fit) if len(templates) > 1 else 0
    template, pieces, start = templates[number], [], 0
    for each in template.prompt:
        end = len(marks) - len(template.after) if each.scope == "history" else start + _texts(each)
        pieces.append(marks[start:end])
        start = end
    return number, pieces


def reordered(
    generate: Generate, templates: Sequence[Template], orders: Sequence[Sequence[int]]
) -> Generate:
    """The same traffic, with every prompt written out in its template's order."""
    prompts = prompts_of(generate)
    for template, order in zip(templates, orders, strict=True):
        if list(order) != sorted(order):
            for load in template.loads:
                prompts[load] = _in_order(prompts[load], template.stated_parts, order)
    no_sizes = dict.fromkeys(SIZE_KEYS)
    if not generate.mix:
        return replace(generate, prompt=prompts[0], **no_sizes)
    mix = tuple(
        replace(load, prompt=prompt, **no_sizes)
        for load, prompt in zip(generate.mix, prompts, strict=True)
    )
    return replace(generate, mix=mix, prompt=None, **no_sizes)


def _in_order(prompt: Prompt, stated: list[str | None], order: Sequence[int]) -> Prompt:
    parts = [stated[number] for number in order]
    segments = []
    for place, number in enumerate(order):
        each, part = prompt[number], parts[place]
        if part is None and "messages" in parts[:place]:
            part = "messages"
        elif part is None and "system" in parts[place:]:
            part = "system"
        segments.append(each if each.scope == "history" else replace(each, part=part))
    return tuple(segments)


def _texts(segment: PromptSegment) -> int:
    return segment.count if segment.tokens else 0
