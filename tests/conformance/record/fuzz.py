"""Compare kvsim with a real scheduler on fresh random cases.

    python fuzz.py vllm|sglang ENGINE_PYTHON FOLDER FIRST_SEED LAST_SEED [sliding|linear|offload]

Run it with kvsim's Python. ENGINE_PYTHON is that of the recorder's environment. Each case stays in
FOLDER, ready to be moved beside the others. The last word gives vLLM a hybrid or CPU offload.
"""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[2]))

from random_cases import random_replica
from random_hybrids import random_hybrid
from random_tiers import random_offload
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


def hybrid_settings(scenario, folder):
    engine, model = scenario["engine"], json.loads((folder / "config.json").read_text())
    flags = dict(engine["flags"])
    if flags["prefix_cache_retention_interval"] == "None":
        flags["prefix_cache_retention_interval"] = None
    kv_tokens = (flags.pop("num_gpu_blocks_override") - 1) * flags["block_size"]
    return recorder_settings({"engine": engine | {"kv_tokens": kv_tokens, "flags": flags}}) | {
        "groups": [kind.removesuffix("_attention") for kind in model["layer_types"]],
        "window": model.get("sliding_window"),
        "checkpoint_alignment": None if "version" in engine else 64,
    }


def write_case(kind, seed, folder, layer):
    folder.mkdir(parents=True, exist_ok=True)
    if layer == "offload":
        scenario = random_offload(seed, folder)
        (tier,) = scenario["cache"]["tiers"]
        offload = {"tokens": tier["tokens"], "chunk_tokens": tier["chunk_tokens"]}
        offload["us_per_token"] = 1000 / tier["gb_per_s"]
        settings = recorder_settings(scenario) | {"offload": offload}
    elif layer:
        scenario = random_hybrid(seed, folder, kind, layer)
        settings = hybrid_settings(scenario, folder)
    else:
        scenario = random_replica(seed, folder, kind)
        settings = recorder_settings(scenario)
    plain = folder / "trace.jsonl"
    (folder / "trace.jsonl.xz").write_bytes(lzma.compress(plain.read_bytes()))
    plain.unlink()
    scenario["workload"]["trace"] = "trace.jsonl.xz"
    (folder / "scenario.yaml").write_text(yaml.safe_dump(scenario, sort_keys=False))
    (folder / "case.json").write_text(json.dumps(settings, indent=2) + "\n")


def main(kind, engine_python, folder, first_seed, last_seed, layer=None):
    seeds = range(int(first_seed), int(last_seed) + 1)
    cases = {seed: Path(folder, f"{layer or 'random'}_{seed}") for seed in seeds}
    for seed, case in cases.items():
        write_case(kind, seed, case, layer)
    recorder = Path(__file__).with_name(f"record_{kind}{'_offload' * (layer == 'offload')}.py")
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
