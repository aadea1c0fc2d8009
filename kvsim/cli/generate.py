"""`kvsim trace generate`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input
from kvsim.cli.convert import print_saved


def generate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PRESET",
            help="chat, rag, agent or shared-prefix; or a scenario with workload.generate.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet or .jsonl file.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key: --set duration_s=600."),
    ] = None,
    block_size: Annotated[
        int | None, typer.Option(help="Tokens for each id of a .jsonl output. Default: 512.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Make traffic from a preset or a description, and write it to a file."""
    with exit_on_bad_input():
        trace = kvsim.generate_trace(source, overrides or ())
        saved = kvsim.save_trace(trace, output, block_size=block_size)
    print_saved(saved, json)
