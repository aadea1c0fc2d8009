"""The series of one pod become its increases in each step, across restarts and missed scrapes."""

from collections import defaultdict
from itertools import pairwise

from kvsim.traces.metrics.names import GAUGES

Key = tuple[str, str, float]
"""A role, its part of a histogram, and a bucket's bound."""

_BUSIER = 10  # times the busiest step of any pod


class Pod:
    """Samples are numbered from 0, and step n lies between samples n and n + 1."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.series: list[tuple[Key, dict[int, float]]] = []

    def roles(self) -> set[str]:
        return {role + part for (role, part, _), _ in self.series}

    def lives(self) -> list[list[int]]:
        """The samples of each process. When one counter falls, all have started again."""
        seen: set[int] = set()
        restarts: set[int] = set()
        for key, points in self.series:
            seen.update(points)
            if key[0] not in GAUGES:
                restarts.update(n for m, n in pairwise(points) if points[n] < points[m])
        ordered = sorted(seen)
        # A series that comes back late, as SGLang's do, shows a restart that others showed first.
        for key, points in self.series:
            if key[0] not in GAUGES:
                for before, after in pairwise(points):
                    if after - before > 1 and any(before < n < after for n in restarts):
                        restarts -= {after} - self._falls_at(after)
        lives: list[list[int]] = []
        for sample in ordered:
            if not lives or sample in restarts:
                lives.append([])
            lives[-1].append(sample)
        return lives

    def _falls_at(self, sample: int) -> set[int]:
        return {
            sample
            for key, points in self.series
            if key[0] not in GAUGES and points.get(sample, 1e300) < points.get(sample - 1, 0)
        }

    def counted(self, key: Key, sample: int) -> float:
        return sum(points.get(sample, 0) for each, points in self.series if each == key)


class Totals:
    """The increases of all pods in each step, and their gauges at its end."""

    def __init__(self, pods: list[Pod], steps: int, requests: Key) -> None:
        self.values: dict[Key, list[float]] = defaultdict(lambda: [0.0] * steps)
        self.spans: list[tuple[int, int]] = []  # the first and last sample of each life
        self.missed_scrapes = 0
        self.found_running = 0
        lives = [(pod, life) for pod in pods for life in pod.lives()]
        busiest = max(
            (
                (pod.counted(requests, after) - pod.counted(requests, before)) / (after - before)
                for pod, life in lives
                for before, after in pairwise(life)
            ),
            default=0,
        )
        for pod, life in lives:
            # A pod that Prometheus only now began to scrape brings all its past along.
            old = life[0] == 0 or pod.counted(requests, life[0]) > _BUSIER * (busiest + 1)
            self.found_running += old and life[0] > 0
            self.missed_scrapes += life[-1] - life[0] + 1 - len(life)
            self.spans.append((0 if old else life[0], life[-1]))
            for key, points in pod.series:
                self._add(key, points, life, old)

    def _add(self, key: Key, points: dict[int, float], life: list[int], old: bool) -> None:
        values, is_gauge = self.values[key], key[0] in GAUGES
        before, had = life[0] - 1, 0.0
        for sample in life:
            if sample not in points:
                before = before if had else sample
                continue
            value = points[sample]
            if sample and (is_gauge or not (old and sample == life[0])):
                amount = value if is_gauge else (value - had) / (sample - before)
                for step in range(before, sample):
                    values[step] += amount
            before, had = sample, value
