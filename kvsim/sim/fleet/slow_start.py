"""A new replica's share of the traffic grows with its age, as in Envoy's slow start.

Routers here have no weights, so the share is a cap: what a router sends beyond it goes to one of
the oldest replicas.
"""

from typing import Final

from kvsim.sim.engines.replica import Replica

LEAST_WEIGHT: Final = 0.1
_BURST: Final = 3.0  # requests that a replica may save up, since routers do not send evenly
_WEIGHINGS: Final = 100  # in a window
_SPREAD: Final = 2654435761  # Knuth's multiplicative hash


class Ramp:
    def __init__(self, joined_ps: int) -> None:
        self.joined_ps = joined_ps
        self.weight = LEAST_WEIGHT
        self.credit = 0.0  # requests that it may still take
        self.credited = 0  # how many requests had passed when that was worked out


class SlowStart:
    def __init__(self, window_ps: int) -> None:
        self.ramps: dict[Replica, Ramp] = {}
        self._window_ps = window_ps
        self._replicas: list[Replica] = []
        self._oldest: list[Replica] = []
        self._total = 0.0
        self._most = 0.0
        self._weigh_ps = 0
        self._requests = 0

    def use(self, replicas: list[Replica], joined_ps: dict[Replica, int], now_ps: int) -> None:
        self._replicas = replicas
        self._weigh_ps = now_ps
        young = [each for each in replicas if now_ps - joined_ps[each] < self._window_ps]
        ramps: dict[Replica, Ramp] = {}
        for replica in young:
            ramp = self.ramps.get(replica)
            if ramp is None:
                ramp = Ramp(joined_ps[replica])
                ramp.credited = self._requests
            ramps[replica] = ramp
        self.ramps = ramps

    def admit(self, chosen: Replica, session: int, now_ps: int) -> Replica:
        if now_ps >= self._weigh_ps:
            self._weigh(now_ps)
        self._requests += 1
        ramp = self.ramps.get(chosen)
        if ramp is None or ramp.weight == self._most:
            return chosen
        earned = (self._requests - ramp.credited) * ramp.weight / self._total
        ramp.credit, ramp.credited = min(_BURST, ramp.credit + earned), self._requests
        if ramp.credit >= 1:
            ramp.credit -= 1
            return chosen
        return self._oldest[(session * _SPREAD % (1 << 32)) * len(self._oldest) >> 32]

    def _weigh(self, now_ps: int) -> None:
        self._weigh_ps = now_ps + self._window_ps // _WEIGHINGS
        for ramp in self.ramps.values():
            ramp.weight = max(LEAST_WEIGHT, (now_ps - ramp.joined_ps) / self._window_ps)
        self.ramps = {replica: ramp for replica, ramp in self.ramps.items() if ramp.weight < 1}
        weights = [self.ramps[r].weight if r in self.ramps else 1.0 for r in self._replicas]
        self._total, self._most = sum(weights), max(weights)
        self._oldest = [r for n, r in enumerate(self._replicas) if weights[n] == self._most]
