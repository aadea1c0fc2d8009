"""Results as files. A write that fails leaves no partial file, and keeps any earlier one."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kvsim.reports.views import result_of
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_NS
from kvsim.sim.attempt import OUTCOMES
from kvsim.sim.results.result import REQUEST_COLUMNS, Result, counts, times_ps

if TYPE_CHECKING:
    from kvsim.calibration.calibrate import Calibration
    from kvsim.reports.views import Answer
    from kvsim.studies.bill import Bill
    from kvsim.studies.production.backtest import ProductionBacktest

_FORMULA = re.compile(r"\s*[-+=@](?!\d+\Z)")
_SUFFIXES = {
    "requests": (".csv", ".parquet"),
    "metrics": (".json",),
    "plan": (".csv",),
    "plot": (".png", ".svg", ".pdf"),
    "report": (".html", ".htm"),
    "profile": (".yaml", ".yml"),
    "scenario": (".yaml", ".yml"),
    "sharing": (".yaml", ".yml"),
    "schema": (".json",),
    "script": (".sh",),
    "table": (".csv", ".parquet"),
    "trace": (".parquet", ".jsonl"),
}


def save_requests(result: Result | Bill, path: str | Path) -> None:
    """Write a row for each request, as CSV or Parquet."""
    with _replacing(result, Path(path), "requests") as partial:
        if partial.suffix == ".parquet":
            result.requests.to_parquet(partial, index=False)
            return
        with partial.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            if not isinstance(result, Result):
                writer.writerow(result.columns)
                for row in result.rows():
                    writer.writerow(inert(c) if isinstance(c, str) else c for c in row)
                return
            writer.writerow(REQUEST_COLUMNS)
            for each in result.in_trace_order():
                times = [
                    _seconds(result.origin_ps + ps) if ps >= 0 else "" for ps in times_ps(each)
                ]
                ending = OUTCOMES[each.outcome], each.tries(), *map(inert, result.names(each))
                writer.writerow([each.request.index, *times, *counts(each), *ending])


def save_plot(answer: Answer, path: str | Path) -> list[Path]:
    """Draw an answer's main plot as PNG, SVG or PDF, and return the files written.

    With `{name}` in the file's name, each plot of its report gets a file.
    """
    from kvsim.reports.drawing import draw, plots_of

    path, paths = Path(path), []
    for name, plot in [*plots_of(answer).items()][: None if "{name}" in path.name else 1]:
        paths.append(path.with_name(path.name.replace("{name}", name)))
        with _replacing(answer, paths[-1], "plot") as partial:
            partial.write_bytes(draw(plot, partial.suffix[1:]))
    return paths


def save_report(
    answer: Answer,
    path: str | Path,
    by: Sequence[str] = (),
    *,
    arguments: Sequence[str] | None = None,
) -> None:
    """Write an answer, with a run's breakdowns `by` some keys, as one HTML page.

    The page ends with the call that gave the answer, or with `kvsim` and these `arguments`.
    """
    from kvsim.reports.page import page_html

    with _replacing(answer, Path(path), "report") as partial:
        partial.write_text(page_html(answer, by, arguments), "utf-8")


def save_profile(calibration: Calibration | ProductionBacktest, path: str | Path) -> None:
    """Write a calibration's profile as YAML."""
    with _replacing(calibration, Path(path), "profile") as partial:
        partial.write_text(calibration.profile.to_yaml(), "utf-8")


def check_destinations(sources: Iterable[str | Path | None], **outputs: Path | None) -> None:
    """Refuse outputs that could not be written, before a long job and not after it."""
    inputs = {Path(source).resolve() for source in sources if source}
    for kind, path in outputs.items():
        if path is None:
            continue
        if path.suffix.lower() not in _SUFFIXES[kind]:
            raise InputError(f"expected a name that ends in {' or '.join(_SUFFIXES[kind])}", path)
        if not path.parent.is_dir():
            raise InputError("its folder does not exist", path)
        in_a_folder = kind == "trace" and path.exists() and inputs & {*path.resolve().parents}
        if path.resolve() in inputs or in_a_folder:
            raise InputError("is an input of this run, so it is not overwritten", path)


@contextmanager
def replacing(path: Path, kind: str, sources: Iterable[str | None]) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path`."""
    check_destinations(sources, **{kind: path})
    partial = path.with_name(f".kvsim-{os.getpid()}-{id(path)}{path.suffix.lower()}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
    finally:
        if partial.exists():
            partial.unlink()


def _replacing(answer: Answer, path: Path, kind: str) -> AbstractContextManager[Path]:
    result = result_of(answer)
    scenario = result.scenario if result else getattr(answer, "scenario", None)
    sources = (*scenario.workload.paths, scenario.engine.profile) if scenario else ()
    return replacing(path, kind, sources)


def inert(name: str | None) -> str | None:
    """A spreadsheet would run a cell that begins like a formula; after an apostrophe it is text."""
    if name is None:
        return None
    name = name.replace("\r", "\n")  # the csv module would leave it unquoted, to end the row
    return f"'{name}" if _FORMULA.match(name) else name


def _seconds(time_ps: int) -> str:
    """Exact to the nanosecond, which a float is not for Unix times."""
    return "{}.{:09d}".format(*divmod((time_ps + PS_PER_NS // 2) // PS_PER_NS, 10**9))
