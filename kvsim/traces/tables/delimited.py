"""A CSV file as people save it: any common separator, a title above the header, blank rows."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Final

from kvsim.scenario.errors import InputError

MAX_TITLE_LINES: Final = 30
TOTALS: Final = frozenset(["total", "totals", "grand total", "subtotal", "sum", "mean", "average"])
_MAX_HEADER_CHARS: Final = 2**20


class Delimited:
    """The lines that follow a header."""

    def __init__(self, lines: Iterator[str], header: list[str], separator: str, line: int) -> None:
        self.header = header
        self._lines = lines
        self._separator = separator
        self._header_line = line

    def rows(self, name: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells, of which it has at least as many as there are titles."""
        reader = csv.reader(
            self._lines, delimiter=self._separator, skipinitialspace=True, strict=True
        )
        header = [title(each) for each in self.header]
        width = max([n + 1 for n, each in enumerate(header) if each])
        first = self.header[0].lower()
        try:
            for raw in reader:
                cells = [each.strip() for each in raw]
                if not any(cells):
                    continue
                # Files that were joined repeat their header, and perhaps a byte-order mark.
                start = cells[0].lower().strip('\ufeff"')
                if start == first and [title(each) for each in cells] == header:
                    continue
                line = self._header_line + reader.line_num
                if len(cells) < width or (len(cells) > len(header) and any(cells[len(header) :])):
                    cause = f"has {len(cells)} cells, but the header has {width}"
                    raise InputError(cause, f"{name}:{line}")
                yield line, cells
        except csv.Error as error:
            cause = f"the CSV is cut short or wrongly quoted ({error})"
            raise InputError(cause, f"{name}:{self._header_line + reader.line_num}") from None


def find_header(lines: Iterator[str], is_header: Callable[[list[str]], bool]) -> Delimited | None:
    """The first line that passes for a header, under any separator."""
    csv.field_size_limit(2**30)  # a column can hold whole prompts
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES)):
        start = line[:_MAX_HEADER_CHARS].splitlines()[:1]
        for separator in ",;\t|":
            cells: list[str] = next(
                csv.reader(start, delimiter=separator, skipinitialspace=True), []
            )
            header = [each.strip() for each in cells]
            if is_header(header):
                return Delimited(lines, header, separator, number + 1)
    return None


def label(cells: list[str]) -> str:
    """A row's first word, to compare with TOTALS."""
    return (cells[0] or next(filter(None, cells))).lower().rstrip(":")


def title(cell: str) -> str:
    """'TTFT (ms)' is 'ttft_ms'."""
    return re.sub(r"[\W_]+", "_", cell.lower().replace("µ", "u")).strip("_")
