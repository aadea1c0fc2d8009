"""A Grafana panel's CSV export: a column of times, and one for each series."""

import re
from collections.abc import Iterator

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.metrics.assemble import ASK
from kvsim.traces.metrics.names import MEANINGS
from kvsim.traces.metrics.types import Series
from kvsim.traces.tables.dates import Dates
from kvsim.traces.tables.delimited import TOTALS, find_header, label, title
from kvsim.traces.tables.numbers import BadCell, Numbers, is_number

_SERIES = re.compile(r"([\w:]*)\s*\{(.*)\}", re.DOTALL)
_LABEL = re.compile(r'(\w{1,200})\s*=\s*"((?:[^"\\]|\\.)*)"')
_NO_SAMPLE = frozenset(["", "null", "undefined", "nan", "n/a", "#n/a", "na", "-"])
_TIMES = ("time", "timestamp")
_UNIX_MS = 10**11


def read_export(lines: Iterator[str], name: str, date_order: str | None) -> list[Series]:
    table = find_header(lines, _is_header)
    if table is None:
        cause = "has no header with 'Time' and the full names and labels of series"
        raise InputError(f"{cause}; export them joined by time, with no legend. {ASK}", name)
    clock = [title(each) in _TIMES for each in table.header].index(True)
    columns = {n: each for n, each in enumerate(map(_series, table.header)) if each}
    rows = [row for row in table.rows(name) if label(row[1]) not in TOTALS]
    dates, numbers = Dates(date_order), Numbers()
    dates.observe(cells[clock] for _, cells in rows)
    for place, series in columns.items():
        is_whole = not series.name.endswith("seconds_sum")
        numbers.observe((cells[place] for _, cells in rows), is_whole)
    seen: dict[float, list[str]] = {}
    for line, cells in rows:
        column = "Time"
        try:
            time_s = _time_s(cells[clock], dates, numbers)
            if seen.setdefault(time_s, cells) != cells:
                raise BadCell("repeats an earlier row's; export with 'Formatted data' off")
            for place, series in columns.items():
                if (cell := cells[place]).lower() not in _NO_SAMPLE:
                    column = series.name
                    is_whole = not column.endswith("seconds_sum")
                    read = numbers.count if is_whole else numbers.number
                    series.points[time_s] = read(cell)
        except BadCell as cause:
            advice = "; export raw counters, with 'Formatted data' off" * (column != "Time")
            raise InputError(f"'{column}' {cause}{advice}", f"{name}:{line}") from None
    return list(columns.values())


def _is_header(cells: list[str]) -> bool:
    return any(title(each[:40]) in _TIMES for each in cells) and any(map(_series, cells))


def _series(cell: str) -> Series | None:
    if not (found := _SERIES.fullmatch(cell)):
        return None
    labels = {name.lower(): value for name, value in _LABEL.findall(found[2])}
    name = labels.pop("__name__", found[1]).lower()
    return Series(name, labels, {}) if name in MEANINGS else None


def _time_s(cell: str, dates: Dates, numbers: Numbers) -> float:
    if not is_number(cell):
        return dates.ps(cell) / PS_PER_S
    time = numbers.number(cell)
    if time < 10**9:
        raise BadCell("is neither a date nor a Unix time")
    return time / 1000 if time > _UNIX_MS else time
