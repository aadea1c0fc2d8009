"""`kvsim sweep`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import BAD_INPUT, GATE_FAILED, exit_on_bad_input, show
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine

INTERRUPTED = 130


def sweep(
    scenario: Annotated[Path, typer.Argument(help="A scenario, in YAML.")],
    vary: Annotated[
        list[str],
        typer.Option(metavar="KEY=V1,V2", help="A key's values, or a range: fleet.replicas=2..8."),
    ],
    overrides: options.Set = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the table (.csv, .parquet), resumably."
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes here. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Run a scenario at every combination of some keys' values.

    Exit status: 1 if no point meets a stated SLO, 2 if any point could not be run.
    """
    import gc

    from kvsim.reports.files import check_destinations

    gc.enable()  # this process lasts long, and leaves the runs to others
    with exit_on_bad_input():
        check_destinations([scenario], plot=plot, report=report)
        try:
            with ProgressLine(" points") as progress:
                answer = kvsim.sweep(
                    scenario,
                    vary,
                    overrides or (),
                    output=output,
                    workers=workers,
                    scheduler=scheduler,
                    progress=progress,
                )
        except KeyboardInterrupt:
            advice = "The same command resumes." if output else "With -o, a sweep can be resumed."
            typer.echo(f"Interrupted. {advice}", err=True)
            raise typer.Exit(INTERRUPTED) from None
        if output:
            reused = f", with {answer.reused:,} points from its journal" * (answer.reused > 0)
            typer.echo(f"Wrote {output}{reused}", err=True)
        show(answer, json, plot=plot, report=report)
    summary = answer.summary
    if summary.failed_points:
        first = next(point for point in summary.points if point.error is not None)
        count = f"{summary.failed_points:,} of {len(summary.points):,} points could not be run"
        typer.echo(f"error: {count}; point {first.number}: {first.error}", err=True)
        raise typer.Exit(BAD_INPUT)
    if summary.slo_met is False:
        raise typer.Exit(GATE_FAILED)
