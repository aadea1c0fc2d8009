"""Record golden results from SGLang's own scheduler, on a CPU, under a virtual clock.

    python record_sglang.py CASE_DIR...           write expected.csv and the totals
    python record_sglang.py --check CASE_DIR...   run again and compare, writing nothing

SGLang's code, unchanged: argument resolution, ``Scheduler.__init__``, the event
loops, request intake, queue ordering, admission, chunking, retraction, result
processing, the radix cache, the allocators and the idle-time leak checks.

This file's code: the forward pass (it books GPU time and returns scripted
tokens), the transport (requests come from the trace, replies are dropped), and
stand-ins for GPU-only modules and for the process group. Nothing listens or connects.
The model that SGLang loads is a one-layer Llama with dummy weights that never runs.

Time is in microseconds, and the host takes none. A launched step starts when the GPU
is free, and the clock moves to its end when the scheduler processes its result. Each
pass of the loop begins by taking in the requests that have arrived. A request is first
scheduled at the clock of the pass that admits it, and a token's time is the end of the
step that made it. A case with ``"disable_overlap_schedule": false`` runs the overlap loop.

A request's ``max_new_tokens`` is its ``output_length``, unless its row has ``max_tokens``.
Then that is the limit, and token number ``output_length`` is the end-of-sequence token.
"""

from __future__ import annotations

import argparse
import csv
import importlib.abc
import importlib.machinery
import importlib.metadata
import io
import json
import logging
import lzma
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from types import ModuleType
from typing import Any

ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "SGLANG_USE_CPU_ENGINE": "1",
    "TORCHDYNAMO_DISABLE": "1",
}
STUBBED_PACKAGES = (
    "sgl_kernel",
    "sglang.srt.multimodal.exact_gpu_image_preprocess",
    "torchvision",
    "tvm_ffi",
)
END_OF_SEQUENCE = 0  # generated only by requests that have max_tokens
MAX_EMPTY_PASSES = 100


@dataclass
class Outcome:
    """One row of expected.csv."""

    index: int
    cached_tokens: int = -1
    first_scheduled_us: float = -1.0
    first_token_us: float = -1.0
    finished_us: float = -1.0
    preemptions: int = 0


class Trace:
    """The requests of a case, and the token ids that stand for their hash ids."""

    def __init__(self, folder: Path, block_size: int) -> None:
        plain = folder / "trace.jsonl"
        if plain.exists():
            text = plain.read_text()
        else:
            text = lzma.decompress((folder / "trace.jsonl.xz").read_bytes()).decode()
        self.rows: list[dict[str, Any]] = [json.loads(x) for x in text.splitlines()]
        self.arrivals_us = [float(round(row["timestamp"] * 1000)) for row in self.rows]
        if self.arrivals_us != sorted(self.arrivals_us):
            raise ValueError("timestamps must not decrease")
        self._block_size = block_size
        # Token 1 + i is request i's private output; one token per hash id follows.
        self._tokens: dict[int, int] = {}
        for row in self.rows:
            if len(row["hash_ids"]) != -(-row["input_length"] // block_size):
                raise ValueError("hash_ids must cover input_length exactly")
            if "output_hash_ids" in row and block_size != 1:
                raise ValueError("output_hash_ids needs trace_block_size 1")
            if row.get("max_tokens", row["output_length"]) < row["output_length"]:
                raise ValueError("max_tokens must be at least output_length")
            for hash_id in (*row["hash_ids"], *row.get("output_hash_ids", ())):
                self._tokens.setdefault(hash_id, 1 + len(self.rows) + len(self._tokens))
        self.vocab_size = 1 + len(self.rows) + len(self._tokens)

    def prompt(self, index: int) -> array[int]:
        row = self.rows[index]
        tokens = array("q")
        for hash_id in row["hash_ids"]:
            tokens.extend(array("q", [self._tokens[hash_id]]) * self._block_size)
        return tokens[: row["input_length"]]

    def output_token(self, index: int, position: int) -> int:
        """The token at a position of the output, which is negative inside the prompt."""
        row = self.rows[index]
        if "max_tokens" in row and position == row["output_length"] - 1:
            return END_OF_SEQUENCE
        scripted = row.get("output_hash_ids", ())
        return self._tokens[scripted[position]] if 0 <= position < len(scripted) else 1 + index


class Stub(type):
    """A class whose every attribute is another such class."""

    def __getattr__(cls, name: str) -> Stub:
        if name.startswith("__"):
            raise AttributeError(name)
        return Stub(name, (), {"__init__": lambda *_, **__: None, "__call__": lambda _, f: f})


class StubFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers imports of packages that SGLang loads but scheduling never calls."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not any(f"{name}.".startswith(f"{package}.") for package in STUBBED_PACKAGES):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        stub = Stub(module.__name__, (), {})
        vars(module)["__getattr__"] = lambda name: getattr(stub, name)


def import_sglang() -> None:
    """Import the scheduler once, so that each case can run in a cheap fork."""
    os.environ.update(ENVIRONMENT)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import torch.distributed as dist
    import torch.testing._internal.distributed.fake_pg as fake_pg
    import transformers  # noqa: F401  (must look for torchvision before it is stubbed)

    # One rank needs no communication, and torch's "fake" backend opens no socket.
    init_process_group, new_group = dist.init_process_group, dist.new_group
    dist.init_process_group = lambda *_, **__: init_process_group(
        "fake", rank=0, world_size=1, store=fake_pg.FakeStore()
    )
    dist.new_group = lambda ranks=None, *_, **__: new_group(ranks, backend="fake")
    dist.monitored_barrier = lambda *_, **__: None

    sys.meta_path.insert(0, StubFinder())
    import sglang.srt.managers.scheduler
    import sglang.srt.managers.tp_worker
    import sglang.srt.model_executor.model_runner
    import sglang.srt.models.registry  # noqa: F401


def server_arguments(case: dict[str, Any], model_dir: Path, vocab_size: int) -> Any:
    """Write the stand-in model's config.json and map case.json to SGLang's flags."""
    from sglang.srt.server_args import ServerArgs

    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "num_hidden_layers": 1,
        "max_position_embeddings": case["context_length"],
        "vocab_size": vocab_size,
        "bos_token_id": END_OF_SEQUENCE,
        "eos_token_id": END_OF_SEQUENCE,
        "tie_word_embeddings": True,
        "torch_dtype": "bfloat16",
    }
    (model_dir / "config.json").write_text(json.dumps(config))
    return ServerArgs(
        model_path=str(model_dir),
        load_format="dummy",
        device="cpu",
        attention_backend="torch_native",
        grammar_backend="none",
        skip_tokenizer_init=True,
        random_seed=0,
        log_level="error",
        watchdog_timeout=86400,
        mem_fraction_static=0.9,  # max_total_tokens is what sizes the pool
        disable_overlap_schedule=case["disable_overlap_schedule"],
        context_length=case["context_length"],
        page_size=case["page_size"],
        max_total_tokens=case["kv_capacity_tokens"],
        max_running_requests=case["max_running_requests"],
        chunked_prefill_size=case["chunked_prefill_size"],
        max_prefill_tokens=case["max_prefill_tokens"],
        schedule_policy=case["schedule_policy"],
        schedule_conservativeness=case["schedule_conservativeness"],
        radix_eviction_policy=case["eviction_policy"],
        enable_mixed_chunk=case["enable_mixed_chunk"],
        disable_radix_cache=case["disable_radix_cache"],
    )


def build_scheduler(args: Any) -> Any:
    """Construct the real Scheduler, with channels that lead nowhere."""
    from sglang.srt.managers.scheduler import Scheduler
    from sglang.srt.managers.scheduler_components.ipc_channels import SchedulerIpcChannels
    from sglang.srt.managers.scheduler_components.output_sender import SenderWrapper
    from sglang.srt.runtime_context import SpawnRanks, publish
    from sglang.srt.server_args import PortArgs

    class OfflineScheduler(Scheduler):  # type: ignore[misc]
        def init_ipc_channels(self, port_args: Any) -> None:
            channels = dict.fromkeys(field.name for field in fields(SchedulerIpcChannels))
            channels["send_to_tokenizer"] = channels["send_to_detokenizer"] = SenderWrapper(None)
            self.ipc_channels = SchedulerIpcChannels(**channels)
            self.recv_from_tokenizer = self.load_snapshot_writer = None

    ports = PortArgs.__new__(PortArgs)
    ports.nccl_port = 0
    publish(args, role="scheduler", ranks=SpawnRanks(world_rank=0, dp_rank=None, gpu_id=0))
    return OfflineScheduler(args, ports)


class Replay:
    """Plays the clients and the GPU around a real Scheduler."""

    def __init__(self, scheduler: Any, case: dict[str, Any], trace: Trace) -> None:
        if case["ignore_eos"] and any("max_tokens" in row for row in trace.rows):
            raise ValueError("max_tokens needs ignore_eos off")
        self.scheduler, self.case, self.trace = scheduler, case, trace
        self.outcomes = [Outcome(i) for i in range(len(trace.rows))]
        self.totals: dict[str, float] = {"steps": 0, "prefill_steps": 0, "scheduled_tokens": 0}
        self.now_us = 0.0
        self._arrived = 0
        self._empty_passes = 0
        self._pass_did_work = False
        self._step_ends_us: deque[float] = deque()  # of steps launched but not yet processed
        self._process_batch_result = scheduler.process_batch_result

    def run(self) -> None:
        scheduler = self.scheduler
        scheduler.request_receiver = self
        scheduler.model_worker.forward_batch_generation = self.forward
        scheduler.process_batch_result = self.process_result
        if self.case["disable_overlap_schedule"]:
            scheduler.event_loop_normal()
        else:
            scheduler._war_barrier_enabled = False  # a fence between GPU streams
            scheduler.event_loop_overlap()
        if unfinished := [o.index for o in self.outcomes if o.finished_us < 0]:
            raise RuntimeError(f"requests refused or aborted: {unfinished[:10]}")
        self.totals["preemptions"] = sum(o.preemptions for o in self.outcomes)
        self.totals["cached_tokens"] = sum(o.cached_tokens for o in self.outcomes)
        self.totals["end_us"] = self.now_us

    def recv_requests(self, local_reqs: Any = None) -> list[Any]:
        """Called at the top of each pass: hand over whatever has arrived."""
        arrivals = self.trace.arrivals_us
        if self._pass_did_work:
            self._pass_did_work, self._empty_passes = False, 0
        elif not self.scheduler.is_fully_idle():
            self._empty_passes += 1
            if self._empty_passes > MAX_EMPTY_PASSES:
                raise RuntimeError("the scheduler holds requests but runs none")
        elif self._arrived < len(arrivals):
            self.now_us = max(self.now_us, arrivals[self._arrived])
        else:
            self.scheduler.gracefully_exit = True
        first = self._arrived
        while self._arrived < len(arrivals) and arrivals[self._arrived] <= self.now_us:
            self._arrived += 1
        return [self._request(i) for i in range(first, self._arrived)]

    def has_pending(self) -> bool:
        """Part of the receiver's interface; nothing is ever held back."""
        return False

    def wait_for_progress(self) -> None:
        """Part of the receiver's interface; there is nothing to wait for."""

    def forward(self, batch: Any, **_: Any) -> Any:
        """Stand in for the model: book the step's time and return scripted tokens."""
        import torch
        from sglang.srt.layers.logits_processor import LogitsProcessorOutput
        from sglang.srt.managers.utils import GenerationBatchResult

        is_prefill = batch.forward_mode.is_extend()
        tokens = batch.extend_num_tokens if is_prefill else len(batch.reqs)
        lengths = batch.seq_lens_cpu.tolist()
        sampled = []
        for req, length in zip(batch.reqs, lengths, strict=True):
            outcome = self.outcomes[int(req.rid)]
            if outcome.first_scheduled_us < 0:
                outcome.first_scheduled_us = self.now_us
                outcome.cached_tokens = req.cached_tokens
            # Not len(req.output_ids), which lags by a token in the overlap loop.
            position = length - len(req.origin_input_ids)
            sampled.append(self.trace.output_token(outcome.index, position))
        cost = self.case["step_cost"]
        duration_us = (
            cost["base_us"]
            + cost["per_token_us"] * tokens
            + sum(lengths) / cost["context_tokens_per_us"]
        )
        self._step_ends_us.append(max([self.now_us, *self._step_ends_us]) + duration_us)
        self.totals["steps"] += 1
        self.totals["prefill_steps"] += is_prefill
        self.totals["scheduled_tokens"] += tokens
        self._pass_did_work = True
        return GenerationBatchResult(
            logits_output=LogitsProcessorOutput(next_token_logits=None),
            next_token_ids=torch.tensor(sampled, dtype=torch.int64),
        )

    def process_result(self, batch: Any, result: Any) -> None:
        """Wait for the oldest step, let SGLang process it, and note what it yielded."""
        self.now_us = self._step_ends_us.popleft()
        self._pass_did_work = True
        unfinished = [req for req in batch.reqs if not req.finished()]
        self._process_batch_result(batch, result)
        for req in unfinished:
            outcome = self.outcomes[int(req.rid)]
            if req.output_ids and outcome.first_token_us < 0:
                outcome.first_token_us = self.now_us
            if req.finished():
                if len(req.output_ids) != self.trace.rows[outcome.index]["output_length"]:
                    raise RuntimeError(f"request {req.rid} did not end at its output_length")
                outcome.finished_us = self.now_us
                outcome.preemptions = req.retraction_count

    def _request(self, index: int) -> Any:
        from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
        from sglang.srt.sampling.sampling_params import SamplingParams

        row = self.trace.rows[index]
        params = SamplingParams(
            max_new_tokens=row.get("max_tokens", row["output_length"]),
            ignore_eos=self.case["ignore_eos"],
        )
        params.normalize(None)
        return TokenizedGenerateReqInput(
            rid=str(index),
            input_text=None,
            input_ids=self.trace.prompt(index),
            input_embeds=None,
            mm_inputs=None,
            token_type_ids=None,
            sampling_params=params,
            return_logprob=False,
            logprob_start_len=-1,
            top_logprobs_num=0,
            token_ids_logprob=None,
            stream=False,
            cache_salt=row.get("cache_salt"),
            priority=row.get("priority"),
        )


def confirm_settings(scheduler: Any, case: dict[str, Any], tree_core: str) -> None:
    """Fail if SGLang resolved a setting to something other than what was asked."""
    from sglang.srt.runtime_context import get_schedule

    core = type(scheduler.tree_cache.tree_core).__name__
    resolved = {
        "page_size": scheduler.page_size,
        "kv_capacity_tokens": scheduler.token_to_kv_pool_allocator.available_size(),
        "max_running_requests": scheduler.max_running_requests,
        "chunked_prefill_size": scheduler.chunked_prefill_size or -1,
        "max_prefill_tokens": scheduler.max_prefill_tokens,
        "schedule_policy": scheduler.schedule_policy,
        "enable_mixed_chunk": scheduler.is_mixed_chunk,
        "disable_radix_cache": scheduler.disable_radix_cache,
        "disable_overlap_schedule": not get_schedule().launches_before_result,
        "tree_core": "rust" if core.startswith("Rust") else "python",
    }
    asked = {**case, "tree_core": tree_core}
    if changed := {k: v for k, v in resolved.items() if asked[k] != v}:
        raise RuntimeError(f"SGLang changed these settings: {changed}")


def record(folder: Path, check: bool, tree_core: str) -> None:
    """Run one case. SGLang can be set up once per process, so each gets its own."""
    started = time.monotonic()
    os.environ["SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND"] = tree_core
    case = json.loads((folder / "case.json").read_text())
    trace = Trace(folder, case["trace_block_size"])
    with tempfile.TemporaryDirectory() as model_dir:
        scheduler = build_scheduler(server_arguments(case, Path(model_dir), trace.vocab_size))
        confirm_settings(scheduler, case, tree_core)
        replay = Replay(scheduler, case, trace)
        replay.run()

    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(field.name for field in fields(Outcome))
    writer.writerows(astuple(outcome) for outcome in replay.outcomes)
    expected = folder / "expected.csv"
    if check:
        same = expected.read_text() == table.getvalue() and case["totals"] == replay.totals
        verdict = "same" if same else "DIFFERENT"
    else:
        expected.write_text(table.getvalue())
        case["engine_version"] = importlib.metadata.version("sglang")
        case["tree_core"], case["totals"] = tree_core, replay.totals
        (folder / "case.json").write_text(json.dumps(case, indent=2) + "\n")
        same, verdict = True, "recorded"
    elapsed = time.monotonic() - started
    print(f"{folder.name}: {verdict} in {elapsed:.0f} s, {replay.totals}", flush=True)
    sys.exit(0 if same else 1)


def main() -> int:
    parser = argparse.ArgumentParser(description="Record golden results from SGLang.")
    parser.add_argument("cases", nargs="+", type=Path, help="case folders")
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    parser.add_argument("--tree-core", choices=("rust", "python"), default="rust")
    options = parser.parse_args()
    import_sglang()
    failed = []
    for folder in options.cases:
        process = multiprocessing.get_context("fork").Process(
            target=record, args=(folder, options.check, options.tree_core)
        )
        process.start()
        process.join()
        if process.exitcode:
            failed.append(folder.name)
    if failed:
        print("failed:", *failed, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
