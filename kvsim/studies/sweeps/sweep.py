"""What happens at every point of a grid?"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from math import inf
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from kvsim.answer import Shown
from kvsim.scenario.errors import InputError
from kvsim.scenario.grid import label
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import simulate
from kvsim.studies.sweeps.journal import Journal
from kvsim.studies.sweeps.local import on_cores, usable_cores
from kvsim.studies.sweeps.measure import Figures, Outcome
from kvsim.studies.sweeps.plan import Job, Plan

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_WORKERS = 1024
_MOST_NOTES = 12
_MOST_LISTED = 12


class Point(Struct, frozen=True):
    """`number` is its place in the grid, from 1. With an `error` it has no figures."""

    number: int
    values: dict[str, Any]
    figures: Figures
    error: str | None
    notes: list[str]
    fingerprint: str | None


class SweepSummary(Struct, frozen=True):
    keys: list[str]
    points: list[Point]
    failed_points: int
    slo_met: bool | None  # at any point
    best: int | None  # of those that meet the SLO, the number of the one with the fewest GPUs
    notes: list[str]


class Sweep(Shown):
    """`summary` and `table` have the finished points in the grid's order.

    `reused` counts those that an earlier sweep had computed.
    """

    def __init__(self, plan: Plan, outcomes: dict[str, Outcome], reused: int) -> None:
        self.plan = plan
        self.reused = reused
        points = []
        for number, (values, job) in enumerate(zip(plan.points, plan.jobs, strict=True), 1):
            if isinstance(job, InputError):
                points.append(Point(number, values, {}, str(job), [], None))
            elif outcome := outcomes.get(job.fingerprint):
                found = outcome.figures, outcome.error, outcome.notes
                points.append(Point(number, values, *found, job.fingerprint))
        good = [point for point in points if point.error is None]
        meeting = [point for point in good if point.figures.get("slo_met")]
        judged = any(point.figures.get("slo_met") is not None for point in good)
        self.summary = SweepSummary(
            keys=list(plan.axes),
            points=points,
            failed_points=len(points) - len(good),
            slo_met=bool(meeting) if judged else None,
            best=_least(meeting, "peak_gpus", "ttft_p99_ms").number if meeting else None,
            notes=_notes(good),
        )

    def rows(self) -> tuple[list[str], list[list[Any]]]:
        """The table's titles and cells. A key that is not all numbers has its values as text."""
        points = self.summary.points
        names = [*dict.fromkeys(name for point in points for name in point.figures)]
        as_text = {key for key, values in self.plan.axes.items() if not are_numbers(values)}
        rows = [
            [
                *(label(value) if key in as_text else value for key, value in each.values.items()),
                *map(each.figures.get, names),
                each.error,
                " ".join(each.notes) or None,
                each.fingerprint,
            ]
            for each in points
        ]
        return [*self.summary.keys, *names, "error", "notes", "fingerprint"], rows

    @cached_property
    def table(self) -> DataFrame:
        from pandas import DataFrame

        titles, rows = self.rows()
        return DataFrame(rows, columns=titles)

    @cached_property
    def evidence(self) -> dict[str, Result]:
        """The best point, or else the one with the least TTFT, run again in full."""
        good = [point for point in self.summary.points if point.error is None]
        best = [point for point in good if point.number == self.summary.best]
        point = _least(best or good, "failed", "ttft_p99_ms")
        job = self.plan.jobs[point.number - 1]
        assert isinstance(job, Job)
        return {} if job.scenario.provider else {described(point.values): simulate(job.scenario)}


def _notes(points: list[Point]) -> list[str]:
    """Of those that differ only in their numbers, the first stands for the rest."""
    kinds: dict[str, dict[int, str]] = {}
    for point in points:
        for note in point.notes:
            kinds.setdefault(re.sub(r"\d[\d,.]*", "0", note), {})[point.number] = note
    notes = []
    for texts in sorted(kinds.values(), key=len, reverse=True):
        (first, note), *others = texts.items()
        if any(text != note for _, text in others):
            notes.append(f"At point {first}, and much the same at {listed([*texts][1:])}: {note}")
        else:
            notes.append(note if len(texts) == len(points) else f"At {listed([*texts])}: {note}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["Rarer notes are with each point, in -o and --json."]
    return notes


def listed(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _MOST_LISTED:,} more" * (len(numbers) > _MOST_LISTED)
    return f"point{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MOST_LISTED]))}{more}"


def described(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={label(value)}" for key, value in values.items())


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 2**63 for value in values)


def check_places(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"expected 1 to {MAX_WORKERS:,}", "--workers")
    if scheduler is None:
        return
    if workers is not None:
        raise InputError("is for this machine; a cluster uses all its threads", "--workers")
    if not scheduler.strip():
        raise InputError("expected an address, such as tcp://HOST:8786", "--scheduler")
    if find_spec("distributed") is None:
        raise InputError("needs Dask: pip install 'kvsim[dask]'", "--scheduler")


class Sweeping:
    """A sweep under way. `so_far` holds whatever has finished, however `run` ended."""

    def __init__(self, plan: Plan, journal: Journal | None) -> None:
        self._plan = plan
        self._journal = journal
        self._jobs = {job.fingerprint: job for job in plan.jobs if isinstance(job, Job)}
        self._outcomes = journal.read(set(self._jobs)) if journal else {}
        self._reused = sum(
            isinstance(job, Job) and job.fingerprint in self._outcomes for job in plan.jobs
        )

    def run(
        self, workers: int | None, scheduler: str | None, on_point: Callable[[int, int], None]
    ) -> None:
        left = [job for key, job in self._jobs.items() if key not in self._outcomes]
        if not left:
            return
        order = {traffic: n for n, traffic in enumerate(dict.fromkeys(j.traffic for j in left))}
        left.sort(key=lambda job: order[job.traffic])
        with closing(_outcomes(left, workers, scheduler)) as finishing:
            for job, outcome in finishing:
                self._outcomes[job.fingerprint] = outcome
                if self._journal and outcome.error is None:  # a failure gets another try
                    self._journal.add(job.fingerprint, outcome)
                on_point(len(self._outcomes), len(self._jobs))

    def so_far(self) -> Sweep:
        return Sweep(self._plan, self._outcomes, self._reused)


def _outcomes(
    jobs: list[Job], workers: int | None, scheduler: str | None
) -> Generator[tuple[Job, Outcome], None, None]:
    if scheduler is None:
        return on_cores(jobs, workers or usable_cores())
    from kvsim.studies.sweeps.cluster import on_cluster

    return on_cluster(jobs, scheduler)


def _least(points: list[Point], *names: str) -> Point:
    def rank(point: Point) -> list[float]:
        return [inf if each is None else float(each) for each in map(point.figures.get, names)]

    return min(points, key=rank)
