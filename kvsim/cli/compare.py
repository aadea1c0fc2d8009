"""`kvsim compare`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, show
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine


def compare(
    scenarios: Annotated[
        list[Path], typer.Argument(metavar="SCENARIO...", help="The first is the baseline.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=V1,V2", help="Compare values: --vary engine.kind=vllm,sglang."),
    ] = None,
    overrides: options.Set = None,
    resamples: options.Resamples = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Run scenarios on the same traffic, and say which differences are real."""
    from kvsim.reports.files import check_destinations
    from kvsim.studies.uncertainty import RESAMPLES

    with exit_on_bad_input():
        check_destinations(scenarios, plot=plot, report=report)
        with ProgressLine("") as progress:
            answer = kvsim.compare(
                scenarios,
                overrides or (),
                vary=vary or (),
                resamples=RESAMPLES if resamples is None else resamples,
                progress=progress,
            )
        show(answer, json, plot=plot, report=report)
