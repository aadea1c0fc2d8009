"""When calls arrive: at the times in the log, or at a stated rate."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.scenario.workload import Workload
from kvsim.traces.bodies.calls import Call
from kvsim.traces.intake import PS_PER_UNIT, Intake, to_ps
from kvsim.traces.tables.dates import Dates
from kvsim.traces.tables.numbers import BadCell

TURN_GAP_S: Final = 30
_UNIX_PS: Final = (10**9 * PS_PER_S, 3 * 10**9 * PS_PER_S)  # the years 2001 to 2065


def read_times(calls: list[Call], workload: Workload) -> None:
    """All at once, since a later date can show whether days or months come first."""
    dates = Dates(workload.date_order)
    stamps = [stamp for call in calls for stamp in (call.start, call.end)]
    dates.observe([each for each in stamps if isinstance(each, str) and _number(each) is None])
    for call in calls:
        unit = workload.time_unit or call.time_unit
        try:
            if call.start is not None:
                call.time_ps = _instant(call.start, dates, unit)
                if call.end is not None:
                    call.duration_ps = _instant(call.end, dates, unit) - call.time_ps
        except BadCell as cause:
            raise InputError(f"its time {cause}", call.where) from None


def give_times(calls: list[Call], intake: Intake) -> None:
    """Call it when turns are linked. It leaves the calls in arrival order."""
    rate, gap_s = intake.workload.rate_per_s, intake.workload.turn_gap_s
    for call in calls:
        before_ps = call.follows.time_ps if call.follows else None
        if call.time_ps is None and before_ps is not None and call.delay_ps is not None:
            call.time_ps = before_ps + call.delay_ps
    untimed = [call for call in calls if call.time_ps is None]
    if untimed and rate is None:
        cause = f"{len(untimed):,} of {len(calls):,} calls have no time, and this is the first"
        raise InputError(f"{cause}; set workload.rate_per_s", untimed[0].where)
    if not untimed and (rate or gap_s):
        key = "workload.rate_per_s" if rate else "workload.turn_gap_s"
        raise InputError("does not apply, since the log has times", key=key)
    if rate is not None:
        _invent(calls, rate, gap_s or TURN_GAP_S, intake)
    calls.sort(key=lambda call: call.time_ps or 0)


def _invent(calls: list[Call], rate_per_s: float, gap_s: float, intake: Intake) -> None:
    """Conversations start at random, in the log's order, and their turns follow at random gaps."""
    random = stream(intake.seed, "log arrivals")
    starts = sum(call.follows is None for call in calls)
    times: dict[Call | None, int] = {}
    start_ps = 0
    for call in calls:
        if call.follows not in times:
            call.time_ps = start_ps
            start_ps += from_s(random.expovariate(rate_per_s * starts / len(calls)))
        elif call.delay_ps is None:
            call.time_ps = times[call.follows] + from_s(random.expovariate(1 / gap_s))
        else:
            call.time_ps = times[call.follows] + call.delay_ps
        times[call] = call.time_ps
    note = f"Arrivals are invented: {rate_per_s:g} a second, at random (workload.rate_per_s)"
    if starts < len(calls):
        note += f", and turns with no delay are {gap_s:g} s apart on average (workload.turn_gap_s)"
    intake.notes.append(f"{note}.")


def _number(stamp: object) -> int | float | None:
    if isinstance(stamp, str) and len(stamp) < 40 and stamp.replace(".", "", 1).isdecimal():
        return float(stamp) if "." in stamp else int(stamp)
    return stamp if isinstance(stamp, int | float) and 0 <= stamp < 1e19 else None


def _instant(stamp: object, dates: Dates, unit: str | None) -> int:
    """A Unix time of this age fits only one unit."""
    number = _number(stamp)
    if number is None:
        if not isinstance(stamp, str):
            raise BadCell("is neither a date nor a number from 0")
        return dates.ps(stamp)
    for unit_ps in PS_PER_UNIT.values():
        if _UNIX_PS[0] <= number * unit_ps < _UNIX_PS[1]:
            return to_ps(number, unit_ps)
    if unit is None:
        raise BadCell("is a number with no unit; set workload.time_unit to s, ms, us or ns")
    return to_ps(number, PS_PER_UNIT[unit])
