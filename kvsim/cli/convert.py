"""`kvsim trace convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, print_json, with_format
from kvsim.cli.progress import ProgressLine

if TYPE_CHECKING:
    from kvsim.reports.trace_files import SavedTrace


def convert(
    traffic: options.Traffic,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet or .jsonl file.")
    ],
    format: options.Format = None,
    overrides: options.Set = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL,...", help="Leave readable: tenant, task, user, model, segment, session."
        ),
    ] = None,
    key_file: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(
            metavar="FILE", help="The key of the hashes. Default: $KVSIM_HASH_KEY, or random."
        ),
    ] = None,
    block_size: Annotated[
        int | None, typer.Option(help="Tokens for each id of a .jsonl output. Default: 512.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write traffic as Parquet with no text, or as Mooncake JSONL for a load generator."""
    with exit_on_bad_input(), ProgressLine() as progress:
        saved = kvsim.convert_trace(
            traffic,
            output,
            with_format(overrides, format),
            block_size=block_size,
            key=key_file.read(1024 * 1024) if key_file else None,
            keep=keep or (),
            progress=progress,
        )
    print_saved(saved, json)


def print_saved(saved: "SavedTrace", json: bool) -> None:
    if json:
        print_json(saved)
        return
    typer.echo(f"Wrote {saved.path}: {saved.requests:,} requests in {saved.bytes:,} bytes")
    for note in saved.notes:
        typer.echo(f"Note: {note}")
