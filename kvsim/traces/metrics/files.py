"""Metrics in files: kvsim's own, saved range queries, and Grafana's CSV exports."""

import re
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec
from msgspec import Struct

from kvsim.scenario.errors import InputError
from kvsim.traces.files import Files
from kvsim.traces.metrics.assemble import ASK, assemble
from kvsim.traces.metrics.types import Metrics, Series
from kvsim.traces.sources import MAX_LINE_BYTES, Source, open_source
from kvsim.traces.tables.delimited import MAX_TITLE_LINES

_SIGNS = re.compile(
    rb'\A\s*\{\s*"(kvsim_metrics"|status"\s*:\s*"\w+"\s*,\s*"(data|errorType|warnings|isPartial)"'
    rb'|data"\s*:\s*\{\s*"result)'
)
_NAME = re.compile(rb'(?i)(vllm|sglang)[:_]\w{1,80}(\{|"+,)')
_TIME = re.compile(rb'(?i)(^|[,;\t|]) {0,9}"? {0,9}time(stamp)? {0,9}"? {0,9}([,;\t|]|$)')
_SCRAPE = re.compile(rb"(?s)\A# (HELP|TYPE) .*?\b(vllm|sglang)[:_]")


class _Result(Struct):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []


class _Data(Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Reply(Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []
    is_partial: bool = False


def recognises(source: Source) -> bool:
    head = source.head[:8192]
    if head.lstrip().startswith((b"{", b"[")):
        return _SIGNS.match(head) is not None
    lines = source.head.splitlines()[:MAX_TITLE_LINES]
    is_export = any(_NAME.search(line) and _TIME.search(line) for line in lines)
    return is_export or _SCRAPE.search(source.head) is not None


def holds_metrics(path: Path) -> bool:
    if path.is_dir():
        first = min((each for each in path.iterdir() if each.name[0] != "."), default=None)
        return first is not None and first.is_file() and holds_metrics(first)
    if not path.is_file():
        return False
    with open_source(path) as source:
        return recognises(source)


def read_metrics(
    files: str | PathLike[str] | Iterable[str | PathLike[str]], date_order: str | None = None
) -> Metrics:
    """Read one fleet's metrics from files or folders. Bad input raises InputError."""
    paths = [Path(files)] if isinstance(files, str | PathLike) else [Path(each) for each in files]
    if date_order not in (None, "day-first", "month-first"):
        raise InputError("expected day-first or month-first", "--date-order")
    reading = Reading(date_order)
    visitor = Files(reading.read)
    for path in paths:
        visitor.visit(path)
    return reading.metrics()


class Reading:
    def __init__(self, date_order: str | None) -> None:
        self._date_order = date_order
        self._names: list[str] = []
        self._series: list[Series] = []
        self._saved: Metrics | None = None

    def read(self, source: Source) -> None:
        self._names.append(source.name)
        if not source.head.lstrip().startswith(b"{"):
            if _SCRAPE.search(source.head):
                raise InputError(f"is one scrape, which has no times. {ASK}", source.name)
            from kvsim.traces.metrics.grafana import read_export

            lines = iter(partial(source.text().readline, MAX_LINE_BYTES), "")
            self._series += read_export(lines, source.name, self._date_order)
        elif version := re.search(rb'"kvsim_metrics"\s*:\s*(\d*)', source.head):
            if version[1] != b"1":
                raise InputError("is from a later kvsim; upgrade to read it", source.name)
            try:
                self._saved = msgspec.json.decode(source.stream.read(), type=Metrics)
            except (msgspec.MsgspecError, RecursionError) as error:
                raise InputError(f"is damaged ({error})", source.name) from None
        else:
            self._series += reply_series(source.stream.read(), source.name)
        if self._saved and len(self._names) > 1:
            raise InputError("a fetched file stands alone; fetch the whole period", source.name)

    def metrics(self) -> Metrics:
        more = f" and {len(self._names) - 1:,} more" * (len(self._names) > 1)
        return self._saved or assemble(self._series, "".join(self._names[:1]) + more)


def reply_series(body: bytes, where: str) -> list[Series]:
    """From the reply to a range query."""
    try:
        reply = msgspec.json.decode(body, type=_Reply)
        if reply.status != "success" or reply.data is None:
            raise InputError(f"the query was refused: {reply.error[:300] or reply.status}", where)
        if reply.warnings or reply.is_partial:
            why = "; ".join(reply.warnings)[:300] or "the server says so"
            raise InputError(f"the reply is partial: {why}", where)
        if reply.data.result_type != "matrix":
            raise InputError("is of an instant query; use /api/v1/query_range", where)
        results = msgspec.json.decode(reply.data.result, type=list[_Result], strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"is not a whole reply to a range query ({error})", where) from None
    return [
        Series(each.metric.pop("__name__", ""), each.metric, dict(each.values)) for each in results
    ]
