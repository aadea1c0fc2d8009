"""One converted file, read and checked."""

from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS, PS_PER_NS
from kvsim.traces import stored
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.sources import Source
from kvsim.traces.trace import Request
from kvsim.traces.tree import Forks

MAX_ROWS = 50_000_000
_SIGNED = ("priority",)


class Restored:
    """`trees` has the forks by the name of their field in a Trace."""

    def __init__(self, source: Source) -> None:
        self.name = source.name
        try:
            file = pq.ParquetFile(
                pa.BufferReader(source.stream.read()), page_checksum_verification=True
            )
            self.header = self._header(file)
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"has over {MAX_ROWS:,} requests", self.name)
            table = file.read(file.schema_arrow.names[1:], use_threads=False)
            self._columns = dict(zip(table.column_names, table.columns, strict=True))
            self.segments = [self._segment(each) for each in self.header.segments]
            self._read_rows()
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise self._damaged(str(error).partition("\n")[0]) from None
        if self._columns:
            raise self._newer(f"it has the column '{next(iter(self._columns))}'")

    def _header(self, file: Any) -> stored.Header:
        metadata = file.schema_arrow.metadata or {}
        if b"kvsim.version" not in metadata:
            raise InputError("was not written by `kvsim trace convert`", self.name)
        version = int(metadata[b"kvsim.version"])
        if version > stored.VERSION:
            raise self._newer(f"its layout is version {version}, and this reads {stored.VERSION}")
        header = metadata[b"kvsim.header"]
        if int(metadata[b"kvsim.crc32"]) != stored.checksum(header, file.schema_arrow.names):
            raise self._damaged("its header or its list of columns has changed")
        return msgspec.json.decode(header, type=stored.Header)

    def _segment(self, fields: dict[str, Any]) -> Segment:
        segment = Segment("", "")
        for name, value in fields.items():
            if name not in stored.fields_of(segment):
                raise self._newer(f"its segments have the field '{name}'")
            setattr(segment, name, value)
        return segment

    def _read_rows(self) -> None:
        inputs = self._numbers("input_tokens", 1, MAX_TOKENS)
        outputs = self._numbers("output_tokens", 1, MAX_TOKENS)
        arrivals = self._times("arrival_ps", 0)
        if not arrivals or arrivals != sorted(arrivals):
            raise self._damaged("its rows are missing or out of time order")
        rows = self._numbers("index", 0).tolist(), arrivals, inputs.tolist(), outputs.tolist()
        self.requests = list(map(Request, *rows))
        for name, default in stored.number_fields().items():
            self._set_field(name, default)
        self.trees = {
            field: self._tree(prefix, inputs + outputs)
            for field, prefix in stored.TREES.items()
            if not prefix or f"{prefix}parent" in self._columns
        }
        if "known_mark" in self._columns:
            self._set_marks()
        if stored.BREAKPOINTS[0] in self._columns:
            counts, *parts = self._pairs(*stored.BREAKPOINTS)
            points = zip(*parts, strict=True)
            for request, count in zip(self.requests, counts.tolist(), strict=True):
                request.breakpoints = tuple(islice(points, count))

    def _set_field(self, name: str, default: int) -> None:
        names = self.header.names[name] if name in stored.NAMES else None
        if names is not None and (names[:1] != [""] or len(set(names)) < len(names)):
            raise self._damaged(f"its list of {name} names is not valid")
        if name.endswith("_ps") and stored.time_columns(name)[0] in self._columns:
            values = self._times(name, min(default, 0))
        elif name in self._columns:
            least = -(2**63) if name in _SIGNED else min(default, 0)
            numbers = self._numbers(name, least, len(names) - 1 if names else 2**63 - 1)
            values = numbers.astype(type(default)).tolist()
        else:
            return
        for request, value in zip(self.requests, values, strict=True):
            setattr(request, name, value)

    def _tree(self, prefix: str, lengths: Any) -> Forks:
        parent = self._numbers(f"{prefix}parent", -1, np.arange(len(lengths)) - 1)
        least = np.where(parent < 0, 0, 1)
        most = least * np.minimum(lengths, lengths[parent])
        at = self._numbers(f"{prefix}shared_tokens", least, most)
        self._check(f"{prefix}parent", (parent < 0) | (at > at[parent]))
        forks = Forks()
        forks.parent, forks.at = parent.tolist(), at.tolist()
        return forks

    def _set_marks(self) -> None:
        counts, ends, segments = self._pairs("mark_ends", "mark_segments")
        known = self._numbers("known_mark", -1, np.cumsum(counts) - counts - 1).tolist()
        marks: list[Mark] = []
        for row, (request, count) in enumerate(zip(self.requests, counts.tolist(), strict=True)):
            mark = marks[known[row]] if known[row] >= 0 else None
            for number in range(len(marks), len(marks) + count):
                end, segment = ends[number], segments[number]
                if end < (mark.end if mark else 0) or not 0 <= segment < len(self.segments):
                    raise self._damaged(f"row {row + 1:,} has an impossible segment")
                marks.append(mark := Mark(mark, end, segment))
            request.last_mark = mark

    def _pairs(self, one: str, other: str) -> tuple[Any, list[int], list[int]]:
        """Two columns of lists: how long each row's are, and the values of all rows."""
        lists = [self._columns.pop(name).combine_chunks() for name in (one, other)]
        if any(each.type != pa.list_(pa.int64()) for each in lists):
            raise self._damaged(f"the columns '{one}' and '{other}' are not lists of numbers")
        counts, others = (np.diff(np.from_dlpack(each.offsets)) for each in lists)
        self._check(other, counts == others)
        first, second = (np.from_dlpack(each.flatten()).tolist() for each in lists)
        return counts, first, second

    def _times(self, field: str, least_ns: int) -> list[int]:
        whole, rest = stored.time_columns(field)
        times_ns = self._numbers(whole, least_ns).tolist()
        rests_ps = self._numbers(rest, 0, PS_PER_NS - 1).tolist()
        return [ns * PS_PER_NS + ps for ns, ps in zip(times_ns, rests_ps, strict=True)]

    def _numbers(self, name: str, least: Any, most: Any = 2**63 - 1) -> Any:
        column = self._columns.pop(name, None)
        if column is None or column.type != pa.int64() or column.null_count:
            raise self._damaged(f"the column '{name}' is missing, or not whole numbers")
        # `to_numpy` would import pandas, which takes longer than all the rest.
        values = np.from_dlpack(pa.concat_arrays(column.chunks))
        self._check(name, (values >= least) & (values <= most))
        return values

    def _check(self, name: str, valid: Any) -> None:
        if not valid.all():
            raise self._damaged(f"row {valid.argmin() + 1:,} has an impossible {name}")

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"is damaged ({cause}); copy or convert it again", self.name)

    def _newer(self, evidence: str) -> InputError:
        return InputError(f"needs a newer kvsim: {evidence}", self.name)
