"""Do intervals from one recorded trace cover the known answer of its queue?

python validation/intervals.py
"""

from math import log
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import kvsim
from kvsim.studies.uncertainty import Interval

STEP_MS = 1
STEPS = 200  # in the mean answer
TRACES = 100
REQUESTS = 1000


def queue(path: Path, seed: int, load: float, exponential: bool, requests: int) -> dict[str, Any]:
    """Poisson arrivals in a file, served one at a time for a step per output token."""
    random, now_s = Random(seed), 0.0
    rows = ["arrival_s,input_tokens,output_tokens"]
    for _ in range(requests):
        now_s += random.expovariate(load / (STEPS * STEP_MS / 1000))
        steps = 1 + int(random.expovariate(-log(1 - 1 / STEPS))) if exponential else STEPS
        rows.append(f"{now_s:.6f},10,{steps}")
    path.write_text("\n".join(rows))
    flags = {"max_num_seqs": 1, "async_scheduling": False}
    return {
        "workload": {"trace": str(path), "arrivals": "exact", "sharing": "none"},
        "engine": {"kv_tokens": 100_000, "flags": flags, "cost": {"step_ms": STEP_MS}},
        "seed": seed,
    }


def true_wait_ms(load: float, exponential: bool, step_ms: float = STEP_MS) -> float:
    """By Pollaczek and Khinchine. Answers of geometric length are all but exponential."""
    squared_cv = 1 - 1 / STEPS if exponential else 0
    return load / (1 - load) * (1 + squared_cv) / 2 * STEPS * step_ms


def covered(
    load: float, exponential: bool, traces: int, requests: int, **options: int
) -> tuple[int, list[Interval]]:
    """How many traces' intervals hold the true mean TTFT, and the intervals."""
    found = []
    with TemporaryDirectory() as folder:
        for seed in range(traces):
            scenario = queue(Path(folder, "trace.csv"), seed, load, exponential, requests)
            metrics = kvsim.intervals(scenario, **options).summary.metrics
            found += [each.interval for each in metrics if each.name == "ttft_mean_ms"]
    truth_ms = true_wait_ms(load, exponential) + STEP_MS
    return sum(each.holds(truth_ms) for each in found), found


def table() -> str:
    lines = ["| Queue | Load | True mean TTFT | Covered |", "|---|--:|--:|--:|"]
    for name, load in (("M/D/1", 0.5), ("M/D/1", 0.8), ("M/M/1", 0.7)):
        exponential = name == "M/M/1"
        count = covered(load, exponential, TRACES, REQUESTS)[0]
        truth_ms = true_wait_ms(load, exponential) + STEP_MS
        lines.append(f"| {name} | {load:.0%} | {truth_ms:,.0f} ms | {count} of {TRACES} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
