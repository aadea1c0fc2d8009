"""`vllm bench serve`, and `benchmark_serving.py` before it: one object a run."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from kvsim.calibration.readers.records import Record
from kvsim.calibration.readers.serving import Rate, serving_run, stated_load
from kvsim.calibration.runs import Load, Run, Server
from kvsim.scenario.errors import InputError


class _Setup(Struct):
    model_id: str | None = None
    date: str = ""
    burstiness: Rate = 1
    ramp_up_strategy: str | None = None


def recognises(record: Record) -> bool:
    return record.has("completed", "model_id") or record.has("completed", "num_prompts")


def read(records: list[Record], name: str) -> Iterator[Run]:
    for record in records:
        setup = record.read(_Setup)
        run = serving_run(record, name, "vllm bench serve", "e2el", _load(record, setup))
        with suppress(ValueError):  # --metadata can overwrite the date with anything
            run = replace(run, started=datetime.strptime(setup.date, "%Y%m%d-%H%M%S").isoformat())
        yield replace(run, server=Server(model=setup.model_id))


def _load(record: Record, setup: _Setup) -> Load:
    load = stated_load(record)
    if setup.ramp_up_strategy is None:
        if load.rate_per_s is None or setup.burstiness == 1:
            return load
        if setup.burstiness == inf:
            return replace(load, arrivals="constant")
    if record.has("ttfts", "start_times"):
        return Load()  # the send times say what a rate cannot
    raise InputError(
        "a run with --burstiness or --ramp-up-strategy needs its send times; "
        "repeat it with --save-detailed on a vLLM that saves 'start_times'",
        record.where,
    )
