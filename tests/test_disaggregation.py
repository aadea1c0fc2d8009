"""Prefill and decode pools: hand arithmetic, published transfers, and random scenarios."""

import os
from random import Random

import pytest
from test_change_properties import history, random_lifecycle, random_mix, run

import kvsim
from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import COMPLETED, PENDING
from kvsim.sim.results.misses import Misses

SEEDS = range(int(os.environ.get("KVSIM_TEST_SEEDS", "120")))
# A block of 16 tokens is 16 MB, and takes 1 ms.
LINK = {"kv_bytes_per_token": 10**6, "gb_per_s": 16, "latency_ms": 0}
FREE = LINK | {"gb_per_s": 1e15}


def ttfts_ms(result):
    table = result.requests
    return pytest.approx(list((table.first_token_s - table.arrival_s) * 1000), abs=1e-6)


def test_a_free_transfer_adds_no_time(scenario):
    rows = [(500 * n, range(9 * n, 9 * n + 3 + n), 5) for n in range(4)]
    for kind, steps_more in (("sglang", 0), ("vllm", 1)):  # vLLM computes the last token again
        plain = kvsim.run(scenario(rows, kind)).requests
        split = kvsim.run(scenario(rows, kind, disaggregation=FREE))
        assert split.summary.disaggregation.transfer_ms.mean == 0
        for column in ("first_token_s", "finished_s"):
            expected = list(plain[column] + 0.01 * steps_more)
            assert list(split.requests[column]) == pytest.approx(expected, abs=1e-9)


def test_only_what_decode_lacks_is_sent(scenario):
    rows = [(0, range(20), 2), (500, range(25), 2)]
    link = LINK | {"latency_ms": 3}
    result = kvsim.run(scenario(rows, disaggregation=link))
    assert ttfts_ms(result) == [10 + 20 + 3 + 10, 10 + 5 + 3 + 10]
    assert result.summary.disaggregation.transferred_gb == pytest.approx(0.4)
    assert list(result.requests.cached_tokens) == [0, 320]
    # SGLang's decode has no prefix cache, and gets the first token with the KV.
    assert ttfts_ms(kvsim.run(scenario(rows, "sglang", disaggregation=link))) == [33, 38]


@pytest.mark.parametrize(("prefills", "decodes", "last_ms"), [(1, 2, 60), (2, 1, 60), (2, 2, 40)])
def test_transfers_share_the_link_at_either_end(scenario, prefills, decodes, last_ms):
    rows = [(0, range(20), 1), (0, range(20, 40), 1)]
    link = LINK | {"prefill": {"replicas": prefills}}
    result = kvsim.run(scenario(rows, fleet={"replicas": decodes}, disaggregation=link))
    assert ttfts_ms(result) == [40, last_ms]


def test_sglang_sends_chunks_while_it_computes(scenario):
    source = scenario([(0, range(12), 2)], "sglang", flags={"chunked_prefill_size": 64})
    assert ttfts_ms(kvsim.run(source | {"disaggregation": LINK})) == [30 + 4]


@pytest.mark.parametrize(
    ("model", "tokens", "tp", "gb_per_s", "size_gb", "transfer_ms"),
    [
        ("Qwen/Qwen3-32B", 6000, 1, 50, 1.57, 31.5),
        ("Qwen/Qwen3-32B", 6000, 1, 4, 1.57, 393),
        # Mooncake measured 4.5 GiB in 31.65 ms over eight links: 19.1 GB/s on each.
        ("Qwen/Qwen3-8B", 32768, 8, 19.1, 4.5 * 2**30 / 1e9, 31.65),
    ],
)
def test_published_transfers(scenario, model, tokens, tp, gb_per_s, size_gb, transfer_ms):
    source = scenario([(0, range(tokens // 16), 2)], kv_tokens=40_000)
    source["engine"]["model"] = model
    source["engine"]["flags"]["tensor_parallel_size"] = tp
    source["disaggregation"] = {"gb_per_s": gb_per_s, "latency_ms": 0}
    pools = kvsim.run(source).summary.disaggregation
    assert pools.transferred_gb == pytest.approx(size_gb, rel=0.003)
    assert pools.transfer_ms.mean == pytest.approx(transfer_ms, rel=0.003)


def test_a_backlog_on_decode_pins_memory_on_prefill(scenario):
    rows = [(0, range(60), 100), (100, range(100, 160), 1), (200, range(200, 260), 1)]
    result = kvsim.run(scenario(rows, disaggregation=FREE))
    # The second fits on decode once the first is done, and until then the third finds no room.
    table = result.requests
    assert table.scheduled_s[2] == pytest.approx(table.finished_s[0])
    assert result.summary.disaggregation.peak_pinned_share == 0.6


def test_a_short_suffix_stays_on_decode(scenario):
    rows = [(0, range(20), 2), (500, range(21), 2), (1000, range(23), 2)]
    result = kvsim.run(scenario(rows, disaggregation=LINK | {"min_uncached_tokens": 32}))
    assert ttfts_ms(result) == [40, 10, 22]
    assert result.summary.disaggregation.prefilled_on_decode == 1
    assert result.summary.miss_tokens["only_on_decode"] == 16


def test_each_new_pair_shakes_hands_once(scenario):
    rows = [(ms, range(ms, ms + 10), 2) for ms in (0, 3000, 4000, 9000)]
    changes = [{"at_s": 1, "pool": "prefill", "rollout": {"startup_s": 1}}]
    result = kvsim.run(scenario(rows, disaggregation=LINK, changes=changes))
    assert ttfts_ms(result) == [30, 5030, 4040, 30]
    assert [pod.pool for pod in result.pods] == ["decode", "prefill", "prefill"]
    assert result.summary.disaggregation.handshakes == 1


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
@pytest.mark.parametrize("pool", ["prefill", "decode"])
def test_a_drain_waits_for_a_transfer_and_a_crash_fails_it(scenario, kind, pool):
    slow = LINK | {"latency_ms": 1000}
    for change, outcome in (
        ({"scale": {"replicas": 0}}, "completed"),
        ({"crash": {}}, "aborted"),
    ):
        source = scenario(
            [(0, range(10), 2)],
            kind,
            fleet={"drain_s": 5},
            disaggregation=slow | {"prefill": {"drain_s": 5}},
            changes=[{"at_s": 0.5, "pool": pool, **change}],
        )
        assert list(kvsim.run(source).requests.outcome) == [outcome]


def test_a_change_without_a_pool_is_one_change_to_both(scenario):
    pools = LINK | {"prefill": {"startup_s": 7}}
    source = scenario([(0, [1], 2), (9000, [2], 2)], fleet={"startup_s": 3}, disaggregation=pools)
    result = kvsim.run(source | {"changes": [{"at_s": 1, "rollout": {}}]})
    assert list(result.replicas.ready_s) == [0, 0, 4, 8]
    assert [each.end_ps for each in result.occurrences] == [8 * 10**12]


def test_each_pool_has_its_own_gpus_and_price(scenario):
    source = scenario([(0, range(10), 2)], fleet={"replicas": 3})
    source["engine"]["gpu"] = "H200"
    engine = {"gpu": "H100", "flags": {"tensor_parallel_size": 2}, "kv_tokens": 800}
    engine["cost"] = {"step_ms": 4}
    source["disaggregation"] = FREE | {"prefill": {"replicas": 2, "engine": engine}}
    summary = kvsim.run(source | {"prices": {"gpu_hour": {"H100": 2, "H200": 5}}}).summary
    assert (summary.peak_gpus, summary.cost.per_hour) == (7, pytest.approx(4 * 2 + 3 * 5))
    assert (summary.prefill_ms.mean, summary.ttft_ms.mean) == pytest.approx((4, 14))


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"disaggregation.kv_bytes_per_token": None}, "kv_bytes_per_token: is needed"),
        ({"engine.flags.data_parallel_size": 2}, "data-parallel"),
        ({"disaggregation.prefill.router": "nope"}, "disaggregation.prefill.router"),
        ({"disaggregation.prefill.engine.flags.max_num_sqs": 1}, "disaggregation.prefill.engine"),
        ({"changes": [{"at_s": 0, "crash": {}}]}, "prefill or decode"),
        (
            {"changes": [{"at_s": 0, "flush": {}, "pool": "decode"}], "disaggregation": None},
            "needs",
        ),
    ],
)
def test_what_cannot_work_is_refused(scenario, overrides, words):
    with pytest.raises(kvsim.InputError, match=words):
        kvsim.run(scenario([(0, [1], 1)], disaggregation=LINK), overrides)


def test_size_finds_the_cheapest_mix_and_its_ordinary_rival():
    load = {"kind": "rag", "requests_per_s": 10, "duration_s": 8, "output_tokens": 40}
    cost = {"step_ms": 5, "per_token_ms": 0.07, "per_decode_token_ms": 1}
    source = {
        "workload": {"generate": load},
        "engine": {"kv_tokens": 100_000, "cost": cost},
        "fleet": {"router": "least-loaded"},
        "disaggregation": FREE | {"prefill": {"router": "least-loaded"}},
        "slo": {"ttft_p90_ms": 500, "tpot_p90_ms": 7.5},
    }
    found = kvsim.size(source, resamples=0).summary
    split, ordinary = sorted(found.candidates, key=lambda each: not each.prefill_replicas)
    assert min(split.prefill_replicas, split.replicas) > 1
    assert found.gpus == min(split.gpus, ordinary.gpus)

    def passes(prefills, decodes):
        sizes = {"disaggregation.prefill.replicas": prefills, "fleet.replicas": decodes}
        return kvsim.run(source, sizes).summary.slo_met

    assert passes(split.prefill_replicas, split.replicas)
    assert not any(passes(n, split.gpus - 1 - n) for n in range(1, split.gpus - 1))
    alone = {"disaggregation": None, "fleet.replicas": ordinary.replicas}
    assert kvsim.run(source, alone).summary.slo_met


def random_pools(seed, folder):
    source, random = random_mix(seed, folder), Random(f"pools {seed}")
    pick, vllm = random.choice, source["engine"]["kind"] == "vllm"
    routers = ["round-robin", "least-loaded", "cache-aware", "llm-d-precise"]
    source["disaggregation"] = {
        "prefill": random_lifecycle(random) | {"router": pick(routers), "startup_s": 0.1},
        "kv_bytes_per_token": 10**5,
        "gb_per_s": pick([0.3, 10, 1e15]),
        "latency_ms": pick([0, 5]),
        "handshake_s": pick([0, 0.05]),
        "min_uncached_tokens": pick([0, 0, 40]) * vllm,
    }
    source["fleet"]["warm"] = source["fleet"]["warm"] if vllm else None
    source["changes"] = source["changes"] * (random.random() < 0.7)
    rolled = pick([None, "prefill", "decode"])
    for change in source["changes"]:
        if change.keys() & {"rollout", "rollback"}:
            change["pool"] = rolled
        elif change.keys() & {"crash", "scale", "flush"}:
            change["pool"] = "decode" if change.get("flush") else pick(["prefill", "decode"])
    return source


@pytest.mark.parametrize("seed", SEEDS)
def test_random_pools_keep_the_invariants(seed, tmp_path):
    source = random_pools(seed, tmp_path)
    fleet, attempts, trace = run(source)
    assert history(fleet, attempts, trace) == history(*run(source, leaps=False))
    assert len({each.request for each in attempts}) == len(trace.requests)
    assert not fleet.halves.relay.open
    for each in attempts:
        assert PENDING not in (each.outcome, each.prefilling().outcome)
        if each.outcome == COMPLETED and (part := each.prefill):
            times = [each.sent_ps, part.scheduled_ps, part.finished_ps, part.transfer_ps]
            times += [part.arrived_ps, each.first_token_ps, each.finished_ps]
            assert times == sorted(times)
    pods = fleet.pods.all
    for pod in pods:
        pod.replica.caches[0].check()
        assert (pod.replica.caches[0].held_tokens(), pod.replica.in_flight()) == (0, 0)
        assert (pod.removed_ps == NEVER) == (pod.stopped_ps == NEVER)

    engines = [pod.deployment.settings for pod in pods]
    misses = Misses([each.block_size for each in engines], [each.caching for each in engines], 0)
    logs = [[pod.replica.log for pod in pods if pod.pool == name] for name in ("decode", "prefill")]
    causes = misses.count(attempts, trace, *logs)
    admitted = [each.first_admitted() for each in attempts]
    missed = [e.request.input_tokens - e.cached_tokens for e in admitted if e.scheduled_ps >= 0]
    assert min(causes.values()) >= 0
    assert sum(causes.values()) == sum(missed)
