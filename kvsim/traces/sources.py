"""One file of a trace, as a stream that can be looked into before it is read."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import IO, Any, Final

from xopen import xopen

from kvsim.scenario.errors import InputError

MAX_LINE_BYTES: Final = 256 * 2**20
MAX_FILE_BYTES: Final = 256 * 2**30
_HEAD_BYTES: Final = 2**20
_KEY: Final = re.compile(rb'"(?<!\\")([\w. -]{1,64})"\s*:')


class Source:
    """One file, decompressed. `head` has its first bytes, and `stream` still has them all."""

    def __init__(self, name: str, stream: Any, path: Path | None = None) -> None:
        self.name = name  # for messages
        self.path = path  # None inside an archive
        self.stream = BufferedReader(_Checked(name, stream), _HEAD_BYTES)
        if self.stream.peek(1).startswith(BOM_UTF8):
            self.stream.read(len(BOM_UTF8))
        self.head: bytes = self.stream.peek(1)
        self._keys: set[str] | None = None

    def json_keys(self) -> set[str]:
        """The JSON keys in its head, at any depth, in lower case."""
        if self._keys is None:
            found = set(_KEY.findall(self.head))
            self._keys = {key.decode().strip().lower().replace(" ", "_") for key in found}
        return self._keys

    def line(self) -> bytes:
        """Empty at the end."""
        line = self.stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"has a line of over {MAX_LINE_BYTES:,} bytes", self.name)
        return line

    def text(self) -> IO[str]:
        return TextIOWrapper(self.stream, "utf-8", newline="")


class _Checked(RawIOBase):
    """Fills each buffer, which not every decompressor does, and names the file that fails."""

    def __init__(self, name: str, stream: Any) -> None:
        self._name = name
        self._stream = stream
        self._bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        with unpacking(self._name):
            while filled < len(buffer) and (data := self._stream.read(len(buffer) - filled)):
                buffer[filled : filled + len(data)] = data
                filled += len(data)
        self._bytes += filled
        if self._bytes > MAX_FILE_BYTES:
            raise InputError(f"holds over {MAX_FILE_BYTES // 2**30} GiB", self._name)
        return filled


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open a plain or compressed file."""
    with _decompressed(str(path), path) as stream:
        yield Source(str(path), stream, path)


@contextmanager
def open_member(name: str, stream: IO[bytes]) -> Iterator[Source]:
    """Open a plain or compressed file of an archive."""
    with _decompressed(name, BufferedReader(_Checked(name, stream))) as plain:
        yield Source(name, plain)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    with open_source(path) as source:
        yield TextIOWrapper(source.stream, "utf-8")


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Around a call that opens or decompresses, and no more: its failure is bad input."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each decompressor has error types of its own
        raise InputError(getattr(error, "strerror", None) or f"unreadable: {error}", name) from None


@contextmanager
def _decompressed(name: str, file: Any) -> Iterator[IO[bytes]]:
    with unpacking(name):
        stream = xopen(file, "rb", threads=0)
    with stream:
        try:
            yield stream
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text", name) from None
