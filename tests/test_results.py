"""Metrics, SLO verdicts and step costs, against hand arithmetic and NumPy."""

from math import log
from random import Random

import numpy as np
import pytest

import kvsim
from kvsim.models.cost import StepCost, attention_pairs
from kvsim.scenario.types import Cost
from kvsim.sim.cache.keys import Variant
from kvsim.sim.results.gaps import Gaps
from kvsim.sim.results.percentiles import describe, describe_gaps
from kvsim.traces.tree import Chain, common_prefix


def test_the_summary_of_two_requests(scenario):
    # The second arrives during the first one's second step, and joins its third.
    rows = [(0, [1, 2], 4), (15, [1, 2, 3, 4, 5, 6], 2)]
    summary = kvsim.run(scenario(rows)).summary
    assert summary.token_hit_rate == 32 / 128
    assert summary.request_hit_rate == 0.5
    assert (summary.queue_ms.mean, summary.prefill_ms.mean) == (2.5, 10)
    assert (summary.ttft_ms.mean, summary.e2e_ms.mean, summary.tpot_ms.mean) == (12.5, 32.5, 10)
    assert summary.itl_ms.count == 4
    assert summary.output_tokens_per_s == pytest.approx(6 / 0.04)
    assert summary.ttft_ms.too_few_samples == ["p50", "p90", "p95", "p99"]
    assert summary.slo_met is None


def test_a_window_finds_the_bad_second_that_the_whole_run_hides(scenario):
    rows = [(100 * n, [n], 1) for n in range(1000)] + [(50_050, [n], 1) for n in range(5)]
    run = scenario(rows, flags={"max_num_seqs": 1}, slo={"ttft_p99_ms": 20})
    assert kvsim.run(run).summary.slo_met
    (check,) = kvsim.run(run, {"slo.window_s": 1}).summary.slo
    assert (check.met, check.window_start_s) == (False, 50)


def test_a_sparse_window_gates_and_says_how_few_it_rests_on(scenario):
    rows = [(100 * n, [n], 1) for n in range(10)] + [(9000, [99], 50)]
    summary = kvsim.run(scenario(rows, slo={"e2e_p99_ms": 20, "window_s": 1})).summary
    (check,) = summary.slo
    assert (check.met, check.window_start_s, check.samples) == (False, 9, 1)
    assert "a sparse window (n = 1)" in summary.notes[0]


def test_the_warm_up_is_simulated_but_not_counted(scenario):
    rows = [(5000, [1, 2], 50), (6000, [1, 2, 3], 2), (7000, [1, 2, 3, 4], 2)]
    result = kvsim.run(scenario(rows, warmup_s=1, slo={"e2e_p99_ms": 20}))
    summary = result.summary
    assert (summary.requests, summary.outcomes.completed, summary.warmup_requests) == (2, 2, 1)
    assert (summary.cached_tokens, summary.input_tokens) == (32 + 48, 48 + 64)
    assert sum(summary.miss_tokens.values()) == summary.miss_tokens["first_sight"] == 32
    assert (summary.slo_met, summary.itl_ms.count, summary.duration_s) == (True, 2, 1.02)
    assert summary.gpu_hours == pytest.approx(1.02 / 3600)
    assert (len(result.requests), result.by("replica").requests.sum()) == (3, 2)
    with pytest.raises(kvsim.InputError, match=r"warmup_s: leaves no request .* lasts 2 s"):
        kvsim.run(scenario(rows, warmup_s=2.5))


def test_a_cold_start_is_pointed_out_unless_it_is_warmed_up(scenario):
    run = scenario([(1000 * n, [2 * (n % 20), 2 * (n % 20) + 1], 1) for n in range(300)])
    assert "token hit rate is 50.0%, not 46.7%" in kvsim.run(run).summary.notes[0]
    assert not kvsim.run(run, {"warmup_s": 20}).summary.notes


def test_a_session_lasts_until_its_last_answer_and_fails_with_any_request(scenario):
    rows = [(0, [1], 10, {"session_id": "a"}), (1, [1, 2], 10, {"session_id": "a"})]
    rows.append((5000, [3], 30, {"session_id": "b"}))
    run = scenario(rows, clients={"loop": "closed", "think_s": 1}, slo={"session_p50_ms": 800})
    summary = kvsim.run(run).summary
    assert (summary.session_ms.count, summary.session_ms.mean) == (2, (1200 + 300) / 2)
    assert (summary.slo_met, summary.setup.loop) == (True, "closed")
    (check,) = kvsim.run(run, {"slo.window_s": 1}).summary.slo
    assert (check.met, check.value_ms, check.window_start_s) == (False, 1200, 0)
    summary = kvsim.run(run, {"clients.timeout_s": 0.2, "slo.session_p50_ms": 1e6}).summary
    assert (summary.failed_sessions, summary.slo_met) == (1, False)
    assert kvsim.run(run, {"warmup_s": 0.5}).summary.session_ms.mean == 300


def test_the_work_of_failed_tries_is_counted(scenario):
    clients = {"timeout_s": 0.05, "retries": 2}
    result = kvsim.run(scenario([(0, [1], 100), (9000, [2], 1)], clients=clients))
    summary = result.summary
    assert (summary.attempts, summary.retried_requests, summary.outcomes.timed_out) == (4, 1, 1)
    assert (summary.wasted_prefill_tokens, summary.wasted_output_tokens) == (3 * 16, 3 * 5)
    assert list(result.requests.attempts) == [3, 1]


def test_imbalance_is_the_busiest_replica_over_an_even_share(scenario):
    rows = [(100 * n, [n], 1, {"replica": n % 4 // 3}) for n in range(40)]
    result = kvsim.run(scenario(rows, fleet={"replicas": 4, "router": "recorded"}))
    assert (result.summary.imbalance, result.summary.peak_gpus) == (3, 4)
    assert result.by("replica").requests.to_dict() == {0: 30, 1: 10, 2: 0, 3: 0}
    grown = scenario(rows, fleet={"startup_s": 0}, changes=[{"at_s": 2, "scale": {"replicas": 2}}])
    assert kvsim.run(grown).summary.imbalance == 1


def test_breakdowns_by_tenant_task_version_and_window(scenario):
    rows = [(0, [1, 2], 1, {"tenant": "a"}), (1000, [1, 2, 3, 4], 2, {"tenant": "a"})]
    rows += [(2000, [9], 3, {"task": "chat"}), (4000, [1, 2], 1, {"tenant": "b"})]
    changes = [{"at_s": 3, "prompt": {"version": "v2"}}]
    result = kvsim.run(scenario(rows, changes=changes, slo={"e2e_p99_ms": 25}))
    tenants = result.by("tenant")
    assert list(tenants.slo_met) == [False, True, True]
    figures = tenants.loc["a", ["token_hit_rate", "request_hit_rate", "e2e_mean_ms"]]
    assert list(figures) == [32 / 96, 0.5, 15]
    assert list(result.by("task").requests) == [3, 1]
    assert result.by("version").cached_tokens.to_dict() == {"original": 32, "v2": 0}
    assert result.by("window", 2).requests.to_dict() == {0: 2, 2: 1, 4: 1}


def poisson(load, requests=2000, seed=0):
    """With one request at a time, an M/M/1 queue that serves ten a second."""
    random, rows, start_ms = Random(seed), [], 0
    for n in range(requests):
        start_ms += random.expovariate(load / 100)
        rows.append((round(start_ms), [n], 1 + int(random.expovariate(-log(0.9)))))
    return rows


@pytest.mark.parametrize(
    "clients",
    [{}, {"concurrency": 4}, {"timeout_s": 8}, {"timeout_s": 8, "retries": 1}, {"loop": "closed"}],
    ids=str,
)
@pytest.mark.parametrize("load", [0.85, 1.15])
def test_a_queue_is_overloaded_above_full_load_only(scenario, clients, load):
    run = scenario(poisson(load), flags={"max_num_seqs": 1}, clients=clients)
    summary = kvsim.run(run).summary
    assert summary.overloaded == (load > 1)
    assert any(note.startswith("Overloaded") for note in summary.notes) == (load > 1)


@pytest.mark.parametrize(("gap_ms", "overloaded"), [(101, False), (98, True)])
def test_even_arrivals_are_judged_within_two_percent(scenario, gap_ms, overloaded):
    run = scenario([(gap_ms * n, [n], 10) for n in range(1000)], flags={"max_num_seqs": 1})
    assert kvsim.run(run).summary.overloaded == overloaded


@pytest.mark.parametrize("at_ms", [0, 50_000, 98_000])
def test_a_burst_is_not_overload_even_if_it_outlasts_the_trace(scenario, at_ms):
    rows = sorted(poisson(0.5, 500) + [(at_ms, [n], 10) for n in range(400)])
    summary = kvsim.run(scenario(rows, flags={"max_num_seqs": 1})).summary
    assert not summary.overloaded
    assert any("still queued" in note for note in summary.notes) == (at_ms > 0)


@pytest.mark.parametrize("load", [0.8, 1.3])
def test_batches_that_grow_without_a_queue_are_overload(scenario, load):
    run = scenario(poisson(load, 1000), kv_tokens=160_000)
    run["engine"]["cost"] = {"step_ms": 1, "per_decode_token_ms": 11}  # for 9 of 10 tokens
    summary = kvsim.run(run).summary
    assert summary.overloaded == (load > 1)
    assert summary.queue_ms.p50 < summary.e2e_ms.p50 / 10


def test_a_timeout_that_is_too_short_for_long_answers_is_not_overload(scenario):
    summary = kvsim.run(scenario(poisson(2, 1000), clients={"timeout_s": 0.15})).summary
    assert (summary.outcomes.timed_out > 150, summary.overloaded) == (True, False)


def in_turn(prompts, requests, start=0):
    """Prompts of 20 blocks, of which five fill the cache."""
    firsts = [(n, 20 * (n % prompts)) for n in range(start, start + requests)]
    return [(1000 * n, range(first, first + 20), 1) for n, first in firsts]


def test_a_cache_that_stops_paying_is_called_out_with_its_cause(scenario):
    def alert(rows, **sections):
        return kvsim.run(scenario(rows, **sections)).summary.cache_alert

    fell = alert(in_turn(4, 200) + in_turn(9, 200, start=200))
    assert (fell.kind, fell.cause) == ("fell", "evicted")
    assert fell.since_s == pytest.approx(200, abs=8)
    low = alert(in_turn(9, 90))
    assert (low.kind, low.cause, low.token_hit_rate) == ("low", "evicted", 0)
    assert low.expected_hit_rate == pytest.approx(0.9 * 0.95)
    unique = in_turn(1000, 200, start=200)
    assert alert(in_turn(4, 200) + unique).cause == "first_sight"
    assert alert(unique) is None
    assert alert(in_turn(4, 200) + in_turn(9, 100, 200) + in_turn(4, 100, 300)) is None
    late = [{"at_s": 360, "flush": {}}]
    assert alert(in_turn(40, 400), kv_tokens=16_000, changes=late) is None
    assert alert(in_turn(4, 400), changes=[{"at_s": 200, "flush": {}}]) is None


def test_percentiles_are_numpy_s():
    random = Random(0)
    samples = sorted(random.lognormvariate(3, 1) for _ in range(777))
    latency = describe(samples)
    figures = [latency.p50, latency.p90, latency.p95, latency.p99]
    assert figures == pytest.approx(np.percentile(samples, [50, 90, 95, 99]))
    assert latency.too_few_samples == ["p99"]


def test_leaps_of_gaps_are_counted_to_a_thousandth():
    random, gaps, every = Random(0), Gaps(), []
    for _ in range(200):
        first, increment = random.randrange(10**9, 10**11), random.randrange(10**7)
        steps, requests = random.randrange(200), random.randrange(1, 5)
        gaps.add_leap(first, increment, steps, requests)
        every += [(first + increment * step) / 1e9 for step in range(steps)] * requests
    latency = describe_gaps(gaps)
    assert (latency.count, latency.mean) == (len(every), pytest.approx(np.mean(every)))
    assert [latency.p50, latency.p99] == pytest.approx(np.percentile(every, [50, 99]), rel=1e-3)


def test_a_step_costs_the_sum_of_its_terms():
    cost = StepCost(
        Cost(
            step_ms=1,
            per_token_ms=0.1,
            per_decode_token_ms=0.2,
            per_context_token_ms=0.001,
            per_attention_pair_ms=0.01,
            all_experts_ms=8,
            experts_per_token_share=0.5,
            launch_floor_ms=20,
            graph_tokens=3,
        )
    )
    assert attention_pairs(2, 100) == 101 + 102
    assert cost.step_ps(2, 1, 500, 203) / 1e9 == pytest.approx(1 + 0.2 + 0.2 + 0.5 + 2.03 + 7)
    assert cost.step_ps(2, 2, 500, 203) / 1e9 == 20


def test_a_variant_shares_only_its_first_tokens_with_the_original():
    trunk = Chain(None, 0)
    branch = Chain(trunk, 100)
    variant = Variant(shared_tokens=40)
    assert common_prefix(variant.of(branch), branch, 500) == 40
    assert common_prefix(variant.of(branch), variant.of(trunk), 500) == 100
    assert common_prefix(Variant().of(branch), branch, 500) == 0
