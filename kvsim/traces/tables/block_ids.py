"""A table's column of block ids, which records what prompts share."""

import re

from kvsim.scenario.errors import InputError
from kvsim.traces.blocks import BlockSizes, match_blocks
from kvsim.traces.intake import Intake
from kvsim.traces.tables.files import Batch
from kvsim.traces.trace import Request, Trace
from kvsim.traces.turns import link_turns

_ID = re.compile(r"""[^][\s,;|"'(){}]+""")


class BlockIds:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._sizes = BlockSizes(intake.workload.block_size)
        self._numbers: dict[str, int] = {}  # ids may be digests in any notation
        self._ids: list[list[int]] = []

    def add(self, batch: Batch, added: list[tuple[int, Request]]) -> None:
        numbers = self._numbers
        for row, request in added:
            if "block_ids" not in batch.cells or request.index != len(self._ids):
                raise InputError("only a part of the trace has block ids", batch.file.name)
            names = _ID.findall(batch.cells["block_ids"][row])
            if not self._sizes.narrow(request.input_tokens, len(names)):
                cause = f"has {len(names):,} ids for {request.input_tokens:,} tokens"
                rule = "each block of one size has an id, the last partial one too"
                raise batch.error(row, "block_ids", f"{cause}; {rule} (workload.block_size)")
            self._ids.append([numbers.setdefault(name, len(numbers)) for name in names])

    def trace(self) -> Trace:
        """Call it when the requests are in order."""
        intake, sizes = self._intake, self._sizes
        if intake.workload.sharing is not None:
            raise InputError("does not apply to a table with block ids", key="workload.sharing")
        size = sizes.settled()
        if size is None:
            cause = f"is needed, as one id could cover {sizes.low} to {sizes.high} tokens"
            raise InputError(cause, key="workload.block_size")
        requests = intake.requests
        ids = [self._ids[request.index] for request in requests]
        forks = match_blocks(ids, [request.input_tokens for request in requests], size)
        return intake.trace(link_turns(intake, forks, size, set()))
