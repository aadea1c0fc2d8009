"""The `kvsim trace fetch` command."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli.common import exit_on_bad_input
from kvsim.cli.progress import ProgressLine


def fetch(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list the traces.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Default: the current folder."),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option("--from", metavar="URL", help="A mirror's folder of the files.")
    ] = None,
    sha256: Annotated[
        str | None, typer.Option(metavar="HEX", help="The checksum that the file must have.")
    ] = None,
) -> None:
    """Download a public trace, check its SHA-256, and print where it is."""
    from kvsim.traces.downloads import PUBLIC_TRACES, public_trace

    with exit_on_bad_input():
        if name is None:
            if folder or mirror or sha256:
                raise kvsim.InputError("name a trace; 'kvsim trace fetch' alone lists them")
            for each, trace in PUBLIC_TRACES.items():
                need = "" if all(trace.files.values()) else " (needs --sha256)"
                typer.echo(f"{each:<25}{trace.licence:<12}{trace.credit}{need}")
            return
        with ProgressLine(" bytes") as progress:
            path = kvsim.fetch_trace(
                name, folder or ".", mirror=mirror, sha256=sha256, progress=progress
            )
    trace = public_trace(name)
    typer.echo(f"Licence: {trace.licence}. Credit: {trace.credit}.", err=True)
    typer.echo(path)
