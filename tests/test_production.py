import csv
import re
from copy import copy
from math import inf
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace
from scrapes import Process, Served, processes_of, scrape, write_reply
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.reports.page import opening

CPU_SERVER = Path(__file__).parents[1] / "examples" / "cpu-server"
PRIOR = {"step_ms": 8, "per_token_ms": 0.04, "per_decode_token_ms": 0.1}
TRUTH = {"step_ms": 6, "per_token_ms": 0.07, "per_decode_token_ms": 0.075}
ROLLOUT = {"at_s": 615, "rollout": {"max_surge": 0, "max_unavailable": 1, "startup_s": 90}}


def fleet(cost, workload, kind="vllm"):
    engine = {"kind": kind, "model": "meta-llama/Llama-3.1-8B", "gpu": "H100", "cost": cost}
    return {
        "workload": workload,
        "engine": engine | {"kv_tokens": 200_000},
        "fleet": {"replicas": 2, "drain_s": 60},
    }


def command(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments])


def truth(kind="vllm", seed=0, **rollout):
    generate = {"kind": "chat", "duration_s": 1200, "requests_per_s": 0.7}
    changes = [ROLLOUT | {"rollout": ROLLOUT["rollout"] | rollout}]
    return kvsim.run(
        fleet(TRUTH, {"generate": generate}, kind) | {"changes": changes, "seed": seed}
    )


@pytest.fixture(scope="module")
def real():
    return truth()


@pytest.fixture(scope="module")
def metrics(real, tmp_path_factory):
    series = scrape("vllm", processes_of(real), 1200, 30)
    return write_reply(tmp_path_factory.mktemp("production") / "metrics.json", series)


@pytest.fixture(scope="module")
def tested(metrics):
    return kvsim.backtest_production(fleet(PRIOR, {"trace": metrics}), metrics)


def test_known_step_times_are_recovered_from_metrics_and_the_range_holds_the_truth(tested):
    prefill, decode = tested.summary.factors.values()
    assert prefill.identified
    assert prefill.low < 1.75 < prefill.high
    assert prefill.value == pytest.approx(1.75, rel=0.1)
    assert decode.value == pytest.approx(0.75, rel=0.05)
    fitted, predicted, rollout = tested.summary.periods
    assert (fitted.end_s, rollout.name) == (600, "rollout at 615 s")
    assert predicted.predicted.e2e_s.mean == pytest.approx(predicted.measured.e2e_s.mean, rel=0.1)
    # Counters leave the sharing open, so it is the range of its fits that must hold the truth.
    low, high = predicted.ranges["token_hit_rate"]
    assert low < predicted.measured.token_hit_rate < high < low + 0.15
    low, high = predicted.ranges["ttft_s"]
    assert low < predicted.measured.ttft_s.mean < high < 2 * low


@pytest.mark.xfail(strict=True, reason="from counters alone, the central fit's hit rate is too low")
def test_metrics_alone_reproduce_the_next_period(tested):
    assert "reproduces the next 600 s" in kvsim.decision(tested)


def test_a_prediction_that_equals_the_record_is_no_miss(tested):
    exact = copy(tested)
    periods = [replace(each, predicted=each.measured) for each in tested.summary.periods]
    exact.summary = replace(tested.summary, periods=tuple(periods))
    assert "reproduces the next 600 s, with its rollout" in kvsim.decision(exact)


def test_the_predicted_period_is_not_fitted_and_a_miss_is_called_one(tmp_path):
    slower = truth(engine={"step_scale": 2})
    path = write_reply(tmp_path / "m.json", scrape("vllm", processes_of(slower), 1200, 30))
    workload = {"trace": path, "sharing": {"prefix_share": 0.5}}
    test = kvsim.backtest_production(fleet(PRIOR, workload), path)
    assert test.summary.factors["decode"].value == pytest.approx(0.75, rel=0.05)
    assert re.search("MISSES .*E2E", kvsim.decision(test))


def test_a_page_whose_profile_was_back_tested_opens_with_it(tested, metrics, tmp_path):
    kvsim.save_profile(tested, tmp_path / "p.yaml")
    workload = {"generate": {"duration_s": 20, "requests_per_s": 1}}
    result = kvsim.run({"workload": workload, "engine": {"profile": tmp_path / "p.yaml"}})
    assert tested.profile.cost.step_ms == pytest.approx(6, rel=0.05)
    assert opening(result).lines[0] == kvsim.decision(tested)
    assert opening(tested.evidence["as predicted"]) is None
    kvsim.save_report(result, tmp_path / "page.html")
    assert re.findall("<h2>(.*?)<", (tmp_path / "page.html").read_text())[0] == "Back-test"


def test_calibrate_writes_a_profile_from_metrics_and_validate_keeps_its_steps(metrics, tmp_path):
    today, profile = tmp_path / "today.yaml", tmp_path / "p.yaml"
    workload = {"trace": str(metrics), "sharing": {"prefix_share": 0.8}}
    today.write_text(yaml.safe_dump(fleet(TRUTH, workload)))
    done = command("calibrate", metrics, "--scenario", today, "--fit-until", 300, "-o", profile)
    assert "Fitted on the first 300 s" in done.stdout
    assert yaml.safe_load(profile.read_text())["cost"]["step_ms"] == pytest.approx(6, rel=0.1)
    done = command("validate", profile, metrics, "--set", "workload.sharing=none", "--json")
    assert yaml.safe_load(done.stdout)["factors"] == {}
    assert "not for production" in command("validate", profile, metrics, "--cache", "cold").output


def test_a_gateway_log_is_back_tested_on_its_own_latencies(real, tmp_path):
    rows = real.requests
    log = rows[["arrival_s", "input_tokens", "output_tokens"]].assign(
        ttft_ms=1000 * (rows.first_token_s - rows.arrival_s),
        latency_s=rows.finished_s - rows.arrival_s,
    )
    log.to_csv(tmp_path / "log.csv", index=False, float_format="%.6f")
    early = rows.query("120 <= arrival_s < 600")
    rate = float(early.cached_tokens.sum() / early.input_tokens.sum())
    workload = {"trace": "log.csv", "sharing": {"prefix_share": rate}}
    today = fleet(PRIOR, workload) | {"changes": [ROLLOUT]}
    (tmp_path / "today.yaml").write_text(yaml.safe_dump(today))
    done = command("validate", tmp_path / "today.yaml", tmp_path / "log.csv", "--json")
    found = yaml.safe_load(done.stdout)
    assert found["factors"]["decode"]["value"] == pytest.approx(0.75, rel=0.05)
    assert found["factors"]["prefill"]["low"] < 1.75 < found["factors"]["prefill"]["high"]

    log.drop(columns="ttft_ms").to_csv(tmp_path / "log.csv", index=False, float_format="%.6f")
    factors = kvsim.backtest_production(
        tmp_path / "today.yaml", tmp_path / "log.csv"
    ).summary.factors
    assert not factors["prefill"].identified


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ({"engine.kind": "sglang"}, {}, "metrics are vllm's"),
        ({"workload.rate_scale": 2}, {}, "as recorded"),
        ({}, {"fit_until_s": 5000}, "within the data's 1,200 s"),
        ({}, {"fit_until_s": 1190}, "requests to predict"),
    ],
)
def test_a_back_test_that_would_mean_nothing_is_refused(metrics, overrides, options, message):
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.backtest_production(fleet(PRIOR, {"trace": metrics}), metrics, overrides, **options)


def measured_rollout(name, path, step_s=5):
    """Two real servers' results, as their metrics. A restarted one keeps its pod's name."""
    with (CPU_SERVER / name / "events.csv").open() as file:
        events = {(e["replica"], e["event"]): float(e["time_s"]) for e in csv.DictReader(file)}
    with (CPU_SERVER / name / "measured.csv").open() as file:
        rows = list(csv.DictReader(file))
    processes = []
    for pod in "01":
        served = [
            Served(*(float(row[key]) for key in list(row)[2:8]))
            for row in rows
            if row["replica"] == pod
        ]
        for start_s, end_s in (0, events[pod, "flushed"]), (events[pod, "added"], inf):
            own = [each for each in served if start_s <= each.sent_s < end_s]
            processes.append(Process(pod, start_s, end_s, own))
    span_s = int(max(float(row["finished_s"]) for row in rows)) + step_s
    return write_reply(path, scrape("vllm", processes, span_s, step_s))


def test_a_real_rollout_is_found_and_its_quiet_period_gives_the_benchmarks_step_times(tmp_path):
    """The cost is what the benchmarks beside these runs give, and the fit starts from twice it."""
    benchmarked = {"step_ms": 5.484, "per_token_ms": 0.1995, "per_decode_token_ms": 0.338}
    benchmarked |= {"small_batch_ms": 2.211, "hidden_ms": 1.75, "per_context_token_ms": 0.0008681}
    benchmarked |= {"per_attention_pair_ms": 9.85e-05}
    path = measured_rollout("rollout-light", tmp_path / "m.json")
    flags = {"block_size": 32, "max_num_seqs": 16, "max_num_batched_tokens": 512}
    cost = {name: 2 * each for name, each in benchmarked.items()}
    scenario = {
        "workload": {"trace": path, "ignore_eos": True, "sharing": {"prefix_share": 0.82}},
        "engine": {"kind": "vllm", "kv_tokens": 20480, "flags": flags, "cost": cost},
        "fleet": {"drain_s": 600},
    }
    test = kvsim.backtest_production(scenario, path)
    (change,) = test.scenario.changes
    assert change.at_s == pytest.approx(40, abs=5)
    assert change.rollout.startup_s == pytest.approx(20, abs=5)
    assert (change.rollout.max_surge, change.rollout.max_unavailable) == (0, 1)
    for factor in test.summary.factors.values():
        assert factor.low < 0.5 < factor.high < 1
