"""Lazy replicas, in the order in which something may next come out of them."""

from random import Random

from kvsim.scenario.units import NEVER
from kvsim.sim.engines.replica import TOUCHED, Replica
from kvsim.sim.ordered import Heap


class Agenda:
    """It costs O(log replicas) an event, and nothing for replicas that it does not follow."""

    def __init__(self) -> None:
        self._heap: Heap[Replica] = Heap()
        self._inboxes: dict[Replica, list[Replica]] = {}
        # What outlasts a router: draws that stand in for hashes, and the stream of all draws,
        # which a successor must carry on and not repeat.
        self.hashes: dict[object, int] = {}
        self.random: Random | None = None

    def follow(self, replica: Replica) -> None:
        replica.agenda = self._heap
        self._heap.put(replica, TOUCHED, replica.number)

    def report(self, replica: Replica, inbox: list[Replica]) -> None:
        """Follow a replica, and put it in an inbox whenever its log may have grown."""
        self.follow(replica)
        self._inboxes[replica] = inbox

    def next_ps(self) -> int:
        """No first token or finish comes before this time, unless a replica is given work."""
        items = self._heap.items
        while items and items[0].rank == TOUCHED:
            replica = items[0]
            if self._inboxes and (inbox := self._inboxes.get(replica)) is not None:
                inbox.append(replica)
            wake_ps = replica.wake()
            if wake_ps == NEVER:
                self._heap.discard(replica)
            else:
                self._heap.put(replica, wake_ps, replica.number)
        return items[0].rank if items else NEVER

    def catch_up(self, now_ps: int) -> None:
        """Make every first token and finish up to a time happen, and their watchers hear of it."""
        while self.next_ps() <= now_ps:
            self._heap.items[0].advance(now_ps)
