"""`kvsim accept`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import GATE_FAILED, exit_on_bad_input, show
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine


def accept(
    scenario: Annotated[Path, typer.Argument(help="A scenario, with a budget under `accept`.")],
    overrides: options.Set = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the loads for a load generator.")
    ] = None,
    measured: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Results of real replays of the loads.")
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Does caching pay? Four loads, with it on and off. Exit status 1 if a gate fails."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations([scenario], plot=plot, report=report)
        given = {} if measured is None else {"measured": measured}
        with ProgressLine(unit="") as progress:
            answer = kvsim.accept(scenario, overrides or (), progress=progress, **given)
        show(answer, json, loads=export, plot=plot, report=report)
    if answer.summary.status == "failed":
        raise typer.Exit(GATE_FAILED)
