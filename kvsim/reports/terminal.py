"""An answer as tables in a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from kvsim.reports.text import printable
from kvsim.reports.wording import Table as Rows
from kvsim.reports.wording import View


def print_view(view: View) -> None:
    view = printable(view)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(*view.headline, sep="\n", end="\n\n", style="bold")
    console.print(_pairs(view.facts))
    _print_tables(console, view.tables)
    for title, lines, tables in view.sections:
        console.print(f"\n{title}", style="bold")
        for line in lines:
            console.print(line)
        _print_tables(console, tables)
    if view.notes:
        console.print("", _pairs([("Note", note) for note in view.notes]))
    if view.command:
        console.print("", *view.command, sep="\n", soft_wrap=True)


def _print_tables(console: Console, tables: list[Rows]) -> None:
    for header, rows, footnote in tables:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for index, title in enumerate(header):
            # A figure that does not fit is folded: a cut one would read as another number.
            table.add_column(title, justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*row, style="red" if "MISSED" in row[1:] else None)
        console.print("", table)
        if footnote:
            console.print(footnote, style="dim")


def _pairs(pairs: list[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for pair in pairs:
        grid.add_row(*pair)
    return grid
