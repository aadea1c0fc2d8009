"""Seeded small scenarios on tiny models with sliding-window or linear-attention layers."""

import json
from random import Random

from random_cases import CONTEXT, RECORDED_COST, random_rows, random_sglang, random_vllm

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "vocab_size": 1024,
    "max_position_embeddings": 1 << 20,
}
LINEAR = ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")


def tiny_model(folder, layers, window=0):
    """Its states are too small to raise the block size."""
    config = SIZES | {"num_hidden_layers": len(layers)}
    config["layer_types"] = [f"{kind}_attention" for kind in layers]
    if window:
        config |= {"model_type": "llama", "sliding_window": window}
    else:
        config |= {"model_type": "qwen3_5"} | {f"linear_{name}": 1 for name in LINEAR}
    (folder / "config.json").write_text(json.dumps(config) + "\n")
    return "config.json"


def stretched(row, times):
    for ids, length in (("hash_ids", "input_length"), ("output_hash_ids", "output_length")):
        row[ids] = [each * times + n for each in row[ids] for n in range(times)]
        row[length] *= times
    if "max_tokens" in row:
        row["max_tokens"] *= times
    return row


def random_hybrid(seed, folder, kind, layer):
    """A scenario whose files are in `folder`. `layer` is "sliding" or "linear"."""
    random = Random(f"{layer} {seed}")
    layers = [layer] * random.choice([1, 1, 2, 3])
    layers.insert(random.choice([0, 3, 3]), "full")
    window = random.choice([8, 17, 40, 128]) if layer == "sliding" else 0
    rows = random_rows(random, 60)
    engine = (random_vllm if kind == "vllm" else random_sglang)(random)
    flags = engine["flags"]
    if kind == "vllm":
        size = flags["block_size"] = max(flags["block_size"], 1 if window else 4)
        intervals = [0, 0, 0, "None"] + ([size * 2, size * 6] if window else [])
        flags["prefix_cache_retention_interval"] = random.choice(intervals)
        if not window and random.random() < 0.5:
            engine["version"] = "0.35"  # whose kernels save no state in passing
        elif not window:
            rows = [stretched(row, 3) for row in rows]
            size = flags["block_size"] = 64
            flags["max_model_len"] *= 3
            flags["max_num_batched_tokens"] *= 3
        full = -(-flags["max_model_len"] // size)
        in_flight = flags["max_num_batched_tokens"] * (1 + flags["async_scheduling"])
        each = -(-min(window - 1 + in_flight, CONTEXT) // size) + 1 if window else 4
        least = full + (len(layers) - 1) * each + 2
        flags["num_gpu_blocks_override"] = int(least * random.choice([1.05, 1.5, 3, 12]))
        del engine["kv_tokens"]
    elif window:
        least = 2 * window + 128 + 5 * flags["page_size"]
        engine["kv_tokens"] = max(engine["kv_tokens"], 640)
        share = random.choice([0, 0.3, 0.8])
        flags["swa_full_tokens_ratio"] = max(share, least / engine["kv_tokens"])
    else:
        flags["max_mamba_cache_size"] = random.choice([5, 12, 40, 400])
    engine |= {"model": tiny_model(folder, layers, window), "cost": RECORDED_COST}
    (folder / "trace.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    workload = {"trace": "trace.jsonl", "block_size": 1, "arrivals": "exact"}
    workload |= {"reuse_outputs": False, "max_tokens": "exact", "ignore_eos": False}
    return {"workload": workload, "engine": engine, "fleet": {"replicas": 1}}
