"""What all commands share: options, exit statuses and the form of errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import kvsim

GATE_FAILED = 1
BAD_INPUT = 2

Json = Annotated[bool, typer.Option("--json", help="Print the answer as JSON, and nothing else.")]


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except kvsim.InputError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def print_json(answer: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(answer)))
