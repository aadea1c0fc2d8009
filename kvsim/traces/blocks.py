"""Prompts given as block ids: the size of a block, and what each prompt shares."""

from kvsim.scenario.units import MAX_TOKENS
from kvsim.traces.tree import Forks


class BlockSizes:
    """The block sizes at which every row so far has one id per block, the last one partial."""

    def __init__(self, given: int | None) -> None:
        self.low = given or 1
        self.high = given or MAX_TOKENS

    def narrow(self, tokens: int, ids: int) -> bool:
        """Take in a row. Returns False, and changes nothing, if no size would be left."""
        if ids == 0:
            return False
        low = max(self.low, (tokens + ids - 1) // ids)
        high = min(self.high, (tokens - 1) // (ids - 1)) if ids > 1 else self.high
        if low > high:
            return False
        self.low, self.high = low, high
        return True

    def fix(self, size: int) -> bool:
        """Allow only one size. Returns False if it was ruled out."""
        if not self.low <= size <= self.high:
            return False
        self.low = self.high = size
        return True

    def settled(self) -> int | None:
        """The only size left, or the only power of two."""
        if self.low == self.high or self.high == MAX_TOKENS:  # one id a row: any size will do
            return self.low
        power = 1 << (self.high.bit_length() - 1)
        return power if power // 2 < self.low <= power else None


def match_blocks(ids: list[list[int]], tokens: list[int], block_size: int) -> Forks:
    """Find each sequence's longest earlier prefix. `ids[i]` covers `tokens[i]` tokens.

    An id is only ever compared under the same prefix, so content hashes work as chained ones do.
    """
    forks = Forks()
    branches: dict[tuple[int, int, int], int] = {}
    for index, own in enumerate(ids):
        length = tokens[index]
        parent = -1
        at = 0
        while at < length:
            block = at // block_size
            branch = branches.setdefault((parent, at, own[block]), index)
            if branch == index:
                break
            parent = branch
            other = ids[parent]
            stop = min(len(own), len(other))
            block += 1
            while block < stop and own[block] == other[block]:
                block += 1
            at = min(min(block * block_size, tokens[parent]), length)
        forks.append(parent, at)
    return forks
