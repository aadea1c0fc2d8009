"""Numbers with decimal commas or thousands marks. Other cells settle what 1,234 means."""

import re
from collections.abc import Iterable
from math import isfinite

_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_NUMBER = re.compile(r"[-+]?(?=[.,]*\d)[\d.,]{1,60}(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
_SWAP = str.maketrans(",.", ".,")


class BadCell(Exception):
    """Its text ends a sentence about the cell, and quotes nothing that might be a prompt."""


class UnclearCell(BadCell):
    """A later row may settle it."""


class Numbers:
    """The numbers of one file."""

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()

    def observe(self, cells: Iterable[str], whole: bool = False) -> None:
        for cell in cells:
            if "." not in cell and "," not in cell:
                continue
            if mark := _decimal_mark(_SPACES.sub("", cell)):
                self._decimal_marks.add(mark)
            elif whole and _GROUPED["."].fullmatch(cell) and not cell.endswith(".000"):
                self._decimal_marks.add(",")  # as 1.234 tokens cannot be a fraction

    def number(self, cell: str, whole: bool = False) -> int | float:
        """Never negative. Exact if it has no fraction."""
        if cell.isdecimal() and len(cell) < 30:
            return int(cell)
        cell = _SPACES.sub("", cell)
        if not _NUMBER.fullmatch(cell):
            raise BadCell("is not a number" if cell else "is empty")
        try:
            plain = self._plain(cell, whole)
            value = int(plain) if plain.isdecimal() else float(plain)
        except ValueError:
            cause = f"is {cell[:40]}, and it is unclear which mark is the decimal"
            raise UnclearCell(f"{cause}; save without thousands separators") from None
        if not isfinite(value) or value < 0:
            raise BadCell(f"is {value:g}; expected 0 or more")
        return value

    def count(self, cell: str) -> int:
        value = self.number(cell, whole=True)
        if value != int(value) or value > 1e18:
            raise BadCell(f"is {value:g}; expected a whole number")
        return int(value)

    def _plain(self, cell: str, whole: bool) -> str:
        """With a decimal point and no grouping."""
        mark = _decimal_mark(cell)
        if mark is None:
            if len(self._decimal_marks) == 1:
                (mark,) = self._decimal_marks
            elif ("." if whole else ",") in cell:
                raise ValueError
        if mark == ",":
            cell = cell.translate(_SWAP)
        digits = cell.partition(".")[0]
        if "," in digits and not _GROUPED[","].fullmatch(digits):
            raise ValueError
        return cell.replace(",", "", digits.count(","))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_SPACES.sub("", cell)) is not None


def _decimal_mark(cell: str) -> str | None:
    """The mark that this cell alone shows to be the decimal one."""
    if ("." not in cell and "," not in cell) or not _NUMBER.fullmatch(cell):
        return None
    mark = "." if cell.rfind(".") > cell.rfind(",") else ","
    return None if _GROUPED[mark].fullmatch(cell) else mark
