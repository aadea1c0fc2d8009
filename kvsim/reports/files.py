"""Results as files. A write that fails leaves no partial file, and keeps any earlier one."""

import csv
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

from kvsim.reports import wording
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_NS
from kvsim.sim.attempt import OUTCOMES
from kvsim.sim.results.result import REQUEST_COLUMNS, Result, counts, times_ps

REQUEST_SUFFIXES = (".csv", ".parquet")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
REPORT_SUFFIXES = (".html", ".htm")


def save_requests(result: Result, path: str | Path) -> None:
    """Write a row for each request, as CSV or Parquet."""
    with _replacing(result, Path(path), REQUEST_SUFFIXES) as partial:
        if partial.suffix == ".parquet":
            result.requests.to_parquet(partial, index=False)
            return
        with partial.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(REQUEST_COLUMNS)
            for each in result.in_trace_order():
                times = [
                    _seconds(result.origin_ps + ps) if ps >= 0 else "" for ps in times_ps(each)
                ]
                writer.writerow([each.request.index, *times, *counts(each), OUTCOMES[each.outcome]])


def save_plot(result: Result, path: str | Path) -> None:
    """Draw the timeline, as PNG, SVG or PDF."""
    with _replacing(result, Path(path), PLOT_SUFFIXES) as partial, partial.open("wb") as file:
        _draw(result, file, partial.suffix[1:])


def save_report(result: Result, path: str | Path) -> None:
    """Write the summary and the timeline as one self-contained HTML page."""
    from jinja2 import Template

    with _replacing(result, Path(path), REPORT_SUFFIXES) as partial:
        _draw(result, plot := BytesIO(), "svg")
        template = Template(
            Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True
        )
        page = template.render(
            headline=wording.headline(result.summary),
            facts=wording.facts(result.summary),
            tables=wording.tables(result.summary),
            notes=result.summary.notes,
            plot=b64encode(plot.getvalue()).decode(),
        )
        partial.write_text(page, "utf-8")


def check_destination(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"expected a name that ends in {' or '.join(suffixes)}", path)
    if not path.parent.is_dir():
        raise InputError("its folder does not exist", path)


@contextmanager
def _replacing(result: Result, path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    check_destination(path, suffixes)
    for source in (result.scenario.workload.trace, result.scenario.engine.profile):
        if source and Path(source).resolve() == path.resolve():
            raise InputError("is an input of this run, so it is not overwritten", path)
    partial = path.with_name(f".kvsim-{os.getpid()}-{id(result)}{path.suffix.lower()}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
    finally:
        if partial.exists():
            partial.unlink()


def _draw(result: Result, file: IO[bytes], kind: str) -> None:
    from matplotlib import rc_context

    from kvsim.reports.plot import timeline_figure

    # Without a date or random ids, the same run gives the same bytes.
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with rc_context({"svg.hashsalt": "kvsim"}):
        timeline_figure(result).savefig(file, format=kind, dpi=110, metadata=metadata)


def _seconds(time_ps: int) -> str:
    """Exact to the nanosecond, which a float is not for Unix times."""
    return "{}.{:09d}".format(*divmod((time_ps + PS_PER_NS // 2) // PS_PER_NS, 10**9))
