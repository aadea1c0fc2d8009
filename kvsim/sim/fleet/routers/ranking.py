"""The least of a list of loads, in O(log n) whatever the order in which they change."""

from __future__ import annotations


class Node:
    """The places from `first` to before `end`, and their least load."""

    def __init__(self, first: int, end: int, parent: Node | None, leaves: list[Node]) -> None:
        self.first = first
        self.end = end
        self.parent = parent
        self.load = 0.0
        self.marked = -1  # the last search that must not pass it over
        self.left: Node = self
        self.right: Node = self
        if end - first > 1:
            middle = (first + end) >> 1
            self.left = Node(first, middle, self, leaves)
            self.right = Node(middle, end, self, leaves)
        else:
            leaves.append(self)


class Ranking:
    def __init__(self, count: int) -> None:
        self._leaves: list[Node] = []
        self.root = Node(0, count, None, self._leaves)

    def load(self, place: int) -> float:
        return self._leaves[place].load

    def put(self, place: int, load: float) -> None:
        node = self._leaves[place]
        while node.load != load:
            node.load = load
            parent = node.parent
            if parent is None:
                return
            node = parent
            load = node.left.load if node.left.load < node.right.load else node.right.load

    def mark(self, place: int, search: int) -> None:
        node: Node | None = self._leaves[place]
        while node is not None and node.marked != search:
            node.marked = search
            node = node.parent

    def lightest(self, start: int) -> int:
        """The first place with the least load, going round from `start`."""
        place = self._first(self.root, start)
        return place if place >= 0 else self._first(self.root, 0)

    def _first(self, node: Node, start: int) -> int:
        if node.end <= start or node.load > self.root.load:
            return -1
        if node.left is node:
            return node.first
        place = self._first(node.left, start)
        return place if place >= 0 else self._first(node.right, start)
