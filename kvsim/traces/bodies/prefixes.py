"""What token sequences share, found piece by piece. Each distinct piece is encoded once."""

from bisect import bisect_right
from collections.abc import Callable

from kvsim.traces.tree import Forks

Place = tuple[int, int]
"""A prefix: the sequence that first had it, and its length. Roots have negative numbers."""


class Prefixes:
    """A unit is `width` bytes of what `encode` gives: a token, or a byte of text."""

    def __init__(self, encode: Callable[[str], bytes], width: int) -> None:
        self.forks = Forks()
        self._encode = encode
        self._width = width
        self._numbers: dict[str, int] = {}
        self._encoded: list[bytes] = []
        # The pieces that hold each sequence's new units, and the unit at which each piece ends.
        self._pieces: list[list[bytes]] = []
        self._ends: list[list[int]] = []
        self._branches: dict[tuple[int, int, bytes], int] = {}
        self._steps: dict[tuple[Place, int], Place] = {}

    def begin(self, root: int) -> Place:
        """Start the next sequence. Those under different roots share nothing."""
        self._pieces.append([])
        self._ends.append([])
        return -1 - root, 0

    def step(self, place: Place, piece: str) -> Place:
        number = self._number(piece)
        known = self._steps.get((place, number))
        if known is None:
            known = self._steps[place, number] = self.extend(place, self._encoded[number])
        return known

    def units(self, piece: str) -> int:
        return len(self._encoded[self._number(piece)]) // self._width

    def extend(self, place: Place, data: bytes) -> Place:
        width, current = self._width, len(self._ends) - 1
        owner, at = place
        end = at + len(data) // width
        while at < end:
            if owner == current:
                self._pieces[owner].append(data)
                self._ends[owner].append(end)
                break
            start = len(data) - (end - at) * width
            same = self._matching(owner, at, data, start) if owner >= 0 else 0
            at += same
            if not same:
                parent = max(owner, -1)
                owner = self._branches.setdefault((owner, at, data[start : start + width]), current)
                if owner == current:
                    self.forks.append(parent, at)
        return owner, end

    def end(self, place: Place) -> None:
        if len(self.forks.at) < len(self._ends):
            self.forks.append(max(place[0], -1), place[1])

    def shortened(self, place: Place, at: int) -> Place:
        owner = place[0]
        while owner >= 0 and at <= self.forks.at[owner]:
            owner = self.forks.parent[owner]
        return owner, at

    def _number(self, piece: str) -> int:
        number = self._numbers.setdefault(piece, len(self._encoded))
        if number == len(self._encoded):
            self._encoded.append(self._encode(piece))
        return number

    def _matching(self, owner: int, at: int, data: bytes, start: int) -> int:
        """How many units from `at` agree, within one piece. Bisection compares them in bulk."""
        ends = self._ends[owner]
        index = bisect_right(ends, at)
        if index == len(ends):
            return 0
        piece, left = self._pieces[owner][index], (ends[index] - at) * self._width
        offset = len(piece) - left
        low, high = 0, min(left, len(data) - start)
        while low < high:
            middle = (low + high + 1) // 2
            if piece.startswith(data[start + low : start + middle], offset + low):
                low = middle
            else:
                high = middle - 1
        return low // self._width
