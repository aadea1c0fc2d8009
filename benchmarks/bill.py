"""Billing a trace beside simulating it on a fleet, as whole processes."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import side_by_side

FLEET = {"engine": {"model": "meta-llama/Llama-3.1-8B", "gpu": "H100"}, "fleet": {"replicas": 8}}
OWN = {"input": 3, "output": 15}
PROVIDERS = {
    "anthropic, own prices": {"model": "claude-sonnet-4-6", "prices": OWN},
    "anthropic, listed prices": {"model": "claude-sonnet-4-6"},
    "best effort, listed prices": {"model": "gpt-4.1"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="Mooncake's conversation_trace.jsonl")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    workloads = {
        "Mooncake": {"trace": str(arguments.trace.resolve())},
        "agent": {"generate": {"kind": "agent", "requests_per_s": 5}},
    }
    jobs = [("run", FLEET), *(("bill", {"provider": each}) for each in PROVIDERS.values())]
    for name, workload in workloads.items():
        with TemporaryDirectory() as folder:
            commands = []
            for number, (command, sections) in enumerate(jobs):
                path = Path(folder) / f"{number}.yaml"
                path.write_text(json.dumps({"workload": workload, **sections}))
                commands.append([sys.executable, "-P", "-m", "kvsim", command, str(path), "--json"])
            run, *bills = side_by_side(commands, arguments.repeats)
        print(f"{name}, {json.loads(run.output)['requests']:,} requests: run {run.cpu_s:.2f} s CPU")
        for label, usage in zip(PROVIDERS, bills, strict=True):
            print(f"  {label:<27} {usage.cpu_s:.2f} s, {usage.cpu_s / run.cpu_s:.2f} times")


if __name__ == "__main__":
    main()
