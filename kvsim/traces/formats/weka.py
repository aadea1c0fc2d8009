"""WEKA's kv-cache-tester and SemiAnalysis's AgentX: recorded sessions of a coding agent."""

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.units import from_s
from kvsim.traces.blocks import match_texts
from kvsim.traces.formats.weka_sessions import (
    MAIN,
    Entry,
    Session,
    Thread,
    sessions_of,
    threads_of,
    without_doubles,
)
from kvsim.traces.id_rows import NOT_IDS
from kvsim.traces.id_scopes import numbered_apart
from kvsim.traces.intake import Intake
from kvsim.traces.json_rows import ids_of
from kvsim.traces.sources import Source
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks, rearranged
from kvsim.traces.turns import link_turns

DEFAULT_STARTS_S = 3600.0
_SAMPLE_ROWS = 5  # of each session, whose prompts are long


def recognises(source: Source) -> bool:
    return b'"requests"' in source.head[:4096] and b'"hash_ids"' in source.head


class Prompts:
    """The ids of one session, whose rows follow one another from `first_row`."""

    def __init__(self, first_row: int) -> None:
        self.first_row = first_row
        self.ids: list[bytes] = []
        self.tokens: list[int] = []  # that the ids cover


class Reader:
    """Matches a session's ids as soon as it is read, and so holds no others."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._workload = workload = intake.workload
        self._block_size = workload.block_size
        given_s = workload.session_starts_s
        self._starts_s = DEFAULT_STARTS_S if given_s is None else given_s
        self._random = stream(intake.seed, "starts")
        self._forks = Forks()  # by row
        self._global: list[Prompts] = []  # of sessions that claim common ids
        self._prefixes: dict[int, int] = {}  # the size of a thread's, by the first row to hold it
        self._sessions = 0
        self._doubles = 0

    def read(self, source: Source) -> None:
        for where, session in sessions_of(source):
            self._add_session(session, where)

    def compile(self) -> Trace:
        intake = self._intake
        self._match_global()
        forks = self._with_shared_prefixes() if self._workload.share_system_prompts else self._forks
        self._write_notes()
        requests = intake.in_order()
        forks = rearranged(forks, [request.index for request in requests])
        return intake.trace(link_turns(intake, forks, self._block_size or 1, set()))

    def _add_session(self, session: Session, where: str) -> None:
        size = self._block_size = self._block_size or session.block_size
        if session.block_size != size:
            raise InputError(f"has blocks of {session.block_size} tokens, not {size}", where)
        start_ps = from_s(self._random.random() * self._starts_s) if self._sessions else 0
        self._sessions += 1
        prompts = Prompts(len(self._intake.requests))
        for number, thread in enumerate(threads_of(session)):
            entries = thread.requests
            if session.hash_id_scope != "local":
                entries = without_doubles(entries)
                self._doubles += len(thread.requests) - len(entries)
            prefix_tokens = thread.prefix_tokens // size * size
            earlier = None
            for entry in entries:
                request = self._add(entry, earlier, thread, start_ps, where)
                self._intake.set_session(request, f"{self._sessions}/{number}")
                request.user = self._intake.users.number(f"session {self._sessions}")
                self._add_ids(prompts, request, entry, where)
                if 0 < prefix_tokens <= prompts.tokens[-1]:
                    self._prefixes[request.index], prefix_tokens = prefix_tokens, 0
                earlier = entry

        self._forks.parent += [-1] * len(prompts.ids)
        self._forks.at += [0] * len(prompts.ids)
        scope = self._workload.id_scope
        if scope == "trace" or (scope is None and session.hash_id_scope == "global"):
            self._global.append(prompts)
        else:
            self._match([prompts])

    def _add(
        self, entry: Entry, earlier: Entry | None, thread: Thread, start_ps: int, where: str
    ) -> Request:
        intake = self._intake
        if not entry.input_tokens or entry.output_tokens is None:
            raise InputError(f"the request at t={entry.t:g} needs 'in' above 0 and 'out'", where)
        arrival_ps = start_ps + from_s(thread.start_s + entry.t)
        request = intake.add(arrival_ps, entry.input_tokens, entry.output_tokens)
        request.model = intake.models.number(entry.model)
        request.task = intake.tasks.number(thread.task)
        if earlier is not None:
            think_s = entry.think_time
            if think_s is None and earlier.api_time is not None:
                think_s = entry.t - earlier.t - earlier.api_time
            if think_s is not None:
                request.think_ps = from_s(min(max(0, think_s), entry.t))
        return request

    def _add_ids(self, prompts: Prompts, request: Request, entry: Entry, where: str) -> None:
        """Only whole blocks have ids."""
        ids, size = ids_of(entry.hash_ids), self._block_size or 1
        if ids is None:
            raise InputError(f"'hash_ids' at t={entry.t:g}: {NOT_IDS}", where)
        covered = ids.count(b",") * size
        if abs(covered - request.input_tokens) >= size:
            cause = f"the hash_ids at t={entry.t:g} cover {covered:,} tokens"
            raise InputError(f"{cause}, but 'in' is {request.input_tokens:,}", where)
        prompts.ids.append(ids)
        prompts.tokens.append(min(covered, request.input_tokens))

    def _match(self, sessions: list[Prompts]) -> None:
        rows = [each.first_row + place for each in sessions for place in range(len(each.ids))]
        ids = [own for each in sessions for own in each.ids]
        tokens = [covered for each in sessions for covered in each.tokens]
        forks = match_texts(ids, tokens, self._block_size or 1)
        for row, parent, at in zip(rows, forks.parent, forks.at, strict=True):
            self._forks.parent[row], self._forks.at[row] = rows[parent] if at else -1, at

    def _match_global(self) -> None:
        """Files have said `global` of ids that start anew in each, so the claim is checked."""
        sessions, notes = self._global, self._intake.notes
        samples = [each.ids[:_SAMPLE_ROWS] for each in sessions]
        if self._workload.id_scope is None and numbered_apart(samples, overlap_in_time=True):
            notes.append(
                "Ids are said to be global, but each session's restart (workload.id_scope)."
            )
            for each in sessions:
                self._match([each])
        else:
            self._match(sessions)
            if len(sessions) > 1:
                self._prefixes.clear()
                notes.append("Sessions share their ids (workload.id_scope).")
        self._global = []

    def _with_shared_prefixes(self) -> Forks:
        """Threads of one task begin with the same text, as far as the shorter prefix goes."""
        forks = Forks()
        longest: dict[int, int] = {}  # the row with each task's longest prefix so far
        for row, request in enumerate(self._intake.requests):
            parent, at = self._forks.parent[row], self._forks.at[row]
            if row in self._prefixes and at == 0:
                holder = longest.setdefault(request.task, row)
                if holder != row:
                    parent, at = holder, min(self._prefixes[holder], self._prefixes[row])
                if self._prefixes[row] > at:
                    longest[request.task] = row
            forks.append(parent, at)
        return forks

    def _write_notes(self) -> None:
        notes, requests = self._intake.notes, self._intake.requests
        if self._doubles:
            notes.append(f"{self._doubles:,} turns are recorded twice, and are sent once.")
        if self._sessions < 2:
            return
        notes.append(
            f"The {self._sessions:,} sessions have no common clock, so the load is assumed: they"
            f" start at random within {self._starts_s:,g} s (workload.session_starts_s)."
        )
        main = self._intake.tasks.numbers.get(MAIN)
        sizes = sorted(size for row, size in self._prefixes.items() if requests[row].task == main)
        if sizes:
            shared = "are taken to be" if self._workload.share_system_prompts else "are not"
            notes.append(
                f"Tools and system prompts (a median of {sizes[len(sizes) // 2]:,} tokens) {shared}"
                " shared between sessions; ids cannot show it (workload.share_system_prompts)."
            )
