"""Compare kvsim with a real scheduler on fresh random cases.

    python fuzz.py vllm|sglang ENGINE_PYTHON FOLDER FIRST_SEED LAST_SEED

Run it with kvsim's Python. ENGINE_PYTHON is that of the recorder's environment. Each case stays in
FOLDER, ready to be moved beside the others.
"""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[2]))

from random_cases import random_replica
from test_conformance import first_difference

STEP_COST = {"base_us": 5000, "per_token_us": 20, "context_tokens_per_us": 64}


def recorder_settings(scenario):
    engine = scenario["engine"]
    flags = dict(engine["flags"])
    case = {
        "trace_block_size": 1,
        "kv_capacity_tokens": engine["kv_tokens"],
        "step_cost": STEP_COST,
    }
    if engine["kind"] == "sglang":
        flags["eviction_policy"] = flags.pop("radix_eviction_policy")
        return case | flags | {"ignore_eos": scenario["workload"]["ignore_eos"]}
    for name in ("block_size", "max_num_seqs", "max_num_batched_tokens", "max_model_len"):
        case[name] = flags.pop(name)
    flags["policy"] = flags.pop("scheduling_policy")
    return case | {"num_gpu_blocks": engine["kv_tokens"] // case["block_size"] + 1, "flags": flags}


def write_case(kind, seed, folder):
    folder.mkdir(parents=True, exist_ok=True)
    scenario = random_replica(seed, folder, kind)
    plain = folder / "trace.jsonl"
    (folder / "trace.jsonl.xz").write_bytes(lzma.compress(plain.read_bytes()))
    plain.unlink()
    scenario["workload"]["trace"] = "trace.jsonl.xz"
    (folder / "scenario.yaml").write_text(yaml.safe_dump(scenario, sort_keys=False))
    (folder / "case.json").write_text(json.dumps(recorder_settings(scenario), indent=2) + "\n")


def main(kind, engine_python, folder, first_seed, last_seed):
    seeds = range(int(first_seed), int(last_seed) + 1)
    cases = {seed: Path(folder, f"random_{seed}") for seed in seeds}
    for seed, case in cases.items():
        write_case(kind, seed, case)
    recorder = Path(__file__).with_name(f"record_{kind}.py")
    subprocess.run([engine_python, recorder, *cases.values()], stdout=subprocess.DEVNULL)
    matches = 0
    for case in cases.values():
        recorded = (case / "expected.csv").exists()
        if difference := first_difference(case) if recorded else "the engine recorded nothing":
            print(f"{case}: {difference}")
        matches += not difference
    print(f"{matches} of {len(cases)} cases match")
    return matches < len(cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
