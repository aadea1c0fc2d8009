"""The files that make a trace: those named, and those in the folders and archives named."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, Final

from kvsim.scenario.errors import InputError
from kvsim.traces.sources import Source, open_member, open_source, unpacking

MAX_FILES: Final = 1_000_000
_NAMED_IN_NOTE: Final = 5
_PAPERWORK: Final = (
    r"(?i)(licen[cs]e|readme|notice|copying|sha\d+sums)([-_][\w-]*)?(\.txt|\.rst)?|.*\.md|_SUCCESS"
)


class Files:
    """Hands each file to `read`, one at a time and without unpacking any to disk."""

    def __init__(self, read: Callable[[Source], None]) -> None:
        self._read = read
        self._count = 0
        self._folders: set[Path] = set()
        self._skipped: list[str] = []

    def visit(self, path: Path) -> None:
        with unpacking(str(path)):
            exists, is_folder = path.exists(), path.is_dir()
        if not exists:
            raise InputError(f"no such file: {path}", key="workload.trace")
        if is_folder:
            self._visit_folder(path)
            return
        with open_source(path) as source:
            if _is_tar(source):
                self._visit_tar(source)
            elif _is_zip(source):
                self._visit_zip(path)
            else:
                self._take(source)

    def notes(self) -> list[str]:
        if not self._skipped:
            return []
        names = ", ".join(self._skipped[:_NAMED_IN_NOTE])
        more = len(self._skipped) - _NAMED_IN_NOTE
        return [f"Not read as traffic: {names}{f' and {more:,} more' if more > 0 else ''}."]

    def _visit_folder(self, folder: Path) -> None:
        if folder.resolve() in self._folders:  # a link can lead back
            return
        self._folders.add(folder.resolve())
        with unpacking(str(folder)):
            paths = sorted(folder.iterdir())
        for path in paths:
            if self._wanted(path.name, path.is_dir()):
                self.visit(path)

    def _visit_tar(self, source: Source) -> None:
        import tarfile

        with unpacking(source.name):
            archive = tarfile.open(fileobj=source.stream, mode="r|")  # noqa: SIM115
        while True:
            with unpacking(source.name):
                member = archive.next()
            if member is None:
                break
            if self._wanted(member.name, member.isdir()) and not member.isdir():
                name = f"{source.name}/{member.name}"
                stream = archive.extractfile(member) if member.isfile() else None
                if stream is None:
                    raise InputError("is not a plain file; unpack the archive first", name)
                with open_member(name, stream) as inner:
                    self._take(inner)
        # tarfile takes a broken header for the end, and stops before a compressor's checksum.
        rest: Any = archive.fileobj
        intact = rest.tell() - archive.offset == tarfile.BLOCKSIZE
        while intact and (padding := rest.read(2**16)):
            intact = not padding.strip(b"\0")
        if not intact:
            raise InputError("is damaged or cut short", source.name)

    def _visit_zip(self, path: Path) -> None:
        from zipfile import ZipFile

        with unpacking(str(path)):
            archive = ZipFile(path)
        with archive:
            for member in sorted(archive.infolist(), key=lambda each: each.filename):
                if self._wanted(member.filename, member.is_dir()) and not member.is_dir():
                    name = f"{path}/{member.filename}"
                    with unpacking(name):
                        stream = archive.open(member)
                    with stream, open_member(name, stream) as inner:
                        self._take(inner)

    def _wanted(self, name: str, is_folder: bool) -> bool:
        self._count += 1
        if self._count > MAX_FILES:
            raise InputError(f"has over {MAX_FILES:,} files", key="workload.trace")
        path = PurePosixPath(name)
        hidden = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
        if hidden or (not is_folder and re.fullmatch(_PAPERWORK, path.name)):
            self._skipped.append(name)
            return False
        return True

    def _take(self, source: Source) -> None:
        if source.head.startswith(b"version https://git-lfs"):
            cause = "is a Git LFS pointer, not the data; fetch that with 'git lfs pull'"
            raise InputError(cause, source.name)
        if _is_tar(source) or _is_zip(source):
            raise InputError("is an archive in an archive; unpack the outer one", source.name)
        if source.head.strip() or len(source.head) > 1000:
            self._read(source)
        else:
            self._skipped.append(f"{PurePosixPath(source.name).name} (empty)")


def _is_tar(source: Source) -> bool:
    return source.head[257:265] in (b"ustar\x0000", b"ustar  \x00")


def _is_zip(source: Source) -> bool:
    is_workbook = source.name.lower().endswith((".xlsx", ".xlsm", ".ods"))
    return source.head.startswith(b"PK\x03\x04") and not is_workbook
