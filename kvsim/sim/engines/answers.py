"""Finds the vLLM requests whose generated blocks another request could hit or duplicate.

Decoders register their blocks only when they leave the aggregate. That is exact as long as nobody
else touches those keys. A request for which somebody might is marked `literal`, and steps singly.
"""

from typing import Final

from kvsim.sim.cache.blocks import BlockPool
from kvsim.sim.engines.sequence import Sequence
from kvsim.traces.tree import Chain, common_prefix

_NOBODY: Final[list[Sequence]] = []


class Answers:
    def __init__(self, pool: BlockPool) -> None:
        self._pool = pool
        self._writers: dict[Chain, list[Sequence]] = {}  # by the chain of their first such block

    def add(self, sequence: Sequence, stepping: list[Sequence]) -> None:
        """Note a request that is admitted beside those that do not yet just decode."""
        blocks = sequence.length() // self._pool.block_size + 1
        end = sequence.answer_end = blocks * self._pool.block_size
        if end > sequence.prompt + sequence.output:
            return
        if self._pool.lookup(sequence.chain, blocks) == blocks:
            sequence.literal = True
        for other in stepping:
            if _reaches(other, sequence):
                sequence.literal = True
        sequence.answer_chain = chain = sequence.chain.holding(end - 1)
        writers = self._writers.get(chain)
        if writers is None:
            self._writers[chain] = [sequence]
        else:
            writers.append(sequence)

    def discard(self, sequence: Sequence) -> None:
        sequence.literal = False
        chain = sequence.answer_chain
        if chain is not None:
            sequence.answer_chain = None
            writers = self._writers[chain]
            if len(writers) == 1:
                del self._writers[chain]
            else:
                writers.remove(sequence)

    def overlapping(self, sequence: Sequence) -> list[Sequence]:
        """Mark and return the running requests whose answer lies on a waiting request's path."""
        found = _NOBODY
        chain = sequence.chain
        while True:
            for writer in self._writers.get(chain, _NOBODY):
                if _reaches(sequence, writer):
                    writer.literal = True
                    found = [*found, writer]
            if chain.start == 0:
                return found
            chain = chain.parent


def _reaches(reader: Sequence, writer: Sequence) -> bool:
    """Whether a path goes through the first block that a writer has yet to generate."""
    end = writer.answer_end
    return (
        reader.prompt + reader.output >= end
        and common_prefix(reader.chain, writer.chain, end) == end
    )
