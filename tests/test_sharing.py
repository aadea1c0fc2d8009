"""Fitted sharing, against the full traffic from which a log was made."""

import json
from random import Random

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.reports.views import data_of, view_of
from kvsim.sim.simulation import simulate
from kvsim.studies.sharing.search import find_fits
from kvsim.traces.fitted.links import with_fit

KV_TOKENS = 64_000
ENGINE = {"kv_tokens": KV_TOKENS, "cost": {"step_ms": 2}, "flags": {"block_size": 16}}


def write(path, rows):
    path.write_text("\n".join(["timestamp,input_tokens,output_tokens,cached_tokens", *rows]))
    return {"trace": str(path), "time_unit": "s", "arrivals": "exact"}


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    """The full scenario, that of its log, and the fit."""
    folder, random, rows = tmp_path_factory.mktemp("sharing"), Random(1), []
    for session in range(130):
        time_s, tokens = random.uniform(0, 500), random.randrange(500, 5000)
        for _ in range(random.randrange(1, 6)):
            output = random.randrange(2, 12)
            rows.append(f"{time_s:.3f},{tokens},{output},s{session}")
            time_s += 2 + random.expovariate(1 / 40)
            tokens += output + random.randrange(20, 60)
    (folder / "full.csv").write_text("\n".join(["timestamp,input,output,session_id", *rows]))
    full = {"workload": {"trace": str(folder / "full.csv"), "time_unit": "s"}, "engine": ENGINE}
    served = kvsim.run(full).attempts
    rows = [
        f"{a.arrival_ps / 1e12:.3f},{a.request.input_tokens},{a.output_tokens},{a.cached_tokens}"
        for a in served
    ]
    log = {"workload": write(folder / "log.csv", rows), "engine": ENGINE}
    kvsim.save_sharing(kvsim.fit_sharing(log), folder / "fit.yaml")
    return full, log, {"workload.sharing": str(folder / "fit.yaml")}


@pytest.mark.parametrize("scale", [0.5, 2])
def test_the_range_covers_the_full_traffic_at_another_capacity(chat, scale):
    full, log, fitted = chat
    capacity = {"engine.kv_tokens": int(scale * KV_TOKENS)}
    truth = kvsim.run(full, capacity).summary.token_hit_rate
    today = kvsim.run(full).summary.token_hit_rate
    fits = data_of(kvsim.run(log, fitted | capacity))["fits"]
    rates = [each.token_hit_rate for each in fits.values()]
    assert min(rates) <= truth <= max(rates)
    assert abs(rates[0] - truth) < abs(today - truth) / 3


def test_counters_alone_leave_a_prefix_and_conversations_open(chat):
    full, log, _ = chat
    scenario, trace = kvsim.read_traffic(log)
    tokens = sum(each.input_tokens for each in trace.requests)
    trace.recorded_hits = [(0, 10**15, tokens, tokens * 3 // 10)]
    found = find_fits(scenario, trace)
    assert all(abs(each.token_hit_rate - 0.3) <= 0.02 for each in found.matches.values())
    larger = kvsim.load_scenario(full, {"engine.kv_tokens": 20 * KV_TOKENS})
    rates = [
        simulate(larger, trace=with_fit(trace, found.fitted, name, 0)).summary.token_hit_rate
        for name in found.fitted.fits
    ]
    assert min(rates) < 0.33 < 0.5 < max(rates)


def test_a_verdict_that_differs_between_fits_is_said_to_depend(chat):
    _, log, fitted = chat
    what_if = fitted | {"engine.kv_tokens": 4 * KV_TOKENS, "engine.cost.per_token_ms": 0.05}
    times = [each.ttft_ms.p50 for each in data_of(kvsim.run(log, what_if))["fits"].values()]
    what_if["slo.ttft_p50_ms"] = (min(times) + max(times)) / 2
    assert kvsim.decision(kvsim.run(log, what_if)).startswith("DEPENDS ON THE SHARING")
    chosen = kvsim.run(log, what_if | {"workload.sharing.use": "low"})
    assert "fits" not in data_of(chosen)
    assert chosen.summary.slo_met is False


def test_every_study_answers_for_each_fit(chat, tmp_path):
    _, log, fitted = chat
    vary = {"engine.kv_tokens": [KV_TOKENS, 2 * KV_TOKENS]}
    for answer in (
        kvsim.curve(log, fitted, capacity_tokens=[2 * KV_TOKENS]),
        kvsim.sweep(log, vary, fitted, workers=1, output=tmp_path / "sweep.csv"),
        kvsim.size(log, fitted | {"slo.ttft_p99_ms": 1000}, resamples=0),
        kvsim.compare(log, fitted, vary=vary, resamples=10),
    ):
        fits = data_of(answer)["fits"]
        assert list(fits) == ["central", "low", "high"]
        assert fits["low"] != fits["high"]
        assert view_of(answer).headline[1].startswith("Over the 3 fits")


def test_a_record_that_the_fleet_cannot_have_made_is_refused(chat):
    with pytest.raises(kvsim.InputError, match="no sharing matches the record"):
        kvsim.fit_sharing(chat[1], {"engine.kv_tokens": KV_TOKENS // 8})


def test_bad_input_names_its_cause(chat):
    full, log, fitted = chat
    with pytest.raises(kvsim.InputError, match="records no hits"):
        kvsim.fit_sharing(full)
    with pytest.raises(kvsim.InputError, match="needs a trace that has them"):
        kvsim.run(full, fitted)
    with pytest.raises(kvsim.InputError, match="names one of the fits"):
        kvsim.run(log, fitted | {"workload.sharing.use": "best"})
    with pytest.raises(kvsim.InputError, match="version"):
        kvsim.run(log, fitted | {"workload.sharing.fitted.version": 2})


def test_the_command_writes_the_file_that_its_scenario_names(chat, tmp_path):
    scenario = chat[1] | {"workload": chat[1]["workload"] | {"sharing": "fit.yaml"}}
    (path := tmp_path / "today.yaml").write_text(json.dumps(scenario))
    fit = CliRunner().invoke(app, ["trace", "fit", str(path), "-o", str(tmp_path / "fit.yaml")])
    assert (fit.exit_code, "3 fits match" in fit.output) == (0, True)
    run = json.loads(CliRunner().invoke(app, ["run", str(path), "--json"]).stdout)
    truth = kvsim.run(chat[0]).summary.token_hit_rate
    assert [each["token_hit_rate"] for each in run["fits"].values()] == pytest.approx(
        [truth] * 3, abs=0.02
    )
