import json
from collections import Counter
from math import inf, nan
from random import Random
from statistics import mean, variance

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.models.profile import Errors
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.types import StepTimes
from kvsim.studies.uncertainty import Interval, interval, step_error, step_scales
from kvsim.traces.resampling import Resampler
from kvsim.traces.reuse import Reuse

CHAT = {"duration_s": 60, "requests_per_s": 3, "turns": 3, "system_tokens": 500}


def write(path, times_s, steps=20):
    rows = [f"{each:.6f},10,{steps}" for each in times_s]
    path.write_text("\n".join(["arrival_s,input_tokens,output_tokens", *rows]))
    return {"trace": str(path), "arrivals": "exact", "sharing": "none"}


def poisson(random, rate_per_s, count, now_s=0):
    return [now_s := now_s + random.expovariate(rate_per_s) for _ in range(count)]


def resampled_times_s(tmp_path, times_s):
    trace = kvsim.read_traffic({"workload": write(tmp_path / "t.csv", times_s)})[1]
    resampler = Resampler(trace)
    draws = (resampler.draw(Random(seed)) for seed in range(10))
    return [
        [(trace.origin_ps + each.arrival_ps) / PS_PER_S for each in draw.requests] for draw in draws
    ]


def test_intervals_cover_the_mean_wait_of_an_md1_queue(tmp_path):
    flags = {"max_num_seqs": 1, "async_scheduling": False}
    engine = {"kv_tokens": 10_000, "flags": flags, "cost": {"step_ms": 5}}
    truth_ms = 50 + 5  # Pollaczek-Khinchine for 100 ms of service at half load, and one step
    values, found = [], []
    for seed in range(30):
        workload = write(tmp_path / "t.csv", poisson(Random(seed), 5, 300))
        answer = kvsim.intervals({"workload": workload, "engine": engine, "seed": seed})
        wait = next(each for each in answer.summary.metrics if each.name == "ttft_mean_ms")
        values.append(wait.value)
        found.append(wait.interval)
    assert sum(each.holds(truth_ms) for each in found) >= 25  # missed 0.3% of the time at 95%
    # Nor are they much wider than the runs really vary: 3.9 deviations, and Student's margin.
    assert mean(each.high - each.low for each in found) < 7 * variance(values) ** 0.5


@pytest.mark.parametrize("resamples", [4, 12, 40])
def test_the_interval_has_its_level_on_normal_figures(resamples):
    random = Random(1)
    found = [
        interval(random.gauss(), [random.gauss(5) for _ in range(resamples)]) for _ in range(3000)
    ]
    assert 0.93 < mean(each.holds(0) for each in found) < 0.97


def test_failed_and_missing_figures_leave_ends_open():
    assert interval(5, [4, 6, inf, 5], ratio=True) == Interval(4, None)
    assert interval(5, [nan, nan, 3, nan]) == Interval(None, None)


def test_resampling_adds_no_burstiness(tmp_path):
    def dispersion(times_s):
        counts = [
            sum(start <= each < start + 50 for each in times_s) for start in range(0, 1900, 50)
        ]
        return variance(counts) / mean(counts)

    draws = resampled_times_s(tmp_path, poisson(Random(0), 1, 2000))
    assert mean(map(dispersion, draws)) == pytest.approx(1, abs=0.25)


def test_resampling_keeps_a_burst_and_an_even_pace(tmp_path):
    random = Random(0)
    before = poisson(random, 1, 900)
    burst = poisson(random, 50, 200, before[-1])
    start_s, end_s = before[-1], burst[-1]
    draws = resampled_times_s(tmp_path, [*before, *burst, *poisson(random, 1, 900, burst[-1])])
    # Its edges blur; at the trace's mean rate, these 4 s would get 4 of the 200.
    assert 140 < mean(sum(start_s <= each <= end_s for each in draw) for draw in draws) < 260
    assert resampled_times_s(tmp_path, range(100))[0] == list(range(100))


def test_copies_do_not_hit_each_others_conversations():
    chat = CHAT | {"duration_s": 600, "think_s": 3, "system_tokens": 0}
    trace = kvsim.read_traffic({"workload": {"generate": chat}})[1]

    def ideal(trace):
        return sum(Reuse(trace, True).hits) / sum(each.input_tokens for each in trace.requests)

    resampler = Resampler(trace)
    rates = [ideal(resampler.draw(Random(seed))) for seed in range(8)]
    assert len(set(rates)) == 8
    assert mean(rates) == pytest.approx(ideal(trace), abs=0.02)


def test_the_error_in_step_times_follows_their_evidence():
    close, loose = Errors("", 9, e2e=0.01, ttft=0.5), Errors("", 9, e2e=0.02, tpot=0.06)
    assert step_scales(StepTimes("given", None, None)) == ()
    assert step_scales(StepTimes("measured", close, 0)) == (1 / 1.05, 1.05)
    assert step_error(StepTimes("estimated", loose, None)) == pytest.approx(0.18)
    assert step_error(StepTimes("measured", close, 0.5)) == pytest.approx(0.175)
    assert step_error(StepTimes("measured", None, 0)) == 0.3


def test_an_slo_that_rests_on_step_times_says_so():
    engine = {"model": "meta-llama/Llama-3.1-8B", "gpu": "H100"}
    scenario = {"workload": {"generate": CHAT}, "engine": engine}
    tpot_ms = kvsim.run(scenario).summary.tpot_ms.p50
    slo = {"ttft_p99_ms": 1e6, "tpot_p50_ms": 1.02 * tpot_ms}
    answer = kvsim.intervals(scenario | {"slo": slo}, resamples=4)
    sure, close = answer.summary.slo
    assert (sure.depends_on, sure.estimate.too_few_samples) == ([], True)
    assert close.met
    assert "step times" in close.depends_on
    slow = kvsim.run(scenario, {"engine.step_scale": 1 + answer.summary.step_error})
    assert answer.metrics.loc["tpot_p50_ms", "model_error_high"] == slow.summary.tpot_ms.p50


def test_the_command_adds_to_a_plain_run(tmp_path):
    path = tmp_path / "s.yaml"
    engine = {"kv_tokens": 50_000, "cost": {"step_ms": 5}}
    scenario = {"workload": {"generate": CHAT}, "engine": engine, "slo": {"e2e_p50_ms": 1}}
    path.write_text(json.dumps(scenario))

    def run(*more):
        return CliRunner().invoke(app, ["run", str(path), *more])

    plain, more = (json.loads(run("--json", *each).stdout) for each in ([], ["--intervals"]))
    assert all(each["model_error"] is None for each in more.pop("intervals")["metrics"])
    assert more == plain
    shown = run("--resamples", "4")
    assert shown.exit_code == 1
    assert "95% interval" in shown.stdout
    assert run("--resamples", "1").exit_code == run("--intervals", "--impact").exit_code == 2


def test_a_resample_keeps_the_size_of_bursts_at_one_instant(tmp_path):
    for times_s in resampled_times_s(tmp_path, [3 * (n // 10) for n in range(400)]):
        assert set(Counter(times_s[1:]).values()) == {10}
