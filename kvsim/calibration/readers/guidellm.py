"""guidellm's `benchmarks.json`: one run for each benchmark in it."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kvsim.calibration.readers.assemble import (
    NOT_STREAMED,
    checked,
    dated,
    lengths,
    noted,
    require_success,
    sampled_run,
    summary_run,
)
from kvsim.calibration.readers.records import Amount, ClockS, Concurrency, Record, Requests
from kvsim.calibration.runs import Figures, Load, Run, Sample, Server, Spread
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Positive

TOOL = "guidellm"


class _Report(Struct):
    benchmarks: list[dict[str, Any]]
    args: dict[str, Any] = {}


class _Strategy(Struct):
    type_: str
    streams: Concurrency | None = None
    max_concurrency: Concurrency | None = None
    rate: Positive | None = None
    rampup_duration: Amount = 0


class _Config(Struct):
    strategy: _Strategy
    backend: dict[str, Any] = {}
    requests: dict[str, Any] = {}


class _Totals(Struct):
    successful: Requests
    errored: Requests = 0
    incomplete: Requests = 0


class _Stats(Struct):
    mean: Amount
    std_dev: Amount = 0
    percentiles: dict[str, Amount] = {}

    def spread(self, to_ms: float = 1) -> Spread:
        values = (self.mean, *map(self.percentiles.get, ("p50", "p90", "p99")))
        return Spread(*(None if each is None else each * to_ms for each in values))


class _Metric(Struct):
    successful: _Stats


class _Summary(Struct):
    prompt_token_count: _Metric
    output_token_count: _Metric
    request_latency: _Metric
    time_to_first_token_ms: _Metric
    inter_token_latency_ms: _Metric  # our TPOT; its time per output token includes the TTFT
    output_tokens_per_second: _Metric


class _Metrics(Struct):
    request_totals: _Totals


class _Request(Struct):
    request_start_time: ClockS
    request_latency: Amount
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    time_to_first_token_ms: Amount | None = None


class _Requests(Struct):
    successful: list[_Request] | None = None


class _Benchmark(Struct):
    config: _Config
    metrics: _Metrics
    start_time: ClockS
    end_time: ClockS
    requests: _Requests | None = None


def recognises(record: Record) -> bool:
    return record.has("benchmarks") and isinstance(record.fields["benchmarks"], list)


def read(records: list[Record], name: str) -> Iterator[Run]:
    for record in records:
        report = record.read(_Report)
        for number, fields in enumerate(report.benchmarks, 1):
            entry = Record(fields, f"{record.where}: benchmark {number}")
            if entry.has("run_stats") and not entry.has("config"):
                raise InputError("has the layout of guidellm 0.3 or older; upgrade", entry.where)
            benchmark = entry.read(_Benchmark)
            config = benchmark.config
            run = _run(benchmark, entry, f"{name} {config.strategy.type_}")
            model = config.backend.get("model")
            run = replace(run, server=Server(model=model if isinstance(model, str) else None))
            data = str(config.requests.get("data") or report.args.get("data"))
            yield dated(_with_prefix(run, data), benchmark.start_time)


def _run(benchmark: _Benchmark, entry: Record, name: str) -> Run:
    totals, strategy = benchmark.metrics.request_totals, benchmark.config.strategy
    require_success(totals.successful, totals.errored, entry.where)
    listed = (benchmark.requests and benchmark.requests.successful) or []
    # The list includes warm-up and cool-down; the totals cover what overlaps the time between.
    measured = [
        (number, each)
        for number, each in enumerate(listed, 1)
        if each.request_start_time <= benchmark.end_time + 1e-6
        and each.request_start_time + each.request_latency >= benchmark.start_time - 1e-6
    ]
    if len(measured) >= totals.successful:
        run = _from_requests(measured, totals, _load(strategy), name, entry.where)
    else:
        run = _from_summary(benchmark, entry, name)
    if outside := len(listed) - len(measured):
        run = noted(run, f"{outside} requests of the warm-up and cool-down are left out")
    if totals.incomplete:
        run = noted(run, f"{totals.incomplete} requests were cut off at its end, and are left out")
    if strategy.rampup_duration:
        run = noted(run, f"its load was ramped up over {strategy.rampup_duration:g} s")
    return replace(run, unmeasured=outside + totals.incomplete)


def _from_requests(
    requests: list[tuple[int, _Request]], totals: _Totals, load: Load | None, name: str, where: str
) -> Run:
    samples = [
        checked(
            Sample(
                each.prompt_tokens or 0,
                each.output_tokens,
                each.time_to_first_token_ms / 1000,
                each.request_latency,
                each.request_start_time,
            ),
            f"{where}: request {number}",
        )
        for number, each in requests
        if each.output_tokens and each.time_to_first_token_ms
    ]
    if not samples:
        raise InputError(NOT_STREAMED, where)
    failed = totals.errored + len(requests) - len(samples)
    return sampled_run(name, where, TOOL, samples, failed, load)


def _from_summary(benchmark: _Benchmark, entry: Record, name: str) -> Run:
    totals, load = benchmark.metrics.request_totals, _load(benchmark.config.strategy)
    if load is None:
        raise InputError("its strategy needs every request's send time in the file", entry.where)
    summary = Record(entry.fields["metrics"], f"{entry.where}: metrics").read(_Summary)
    measured = Figures(
        totals.successful,
        benchmark.end_time - benchmark.start_time,
        summary.output_tokens_per_second.successful.mean,
        summary.time_to_first_token_ms.successful.spread(),
        summary.inter_token_latency_ms.successful.spread(),
        summary.request_latency.successful.spread(1000),
    )
    inputs, outputs = (
        lengths(each.successful.mean, each.successful.std_dev)
        for each in (summary.prompt_token_count, summary.output_token_count)
    )
    run = summary_run(name, entry.where, TOOL, measured, totals.errored, load, inputs, outputs)
    return noted(run, "not every request is listed; the summary weights TPOT by answer length")


def _load(strategy: _Strategy) -> Load | None:
    match strategy.type_:
        case "synchronous":
            return Load(1)
        case "concurrent" | "throughput":
            return Load(strategy.streams or strategy.max_concurrency)
        case "constant" if strategy.rate:
            return Load(strategy.max_concurrency, strategy.rate, "constant")
        case "poisson" if strategy.rate:
            return Load(strategy.max_concurrency, strategy.rate, "poisson")
    return None


def _with_prefix(run: Run, data: str) -> Run:
    """The data option is saved as typed: as key=value pairs, JSON, or the repr of a dict."""
    tokens, counts = (
        [int(each) for each in re.findall(rf"\b{key}\W+(\d{{1,9}})", data)]
        for key in ("prefix_tokens", "prefix_count")
    )
    if len(set(tokens)) > 1:
        return noted(run, "its shared prefixes differ in length, and are not modelled")
    if not any(tokens):
        return run
    groups = sum(counts) + max(0, len(tokens) - len(counts))  # a bucket has one by default
    return replace(run, shared_prefix_tokens=tokens[0], prefix_groups=max(groups, 1))
