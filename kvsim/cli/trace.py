"""The `kvsim trace` commands."""

import typer

app = typer.Typer(
    no_args_is_help=True, help="Look into traffic, and convert, generate or download it."
)
