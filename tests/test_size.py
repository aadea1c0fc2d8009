"""`kvsim size` against plain runs of every size, and against hand arithmetic."""

import json
from itertools import product
from random import Random

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.reports.views import figure_of, view_of
from kvsim.studies.sizing.search import first_passing, smallest

COST = {"step_ms": 8, "per_token_ms": 0.1}
MOST = 10


def chat(**more):
    return {
        "workload": {"generate": {"duration_s": 40, "requests_per_s": 5}},
        "engine": {"kv_tokens": 60_000, "cost": COST},
        "slo": {"ttft_p90_ms": 700},
    } | more


@pytest.fixture
def steady(tmp_path):
    """Unrelated prompts, 10 a second. Each takes 250 ms alone, so 2.5 replicas are busy."""

    def make(count=200, output=1, text=lambda row: row, **more):
        path = tmp_path / "trace.jsonl"
        rows = [
            {"timestamp": 100 * row, "input_length": 1000, "output_length": output}
            | {"hash_ids": [2 * text(row), 2 * text(row) + 1]}
            for row in range(count)
        ]
        path.write_text("\n".join(map(json.dumps, rows)))
        return {
            "workload": {"trace": str(path), "block_size": 512, "arrivals": "exact"},
            "engine": {"kv_tokens": 100_000, "cost": {"step_ms": 0.001, "per_token_ms": 0.25}},
            "slo": {"ttft_p99_ms": 300},
        } | more

    return make


def meets(scenario, replicas):
    return kvsim.run(scenario, {"fleet.replicas": replicas}).summary.slo_met


def size(scenario, **options):
    return kvsim.size(scenario, **{"max_replicas": MOST, "resamples": 0} | options).summary


def cli(tmp_path, scenario, command, *options):
    path = tmp_path / "scenario.yaml"
    path.write_text(json.dumps(scenario))
    return CliRunner().invoke(app, [command, str(path), *options])


def random_scenario(seed):
    pick = Random(seed).choice
    limits = [{"ttft_p90_ms": 600}, {"ttft_p99_ms": 1200}, {"tpot_p95_ms": 14}]
    limits += [{"e2e_p50_ms": 3000, "ttft_p95_ms": 800}, {"session_p50_ms": 15_000}]
    routers = ["round-robin", "cache-aware", "sglang", "session-affinity", "llm-d-precise"]
    return chat(
        engine={
            "kind": pick(["vllm", "sglang"]),
            "kv_tokens": pick([20_000, 90_000]),
            "cost": COST,
        },
        fleet={"router": pick(routers), "startup_s": 5, "drain_s": pick([0, 10])},
        clients=pick([{}, {"retries": 2, "timeout_s": 20}, {"loop": "closed"}]),
        changes=pick([[], [{"at_s": 10, "rollout": {}}], [{"at_s": 9, "crash": {"detect_s": 1}}]]),
        slo=pick(limits) | pick([{}, {}, {"window_s": 15}]),
        warmup_s=pick([0, 8]),
        seed=seed,
    )


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_running_every_size(seed):
    scenario = random_scenario(seed)
    summary = size(scenario)
    expected = next((n for n in range(1, MOST + 1) if meets(scenario, n)), None)
    assert summary.replicas == expected
    if expected:
        assert summary.passing.slo == kvsim.run(scenario, {"fleet.replicas": expected}).summary.slo


def test_finds_a_size_between_larger_ones_that_fail(steady):
    # Seven prompts take turns, and a replica holds one: round robin hits only on seven replicas.
    scenario = steady(text=lambda row: row % 7, slo={"ttft_p90_ms": 100})
    scenario["engine"]["kv_tokens"] = 1056
    assert [n for n in range(1, MOST + 1) if meets(scenario, n)] == [7]
    assert size(scenario, max_replicas=None).replicas == 7


def test_the_answer_passes_under_run_and_one_fewer_fails(steady, tmp_path):
    answer = json.loads(cli(tmp_path, steady(), "size", "--json").stdout)
    assert (answer["replicas"], answer["failing"]["replicas"]) == (3, 2)
    for replicas, status in ((3, 0), (2, 1)):
        option = f"--set=fleet.replicas={replicas}"
        assert cli(tmp_path, steady(), "run", option).exit_code == status


@pytest.mark.parametrize("first", [1, 64, 65, 73, 500, 1024])
def test_strides_find_the_first_size_of_a_rising_fleet(first):
    found = smallest(lambda n: n >= first, 64, 1024)
    assert found.size == first
    assert first == 1 or found.failed[-1] == first - 1
    assert first_passing(lambda n: n >= first, 70, 1024) == first


def test_each_condition_has_its_own_count(steady):
    scenario = steady(fleet={"startup_s": 2, "drain_s": 5, "router": "least-loaded"})
    summary = size(scenario, replica_down=True, rollout=True)
    needs = {each.condition: each.replicas for each in summary.conditions}
    assert needs == {"as_written": 3, "replica_down": 4, "rollout": 3}
    assert (summary.replicas, summary.failing_condition) == (4, "replica_down")


def test_cold_caches_need_more(steady):
    scenario = steady(text=lambda row: row % 11, warmup_s=12, slo={"ttft_p99_ms": 300})
    summary = size(scenario, cold=True)
    assert [each.replicas for each in summary.conditions] == [1, 3]


def test_a_pass_that_owes_to_the_end_of_the_trace_is_called_out(steady):
    answer = kvsim.size(steady(count=600, slo={"ttft_p99_ms": 30_000}), resamples=0)
    assert (answer.summary.replicas, answer.summary.sustained_replicas) == (2, 3)
    assert "OVERLOADED" in view_of(answer).headline[0]


def test_shedding_and_thin_percentiles_are_called_out(steady):
    crash = [{"at_s": 5, "crash": {"detect_s": 0.5}}]
    notes = " ".join(size(steady(count=90, changes=crash, slo={"ttft_p90_ms": 300})).notes)
    assert "SHEDS" in notes
    assert "too few requests" in notes


def test_no_fleet_comes_with_its_reason(steady, tmp_path):
    def reason(scenario):
        return size(scenario).reason.kind

    slow = {"kv_tokens": 100_000, "cost": {"step_ms": 20}}
    assert reason(steady(slo={"ttft_p99_ms": 200})) == "prefill"
    assert reason(steady(output=5, engine=slow, slo={"tpot_p99_ms": 10})) == "decode"
    assert reason(steady(engine=slow | {"kv_tokens": 512})) == "never_fit"
    rolled = {"changes": [{"at_s": 2, "rollout": {}}], "fleet": {"startup_s": 1}}
    assert reason(steady(output=50, engine=slow, **rolled)) == "change_aborts"
    pinned = steady(text=lambda row: 0, fleet={"router": "production-stack-prefixaware"})
    pinned["engine"]["flags"] = {"enable_prefix_caching": False}
    assert reason(pinned) == "router"
    assert size(steady(), max_replicas=2).reason.kind == "load"
    done = cli(tmp_path, steady(slo={"ttft_p99_ms": 200}), "size")
    assert (done.exit_code, "No fleet" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({"slo": {}}, [], "slo.ttft_p99_ms"),
        ({}, ["--tp", "1,2"], "engine.model"),
        ({}, ["--tp", "two"], "whole numbers"),
        ({}, ["--headroom", "--cold"], "--cold"),
        ({"engine": {"model": "Llama-3.1-8B"}}, ["--gpu", "H100,H200"], "prices"),
        ({"engine": {"gpu": "H100"}, "prices": {"gpu_hour": {"B200": 5}}}, [], "no price for H100"),
    ],
)
def test_bad_input(tmp_path, more, options, message):
    done = cli(tmp_path, chat(**more), "size", *options)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_cost_is_gpu_hours_at_the_price(steady, tmp_path):
    scenario = steady(fleet={"replicas": 3}, prices={"gpu_hour": {"A100-80GB": 3.6, "H100": 9}})
    scenario["engine"] |= {"gpu": "A100-80GB", "flags": {"tensor_parallel_size": 2}}
    cost = json.loads(cli(tmp_path, scenario, "run", "--json").stdout)["cost"]
    assert cost["per_hour"] == pytest.approx(6 * 3.6)
    assert cost["per_million_requests"] == pytest.approx(6 * 0.001 * 20.15 / 200 * 1e6, rel=1e-4)


def test_set_ups_are_ranked_and_keep_no_figure_of_another():
    engine = {"model": "Qwen/Qwen3-32B", "gpu": "H100", "kv_tokens": 50_000, "cost": COST}
    prices = {"gpu_hour": {"H100": 3, "L4": 0.5}}
    scenario = chat(engine=engine, prices=prices, slo={"ttft_p90_ms": 900})
    choices = {"gpu": ["h100", "L4"], "tp": [1, 2], "engine": ["vllm", "sglang"]}
    answer = kvsim.size(scenario, max_replicas=MOST, resamples=0, **choices)
    rows = answer.summary.candidates
    assert [row.reason.kind for row in rows if "L4" in row.name] == ["cannot_start"] * 4
    assert [row.name for row in rows if row.step_times == "given"] == ["vLLM, 1 x H100, bf16"]
    assert sum("kv_tokens" in (row.engine or {}) for row in rows) == 1
    costs = [row.cost.per_million_requests for row in rows if row.cost]
    assert len(costs) > 2
    assert costs == sorted(costs)
    assert kvsim.run(answer.scenario).summary.cost == answer.summary.cost
    assert len(answer.candidates) == 8
    assert figure_of(answer).axes


def test_counts_at_the_ends_of_the_model_error_are_those_of_scaled_steps():
    scenario = chat(engine={"model": "Llama-3.1-8B", "gpu": "A100-80GB"}, slo={"tpot_p90_ms": 16})
    summary = size(scenario, max_replicas=40, resamples=4)
    assert summary.depends_on_model_error
    assert len(summary.resampled_replicas) == 4
    for end in summary.candidates[0].model_error:
        scaled = scenario | {"engine": scenario["engine"] | {"step_scale": end.step_scale}}
        assert meets(scaled, end.replicas)
        assert end.replicas == 1 or not meets(scaled, end.replicas - 1)


def test_headroom_stops_near_full_load_and_replays(steady):
    scenario = steady(count=400, fleet={"replicas": 5}, slo={"ttft_p99_ms": 1500})
    answer = kvsim.headroom(scenario)
    summary = answer.summary
    assert 1.8 < summary.rate_scale < 2.15  # five replicas are full at twice the traffic
    assert summary.binds == ["prefill"]
    for point in summary.points[-5:]:
        run = kvsim.run(scenario, {"workload.rate_scale": point.rate_scale}).summary
        assert run.slo == point.slo
    assert "prefill" in view_of(answer).headline[0]
    assert len(answer.points) == len(summary.points)
    assert figure_of(answer).axes


@pytest.mark.parametrize(
    ("engine", "slo", "resource"),
    [
        ({"kv_tokens": 10**6, "cost": {"step_ms": 1, "per_decode_token_ms": 1}}, "tpot", "decode"),
        ({"kv_tokens": 8000, "cost": {"step_ms": 10}}, "ttft", "kv_memory"),
    ],
)
def test_what_binds(steady, engine, slo, resource):
    limits = {"tpot": {"tpot_p90_ms": 20}, "ttft": {"ttft_p90_ms": 200}}
    scenario = steady(count=100, output=30, engine=engine, slo=limits[slo])
    assert kvsim.headroom(scenario).summary.binds == [resource]


def test_the_planned_rollout_is_the_fastest_that_passes(steady):
    fleet = {"replicas": 4, "startup_s": 3, "spare_gpus": 1, "router": "least-loaded"}
    slo = {"ttft_p99_ms": 300, "window_s": 2}
    scenario = steady(fleet=fleet, slo=slo, changes=[{"at_s": 2, "rollout": {"max_surge": 0}}])
    answer = kvsim.plan_rollout(scenario)
    fastest = answer.summary.fastest
    # Three replicas must serve throughout, so two start at a time: two waves.
    assert (fastest.plan.max_surge, fastest.plan.max_unavailable, fastest.peak_gpus) == (1, 1, 5)
    assert 6 <= fastest.duration_s < 7
    assert kvsim.run(scenario, answer.summary.overrides).summary.slo == fastest.slo
    for surge, down in product((0, 1), (2, 3)):
        plan = {"max_surge": surge, "max_unavailable": down, "drain_s": 5}
        assert not kvsim.run(scenario, {"changes.0.rollout": plan}).summary.slo_met
    assert "max_surge 1" in view_of(answer).headline[0]
    assert list(answer.evidence) == ["Fastest plan", "As written"]
    tight = kvsim.plan_rollout(scenario, {"fleet.replicas": 3, "fleet.spare_gpus": 0}).summary
    assert (tight.fastest, tight.reason.kind) == (None, "change")
