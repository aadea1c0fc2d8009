"""Time and memory for large traces: many Mooncake-like requests, and the WEKA set."""

import argparse
import json
import sys
import tarfile
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from against_dynamo import FLAGS, write_copies
from measure import Usage, measure

READ = "import sys; from kvsim.studies.traffic import read_traffic; read_traffic(sys.argv[1])"


def scaling(trace: Path, counts: list[int], folder: Path) -> None:
    rows = len(trace.read_text().splitlines())
    write_copies(trace, -(-max(counts) // rows), folder / "copies.jsonl")
    scenario = {
        "workload": {"trace": "trace.jsonl"},
        "engine": {"kind": "vllm", "model": "meta-llama/Llama-3.1-70B", "gpu": "H100"}
        | {"kv_tokens": 409_600, "flags": FLAGS["vllm"] | {"tensor_parallel_size": 8}},
        "fleet": {"replicas": 8},
    }
    (path := folder / "scenario.yaml").write_text(json.dumps(scenario))
    for count in counts:
        with (folder / "copies.jsonl").open() as lines, (folder / "trace.jsonl").open("w") as file:
            file.writelines(islice(lines, count))
        show(f"{count:,} requests, read", measure([sys.executable, "-c", READ, str(path)]))
        run = [sys.executable, "-m", "kvsim", "run", str(path), "--json"]
        show(f"{count:,} requests, read and simulated", measure(run))


def weka(archive: Path) -> None:
    """Only kvsim's time includes starting and decompressing."""
    show("WEKA, read", measure([sys.executable, "-c", READ, str(archive)]))
    parsing_s = 0.0
    with tarfile.open(archive) as members:
        for member in members:
            if file := members.extractfile(member):
                data, start = file.read(), process_time()
                json.loads(data)
                parsing_s += process_time() - start
    print(f"| WEKA, `json.loads` alone | {parsing_s:.2f} s | |")


def show(name: str, usage: Usage) -> None:
    print(f"| {name} | {usage.cpu_s:.2f} s | {usage.peak_mib:,.0f} MiB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mooncake", type=Path, help="conversation_trace.jsonl")
    parser.add_argument("--requests", type=int, nargs="+", default=[50_000, 1_000_000])
    parser.add_argument("--weka", type=Path, help="a tar archive of sessions")
    options = parser.parse_args()
    print("| Job | CPU time | Peak memory |\n|---|---|---|")
    if options.mooncake:
        with TemporaryDirectory() as folder:
            scaling(options.mooncake, options.requests, Path(folder))
    if options.weka:
        weka(options.weka)


if __name__ == "__main__":
    main()
