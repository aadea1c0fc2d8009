"""Queueing, routing, flushes and rollouts, against theory and hand arithmetic."""

from collections import Counter
from itertools import accumulate
from random import Random

import pytest

import kvsim

ENGINES = pytest.mark.parametrize("kind", ["vllm", "sglang"])


def column(result, name):
    return [getattr(attempt, name) for attempt in result.in_trace_order()]


def misses(result):
    return {cause: tokens for cause, tokens in result.summary.miss_tokens.items() if tokens}


@ENGINES
@pytest.mark.parametrize("load", [0.3, 0.7])
def test_one_slot_with_poisson_arrivals_waits_as_m_d_1(scenario, kind, load):
    service_ms, random = 50, Random(1)
    arrivals = accumulate(random.expovariate(load / service_ms) for _ in range(60_000))
    rows = [(ms, [index], 5) for index, ms in enumerate(arrivals)]
    slots = "max_num_seqs" if kind == "vllm" else "max_running_requests"
    summary = kvsim.run(scenario(rows, kind, flags={slots: 1})).summary
    assert summary.queue_ms.mean == pytest.approx(load * service_ms / (2 * (1 - load)), rel=0.04)
    assert summary.e2e_ms.mean == pytest.approx(summary.queue_ms.mean + service_ms)


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "at_start", "after_a_wave", "done_s"),
    [
        (8, "25%", "25%", (6, 0, 4), (2, 4, 4), 240),
        (10, "25%", "25%", (8, 0, 5), (3, 5, 5), 240),
        (8, 0, 1, (7, 0, 1), (6, 1, 1), 960),
        (8, "100%", 0, (8, 0, 8), (0, 8, 0), 120),
    ],
)
def test_a_rollout_follows_the_kubernetes_controller(
    scenario, replicas, surge, unavailable, at_start, after_a_wave, done_s
):
    change = {"at_s": 0, "rollout": {"max_surge": surge, "max_unavailable": unavailable}}
    pods = kvsim.run(
        scenario([(0, [1], 1)], fleet={"replicas": replicas}, changes=[change])
    ).replicas

    def old_cold_starting(now_s):
        alive = pods[(pods.created_s <= now_s) & ~(pods.removed_s <= now_s)]
        old, ready = alive.index < replicas, alive.ready_s <= now_s
        return old.sum(), (ready & ~old).sum(), (~ready).sum()

    assert old_cold_starting(1) == at_start
    assert old_cold_starting(121) == after_a_wave
    assert pods.ready_s.max() == done_s


@ENGINES
def test_a_drain_lets_short_requests_finish_and_aborts_long_ones(scenario, kind):
    change = {"at_s": 0.1, "rollout": {"max_surge": 0, "max_unavailable": 1, "drain_s": 0.5}}
    rows = [(0, [1], 30), (0, [2], 200), (500, [1], 1), (1100, [1, 3], 1)]
    result = kvsim.run(scenario(rows, kind, fleet={"startup_s": 1}, changes=[change]))
    assert list(result.requests.outcome) == ["completed", "aborted", "rejected", "completed"]
    assert list(result.requests.finished_s) == [0.3, 0.6, 0.5, 1.11]
    assert misses(result) == {"first_sight": 48, "lost_in_restart": 16}


@ENGINES
def test_a_flush_empties_one_replica(scenario, kind):
    rows = [(0, [1, 2], 1), (0, [3, 4], 1), (2000, [1, 2, 5], 1), (2000, [3, 4, 6], 1)]
    changes = [{"at_s": 1, "flush": {"replica": 0}}]
    result = kvsim.run(scenario(rows, kind, fleet={"replicas": 2}, changes=changes))
    assert column(result, "cached_tokens") == [0, 0, 0, 32]
    assert misses(result)["lost_in_restart"] == 32


@ENGINES
def test_each_miss_has_its_cause(scenario, kind):
    def causes(rows, **sections):
        return misses(kvsim.run(scenario(rows, kind, kv_tokens=192, **sections)))

    first, again = (0, [1, 2], 1), (1000, [1, 2, 3], 1)
    assert causes([first, again]) == {"first_sight": 48}
    assert causes([first, (1000, [1, 2], 1)]) == {"first_sight": 32, "block_rounding": 16}
    assert causes([first, (*again, {"cache_salt": "b"})]) == {"first_sight": 48, "other_scope": 32}
    assert causes([first, again], fleet={"replicas": 2}) == {"first_sight": 48, "other_replica": 32}
    others = [(100 * n, range(10 * n, 10 * n + 6), 1) for n in (1, 2, 3)]
    assert causes([first, *others, again]) == {"first_sight": 48 + 288, "evicted": 32}
    off = {"enable_prefix_caching": False} if kind == "vllm" else {"disable_radix_cache": True}
    assert causes([first, again], flags=off) == {"first_sight": 48, "caching_off": 32}


def test_sglang_computes_simultaneous_twins_twice_and_vllm_once(scenario):
    rows = [(0, [1, 2, 3], 1), (0, [1, 2, 4], 1)]
    assert misses(kvsim.run(scenario(rows, "sglang", 64_000)))["not_yet_computed"] == 32
    assert column(kvsim.run(scenario(rows, "vllm")), "cached_tokens") == [0, 32]


@ENGINES
def test_a_prompt_that_can_never_fit_is_rejected_and_fails_the_slo(scenario, kind):
    rows = [(0, range(200), 5), (10, [1], 5)]
    summary = kvsim.run(scenario(rows, kind, slo={"ttft_p90_ms": 1000})).summary
    assert (summary.outcomes.rejected, summary.outcomes.completed) == (1, 1)
    assert (summary.rejected_share, summary.input_tokens, summary.slo_met) == (0.5, 16, False)


def routed(scenario, rows, router, replicas=3):
    result = kvsim.run(scenario(rows, fleet={"replicas": replicas, "router": router}))
    return column(result, "replica")


def test_round_robin_ignores_load_and_least_loaded_does_not(scenario):
    rows = [(0, [1], 500), *[(100 * n, [n + 1], 1) for n in range(1, 6)]]
    assert routed(scenario, rows, "round-robin") == [0, 1, 2, 0, 1, 2]
    assert routed(scenario, rows, "least-loaded") == [0, 1, 2, 1, 2, 1]


def test_recorded_routing_follows_the_trace(scenario):
    rows = [(n, [n], 1, {"replica": replica}) for n, replica in enumerate([2, 2, 0])]
    assert routed(scenario, rows, "recorded") == [2, 2, 0]
    with pytest.raises(kvsim.InputError, match="names replica 2"):
        routed(scenario, rows, "recorded", replicas=2)


@pytest.mark.parametrize("router", ["session-affinity", "cache-aware"])
def test_conversations_stay_and_a_shared_first_block_starves_no_replica(scenario, router):
    rows = [
        (20 * (400 * turn + user), [0, *range(10 * user + 1, 10 * user + 4 + turn)], 30)
        for turn in range(3)
        for user in range(400)
    ]
    replicas = routed(scenario, rows, router, replicas=8)
    assert replicas[:400] == replicas[400:800] == replicas[800:]
    shares = Counter(replicas)
    assert len(shares) == 8
    assert max(shares.values()) < 2 * len(rows) / 8


def test_the_hit_rate_of_the_demo_dips_at_the_rollout_and_recovers():
    hit_rate = kvsim.demo().timeline(30).set_index("start_s").token_hit_rate
    before = hit_rate.loc[600:1170].mean()
    assert hit_rate.loc[1200:1500].min() < before - 0.25
    assert hit_rate.loc[1800:].min() > before - 0.03
