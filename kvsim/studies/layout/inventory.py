"""The segments of a trace's prompts: who shares each, how it changes, and where reuse ends."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from kvsim.traces.segments import Mark
from kvsim.traces.trace import Trace
from kvsim.traces.tree import PrefixSet

_MANY = -1
_SCOPES = ("request", "session", "user", "tenant")


class SegmentRow(Struct, frozen=True):
    """If `measured`, the scope and the rate of change are those of the prompt up to its end."""

    name: str
    part: str
    owner: str
    version: str
    scope: str
    changes: str
    measured: bool
    tokens: float  # in the mean request, with its repeats in the history
    breaks: int  # requests whose reuse ends in it


def ideal_hits(trace: Trace) -> list[int]:
    """What a pooled cache that forgets nothing would hit; -1 for the first request of a salt."""
    caches: dict[int, PrefixSet] = {}
    hits = []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        warm = request.salt in caches
        if not warm:
            caches[request.salt] = PrefixSet()
        found = caches[request.salt].add(chain, request.input_tokens + request.output_tokens)
        hits.append(min(found, request.input_tokens) if warm else -1)
    return hits


def start_of(mark: Mark) -> int:
    return mark.previous.end if mark.previous else 0


def marks_past(mark: Mark | None, tokens: int) -> Iterator[Mark]:
    """Those that end after so many tokens, from the last to the first."""
    while mark is not None and mark.end > tokens:
        yield mark
        mark = mark.previous


def inventory(trace: Trace) -> list[SegmentRow]:
    """In the order of their mean places. It is empty if the trace shows no segments."""
    tokens: Counter[int] = Counter()
    starts: Counter[int] = Counter()
    uses: Counter[int] = Counter()
    scopes: dict[int, Counter[str]] = {}
    for mark, (count, *holders) in _senders(trace).items():
        weight = count * (mark.end - start_of(mark))
        tokens[mark.segment] += weight
        starts[mark.segment] += count * start_of(mark)
        uses[mark.segment] += count
        alone = [count == 1, holders[0] != _MANY, holders[1] > 0, holders[2] > 0]
        scope = next((name for name, one in zip(_SCOPES, alone, strict=True) if one), "all")
        scopes.setdefault(mark.segment, Counter())[scope] += weight
    breaks: Counter[int] = Counter()
    warm = 0
    for request, hit in zip(trace.requests, ideal_hits(trace), strict=True):
        warm += hit >= 0
        if hit >= 0 and (missed := list(marks_past(request.last_mark, hit))):
            breaks[missed[-1].segment] += 1
    rows = []
    for number in sorted(uses, key=lambda each: (starts[each] / uses[each], each)):
        segment = trace.segments[number]
        seen = f"ends reuse in {breaks[number] / max(1, warm):.1%}"
        rows.append(
            SegmentRow(
                name=segment.name,
                part=segment.part,
                owner=segment.owner,
                version=segment.version,
                scope=segment.scope or scopes[number].most_common(1)[0][0],
                changes=segment.changes or (seen if breaks[number] else "not seen"),
                measured=not segment.scope,
                tokens=tokens[number] / len(trace.requests),
                breaks=breaks[number],
            )
        )
    return rows


def _senders(trace: Trace) -> dict[Mark, list[int]]:
    """How many requests hold each mark, and the one session, user and tenant that send it."""
    senders: dict[Mark, list[int]] = {}  # each after those before it in a prompt

    def merge(into: list[int], other: list[int]) -> None:
        for place in range(1, len(into)):
            into[place] = other[place] if not into[0] or into[place] == other[place] else _MANY
        into[0] += other[0]

    for request in trace.requests:
        mark, new = request.last_mark, []
        while mark is not None and mark not in senders:
            new.append(mark)
            mark = mark.previous
        senders.update((each, [0, 0, 0, 0]) for each in reversed(new))
        if request.last_mark is not None:
            merge(senders[request.last_mark], [1, request.session, request.user, request.tenant])
    for each in reversed(senders):
        if each.previous is not None:
            merge(senders[each.previous], senders[each])
    return senders
