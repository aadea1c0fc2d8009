"""Read the public traces, and compare their figures with values counted from the same files.

Usage: python validation/public_traces.py DATA_FOLDER

The reference values come from plain scripts that share no code with kvsim: one unlimited cache,
prompts only. WEKA's let models share prefixes.
"""

import sys
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

from kvsim.scenario.units import PS_PER_S
from kvsim.studies.traffic import read_traffic
from kvsim.traces.trace import Trace
from kvsim.traces.tree import PrefixSet


class Case(NamedTuple):
    name: str
    path: str
    block_size: int | None  # where the reference counts blocks
    reference: tuple[str, ...]


COLUMNS = ("Requests", "Span", "Input mean / p99", "Output mean / p99", "Token hits", "Block hits")
CASES = (
    Case(
        "Mooncake conversation",
        "mooncake/conversation_trace.jsonl",
        512,
        (
            *("12,031", "3,537 s", "12,035 / 85,400", "343 / 1,119"),
            *("0.3736 (54,098,411 of 144,793,823)", "0.3664"),
        ),
    ),
    Case(
        "Mooncake arXiv, first 1,000",
        "mooncake/mooncake_trace_first1000.jsonl",
        512,
        (
            *("1,000", "177 s", "9,792 / 77,828", "199 / 831"),
            *("0.3907 (3,826,202 of 9,792,030)", "0.3799"),
        ),
    ),
    Case(
        "WEKA, 710 sessions",
        "weka/kv-cache-tester-traces-710-of-739.tar.xz",
        None,
        (
            *("49,334", "median 3,589 s, longest 5.1 d", "122,379 / 498,519", "440 / 3,686"),
            "0.9632 (5,815,020,032 of 6,037,445,403)",
        ),
    ),
    Case("RAGPulse", "ragpulse", None, ("7,106", "7.0 d", "2,944 / 5,438", "283 / 891", "0.3143")),
    Case(
        "Dynamo sample",
        "dynamo",
        16,
        ("17", "162 s", "3,913 / 8,700", "476 / 1,058", "0.7168 (47,680 of 66,520)", "0.7158"),
    ),
    Case(
        "Bailian, 46 rows",
        "qwen_bailian",
        16,
        ("46", "403 s", "1,499 / 7,695", "394 / 963", "0.2455 (16,928 of 68,951)", "0.2444"),
    ),
    Case(
        "Azure 2023 code",
        "azure/AzureLLMInferenceTrace_code.csv",
        None,
        ("8,819", "3,436 s", "2,048 / 7,436", "28 / 251"),
    ),
    Case(
        "Azure 2023 conversation",
        "azure/AzureLLMInferenceTrace_conv.csv",
        None,
        ("19,366", "3,502 s", "1,155 / 4,142", "211 / 601"),
    ),
)


def table(data: Path) -> str:
    lines = [f"| Data | {' | '.join(COLUMNS)} | Reference |", "|---" * (len(COLUMNS) + 2) + "|"]
    for case in CASES:
        keys: dict[str, Any] = {"reuse_outputs": False, "arrivals": "exact", "pool_models": True}
        _, trace = read_traffic(data / case.path, {f"workload.{k}": v for k, v in keys.items()})
        cells = figures(trace, case.block_size)[: len(case.reference)]
        wrong = [
            expected
            for cell, expected in zip(cells, case.reference, strict=True)
            if expected not in (cell, cell.partition(" (")[0])
        ]
        verdict = f"differs: {'; '.join(wrong)}" if wrong else "equal"
        cells += [""] * (len(COLUMNS) - len(cells))
        lines.append(f"| {case.name} | {' | '.join(cells)} | {verdict} |")
    return "\n".join(lines)


def figures(trace: Trace, block_size: int | None) -> list[str]:
    requests, seen = trace.requests, PrefixSet()
    inputs = [each.input_tokens for each in requests]
    hits = [seen.add(chain, end) for chain, end in zip(trace.chains, inputs, strict=True)]
    cells = [
        f"{len(requests):,}",
        span(trace),
        mean_and_p99(inputs),
        mean_and_p99([each.output_tokens for each in requests]),
        f"{sum(hits) / sum(inputs):.4f} ({sum(hits):,} of {sum(inputs):,})",
    ]
    if block_size:
        hit, total = (sum(-(-each // block_size) for each in part) for part in (hits, inputs))
        cells.append(f"{hit / total:.4f}")
    return cells


def span(trace: Trace) -> str:
    if trace.format != "weka":
        return duration(trace.requests[-1].arrival_ps - trace.requests[0].arrival_ps)
    times: dict[int, list[int]] = {}
    for request in trace.requests:
        times.setdefault(request.user, []).append(request.arrival_ps)
    spans = [each[-1] - each[0] for each in times.values()]
    return f"median {duration(median(spans))}, longest {duration(max(spans))}"


def duration(time_ps: float) -> str:
    seconds = time_ps / PS_PER_S
    return f"{seconds:,.0f} s" if seconds < 86_400 else f"{seconds / 86_400:.1f} d"


def mean_and_p99(values: list[int]) -> str:
    return f"{fmean(values):,.0f} / {np.percentile(values, 99):,.0f}"


if __name__ == "__main__":
    print(table(Path(sys.argv[1])))
