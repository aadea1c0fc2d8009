"""llm-d's "73% capacity" study of September 2025: four routers under a ladder of loads.

Published in llm-d/llm-d-kv-cache, benchmarking/73-capacity/README.md, at 629e8f97.
"""

import json
from pathlib import Path
from random import Random
from statistics import mean, quantiles
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from study import markdown

import kvsim
from kvsim.scenario.units import PS_PER_S

READING = """\
The precise router and the two cache-blind ones behave as published. **The approximate router's
collapse is not reproduced.** It begins when requests wait: at weights of 1/1/1 for prefix, KV and
queue, one waiting request cancels a whole prefix match, prefixes scatter, and the index never hears
of their eviction. Whether requests wait depends on step times, which are estimated here, and the
study's TTFT at light load is twice ours; the last rows have slower steps. It also depends on the
waiting gauge: counting requests that came during the running step, which vLLM does not, put the
knee at 25. So take no comfort from a simulated approximate router near its knee. One set of
assumptions was tried, fixed before the first run:"""
ASSUMPTIONS = """\
- vLLM 0.10 with its default flags, BF16, and blocks of 64 tokens, as the precise index requires.
  Step times are kvsim's default for this model on 2 x H100; nothing is fitted to the study.
- Every answer has its nominal 1,000 tokens. The 750 prompts are shuffled once and sent in rotation.
- Each stage has rate x duration Poisson arrivals, and the fleet drains before the next.
- The approximate index of that release hashed 256 blocks of 64 characters, and kept 31,250 a pod.
  At 4 characters a token, it matches 4,096 tokens of a prompt and remembers 500,000.
- Gauges are polled every 50 ms, and KV events arrive at once. Seed 0.
- The knee is the first stage after the warm-up whose p90 TTFT is over 10 s. Overall figures include
  the warm-up."""

GROUPS, QUESTIONS, PREFIX_TOKENS, QUESTION_TOKENS, OUTPUT_TOKENS = 150, 5, 6000, 1200, 1000
RATES = (15, 3, 10, 15, 20, 22, 25, 30, 35, 40, 43, 46, 49, 52, 55, 57, 60)  # the first warms up
DURATIONS_S = (50, 20, 20, 20, 38, 34, 30, 25, 21, 38, 36, 33, 30, 29, 27, 26, 25)
STAGE_S = 1000  # long enough to drain
KNEE_S = 10
SHOWN_RATES = (15, 20, 35, 40, 60)


class Figures(NamedTuple):
    """TTFT, in seconds."""

    mean_s: float
    p90_s: float
    stage_p90_s: tuple[float, ...]  # at SHOWN_RATES
    knee: int | None  # requests a second


class Arm(NamedTuple):
    router: str
    options: dict[str, Any]
    published: Figures


ARMS = (
    Arm("llm-d-precise", {}, Figures(0.298, 0.542, (0.400, 0.600, 0.500, 0.488, 0.500), None)),
    Arm(
        "llm-d-approximate",
        {"prefix_weight": 1, "queue_weight": 1, "kv_cache_weight": 1}
        | {"max_prefix_tokens_to_match": 4096, "lru_capacity_per_server": 500_000 // 64},
        Figures(13.316, 31.083, (0.400, 0.600, 2.459, 43.018, 50.226), 40),
    ),
    Arm(
        "llm-d-load",
        {"queue_weight": 1, "kv_cache_weight": 1},
        Figures(46.987, 94.865, (7.002, 77.707, 88.086, 100.911, 110.184), 20),
    ),
    Arm("random", {}, Figures(45.281, 92.551, (2.299, 70.273, 91.519, 101.272, 105.988), 20)),
)
SLOWER = 1.5


def write_trace(path: Path, seed: int) -> None:
    """An id covers as many tokens as a question has."""
    random = Random(seed)
    ids = PREFIX_TOKENS // QUESTION_TOKENS
    prompts = [
        [*range(group * ids, (group + 1) * ids), GROUPS * ids + group * QUESTIONS + question]
        for group in range(GROUPS)
        for question in range(QUESTIONS)
    ]
    random.shuffle(prompts)
    lengths = {"input_length": PREFIX_TOKENS + QUESTION_TOKENS, "output_length": OUTPUT_TOKENS}
    sent = 0
    with path.open("w") as file:
        for stage, (rate, duration_s) in enumerate(zip(RATES, DURATIONS_S, strict=True)):
            time_s = float(stage * STAGE_S)
            for _ in range(rate * duration_s):
                time_s += random.expovariate(rate)
                row = {"timestamp": 1000 * time_s, "hash_ids": prompts[sent % len(prompts)]}
                print(json.dumps(row | lengths), file=file)
                sent += 1


def simulate(trace: Path, arm: Arm, step_scale: float = 1) -> Figures:
    result = kvsim.run(
        {
            "workload": {"trace": trace, "block_size": QUESTION_TOKENS, "time_unit": "ms"}
            | {"arrivals": "exact", "reuse_outputs": False, "ignore_eos": True},
            "engine": {"version": "0.10", "model": "Qwen/Qwen3-32B", "gpu": "H100"}
            | {"kv_tokens": 307_328, "step_scale": step_scale}
            | {"flags": {"tensor_parallel_size": 2, "block_size": 64}},
            "fleet": {"replicas": 8, "router": arm.router, "router_options": arm.options},
        }
    )
    stages: list[list[float]] = [[] for _ in RATES]
    for attempt in result.attempts:
        stage = attempt.arrival_ps // (STAGE_S * PS_PER_S)
        stages[stage].append((attempt.first_token_ps - attempt.arrival_ps) / PS_PER_S)
    overall = [ttft_s for stage in stages for ttft_s in stage]
    p90_s = dict(zip(RATES[1:], map(_p90, stages[1:]), strict=True))
    knee = next((rate for rate, value in p90_s.items() if value > KNEE_S), None)
    return Figures(mean(overall), _p90(overall), tuple(p90_s[rate] for rate in SHOWN_RATES), knee)


def table() -> str:
    rows = []
    with TemporaryDirectory() as scratch:
        write_trace(trace := Path(scratch, "trace.jsonl"), 0)
        for arm in ARMS:
            rows.append([f"`{arm.router}`", "Published", *_cells(arm.published)])
            rows.append(["", "Simulated", *_cells(simulate(trace, arm))])
        for arm in ARMS[:2]:
            label = f"Simulated, steps x {SLOWER}"
            rows.append([f"`{arm.router}`", label, *_cells(simulate(trace, arm, SLOWER))])
    stages = [f"p90 at {rate}/s" for rate in SHOWN_RATES]
    header = ["Router", "TTFT, s", "Mean", "p90", *stages, "Knee, requests/s"]
    return f"{markdown(header, rows)}\n\n{READING}\n\n{ASSUMPTIONS}"


def _p90(values: list[float]) -> float:
    return quantiles(values, n=10, method="inclusive")[-1]


def _cells(figures: Figures) -> list[str]:
    times_s = (figures.mean_s, figures.p90_s, *figures.stage_p90_s)
    return [*(f"{time_s:.3g}" for time_s in times_s), str(figures.knee or "none")]


if __name__ == "__main__":
    print(table())
