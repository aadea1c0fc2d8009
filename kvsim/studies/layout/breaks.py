"""Where each request's reuse ends, and the tokens that this strands."""

from collections.abc import Sequence

from kvsim.studies.layout.inventory import ideal_hits, marks_past, start_of
from kvsim.studies.layout.templates import Template, split
from kvsim.studies.prompt_costs import Stranded
from kvsim.traces.trace import Trace


def described_breaks(trace: Trace, templates: Sequence[Template]) -> dict[str, list[Stranded]]:
    """By segment: the later segments' tokens that an earlier prompt held too."""
    found: dict[str, list[Stranded]] = {}
    seen: set[tuple[int, object]] = set()
    for request, hit in zip(trace.requests, ideal_hits(trace), strict=True):
        number, pieces = split(trace, request, templates)
        if 0 <= hit < request.input_tokens:
            place = next(n for n, marks in enumerate(pieces) if marks and marks[-1].end > hit)
            later = [mark for marks in pieces[place + 1 :] for mark in marks]
            tokens = sum(m.end - start_of(m) for m in later if (request.salt, m.text) in seen)
            if tokens:
                name = templates[number].prompt[place].name
                found.setdefault(name, []).append(Stranded(request, hit, tokens))
        seen.update((request.salt, mark.text) for marks in pieces for mark in marks)
    return found


def logged_breaks(trace: Trace) -> dict[str, list[Stranded]]:
    """By segment: all that follows a break, as a log does not show how much of it recurs.

    A conversation that only grows breaks nothing.
    """
    found: dict[str, list[Stranded]] = {}
    held: dict[int, int] = {}  # by session: what its next prompt should begin with
    for request, hit in zip(trace.requests, ideal_hits(trace), strict=True):
        last = request.last_mark
        if hit >= 0 and (missed := list(marks_past(last, hit))):
            segment = trace.segments[missed[-1].segment]
            if segment.part != "messages" or hit < held.get(request.session, 0):
                stranded = Stranded(request, hit, request.input_tokens - hit)
                found.setdefault(segment.name, []).append(stranded)
        if last and request.session >= 0:
            opens_answer = trace.segments[last.segment].name == "template"
            held[request.session] = start_of(last) if opens_answer else last.end
    return found
