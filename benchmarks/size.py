"""A whole `kvsim size` beside one run of NVIDIA's Dynamo replayer, on the Mooncake hour."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from against_dynamo import DYNAMO, DYNAMO_ROUTERS, FLAGS
from measure import side_by_side

SLO = {"ttft_p99_ms": 8000, "tpot_p99_ms": 100}


def compare(trace: Path, kind: str, router: str, dynamo_python: str, repeats: int) -> str:
    flags = FLAGS[kind] | {"tensor_parallel_size": 8}
    content = {
        "workload": {"trace": str(trace.resolve()), "arrivals": "exact", "reuse_outputs": False},
        "engine": {"kind": kind, "kv_tokens": 409_600, "flags": flags}
        | {"model": "meta-llama/Llama-3.1-70B", "gpu": "H100"},
        "fleet": {"router": router},
        "slo": SLO,
    }
    with TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.yaml")
        scenario.write_text(json.dumps(content))
        commands = [
            [sys.executable, "-m", "kvsim", "size", str(scenario), "--json"],
            [dynamo_python, "-c", DYNAMO, str(trace), kind, DYNAMO_ROUTERS[router]],
        ]
        ours, theirs = side_by_side(commands, repeats)
    answer = json.loads(ours.output)
    times = f"{ours.cpu_s:.1f} / {theirs.cpu_s:.1f} | {ours.wall_s:.1f} / {theirs.wall_s:.1f}"
    return f"{answer['replicas']} | {answer['runs']} | {times}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="conversation_trace.jsonl")
    parser.add_argument("dynamo_python", help="the Python of an environment with ai-dynamo")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Engine, router | Replicas | Runs | CPU s | Wall s |")
    print("|---|---|---|---|---|")
    for kind, router in (
        ("vllm", "round-robin"),
        ("sglang", "round-robin"),
        ("vllm", "cache-aware"),
    ):
        cells = compare(options.trace, kind, router, options.dynamo_python, options.repeats)
        print(f"| {kind}, {router} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
