"""inference-perf's `stage_N_lifecycle_metrics.json`: the summary of one stage, in seconds."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from kvsim.calibration.readers.assemble import NOT_STREAMED, noted, require_success, summary_run
from kvsim.calibration.readers.records import Amount, Concurrency, NotResults, Record, Requests
from kvsim.calibration.runs import Figures, Lengths, Load, Run, Spread
from kvsim.scenario.errors import InputError

TOOL = "inference-perf"


class _Stats(Struct):
    mean: Amount | None = None
    median: Amount | None = None
    p50: Amount | None = None
    p10: Amount | None = None
    p90: Amount | None = None
    p99: Amount | None = None
    cached: Amount = 0
    total: Amount = 0

    def spread(self) -> Spread:
        values = (self.mean, self.median or self.p50, self.p90, self.p99)
        return Spread(*(None if each is None else 1000 * each for each in values))

    def lengths(self) -> Lengths:
        mean = self.mean or 0
        half_range = (self.p90 - self.p10) / 0.8 / 2 if self.p90 and self.p10 else 0
        return Lengths(mean, max(0, min(half_range, mean - 1)))


class _Latency(Struct):
    request_latency: _Stats | None = None
    time_to_first_token: _Stats | None = None


class _Throughput(Struct):
    requests_per_sec: Amount


class _Successes(Struct):
    count: Requests
    latency: _Latency
    throughput: _Throughput
    prompt_len: _Stats | None = None
    output_len: _Stats | None = None
    prompt_tokens: _Stats | None = None  # newer versions have the server's own counts
    output_tokens: _Stats | None = None


class _Failures(Struct):
    count: Requests


class _Load(Struct):
    requested_rate: Amount | None = None
    achieved_rate: Amount | None = None
    concurrency: Concurrency | None = None


class _Stage(Struct):
    load_summary: _Load
    successes: _Successes
    failures: _Failures


def recognises(record: Record) -> bool:
    # The reports made from Prometheus have the same keys, with an empty load.
    return record.has("successes", "failures") and bool(record.fields.get("load_summary"))


def read(records: list[Record], name: str) -> Iterator[Run]:
    for record in records:
        stage = record.read(_Stage)
        asked = stage.load_summary
        if asked.concurrency:  # the rate of such a stage is only a placeholder
            yield _run(stage, Load(asked.concurrency), name, record.where)
        elif rate := asked.requested_rate:
            run = _run(stage, Load(None, rate), name, record.where)
            if asked.achieved_rate and asked.achieved_rate < 0.9 * rate:
                sent = f"{asked.achieved_rate:.3g} of the {rate:.3g} requests a second asked for"
                run = noted(run, f"the client sent only {sent}, so it may have been at its limit")
            yield run
        else:
            cause = "sums up all stages; give the stage_N_lifecycle_metrics.json files"
            raise NotResults(cause, record.where)


def _run(stage: _Stage, load: Load, name: str, where: str) -> Run:
    done = stage.successes
    require_success(done.count, stage.failures.count, where)
    ttft = (done.latency.time_to_first_token or _Stats()).spread()
    e2e = (done.latency.request_latency or _Stats()).spread()
    if ttft.mean is None or e2e.mean is None:
        raise InputError(NOT_STREAMED, where)
    prompts = done.prompt_tokens or done.prompt_len or _Stats()
    outputs = (done.output_tokens or done.output_len or _Stats()).lengths()
    # Its own TPOT is half the true one in versions that count two tokens for each chunk.
    tpot = Spread((e2e.mean - ttft.mean) / (outputs.mean - 1)) if outputs.mean > 1 else Spread()
    per_s = done.throughput.requests_per_sec
    duration_s, tokens_per_s = (done.count / per_s, per_s * outputs.mean) if per_s else (None, None)
    measured = Figures(done.count, duration_s, tokens_per_s, ttft, tpot, e2e)
    failed = stage.failures.count
    run = summary_run(name, where, TOOL, measured, failed, load, prompts.lengths(), outputs)
    # It writes 0 also where the server reported nothing.
    known = 0 < prompts.cached <= prompts.total
    hit_rate = prompts.cached / prompts.total if known else None
    return replace(run, measured=replace(run.measured, token_hit_rate=hit_rate))
