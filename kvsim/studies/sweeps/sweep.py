"""What happens at every point of a grid?"""

from __future__ import annotations

from collections import Counter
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


class Point(Struct, frozen=True):
    """`number` is its place in the grid, from 1. With an `error` it has no figures."""

    number: int
    values: dict[str, Any]
    figures: Figures
    error: str | None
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
        notes = Counter[str]()
        for number, (values, job) in enumerate(zip(plan.points, plan.jobs, strict=True), 1):
            if isinstance(job, InputError):
                points.append(Point(number, values, {}, str(job), None))
            elif outcome := outcomes.get(job.fingerprint):
                figures = outcome.figures
                points.append(Point(number, values, figures, outcome.error, job.fingerprint))
                notes.update(dict.fromkeys(outcome.notes, 1))
        failed = sum(point.error is not None for point in points)
        verdicts = {point.figures.get("slo_met") for point in points} - {None}
        best = min(
            (each for each in points if each.figures.get("slo_met")), key=_rank, default=None
        )
        self._notes = {fingerprint: outcome.notes for fingerprint, outcome in outcomes.items()}
        self.summary = SweepSummary(
            keys=list(plan.axes),
            points=points,
            failed_points=failed,
            slo_met=any(verdicts) if verdicts else None,
            best=best.number if best else None,
            notes=[
                note if count == len(points) - failed else f"{self._where(note, points)}: {note}"
                for note, count in notes.most_common(_MOST_NOTES)
            ],
        )
        if (more := len(notes) - _MOST_NOTES) > 0:
            self.summary.notes.append(f"{more:,} rarer notes are in the table's `notes` column.")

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
                " ".join(self._notes_of(each)) or None,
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
        """The best point, or else the first, run again in full."""
        good = [point for point in self.summary.points if point.error is None]
        point = next((each for each in good if each.number == self.summary.best), good[0])
        job = self.plan.jobs[point.number - 1]
        assert isinstance(job, Job)
        return {described(point.values): simulate(job.scenario)}

    def _notes_of(self, point: Point) -> list[str]:
        return self._notes.get(point.fingerprint or "", [])

    def _where(self, note: str, points: list[Point]) -> str:
        numbers = [str(point.number) for point in points if note in self._notes_of(point)]
        more = f" and {len(numbers) - 8:,} more" if len(numbers) > 8 else ""
        return f"Point{'s' * (len(numbers) > 1)} {', '.join(numbers[:8])}{more}"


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


def _rank(point: Point) -> tuple[float, ...]:
    figures = (point.figures.get(name) for name in ("peak_gpus", "ttft_p99_ms"))
    return tuple(inf if figure is None else float(figure) for figure in figures)
