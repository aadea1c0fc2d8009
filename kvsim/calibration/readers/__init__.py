"""Benchmark result files -> runs and steps. A file's format is told from its content."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from kvsim.calibration.readers import (
    aiperf,
    aiperf_summary,
    guidellm,
    inference_perf,
    inference_perf_requests,
    one_batch,
    one_batch_csv,
    requests_csv,
    sglang_serving,
    steps_csv,
    vllm_serve,
)
from kvsim.calibration.readers.records import NotResults, Record, records_in
from kvsim.calibration.readers.table import Names, Table, find_table
from kvsim.calibration.runs import Run, Steps, figures_of
from kvsim.scenario.errors import InputError
from kvsim.traces.sources import open_text

__all__ = ["figures_of", "read_results"]

MAX_BYTES = 2**30
_SUFFIX = re.compile(r"\.(jsonl?|ndjson|[ct]sv)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_UNKNOWN = (
    "not a known benchmark result; expected the JSON of vllm bench serve, sglang.bench_serving, "
    "bench_one_batch, guidellm, AIPerf or inference-perf, or a CSV of requests or of steps"
)


class _JsonFormat(Protocol):
    def recognises(self, record: Record) -> bool: ...
    def read(self, records: list[Record], name: str) -> Iterable[Run | Steps]: ...


class _CsvFormat(Protocol):
    NAMES: Names
    MARKS: tuple[str, ...]

    def read(self, table: Table, name: str) -> Iterable[Run | Steps]: ...


_JSON_FORMATS: tuple[_JsonFormat, ...] = (
    vllm_serve,
    sglang_serving,
    one_batch,
    guidellm,
    aiperf,
    aiperf_summary,
    inference_perf,
    inference_perf_requests,
)
_CSV_FORMATS: tuple[_CsvFormat, ...] = (steps_csv, one_batch_csv, requests_csv)


def read_results(paths: Iterable[str | Path]) -> list[Run | Steps]:
    """In the order given. A folder stands for the result files directly in it."""
    results: list[Run | Steps] = []
    for path in map(Path, paths):
        try:
            results += _read_folder(path) if path.is_dir() else _read_file(path)
        except OSError as error:
            raise InputError(error.strerror or "unreadable", path) from None
    return results


def _read_folder(folder: Path) -> list[Run | Steps]:
    results: list[Run | Steps] = []
    for path in sorted(folder.iterdir(), key=_natural):
        if _SUFFIX.search(path.name) and not path.name.startswith(".") and not path.is_dir():
            with suppress(NotResults):
                results += _read_file(path)
    if not results:
        raise InputError("has no benchmark results directly in it", folder)
    return inference_perf_requests.merge(aiperf_summary.merge(results))


def _natural(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]


def _read_file(path: Path) -> list[Run | Steps]:
    with open_text(path) as file:
        if path.stat().st_size > MAX_BYTES or len(text := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError("holds more than the limit of 1 GiB of text", path)
    if not text or text.isspace():
        raise InputError("is empty", path)
    name = _SUFFIX.sub("", path.name)
    if re.match(r'\s*(\{|\[\s*[][{"\d])', text):
        results = _read_json(records_in(text, path), name)
    else:
        results = _read_csv(text, path, name)
    if not results:
        raise NotResults(_UNKNOWN, path)
    return _numbered(results)


def _read_json(records: list[Record], name: str) -> list[Run | Steps]:
    results: list[Run | Steps] = []
    for found, group in groupby(records, _format_of):
        if found is not None:
            results += found.read(list(group), name)
        elif any(map(_format_of, records)):
            raise InputError("not a benchmark result, unlike the rest", next(group).where)
    return results


def _read_csv(text: str, path: Path, name: str) -> list[Run | Steps]:
    for each in _CSV_FORMATS:
        if table := find_table(text, path, each.NAMES, each.MARKS):
            return list(each.read(table, name))
    return []


def _format_of(record: Record) -> _JsonFormat | None:
    return next((each for each in _JSON_FORMATS if each.recognises(record)), None)


def _numbered(results: list[Run | Steps]) -> list[Run | Steps]:
    uses = Counter(each.name for each in results)
    return [
        replace(each, name=f"{each.name} #{n}") if uses[each.name] > 1 else each
        for n, each in enumerate(results, 1)
    ]
