"""Dates in any common spelling. Other rows settle what 01/02/2024 means."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from kvsim.scenario.units import PS_PER_S
from kvsim.traces.tables.numbers import BadCell, UnclearCell

_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MAX_CHARS = 80
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d\d")
_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?![\d:])")
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[-+]\d)")
_LOG_COLON = re.compile(r"(?<=/\d{4}):")  # 16/Nov/2023:18:17:03, as web servers write
_NOT_A_DATE = "is not a date with a year, a day and a time, nor a number"


class Dates:
    """The dates of one trace. Those without a zone are taken as UTC."""

    def __init__(self, order: str | None) -> None:
        self._stated = order is not None
        self._day_first = None if order is None else order == "day-first"
        self._zone: str | None = None

    def observe(self, cells: Iterable[str]) -> None:
        if self._day_first is not None:
            return
        for cell in cells:
            if cell[4:5] != "-" and (found := _DAY_AND_MONTH.search(cell[:_MAX_CHARS])):
                first, second = int(found[1]), int(found[3])
                if max(first, second) > 12:
                    self._day_first = first > 12
                    return

    def ps(self, cell: str) -> int:
        """Since 1970."""
        try:
            if _ISO.fullmatch(cell):
                moment = datetime.fromisoformat(cell)
                time_ps, zone = since_epoch_ps(moment), "UTC" if moment.tzinfo else ""
            else:
                time_ps, zone = self._spelt(cell)
        except (ValueError, OverflowError):
            raise BadCell(_NOT_A_DATE if cell else "is empty") from None
        if zone != self._zone:
            if self._zone is not None:
                cause = "has another time zone than the rows before, and one of them has no offset"
                raise BadCell(f"{cause}; give every date an offset, such as +01:00")
            self._zone = zone
        return time_ps

    def _spelt(self, cell: str) -> tuple[int, str]:
        """The minutes are taken out first, so that the slow parser sees each hour once."""
        clock = _MINUTES.search(cell) if len(cell) <= _MAX_CHARS else None
        if clock is None:
            raise ValueError
        day_first = False
        if found := _DAY_AND_MONTH.search(cell):
            day_first = bool(self._day_first)
            if self._day_first is None and int(found[1]) != int(found[3]):
                cause = f"starts {found[1]}{found[2]}{found[3]}, and no row shows which is the day"
                raise UnclearCell(f"{cause}; set workload.date_order to day-first or month-first")
            if int(found[3 if day_first else 1]) > 12:
                basis = "workload.date_order" if self._stated else "other rows"
                raise BadCell(f"has day and month in another order than {basis}")
        hour_ps, zone = _hour(f"{cell[: clock.start()]}:00:00{cell[clock.end() :]}", day_first)
        minutes, seconds, fraction = clock.groups("0")
        nanoseconds = int(fraction[:9].ljust(9, "0"))
        return hour_ps + (60 * int(minutes) + int(seconds)) * PS_PER_S + 1000 * nanoseconds, zone


@lru_cache(maxsize=2**14)
def _hour(text: str, day_first: bool) -> tuple[int, str]:
    """Also the zone: "UTC" if its offset is known, else its name."""
    from dateutil.parser import parse

    zones = []

    def offset_of(name: str | None, offset: int | None) -> int | None:
        zones.append("UTC" if offset is not None else name or "")
        return offset

    # dateutil reads GMT+1 in the POSIX way, as an hour behind; browsers mean an hour ahead.
    text = _LOG_COLON.sub(" ", _ZONE_BEFORE_OFFSET.sub("", text))
    one, other = (
        parse(text, default=default, dayfirst=day_first, tzinfos=offset_of)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:  # the parser filled in a part
        raise ValueError
    return since_epoch_ps(one), zones[0]


def since_epoch_ps(moment: datetime) -> int:
    return (moment - (_EPOCH_UTC if moment.tzinfo else _EPOCH)) // _MICROSECOND * 10**6
