"""A forecast's spreadsheet becomes each month's multiples of today's users and context."""

import re
from datetime import date
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import NamedTuple

from kvsim.scenario.errors import InputError
from kvsim.studies.forecast.months import read_months
from kvsim.traces.tables.delimited import TOTALS, find_header, label, title
from kvsim.traces.tables.files import WORKBOOKS
from kvsim.traces.tables.numbers import BadCell, Numbers

MAX_MONTHS = 120
MAX_BYTES = 2**20

_MONTH = {"month", "months", "date", "period"}
_WORDS = {
    "users": {"users", "user", "dau", "mau", "customers", "traffic", "requests", "rps"},
    "context": {"context", "prompt", "input"},
}
_MOST = {"users": 10_000, "context": 100}
_SCALE = {"scale", "factor", "multiple", "multiplier", "x"}
_GROWTH = {"growth", "change", "mom", "increase"}
_OTHER_FIGURES = {"per", "new", "cumulative", "yoy", "annual", "max", "churn", "price", "cost"}
_TODAY = ("today", "now", "current", "baseline")
_SUFFIXES = {"k": 1e3, "m": 1e6}
_THOUSANDS = re.compile(r"\d{1,3}(\.\d{3})+")


class Step(NamedTuple):
    month: date
    users: float
    context: float


class Sheet(NamedTuple):
    steps: list[Step]
    notes: list[str]


class _Column(NamedTuple):
    title: str
    kind: str  # a level, a scale, or growth
    cells: list[str]
    places: list[str]


def read_forecast(path: Path) -> Sheet:
    header, rows = _rows(path)
    at = next(n for n, cell in enumerate(header) if _is_month(cell))
    today = [row for row in rows if row[1][at].lower() in _TODAY][:1]
    rows = [row for row in rows if row not in today]
    if not 0 < len(rows) <= MAX_MONTHS:
        raise InputError(f"has {len(rows):,} months; expected 1 to {MAX_MONTHS}", path)
    months = read_months([cells[at] for _, cells in rows], [place for place, _ in rows])
    rows = today + [row for _, row in sorted(zip(months, rows, strict=True))]
    months.sort()
    numbers, used, notes = Numbers(), {at}, []
    scales = dict.fromkeys(_WORDS, [1.0] * len(months))
    chosen = {name: n for name in _WORDS if (n := _position(name, header, path)) is not None}
    numbers.observe(cells[n].strip("%xkKmM ") for _, cells in rows for n in chosen.values())
    for name, n in chosen.items():
        cells, places = [cells[n] for _, cells in rows], [place for place, _ in rows]
        column = _Column(header[n], _kind(header[n]), cells, places)
        scales[name] = _scales(column, numbers, _MOST[name], bool(today))[len(today) :]
        notes.append(_meaning(column, "today" if today else f"{months[0]:%Y-%m}"))
        used.add(n)
    notes += [f"The forecast has no {x} column, so that stays." for x in _WORDS if x not in chosen]
    if others := [cell for n, cell in enumerate(header) if cell and n not in used]:
        notes.append(f"Columns that are not used: {', '.join(others[:20])}.")
    return Sheet(list(map(Step, months, scales["users"], scales["context"])), notes)


def _rows(path: Path) -> tuple[list[str], list[tuple[str, list[str]]]]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(WORKBOOKS):
            raise InputError("is a workbook; save its sheet as CSV", path)
        if len(data) > MAX_BYTES:
            raise InputError(f"is over {MAX_BYTES:,} bytes; is it the forecast?", path)
        lines = data.decode("utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None
    except UnicodeError:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8", path) from None
    table = find_header(iter(lines), _is_header)
    if table is None:
        example = "such as month,users,context_tokens, above one row for each month"
        raise InputError(f"has no header with a month and users or context, {example}", path)
    rows = [(f"{path}:{line}", cells) for line, cells in table.rows(str(path))]
    return table.header, [row for row in rows if label(row[1]) not in TOTALS]


def _words(cell: str) -> set[str]:
    cell = re.sub("(?i)rate[ _]scale", "users scale", cell)  # the scenario's own key
    return set(title(re.sub("(?<=[a-z])(?=[A-Z][a-z]{2})", " ", cell)).split("_"))


def _quantity(cell: str) -> str | None:
    words = _words(re.sub(r"(?i)per[ _](month|day|request|s|sec|second)\b", "", cell))
    names = [name for name in ("context", "users") if words & _WORDS[name]]
    return names[0] if names and not words & _OTHER_FIGURES else None


def _is_month(cell: str) -> bool:
    words = _words(cell)
    return bool(words & _MONTH) and len(words) < 4 and not _quantity(cell)


def _is_header(cells: list[str]) -> bool:
    return len(cells) < 1000 and any(map(_is_month, cells)) and any(map(_quantity, cells))


def _kind(cell: str) -> str:
    words = _words(cell)
    if words & _GROWTH:
        return "growth"
    return "scale" if words & _SCALE else "level"


def _position(name: str, header: list[str], path: Path) -> int | None:
    """A sheet often has a level and the growth that it was worked out from."""
    for kind in ("scale", "level", "growth"):
        found = [
            n for n, cell in enumerate(header) if (_quantity(cell), _kind(cell)) == (name, kind)
        ]
        if len(found) > 1:
            titles = " and ".join(f"'{header[n]}'" for n in found[:2])
            raise InputError(f"{titles} could both be the {name}; keep one", path)
        if found:
            return found[0]
    return None


def _scales(column: _Column, numbers: Numbers, most: float, has_today: bool) -> list[float]:
    cells = column.cells
    if column.kind == "level" and all(map(_THOUSANDS.fullmatch, cells)):
        cells = [cell.replace(".", "") for cell in cells]  # their ratios are the same either way
    values = []
    for row, cell in enumerate(cells):
        try:
            is_base = row == 0 and column.kind != "level" and (has_today or cell in ("", "-"))
            values.append(1.0 if is_base else _value(cell, column, numbers))
        except BadCell as error:
            raise InputError(f"'{column.title}' {error}", column.places[row]) from None
    if column.kind == "growth":
        values = list(accumulate(values, mul))
    elif column.kind == "level":
        if not has_today and 1 < values[0] < 2:
            advice = "put 'scale' in its title, or add a row for the month 'today'"
            raise InputError(f"'{column.title}' may be a multiple; {advice}", column.places[0])
        values = [value / (values[0] or 1) for value in values]
    for value, place in zip(values, column.places, strict=True):
        if not 0.01 <= value <= most:
            cause = f"comes to {value:g} times today's; expected 0.01 to {most:,}"
            raise InputError(f"'{column.title}' {cause}", place)
    return [float(f"{value:.6g}") for value in values]


def _value(cell: str, column: _Column, numbers: Numbers) -> float:
    """Growth becomes the factor of its month."""
    percent = cell.endswith("%") or bool(re.search("%|percent|pct", column.title.lower()))
    cell = cell.lower().replace("\u2212", "-").rstrip("%x\xd7 \xa0")
    if column.kind == "level":
        if percent:
            raise BadCell("is a percentage; put 'growth' or 'scale' in its title")
        if cell[-1:] in _SUFFIXES:
            return numbers.number(cell[:-1].strip()) * _SUFFIXES[cell[-1]]
        return numbers.number(cell, whole=True)
    if column.kind == "scale":
        return numbers.number(cell) / (100 if percent else 1)
    amount = numbers.number(cell.removeprefix("-"))
    if amount and not percent:
        raise BadCell("has no % sign, so it may be a share or a percentage; write it as 10%")
    return 1 + (-amount if cell.startswith("-") else amount) / 100


def _meaning(column: _Column, first: str) -> str:
    meanings = {
        "level": f"The scenario's traffic is that of '{column.title}' {column.cells[0]} ({first}).",
        "scale": f"'{column.title}' multiplies the scenario's traffic.",
        "growth": f"'{column.title}' compounds month on month, from the scenario's traffic.",
    }
    return meanings[column.kind]
