"""Requests that have an id for each block of the prompt, the last partial one too."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.traces.arrivals import spread_ties
from kvsim.traces.blocks import BlockSizes, match_texts
from kvsim.traces.id_scopes import SAMPLE_ROWS, numbered_apart
from kvsim.traces.intake import Intake
from kvsim.traces.trace import Request
from kvsim.traces.tree import Forks

NOT_IDS: Final = "expected a list of whole numbers as ids"


class IdRows:
    """The ids of an Intake's requests, in the order of adding."""

    def __init__(self, intake: Intake, usual_block_size: int) -> None:
        self.ids: list[bytes] = []
        self.sizes = BlockSizes(intake.workload.block_size)
        self.scripted: set[int] = set()  # rows whose answer has ids
        self._intake = intake
        self._usual_block_size = usual_block_size
        self._starts: list[int] = []  # each file's first row
        self._name = ""

    def begin_file(self, name: str) -> None:
        self._starts.append(len(self.ids))
        self._name = name

    def files(self) -> list[range]:
        """The rows of each file that has any."""
        ends = [*self._starts[1:], len(self.ids)]
        return [range(*pair) for pair in zip(self._starts, ends, strict=True) if pair[0] < pair[1]]

    def add(self, request: Request, ids: bytes) -> str:
        """Returns what is wrong with the ids, if anything. Without any, nothing is shared."""
        self.ids.append(ids)
        count = ids.count(b",")
        if not count or self.sizes.narrow(request.input_tokens, count):
            return ""
        cause = f"{count:,} hash_ids do not fit an input_length of {request.input_tokens:,}"
        if self._intake.workload.block_size:
            cause += f" with workload.block_size {self.sizes.low}"
        elif request.index:
            cause += f" at the block size of the trace ({self._range()})"
        return cause + "; each block has one id, the last partial one too"

    def fix_block_size(self, size: int) -> str:
        """For a row that states it. Returns what is wrong, if anything."""
        if self.sizes.fix(size):
            return ""
        given = "workload.block_size" if self._intake.workload.block_size else "the rows before"
        return f"a block size of {size} does not agree with {given} ({self._range()})"

    def block_size(self) -> int:
        sizes, usual = self.sizes, self._usual_block_size
        size = usual if sizes.low <= usual <= sizes.high else sizes.settled()
        if size is None:
            cause = f"one id could cover {self._range()} tokens; set workload.block_size"
            raise InputError(cause, self._name)
        return size

    def separate_files(self) -> bool:
        """Give each file ids and sessions of its own, unless they are parts of one trace."""
        files, requests = self.files(), self._intake.requests
        if len(files) < 2:
            return False
        scope = self._intake.workload.id_scope
        apart = self._numbered_apart(files) if scope is None else scope == "file"
        what = "separate traces, which share nothing" if apart else "parts that share their ids"
        self._intake.notes.append(f"The {len(files):,} files are {what} (workload.id_scope).")
        if apart:
            sessions: dict[tuple[int, int], int] = {}
            for file, rows in enumerate(files):
                for row in rows:
                    if self.ids[row]:
                        self.ids[row] = b"%d:" % file + self.ids[row]
                    if requests[row].session >= 0:
                        key = (file, requests[row].session)
                        requests[row].session = sessions.setdefault(key, len(sessions))
                self._spread_ties(file, rows)
        return apart

    def forks(self, requests: list[Request], block_size: int) -> Forks:
        """What the requests share, in the order given. It lets go of the ids."""
        ids: list[bytes] = []
        tokens: list[int] = []
        for request in requests:
            own = self.ids[request.index]
            ids.append(own)
            tokens.append(request.input_tokens if own else 0)
            if self.scripted and request.index in self.scripted:
                tokens[-1] += request.output_tokens
        self.ids = []
        return match_texts(ids, tokens, block_size)

    def note_missing(self) -> None:
        if missing := self.ids.count(b""):
            self._intake.notes.append(f"{missing:,} requests have no ids to show what they share.")

    def _spread_ties(self, file: int, rows: range) -> None:
        """Each trace has a clock of its own, whose tick would not show among the others'."""
        intake = self._intake
        requests = sorted(intake.requests[rows.start : rows.stop], key=lambda each: each.arrival_ps)
        if intake.workload.arrivals != "exact" and requests[0].arrival_ps >= 0:
            always = intake.workload.arrivals == "spread"
            intake.notes += spread_ties(requests, always, stream(intake.seed, f"arrivals/{file}"))

    def _numbered_apart(self, files: list[range]) -> bool:
        requests = self._intake.requests
        spans: list[tuple[int, int]] = []
        for rows in files:
            times = [requests[row].arrival_ps for row in rows]
            spans.append((min(times), max(times)))
        spans.sort()
        overlap = any(
            spans[later][0] < spans[later - 1][1] or spans[later][0] == spans[later - 1][0]
            for later in range(1, len(spans))
        )
        samples = [[self.ids[row] for row in rows[:SAMPLE_ROWS]] for rows in files]
        return numbered_apart(samples, overlap)

    def _range(self) -> str:
        low, high = self.sizes.low, self.sizes.high
        return str(low) if low == high else f"{low} to {high}"
