"""The layout that the serving benchmarks of vLLM and SGLang share."""

from math import fsum, inf
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from kvsim.calibration.readers.assemble import (
    NOT_STREAMED,
    checked,
    lengths,
    noted,
    require_success,
    sampled_run,
    summary_run,
)
from kvsim.calibration.readers.records import Amount, Concurrency, LatencyS, Record, Requests
from kvsim.calibration.runs import Figures, Load, Run, Sample, Spread
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Positive, TokensOrZero

Rate = Annotated[float, Meta(gt=0)]  # may be infinite


class _Summary(Struct):
    completed: Requests
    duration: Positive
    total_input_tokens: Amount
    total_output_tokens: Amount
    num_prompts: Requests = 0
    failed: Requests = 0


class _Client(Struct):
    request_rate: Rate
    max_concurrency: Concurrency | None = None


class _Details(Struct):
    input_lens: list[TokensOrZero]
    output_lens: list[TokensOrZero]
    ttfts: list[LatencyS]
    itls: list[list[LatencyS]]
    latencies: list[LatencyS] | None = None
    start_times: list[float] | None = None
    cached_tokens: list[TokensOrZero | None] | None = None


def stated_load(record: Record) -> Load:
    client = record.read(_Client)
    return Load(client.max_concurrency, client.request_rate if client.request_rate < inf else None)


def serving_run(record: Record, name: str, tool: str, e2e_key: str, load: Load) -> Run:
    summary, where = record.read(_Summary), record.where
    count = summary.completed
    failed = max(summary.failed, summary.num_prompts - count)
    require_success(count, failed, where)
    ttft, tpot, e2e, itl = (_spread(record, key) for key in ("ttft", "tpot", e2e_key, "itl"))
    if "ttfts" not in record.fields:
        tokens_per_s = summary.total_output_tokens / summary.duration
        measured = Figures(count, summary.duration, tokens_per_s, ttft, tpot, e2e, itl)
        inputs = lengths(summary.total_input_tokens / count)
        outputs = lengths(summary.total_output_tokens / count)
        return summary_run(name, where, tool, measured, failed, load, inputs, outputs)

    details = record.read(_Details)
    samples = _samples(details, count, where)
    run = sampled_run(name, where, tool, samples, len(details.ttfts) - len(samples), load)
    run = replace(run, measured=replace(run.measured, itl_ms=itl))
    if run.measured.duration_s is None:
        tokens_per_s = sum(each.output_tokens for each in samples) / summary.duration
        timed = replace(run.measured, duration_s=summary.duration, output_tokens_per_s=tokens_per_s)
        run = replace(run, measured=timed)
    ours = run.measured.e2e_ms.mean
    if ours and e2e.mean and abs(ours / e2e.mean - 1) > 0.02:
        return noted(run, f"its requests give a mean E2E of {ours:g} ms, its summary {e2e.mean:g}")
    return run


def _spread(record: Record, metric: str) -> Spread:
    def figure(*kinds: str) -> float | None:
        for key in (f"{kind}_{metric}_ms" for kind in kinds):
            if (value := record.fields.get(key)) is not None:
                try:
                    return float(value)
                except (TypeError, ValueError, OverflowError):
                    raise InputError(f"'{key}' is not a number", record.where) from None
        return None

    return Spread(figure("mean"), figure("median", "p50"), figure("p90"), figure("p99"))


def _samples(details: _Details, completed: int, where: str) -> list[Sample]:
    count = len(details.ttfts)
    for key in details.__struct_fields__:
        if (values := getattr(details, key)) is not None and len(values) != count:
            raise InputError(f"'{key}' has {len(values)} entries, but 'ttfts' has {count}", where)
    # A failed request has an output length of 0; its error text can be empty.
    answered = [n for n in range(count) if details.output_lens[n]]
    if len(answered) > completed:
        raise InputError(f"lists {len(answered)} answers, but 'completed' is {completed}", where)
    if count < completed:
        raise InputError(f"lists {count} requests, but 'completed' is {completed}", where)
    # An answer with no visible text succeeds without a first token, so it was not timed.
    timed = [n for n in answered if details.ttfts[n]]
    if answered and not timed:
        raise InputError(NOT_STREAMED, where)
    return [checked(_sample(details, n), f"{where}: request {n + 1}") for n in timed]


def _sample(details: _Details, n: int) -> Sample:
    return Sample(
        details.input_lens[n],
        details.output_lens[n],
        details.ttfts[n],
        details.latencies[n] if details.latencies else details.ttfts[n] + fsum(details.itls[n]),
        details.start_times[n] if details.start_times else None,
        details.cached_tokens[n] if details.cached_tokens else None,
    )
