"""The `kvsim` command. Everything but Typer is imported when a command needs it."""

import gc
from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli.common import GATE_FAILED, Json, exit_on_bad_input, print_json
from kvsim.cli.memory import memory

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key: --set fleet.replicas=4."),
]
Requests = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row per request (.csv, .parquet).")
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the timeline (.png, .svg, .pdf).")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write summary and timeline as a page (.html).")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"kvsim {kvsim.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predict hit rate, queueing and tail latency of a vLLM or SGLang fleet.

    Exit status: 0 done, 1 a stated SLO was missed, 2 bad input.
    """


@app.command()
def run(
    scenario: Annotated[Path, typer.Argument(help="A scenario, in YAML.")],
    overrides: Set = None,
    json: Json = False,
    requests: Requests = None,
    plot: Plot = None,
    report: Report = None,
) -> None:
    """Replay a scenario's traffic through its fleet."""
    from kvsim.cli.progress import ProgressLine
    from kvsim.reports import files

    outputs = (
        (requests, files.REQUEST_SUFFIXES, files.save_requests),
        (plot, files.PLOT_SUFFIXES, files.save_plot),
        (report, files.REPORT_SUFFIXES, files.save_report),
    )
    with exit_on_bad_input():
        for path, suffixes, _ in outputs:
            if path:
                files.check_destination(path, suffixes)
        with ProgressLine() as progress:
            result = kvsim.run(scenario, overrides or (), progress=progress)
        _print(result.summary, json)
        for path, _, save in outputs:
            if path:
                save(result, path)
                typer.echo(f"Wrote {path}", err=True)
    if result.summary.slo_met is False:
        raise typer.Exit(GATE_FAILED)


@app.command()
def demo(
    overrides: Set = None,
    json: Json = False,
    requests: Requests = None,
    plot: Plot = None,
    report: Report = None,
) -> None:
    """Replay an hour of chat on a fleet that is being rolled.

    Draws kvsim-demo.png, unless another output is asked for.
    """
    from kvsim.studies.run import DEMO

    if not (json or plot or report):
        plot = Path("kvsim-demo.png")
    run(DEMO, overrides, json, requests, plot, report)


app.command()(memory)


def _print(summary: "kvsim.Summary", as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        from kvsim.reports.terminal import print_summary

        print_summary(summary)


def main() -> None:
    # The process is short, and collecting a run's objects at exit would take a tenth of its time.
    gc.disable()
    try:
        app()
    finally:
        gc.freeze()
