"""What each feature of a changing fleet costs, beside the plain run. Whole processes."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from against_dynamo import FLAGS, write_copies
from measure import side_by_side

CHANGES = [
    {"at_s": 600, "every_s": 1800, "rollout": {"drain_s": 30}},
    {"at_s": 1500, "every_s": 3600, "crash": {}},
    {"at_s": 2000, "every_s": 3600, "prompt": {"from_token": 512, "share": 0.5}},
]
FEATURES = {
    "Plain": {},
    "`llm-d-precise`": {"fleet": {"router": "llm-d-precise"}},
    "TTL and pins": {"cache": {"ttl_s": 300, "pin_s": 30}},
    "Closed loop, timeouts, retries": {
        "clients": {"loop": "closed", "first_token_timeout_s": 20, "retries": 2}
    },
    "Rollouts, crashes, new prompts, warming, autoscaling": {
        "changes": CHANGES,
        "fleet": {
            "warm": {},
            "slow_start_s": 60,
            "autoscale": {"target": {"running": 4}, "min_replicas": 8, "max_replicas": 12},
        },
    },
}
FEATURES["All together"] = {key: part for each in FEATURES.values() for key, part in each.items()}
FEATURES["All together"]["fleet"] = FEATURES["All together"]["fleet"] | {"router": "llm-d-precise"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="conversation_trace.jsonl")
    parser.add_argument("--hours", type=int, default=5)
    options = parser.parse_args()
    engine = {"model": "meta-llama/Llama-3.1-70B", "gpu": "H100", "kv_tokens": 409_600}
    engine["flags"] = FLAGS["vllm"] | {"tensor_parallel_size": 8}
    with TemporaryDirectory() as folder:
        write_copies(options.trace, options.hours, Path(folder, "trace.jsonl"))
        commands = []
        for number, sections in enumerate(FEATURES.values()):
            fleet = {"replicas": 8} | sections.get("fleet", {})
            scenario = {"workload": {"trace": "trace.jsonl"}, "engine": engine} | sections
            (path := Path(folder, f"{number}.yaml")).write_text(
                json.dumps(scenario | {"fleet": fleet})
            )
            commands.append([sys.executable, "-m", "kvsim", "run", str(path), "--json"])
        usages = side_by_side(commands, 3)
    print("| With | CPU s | Times the plain run |\n|---|---|---|")
    for name, usage in zip(FEATURES, usages, strict=True):
        print(f"| {name} | {usage.cpu_s:.2f} | {usage.cpu_s / usages[0].cpu_s:.1f} |")


if __name__ == "__main__":
    main()
