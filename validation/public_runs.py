"""The public data sets, as studies. Each split is the set's own, or takes every other run."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from study import Study

from kvsim.calibration.inputs import Inputs, read_inputs
from kvsim.calibration.readers import read_results
from kvsim.calibration.readers.assemble import sampled_run
from kvsim.calibration.runs import Figures, Lengths, Load, Run, Sample, Spread, Steps
from kvsim.traces.sources import open_text

BENCHMAQ = "Scicom-AI-Enterprise-Organization/llm-benchmaq"
DENSE = ("Llama-3.1-70B", "Qwen3-32B", "Qwen3-8B")
_UNRECORDED = (
    "The measured server's flags were not recorded, and its version is inferred from the date."
)
_BLIS = {  # model, KV tokens, token budget, sequences, shared prefix, requests a stage
    "jan20-codellama-train-1": ("CodeLlama-34B", 40_592, 4096, 256, 0, 25),
    "jan20-prefill-llama7b-tp1-1": ("CodeLlama-34B", 40_592, 4096, 256, 1024, 40),
    "jan20-codellama-prefill-1": ("CodeLlama-34B", 44_640, 64, 32, 1024, 40),
    "jan21-llama7b-train-1": ("Llama-2-7B", 119_008, 4096, 256, 0, 25),
}


def benchmaq_vllm(folder: Path, model: str) -> Study:
    raw = folder / "benchmaq-vllm/raw" / model
    options = {"kind": "vllm", "version": "0.19", "model": model, "gpu": "H100", "tp": 8}
    inputs = read_inputs(raw / "fit", holdout=raw / "holdout")
    return Study(f"{model}, TP8", inputs, options, BENCHMAQ, caveats=(_UNRECORDED,))


def benchmaq_vllm_pairs(folder: Path) -> Iterator[Study]:
    """Two data-parallel ranks of four GPUs. All these runs are held out."""
    facts = {row["run"]: row for row in _rows(folder / "benchmaq-vllm/runs.csv")}
    runs = {_last_word(run): run for run in _runs(folder / "benchmaq-vllm/requests.csv.xz")}
    for model in DENSE:
        rows = [row for row in facts.values() if (row["model"], row["dp"]) == (model, "2")]
        chosen = []
        for row in rows:
            run = runs[row["run"]]
            gaps = Spread(p50=float(row["median_itl_ms"]), p99=float(row["p99_itl_ms"]))
            load, measured = Load(int(row["concurrency"])), replace(run.measured, itl_ms=gaps)
            chosen.append(
                replace(run, name=row["run"], load=load, measured=measured, tool="vllm bench serve")
            )
        inputs = Inputs(chosen, [], range(len(chosen)))
        options = {"kind": "vllm", "version": "0.19", "model": model, "gpu": "H100", "tp": 4}
        yield Study(f"{model}, TP4 x DP2", inputs, options, BENCHMAQ, replicas=2)


def benchmaq_sglang(folder: Path, model: str) -> Study:
    raw = folder / f"benchmaq-sglang/raw/{model}_H100_tp8dp1"
    files = [raw / f"in{tokens}.jsonl.xz" for tokens in (1024, 2048, 4096, 8192)]
    inputs = read_inputs(files, holdout=files[2], warmup=files[0])
    options = {"kind": "sglang", "model": model, "gpu": "H100"}
    caveat = "The benchmarks were bursts, so the time to first token at low load is uncertain."
    return Study(f"{model}, TP8", inputs, options, BENCHMAQ, "warm", caveats=(caveat,))


def blis(folder: Path) -> Iterator[Study]:
    for name, (model, kv_tokens, budget, seqs, prefix, stage_size) in _BLIS.items():
        (whole,) = _runs(folder / "blis" / name / "requests.csv")
        runs = []
        for number, samples in enumerate(_stages(whole.samples, stage_size)):
            title = ("one at a time", "flood")[number] if number < 2 else f"rate {number - 1}"
            run = sampled_run(
                title, whole.where, "guidellm", samples, 0, Load(None if number else 1)
            )
            runs.append(replace(run, shared_prefix_tokens=prefix))
        options = {"kind": "vllm", "version": "0.11", "model": model, "gpu": "H100", "tp": 1}
        limits = {"kv_tokens": kv_tokens, "max_num_batched_tokens": budget, "max_num_seqs": seqs}
        title = f"{model}, budget {budget}" + ", shared prefix" * bool(prefix)
        caveat = "Times were taken inside the server, so they leave out HTTP and the network."
        credit = "inference-sim/inference-sim"
        yield Study(title, _alternating(runs), options | limits, credit, caveats=(caveat,))


def inference_perf(folder: Path) -> list[Study]:
    """Only the first configuration is fitted. With caching on, its 100 prompts all stay cached."""
    studies = []
    rows = _rows(folder / "inference-perf-llama8b/stages.csv")
    for config in ("seqs128_nocache", "seqs192_nocache", "seqs128_cache"):
        caching = config.endswith("_cache")
        runs = [_stage(row, caching) for row in rows if row["config"] == config]
        options = {
            "kind": "vllm",
            "version": "0.11",
            "model": "Llama-3.1-8B",
            "gpu": "H100",
            "tp": 1,
        }
        flags = {"max_num_seqs": int(config[4:7]), "enable_prefix_caching": caching}
        inputs = Inputs(runs, [], range(len(runs))) if studies else _alternating(runs)
        title = f"Llama-3.1-8B, {config[4:7]} sequences, caching {'on' if caching else 'off'}"
        studies.append(Study(title, inputs, options | flags, "kubernetes-sigs/inference-perf"))
    return studies


def lmbench(folder: Path) -> list[Study]:
    """ShareGPT on one replica, fitted, and on two. Its prompts are six times the KV, so the cache
    is cold whenever they come round again."""
    rows = _rows(folder / "llmd-lmbench/requests.csv.xz")
    options = {
        "kind": "vllm",
        "version": "0.8",
        "model": "Llama-3.1-70B",
        "gpu": "A100-80GB",
        "tp": 2,
    }
    options |= {"gpu_memory_utilization": 0.95, "max_model_len": 20_000}
    studies = []
    for replicas in (1, 2):
        rates: dict[float, list[Sample]] = {}
        for row in rows:
            if (row["replicas"], row["workload"]) == (str(replicas), "sharegpt"):
                tokens = int(row["input_tokens"]), int(row["output_tokens"])
                times = (float(row[name]) for name in ("ttft_s", "e2e_s", "send_unix_s"))
                rates.setdefault(float(row["qps"]), []).append(Sample(*tokens, *times))
        runs = [
            sampled_run(f"{qps:g}/s", "", "LMBench", rates[qps], 0, Load()) for qps in sorted(rates)
        ]
        inputs = Inputs(runs, [], range(len(runs))) if studies else _alternating(runs)
        title = f"Llama-3.1-70B on 2 x A100, {replicas} replica{'s' * (replicas > 1)}"
        studies.append(Study(title, inputs, options, "llm-d/llm-d-benchmark", replicas=replicas))
    return studies


def datacrunch(folder: Path) -> Study:
    runs = _runs(folder / "datacrunch-sglang/online.jsonl")
    options = {"kind": "sglang", "version": "0.4", "model": "Llama-3.3-70B", "gpu": "H200", "tp": 4}
    options["disable_radix_cache"] = True
    return Study(
        "Llama-3.3-70B on 4 x H200",
        _alternating(runs),
        options,
        "datacrunch-research/h200-benchmarks",
    )


def one_batch(folder: Path) -> tuple[Study, Steps]:
    found = {
        _last_word(each): each for each in read_results([folder / "sglang-one-batch/qwen3-4b.csv"])
    }
    fit, held_out = found["fit"], found["holdout"]
    assert isinstance(fit, Steps)
    assert isinstance(held_out, Steps)
    options = {"kind": "sglang", "version": "0.4", "model": "Qwen3-4B", "gpu": "A100-80GB", "tp": 1}
    credit = "vikranth22446/llm_execution_time_predictor"
    return Study("Qwen3-4B on an A100", Inputs([], [], steps=[fit]), options, credit), held_out


def llmservingsim(folder: Path) -> Iterator[Study]:
    """One overloaded run each, so they only check estimates."""
    for name in ("RTX4090_Llama-3.1-8B", "RTXPRO6000_Llama-3.1-8B", "RTXPRO6000_Qwen3-32B"):
        path = folder / "llmservingsim" / name
        flags = json.loads((path / "meta.json").read_text())["engine_kwargs"]
        gpu, model = name.split("_")
        options = {"kind": "vllm", "version": "0.19", "model": model, "gpu": gpu}
        for flag in (
            "tensor_parallel_size",
            "max_num_seqs",
            "max_num_batched_tokens",
            "max_model_len",
        ):
            options[flag] = flags[flag]
        inputs = Inputs(_runs(path / "requests.csv"), [], [0])
        title = f"{model} on {flags['tensor_parallel_size']} x {gpu}"
        yield Study(title, inputs, options, "casys-kaist/LLMServingSim")


def _stages(samples: Sequence[Sample], size: int) -> Iterator[Sequence[Sample]]:
    """After the flood, a stage begins on an idle server, after a gap unlike its neighbours."""
    sent = [each.sent_s or 0 for each in samples]
    flood = next(n for n in range(len(sent)) if sent[n + 3] - sent[n] < 0.3)
    start, busy_until = 0, 0.0
    for n in range(1, len(samples) - 2):
        busy_until = max(busy_until, sent[n - 1] + samples[n - 1].e2e_s)
        before, gap, after = (sent[k] - sent[k - 1] for k in (n - 1, n, n + 1))
        odd = all(abs(gap - other) > 0.15 + 0.03 * other for other in (before, after))
        later = n > flood and n - start > size / 2 and odd and sent[n] > busy_until
        if n == flood or later:
            yield samples[start:n]
            start = n
    yield samples[start:]


def _stage(row: dict[str, str], caching: bool) -> Run:
    def spread(name: str) -> Spread:
        return Spread(
            *(1000 * float(row[f"{name}_{each}_s"]) for each in ("mean", "median", "p90", "p99"))
        )

    ttft, e2e, tokens = spread("ttft"), spread("e2e"), float(row["input_mean"])
    tpot = Spread(((e2e.mean or 0) - (ttft.mean or 0)) / 63)
    hit_rate = (tokens - 1) // 16 * 16 / tokens if caching else None
    measured = Figures(
        int(row["ok"]), None, 64 * float(row["req_s"]), ttft, tpot, e2e, Spread(), hit_rate
    )
    load = Load(440, float(row["rate"]))  # the client's cap on requests in flight
    return Run(
        f"{load.rate_per_s:.0f}/s",
        "",
        "inference-perf",
        load,
        Lengths(tokens),
        Lengths(64),
        measured,
    )


def _alternating(runs: list[Run]) -> Inputs:
    return Inputs(runs, range(0, len(runs), 2), range(1, len(runs), 2))


def _runs(path: Path) -> list[Run]:
    return [each for each in read_results([path]) if isinstance(each, Run)]


def _last_word(result: Run | Steps) -> str:
    return result.name.replace("=", " ").split()[-1]


def _rows(path: Path) -> list[dict[str, str]]:
    with open_text(path) as file:
        return list(csv.DictReader(file))
