"""Seeded small scenarios with cache tiers."""

from random import Random

from random_cases import CONTEXT, random_replica

TOKEN_BYTES = 1_000_000  # so that 1 GB/s is 1 ms a token


def random_offload(seed, folder):
    """One vLLM replica with CPU offload, within what the recorder can replay."""
    scenario, random = random_replica(seed, folder, "vllm"), Random(-seed - 1)
    flags = scenario["engine"]["flags"]
    flags["block_size"] = max(flags["block_size"], 4)
    scenario["engine"]["kv_tokens"] = random.choice([448, 448, 640, 1280])
    tier = {
        "name": "cpu",
        "tokens": random.choice([2, 3, 6, 20]) * CONTEXT,
        "chunk_tokens": flags["block_size"] * random.choice([1, 1, 1, 2, 4]),
        "gb_per_s": random.choice([1000, 125, 20]),
    }
    return scenario | {"cache": {"tiers": [tier], "kv_bytes_per_token": TOKEN_BYTES}}


def random_tiers(random, block):
    """Any stack of tiers, for engines whose blocks divide `block`."""
    names = random.choice(
        [
            ["cpu"],
            ["lmcache"],
            ["shared"],
            ["cpu", "ssd"],
            ["cpu", "mooncake"],
            ["lmcache", "shared"],
            ["cpu", "ssd", "shared"],
        ]
    )
    tiers = [
        {
            "name": name,
            "tokens": random.choice([100, 600, 2000, 20000]),
            "gb_per_s": random.choice([1000, 50, 5]),
            "latency_ms": random.choice([0, 0, 7]),
            "write": random.choice(["through", "through", "through", "selective", "back"]),
            "answers": random.random() < 0.5,
            "ttl_s": random.choice([None, None, 0.5]),
            "chunk_tokens": block,
        }
        for name in names
    ]
    if all(tier["write"] != "back" for tier in tiers):
        for tier in tiers:
            tier["chunk_tokens"] *= random.choice([1, 1, 3])
    return {"tiers": tiers, "kv_bytes_per_token": TOKEN_BYTES}
