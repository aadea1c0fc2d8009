import json

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.studies.differences import Sample, differences
from kvsim.studies.engine_switch import switched
from kvsim.studies.metrics import Metric, Reading

CHAT = {"duration_s": 60, "requests_per_s": 4, "turns": 4, "system_tokens": 500, "think_s": 3}
SMALL = {
    "workload": {"generate": CHAT},
    "engine": {"kv_tokens": 200_000, "cost": {"step_ms": 5, "per_token_ms": 0.02}},
    "fleet": {"replicas": 3},
}
ENGINES = {"engine.kind": ["vllm", "sglang"]}


def by_name(contrast):
    return {each.name: each for each in contrast.differences}


def test_a_scenario_does_not_differ_from_itself(scenario):
    rows = [(37 * n + n % 5, [1, 100 + n % 7, 1000 + n], 5 + n % 9) for n in range(120)]
    replay = scenario(rows, fleet={"replicas": 2, "router": "random"})
    for each in (replay, SMALL):
        answer = kvsim.compare([each, each], resamples=4)
        table = answer.differences
        assert set(table["reason"]) == {"equal"}
        assert not table[["difference", "interval_low", "interval_high"]].to_numpy().any()
        assert kvsim.decision(answer) == "B against A: no difference"


def test_a_real_difference_is_found_and_is_that_of_plain_runs():
    routers = ["round-robin", "session-affinity"]
    prices = {"prices.gpu_hour": {"H100": 2}, "engine.gpu": "H100"}
    answer = kvsim.compare(SMALL, prices, vary={"fleet.router": routers})
    found = by_name(answer.summary.comparisons[0].contrasts[0])
    runs = [kvsim.run(SMALL, prices | {"fleet.router": each}).summary for each in routers]
    assert [side.summary for side in answer.summary.scenarios] == runs
    hits = found["token_hit_rate"]
    assert hits.verdict == "better"
    assert 0 < hits.interval.low < runs[1].token_hit_rate - runs[0].token_hit_rate
    assert found["ttft_p99_ms"].too_few_samples
    assert found["cost_per_million_requests"].verdict == "too close to call"


def test_other_traffic_is_said_to_be_so():
    summary = kvsim.compare(SMALL, vary="workload.rate_scale=1,2", resamples=4).summary
    assert not summary.comparisons[0].same_traffic
    assert "not see the same traffic" in summary.notes[0]


@pytest.mark.parametrize(
    ("value", "spread", "same_steps", "verdict", "reason"),
    [
        (110, 1, True, "worse", None),
        (90, 1, True, "better", None),
        (110, 10, True, "too close to call", "chance"),
        (101, 0.01, True, "too close to call", "negligible"),
        (110, 1, False, "too close to call", "model error"),
        (150, 1, False, "worse", None),
    ],
)
def test_verdicts(value, spread, same_steps, verdict, reason):
    metric = Metric("bill", "bill", "money", False, 0.02, True)

    def sample(value, spread):
        draws = [{metric: Reading(value + spread * (-1) ** n)} for n in range(12)]
        ends = [{metric: Reading(value * scale)} for scale in (0.9, 1.1)]
        return Sample({metric: Reading(value)}, draws, ends)

    (found,) = differences(sample(100, 0), sample(value, spread), same_steps=same_steps)
    assert (found.verdict, found.reason) == (verdict, reason)


def test_a_smaller_pool_is_not_taken_for_a_worse_engine(scenario):
    # Ten prefixes of 20 blocks take turns, each time with 4 new blocks: 5/6 of a warm prompt hits.
    rows = [
        (100 * n, [*range(n % 10 * 20, n % 10 * 20 + 20), *range(1000 + 4 * n, 1004 + 4 * n)], 1)
        for n in range(110)
    ]
    pair = [scenario(rows, "vllm", 32_000, warmup_s=1), scenario(rows, "sglang", 1600, warmup_s=1)]
    (match,) = kvsim.compare(pair).summary.comparisons
    given, equal = match.contrasts
    assert (given.kv_tokens, equal.kv_tokens) == ((32_000, 1600), (1600, 1600))
    assert by_name(given)["token_hit_rate"].difference == pytest.approx(-5 / 6)
    assert by_name(equal)["token_hit_rate"].verdict == "too close to call"
    hits = {rung.cause: rung.differences["token_hit_rate"] for rung in match.ladder}
    assert hits == pytest.approx(dict.fromkeys(hits, 0) | {"KV pool size": -5 / 6})


def test_block_rounding_and_kernel_speed_get_their_own_rungs(scenario):
    rows = [(1000 * n, [1, 2, 3, 100 + n], 1) for n in range(11)]
    vllm = scenario(rows, flags={"block_size": 32}, warmup_s=1)
    sglang = scenario(rows, "sglang", warmup_s=1)
    sglang["engine"]["cost"] = {"step_ms": 13}
    (match,) = kvsim.compare([vllm, sglang], resamples=4).summary.comparisons
    for name, cause, expected in (
        ("token_hit_rate", "block rounding", (48 - 32) / 64),
        ("ttft_p50_ms", "kernel speed", 3),
    ):
        found = {rung.cause: rung.differences[name] for rung in match.ladder}
        assert found == pytest.approx(dict.fromkeys(found, 0) | {cause: expected})


def test_unequal_evidence_names_no_winner_on_speed():
    line = "vllm serve meta-llama/Llama-3.1-70B -tp 4 --quantization fp8 --kv-cache-dtype fp8"
    source = {"workload": {"generate": CHAT}, "engine": {"command": line, "gpu": "H100"}}
    answer = kvsim.compare(source, vary=ENGINES, resamples=4)
    (match,) = answer.summary.comparisons
    assert match.unequal_evidence == "vLLM's step times are measured, and SGLang's estimated"
    lead, *_, given = match.contrasts
    assert (lead.footing, match.step_cost_of) == ("equal KV and step cost", "vLLM")
    assert lead.kv_tokens[0] == lead.kv_tokens[1]
    assert by_name(given)["tpot_p50_ms"].verdict == "not judged"
    for each in given.differences:
        total = sum(rung.differences[each.name] for rung in match.ladder)
        assert total == pytest.approx(each.difference, abs=1e-9)

    (mirror,) = kvsim.compare(
        source, vary="engine.kind=sglang,vllm", resamples=4
    ).summary.comparisons
    for one, other in zip(match.ladder, mirror.ladder, strict=True):
        assert one.differences == pytest.approx({k: -v for k, v in other.differences.items()})


def test_what_is_served_carries_over_to_the_other_engine():
    flags = {"tensor_parallel_size": 2, "kv_cache_dtype": "fp8", "max_model_len": 4096}
    flags |= {"enable_prefix_caching": False}
    tuned = {"engine.flags": flags | {"max_num_seqs": 7}}
    sglang, notes = switched(kvsim.load_scenario(SMALL, tuned).engine, "sglang")
    got = sglang.flags
    assert (got.tp, got.kv_cache_dtype, got.context_length) == (2, "fp8", 4096)
    assert got.disable_radix_cache
    assert "max_num_seqs" in notes[0]
    back = switched(sglang, "vllm")[0].flags
    assert {name: getattr(back, name) for name in flags} == flags


def test_the_command(tmp_path):
    path = tmp_path / "today.yaml"
    path.write_text(json.dumps(SMALL))

    def run(*more):
        return CliRunner().invoke(app, ["compare", str(path), "--resamples", "4", *map(str, more)])

    data = json.loads(run(path, "--set", "fleet.replicas=2", "--json").stdout)
    assert [side["summary"]["setup"]["replicas"] for side in data["scenarios"]] == [2, 2]
    shown = run("--vary", "engine.kind=vllm,sglang", "--plot", tmp_path / "plot.svg")
    assert "KV pools: 200,000 and 200,000 tokens" in shown.stdout
    assert "sglang against vllm" in (tmp_path / "plot.svg").read_text()
    for bad, cause in (
        ((), "expected 2 to 12 scenarios"),
        (("--vary", "engine.kind=vllm,tgi"), "expected vllm or sglang"),
        (("--vary", "fleet.replica=1,2"), "replicas"),
        (("--vary", "engine.kind=vllm,sglang", "--set", "engine.kind=vllm"), "undone"),
    ):
        failed = run(*bad)
        assert failed.exit_code == 2
        assert cause in failed.stderr
