"""`kvsim bill`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, show, with_format
from kvsim.cli.progress import ProgressLine


def bill(
    traffic: Annotated[
        list[Path],
        typer.Argument(metavar="SCENARIO | LOG...", help="A scenario, or logs with usage."),
    ],
    overrides: options.Set = None,
    format: options.Format = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY", help="Split it by window[=SECONDS], tenant, task, user, model."
        ),
    ] = None,
    json: options.Json = False,
    requests: options.Requests = None,
    plot: options.Plot = None,
    report: options.Report = None,
) -> None:
    """Work out what a hosted API charges, and whether caching pays."""
    from kvsim.reports.files import check_destinations
    from kvsim.studies.bill import parse_by

    outputs = {"requests": requests, "plot": plot, "report": report}
    with exit_on_bad_input():
        check_destinations(traffic, **outputs)
        parse_by(by or ())
        with ProgressLine(" requests") as progress:
            answer = kvsim.bill(traffic, with_format(overrides, format), progress=progress)
        show(answer, json, by or (), **outputs)
