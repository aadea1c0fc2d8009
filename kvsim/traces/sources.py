"""The files of a trace, as streams that can be looked into before they are read."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import IO, Any, Final

from xopen import xopen

from kvsim.scenario.errors import InputError

MAX_LINE_BYTES: Final = 256 * 1024 * 1024
_HEAD_BYTES: Final = 1024 * 1024
_KEY: Final = re.compile(rb'(?<!\\)"([\w. -]{1,64})"\s*:')


class Source:
    """One file, decompressed. `head` has its first bytes, and `stream` still has them all."""

    def __init__(self, name: str, stream: Any, path: Path | None = None) -> None:
        self.name = name  # for messages
        self.path = path  # None inside an archive
        self.stream = BufferedReader(stream, _HEAD_BYTES)
        if self.stream.peek(1).startswith(BOM_UTF8):
            self.stream.read(len(BOM_UTF8))
        self.head: bytes = self.stream.peek(1)

    def json_keys(self) -> set[str]:
        """The JSON keys in its head, at any depth, in lower case."""
        return {key.decode().lower().replace(" ", "_") for key in set(_KEY.findall(self.head))}

    def line(self) -> bytes:
        """Empty at the end."""
        line = self.stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"has a line of over {MAX_LINE_BYTES:,} bytes", self.name)
        return line

    def text(self) -> IO[str]:
        return TextIOWrapper(self.stream, "utf-8", newline="")


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with _reading(path), xopen(path, "rb", threads=0) as stream:
        yield Source(str(path), stream, path)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open a plain or compressed file."""
    with _reading(path), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        yield file


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """A failure to read a file is bad input."""
    try:
        yield
    except UnicodeError:
        raise InputError("is not UTF-8 text", path) from None
    except InputError:
        raise
    except Exception as error:  # each decompressor has error types of its own
        raise InputError(getattr(error, "strerror", None) or f"unreadable: {error}", path) from None
