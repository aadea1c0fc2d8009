"""The `kvsim` command. Everything but Typer is imported when a command needs it."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import kvsim
from kvsim.cli import metrics, trace
from kvsim.cli.accept import accept
from kvsim.cli.bill import bill
from kvsim.cli.calibration import calibrate, validate
from kvsim.cli.common import GATE_FAILED, Commands, exit_on_bad_input, show
from kvsim.cli.compare import compare
from kvsim.cli.init import init, schema
from kvsim.cli.layout import layout, scopes
from kvsim.cli.memory import memory
from kvsim.cli.options import By, Impact, Intervals, Json, Plot, Report, Requests, Resamples, Set
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine
from kvsim.cli.reuse import curve
from kvsim.cli.size import size
from kvsim.cli.sweep import sweep

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    by: By = None,
    impact: Impact = False,
    json: Json = False,
    requests: Requests = None,
    plot: Plot = None,
    report: Report = None,
    plugins: Plugins = None,
    intervals: Intervals = False,
    resamples: Resamples = None,
) -> None:
    """Replay a scenario's traffic through its fleet."""
    from kvsim.reports.files import check_destinations
    from kvsim.sim.results.breakdown import parse_splits

    outputs = {"requests": requests, "plot": plot, "report": report}
    with exit_on_bad_input():
        check_destinations([scenario], **outputs)
        parse_splits(by or ())
        study: Callable[..., Any] = kvsim.impact if impact else kvsim.run
        intervals = intervals or resamples is not None
        if intervals:
            if impact:
                raise kvsim.InputError("cannot be combined with --impact", "--intervals")
            study = kvsim.intervals
            if resamples is not None:
                study = partial(study, resamples=resamples)
        with ProgressLine("" if intervals else " requests") as progress:
            answer = study(scenario, overrides or (), progress=progress)
        show(answer, json, by or (), **outputs)
    result = answer.result if isinstance(answer, kvsim.Impact | kvsim.Intervals) else answer
    if result.summary.slo_met is False:
        raise typer.Exit(GATE_FAILED)


@app.command()
def demo(
    overrides: Set = None,
    by: By = None,
    impact: Impact = True,
    json: Json = False,
    requests: Requests = None,
    plot: Plot = None,
    report: Report = None,
    plugins: Plugins = None,
) -> None:
    """Replay an hour of chat on a fleet that is being rolled, and show what that costs.

    Draws kvsim-demo.png, unless another output is asked for.
    """
    from kvsim.studies.run import DEMO

    if not (json or plot or report):
        plot = Path("kvsim-demo.png")
    with exit_on_bad_input():
        impact = impact and bool(kvsim.load_scenario(DEMO, overrides or ()).changes)
    run(DEMO, overrides, by, impact, json, requests, plot, report)


for command in (
    size,
    compare,
    sweep,
    curve,
    bill,
    layout,
    scopes,
    accept,
    init,
    schema,
    calibrate,
    validate,
    memory,
):
    app.command()(command)
app.add_typer(trace.app, name="trace")
app.add_typer(metrics.app, name="metrics")


def main() -> None:
    # The process is short, and collecting a run's objects at exit would take a tenth of its time.
    gc.disable()
    try:
        app()
    finally:
        gc.freeze()
