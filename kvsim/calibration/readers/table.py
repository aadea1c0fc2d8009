"""A CSV file of benchmark results, held whole, with its columns under our names."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from kvsim.calibration.readers.records import PER_S
from kvsim.scenario.errors import InputError
from kvsim.traces.tables.delimited import TOTALS, find_header, label, title
from kvsim.traces.tables.numbers import BadCell, Numbers

Names = Mapping[str, tuple[str, ...]]
"""Our name for a column -> the names that files use, best first. Ours ends in `_s` for a time."""

RUN_COLUMNS = ("run", "experiment", "config", "workload", "routing", "replicas", "qps", "split")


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
        self._numbers = Numbers()
        for column in self.columns.values():
            self._numbers.observe(row.cells[column.position] for row in rows)

    def require(self, *needed: str) -> None:
        for name in needed:
            if name not in self.columns:
                unit = " (or in _ms or _us)" if name.endswith("_s") else ""
                wanted = self.names[name][0] + ("_s" if unit else "")
                raise InputError(f"needs a column '{wanted}'{unit}", self.path)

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

    def number(self, row: Row, name: str) -> float:
        """In seconds, for a time."""
        return self._read(row, name, self._numbers.number) / self.columns[name].per_s

    def count(self, row: Row, name: str) -> int:
        return int(self._read(row, name, self._numbers.count))

    def count_or_none(self, row: Row, name: str) -> int | None:
        return self.count(row, name) if self.text(row, name) else None

    def _read(self, row: Row, name: str, read: Callable[[str], float]) -> float:
        try:
            return read(self.text(row, name))
        except BadCell as cause:
            raise InputError(f"'{self.columns[name].title}' {cause}", row.where) from None


def find_table(text: str, path: Path, names: Names, marks: tuple[str, ...]) -> Table | None:
    """The header is the first line that has two of the columns `marks`."""

    def is_header(cells: list[str]) -> bool:
        return len(_columns([*map(title, cells)], names).keys() & set(marks)) >= 2

    found = find_header(StringIO(text), is_header)
    if found is None:
        return None
    rows = _without_totals([Row(cells, f"{path}:{line}") for line, cells in found.rows(str(path))])
    if not rows:
        raise InputError("has a header but no rows", path)
    return Table(path, [*map(title, found.header)], rows, names)


def _without_totals(rows: list[Row]) -> list[Row]:
    """A label that many rows have is the name of a run."""
    uses = Counter(label(row.cells) for row in rows)
    totals = {each for each in TOTALS if uses[each] == 1}
    return [row for row in rows if label(row.cells) not in totals]


def _columns(header: list[str], names: Names) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for name, titles in names.items():
        units = {f"_{u}": n for u, n in PER_S.items()} if name.endswith("_s") else {"": 1}
        for whole, per_s in ((each + unit, n) for each in titles for unit, n in units.items()):
            if whole in header:
                found.setdefault(name, Column(whole, header.index(whole), per_s))
    return found
