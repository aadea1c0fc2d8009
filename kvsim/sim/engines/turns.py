"""Lazy replicas that share a store take turns, so that they reach it in order of time.

A replica touches the store only in passes that do more than decode, and `wake()` bounds the next
of those. At equal times, the replica that joined first goes first.
"""

from __future__ import annotations

from kvsim.scenario.units import NEVER
from kvsim.sim.engines.replica import TOUCHED, Gate, Replica
from kvsim.sim.ordered import Heap


class Turn(Gate):
    def __init__(self, turns: Turns, replica: Replica) -> None:
        super().__init__()
        self.turns = turns
        self.replica = replica

    def pass_through(self, until_ps: int) -> None:
        self.turns.catch_up(self, until_ps)


class Turns:
    def __init__(self) -> None:
        self._heap: Heap[Turn] = Heap()
        self._advancing = False

    def join(self, replica: Replica) -> None:
        replica.gate = Turn(self, replica)

    def catch_up(self, asking: Turn, until_ps: int) -> None:
        """Before one replica is advanced, make all accesses that come before that time."""
        if self._advancing:
            return
        self._advancing = True
        items = self._heap.items
        while items and items[0].rank <= until_ps:
            turn = items[0]
            if turn.rank != TOUCHED:
                turn.replica.advance(turn.rank)
            wake_ps = turn.replica.wake()
            if wake_ps == NEVER:
                self._heap.discard(turn)
            else:
                self._heap.put(turn, wake_ps, turn.replica.number)
        self._advancing = False
        self._heap.put(asking, TOUCHED, asking.replica.number)  # it may be given work next
