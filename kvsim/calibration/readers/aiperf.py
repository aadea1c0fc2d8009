"""AIPerf's `profile_export.jsonl`: one line a request."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from kvsim.calibration.readers.assemble import NOT_STREAMED, checked, dated, noted, sampled_run
from kvsim.calibration.readers.records import PER_S, Amount, Record
from kvsim.calibration.runs import Run, Sample
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import TokensOrZero

TOOL = "AIPerf"


class _Metadata(Struct):
    request_start_ns: Annotated[float, Meta(ge=0, le=1e19)]
    benchmark_phase: str = "profiling"
    turn_index: int | None = None
    was_cancelled: bool = False


class _Tokens(Struct):
    value: TokensOrZero


class _Time(Struct):
    value: Amount | list[Amount]
    unit: str

    def seconds(self, where: str) -> float:
        total = sum(self.value) if isinstance(self.value, list) else self.value
        return total / units_per_s(self.unit, where)


class _Metrics(Struct):
    input_sequence_length: _Tokens | None = None
    output_sequence_length: _Tokens | None = None
    usage_prompt_cache_read_tokens: _Tokens | None = None
    usage_prompt_tokens: _Tokens | None = None
    time_to_first_token: _Time | None = None
    request_latency: _Time | None = None
    inter_chunk_latency: _Time | None = None


class _Request(Struct):
    metadata: _Metadata
    metrics: _Metrics | None = None
    error: Any = None


def units_per_s(unit: str, where: str) -> float:
    if unit not in PER_S:
        raise InputError(f"a time has a unit other than {', '.join(PER_S)}", where)
    return PER_S[unit]


def recognises(record: Record) -> bool:
    metadata = record.fields.get("metadata")
    # The raw export has the same metadata, with the responses in place of the metrics.
    return (
        isinstance(metadata, dict)
        and "request_start_ns" in metadata
        and not record.has("responses")
    )


def read(records: list[Record], name: str) -> Iterator[Run]:
    where = records[0].file
    requests = [(record.read(_Request), record.where) for record in records]
    requests = [each for each in requests if each[0].metadata.benchmark_phase == "profiling"]
    if not requests:
        raise InputError("has no request of the profiling phase", where)
    ended = [
        (each, at) for each, at in requests if not each.error and not each.metadata.was_cancelled
    ]
    samples = [sample for each, at in ended if (sample := _sample(each, at))]
    if ended and not samples:
        raise InputError(NOT_STREAMED, where)
    run = sampled_run(name, where, TOOL, samples, len(requests) - len(samples), None)
    if run.measured.token_hit_rate is None and any(
        each.metadata.turn_index for each, _ in requests
    ):
        run = noted(run, "its later turns probably hit the cache, but the file has no hit counts")
    yield dated(run, run.origin_s)


def _sample(request: _Request, where: str) -> Sample | None:
    metrics = request.metrics or _Metrics()
    if not metrics.time_to_first_token:
        return None
    # Hits are counted by the server, which also sees the chat template.
    prompt = metrics.usage_prompt_tokens or metrics.input_sequence_length
    answer, cached = metrics.output_sequence_length, metrics.usage_prompt_cache_read_tokens
    if not (prompt and answer and metrics.request_latency):
        raise InputError("lacks its input length, output length or request latency", where)
    if answer.value == 0:
        return None
    ttft_s = metrics.time_to_first_token.seconds(where)
    e2e_s = metrics.request_latency.seconds(where)
    gaps = metrics.inter_chunk_latency
    if gaps and abs(ttft_s + gaps.seconds(where) - e2e_s) > e2e_s / 4:
        raise InputError("its time to first token and chunk gaps do not add up to its E2E", where)
    sent_s = request.metadata.request_start_ns / 10**9
    hits = cached.value if cached else None
    return checked(Sample(prompt.value, answer.value, ttft_s, e2e_s, sent_s, hits), where)
