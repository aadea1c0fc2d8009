"""Arrival times from a coarse clock, whose ties would replay as bursts that never happened."""

from random import Random
from typing import Final

from kvsim.scenario.units import PS_PER_MS
from kvsim.traces.trace import Request

MIN_INSTANTS: Final = 10
MIN_TIED_SHARE: Final = 0.05
MIN_ON_GRID_SHARE: Final = 0.9


class Clock:
    """What the timestamps say about the clock that made them."""

    def __init__(self, requests: list[Request]) -> None:
        self._requests = requests
        self._gaps: list[int] = []
        self._ties = [1]  # how many requests each instant has
        for index in range(1, len(requests)):
            gap = requests[index].arrival_ps - requests[index - 1].arrival_ps
            if gap:
                self._gaps.append(gap)
                self._ties.append(1)
            else:
                self._ties[-1] += 1

    def has_ties(self) -> bool:
        return len(self._ties) <= (1 - MIN_TIED_SHARE) * len(self._requests)

    def tick_ps(self) -> int:
        """The typical shortest gap, or 0 if there is only one instant."""
        if not self._gaps:
            return 0
        gaps = sorted(self._gaps)
        short = gaps[len(gaps) // 100]
        shortest = [gap for gap in gaps if 2 * gap < 3 * short]
        return shortest[len(shortest) // 2]

    def is_coarse(self) -> bool:
        """Whether ties of varying size lie on a regular grid. Equal ties are deliberate bursts."""
        if len(self._ties) < MIN_INSTANTS or not self.has_ties() or len(set(self._ties)) <= 2:
            return False
        tick = self.tick_ps()
        slack = tick // 20
        on_grid = sum(1 for gap in self._gaps if (gap + slack) % tick <= 2 * slack)
        return on_grid >= MIN_ON_GRID_SHARE * len(self._gaps)

    def spread(self, random: Random) -> None:
        """Move each request to a uniform time within its tick, keeping their order."""
        tick = self.tick_ps()
        draw = random.random
        index = 0
        for instant, count in enumerate(self._ties):
            width_ns = (
                min(tick, self._gaps[instant]) if instant < len(self._gaps) else tick
            ) // 1000
            shares: list[float] = [draw() for _ in range(count)]
            shares.sort()
            for share in shares:
                self._requests[index].arrival_ps += int(share * width_ns) * 1000
                index += 1


def spread_ties(requests: list[Request], always: bool, random: Random) -> list[str]:
    """Spread them if the clock is evidently coarse, or `always`. Returns notes on what was done."""
    clock = Clock(requests)
    if clock.is_coarse() or (always and clock.tick_ps()):
        clock.spread(random)
        tick = format(clock.tick_ps() / PS_PER_MS, ",g")
        return [f"Arrivals are spread over the clock's {tick} ms tick (workload.arrivals)."]
    if clock.has_ties():
        return ["Equal timestamps are replayed as bursts (workload.arrivals)."]
    return []
