"""`kvsim trace fit`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, show
from kvsim.cli.progress import ProgressLine


def fit(
    scenario: Annotated[
        Path, typer.Argument(help="Today's fleet, with its log of cached tokens or its metrics.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .yaml for workload.sharing.")
    ],
    overrides: options.Set = None,
    json: options.Json = False,
) -> None:
    """Fit what prompts share to the hits that a fleet recorded."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations([scenario], sharing=output)
        with ProgressLine("") as progress:
            answer = kvsim.fit_sharing(scenario, overrides or (), progress=progress)
        show(answer, json, sharing=output)
