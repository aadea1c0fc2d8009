"""CSV, JSON and Parquet tables, as batches of the text of the columns that are wanted."""

import json
import re
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from operator import itemgetter
from typing import Any

import msgspec

from kvsim.scenario.errors import InputError
from kvsim.scenario.tables import Columns
from kvsim.traces.formats import FORMATS
from kvsim.traces.sources import MAX_LINE_BYTES, Source, unpacking
from kvsim.traces.tables.columns import Column, check_columns, find_columns
from kvsim.traces.tables.delimited import MAX_TITLE_LINES, TOTALS, find_header, label
from kvsim.traces.tables.numbers import Numbers

BATCH_ROWS = 20_000
MAX_DEPTH = 6
MAX_KEYS = 10_000
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BATCH_BYTES = 2**25
_NAMES = ("session", "user", "tenant", "task", "model")


class Batch:
    """Some rows of a file. `cells[field][i]` is on line `lines[i]`, or in that row."""

    def __init__(
        self,
        file: "TableFile",
        columns: dict[str, Column],
        cells: dict[str, list[str]],
        lines: list[int],
    ) -> None:
        self.file = file
        self.columns = columns
        self.cells = cells
        self.lines = lines

    def keep(self, wanted: list[bool]) -> int:
        """Returns how many rows it dropped."""
        rows = [row for row, each in enumerate(wanted) if each]
        if len(rows) < len(wanted):
            self.lines = [self.lines[row] for row in rows]
            self.cells = {name: [each[row] for row in rows] for name, each in self.cells.items()}
        return len(wanted) - len(rows)

    def error(self, row: int, field: str, cause: str) -> InputError:
        where = self.file.place.format(self.lines[row])
        return InputError(f"'{self.columns[field].title}' {cause}", self.file.name + where)


class TableFile:
    def __init__(self, source: Source, stated: Columns) -> None:
        self.name = source.name
        self.place = ":{}"
        self.numbers = Numbers()
        self.totals = 0  # rows of totals, which are left out
        self._source = source
        self._stated = stated

    def batches(self) -> Iterator[Batch]:
        head = self._source.head
        if head.startswith(b"PAR1"):
            return self._parquet()
        if head.startswith(WORKBOOKS):
            raise InputError("is a workbook; save its sheet as CSV", self.name)
        return self._json() if re.match(rb"\s*(\[\s*)?\{", head) else self._delimited()

    def _delimited(self) -> Iterator[Batch]:
        lines = iter(partial(self._source.text().readline, MAX_LINE_BYTES), "")
        table = find_header(lines, self._is_header)
        if table is None:
            cause = f"is no known trace, and its first {MAX_TITLE_LINES} lines have no header with"
            advice = "name them in workload.columns.input and workload.columns.output"
            advice += f", or set workload.format ({', '.join(FORMATS)})"
            raise InputError(f"{cause} columns of input and output tokens; {advice}", self.name)
        columns = self._columns(table.header)
        pick = itemgetter(*(column.position for column in columns.values()))
        named = [columns[field].position for field in _NAMES if field in columns]
        rows: list[tuple[str, ...]] = []
        numbers: list[int] = []
        for line, cells in table.rows(self.name):
            word = label(cells)
            # A task may be called "sum".
            if word in TOTALS and ("total" in word or all(cells[n].lower() != word for n in named)):
                self.totals += 1
                continue
            rows.append(pick(cells))
            numbers.append(line)
            if len(rows) == BATCH_ROWS:
                yield Batch(self, columns, _transposed(columns, rows), numbers)
                rows, numbers = [], []
        if rows:
            yield Batch(self, columns, _transposed(columns, rows), numbers)

    def _is_header(self, cells: list[str]) -> bool:
        found = find_columns(cells, self._stated) if 2 <= len(cells) <= MAX_KEYS else {}
        return len(found) >= 2 and ("input" in found or "output" in found)

    def _json(self) -> Iterator[Batch]:
        """A key that first appears late, such as `error`, counts from there on."""
        keys: dict[str, None] = {}
        rows: list[dict[str, Any]] = []
        lines: list[int] = []
        size = 0
        for line, length, record in self._records():
            if len(rows) == BATCH_ROWS or size > _BATCH_BYTES:
                yield self._keyed(list(keys), rows, lines)
                rows, lines, size = [], [], 0
            rows.append(_flatten(record, "", {}))
            lines.append(line)
            size += length
            if not rows[-1].keys() <= keys.keys():
                keys.update(dict.fromkeys(rows[-1]))
                if len(keys) > MAX_KEYS:
                    raise InputError(f"has over {MAX_KEYS:,} different keys", self.name)
        if rows:
            yield self._keyed(list(keys), rows, lines)

    def _records(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """The line, size and value of each."""
        source, where = self._source, self.name
        try:
            if source.head.lstrip().startswith(b"["):
                self.place = ", item {}"
                items = msgspec.json.decode(source.stream.read(), type=list[msgspec.Raw])
                texts: Iterator[bytes] = map(bytes, items)
            else:
                texts = iter(source.line, b"")
            for line, text in enumerate(texts, 1):
                if not text.isspace():
                    where = self.name + self.place.format(line)
                    record = json.loads(text)  # unlike msgspec, it takes the NaN that Python writes
                    if not isinstance(record, dict):
                        raise ValueError("found another type")
                    yield line, len(text), record
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(f"expected a JSON object for each request ({error})", where) from None

    def _keyed(self, header: list[str], rows: list[dict[str, Any]], lines: list[int]) -> Batch:
        """Rows may spell a key in different letter cases."""
        spellings: dict[str, list[str]] = {}
        for key in header:
            spellings.setdefault(key.lower(), []).append(key)
        groups = list(spellings.values())
        columns = self._columns([keys[0] for keys in groups])
        cells = {}
        for field, column in columns.items():
            first, *others = groups[column.position]
            cells[field] = [_text(row.get(first)) for row in rows]
            for key in others:
                pairs = zip(cells[field], rows, strict=True)
                cells[field] = [cell or _text(row.get(key)) for cell, row in pairs]
        return Batch(self, columns, cells, lines)

    def _parquet(self) -> Iterator[Batch]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        source, self.place = self._source, ", row {}"
        plain = source.path is not None and source.path.suffix.lower() in (".parquet", ".pq")
        with unpacking(self.name):
            file = pq.ParquetFile(source.path if plain else BytesIO(source.stream.read()))

        def flat(table: Any) -> Any:
            for _ in range(MAX_DEPTH):
                table = table.flatten()
            return table

        header = flat(file.schema_arrow.empty_table()).column_names
        columns = self._columns(header)
        names = {field: header[column.position] for field, column in columns.items()}
        first = 1
        with file, unpacking(self.name):
            for batch in file.iter_batches(BATCH_ROWS, columns=list(dict.fromkeys(names.values()))):
                table, cells = flat(pa.Table.from_batches([batch])), {}
                for field, name in names.items():
                    values = table[name]
                    if pa.types.is_duration(values.type):
                        columns[field] = columns[field]._replace(unit=values.type.unit)
                        values = values.cast(pa.int64())
                    elif pa.types.is_timestamp(values.type):
                        values = values.cast(pa.string())
                    cells[field] = [_text(each) for each in values.to_pylist()]
                yield Batch(self, columns, cells, list(range(first, first + len(table))))
                first += len(table)

    def _columns(self, header: list[str]) -> dict[str, Column]:
        columns = find_columns(header, self._stated)
        check_columns(header, self._stated, columns, self.name)
        return columns


def _transposed(columns: dict[str, Column], rows: list[tuple[str, ...]]) -> dict[str, list[str]]:
    return {field: [row[n] for row in rows] for n, field in enumerate(columns)}


def _flatten(record: dict[str, Any], prefix: str, flat: dict[str, Any]) -> dict[str, Any]:
    """Under dotted keys. An object also keeps its own key, since `error` may be one."""
    for key, value in record.items():
        flat[prefix + key] = value
        if isinstance(value, dict) and prefix.count(".") < MAX_DEPTH:
            _flatten(value, f"{prefix}{key}.", flat)
            if key.lower() != "error":
                del flat[prefix + key]
    return flat


def _text(value: object) -> str:
    """As a CSV file would have it. No float may look like a number with a thousands mark."""
    if isinstance(value, float):
        if value != value:
            return ""
        return str(int(value)) if value.is_integer() else f"{value!r}{'e0' * (1 < value < 1000)}"
    return "" if value is None else str(value).strip()
