"""Record golden results from the real vLLM V1 scheduler, without a GPU or a model.

Usage:
    python record_vllm.py CASE_DIR...            write expected.csv and the totals
    python record_vllm.py --check CASE_DIR...    compare with what is recorded

A case is a folder with ``trace.jsonl`` (or ``trace.jsonl.xz``) and ``case.json``.
vLLM's own Scheduler (or AsyncScheduler), KVCacheManager, BlockPool and block hasher
make every decision. This file only stands in for the clock and the model runner.

A request's limit is its ``output_length``, unless its row has ``max_tokens``. Then that is the
limit, and token number ``output_length`` is a stop token.
"""

from __future__ import annotations

import argparse
import csv
import io
import json
import lzma
import math
import os
import sys
import tempfile
import time
from collections import deque
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

# vLLM reads these at import. Nothing here needs a network.
os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
os.environ.setdefault("HF_HUB_OFFLINE", "1")
os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")

import torch
import vllm
from vllm.config import (
    CacheConfig,
    DeviceConfig,
    ModelConfig,
    SchedulerConfig,
    VllmConfig,
)
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import get_hash_fn_by_name
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.core.single_type_kv_cache_manager import (
    FullAttentionManager,
    MambaManager,
    SlidingWindowManager,
)
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup, MambaSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

Json = dict[str, Any]

# A tiny dense decoder. Only this description is read; there are no weights.
MODEL_DESCRIPTION: Json = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "num_hidden_layers": 1,
    "vocab_size": 1024,
    "max_position_embeddings": 1 << 20,
}
# Tokens made from hash ids lie below this value, request-unique tokens above it.
FIRST_UNIQUE_TOKEN = 1 << 30
STOP_TOKEN = FIRST_UNIQUE_TOKEN - 1
PREFIX_CACHE_COUNTERS = (
    "requests",
    "queries",
    "hits",
    "preempted_requests",
    "preempted_queries",
    "preempted_hits",
)


@dataclass
class Result:
    """One row of expected.csv. -1 means "has not happened yet"."""

    index: int
    cached_tokens: int = -1
    first_scheduled_us: float = -1
    first_token_us: float = -1
    finished_us: float = -1
    preemptions: int = 0


@dataclass
class Step:
    """A batch handed to the pretend GPU, and what it returns at ``end_us``."""

    batch: SchedulerOutput
    output: ModelRunnerOutput
    end_us: float


def layer_groups(case: Json) -> list[KVCacheGroup]:
    """One full-attention group, or a hybrid's: its ``groups`` lists their kinds in order."""
    block_size, caching = case["block_size"], case["flags"]["enable_prefix_caching"]
    attention = AttentionSpec(
        block_size=block_size, num_kv_heads=1, head_size=64, dtype=torch.float16
    )

    def layer(kind: str) -> Any:
        if kind == "full":
            return FullAttentionManager.layer_config(attention)
        if kind == "sliding":
            return SlidingWindowManager.layer_config(attention, sliding_window=case["window"])
        alignment = case["checkpoint_alignment"] if caching else None
        return MambaManager.layer_config(
            MambaSpec(
                block_size=block_size if caching else case["max_model_len"],
                shapes=((1, 1),),
                dtypes=(torch.float16,),
            ),
            enable_prefix_caching=caching,
            num_prefill_checkpoint_blocks=int(alignment is not None),
            prefill_checkpoint_alignment=alignment,
        )

    kinds = enumerate(case.get("groups", ["full"]))
    return [KVCacheGroup.from_layers({f"layer{n}": layer(kind)}) for n, kind in kinds]


def build_scheduler(case: Json) -> Scheduler:
    """Build the scheduler as vLLM's engine core does."""
    flags = dict(case["flags"])
    block_size = case["block_size"]
    num_blocks = case["num_gpu_blocks"]
    if case["kv_capacity_tokens"] != (num_blocks - 1) * block_size:
        raise ValueError("kv_capacity_tokens must be (num_gpu_blocks - 1) * block_size")
    if case["kv_capacity_tokens"] < case["max_model_len"]:
        raise ValueError("the KV cache must hold one request of max_model_len tokens")

    with tempfile.TemporaryDirectory() as model_dir:
        Path(model_dir, "config.json").write_text(json.dumps(MODEL_DESCRIPTION))
        config = VllmConfig(
            model_config=ModelConfig(
                model=model_dir,
                dtype="float16",
                max_model_len=case["max_model_len"],
                skip_tokenizer_init=True,
                enforce_eager=True,
            ),
            cache_config=CacheConfig(
                block_size=block_size,
                enable_prefix_caching=flags.pop("enable_prefix_caching"),
                prefix_cache_retention_interval=flags.pop("prefix_cache_retention_interval", 0),
            ),
            scheduler_config=SchedulerConfig(
                max_model_len=case["max_model_len"],
                is_encoder_decoder=False,
                max_num_seqs=case["max_num_seqs"],
                max_num_batched_tokens=case["max_num_batched_tokens"],
                **flags,
            ),
            device_config=DeviceConfig(device="cpu"),
        )
    for name, wanted in case["flags"].items():
        owner = config.scheduler_config if name in flags else config.cache_config
        if getattr(owner, name) != wanted:
            raise ValueError(f"vLLM overrode {name}={wanted!r}")
    config.cache_config.num_gpu_blocks = num_blocks

    groups = layer_groups(case)
    return config.scheduler_config.get_scheduler_cls()(
        vllm_config=config,
        kv_cache_config=KVCacheConfig(
            num_blocks=num_blocks,
            kv_cache_tensors=[],
            kv_cache_groups=groups,
            prefix_cache_retention_interval=config.cache_config.prefix_cache_retention_interval,
        ),
        structured_output_manager=StructuredOutputManager(config),
        block_size=math.lcm(*(group.block_size for group in groups)),
        collect_stats=True,
    )


class Replay:
    """Feeds one trace to one real scheduler under a virtual clock."""

    def __init__(self, case: Json, trace: list[Json]) -> None:
        self.case = case
        self.trace = trace
        self.scheduler = build_scheduler(case)
        self.results = [Result(index) for index in range(len(trace))]
        self.totals = dict.fromkeys(("steps", "scheduled_tokens", "preemptions"), 0)
        self.totals |= {f"prefix_cache_{name}": 0 for name in PREFIX_CACHE_COUNTERS}
        self.now_us = 0.0
        self.gpu_free_us = 0.0
        self.num_arrived = 0
        self.token_of_id: dict[int, int] = {}

        self.hasher = None
        cache_config = self.scheduler.cache_config
        if cache_config.enable_prefix_caching or self.scheduler.connector is not None:
            hash_fn = get_hash_fn_by_name(cache_config.prefix_caching_hash_algo)
            init_none_hash(hash_fn)
            self.hasher = get_request_block_hasher(case["block_size"], hash_fn)

    def run(self) -> None:
        """Run the engine loop: one batch in flight, or two with async scheduling."""
        depth = self.scheduler.vllm_config.max_concurrent_batches
        in_flight: deque[Step] = deque()
        while True:
            if not in_flight and not self.scheduler.has_requests():
                if self.num_arrived == len(self.trace):
                    break
                self.now_us = max(self.now_us, self.arrival_us(self.num_arrived))
            self.add_arrivals()
            if self.scheduler.should_schedule():
                in_flight.append(self.launch(self.scheduler.schedule()))
                ran = in_flight[-1].batch.total_num_scheduled_tokens > 0
                if len(in_flight) < depth and (ran or self.scheduler.should_schedule()):
                    continue
            self.complete(in_flight.popleft())
        self.totals["end_us"] = self.now_us

    def arrival_us(self, index: int) -> int:
        return round(float(self.trace[index]["timestamp"]) * 1000)

    def token(self, hash_id: int) -> int:
        return self.token_of_id.setdefault(hash_id, len(self.token_of_id))

    def prompt(self, row: Json) -> list[int]:
        """Each id becomes a run of one token value that no other id uses."""
        tokens: list[int] = []
        for hash_id in row["hash_ids"]:
            tokens += [self.token(hash_id)] * self.case["trace_block_size"]
        return tokens[: row["input_length"]]

    def generated_token(self, index: int, position: int) -> int:
        row = self.trace[index]
        if "max_tokens" in row and position >= row["output_length"] - 1:
            return STOP_TOKEN
        ids = row.get("output_hash_ids")
        return self.token(ids[position]) if ids else FIRST_UNIQUE_TOKEN + index

    def add_arrivals(self) -> None:
        while (
            self.num_arrived < len(self.trace) and self.arrival_us(self.num_arrived) <= self.now_us
        ):
            index = self.num_arrived
            row = self.trace[index]
            self.scheduler.add_request(
                Request(
                    request_id=str(index),
                    prompt_token_ids=self.prompt(row),
                    sampling_params=SamplingParams(
                        max_tokens=row.get("max_tokens", row["output_length"]),
                        ignore_eos=True,
                        stop_token_ids=[STOP_TOKEN],
                    ),
                    pooling_params=None,
                    # Only ever compared: equal timestamps arrive in trace order.
                    arrival_time=float(index),
                    cache_salt=row.get("cache_salt"),
                    priority=row.get("priority", 0),
                    block_hasher=self.hasher,
                )
            )
            self.num_arrived += 1

    def launch(self, batch: SchedulerOutput) -> Step:
        """Queue a batch on the pretend GPU. An empty batch takes no time."""
        for admitted in batch.scheduled_new_reqs:
            result = self.results[int(admitted.req_id)]
            if result.first_scheduled_us < 0:
                result.first_scheduled_us = self.now_us
                result.cached_tokens = admitted.num_computed_tokens
        for request_id in batch.preempted_req_ids or ():
            self.results[int(request_id)].preemptions += 1

        context_tokens = 0
        sampled: list[list[int]] = []
        for request_id in batch.num_scheduled_tokens:
            # schedule() has already advanced num_computed_tokens past this step.
            request = self.scheduler.requests[request_id]
            context_tokens += request.num_computed_tokens
            position = request.num_computed_tokens - request.num_prompt_tokens
            sampled.append(
                []
                if request.is_prefill_chunk
                else [self.generated_token(int(request_id), position)]
            )

        self.gpu_free_us = max(self.gpu_free_us, self.now_us)
        if tokens := batch.total_num_scheduled_tokens:
            cost = self.case["step_cost"]
            self.gpu_free_us += (
                cost["base_us"]
                + cost["per_token_us"] * tokens
                + context_tokens / cost["context_tokens_per_us"]
            )
            self.totals["steps"] += 1
            self.totals["scheduled_tokens"] += tokens
        output = ModelRunnerOutput(
            req_ids=list(batch.num_scheduled_tokens), sampled_token_ids=sampled
        )
        return Step(batch, output, self.gpu_free_us)

    def complete(self, step: Step) -> None:
        """Wait for a batch, hand its tokens to the scheduler and note what comes out."""
        self.now_us = max(self.now_us, step.end_us)
        for outputs in self.scheduler.update_from_output(step.batch, step.output).values():
            for output in outputs.outputs:
                result = self.results[int(output.request_id)]
                if result.first_token_us < 0:
                    result.first_token_us = self.now_us
                    reported = output.prefill_stats.num_cached_tokens
                    self.check_cached_tokens(reported, result.cached_tokens)
                if output.finish_reason is not None:
                    result.finished_us = self.now_us
            if (stats := outputs.scheduler_stats) is not None:
                self.totals["preemptions"] += stats.num_preempted_reqs
                for name in PREFIX_CACHE_COUNTERS:
                    self.totals[f"prefix_cache_{name}"] += getattr(stats.prefix_cache_stats, name)

    def check_cached_tokens(self, reported: int, scheduled: int) -> None:
        if reported != scheduled:
            raise RuntimeError("vLLM reports a different cached token count")

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(field.name for field in fields(Result))
        writer.writerows(astuple(result) for result in self.results)
        return text.getvalue()


def read_trace(folder: Path, case: Json) -> list[Json]:
    """Read a case's trace and refuse rows that the replay would distort."""
    plain = folder / "trace.jsonl"
    packed = folder / "trace.jsonl.xz"
    data = plain.read_bytes() if plain.exists() else lzma.decompress(packed.read_bytes())
    trace: list[Json] = [json.loads(line) for line in data.splitlines()]
    size = case["trace_block_size"]
    for index, row in enumerate(trace):
        prompt, output = row["input_length"], row["output_length"]
        generated = row.get("output_hash_ids")
        problems = {
            "timestamp goes back": index and row["timestamp"] < trace[index - 1]["timestamp"],
            "lengths must be positive": prompt < 1 or output < 1,
            "longer than max_model_len": prompt + output > case["max_model_len"],
            "hash_ids do not cover the prompt": len(row["hash_ids"]) != -(-prompt // size),
            "bad output_hash_ids": generated and (size != 1 or len(generated) != output),
        }
        for problem, found in problems.items():
            if found:
                raise ValueError(f"{folder}: request {index}: {problem}")
    return trace


def record(folder: Path, check: bool) -> bool:
    """Record one case, or with ``check`` return whether its record still holds."""
    case = json.loads((folder / "case.json").read_text())
    replay = Replay(case, read_trace(folder, case))
    started = time.process_time()
    replay.run()
    cpu_seconds = time.process_time() - started

    same = True
    if check:
        same = (
            replay.as_csv() == (folder / "expected.csv").read_text()
            and replay.totals == case["totals"]
        )
    else:
        case |= {"engine_version": vllm.__version__, "totals": replay.totals}
        (folder / "case.json").write_text(json.dumps(case, indent=2) + "\n")
        (folder / "expected.csv").write_text(replay.as_csv())
    verdict = ("same" if same else "DIFFERENT") if check else "recorded"
    print(
        f"{folder.name}: {verdict}; {len(replay.trace)} requests, "
        f"{replay.totals['steps']} steps, {cpu_seconds:.2f} CPU s",
        flush=True,
    )
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description="Record cases from the real vLLM scheduler.")
    parser.add_argument("cases", nargs="+", type=Path, help="case folders")
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    args = parser.parse_args()
    verdicts = [record(folder, args.check) for folder in args.cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
