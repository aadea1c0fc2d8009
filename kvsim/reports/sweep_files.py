"""A sweep, with its table written as it goes."""

import csv
from os import PathLike
from pathlib import Path
from time import monotonic

from kvsim.answer import repeatable
from kvsim.reports.files import check_destinations, inert, replacing
from kvsim.scenario.errors import InputError
from kvsim.scenario.grid import Vary
from kvsim.scenario.loading import Overrides, Source
from kvsim.sim.simulation import Progress
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.sweeps.journal import Journal
from kvsim.studies.sweeps.measure import RUN
from kvsim.studies.sweeps.plan import Plan
from kvsim.studies.sweeps.sweep import Sweep, Sweeping, check_places

_WRITING_SHARE = 0.05  # of the time, so that a long table is rewritten less often


@repeatable
@with_every_fit
def sweep(
    scenario: Source,
    vary: Vary,
    overrides: Overrides = (),
    *,
    output: str | PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run a scenario at every combination of the values in `vary`.

    `workers` defaults to the usable cores; `scheduler` is a Dask address. With an `output` (.csv or
    .parquet), points are saved as they finish, and the same call resumes. A bad point is a row with
    an `error`; InputError is raised if a key is unknown or every point is bad.
    """
    report = progress or (lambda stage, done, total: None)
    check_places(workers, scheduler)
    plan = Plan(scenario, vary, overrides, RUN, report)
    path = None if output is None else Path(output)
    sweeping = Sweeping(plan, _journal(path, plan.sources) if path else None)
    due = 0.0

    def on_point(done: int, total: int) -> None:
        nonlocal due
        if path and (start := monotonic()) >= due:
            _save(sweeping.so_far(), path)
            due = start + (monotonic() - start) / _WRITING_SHARE
        report("Sweeping", done, total)

    try:
        sweeping.run(workers, scheduler, on_point)
    finally:
        answer = sweeping.so_far()
        if path:
            _save(answer, path)
    points = answer.summary.points
    if answer.summary.failed_points == len(points):
        raise InputError(f"every point failed; the first: {points[0].error}")
    return answer


def _journal(table: Path, sources: set[str]) -> Journal:
    check_destinations(sources, table=table)
    if {Path(source).resolve() for source in sources} & {*table.resolve().parents}:
        raise InputError("is in an input's folder, and would be read as part of it", table)
    journal = table.with_name(f"{table.name}.journal")
    if table.exists() and not (journal.exists() and _is_a_sweeps(table)):
        cause = "exists, and is not the table of a sweep with its journal; choose another name"
        raise InputError(cause, table)
    return Journal(journal)


def _is_a_sweeps(table: Path) -> bool:
    last = ["error", "notes", "fingerprint"]
    try:
        if table.suffix.lower() == ".parquet":
            from pyarrow.parquet import read_schema

            return bool(read_schema(table).names[-3:] == last)
        with table.open(encoding="utf-8") as file:
            return file.readline(2**20).rstrip().split(",")[-3:] == last
    except (OSError, ValueError):
        return False


def _save(answer: Sweep, path: Path) -> None:
    if answer.summary.failed_points == len(answer.summary.points):
        return  # nothing to put in the place of an earlier table
    with replacing(path, "table", ()) as partial:
        if partial.suffix == ".parquet":
            answer.table.to_parquet(partial, index=False)
            return
        titles, rows = answer.rows()
        with partial.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [inert(cell) if isinstance(cell, str) else cell for cell in row]
                for row in (titles, *rows)
            )
