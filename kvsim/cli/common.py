"""What all commands share: exit statuses, the form of errors, and their outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import typer
from typer.core import TyperGroup

import kvsim

if TYPE_CHECKING:
    from kvsim.reports.views import Answer

GATE_FAILED = 1
BAD_INPUT = 2


class Commands(TyperGroup):
    """Keeps the arguments as they were typed, for a report to repeat."""

    arguments: ClassVar[list[str]] = []

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        Commands.arguments = list(args)
        return super().parse_args(ctx, args)


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except kvsim.InputError as error:
        _tell(f"error: {error}")
        raise typer.Exit(BAD_INPUT) from None


def with_format(overrides: list[str] | None, trace_format: str | None) -> list[str]:
    return [*(overrides or ()), *([f"workload.format={trace_format}"] if trace_format else ())]


def print_json(answer: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(answer)))


def show(answer: "Answer", as_json: bool, by: Sequence[str] = (), **outputs: Path | None) -> None:
    """Print an answer, and write each output that has a path with `kvsim.save_<its name>`."""
    from kvsim.reports.views import data_of, result_of, view_of

    if as_json:
        print_json(data_of(answer, by))
    else:
        from kvsim.reports.terminal import print_view

        print_view(view_of(answer, by))
    arguments = {"requests": result_of(answer) or answer}
    for name, path in outputs.items():
        if path:
            more = {"by": by, "arguments": Commands.arguments} if name == "report" else {}
            paths = getattr(kvsim, f"save_{name}")(arguments.get(name, answer), path, **more)
            for written in paths or [path]:
                _tell(f"Wrote {written}")


def _tell(message: str) -> None:
    from kvsim.reports.text import printable

    typer.echo(printable(message), err=True)
