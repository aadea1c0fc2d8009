"""Progress on standard error, for runs that are long enough to need it."""

import sys
from time import monotonic


class ProgressLine:
    """Rewrites one line on a terminal; in a log, adds a line now and then."""

    def __init__(self, unit: str = " requests") -> None:
        self._unit = unit
        self._terminal = sys.stderr.isatty()
        self._due = monotonic() + (1 if self._terminal else 2)
        self._width = 0

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if monotonic() < self._due:
            return
        self._due = monotonic() + (0.2 if self._terminal else 5)
        text = f"{stage}: {done:,}" + (f" of {total:,}" if total else "") + self._unit
        if self._terminal:
            self._width = max(self._width, len(text))
            print(text.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        else:
            print(text, file=sys.stderr)

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
