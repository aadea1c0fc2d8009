"""The `kvsim trace` commands."""

import typer

from kvsim.cli.convert import convert
from kvsim.cli.fit import fit
from kvsim.cli.generate import generate
from kvsim.cli.reuse import inspect
from kvsim.cli.trace_fetch import fetch

app = typer.Typer(
    no_args_is_help=True, help="Look into traffic, and convert, generate or download it."
)
app.command()(fetch)
app.command()(inspect)
app.command()(convert)
app.command()(generate)
app.command()(fit)
