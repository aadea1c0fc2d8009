"""Longer or shorter prompts, with the same answers and the same tree.

The text that a request is the first to send is stretched until its prompt has the new length. Text
that it repeats keeps the length that it got from its first sender, so a prefix that was shared is
still shared, by the same requests, and an answer that returns is as long as it was.
"""

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS
from kvsim.traces.segments import Mark
from kvsim.traces.trace import Trace
from kvsim.traces.tree import Forks


class _Stretch:
    def __init__(self, trace: Trace, scale: float) -> None:
        self._forks = trace.forks
        self._old_inputs = [request.input_tokens for request in trace.requests]
        self._marks: dict[Mark, Mark] = {}
        self.inputs: list[int] = []
        self.shared: list[int] = []
        for place, request in enumerate(trace.requests):
            parent, at = self._forks.parent[place], self._forks.at[place]
            shared = self.position(parent, at)
            if request.input_tokens > at:
                tokens = max(shared + 1, round(request.input_tokens * scale))
            else:
                tokens = self.position(parent, request.input_tokens)
            self.inputs.append(tokens)
            self.shared.append(min(shared, tokens + request.output_tokens))

    def position(self, place: int, end: int) -> int:
        """The new length of the first `end` tokens of a request's prompt and answer."""
        if end <= 0:
            return 0
        while end <= self._forks.at[place]:
            place = self._forks.parent[place]
        at, old = self._forks.at[place], self._old_inputs[place]
        shared, new = self.shared[place], self.inputs[place]
        if end >= old:
            return max(shared, new + end - old)
        return shared - (at - end) * (new - shared) // (old - at)  # rounded up

    def mark(self, place: int, last: Mark | None) -> Mark | None:
        fresh = []
        while last is not None and last not in self._marks:
            fresh.append(last)
            last = last.previous
        moved = None if last is None else self._marks[last]
        for old in reversed(fresh):
            moved = self._marks[old] = Mark(moved, self.position(place, old.end), old.segment)
            moved.text = old.text
        return moved


def scale_context(trace: Trace, scale: float) -> Trace:
    stretch, forks, requests = _Stretch(trace, scale), Forks(), []
    if max(stretch.inputs) > MAX_TOKENS:
        cause = f"makes a prompt of over {MAX_TOKENS:,} tokens"
        raise InputError(cause, key="workload.context_scale")
    for place, old in enumerate(trace.requests):
        new = old.copy(old.index, old.arrival_ps)
        new.input_tokens = stretch.inputs[place]
        new.last_mark = stretch.mark(place, old.last_mark)
        new.breakpoints = tuple((stretch.position(place, end), ttl) for end, ttl in old.breakpoints)
        new.reported_cached_tokens = new.billed_uncached = -1
        requests.append(new)
        forks.append(trace.forks.parent[place], stretch.shared[place])
    scaled = trace.with_requests(requests, forks)
    scaled.notes.append(
        f"Prompts are {scale:g} times as long, and answers are unchanged (workload.context_scale)."
    )
    return scaled
