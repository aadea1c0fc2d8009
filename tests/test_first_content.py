"""Time to first content, where an answer begins with reasoning."""

from random import Random

import pytest
from random_cases import random_fleet

import kvsim
from kvsim.reports.wording import run_view
from kvsim.sim.attempt import COMPLETED
from kvsim.sim.simulation import simulate
from kvsim.traces.workload import load_trace


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_content_follows_the_reasoning(kind):
    scenario = {
        "workload": {"generate": {"kind": "shared-prefix", "requests": 1, "reasoning_tokens": 70}},
        "engine": {"kind": kind, "kv_tokens": 10_000, "cost": {"step_ms": 10}},
        "slo": {"ttft_p50_ms": 100, "ttfc_p50_ms": 100},
    }
    summary = kvsim.run(scenario).summary
    assert summary.ttfc_ms.p50 == pytest.approx(summary.ttft_ms.p50 + 70 * 10)
    assert [check.met for check in summary.slo] == [True, False]
    assert "Time to first content" in str(run_view(summary))
    plain = kvsim.run(scenario, {"workload.generate.reasoning_tokens": 0}).summary
    assert plain.ttfc_ms is None
    assert plain.slo_met


@pytest.mark.parametrize("seed", range(80))
def test_it_is_the_same_with_and_without_leaps(seed, tmp_path):
    scenario = kvsim.load_scenario(random_fleet(seed, tmp_path))
    trace, random = load_trace(scenario.workload, scenario.seed, print), Random(seed)
    for request in trace.requests:
        request.reasoning_tokens = random.choice([1, 2, random.randint(0, request.output_tokens)])
    result, stepped = (simulate(scenario, leaps=leaps, trace=trace) for leaps in (True, False))
    assert result.summary == stepped.summary
    for each in result.attempts:
        if each.outcome == COMPLETED and 0 < each.request.reasoning_tokens < each.output_tokens - 1:
            assert each.first_token_ps <= each.first_content_ps <= each.finished_ps
