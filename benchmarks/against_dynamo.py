"""`kvsim run --json` beside NVIDIA's Dynamo replayer, on the Mooncake conversation trace."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import side_by_side

KVSIM = str(Path(sys.executable).with_name("kvsim"))
FLAGS = {
    "vllm": {"block_size": 64, "max_num_seqs": 256, "max_num_batched_tokens": 8192},
    "sglang": {"page_size": 64, "max_running_requests": 256, "chunked_prefill_size": 8192},
}
DYNAMO_ROUTERS = {"round-robin": "round_robin", "cache-aware": "kv_router"}
DYNAMO = """
import sys
from dynamo.replay import run_trace_replay
trace, backend, router = sys.argv[1:]
engine = {"backend": backend, "block_size": 64, "num_gpu_blocks": 6400, "max_num_seqs": 256,
          "max_num_batched_tokens": 8192, "enable_prefix_caching": True}
report = run_trace_replay(trace, num_workers=8, trace_block_size=512, router_mode=router,
                          replay_mode="offline", extra_engine_args={"engine": engine})
print(report.summary["prefix_cache_reused_ratio"])
"""


def write_copies(trace: Path, copies: int, path: Path) -> None:
    """The trace several times in a row, each time with ids of its own."""
    rows = [json.loads(line) for line in trace.read_text().splitlines()]
    span_ms = rows[-1]["timestamp"] + 3000  # its clock's tick
    ids = 1 + max(max(row["hash_ids"]) for row in rows)
    with path.open("w") as file:
        for copy in range(copies):
            for row in rows:
                moved = {
                    "timestamp": row["timestamp"] + copy * span_ms,
                    "hash_ids": [each + copy * ids for each in row["hash_ids"]],
                }
                print(json.dumps(row | moved), file=file)


def compare(trace: Path, kind: str, router: str, dynamo_python: str, repeats: int) -> str:
    scenario = trace.with_name("scenario.yaml")
    content = {
        "workload": {"trace": trace.name, "arrivals": "exact", "reuse_outputs": False},
        "engine": {"kind": kind, "kv_tokens": 409_600, "flags": FLAGS[kind]}
        | {"model": "meta-llama/Llama-3.1-70B", "gpu": "H100"},
        "fleet": {"replicas": 8, "router": router},
    }
    content["engine"]["flags"]["tensor_parallel_size"] = 8
    scenario.write_text(json.dumps(content))
    commands = [
        [KVSIM, "run", str(scenario), "--json"],
        [dynamo_python, "-c", DYNAMO, str(trace), kind, DYNAMO_ROUTERS[router]],
    ]
    ours, theirs = side_by_side(commands, repeats)
    hits = json.loads(ours.output)["token_hit_rate"], float(theirs.output.split()[-1])
    cells = [
        f"{ours.cpu_s:.2f} / {theirs.cpu_s:.1f} = **{theirs.cpu_s / ours.cpu_s:.1f}x**",
        f"{ours.wall_s:.2f} / {theirs.wall_s:.1f} = {theirs.wall_s / ours.wall_s:.1f}x",
        f"{ours.peak_mib:,.0f} / {theirs.peak_mib:,.0f} = {theirs.peak_mib / ours.peak_mib:.0f}x",
        "{:.2%} / {:.2%}".format(*hits),
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="conversation_trace.jsonl")
    parser.add_argument("dynamo_python", help="the Python of an environment with ai-dynamo")
    parser.add_argument("--hours", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    print("| Hours | Engine, router | CPU s | Wall s | Peak MiB | Token hit rate |")
    print("|---|---|---|---|---|---|")
    for hours in options.hours:
        with TemporaryDirectory() as folder:
            trace = Path(folder, "trace.jsonl")
            write_copies(options.trace, hours, trace)
            for kind, router in (
                ("vllm", "round-robin"),
                ("sglang", "round-robin"),
                ("vllm", "cache-aware"),
            ):
                cells = compare(trace, kind, router, options.dynamo_python, 5 if hours == 1 else 1)
                print(f"| {hours} | {kind}, {router} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
