"""The layout of a converted trace, and how one is written."""

from pathlib import Path
from typing import Annotated, Any
from zlib import crc32

import msgspec

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_NS
from kvsim.traces.masks import Masks
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.trace import Request, Trace

VERSION = 1
# The only value of the first column, which is not compressed. Parquet's metadata come last.
SIGNATURE = "kvsim converted trace"
NAMES = {"tenant": "tenants", "task": "tasks", "user": "users", "model": "models"}
TREES = {"forks": "", "prompt_forks": "prompt_", "answer_forks": "answer_"}
BREAKPOINTS = ("breakpoint_tokens", "breakpoint_ttls_s")
REQUIRED = ("index", "arrival_ps", "input_tokens", "output_tokens")


class Header(msgspec.Struct, forbid_unknown_fields=True):
    key_fingerprint: str
    source_format: str
    sharing: str
    has_sessions: bool
    origin_ps: Annotated[str, msgspec.Meta(pattern=r"^-?\d{1,30}$")]
    block_size: Annotated[int, msgspec.Meta(ge=1)]
    names: dict[str, list[str]]
    segments: list[dict[str, Any]]
    notes: list[str]
    answer_note: str
    answer_cache_hits: int
    failed_calls: int
    recorded_hits: list[tuple[int, int, int, int]]


def fields_of(blank: object) -> dict[str, Any]:
    """The fields and their defaults. A compiled class has no `__dict__`."""
    fields = {name: getattr(blank, name) for name in dir(blank) if not name.startswith("_")}
    return {name: value for name, value in fields.items() if not callable(value)}


def number_fields() -> dict[str, int]:
    return {
        name: default
        for name, default in fields_of(Request(0, 0, 0, 0)).items()
        if isinstance(default, int)
    }


def write_parquet(trace: Trace, path: Path, masks: Masks) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns: dict[str, Any] = {"signature": [SIGNATURE] * len(trace.requests)}
    numbers = _numbers(trace, masks)
    for name, values in numbers.items():
        try:
            columns[name] = pa.array(values, pa.int64())
        except OverflowError:
            raise InputError(f"a request's {name} does not fit in 64 bits") from None
    if any(request.last_mark for request in trace.requests):
        known, ends, segments = _marks(trace)
        columns["known_mark"] = pa.array(known, pa.int64())
        columns["mark_ends"] = pa.array(ends, pa.list_(pa.int64()))
        columns["mark_segments"] = pa.array(segments, pa.list_(pa.int64()))
    if any(request.breakpoints for request in trace.requests):
        for part, name in enumerate(BREAKPOINTS):
            lists = [[point[part] for point in each.breakpoints] for each in trace.requests]
            columns[name] = pa.array(lists, pa.list_(pa.int64()))
    header = msgspec.json.encode(_header(trace, masks))
    metadata = {"kvsim.version": VERSION, "kvsim.header": header.decode()}
    metadata["kvsim.crc32"] = checksum(header, list(columns))
    pq.write_table(
        pa.table(columns, metadata={key: str(value) for key, value in metadata.items()}),
        path,
        compression={name: "none" if name == "signature" else "zstd" for name in columns},
        use_dictionary=["signature"],
        write_page_checksum=True,
    )


def lasting_notes(trace: Trace) -> list[str]:
    """Whether models share prefixes is chosen anew whenever the file is read."""
    return [note for note in trace.notes if "share prefixes (workload.pool_models)" not in note]


def checksum(header: bytes, columns: list[str]) -> int:
    """Parquet's own checksums leave out its metadata, and would not miss a dropped column."""
    return crc32(header + ",".join(columns).encode())


def time_columns(field: str) -> tuple[str, str]:
    """Nanoseconds and the rest, since 64 bits of picoseconds last only 106 days."""
    stem = field.removesuffix("_ps")
    return f"{stem}_ns", f"{stem}_rest_ps"


def _numbers(trace: Trace, masks: Masks) -> dict[str, list[int]]:
    columns = {}
    for name, default in number_fields().items():
        values = [int(getattr(request, name)) for request in trace.requests]
        if name not in REQUIRED and values.count(default) == len(values):
            continue
        if name.endswith("_ps"):
            whole, rest = time_columns(name)
            columns[whole] = [value // PS_PER_NS for value in values]
            columns[rest] = [value % PS_PER_NS for value in values]
        else:
            columns[name] = masks.session_ids(values) if name == "session_id" else values
    for field, prefix in TREES.items():
        if (forks := getattr(trace, field)) is not None:
            columns[f"{prefix}parent"], columns[f"{prefix}shared_tokens"] = forks.parent, forks.at
    return columns


def _marks(trace: Trace) -> tuple[list[int], list[list[int]], list[list[int]]]:
    """A row has the number of its last mark that an earlier row holds, then its new marks."""
    numbers: dict[Mark | None, int] = {None: -1}
    known, ends, segments = [], [], []
    for request in trace.requests:
        mark, new = request.last_mark, []
        while mark is not None and mark not in numbers:
            new.append(mark)
            mark = mark.previous
        new.reverse()
        for each in new:
            numbers[each] = len(numbers) - 1
        known.append(numbers[mark])
        ends.append([each.end for each in new])
        segments.append([each.segment for each in new])
    return known, ends, segments


def _header(trace: Trace, masks: Masks) -> Header:
    names = {
        label: [masks.name(label, name) for name in getattr(trace, field)]
        for label, field in NAMES.items()
    }
    segments = [_segment(segment, masks) for segment in trace.segments]
    *notes, answer_note = masks.notes([*lasting_notes(trace), trace.answer_note], trace)
    return Header(
        key_fingerprint=masks.fingerprint(),
        source_format=trace.source_format or trace.format,
        sharing=trace.sharing,
        has_sessions=trace.has_sessions,
        origin_ps=str(trace.origin_ps),
        block_size=trace.block_size,
        names=names,
        segments=segments,
        notes=notes,
        answer_note=answer_note,
        answer_cache_hits=trace.answer_cache_hits,
        failed_calls=trace.failed_calls,
        recorded_hits=trace.recorded_hits,
    )


def _segment(segment: Segment, masks: Masks) -> dict[str, Any]:
    return {
        name: masks.name("segment", value)
        if isinstance(value, str) and name not in ("part", "scope", "changes")
        else value
        for name, value in fields_of(segment).items()
    }
