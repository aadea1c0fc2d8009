"""Seeded small scenarios that crowd a little memory with shared prefixes, ties and long answers."""

import json
from itertools import count
from random import Random

from kvsim.sim.fleet.routers import ROUTERS

RECORDED_COST = {"step_ms": 5, "per_token_ms": 0.02, "per_context_token_ms": 0.000015625}
CONTEXT = 400


def random_rows(random, requests, limits=True):
    """Rows with one id a token. Prompts copy, cut and extend earlier prompts and their answers."""
    fresh = count(1)
    gap_ms = random.choice([2, 20, 100, 400])
    longest_answer = random.choice([4, 30, 120])
    salts = random.choice([[None], [None], [None, "a", "b"]])
    priorities = random.choice([[0], [0, 1, 2]])
    limits = limits and random.random() < 0.6
    rows, texts, now_ms = [], [], 0
    for _ in range(requests):
        now_ms += 0 if random.random() < 0.3 else round(random.expovariate(1 / gap_ms))
        prompt, rest = [], []
        if texts and random.random() < 0.8:
            earlier, cut = random.choice(texts[-8:] if random.random() < 0.7 else texts)
            cut = random.choice([cut, len(earlier), random.randint(0, len(earlier))])
            prompt, rest = earlier[:cut], earlier[cut:]
        if not prompt or random.random() < 0.7:
            prompt, rest = prompt + [next(fresh) for _ in range(random.randint(1, 70))], []
        if len(prompt) > CONTEXT - 150:
            prompt, rest = prompt[: random.randint(1, CONTEXT - 150)], []
        answer = rest[: random.randint(0, longest_answer)]  # at times, the same answer again
        answer += [next(fresh) for _ in range(random.randint(1, longest_answer) - len(answer))]
        texts.append((prompt + answer, len(prompt)))
        row = {
            "timestamp": now_ms,
            "input_length": len(prompt),
            "output_length": len(answer),
            "hash_ids": prompt,
            "output_hash_ids": answer,
            "priority": random.choice(priorities),
            "session_id": len(prompt) % 23,
        }
        if salt := random.choice(salts):
            row["cache_salt"] = salt
        if limits and random.random() < 0.8:
            # The engines' recorders end such an answer with a stop token, which no prompt repeats.
            row["max_tokens"] = len(answer) + random.choice([0, 1, 2, 20])
            row["output_hash_ids"] = [*answer[:-1], next(fresh)]
        rows.append(row)
    return rows


def random_vllm(random):
    block = random.choice([1, 4, 16, 16, 32])
    chunking = random.random() < 0.85
    budget = random.choice([16, 48, 200, 2048]) if chunking else random.choice([CONTEXT, 2048])
    flags = {
        "block_size": block,
        "max_num_seqs": min(budget, random.choice([2, 8, 64, 64])),
        "max_num_batched_tokens": budget,
        "max_model_len": CONTEXT,
        "enable_prefix_caching": random.random() < 0.92,
        "enable_chunked_prefill": chunking,
        "scheduling_policy": random.choice(["fcfs", "fcfs", "priority"]),
        "async_scheduling": random.random() < 0.6,
        "scheduler_reserve_full_isl": random.random() < 0.7,
        "watermark": random.choice([0.0, 0.0, 0.0, 0.02]),
        "long_prefill_token_threshold": random.choice([0, 0, 0, 12, 40]) if chunking else 0,
    }
    return {"kind": "vllm", "kv_tokens": random.choice([448, 640, 1280, 6400]), "flags": flags}


def random_sglang(random):
    page = random.choice([1, 1, 4, 16])
    chunk = random.choice([-1, 32, 128, 2048])
    caching = random.random() < 0.92
    flags = {
        "page_size": page,
        "max_running_requests": random.choice([2, 8, 64, 64]),
        "chunked_prefill_size": chunk,
        "max_prefill_tokens": max(chunk, random.choice([300, 16384])),
        "context_length": CONTEXT,
        "schedule_policy": random.choice(["fcfs", "lpm"]) if caching else "fcfs",
        "schedule_conservativeness": random.choice([1.0, 1.0, 0.1, 0.0]),
        "radix_eviction_policy": random.choice(
            ["lru", "lru", "lru", "lfu", "fifo", "mru", "filo", "slru", "priority"]
        ),
        "enable_mixed_chunk": chunk > 0 and random.random() < 0.3,
        "disable_radix_cache": not caching,
        "disable_overlap_schedule": random.random() < 0.4,
    }
    return {"kind": "sglang", "kv_tokens": random.choice([512, 640, 1280, 6400]), "flags": flags}


def random_cost(random):
    """With a knee inside the range of contexts, where the launch floor gives way."""
    return {
        "step_ms": random.uniform(1, 6),
        "per_token_ms": random.uniform(0, 0.05),
        "per_decode_token_ms": random.uniform(0, 0.1),
        "per_context_token_ms": random.choice([0, 0.0001, 0.004]),
        "per_attention_pair_ms": random.choice([0, 0.00002]),
        "small_batch_ms": random.choice([0, 1]),
        "hidden_ms": random.choice([0, 1]),
        "all_experts_ms": random.choice([0, 0, 3]),
        "experts_per_token_share": 0.125,
        "launch_floor_ms": random.choice([0, 5, 7]),
        "graph_tokens": random.choice([0, 3, 64]),
        "prefill_graphs": random.random() < 0.5,
    }


def random_timing(random, engine, folder):
    """Give an engine a cost of its own, or a profile with a front end and a narrow range."""
    engine["cost"] = random_cost(random)
    if random.random() < 0.5:
        profile = {
            "format": 1,
            "source": "random",
            "engine": {"kind": engine["kind"], "model": "none", "gpu": "H100"},
            "cost": engine.pop("cost"),
            "front_end": {"serial_ms": 2, "delay_ms": 15, "per_running_ms": 1, "jitter": 0.5},
            "range": {
                "step_tokens": 99,
                "decoders": 5,
                "context_tokens": 300,
                "attention_pairs": 999,
            },
        }
        (folder / "profile.yaml").write_text(json.dumps(profile))
        engine["profile"] = str(folder / "profile.yaml")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def random_replica(seed, folder, kind):
    """A scenario for one replica, within what the engines' recorders can replay."""
    random = Random(seed)
    ignore_eos = random.random() < 0.2
    rows = random_rows(random, random.choice([30, 60, 60, 250]), limits=not ignore_eos)
    engine = (random_vllm if kind == "vllm" else random_sglang)(random)
    workload = {
        "trace": write_rows(folder / "trace.jsonl", rows),
        "block_size": 1,
        "arrivals": "exact",
        "reuse_outputs": False,
        "max_tokens": "exact",
        "ignore_eos": ignore_eos,
    }
    return {"workload": workload, "engine": engine | {"cost": RECORDED_COST}}


def random_fleet(seed, folder):
    """A scenario with several replicas, flushes, and rollouts that cancel running requests."""
    scenario = random_replica(seed, folder, "vllm" if seed % 2 else "sglang")
    random = Random(f"fleet {seed}")
    random_timing(random, scenario["engine"], folder)
    scenario["workload"]["max_tokens"] = random.choice(["exact", None, 25])
    scenario["fleet"] = {
        "replicas": random.choice([1, 1, 2, 3]),
        "router": random.choice([name for name in ROUTERS if name != "recorded"]),
        "startup_s": random.choice([0, 0.05, 0.5]),
    }
    rollout = {
        "max_surge": random.choice([0, 1]),
        "max_unavailable": 1,
        "drain_s": random.choice([0, 0.02, 0.3]),
    }
    scenario["changes"] = [
        {
            "at_s": round(random.expovariate(1), 3),
            **random.choice([{"flush": {}}, {"rollout": rollout}]),
        }
        for _ in range(random.choice([0, 1, 3]))
    ]
    scenario["changes"] += random_prompt_changes(random)
    clients = random_clients(random)
    return scenario | {"seed": seed, "clients": clients, "cache": random_caching(seed)}


def random_caching(seed):
    random = Random(f"caching {seed}")
    cache = {}
    if random.random() < 0.5:
        cache["ttl_s"] = random.choice([0, 0.02, 0.1, 0.5, 3])
        cache["ttl_from"] = random.choice(["finish", "start"])
    if random.random() < 0.5:
        cache["pin_s"] = random.choice([0.05, 0.3, 2, 100])
        cache["pin"] = random.choice(["continued", "all"])
    return cache


def random_prompt_changes(random):
    prompt = {
        "from_token": random.choice([0, 20]),
        "share": random.choice([1, 0.5]),
        "sessions": random.choice(["all", "new"]),
    }
    kinds = [{"prompt": prompt}, {"rotate_salt": {}}]
    return [
        {"at_s": round(random.expovariate(1), 3), **random.choice(kinds)}
        for _ in range(random.choice([0, 0, 2]))
    ]


def random_clients(random):
    if random.random() < 0.4:
        return {}
    return {
        "loop": random.choice(["open", "closed"]),
        "concurrency": random.choice([None, None, 1, 6]),
        "timeout_s": random.choice([None, 0.1, 0.6]),
        "first_token_timeout_s": random.choice([None, 0.03, 0.3]),
        "cancel_on_timeout": random.random() < 0.7,
        "retries": random.choice([0, 2]),
        "retry_streams": random.random() < 0.7,
        "backoff_s": random.choice([0, 0.05]),
    }
