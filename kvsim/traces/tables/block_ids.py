"""A table's column of block ids, which records what prompts share."""

import re

from kvsim.scenario.errors import InputError
from kvsim.traces.id_rows import IdRows
from kvsim.traces.intake import Intake
from kvsim.traces.tables.files import Batch, TableFile
from kvsim.traces.tables.outcomes import BLANK
from kvsim.traces.trace import Request, Trace
from kvsim.traces.turns import link_turns

_ID = re.compile(r"""[^][\s,;|"'(){}]+""")


class BlockIds:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self.rows = IdRows(intake, usual_block_size=0)
        self._file: TableFile | None = None

    def add(self, batch: Batch, added: list[tuple[int, Request]]) -> None:
        if batch.file is not self._file:
            self._file = batch.file
            self.rows.begin_file(batch.file.name)
        for row, request in added:
            if "block_ids" not in batch.cells or request.index != len(self.rows.ids):
                raise InputError("only a part of the trace has block ids", batch.file.name)
            cell = batch.cells["block_ids"][row]
            ids = [] if cell.lower() in BLANK else _ID.findall(cell)
            if cause := self.rows.add(request, "".join(f"{each}," for each in ids).encode()):
                raise batch.error(row, "block_ids", f"is wrong: {cause}")

    def trace(self) -> Trace:
        """Call it when the requests are in order."""
        intake, size = self._intake, self.rows.block_size()
        if intake.workload.sharing is not None:
            raise InputError("does not apply to a table with block ids", key="workload.sharing")
        self.rows.note_missing()
        forks = link_turns(intake, self.rows.forks(intake.requests, size), size, set())
        trace = intake.trace(forks)
        trace.block_size = size
        return trace
