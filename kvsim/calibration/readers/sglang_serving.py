"""`python -m sglang.bench_serving`: one line a run."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kvsim.calibration.readers.assemble import noted
from kvsim.calibration.readers.records import Record
from kvsim.calibration.readers.serving import serving_run, stated_load
from kvsim.calibration.runs import Lengths, Run, Server
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Count, Share, TokensOrZero

# An allow-list, because `server_info` also holds the server's API keys.
FLAGS = (
    *("tp_size", "dp_size", "pp_size", "ep_size", "enable_dp_attention"),
    *("mem_fraction_static", "max_total_tokens", "page_size", "context_length"),
    *("max_running_requests", "chunked_prefill_size", "max_prefill_tokens", "enable_mixed_chunk"),
    *("schedule_policy", "schedule_conservativeness", "disable_overlap_schedule"),
    *("disable_radix_cache", "radix_eviction_policy", "enable_hierarchical_cache"),
    *("quantization", "kv_cache_dtype", "speculative_algorithm"),
    *("cuda_graph_max_bs", "disable_cuda_graph"),
)


class _Setup(Struct):
    backend: str = ""
    dataset_name: str = ""
    random_input_len: TokensOrZero | None = None
    random_output_len: TokensOrZero | None = None
    random_range_ratio: Share | None = None
    server_info: dict[str, Any] | None = None


class _ServerInfo(Struct):
    version: str | None = None
    model_path: str | None = None
    max_total_num_tokens: Count | None = None


def recognises(record: Record) -> bool:
    return record.has("completed", "backend") or record.has("completed", "dataset_name")


def read(records: list[Record], name: str) -> Iterator[Run]:
    for record in records:
        setup = record.read(_Setup)
        if record.fields.get("request_rate") == "trace":
            raise InputError("a run timed by a trace does not save its send times", record.where)
        run = serving_run(record, name, "sglang.bench_serving", "e2e_latency", stated_load(record))
        ratio = setup.random_range_ratio
        if not run.samples and setup.dataset_name.startswith("random") and ratio is not None:
            inputs = _ranged(run.input_tokens, setup.random_input_len, ratio)
            outputs = _ranged(run.output_tokens, setup.random_output_len, ratio)
            run = replace(run, input_tokens=inputs, output_tokens=outputs)
        if setup.dataset_name == "generated-shared-prefix" and run.measured.token_hit_rate is None:
            run = noted(run, "its prompts share prefixes of a length that the file does not record")
        yield replace(run, server=_server(setup, record.where))


def _ranged(tokens: Lengths, longest: int | None, ratio: float) -> Lengths:
    """SGLang draws from `ratio` times the stated length up to that length, not around it."""
    if not longest:
        return tokens
    shortest = max(int(longest * ratio), 1)
    return Lengths(tokens.mean, min((longest - shortest) / 2, tokens.mean - 1))


def _server(setup: _Setup, where: str) -> Server:
    if not (fields := setup.server_info):
        return Server("sglang" if setup.backend == "sglang" else None)
    info = Record(fields, f"{where}: server_info").read(_ServerInfo)
    flags = {key: fields[key] for key in FLAGS if isinstance(fields.get(key), int | float | str)}
    return Server("sglang", info.version, info.model_path, info.max_total_num_tokens, flags)
