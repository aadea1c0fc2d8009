"""inference-perf's `per_request_lifecycle_metrics.json`: all its stages, with no mark between."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from kvsim.calibration.readers import inference_perf
from kvsim.calibration.readers.assemble import NOT_STREAMED, checked, sampled_run
from kvsim.calibration.readers.records import ClockS, Record
from kvsim.calibration.runs import Run, Sample, Steps
from kvsim.scenario.errors import InputError

TOOL = "inference-perf requests"


class _Hits(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Hits | None = None


class _Answer(Struct):
    output_tokens: int = 0
    output_token_times: list[ClockS] = []
    chunk_times: list[ClockS] = []
    server_usage: _Usage | None = None


class _Text(Struct):
    input_tokens: int = 0


class _Prompt(Struct):
    text: _Text = field(default_factory=_Text)


class _Info(_Answer):
    """Older versions have the counts and times here, newer ones a level down."""

    input_tokens: int = 0
    request_metrics: _Prompt = field(default_factory=_Prompt)
    response_metrics: _Answer | None = None


class _Request(Struct):
    start_time: ClockS
    end_time: ClockS
    info: _Info | None = None
    error: Any = None


def recognises(record: Record) -> bool:
    return record.has("start_time", "end_time", "info")


def read(records: list[Record], name: str) -> Iterator[Run]:
    where = records[0].file
    requests = [(record.read(_Request), record.where) for record in records]
    ended = [(each, at) for each, at in requests if not each.error]
    samples = [sample for each, at in ended if (sample := _sample(each, at))]
    if ended and not samples:
        raise InputError(NOT_STREAMED, where)
    yield sampled_run(name, where, TOOL, samples, len(requests) - len(samples), None)


def merge(results: list[Run | Steps]) -> list[Run | Steps]:
    """A folder can have the same requests twice. The stages win, as each states its load."""

    def sent(tool: str) -> int:
        runs = [each for each in results if isinstance(each, Run) and each.tool == tool]
        return sum(run.measured.requests + run.failed for run in runs)

    twice = sent(TOOL) == sent(inference_perf.TOOL)
    return [each for each in results if not (twice and each.tool == TOOL)]


def _sample(request: _Request, where: str) -> Sample | None:
    info = request.info or _Info()
    answer = info.response_metrics or info
    usage = answer.server_usage or _Usage()
    times = answer.output_token_times or answer.chunk_times
    output_tokens = usage.completion_tokens or answer.output_tokens
    if not times or not output_tokens:
        return None
    sample = Sample(
        usage.prompt_tokens or info.input_tokens or info.request_metrics.text.input_tokens,
        output_tokens,
        times[0] - request.start_time,
        request.end_time - request.start_time,
        request.start_time,
        (usage.prompt_tokens_details or _Hits()).cached_tokens,
    )
    return checked(sample, where)
