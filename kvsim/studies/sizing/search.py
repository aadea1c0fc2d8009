"""Searches over whole numbers. They know nothing of fleets."""

from collections.abc import Callable
from typing import NamedTuple

Passes = Callable[[int], bool]

_GROWTH = 8  # beyond the scan, each size is an eighth larger than the last


class Found(NamedTuple):
    size: int | None
    failed: list[int]  # every smaller size that was tried


def smallest(passes: Passes, scan: int, most: int) -> Found:
    """A larger size may fail where a smaller one passes, so each up to `scan` is tried.

    Beyond it they are tried in strides, and then each within the last two strides.
    """
    failed: list[int] = []
    size = 1
    while not passes(size):
        failed.append(size)
        if size >= most:
            return Found(None, failed)
        size = min(most, size + (1 if size < scan else max(1, size // _GROWTH)))
    for each in range(failed[-2:][0] + 1 if failed else size, size):
        if each not in failed:
            if passes(each):
                size = each
                break
            failed.append(each)
    return Found(size, sorted(each for each in failed if each < size))


def last_passing(passes: Passes, start: int, stride: int, least: int, most: int) -> int | None:
    """A number near `start` that passes while the next fails; `most` if that passes."""
    if passes(start):
        low = start
        while (high := min(most, low + stride)) > low and passes(high):
            low, stride = high, max(stride, high - start)
    else:
        high = start
        while (low := max(least, high - stride)) < high and not passes(low):
            high, stride = low, max(stride, start - low)
        if low == high:
            return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(middle) else (low, middle)
    return low


def first_passing(passes: Passes, start: int, most: int) -> int | None:
    """A size near `start` that passes while the one before fails."""
    found = last_passing(lambda negated: passes(-negated), -start, 1, -most, -1)
    return None if found is None else -found
