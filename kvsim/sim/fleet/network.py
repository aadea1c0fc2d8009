"""The links between prefill and decode replicas: when a transfer of KV can start, and ends.

Each replica has one link, as wide as its GPUs' together, which carries transfers in the order in
which they ask. A transfer ends when both of its links have carried it.
"""

from typing import Final

_PS_PER_BYTE: Final = 1000  # at 1 GB/s


class Link:
    def __init__(self, gb_per_s: float, bytes_per_token: int, new: bool) -> None:
        self.bytes_per_token = bytes_per_token  # of its replica's KV
        self.new = new  # else it was connected to the others before the run
        self._byte_ps = _PS_PER_BYTE / gb_per_s
        self._free_ps = 0

    def carry(self, size: int, from_ps: int) -> int:
        self._free_ps = max(self._free_ps, from_ps) + int(size * self._byte_ps)
        return self._free_ps


class Network:
    def __init__(self, latency_ps: int, handshake_ps: int) -> None:
        self.links: list[Link] = []  # by replica number
        self.pairs: dict[tuple[int, int], int] = {}  # the new ones, and when each is connected
        self._latency_ps = latency_ps
        self._handshake_ps = handshake_ps

    def connected_ps(self, source: int, target: int, now_ps: int) -> int:
        """A pair's first transfer begins its handshake, and all wait for that."""
        if not (self.links[source].new or self.links[target].new):
            return 0
        return self.pairs.setdefault((source, target), now_ps + self._handshake_ps)

    def carry(self, source: int, target: int, size: int, from_ps: int) -> int:
        sent_ps = self.links[source].carry(size, from_ps)
        return max(sent_ps, self.links[target].carry(size, from_ps)) + self._latency_ps
