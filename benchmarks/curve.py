"""A curve of 100 capacities beside kvcache-simulator's 39 points, as whole processes."""

import argparse
import json
import sys

from measure import side_by_side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", help="Mooncake's conversation_trace.jsonl")
    parser.add_argument("peer", help="the kvcache-simulator program")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    capacities = ",".join(str(round(1e5 * 1000 ** (step / 99))) for step in range(100))
    ours = [sys.executable, "-P", "-m", "kvsim", "curve", arguments.trace, "--json"]
    ours += ["--capacity-tokens", capacities]
    theirs = [arguments.peer, "run", "--trace", arguments.trace, "--model", "llama-3.1-70b"]
    theirs += ["--block-size", "512", "--no-progress", "--format", "json"]
    theirs += ["--budgets-gib", ",".join(str(2**power) for power in range(1, 14))]
    usages = side_by_side([ours, theirs], arguments.repeats)
    for name, usage in zip(("kvsim", "kvcache-simulator"), usages, strict=True):
        points = json.loads(usage.output)["points"]
        count = sum(len(point.get("results", [point])) for point in points)
        cost = f"{usage.cpu_s:.2f} s CPU, {usage.wall_s:.2f} s wall, {usage.peak_mib:.0f} MiB"
        print(f"{name:<18} {count:>3} points: {cost}")


if __name__ == "__main__":
    main()
