"""Prompts given as block ids: the size of a block, and what each prompt shares.

A prompt's ids are kept as the text that a file has, each followed by a comma: `b"46,47,2353,"`.
That takes a fifth of the memory of a list of numbers, needs no parsing, and fits ids of any width.
"""

from typing import Final

from kvsim.scenario.units import MAX_TOKENS
from kvsim.traces.tree import Forks

_COMMA: Final = 44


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


def id_text(ids: list[int]) -> bytes:
    return "".join([f"{each}," for each in ids]).encode()


def match_blocks(ids: list[list[int]], tokens: list[int], block_size: int) -> Forks:
    return match_texts([id_text(each) for each in ids], tokens, block_size)


def match_texts(ids: list[bytes], tokens: list[int], block_size: int) -> Forks:
    """Find each sequence's longest earlier prefix. `ids[i]` covers `tokens[i]` tokens.

    An id is only ever compared under the same prefix, so content hashes work as chained ones do.
    """
    forks = Forks()
    branches: dict[tuple[int, int, bytes], int] = {}
    for index, own in enumerate(ids):
        length = tokens[index]
        parent = -1
        at = 0
        start = 0  # in `own`, of the id that covers token `at`
        if index and _extends_previous(index, ids, tokens, forks, block_size):
            parent = index - 1
            at, start = tokens[parent], len(ids[parent])
        while at < length:
            position = start
            while own[position] != _COMMA:
                position += 1
            branch = branches.setdefault((parent, at, own[start:position]), index)
            if branch == index:
                break
            parent = branch
            other = ids[parent]
            most = min(tokens[parent], length)
            stop = min(len(own), len(other))
            at -= at % block_size
            while position < stop and own[position] == other[position]:
                if own[position] == _COMMA:
                    at += block_size
                    if at > most:
                        at = most
                        break
                    start = position + 1
                position += 1
        forks.append(parent, at)
    return forks


def match_chunks(ids: list[bytes], lengths: list[list[int]]) -> Forks:
    """As `match_texts`, where each id has a length of its own, which is not 0."""
    texts = [
        b"".join([b"%b/%d," % pair for pair in zip(own.split(b","), sizes, strict=False)])
        for own, sizes in zip(ids, lengths, strict=True)
    ]
    forks = match_texts(texts, [len(sizes) for sizes in lengths], 1)
    forks.at = [sum(sizes[:count]) for sizes, count in zip(lengths, forks.at, strict=True)]
    return forks


def _extends_previous(
    index: int, ids: list[bytes], tokens: list[int], forks: Forks, block_size: int
) -> bool:
    """A short cut for long sessions, whose every turn would walk through all the turns before."""
    covered = tokens[index - 1]
    return (
        covered % block_size == 0
        and forks.at[index - 1] < covered <= tokens[index]
        and ids[index].startswith(ids[index - 1])
    )
