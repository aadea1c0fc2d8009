"""Metrics, SLO verdicts and step costs, against hand arithmetic and NumPy."""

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


def test_an_overloaded_run_says_so(scenario):
    run = scenario([(n, [n], 10) for n in range(500)], flags={"max_num_seqs": 1})
    assert kvsim.run(run).summary.notes[0].startswith("Overloaded")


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
