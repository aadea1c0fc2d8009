"""A CSV file as people save it: any common separator, a title above the header, decimal commas."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from io import StringIO
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from kvsim.calibration.readers.records import PER_S
from kvsim.scenario.errors import InputError

Names = Mapping[str, tuple[str, ...]]
"""Our name for a column -> the names that files use, best first. Ours ends in `_s` for a time."""

RUN_COLUMNS = ("run", "experiment", "config", "workload", "routing", "replicas", "qps", "split")
_MAX_TITLE_LINES = 30
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}


class Column(NamedTuple):
    title: str
    position: int
    per_s: float = 1


class Row(NamedTuple):
    cells: list[str]
    where: str


class Table:
    def __init__(self, path: Path, header: list[str], rows: list[Row], names: Names) -> None:
        self.path = path
        self.header = header
        self.rows = rows
        self.names = names
        self.columns = _columns(header, names)
        for column in self.columns.values():
            if header.count(column.title) > 1:
                raise InputError(f"has more than one column '{column.title}'", path)
        self._decimal_marks = {
            mark
            for row in rows
            for column in self.columns.values()
            if (mark := _decimal_mark(row.cells[column.position]))
        }

    def require(self, *needed: str) -> None:
        for name in needed:
            if name not in self.columns:
                unit = " (or in _ms or _us)" if name.endswith("_s") else ""
                title = self.names[name][0] + ("_s" if unit else "")
                raise InputError(f"needs a column '{title}'{unit}", self.path)

    def runs(self, name: str, *more: str) -> Iterator[tuple[str, list[Row]]]:
        """The rows, split by the columns that name a run and by `more`."""
        keys = [
            Column(each, self.header.index(each)) for each in RUN_COLUMNS if each in self.header
        ]
        keys += [self.columns[each] for each in more if each in self.columns]
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            groups.setdefault(tuple(row.cells[key.position] for key in keys), []).append(row)
        for values, rows in groups.items():
            named = {key.title: value for key, value in zip(keys, values, strict=True) if value}
            first = named.pop("run", name)
            yield " ".join([first, *(f"{key}={value}" for key, value in named.items())]), rows

    def text(self, row: Row, name: str) -> str:
        return row.cells[self.columns[name].position] if name in self.columns else ""

    def number(self, row: Row, name: str, whole: bool = False) -> float:
        """In seconds, for a time."""
        column, cell = self.columns[name], _SPACES.sub("", self.text(row, name))
        if not _NUMBER.fullmatch(cell):  # not quoted, as it might be a prompt
            cause = "is not a number" if cell else "is empty"
            raise InputError(f"'{column.title}' {cause}", row.where)
        try:
            value = float(self._plain(cell, not whole))
        except ValueError:
            cause = f"'{column.title}' is {cell[:40]}, and it is unclear which mark is the decimal"
            raise InputError(f"{cause}; save without thousands separators", row.where) from None
        if not isfinite(value) or value < 0:
            raise InputError(f"'{column.title}' is {value:g}; expected 0 or more", row.where)
        return value / column.per_s

    def count(self, row: Row, name: str) -> int:
        value = self.number(row, name, whole=True)
        if not value.is_integer() or value > 1e18:
            cause = f"'{self.columns[name].title}' is {value:g}; expected a whole number"
            raise InputError(cause, row.where)
        return int(value)

    def count_or_none(self, row: Row, name: str) -> int | None:
        return self.count(row, name) if self.text(row, name) else None

    def _plain(self, cell: str, may_be_fraction: bool) -> str:
        """With a decimal point and no grouping. Other cells settle what 1,234 means."""
        mark = _decimal_mark(cell)
        if mark is None:
            if len(self._decimal_marks) == 1:
                (mark,) = self._decimal_marks
            elif "," in cell and may_be_fraction:
                raise ValueError
        if mark == ",":
            cell = cell.translate(str.maketrans(",.", ".,"))
        whole = cell.partition(".")[0]
        if "," in whole and not _GROUPED[","].fullmatch(whole):
            raise ValueError
        return cell.replace(",", "", whole.count(","))


def find_table(text: str, path: Path, names: Names, marks: tuple[str, ...]) -> Table | None:
    """The header is the first line that has two of the columns `marks`, under any separator."""
    csv.field_size_limit(2**30)  # a column can hold whole prompts
    for skipped, line in enumerate(islice(StringIO(text[: 2**20]), _MAX_TITLE_LINES)):
        for separator in ",;\t|":
            header = [_title(each) for each in next(csv.reader([line], delimiter=separator), [])]
            if len(_columns(header, names).keys() & set(marks)) >= 2:
                rows = _without_totals(list(_rows(text, path, separator, skipped + 1, header)))
                if not rows:
                    raise InputError("has a header but no rows", path)
                return Table(path, header, rows, names)
    return None


def _rows(text: str, path: Path, separator: str, skipped: int, header: list[str]) -> Iterator[Row]:
    lines = islice(StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width = max(n for n, title in enumerate(header, 1) if title)
    try:
        for raw in reader:
            cells, where = [each.strip() for each in raw], f"{path}:{skipped + reader.line_num}"
            # Files that were joined repeat their header.
            if not any(cells) or (
                _title(cells[0]) == header[0] and [*map(_title, cells)] == header
            ):
                continue
            if len(cells) < width or any(cells[len(header) :]):
                raise InputError(f"has {len(cells)} cells, but the header has {width}", where)
            yield Row(cells, where)
    except csv.Error as error:
        cause = f"the CSV is cut short or wrongly quoted ({error})"
        raise InputError(cause, f"{path}:{skipped + reader.line_num}") from None


def _without_totals(rows: list[Row]) -> list[Row]:
    """A label that many rows have is the name of a run."""
    labels = [next(filter(None, row.cells)).lower().rstrip(":") for row in rows]
    uses = Counter(labels)
    totals = {label for label in _TOTALS if uses[label] == 1}
    return [row for row, label in zip(rows, labels, strict=True) if label not in totals]


def _title(cell: str) -> str:
    """'TTFT (ms)' is 'ttft_ms'."""
    return re.sub(r"[\W_]+", "_", cell.lower().replace("µ", "u")).strip("_")


def _columns(header: list[str], names: Names) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for name, titles in names.items():
        units = {f"_{u}": n for u, n in PER_S.items()} if name.endswith("_s") else {"": 1}
        for title, per_s in ((each + unit, n) for each in titles for unit, n in units.items()):
            if title in header:
                found.setdefault(name, Column(title, header.index(title), per_s))
    return found


def _decimal_mark(cell: str) -> str | None:
    """The mark that this cell alone shows to be the decimal one."""
    if ("." not in cell and "," not in cell) or not _NUMBER.fullmatch(
        cell := _SPACES.sub("", cell)
    ):
        return None
    mark = "." if cell.rfind(".") > cell.rfind(",") else ","
    return None if _GROUPED[mark].fullmatch(cell) else mark
