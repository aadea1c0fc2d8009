"""Cache tiers: limits, hand arithmetic, published cases, and the invariants on random fleets."""

import os
from random import Random

import pytest
from random_cases import random_fleet, write_rows
from random_tiers import TOKEN_BYTES, random_tiers
from test_properties import check_order_of_times, records

import kvsim
from kvsim.reports.wording import run_view

SEEDS = range(int(os.environ.get("KVSIM_TEST_SEEDS", "60")))
ENGINES = ["vllm", "sglang"]
PS_PER_MS = 10**9


def request(at_s, text, tokens, **more):
    """A prompt that begins like every other of its text, in ids of 64 tokens."""
    ids = [text * 10**6 + block for block in range(-(-tokens // 64))]
    row = {"timestamp": at_s * 1000, "input_length": tokens, "output_length": 1, "hash_ids": ids}
    return row | more


def scenario(folder, rows, tiers, kind="vllm", kv_tokens=2048, **sections):
    """A step takes 10 ms, and a tier of 1 GB/s 1 ms a token."""
    flags = {"block_size": 64, "async_scheduling": False}
    if kind == "sglang":
        flags = {"page_size": 64, "disable_overlap_schedule": True}
    trace = write_rows(folder / "trace.jsonl", rows)
    return {
        "workload": {"trace": trace, "block_size": 64, "arrivals": "exact", "reuse_outputs": False},
        "engine": {"kind": kind, "kv_tokens": kv_tokens, "flags": flags, "cost": {"step_ms": 10}},
        "cache": {"tiers": tiers, "kv_bytes_per_token": TOKEN_BYTES},
    } | sections


def evicted_and_back(at_s=20):
    return [request(0, 1, 650), request(5, 2, 1100), request(10, 3, 1100), request(at_s, 1, 650)]


def ttft_ms(attempt):
    return (attempt.first_token_ps - attempt.arrival_ps) / PS_PER_MS


def hits(result):
    return [attempt.cached_tokens for attempt in result.in_trace_order()]


def chats(kind, kv_tokens, tiers):
    traffic = {"duration_s": 60, "requests_per_s": 3, "turns": 5, "think_s": 8}
    traffic |= {"system_tokens": 500, "user_tokens": 600, "output_tokens": 30}
    cost = {"step_ms": 5, "per_token_ms": 0.02}
    return kvsim.run(
        {
            "workload": {"generate": traffic},
            "engine": {"kind": kind, "kv_tokens": kv_tokens, "cost": cost},
            "cache": {"tiers": tiers},
        }
    )


@pytest.mark.parametrize("kind", ENGINES)
def test_a_tier_of_size_zero_changes_nothing(kind):
    plain, zero = chats(kind, 20_000, []), chats(kind, 20_000, [{"name": "cpu", "tokens": 0}])
    assert (records(zero.attempts), zero.summary) == (records(plain.attempts), plain.summary)


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(
    "settings",
    [{"name": "cpu"}, {"name": "cpu", "write": "back"}, {"name": "lmcache"}, {"name": "mooncake"}],
    ids=str,
)
def test_an_instant_ample_tier_hits_like_an_ample_pool(kind, settings):
    tier = settings | {"tokens": 10**9, "gb_per_s": 1e9, "answers": True}
    ample, small = chats(kind, 10**7, []), chats(kind, 20_000, [])
    tiered = chats(kind, 20_000, [tier])
    chunk = max(tiered.summary.tiers[0].chunk_tokens, 10)
    assert all(-chunk < b - a <= chunk for a, b in zip(hits(ample), hits(tiered), strict=True))
    assert small.summary.token_hit_rate < ample.summary.token_hit_rate - 0.2


@pytest.mark.parametrize(
    ("kind", "tier", "expected_ms"),
    [
        ("vllm", {"name": "cpu"}, 640 + 10),
        ("vllm", {"name": "cpu", "latency_ms": 30}, 30 + 640 + 10),
        ("vllm", {"name": "lmcache"}, 512 + 10),
        ("sglang", {"name": "cpu"}, 640),  # the step hides behind the load
        ("sglang", {"name": "ssd"}, 640 + 10),
    ],
)
def test_a_load_takes_its_bytes_over_the_bandwidth(kind, tier, expected_ms, tmp_path):
    tiers = [tier | {"tokens": 10**5, "gb_per_s": 1}]
    result = kvsim.run(scenario(tmp_path, evicted_and_back(), tiers, kind))
    loaded = 512 if tier["name"] == "lmcache" else 640
    assert ttft_ms(result.attempts[3]) == expected_ms
    assert result.summary.hit_tokens == {"gpu": 0, tier["name"]: loaded}


@pytest.mark.parametrize(
    ("speed", "expected_ms"),
    [({"gb_per_s": 1}, [650, 1290]), ({"replica_gb_per_s": 1}, [650, 650])],
)
def test_replicas_share_a_store_and_its_bandwidth(speed, expected_ms, tmp_path):
    rows = [request(0, 1, 650), request(0, 2, 650), request(9, 2, 650), request(9, 1, 650)]
    tiers = [{"name": "shared", "tokens": 10**5} | speed]
    result = kvsim.run(scenario(tmp_path, rows, tiers, fleet={"replicas": 2}))
    assert [ttft_ms(each) for each in result.attempts[2:]] == expected_ms
    (use,) = result.summary.tiers
    assert use.read_bytes == use.written_bytes == 1280 * TOKEN_BYTES


def test_others_pass_a_request_that_waits_for_its_load(tmp_path):
    rows = [*evicted_and_back(), request(20, 4, 100)]
    result = kvsim.run(scenario(tmp_path, rows, [{"name": "cpu", "tokens": 10**5, "gb_per_s": 1}]))
    assert ttft_ms(result.attempts[4]) == 10 < 500 < ttft_ms(result.attempts[3])


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(("idle_s", "hit"), [(29, 640), (31, 0)])
def test_a_tier_expires(kind, idle_s, hit, tmp_path):
    tiers = [{"name": "cpu", "tokens": 10**5, "ttl_s": 30}]
    assert hits(kvsim.run(scenario(tmp_path, evicted_and_back(idle_s), tiers, kind)))[3] == hit


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(("write", "hit"), [("through", False), ("back", True)])
def test_sizes_add_up_only_when_evictions_are_written(kind, write, hit, tmp_path):
    rows = [request(5 * turn, turn % 4, 650) for turn in range(12)]
    tiers = [{"name": "cpu", "tokens": 2048, "write": write}]
    assert (hits(kvsim.run(scenario(tmp_path, rows, tiers, kind)))[4:] == [640] * 8) == hit


@pytest.mark.parametrize(("uses", "hit"), [(1, 0), (2, 640)])
def test_a_selective_tier_takes_what_was_hit(uses, hit, tmp_path):
    rows = [request(0, 1, 650)] * (uses - 1) + [request(5, 1, 650), *evicted_and_back()[1:]]
    tiers = [{"name": "cpu", "tokens": 10**5, "write": "selective"}]
    assert hits(kvsim.run(scenario(tmp_path, rows, tiers, "sglang")))[-1] == hit


@pytest.mark.parametrize(
    ("policy", "hit"), [("wait_complete", 640), ("timeout", 256), ("best_effort", 0)]
)
def test_hicache_waits_for_storage_as_its_policy_says(policy, hit, tmp_path):
    """At 4 ms a token, 289 tokens arrive within 1 s + 649 / 4,096 s."""
    rows = [request(0, 1, 650), request(10, 1, 650)]
    case = scenario(
        tmp_path, rows, [{"name": "shared", "tokens": 10**5, "gb_per_s": 0.25}], "sglang"
    )
    flags = {"enable_hierarchical_cache": True, "hicache_storage_prefetch_policy": policy}
    case["engine"]["flags"] |= flags
    summary = kvsim.run(case | {"fleet": {"replicas": 2}}).summary
    assert summary.hit_tokens == {"gpu": 0, "cpu": 0, "shared": hit}


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(
    ("name", "rollout", "salt", "hit"),
    [
        ("cpu", {}, {}, 0),
        ("ssd", {}, {}, 0),
        ("shared", {}, {}, 640),
        ("shared", {}, {"cache_salt": "other"}, 0),
        ("shared", {"engine": {"model": "Qwen/Qwen3-8B"}}, {}, 0),
    ],
)
def test_only_a_shared_tier_survives_a_rollout(kind, name, rollout, salt, hit, tmp_path):
    rows = [request(0, 1, 650), request(100, 1, 650, **salt)]
    case = scenario(tmp_path, rows, [{"name": name, "tokens": 10**5}], kind)
    if rollout:
        rollout = {"engine": case["engine"] | rollout["engine"]}
    changes = [{"at_s": 10, "rollout": {"startup_s": 1} | rollout}]
    assert hits(kvsim.run(case | {"changes": changes})) == [0, hit]


@pytest.mark.parametrize(
    ("kind", "tiers", "hit"), [("vllm", False, 640), ("vllm", True, 0), ("sglang", False, 0)]
)
def test_a_flush_empties_what_the_engine_would(kind, tiers, hit, tmp_path):
    case = scenario(tmp_path, evicted_and_back()[::3], [{"name": "cpu", "tokens": 10**5}], kind)
    changes = [{"at_s": 10, "flush": {"tiers": tiers}}]
    assert hits(kvsim.run(case | {"changes": changes})) == [0, hit]


def test_offload_helps_only_after_an_eviction(tmp_path):
    """LMCache issues 2334 and 970: a prompt of 14,808 tokens, sent twice."""
    rows = [request(0, 1, 14_808), request(50, 2, 31_990), request(100, 1, 14_808)]
    tiers = [{"name": "lmcache", "tokens": 10**5, "gb_per_s": 100}]
    ample = kvsim.run(scenario(tmp_path, rows, tiers, kv_tokens=10**5))
    plain = kvsim.run(scenario(tmp_path, rows, [], kv_tokens=10**5))
    assert ample.summary.hit_tokens["lmcache"] == 0
    assert ttft_ms(ample.attempts[2]) == ttft_ms(plain.attempts[2])
    assert ttft_ms(ample.attempts[0]) > ttft_ms(plain.attempts[0])  # its writes are not free
    tight = kvsim.run(scenario(tmp_path, rows, tiers, kv_tokens=32_000))
    assert tight.summary.hit_tokens == {"gpu": 0, "lmcache": 57 * 256}


def rounds(folder, tiers, seed=0, shuffled=True):
    """The hit rate by round in Mooncake's SSD benchmark: 20 clients, 4 at a time."""
    random = Random(seed)
    rows = [
        request(1000 * turn, client, 4096 * (turn + 1))
        for turn in range(10)
        for client in (random.sample(range(20), 20) if shuffled else range(20))
    ]
    command = (
        "python3 -m sglang.launch_server --model-path Qwen/Qwen3-8B --tp 1 --page-size 64"
        " --context-length 45000 --enable-hierarchical-cache --hicache-ratio 2"
        " --hicache-storage-prefetch-policy wait_complete --hicache-storage-backend mooncake"
    )
    case = scenario(folder, rows, tiers, clients={"concurrency": 4})
    case |= {"engine": {"command": command, "gpu": "A100-40GB"}, "cache": {"tiers": tiers}}
    found = hits(kvsim.run(case))
    return [sum(found[20 * n : 20 * n + 20]) / (20 * 4096 * (n + 1)) for n in range(10)]


def test_an_80_gb_store_runs_out_in_round_7_and_an_ssd_carries_on(tmp_path):
    ideal = [turn / (turn + 1) for turn in range(10)]
    store, ssd = {"name": "mooncake", "gib": 80}, {"name": "ssd", "shared": True, "gib": 13_000}
    alone = rounds(tmp_path, [store])
    assert alone[:6] == pytest.approx(ideal[:6])
    assert alone[6] < ideal[6] - 0.05
    assert alone[7] < 0.6
    assert rounds(tmp_path, [store, ssd | {"gb_per_s": 27}]) == pytest.approx(ideal)


@pytest.mark.parametrize(
    ("command", "preset", "gib"),
    [
        ("vllm serve Qwen/Qwen3-8B -tp 2 --kv-offloading-size 100", "vllm-cpu", 100),
        (
            "vllm serve Qwen/Qwen3-8B --kv-offloading-size 9 --kv-offloading-backend lmcache",
            "lmcache",
            9,
        ),
        ("sglang serve Qwen/Qwen3-8B --enable-hierarchical-cache", "hicache", 2 * 144 / 16),
        (
            "sglang serve Qwen/Qwen3-8B --tp 2 --enable-hierarchical-cache --hicache-size 50",
            "hicache",
            100e9 / 2**30,
        ),
    ],
)
def test_a_launch_line_makes_its_tier(command, preset, gib):
    engine = {"command": command, "gpu": "H100", "kv_tokens": 65_536}
    prices = {"gpu_hour": {"H100": 2}, "gib_hour": {"cpu": 0.01}}
    case = {"workload": {"generate": {"duration_s": 3}}, "engine": engine, "prices": prices}
    summary = kvsim.run(case | {"fleet": {"replicas": 3}}).summary
    (tier,) = summary.tiers
    assert (tier.preset, tier.gib) == (preset, pytest.approx(gib))
    assert tier.tokens == pytest.approx(gib * 2**20 / 144, abs=1)  # 144 KiB a token
    assert summary.cost.per_hour == pytest.approx(2 * summary.peak_gpus + 3 * gib * 0.01)
    assert not any("may change the results" in note for note in summary.notes)
    assert "cpu, each replica" in str(run_view(summary).tables)


@pytest.mark.parametrize(
    ("cache", "cause"),
    [
        ({"tiers": [{"name": "ssd"}]}, "needs a size"),
        ({"tiers": [{"name": "cpu", "gib": 1}]}, "kv_bytes_per_token"),
        ({"tiers": [{"name": "cpu", "gib": 1, "tokens": 1}]}, "not both"),
        ({"tiers": [{"name": "hicache", "tokens": 9}]}, "other engine"),
        ({"tiers": [{"name": "cpu", "tokens": 9, "chunk_tokens": 100}]}, "not a multiple"),
        ({"tiers": [{"name": "cpu", "tokens": 9}] * 2}, "two tiers"),
        ({"tiers": [{"name": "shared", "tokens": 9}, {"name": "ssd", "tokens": 9}]}, "before"),
    ],
)
def test_bad_tiers_are_refused(cache, cause, tmp_path):
    with pytest.raises(kvsim.InputError, match=cause):
        kvsim.run(scenario(tmp_path, evicted_and_back(), []) | {"cache": cache})


@pytest.mark.parametrize(("price", "replicas", "gib"), [(0.001, 1, 20), (1, 3, 0)])
def test_size_buys_memory_only_if_it_is_cheaper_than_gpus(price, replicas, gib, tmp_path):
    """Three texts in turn: a replica holds one, and a miss breaks the SLO."""
    rows = [request(5 * turn, turn % 3, 1900) for turn in range(36)]
    prices = {"gpu_hour": {"H100": 2}, "gib_hour": {"cpu": price}}
    case = scenario(tmp_path, rows, [{"name": "cpu", "gb_per_s": 100}], prices=prices)
    case["engine"]["cost"] |= {"per_token_ms": 0.1}
    case |= {"slo": {"ttft_p90_ms": 100}, "warmup_s": 14}
    summary = kvsim.size(case, tier_gib={"cpu": [0, 20]}, resamples=0).summary
    assert (summary.replicas, summary.candidates[0].tiers[0]["gib"]) == (replicas, gib)
    assert summary.cost.per_hour == pytest.approx(replicas * (2 + price * gib))


@pytest.mark.parametrize("seed", SEEDS)
def test_tiers_keep_the_invariants_with_and_without_leaps(seed, tmp_path):
    case, random = random_fleet(seed, tmp_path), Random(seed)
    flags = case["engine"]["flags"]
    case["cache"] |= random_tiers(random, flags.get("block_size") or flags["page_size"])
    case["fleet"]["replicas"] += random.choice([0, 1])
    if "page_size" in flags:
        flags["disable_radix_cache"] = False
    elif case["cache"]["tiers"][0]["write"] == "back":
        flags["enable_prefix_caching"] = True
    result, stepped = kvsim.run(case), kvsim.run(case, leaps=False)
    assert records(result.attempts) == records(stepped.attempts)
    assert result.summary == stepped.summary

    summary = result.summary
    parts = [*summary.hit_tokens.values(), *summary.miss_tokens.values()]
    assert min(parts) >= 0
    assert sum(parts) == summary.input_tokens
    assert all(tier.read_bytes >= tier.hit_tokens * TOKEN_BYTES for tier in summary.tiers)
    for attempt in result.attempts:
        check_order_of_times(attempt)
    for pod in result.pods:
        pod.replica.caches[0].check()
        assert pod.replica.caches[0].held_tokens() == 0
