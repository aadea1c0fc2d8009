"""The months of a spreadsheet, however they are spelled."""

import re
from datetime import date, datetime
from itertools import pairwise

from kvsim.scenario.errors import InputError

_SHORT_YEAR = re.compile(r"([^\W\d]{3,9})[\s'./-]+(\d\d)")  # Jan-27, as Excel shows a month
_NUMBERS = re.compile(r"(\d{4})(?:[-./ ]|\s?M|)(\d\d?)|(\d\d?)[-./ ](\d{4})")
_NOT_A_MONTH = "expected a month with its year, such as 2027-03 or Mar 2027"


def read_months(cells: list[str], places: list[str]) -> list[date]:
    """First days. Of the two readings of 01/02/2027, one gives months that follow each other."""
    errors, readings = [], []
    for day_first in (False, True):
        months = [_month(cell, day_first) for cell in cells]
        if None in months:
            errors.append(InputError(_NOT_A_MONTH, places[months.index(None)]))
            continue
        known = [each for each in months if each]
        if error := _break_in(known, places):
            errors.append(error)
        elif known not in readings:
            readings.append(known)
    if len(readings) > 1:
        raise InputError("does not show which is the day; write it as 2027-03", places[0])
    if not readings:
        raise errors[0]
    return readings[0]


def following(month: date) -> date:
    return date(month.year + month.month // 12, month.month % 12 + 1, 1)


def _break_in(months: list[date], places: list[str]) -> InputError | None:
    ordered = sorted(zip(months, range(len(months)), strict=True))
    for (earlier, _), (later, row) in pairwise(ordered):
        if later != following(earlier):
            flaw = f"{later:%Y-%m} is given twice"
            flaw = flaw if later == earlier else f"{following(earlier):%Y-%m} is missing"
            return InputError(f"{flaw}; expected one row for each month", places[row])
    return None


def _month(cell: str, day_first: bool) -> date | None:
    from dateutil.parser import parse

    if short := _SHORT_YEAR.fullmatch(cell):
        cell = f"{short[1]} 20{short[2]}"
    elif numbers := _NUMBERS.fullmatch(cell):
        cell = f"{numbers[1] or numbers[4]}-{numbers[2] or numbers[3]}-01"
    if len(cell) > 80:
        return None
    day_first = day_first and not cell[:4].isdecimal()
    try:
        found = {
            parse(cell, default=default, dayfirst=day_first, ignoretz=True).date().replace(day=1)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 1))
        }
    except (ValueError, OverflowError):
        return None
    month = found.pop()
    return month if not found and 1990 < month.year < 2200 else None  # else a part was filled in
