"""Read the public traces of lengths, and compare them with figures computed independently.

Usage: python validation/length_traces.py FOLDER, which has azure/, burstgpt/ and tracelab/.
"""

import json
import sys
from pathlib import Path
from statistics import fmean
from time import process_time

from kvsim.studies.traffic import read_traffic
from kvsim.traces.trace import Trace
from kvsim.traces.tree import PrefixSet

# Requests, span in seconds, and the mean and 99th percentile of inputs and of outputs.
AZURE = {
    "code": (8819, 3436, 2048, 7436, 28, 251),
    "conv": (19366, 3502, 1155, 4142, 211, 601),
}


def figures(trace: Trace) -> tuple[int, ...]:
    import numpy as np

    requests = trace.requests
    found = [len(requests), (requests[-1].arrival_ps - requests[0].arrival_ps) / 1e12]
    for tokens in ([r.input_tokens for r in requests], [r.output_tokens for r in requests]):
        found += [fmean(tokens), np.percentile(tokens, 99)]
    return tuple(round(each) for each in found)


def main(folder: Path) -> int:
    misses = 0
    for name, expected in AZURE.items():
        start = process_time()
        path = folder / "azure" / f"AzureLLMInferenceTrace_{name}.csv"
        trace = read_traffic(path, {"workload.arrivals": "exact"})[1]
        cpu_s = process_time() - start
        misses += figures(trace) != expected
        print(f"Azure {name}: {figures(trace)}, expected {expected}; {cpu_s:.2f} s of CPU")

    for path in sorted((folder / "burstgpt").glob("*.csv")):
        print(f"{path.name}: {figures(read_traffic(path)[1])}")

    path = folder / "tracelab" / "round_trace.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    trace, seen, shared = read_traffic(path)[1], PrefixSet(), 0
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        known = seen.add(chain, request.input_tokens + request.output_tokens)
        shared += min(known, request.input_tokens)
    total = sum(row["input_tokens_total"] for row in rows)
    reported = sum(row["prefix_tokens"] for row in rows)
    misses += total != sum(request.input_tokens for request in trace.requests)
    print(f"TraceLab: ideal hit rate {shared / total:.3f} assumed, {reported / total:.3f} reported")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
