"""Places in a tree of text bytes become places in a tree of tokens.

A request keeps its recorded count, and a prefix has one length in every request that has it.
"""

from bisect import bisect_left
from typing import NamedTuple

from kvsim.traces.bodies.layout import BYTES_PER_TOKEN
from kvsim.traces.bodies.prefixes import Place
from kvsim.traces.tree import Forks


class Extent(NamedTuple):
    """A sequence's prompt and the known text of its answer."""

    prompt_bytes: int
    answer_bytes: int
    prompt_tokens: int | None
    answer_tokens: int


class _Cut(NamedTuple):
    """What the prompts that pass a place say of it."""

    distance: int  # in bytes, to the end of the nearest one with a recorded count
    tokens_per_byte: float  # in that one
    most: int  # any more tokens, and one of them would not fit


class Scale:
    def __init__(self, forks: Forks, extents: list[Extent]) -> None:
        counted = [extent for extent in extents if extent.prompt_tokens]
        tokens = sum(extent.prompt_tokens or 0 for extent in counted)
        size = sum(extent.prompt_bytes for extent in counted)
        self.tokens_per_byte = tokens / size if size else 1 / BYTES_PER_TOKEN
        self.prompt_tokens: list[int] = []
        self.at: list[int] = []
        self._bytes: list[list[int]] = []
        self._tokens: list[list[int]] = []
        self._forks = forks
        cuts = _cuts(forks, extents)
        for index, extent in enumerate(extents):
            self._add(index, extent, cuts.get(index, {}))

    def tokens(self, place: Place) -> int:
        owner, at = place
        if owner < 0:
            return 0
        places, tokens = self._bytes[owner], self._tokens[owner]
        index = bisect_left(places, at)
        if places[index] == at:
            return tokens[index]
        span, rise = places[index] - places[index - 1], tokens[index] - tokens[index - 1]
        return tokens[index - 1] + rise * (at - places[index - 1]) // span

    def _add(self, index: int, extent: Extent, cuts: dict[int, _Cut]) -> None:
        at, parent = self._forks.at[index], self._forks.parent[index]
        end, shared = extent.prompt_bytes, self.tokens((parent, at))
        if extent.prompt_tokens:
            prompt = extent.prompt_tokens
        elif end > at:
            prompt = shared + max(1, round((end - at) * self.tokens_per_byte))
        else:
            while end <= self._forks.at[parent]:
                parent = self._forks.parent[parent]
            prompt = max(1, self.tokens((parent, end)))
        last = prompt + extent.answer_tokens
        if end > at and shared >= prompt:  # no room for the answer, so it did not return as it was
            shared = min(shared, self.prompt_tokens[parent])
        shared = min(shared, prompt - 1 if end > at else last)

        points = {at: shared}
        most = prompt - 1
        for place in sorted((place for place in cuts if place < end), reverse=True):
            cut = cuts[place]
            is_nearer = cut.distance < end - place or not extent.prompt_tokens
            tokens = shared + (prompt - shared) * (place - at) // (end - at)
            if is_nearer:
                tokens = round(place * cut.tokens_per_byte)
            most = points[place] = max(shared, min(tokens, cut.most, most))
        points.setdefault(max(end, at), prompt)
        points.setdefault(end + extent.answer_bytes, last)
        self.prompt_tokens.append(prompt)
        self.at.append(shared)
        self._bytes.append(sorted(points))
        self._tokens.append([points[place] for place in self._bytes[-1]])


def _cuts(forks: Forks, extents: list[Extent]) -> dict[int, dict[int, _Cut]]:
    """For each sequence, the places at which prompts with recorded counts leave it."""
    cuts: dict[int, dict[int, _Cut]] = {}
    for index in range(len(extents) - 1, -1, -1):
        extent, at = extents[index], forks.at[index]
        if not extent.prompt_tokens or forks.parent[index] < 0:
            continue
        most = extent.prompt_tokens - (extent.prompt_bytes > at)
        if extent.prompt_bytes < at:  # it leaves within its answer
            continue
        most = min([most, *(cut.most for cut in cuts.get(index, {}).values())])
        cut = _Cut(extent.prompt_bytes - at, extent.prompt_tokens / extent.prompt_bytes, most)
        others = cuts.setdefault(forks.parent[index], {})
        other = others.get(at, cut)
        others[at] = min(cut, other)._replace(most=min(most, other.most))
    return cuts
