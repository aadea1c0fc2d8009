"""Each fixture has a tool's layout, with numbers that can be checked by hand."""

import gzip
import json
import lzma
from math import inf, nan
from pathlib import Path
from typing import Any

import pytest

from kvsim.calibration import readers
from kvsim.calibration.readers import read_results
from kvsim.calibration.runs import Lengths, Load, Run, Sample, Spread, Steps, StepTime, figures_of
from kvsim.scenario.errors import InputError

Json = dict[str, Any]
SECRET = "do-not-keep"
# Two requests: sent at 0 and 1 s, with TPOTs of 250 and 500 ms.
SAMPLES = (Sample(100, 3, 0.5, 1.0, 0), Sample(200, 5, 1.0, 3.0, 1))
CSV = "sent_s,input_tokens,output_tokens,ttft_s,e2e_s\n10,100,3,0.5,1.0\n11,200,5,1.0,3.0\n"

VLLM_SUMMARY: Json = {
    "date": "20260102-030405",
    "backend": "openai",
    "model_id": "org/model",
    "num_prompts": 3,
    "request_rate": "inf",
    "burstiness": 1.0,
    "max_concurrency": 2,
    "duration": 4.0,
    "completed": 2,
    "total_input_tokens": 300,
    "total_output_tokens": 8,
    "mean_ttft_ms": 750.0,
    "median_ttft_ms": 740.0,
    "p99_ttft_ms": 995.0,
    "mean_tpot_ms": 375.0,
}
DETAILS: Json = {
    "input_lens": [100, 150, 200],
    "output_lens": [3, 0, 5],
    "ttfts": [0.5, 0.0, 1.0],
    "itls": [[0.25, 0.25], [], [1.0, 0.5, 0.5]],
    "generated_texts": [SECRET, "", SECRET],
    "errors": ["", SECRET, ""],
}
VLLM: Json = VLLM_SUMMARY | DETAILS | {"start_times": [70.0, 70.5, 71.0]}
SGLANG: Json = {
    "backend": "sglang",
    "dataset_name": "random",
    "request_rate": inf,
    "max_concurrency": None,
    "random_input_len": 301,
    "random_output_len": 7,
    "random_range_ratio": 0.0,
    "duration": 4.0,
    "completed": 2,
    "total_input_tokens": 302,
    "total_output_tokens": 8,
    "mean_e2e_latency_ms": 2000.0,
    "median_ttft_ms": 750.0,
}


def write(folder: Path, content: Any, name: str = "run.json") -> Path:
    """A tuple is written one object a line."""
    if not isinstance(content, str):
        content = "\n".join(map(json.dumps, content if isinstance(content, tuple) else [content]))
    path = folder / name
    path.write_bytes(content.encode())
    return path


def runs_in(path: Path) -> list[Run]:
    return [each for each in read_results([path]) if isinstance(each, Run)]


def read(folder: Path, content: Any) -> Run:
    (run,) = runs_in(write(folder, content))
    assert SECRET not in repr(run)
    return run


def read_steps(folder: Path, content: Any) -> Steps:
    (steps,) = read_results([write(folder, content)])
    assert isinstance(steps, Steps)
    return steps


def refusal(folder: Path, content: Any) -> str:
    with pytest.raises(InputError) as caught:
        read_results([write(folder, content)])
    assert caught.value.where.startswith(str(folder / "run.json"))
    assert SECRET not in str(caught.value)
    return str(caught.value)


def test_figures() -> None:
    figures = figures_of([*SAMPLES, Sample(100, 1, 0.75, 2.0, 0.5)])
    assert (figures.requests, figures.duration_s, figures.output_tokens_per_s) == (3, 4, 2.25)
    assert figures.ttft_ms == Spread(750, 750, 950, 995)
    assert figures.tpot_ms == Spread(375, 375, 475, 497.5)  # one token has no TPOT
    assert figures_of([Sample(1, 2, 1, 2)]).duration_s is None


def test_vllm_detailed(tmp_path: Path) -> None:
    run = read(tmp_path, VLLM)
    assert (run.samples, run.measured) == (SAMPLES, figures_of(SAMPLES))
    assert (run.load, run.failed, run.origin_s) == (Load(2), 1, 70)
    assert (run.name, run.started, run.server.model) == ("run", "2026-01-02T03:04:05", "org/model")


def test_vllm_prefers_recorded_latencies(tmp_path: Path) -> None:
    run = read(tmp_path, VLLM | {"latencies": [1.5, 0, 3.5], "mean_e2el_ms": 2500})
    assert ([each.e2e_s for each in run.samples], run.notes) == ([1.5, 3.5], ())
    assert "summary 2500" in read(tmp_path, VLLM | {"mean_e2el_ms": 2500}).notes[0]


def test_vllm_summary(tmp_path: Path) -> None:
    run = read(tmp_path, VLLM_SUMMARY | {"latencies": [1.0, 0, 3.0]})
    assert (run.samples, run.failed, run.measured.output_tokens_per_s) == ((), 1, 2)
    assert (run.input_tokens, run.output_tokens) == (Lengths(150), Lengths(4))
    assert (run.measured.ttft_ms, run.measured.e2e_ms) == (Spread(750, 740, None, 995), Spread())


@pytest.mark.parametrize(
    ("change", "load"),
    [
        ({"request_rate": 4.0}, Load(2, 4)),
        ({"request_rate": 4.0, "burstiness": inf}, Load(2, 4, "constant")),
        ({"request_rate": 4.0, "burstiness": 0.3}, Load()),
        ({"ramp_up_strategy": "linear"}, Load()),
        ({"max_concurrency": None}, Load()),
    ],
)
def test_vllm_load(tmp_path: Path, change: Json, load: Load) -> None:
    assert read(tmp_path, VLLM | change).load == load


def test_appended_runs(tmp_path: Path) -> None:
    path = write(tmp_path, (VLLM, VLLM_SUMMARY | {"max_concurrency": 8}))
    assert [(run.name, run.where, run.load.concurrency) for run in runs_in(path)] == [
        ("run #1", f"{path}:1", 2),
        ("run #2", f"{path}:2", 8),
    ]


def test_sglang_ranges_end_at_the_stated_length(tmp_path: Path) -> None:
    run = read(tmp_path, SGLANG)
    assert (run.input_tokens, run.output_tokens) == (Lengths(151, 150), Lengths(4, 3))
    assert (run.load, run.measured.e2e_ms.mean) == (Load(), 2000)
    assert read(tmp_path, SGLANG | {"random_range_ratio": 1.0}).input_tokens.half_range == 0
    assert read(tmp_path, SGLANG | {"dataset_name": "sharegpt"}).input_tokens.half_range == 0


def test_sglang_details_and_server(tmp_path: Path) -> None:
    info = {"version": "0.5.9", "model_path": "m", "max_total_num_tokens": 9000, "tp_size": 2}
    info |= {"api_key": SECRET, "quantization": None, "internal_states": [{"api_key": SECRET}]}
    run = read(tmp_path, SGLANG | DETAILS | {"server_info": info, "cached_tokens": [0, 0, 75]})
    assert run.samples == (Sample(100, 3, 0.5, 1, None, 0), Sample(200, 5, 1, 3, None, 75))
    assert (run.measured.token_hit_rate, run.measured.output_tokens_per_s) == (0.25, 2)
    server = run.server
    assert (server.engine, server.version, server.kv_tokens) == ("sglang", "0.5.9", 9000)
    assert server.flags == {"tp_size": 2}


def test_an_answer_without_a_first_token_is_not_a_sample(tmp_path: Path) -> None:
    run = read(tmp_path, SGLANG | DETAILS | {"output_lens": [3, 1, 5], "completed": 3})
    assert (run.measured.ttft_ms.mean, run.failed) == (750, 1)


def test_one_batch(tmp_path: Path) -> None:
    cell = {"batch_size": 2, "input_len": 10, "output_len": 4, "prefill_latency": 0.5}
    cells = (cell | {"median_decode_latency": 0.25}, cell | {"output_len": 1})
    prefill, decode = StepTime(20, 0, 20, 110, 500), StepTime(0, 2, 24, 0, 250)
    assert read_steps(tmp_path, cells).steps == (prefill, decode, prefill)
    table = ",".join(cells[0]) + "\n2,10,4,0.5,0.25\n2,10,1,0.5,\n"
    assert read_steps(tmp_path, table).steps == (prefill, decode, prefill)


def guidellm(strategy: Json, listed: tuple[Sample, ...] = SAMPLES, data: str = "") -> Json:
    means = {
        "prompt_token_count": 150,
        "output_token_count": 4,
        "request_latency": 2,
        "time_to_first_token_ms": 750,
        "time_per_output_token_ms": 500,
        "inter_token_latency_ms": 375,
        "output_tokens_per_second": 2,
    }
    metrics: Json = {name: {"successful": {"mean": mean}} for name, mean in means.items()}
    metrics["request_totals"] = {"successful": 2, "errored": 1, "incomplete": 3}
    requests = [
        {
            "request_start_time": 100 + (each.sent_s or 0),
            "request_latency": each.e2e_s,
            "prompt_tokens": each.input_tokens,
            "output_tokens": each.output_tokens,
            "time_to_first_token_ms": 1000 * each.ttft_s,
            "output": SECRET,
        }
        for each in reversed(listed)
    ]
    benchmark = {"config": {"strategy": strategy}, "metrics": metrics, "start_time": 100}
    benchmark |= {"end_time": 104, "requests": {"successful": requests}}
    return {"args": {"data": [data]}, "benchmarks": [benchmark]}


@pytest.mark.parametrize(
    ("strategy", "load"),
    [
        ({"type_": "synchronous"}, Load(1)),
        ({"type_": "concurrent", "streams": 8}, Load(8)),
        ({"type_": "throughput", "max_concurrency": 512}, Load(512)),
        ({"type_": "constant", "rate": 2, "max_concurrency": 512}, Load(512, 2, "constant")),
        ({"type_": "poisson", "rate": 2}, Load(None, 2)),
    ],
)
def test_guidellm_strategies(tmp_path: Path, strategy: Json, load: Load) -> None:
    run = read(tmp_path, guidellm(strategy))
    assert (run.load, run.samples, run.failed, run.unmeasured) == (load, SAMPLES, 1, 3)


def test_guidellm_leaves_out_warm_up_and_cool_down(tmp_path: Path) -> None:
    listed = (Sample(9, 9, 1, 2, -5), *SAMPLES, Sample(9, 9, 1, 2, 6))
    run = read(tmp_path, guidellm({"type_": "synchronous"}, listed))
    assert (run.samples, run.unmeasured) == (SAMPLES, 5)
    assert "2 requests of the warm-up" in run.notes[0]


def test_guidellm_with_a_partial_list_uses_its_summary(tmp_path: Path) -> None:
    run = read(tmp_path, guidellm({"type_": "synchronous"}, SAMPLES[:1]))
    assert (run.samples, run.measured.requests, run.input_tokens) == ((), 2, Lengths(150))
    assert (run.measured.tpot_ms.mean, run.measured.e2e_ms.mean) == (375, 2000)


@pytest.mark.parametrize(
    ("data", "tokens", "groups"),
    [
        ("prompt_tokens=50,output_tokens=4", 0, 1),
        ("prompt_tokens=50,prefix_tokens=64", 64, 1),
        ("{'prefix_tokens': 64, 'prompt_tokens': 50}", 64, 1),
        ('{"prefix_buckets": [{"prefix_count": 5, "prefix_tokens": 64}]}', 64, 5),
        ('{"prefix_buckets": [{"prefix_tokens": 32}, {"prefix_tokens": 64}]}', 0, 1),
    ],
)
def test_guidellm_prefix(tmp_path: Path, data: str, tokens: int, groups: int) -> None:
    run = read(tmp_path, guidellm({"type_": "synchronous"}, data=data))
    assert (run.shared_prefix_tokens, run.prefix_groups) == (tokens, groups)


def aiperf(sample: Sample, phase: str = "profiling", gaps_ms: float | None = None) -> Json:
    metrics = {
        "input_sequence_length": {"value": sample.input_tokens, "unit": "tokens"},
        "output_sequence_length": {"value": sample.output_tokens, "unit": "tokens"},
        "time_to_first_token": {"value": 1000 * sample.ttft_s, "unit": "ms"},
        "request_latency": {"value": 1000 * sample.e2e_s, "unit": "ms"},
        "inter_chunk_latency": {
            "value": [gaps_ms or 1000 * (sample.e2e_s - sample.ttft_s)],
            "unit": "ms",
        },
    }
    start_ns = round((100 + (sample.sent_s or 0)) * 10**9)
    metadata = {"request_start_ns": start_ns, "benchmark_phase": phase, "was_cancelled": False}
    return {"metadata": metadata, "metrics": metrics, "error": None}


AIPERF = (
    aiperf(Sample(9, 9, 1, 2, -5), "warmup"),
    *map(aiperf, reversed(SAMPLES)),
    aiperf(SAMPLES[0]) | {"metrics": {}, "error": {"code": 500, "message": SECRET}},
)
AIPERF_SUMMARY: Json = {
    "request_count": {"unit": "requests", "avg": 2.0},
    "benchmark_duration": {"unit": "sec", "avg": 4.0},
    "time_to_first_token": {"unit": "ms", "avg": 750.0, "p90": 950.0},
    "inter_token_latency": {"unit": "ms", "avg": 375.0},
    "input_sequence_length": {"unit": "tokens", "avg": 150.0, "std": 0.0},
    "output_sequence_length": {"unit": "tokens", "avg": 4.0},
    "input_config": {
        "datasets": [{"prefix_prompts": {"pool_size": 4, "length": 64}}],
        "phases": [
            {"name": "warmup", "type": "concurrency", "concurrency": 1},
            {"name": "profiling", "type": "poisson", "rate": 0.5},
        ],
    },
}


def test_aiperf(tmp_path: Path) -> None:
    run = read(tmp_path, AIPERF)
    assert (run.samples, run.failed, run.load) == (SAMPLES, 1, Load())


def test_aiperf_summary(tmp_path: Path) -> None:
    run = read(tmp_path, AIPERF_SUMMARY)
    assert (run.load, run.shared_prefix_tokens, run.prefix_groups) == (Load(None, 0.5), 64, 4)
    assert (run.measured.duration_s, run.measured.ttft_ms) == (4, Spread(750, None, 950))
    older = AIPERF_SUMMARY | {"input_config": {"loadgen": {"concurrency": 8}}}
    assert read(tmp_path, older).load == Load(8)


def test_aiperf_folder_is_one_run(tmp_path: Path) -> None:
    write(tmp_path, AIPERF, "profile_export.jsonl")
    write(tmp_path, AIPERF_SUMMARY, "profile_export_aiperf.json")
    write(tmp_path, {"data": [SECRET]}, "inputs.json")
    (run,) = runs_in(tmp_path)
    assert (run.samples, run.load, run.shared_prefix_tokens) == (SAMPLES, Load(None, 0.5), 64)


STAGE: Json = {
    "load_summary": {"count": 3, "requested_rate": 2.0, "achieved_rate": 2.0},
    "successes": {
        "count": 2,
        "latency": {
            "request_latency": {"mean": 2.0, "median": 1.5},
            "time_to_first_token": {"mean": 0.5},
            "time_per_output_token": {"mean": 0.25},
        },
        "throughput": {"requests_per_sec": 0.5},
        "prompt_len": {"mean": 150.0, "p10": 110.0, "p90": 190.0},
        "output_len": {"mean": 4.0},
    },
    "failures": {"count": 1},
}
PER_REQUEST: list[Json] = [
    {
        "start_time": 7.0,
        "end_time": 8.0,
        "request": SECRET,
        "info": {"input_tokens": 100, "output_tokens": 3, "output_token_times": [7.5, 7.5, 8.0]},
    },
    {"start_time": 7.5, "end_time": 7.6, "info": None, "error": {"error_msg": SECRET}},
    {
        "start_time": 8.0,
        "end_time": 11.0,
        "info": {
            "request_metrics": {"text": {"input_tokens": 200}},
            "response_metrics": {
                "output_tokens": 6,
                "chunk_times": [9.0, 11.0],
                "server_usage": {"completion_tokens": 5},
            },
        },
    },
]


def test_inference_perf_stage_derives_tpot(tmp_path: Path) -> None:
    run = read(tmp_path, STAGE)
    assert (run.measured.tpot_ms, run.measured.e2e_ms) == (Spread(500), Spread(2000, 1500))
    assert (run.load, run.input_tokens, run.failed) == (Load(None, 2), Lengths(150, 50), 1)
    assert (run.measured.duration_s, run.measured.output_tokens_per_s) == (4, 2)


def test_inference_perf_load(tmp_path: Path) -> None:
    closed = STAGE | {"load_summary": {"requested_rate": 1000, "concurrency": 8}}
    assert read(tmp_path, closed).load == Load(8)
    behind = STAGE | {"load_summary": {"requested_rate": 4, "achieved_rate": 2}}
    assert "only 2 of the 4" in read(tmp_path, behind).notes[0]


def test_inference_perf_requests(tmp_path: Path) -> None:
    run = read(tmp_path, PER_REQUEST)
    assert (run.samples, run.failed) == (SAMPLES, 1)


def test_inference_perf_folder_counts_requests_once(tmp_path: Path) -> None:
    write(tmp_path, STAGE, "stage_0_lifecycle_metrics.json")
    write(tmp_path, STAGE | {"load_summary": {"count": 3}}, "summary_lifecycle_metrics.json")
    write(tmp_path, PER_REQUEST, "per_request_lifecycle_metrics.json")
    assert [run.name for run in runs_in(tmp_path)] == ["stage_0_lifecycle_metrics"]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.upper().replace("\n", "\r\n"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        CSV.replace(",", ";").replace(".", ","),
        "Results, March\n\n" + CSV.replace("\n", "\n,,,,\n\n"),
        CSV + CSV.splitlines()[0],
        CSV + "Total,300,8,1.5,4.0\n",
        "Sent (s);Prompt tokens;Output tokens;TTFT [ms];E2E (µs)\n"
        "10;100;3;500,0;1.000.000\n11;200;5;1.000;3 000 000\n",
        'sent_s,input_tokens,output_tokens,ttft_ms,e2e_ms\n10,100,3,500.0,"1,000"\n'
        '11,200,5,"1,000","3,000.0"\n',
        "input_tokens,output_tokens,queued_s,first_token_s,last_token_s,prompt\n"
        f'100,3,0,0.5,1,"{SECRET}\n,"\n200,5,1,2,4,\n',
    ],
)
def test_csv_as_people_save_it(tmp_path: Path, text: str) -> None:
    assert read(tmp_path, text).samples == SAMPLES


def test_our_own_requests_csv(tmp_path: Path) -> None:
    run = read(
        tmp_path,
        "index,arrival_s,scheduled_s,first_token_s,finished_s,input_tokens,cached_tokens,"
        "output_tokens,preemptions,replica,outcome\n"
        "0,5,,,5,100,0,0,0,,rejected\n1,6,6,6.5,7,100,25,3,0,1,completed\n",
    )
    assert run.samples == (Sample(100, 3, 0.5, 1, 0, 25, 1, 1),)
    assert (run.failed, run.measured.token_hit_rate, run.origin_s) == (1, 0.25, 6)


def test_csv_columns_split_runs(tmp_path: Path) -> None:
    text = "run,concurrency,input_tokens,output_tokens,ttft_ms,e2e_ms,ok\n"
    text += "a,1,9,2,1,2,1\nb,1,9,2,1,2,1\na,1,9,2,,,0\na,4,9,2,1,2,1\n"
    assert [(run.name, run.load, run.failed) for run in runs_in(write(tmp_path, text))] == [
        ("a concurrency=1", Load(1), 1),
        ("b concurrency=1", Load(1), 0),
        ("a concurrency=4", Load(4), 0),
    ]


@pytest.mark.parametrize(
    ("sends_s", "concurrency"),
    [
        ([n // 3 * 1.002 for n in range(30)], 3),
        ([n * 1.002 for n in range(30)], 1),
        ([n * 0.0201 for n in range(300)], None),  # a constant rate, with 50 in flight throughout
        ([n // 3 * 2.0 for n in range(30)], None),  # pauses
        ([0.0] * 30, None),
    ],
)
def test_closed_loop(tmp_path: Path, sends_s: list[float], concurrency: int | None) -> None:
    text = CSV.splitlines()[0] + "".join(f"\n{sent},9,2,0.5,1" for sent in sends_s)
    assert read(tmp_path, text).load == Load(concurrency)


def test_steps_csv(tmp_path: Path) -> None:
    text = "step_us,decode_reqs,decode_kv_tokens,prefill_tokens,attn_pairs\n2500,2,300,10,55\n"
    steps = read_steps(tmp_path, text)
    assert (steps.steps, steps.notes) == ((StepTime(10, 2, 310, 55, 2.5),), ())
    text = "step_ms,decode_reqs,prefill_reqs,prefill_tokens,kv_blocks_used\n2.5,2,2,20,10\n"
    steps = read_steps(tmp_path, text)
    assert (steps.steps, len(steps.notes)) == ((StepTime(20, 2, 160, 110, 2.5),), 2)


def test_folders_order_and_compression(tmp_path: Path) -> None:
    (tmp_path / "c10.json.xz").write_bytes(lzma.compress(json.dumps(VLLM).encode()))
    (tmp_path / "c2.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    write(tmp_path, {"gpu": "H100"}, "meta.json")
    extra = write(tmp_path, SGLANG, "extra.txt")
    assert [each.name for each in read_results([extra, tmp_path])] == ["extra.txt", "c2", "c10"]
    write(tmp_path, json.dumps(VLLM)[:-40], "c3.json")
    with pytest.raises(InputError, match=r"c3\.json:1: the JSON is cut short"):
        read_results([tmp_path])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (SECRET, "not a known benchmark result"),
        ({"prompt": SECRET}, "not a known benchmark result"),
        ((VLLM, {"prompt": SECRET}), ":2: not a benchmark result"),
        ("[" * 100_000, "too deep"),
        (VLLM | {"completed": 0}, "no request succeeded (3 failed)"),
        (VLLM | {"completed": 4}, "lists 3 requests"),
        (VLLM | {"ttfts": [0.5, 1.0]}, "'input_lens' has 3 entries, but 'ttfts' has 2"),
        (VLLM | {"ttfts": [0.5, 0, nan]}, "ttfts[2]"),
        (VLLM | {"ttfts": [0.5, 0, SECRET]}, "ttfts[2]"),
        (VLLM | {"ttfts": [0, 0, 0]}, "streaming"),
        (VLLM | {"itls": [[], [], []]}, "streaming"),
        (VLLM | {"latencies": [1, 0, 0.5]}, "request 3: the time to first token"),
        (VLLM | {"start_times": [0, 0, inf]}, "request 3: the send time"),
        (VLLM_SUMMARY | {"mean_ttft_ms": -1}, "TTFT is -1 ms"),
        (VLLM_SUMMARY | {"mean_tpot_ms": nan}, "TPOT is nan"),
        (VLLM_SUMMARY | {"mean_tpot_ms": 10**400}, "mean_tpot_ms"),
        (VLLM_SUMMARY | {"duration": 0}, "duration"),
        (VLLM_SUMMARY | {"total_input_tokens": 0}, "mean input length is 0"),
        (VLLM_SUMMARY | {"request_rate": 2, "burstiness": 0.5}, "needs its send times"),
        (SGLANG | {"cached_tokens": [101, 0, 0]} | DETAILS, "request 1: the count of cached"),
        (aiperf(SAMPLES[0], "warmup"), "no request of the profiling phase"),
        (aiperf(SAMPLES[0], gaps_ms=10), "do not add up"),
        (AIPERF_SUMMARY | {"input_config": {"phases": [{"type": "gamma"}]}}, "send times"),
        (STAGE | {"load_summary": {"count": 3}}, "sums up all stages"),
        (CSV[:-6], ":3: has 4 cells"),
        (CSV.replace(".", ","), ":2: has 7 cells"),
        (CSV.replace("0.5", SECRET), ":2: 'ttft_s' is not a number"),
        (CSV.replace("0.5", "nan"), ":2: 'ttft_s' is nan"),
        (CSV.replace("0.5", "-0.5"), ":2: 'ttft_s' is -0.5"),
        (CSV.replace("3.0", "3e9"), ":3: the end-to-end latency"),
        (CSV.replace("100", "1.5"), "expected a whole number"),
        (CSV.replace("ttft_s", "ttft"), "needs a column 'ttft_s' (or in _ms or _us)"),
        (CSV.replace("sent_s", "e2e_s"), "more than one column 'e2e_s'"),
        (CSV.splitlines()[0], "no rows"),
        (CSV.replace("sent_s", "status"), ":2: 'status' is unclear"),
        ("input_tokens;output_tokens;ttft_ms;e2e_ms\n9;2;1,250;2,500", "which mark is the decimal"),
        ("step_ms,decode_reqs\n5,2\n", "needs a column 'decode_kv_tokens'"),
        ("step_ms,prefill_tokens\n0,2\n", ":2: the step takes 0 s"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input(tmp_path: Path, content: Any, cause: str) -> None:
    assert cause in refusal(tmp_path, content)


def test_missing_empty_cut_and_oversized(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(InputError, match="No such file"):
        read_results([tmp_path / "missing.json"])
    with pytest.raises(InputError, match="no benchmark results"):
        read_results([tmp_path])
    packed = tmp_path / "run.csv.gz"
    packed.write_bytes(gzip.compress(CSV.encode())[:-12])
    with pytest.raises(InputError, match="unreadable"):
        read_results([packed])
    packed.write_bytes(gzip.compress(CSV.encode() * 100))
    monkeypatch.setattr(readers, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_results([packed])
