"""The gaps between output tokens: millions an hour, so they are counted and not kept."""

from typing import Final

_BITS: Final = 11  # a bin is at most 0.1% wide


class Bin:
    def __init__(self, low_ps: int, high_ps: int) -> None:
        self.low_ps = low_ps
        self.high_ps = high_ps
        self.count = 0
        self.excess_ps = 0  # the sum of its gaps, less `low_ps` each: smaller numbers are faster


class Gaps:
    """A histogram with exact counts and sums, however its gaps were grouped into leaps."""

    def __init__(self) -> None:
        self._bins: list[Bin | None] = []

    def add(self, gap_ps: int, requests: int) -> None:
        bin_ = self._bin(gap_ps)
        bin_.count += requests
        bin_.excess_ps += (gap_ps - bin_.low_ps) * requests

    def add_leap(self, first_ps: int, increment_ps: int, steps: int, requests: int) -> None:
        while steps > 0:
            bin_ = self._bin(first_ps)
            inside = steps
            if increment_ps:
                inside = min(steps, (bin_.high_ps - 1 - first_ps) // increment_ps + 1)
            growth_ps = increment_ps * (inside * (inside - 1) >> 1)
            bin_.count += inside * requests
            bin_.excess_ps += ((first_ps - bin_.low_ps) * inside + growth_ps) * requests
            first_ps += increment_ps * inside
            steps -= inside

    def bins(self) -> list[tuple[int, int]]:
        """The count and the sum of the gaps in each bin that has any, shortest first."""
        return [
            (bin_.count, bin_.count * bin_.low_ps + bin_.excess_ps)
            for bin_ in self._bins
            if bin_ is not None
        ]

    def _bin(self, gap_ps: int) -> Bin:
        shift = max(0, gap_ps.bit_length() - _BITS)
        leading = gap_ps >> shift
        index = (shift << (_BITS - 1)) + leading
        if index >= len(self._bins):
            self._bins.extend([None] * (index + 1 - len(self._bins)))
        bin_ = self._bins[index]
        if bin_ is None:
            bin_ = self._bins[index] = Bin(leading << shift, (leading + 1) << shift)
        return bin_
