"""The Parquet files that `kvsim trace convert` writes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.intake import MAX_SPAN_S, Intake, Names
from kvsim.traces.sources import Source
from kvsim.traces.trace import Trace
from kvsim.traces.tree import Forks

if TYPE_CHECKING:
    from kvsim.traces.restored import Restored
    from kvsim.traces.segments import Segment

_ABOUT_ANSWERS = "(workload.reuse_outputs)"
_AS_STORED = (
    *("source_format", "sharing", "has_sessions", "block_size", "notes", "answer_note"),
    *("answer_cache_hits", "failed_calls", "recorded_hits"),
)
_CERTAINTY = ("assumed", "estimated", "recorded")


def recognises(source: Source) -> bool:
    if not source.head.startswith(b"PAR1"):
        return False
    from kvsim.traces.stored import SIGNATURE

    return SIGNATURE.encode() in source.head[:256]


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._workload = intake.workload
        self._files: list[Restored] = []

    def read(self, source: Source) -> None:
        from kvsim.traces.restored import Restored

        file = Restored(source)
        size = file.header.block_size
        if self._workload.block_size not in (None, size):
            cause = f"{source.name} was converted with blocks of {size}"
            raise InputError(cause, key="workload.block_size")
        if self._workload.reuse_outputs is not None:
            _choose_tree(file, self._workload.reuse_outputs)
        self._files.append(file)

    def compile(self) -> Trace:
        from kvsim.traces.stored import NAMES

        file = self._files[0]
        if len(self._files) > 1:
            _merge(self._files)
        header = file.header
        trace = Trace(file.requests, file.trees["forks"])
        trace.prompt_forks = file.trees.get("prompt_forks")
        trace.answer_forks = file.trees.get("answer_forks")
        trace.segments, trace.origin_ps = file.segments, int(header.origin_ps)
        for field in _AS_STORED:
            setattr(trace, field, getattr(header, field))
        for label, field in NAMES.items():
            setattr(trace, field, header.names[label])
        return trace


def _choose_tree(file: Restored, reuse_outputs: bool) -> None:
    from kvsim.traces.reuse import holds_answers, without_answers

    header, trees = file.header, file.trees
    notes = [note for note in header.notes if not note.startswith("Answers ")]
    said = [place for place, note in enumerate(header.notes) if note not in notes]
    if not reuse_outputs:
        trees.setdefault("answer_forks", trees["forks"])
        trees["forks"] = trees.get("prompt_forks") or without_answers(file.requests, trees["forks"])
        if header.sharing == "assumed" and trees["forks"].at != trees["answer_forks"].at:
            notes.append(f"Answers are not reused, whatever was assumed before {_ABOUT_ANSWERS}.")
        header.notes = notes
    elif "answer_forks" in trees:
        trees["forks"] = trees["answer_forks"]
        notes.insert(said[0] if said else len(notes), header.answer_note)
        header.notes = [note for note in notes if note]
    elif not holds_answers(file.requests, trees["forks"]):
        header.notes.append(f"No answer returns in the converted trace {_ABOUT_ANSWERS}.")


def _merge(files: list[Restored]) -> None:
    """Put all files into the first, each with a tree, sessions and salts of its own."""
    first, headers = files[0], [file.header for file in files]
    origin_ps = min(int(header.origin_ps) for header in headers)
    _renumber(files, origin_ps)
    rows = [(file, row) for file in files for row in range(len(file.requests))]
    rows.sort(key=lambda each: each[0].requests[each[1]].arrival_ps)
    places = {each: place for place, each in enumerate(rows)}
    trees = {field: Forks() for file in files for field in file.trees}
    for field, merged in trees.items():
        for file, row in rows:
            own = file.trees.get(field, file.trees["forks"])
            merged.append(places.get((file, own.parent[row]), -1), own.at[row])
    first.requests, first.trees = [file.requests[row] for file, row in rows], trees
    if first.requests[-1].arrival_ps > MAX_SPAN_S * PS_PER_S:
        raise InputError("the files lie over 30 years apart; do they mix clocks?", first.name)

    notes = list(dict.fromkeys(note for header in headers for note in header.notes))
    notes.append(
        f"The {len(files)} files were converted apart, so what they share cannot be known: no"
        " prefix or session crosses files, and the hit rate is a lower bound. Convert their"
        " sources together to count it."
    )
    if len({header.key_fingerprint for header in headers}) > 1:
        notes.append("The files have different keys, so equal names have different hashes.")
    if any(header.recorded_hits for header in headers):
        notes.append("Recorded hit counters are of one file's traffic, so they are left out.")
    header = first.header
    header.recorded_hits = []
    header.notes, header.origin_ps = notes, str(origin_ps)
    header.answer_note = f"Answers return in the next prompt {_ABOUT_ANSWERS}."
    header.sharing = min((each.sharing for each in headers), key=_CERTAINTY.index)
    header.has_sessions = all(each.has_sessions for each in headers)
    header.answer_cache_hits = sum(each.answer_cache_hits for each in headers)
    header.failed_calls = sum(each.failed_calls for each in headers)
    header.block_size = min(each.block_size for each in headers)
    header.source_format = ", ".join(dict.fromkeys(each.source_format for each in headers))


def _renumber(files: list[Restored], origin_ps: int) -> None:
    names = {label: Names() for label in files[0].header.names}
    segments: list[Segment] = []
    bases = {"index": 0, "session": 0, "salt": 0, "cache_key": 0}
    for file in files:
        for label, common in names.items():
            numbers = [common.number(name) for name in file.header.names[label]]
            for request in file.requests:
                setattr(request, label, numbers[getattr(request, label)])
        shift_ps, marks = int(file.header.origin_ps) - origin_ps, set()
        for request in file.requests:
            request.arrival_ps += shift_ps
            request.index += bases["index"]
            request.session += bases["session"] if request.session >= 0 else 0
            request.salt += bases["salt"] if request.salt else 0
            request.cache_key += bases["cache_key"] if request.cache_key else 0
            mark = request.last_mark
            while mark is not None and mark not in marks:
                marks.add(mark)
                mark.segment += len(segments)
                mark = mark.previous
        segments += file.segments
        for field, base in bases.items():
            bases[field] = max(base, 1 + max(getattr(each, field) for each in file.requests))
    files[0].segments = segments
    files[0].header.names = {label: list(common.numbers) for label, common in names.items()}
