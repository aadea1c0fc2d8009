"""The `kvsim metrics` commands."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, show
from kvsim.cli.progress import ProgressLine

app = typer.Typer(no_args_is_help=True, help="Read a fleet's Prometheus metrics.")

Engine = Annotated[str, typer.Option(metavar="vllm|sglang", help="Whose metrics they are.")]
Select = Annotated[
    str | None, typer.Option(metavar="MATCHERS", help='Picks one fleet: namespace="prod",app="a".')
]
Step = Annotated[int, typer.Option(min=1, max=3600, help="Seconds between samples.")]
_STEP_S = 30
_WHEN = "2026-03-03T09:00Z, now-6h or Unix seconds."


@app.command()
def query(engine: Engine, select: Select = None, step_s: Step = _STEP_S) -> None:
    """Print the range query that kvsim needs, to run in Prometheus or Grafana."""
    with exit_on_bad_input():
        typer.echo(kvsim.metrics_query(engine, select, step_s))
    typer.echo(
        f"Run it with a step of {step_s} s. Save the reply of /api/v1/query_range; or export"
        " Grafana's CSV with 'Series joined by time' on and 'Formatted data' off.",
        err=True,
    )


@app.command()
def fetch(
    url: Annotated[str, typer.Argument(help="The Prometheus server's address.")],
    engine: Engine,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help=_WHEN)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .json file.")],
    end: Annotated[str, typer.Option("--until", metavar="TIME", help=_WHEN)] = "now",
    select: Select = None,
    step_s: Step = _STEP_S,
) -> None:
    """Fetch metrics to a file. A bearer token is taken from KVSIM_PROMETHEUS_TOKEN."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations((), metrics=output)
        with ProgressLine(" steps") as progress:
            metrics = kvsim.fetch_metrics(
                url,
                engine=engine,
                start=start,
                end=end,
                select=select,
                step_s=step_s,
                progress=progress,
            )
        show(metrics, False, metrics=output)


@app.command()
def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Or folders of them.")],
    date_order: Annotated[
        str | None, typer.Option(metavar="day-first|month-first", help="Of a CSV's dates.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Show what fetched metrics, saved range queries or Grafana exports hold."""
    with exit_on_bad_input():
        show(kvsim.read_metrics(files, date_order), json)
