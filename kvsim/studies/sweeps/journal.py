"""Finished points, one JSON line each, from which an interrupted sweep resumes."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from kvsim.scenario.errors import InputError
from kvsim.studies.sweeps.measure import Outcome

_TITLE = b"kvsim sweep journal 1\n"


class Journal:
    """Lines are only ever added, so those of other scenarios stay for when they are wanted."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, wanted: set[str]) -> dict[str, Outcome]:
        """Creates it if there is none."""
        found = {}
        try:
            with self.path.open("a+b") as file:
                file.seek(0)
                line = file.readline(len(_TITLE))
                if not _TITLE.startswith(line):
                    raise InputError("is not a sweep's journal; choose another name", self.path)
                if line != _TITLE:
                    file.write(_TITLE[len(line) :])
                    return {}
                for line in file:
                    with suppress(msgspec.DecodeError, UnicodeError):  # torn, so it is run again
                        fingerprint, outcome = msgspec.json.decode(line, type=tuple[str, Outcome])
                        if fingerprint in wanted:
                            found[fingerprint] = outcome
                if not line.endswith(b"\n"):
                    file.write(b"\n")
        except OSError as error:
            raise self._unwritable(error) from None
        return found

    def add(self, fingerprint: str, outcome: Outcome) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode((fingerprint, outcome)) + b"\n")
                file.flush()
                os.fsync(file)
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"cannot be written: {error.strerror or error}", self.path)
