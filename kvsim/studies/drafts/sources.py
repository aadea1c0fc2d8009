"""What each kind of file says about a scenario. A new kind is one function in `_KINDS`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from kvsim.scenario.errors import InputError
from kvsim.scenario.launch import MAX_CHARACTERS, parse_command
from kvsim.studies.manifests.lines import SERVER
from kvsim.studies.manifests.reading import Manifest, read_manifest
from kvsim.traces.sources import open_source

_JSON_MANIFEST = re.compile(rb'\W{0,200}"apiVersion"\s*:')
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")


@dataclass
class Findings:
    traces: list[str] = field(default_factory=list)
    command: str | None = None
    command_origin: str = "--command"
    manifest_files: list[Path] = field(default_factory=list)
    manifest: Manifest | None = None


def read_files(paths: Iterable[Path], command: str | None, deployment: str | None) -> Findings:
    findings = Findings(command=command)
    for path in paths:
        if not path.exists():
            raise InputError("no such file", path)
        next(kind for kind in _KINDS if kind(path, findings))
    if findings.manifest_files:
        findings.manifest = read_manifest(findings.manifest_files, deployment, findings.command)
    elif deployment:
        raise InputError("needs a manifest among the files", "--deployment")
    return findings


def _manifest(path: Path, findings: Findings) -> bool:
    suffix = path.suffix.lower()
    found = suffix in (".yaml", ".yml")
    if suffix == ".json" and path.is_file():
        with open_source(path) as source:
            found = bool(_JSON_MANIFEST.match(source.head))
    if found:
        findings.manifest_files.append(path)
    return found


def _launch_line(path: Path, findings: Findings) -> bool:
    """A log's prompts may quote a launch line, so tables and JSON are never taken for one."""
    if not path.is_file() or path.suffix.lower() in _TABLES:
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None
    if "\0" in text or text.lstrip().startswith(("{", "[")):
        return False
    if path.suffix.lower() != ".sh" and not SERVER.search(text):
        return False
    if findings.command is not None:
        raise InputError(f"is a second launch line, after {findings.command_origin}", path)
    try:
        parse_command(text)
    except InputError as error:
        raise InputError(error.cause, path) from None
    findings.command, findings.command_origin = text, str(path)
    return True


def _trace(path: Path, findings: Findings) -> bool:
    findings.traces.append(str(path))
    return True


# Each takes a file and returns True, or leaves it to the next. Any file may be a trace.
_KINDS: tuple[Callable[[Path, Findings], bool], ...] = (_manifest, _launch_line, _trace)
