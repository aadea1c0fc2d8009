"""The one error that bad input raises."""

from collections.abc import Iterable
from pathlib import Path

Key = tuple[str | int, ...]


class InputError(Exception):
    """Input that cannot be used. `where` is a file and line; `key` is a dotted scenario key."""

    def __init__(self, cause: str, where: str | Path = "", key: str = "") -> None:
        super().__init__(cause, where, key)
        self.cause = cause
        self.where = str(where)
        self.key = key

    def __str__(self) -> str:
        return ": ".join(part for part in (self.where, self.key, self.cause) if part)


def nearest(name: str, known: Iterable[str]) -> str:
    """Say which known name was probably meant, or list them all."""
    from difflib import get_close_matches

    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"expected one of: {', '.join(names)}"
