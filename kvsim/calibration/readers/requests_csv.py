"""A CSV with one row a request."""

import re
from collections.abc import Iterator

from kvsim.calibration.readers.assemble import checked, noted, sampled_run
from kvsim.calibration.readers.table import Names, Row, Table
from kvsim.calibration.runs import Load, Run, Sample
from kvsim.scenario.errors import InputError

NAMES: Names = {
    "input": ("input_tokens", "prompt_tokens", "input_len", "input_length"),
    "output": ("output_tokens", "completion_tokens", "output_len", "output_length"),
    "ttft_s": ("ttft", "time_to_first_token"),
    "e2e_s": ("e2e", "e2el", "e2e_latency", "latency", "request_latency"),
    "sent_s": ("sent", "send", "send_unix", "arrival", "arrival_unix", "start"),
    "queued_s": ("queued",),
    "first_token_s": ("first_token",),
    "finished_s": ("finished", "last_token", "end"),
    "cached": ("cached_tokens",),
    "outcome": ("outcome", "ok", "success", "status"),
    "error": ("error",),
    "index": ("index",),
    "replica": ("replica",),
    "concurrency": ("concurrency", "max_concurrency"),
    "rate": ("qps",),
}
MARKS: tuple[str, ...] = ("input", "output", "ttft_s", "e2e_s", "first_token_s", "finished_s")
_SUCCESS = re.compile(r"completed?|ok|success(ful)?|succeeded|true|yes|1(\.0)?|200")
_FAILURE = re.compile(
    r"(abort|reject|time|fail|error|cancel|incomplete).*|false|no|0(\.0)?|[45]\d\d"
)


def read(table: Table, name: str) -> Iterator[Run]:
    if "completed" in table.header and "duration" in table.header:
        raise InputError("has a row for each run; give the tool's own result files", table.path)
    table.require("input", "output")
    columns = table.columns
    # 'queued' is also a common name for a wait, so it is a send time only where one is needed.
    if "queued_s" in columns and "ttft_s" not in columns:
        columns.setdefault("sent_s", columns["queued_s"])
    for span, instant in (("ttft_s", "first_token_s"), ("e2e_s", "finished_s")):
        if span not in columns:
            table.require("sent_s" if instant in columns else span)
    for run_name, rows in table.runs(name, "concurrency"):
        where = str(table.path) if len(rows) == len(table.rows) else rows[0].where
        samples = [_sample(table, row) for row in rows if _succeeded(table, row)]
        load = _load(table, rows[0])
        run = sampled_run(run_name, where, "CSV", samples, len(rows) - len(samples), load)
        if load is None and "sent_s" not in columns:
            run = noted(run, "it has no send times or load, so all requests are taken as one burst")
        if (replicas := len({table.text(row, "replica") for row in rows} - {""})) > 1:
            run = noted(run, f"its requests were spread over {replicas} replicas")
        yield run


def _succeeded(table: Table, row: Row) -> bool:
    if column := table.columns.get("outcome"):
        outcome = table.text(row, "outcome").lower()
        if _FAILURE.fullmatch(outcome):
            return False
        if not _SUCCESS.fullmatch(outcome):
            cause = f"'{column.title}' is unclear; expected completed, failed, 1 or 0"
            raise InputError(cause, row.where)
    no_error = table.text(row, "error").lower() in ("", "0", "false", "none", "null")
    if not no_error or table.count(row, "output") == 0:
        return False
    # The tools write a TTFT of 0 for an answer that never showed a token.
    return "ttft_s" not in table.columns or table.number(row, "ttft_s") > 0


def _sample(table: Table, row: Row) -> Sample:
    sent_s = table.number(row, "sent_s") if "sent_s" in table.columns else None

    def span_s(span: str, instant: str) -> float:
        if span in table.columns:
            return table.number(row, span)
        return table.number(row, instant) - (sent_s or 0)

    index = table.count_or_none(row, "index")
    sample = Sample(
        table.count(row, "input"),
        table.count(row, "output"),
        span_s("ttft_s", "first_token_s"),
        span_s("e2e_s", "finished_s"),
        sent_s,
        table.count_or_none(row, "cached"),
        index,
        None if index is None else table.count_or_none(row, "replica"),
    )
    return checked(sample, row.where)


def _load(table: Table, row: Row) -> Load | None:
    concurrency = table.count_or_none(row, "concurrency")
    if concurrency == 0:
        raise InputError("the concurrency is 0; leave it empty for no limit", row.where)
    rate = table.number(row, "rate") if table.text(row, "rate") else None
    # A nominal rate says less than the send times do.
    if concurrency is None and (not rate or "sent_s" in table.columns):
        return None
    return Load(concurrency, rate or None)
