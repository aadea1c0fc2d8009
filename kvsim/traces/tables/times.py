"""A table's arrival times: dates, numbers in a known unit, or draws at a stated rate."""

import re
from collections.abc import Callable
from typing import TypeVar

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.units import from_s
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.tables.dates import Dates
from kvsim.traces.tables.files import Batch
from kvsim.traces.tables.numbers import BadCell, UnclearCell, is_number
from kvsim.traces.tables.outcomes import BLANK

_UNIX_S = (10**9, 3 * 10**9)  # the years 2001 to 2065
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?[eE]\+(09|1\d)")
_T = TypeVar("_T")


class Unsettled(Exception):
    """A later row may settle the cell; if none does, this is the error."""

    def __init__(self, error: InputError) -> None:
        self.error = error


def parse(batch: Batch, field: str, read: Callable[[str], _T]) -> list[_T]:
    values: list[_T] = []
    try:
        for cell in batch.cells[field]:
            values.append(read(cell))
    except BadCell as cause:
        error = batch.error(len(values), field, str(cause))
        raise (Unsettled(error) if isinstance(cause, UnclearCell) else error) from None
    return values


class Times:
    def __init__(self, intake: Intake, unit: str | None) -> None:
        """`unit` is the format's own, for times and durations."""
        self.notes: dict[str, None] = {}
        self._workload = intake.workload
        self._unit = unit
        self._dates = Dates(intake.workload.date_order)
        self._random = stream(intake.seed, "table arrivals")
        self._drawn_s = 0.0

    def observe(self, batch: Batch) -> None:
        cells = batch.cells
        if "date" in cells:
            days = cells.pop("date")
            if "time" not in cells and self._workload.rate_per_s is None:
                batch.columns = {"time": batch.columns["date"], **batch.columns}
                cells["time"] = days
            else:
                for field in cells.keys() & {"time", "end"}:
                    pairs = zip(days, cells[field], strict=True)
                    cells[field] = [f"{d} {t}" if ":" in t[1:3] else t for d, t in pairs]
        for field in cells.keys() & {"time", "end", "duration", "ttft"}:
            if _holds_numbers(cells[field]):
                batch.file.numbers.observe(cells[field])
            else:
                self._dates.observe(cells[field])

    def starts_and_ends(self, batch: Batch) -> tuple[list[int], list[int]]:
        """An end that is not known is -1. Call it last, since it draws times."""
        cells, rate = batch.cells, self._workload.rate_per_s
        unknown = [-1] * len(batch.lines)
        if "time" not in cells and "end" not in cells:
            return self._draw(batch), unknown
        if rate is not None:
            key = f"workload.columns.{'time' if 'time' in cells else 'end'}"
            cause = f"is for a table without times; to ignore them, set {key} to none"
            raise InputError(cause, key="workload.rate_per_s")
        if "time" not in cells:
            ends = self._instants(batch, "end", optional=False)
            durations = self._durations(batch, optional=False)
            if durations is None:
                self.notes["Only end times are known; they stand for the arrivals."] = None
                return ends, unknown
            return [end - each for end, each in zip(ends, durations, strict=True)], ends
        starts = self._instants(batch, "time", optional=False)
        if "end" in cells:
            return starts, self._instants(batch, "end", optional=True)
        pairs = zip(starts, self._durations(batch, optional=True) or unknown, strict=True)
        return starts, [start + each if each >= 0 else -1 for start, each in pairs]

    def _draw(self, batch: Batch) -> list[int]:
        rate = self._workload.rate_per_s
        if rate is None:
            cause = "has no column of times; name one in workload.columns.time,"
            raise InputError(f"{cause} or set workload.rate_per_s", batch.file.name)
        note = f"The table has no times: its rows arrive in order, as a Poisson stream of {rate:g}"
        self.notes[f"{note} a second (workload.rate_per_s)."] = None
        starts = []
        for _ in batch.lines:
            starts.append(from_s(self._drawn_s))
            self._drawn_s += self._random.expovariate(rate)
        return starts

    def _instants(self, batch: Batch, field: str, optional: bool) -> list[int]:
        read: Callable[[str], int] = self._dates.ps
        if _holds_numbers(batch.cells[field]):
            if all(map(_ROUNDED.fullmatch, batch.cells[field])):
                cause = "was rounded by a spreadsheet, as in 1.7E+12; save it with all its digits"
                raise batch.error(0, field, cause)
            unit = self._workload.time_unit or batch.columns[field].unit or self._unit
            read = _scaled(batch, unit) if unit else self._unix(batch)
        return parse(batch, field, or_unknown(read) if optional else read)

    def _unix(self, batch: Batch) -> Callable[[str], int]:
        """A Unix time of this age fits only one unit."""
        number, (low, high) = batch.file.numbers.number, _UNIX_S
        ranges = [(u, ps, low * 10**12 // ps, high * 10**12 // ps) for u, ps in PS_PER_UNIT.items()]
        notes = {
            u: f"Times are taken as Unix time in {u} (workload.time_unit)." for u in PS_PER_UNIT
        }

        def read(cell: str) -> int:
            value = number(cell)
            for unit, unit_ps, least, most in ranges:
                if least <= value < most:
                    self.notes[notes[unit]] = None
                    return to_ps(value, unit_ps)
            raise BadCell("is a number with no unit; set workload.time_unit to s, ms, us or ns")

        return read

    def first_tokens(self, batch: Batch) -> list[int]:
        """How long each took; -1 where that is not known."""
        return self._durations(batch, optional=True, field="ttft") or [-1] * len(batch.lines)

    def _durations(self, batch: Batch, optional: bool, field: str = "duration") -> list[int] | None:
        if field not in batch.cells:
            return None
        column = batch.columns[field]
        unit = self._workload.duration_unit or column.unit or self._unit
        if field == "ttft":  # often in ms, beside a duration in s
            unit = column.unit or unit
        if unit is None:
            advice = "set workload.duration_unit to s, ms, us or ns"
            if column.stated or not optional:
                raise batch.error(0, field, f"has no unit; {advice}")
            self.notes[f"The column '{column.title}' has no unit and is not used; {advice}."] = None
            return None
        read = _scaled(batch, unit)
        return parse(batch, field, or_unknown(read) if optional else read)


def _holds_numbers(cells: list[str]) -> bool:
    return is_number(next((cell for cell in cells if cell.lower() not in BLANK), ""))


def _scaled(batch: Batch, unit: str) -> Callable[[str], int]:
    number, unit_ps = batch.file.numbers.number, PS_PER_UNIT[unit]
    return lambda cell: to_ps(number(cell), unit_ps)


def or_unknown(read: Callable[[str], int]) -> Callable[[str], int]:
    return lambda cell: -1 if cell.lower() in BLANK else read(cell)
