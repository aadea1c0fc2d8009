"""`python -m sglang.bench_one_batch`: one line a batch, timed without a scheduler."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from kvsim.calibration.readers.records import MAX_LATENCY_S, Concurrency, Record
from kvsim.calibration.runs import Steps, StepTime
from kvsim.scenario.fields import Tokens

TOOL = "sglang.bench_one_batch"
_StepS = Annotated[float, Meta(gt=0, le=MAX_LATENCY_S)]


class Cell(Struct):
    batch_size: Concurrency
    input_len: Tokens
    output_len: Tokens
    prefill_latency: _StepS
    median_decode_latency: _StepS | None = None

    def steps(self) -> Iterator[StepTime]:
        tokens = self.batch_size * self.input_len
        pairs = tokens * (self.input_len + 1) // 2
        yield StepTime(tokens, 0, tokens, pairs, 1000 * self.prefill_latency)
        if self.median_decode_latency is not None:
            # Decode steps end with 1 to output_len - 1 more tokens; the median is the middle one.
            context = tokens + self.batch_size * self.output_len // 2
            yield StepTime(0, self.batch_size, context, 0, 1000 * self.median_decode_latency)


def recognises(record: Record) -> bool:
    return record.has("batch_size", "prefill_latency")


def read(records: list[Record], name: str) -> Iterator[Steps]:
    steps = tuple(step for record in records for step in record.read(Cell).steps())
    yield Steps(name, records[0].file, TOOL, steps)
