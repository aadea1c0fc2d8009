"""The prefix tree of a trace, as chains.

A chain is an unbranched run of tokens that leaves its parent at `start`. A token sequence is
`(chain, end)`: that chain's ancestors, then the chain itself up to token `end`. Positions always
count from the start of the prompt. Each chain follows its most-visited branch, so a path has
O(log requests) chains however many turns or blocks it holds.
"""

from __future__ import annotations

from typing import Final

_WHOLE: Final = 2**60  # longer than any sequence


class Chain:
    def __init__(self, parent: Chain | None, start: int) -> None:
        self.start = start
        # A chain that starts at 0 is its own parent: walks stop by position.
        self.parent: Chain = self if parent is None else parent

    def holding(self, token: int) -> Chain:
        """The chain of this path on which a token lies."""
        chain = self
        while chain.start > token:
            chain = chain.parent
        return chain


def common_prefix(one: Chain, other: Chain, limit: int) -> int:
    """How many of their first `limit` tokens two paths share."""
    while one is not other and limit > 0:
        if one.start < other.start:
            one, other = other, one
        limit = min(limit, one.start)
        one = one.parent
    return limit


class PrefixSet:
    """The union of some token sequences."""

    def __init__(self) -> None:
        self._ends: dict[Chain, int] = {}

    def add(self, chain: Chain, end: int) -> int:
        """Add a sequence, and return how many of its leading tokens were there already."""
        while end > 0:
            if chain.start < end:
                known = self._ends.get(chain, 0)
                if known < end:
                    self._ends[chain] = end
                if known:
                    return min(known, end)
                end = chain.start
            chain = chain.parent
        return 0

    def known(self, chain: Chain, end: int) -> int:
        """How many leading tokens of a sequence are there."""
        while end > 0:
            chain = chain.holding(end - 1)
            if chain in self._ends:
                return min(self._ends[chain], end)
            end = chain.start
        return 0


class Forks:
    """A tree as it is discovered: sequence i copies the first `at[i]` tokens of `parent[i]`.

    Its remaining tokens are new. A parent comes earlier, and is -1 where `at` is 0.
    """

    def __init__(self) -> None:
        self.parent: list[int] = []
        self.at: list[int] = []

    def append(self, parent: int, at: int) -> None:
        while parent >= 0 and at <= self.at[parent]:
            parent = self.parent[parent]
        self.parent.append(parent)
        self.at.append(at)


def rearranged(forks: Forks, order: list[int]) -> Forks:
    """The tree of some of the sequences, in another order. Any two share what they did."""
    result = Forks()
    # How far each sequence's new tokens have been sent in the new order, and by whom.
    reach = [0] * len(forks.at)
    sender = [-1] * len(forks.at)
    for place, owner in enumerate(order):
        end = _WHOLE
        parent = -1
        while owner >= 0:
            parent, known = sender[owner], reach[owner]
            if known < end:
                sender[owner], reach[owner] = place, end
            if known:
                end = min(known, end)
                break
            owner, end = forks.parent[owner], forks.at[owner]
        result.append(parent, end)
    return result


def build_chains(forks: Forks, lengths: list[int]) -> list[Chain]:
    """Return the last chain of each sequence."""
    count = len(lengths)
    at = forks.at
    visits = [1] * count
    first_child = [-1] * count
    next_sibling = [-1] * count
    for index in range(count - 1, -1, -1):
        parent = forks.parent[index]
        if parent >= 0:
            visits[parent] += visits[index]
            next_sibling[index] = first_child[parent]
            first_child[parent] = index

    # Until a sequence has been walked, this is the chain on which its new tokens begin.
    chains = [Chain(None, 0)] * count
    for index in range(count):
        chain = chains[index] if forks.parent[index] >= 0 else Chain(None, 0)
        if first_child[index] >= 0:
            ahead = visits[index]
            for child in _children(first_child[index], next_sibling, at):
                ahead -= visits[child]
                branch = Chain(chain.holding(at[child] - 1), at[child])
                if visits[child] >= ahead:
                    chain, branch = branch, chain
                chains[child] = branch
        chains[index] = chain.holding(lengths[index] - 1)
    return chains


def _children(child: int, next_sibling: list[int], at: list[int]) -> list[int]:
    children = []
    while child >= 0:
        children.append(child)
        child = next_sibling[child]
    if len(children) > 1:
        children.sort(key=at.__getitem__)
    return children
