"""Fit the sharing on what a fleet would record of a full trace, then predict other capacities.

python validation/sharing.py DATA [CASE...]
"""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import kvsim
from kvsim.scenario.fitted import Fitted
from kvsim.scenario.histogram import Histogram
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.simulation import simulate
from kvsim.studies.sharing.search import find_fits
from kvsim.traces.fitted.links import with_fit
from kvsim.traces.metrics.traffic import _lengths
from kvsim.traces.trace import Trace

COST = {"step_ms": 8, "per_token_ms": 0.03}
MOONCAKE = {"trace": "traces/mooncake/conversation_trace.jsonl"}
WEKA = {"trace": "traces/weka/kv-cache-tester-traces-710-of-739.tar.xz", "until_s": 1200}
# The traffic, and today's replicas, KV tokens of each, and router.
CASES: dict[str, tuple[dict[str, Any], int, int, str]] = {
    "Mooncake": (MOONCAKE, 8, 409_600, "cache-aware"),
    "Mooncake, second fleet": (MOONCAKE, 4, 1_392_000, "round-robin"),
    "WEKA, 20 minutes": (WEKA, 8, 1_000_000, "cache-aware"),
}
RECORDS = ("log", "log with sessions", "counters")
SCALES = (0.5, 2)
STEP_S = 30
BOUNDS = tuple(float(digit * 10**power) for power in range(6) for digit in (1, 2, 5))


def table(data: Path, cases: tuple[str, ...] = tuple(CASES)) -> str:
    lines = [
        "| Traffic | Today's fleet | Record | Today | Half: true | predicted | Twice: true |"
        " predicted | Fit |",
        "|---" * 9 + "|",
    ]
    for name in cases:
        for row in _rows(data, name):
            lines.append(f"| {' | '.join(row)} |")
            print(lines[-1], file=sys.stderr)
    return "\n".join(lines)


def _rows(data: Path, name: str) -> Iterator[list[str]]:
    workload, replicas, kv_tokens, router = CASES[name]
    source = {
        "workload": workload | {"trace": str(data / workload["trace"])},
        "engine": {"kv_tokens": kv_tokens, "cost": COST},
        "fleet": {"replicas": replicas, "router": router},
    }
    today, full = kvsim.read_traffic(source)
    others = [kvsim.load_scenario(source, {"engine.kv_tokens": int(kv_tokens * s)}) for s in SCALES]
    result = simulate(today, trace=full)
    truths = [_hit_rate(other, full) for other in others]
    for record in RECORDS:
        if record == "log with sessions" and not full.has_sessions:
            continue
        row = [name, f"{replicas} x {kv_tokens:,}, {router}", record]
        row.append(f"{result.summary.token_hit_rate:.1%}")
        trace, start = _recorded(result, record), process_time()
        try:
            fitted = find_fits(today, trace).fitted
        except kvsim.InputError as error:
            print(error, file=sys.stderr)
            yield [*row, f"{truths[0]:.1%}", "no fit", f"{truths[1]:.1%}", "no fit", ""]
            continue
        fit_s = process_time() - start
        for truth, rates in zip(truths, _predicted(others, trace, fitted), strict=True):
            missed = "" if min(rates) <= truth <= max(rates) else ", MISSED"
            row += [
                f"{truth:.1%}",
                f"{rates[0]:.1%} ({min(rates):.1%} to {max(rates):.1%}){missed}",
            ]
        yield [*row, f"{fit_s:.0f} s"]


def _predicted(others: list[kvsim.Scenario], trace: Trace, fitted: Fitted) -> list[list[float]]:
    linked = [with_fit(trace, fitted, fit, others[0].seed) for fit in fitted.fits]
    return [[_hit_rate(other, each) for each in linked] for other in others]


def _hit_rate(scenario: kvsim.Scenario, trace: Trace) -> float:
    return simulate(scenario, trace=trace).summary.token_hit_rate or 0


def _recorded(result: kvsim.Result, record: str) -> Trace:
    """Counters keep no request's count, and of lengths only a histogram for each step."""
    served = [each.first_admitted() for each in result.attempts]
    rows = [
        [each.request.input_tokens, each.request.output_tokens, each.cached_tokens]
        for each in served
    ]
    steps: dict[int, list[list[int]]] = {}
    for each, row in zip(served, rows, strict=True):
        steps.setdefault(each.arrival_ps // (STEP_S * PS_PER_S), []).append(row)
    columns = ["timestamp", "input_tokens", "output_tokens", "cached_tokens", "session_id"]
    kept = {"log": 4, "log with sessions": 5, "counters": 3}[record]
    if record == "counters":
        rows = [row for step in steps.values() for row in _as_histograms(step)]
    lines = [columns] + [
        [f"{each.arrival_ps / PS_PER_S:.6f}", *map(str, row), f"s{each.request.session}"]
        for each, row in zip(served, rows, strict=True)
    ]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        path.write_text("".join(",".join(line[:kept]) + "\n" for line in lines))
        workload = {"trace": str(path), "time_unit": "s", "arrivals": "exact"}
        trace = kvsim.read_traffic({"workload": workload})[1]
    if record == "counters":
        step_ps = STEP_S * PS_PER_S
        trace.recorded_hits = [
            (n * step_ps, (n + 1) * step_ps, sum(r[0] for r in step), sum(r[2] for r in step))
            for n, step in steps.items()
        ]
    return trace


def _as_histograms(rows: list[list[int]]) -> list[list[int]]:
    """Lengths as the reader of metrics draws them from vLLM's buckets and sums."""
    random, columns = Random(len(rows)), []
    for column in (0, 1):
        lengths = [row[column] for row in rows]
        found = Counter(bisect_left(BOUNDS, each) for each in lengths)
        counts = tuple(float(found[each]) for each in range(len(BOUNDS) + 1))
        histogram = Histogram(bounds=BOUNDS, counts=counts, total=sum(lengths))
        columns.append(_lengths([histogram], random))
    return [[tokens, output, 0] for tokens, output in zip(*columns, strict=True)]


if __name__ == "__main__":
    print(table(Path(sys.argv[1]), tuple(sys.argv[2:] or CASES)))
