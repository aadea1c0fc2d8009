"""AIPerf's `profile_export_aiperf.json`: the summary of a run, and the load that was asked for."""

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from kvsim.calibration.readers import aiperf
from kvsim.calibration.readers.assemble import (
    NOT_STREAMED,
    lengths,
    require_success,
    summary_run,
)
from kvsim.calibration.readers.records import Amount, Concurrency, NotResults, Record
from kvsim.calibration.runs import Figures, Load, Run, Spread, Steps
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Positive, TokensOrZero

TOOL = "AIPerf summary"


class _Stats(Struct):
    avg: Amount
    unit: str = ""
    std: Amount | None = None
    p50: Amount | None = None
    p90: Amount | None = None
    p99: Amount | None = None


class _Phase(Struct):
    name: str = ""
    exclude_from_results: bool = False
    type: str = "concurrency"
    concurrency: Concurrency | None = None
    rate: Positive | None = None


class _LoadGen(Struct):
    """What older versions have in place of phases."""

    concurrency: Concurrency | None = None
    request_rate: Positive | None = None
    request_rate_mode: str = "poisson"
    arrival_pattern: str | None = None


class _Prefixes(Struct):
    pool_size: TokensOrZero | None = None
    length: TokensOrZero | None = None
    shared_system_length: TokensOrZero | None = None


class _Prompts(Struct):
    prefix_prompts: _Prefixes | None = None
    prefix_prompt: _Prefixes | None = None  # in older versions


class _Input(Struct):
    prompt: _Prompts = field(default_factory=_Prompts)
    fixed_schedule: bool = False


class _Config(Struct):
    phases: list[_Phase] = []
    datasets: list[_Prompts] = []
    loadgen: _LoadGen = field(default_factory=_LoadGen)
    input: _Input = field(default_factory=_Input)


class _Summary(Struct):
    input_config: _Config
    request_count: _Stats | None = None
    error_request_count: _Stats | None = None
    input_sequence_length: _Stats | None = None
    output_sequence_length: _Stats | None = None
    time_to_first_token: _Stats | None = None
    inter_token_latency: _Stats | None = None  # a mean for each request, so our TPOT
    request_latency: _Stats | None = None
    output_token_throughput: _Stats | None = None
    benchmark_duration: _Stats | None = None
    start_time: str | None = None


def recognises(record: Record) -> bool:
    return record.has("input_config") and any(
        map(record.has, ("request_count", "error_request_count"))
    )


def read(records: list[Record], name: str) -> Iterator[Run]:
    for record in records:
        summary = record.read(_Summary)
        run = _run(summary, name, record.where)
        config = summary.input_config
        prompts = config.datasets[0] if config.datasets else config.input.prompt
        prefixes = prompts.prefix_prompts or prompts.prefix_prompt
        if prefixes and prefixes.length and prefixes.pool_size:
            run = replace(
                run, shared_prefix_tokens=prefixes.length, prefix_groups=prefixes.pool_size
            )
        elif prefixes and prefixes.shared_system_length:
            run = replace(run, shared_prefix_tokens=prefixes.shared_system_length)
        yield replace(run, started=summary.start_time or "")


def merge(results: list[Run | Steps]) -> list[Run | Steps]:
    """A folder has each run twice: the requests get what only their summary says."""
    summaries = {each.name: each for each in results if isinstance(each, Run) and each.tool == TOOL}
    merged: list[Run | Steps] = []
    used = []
    for run in results:
        summary = summaries.get(f"{run.name}_aiperf")
        if summary and isinstance(run, Run) and run.tool == aiperf.TOOL:
            used.append(summary)
            run = replace(
                run,
                load=summary.load,
                shared_prefix_tokens=summary.shared_prefix_tokens,
                prefix_groups=summary.prefix_groups,
            )
        merged.append(run)
    return [each for each in merged if each not in used]


def _run(summary: _Summary, name: str, where: str) -> Run:
    def spread(stats: _Stats | None) -> Spread:
        if stats is None:
            return Spread()
        to_ms = 1000 / aiperf.units_per_s(stats.unit, where)
        values = (stats.avg, stats.p50, stats.p90, stats.p99)
        return Spread(*(None if each is None else each * to_ms for each in values))

    count, failed = (
        round(each.avg) if each else 0
        for each in (summary.request_count, summary.error_request_count)
    )
    require_success(count, failed, where)
    if summary.time_to_first_token is None:
        raise InputError(NOT_STREAMED, where)
    duration_ms = spread(summary.benchmark_duration).mean
    measured = Figures(
        count,
        duration_ms / 1000 if duration_ms else None,
        summary.output_token_throughput.avg if summary.output_token_throughput else None,
        spread(summary.time_to_first_token),
        spread(summary.inter_token_latency),
        spread(summary.request_latency),
    )
    inputs, outputs = (
        lengths(each.avg, each.std or 0) if each else lengths(0)
        for each in (summary.input_sequence_length, summary.output_sequence_length)
    )
    load = _load(summary.input_config, where)
    return summary_run(name, where, TOOL, measured, failed, load, inputs, outputs)


def _load(config: _Config, where: str) -> Load:
    phases = [p for p in config.phases if not p.exclude_from_results and p.name != "warmup"]
    if not config.phases and not config.input.fixed_schedule:
        old = config.loadgen
        kind = (old.arrival_pattern or old.request_rate_mode) if old.request_rate else "concurrency"
        phases = [_Phase(type=kind, concurrency=old.concurrency, rate=old.request_rate)]
    match phases:
        case [_Phase(type="concurrency", concurrency=limit)] if limit:
            return Load(limit)
        case [_Phase(type="poisson", concurrency=limit, rate=rate)] if rate:
            return Load(limit, rate, "poisson")
        case [_Phase(type="constant", concurrency=limit, rate=rate)] if rate:
            return Load(limit, rate, "constant")
    raise NotResults(
        "states no single concurrency, constant rate or Poisson rate; "
        "give the run's profile_export.jsonl, which has the send times",
        where,
    )
