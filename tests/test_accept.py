"""Acceptance tests: the loads, the gates, real replays of the loads, and the examples."""

import csv
import json
import os
import subprocess
from itertools import combinations
from pathlib import Path

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app

EXAMPLES = Path(__file__).parents[1] / "examples"
PROMPT = [{"name": "manual", "tokens": 1024}, {"name": "ask", "tokens": 256, "scope": "request"}]
# One request a second, which never meets another: TTFT is 10 ms + 0.1 ms a computed token.
STEADY = {"requests": 200, "requests_per_s": 1, "arrivals": "constant", "length_cv": 0}
WORKLOAD = {"generate": STEADY | {"prompt": PROMPT, "output_tokens": 5}}
BUDGET = {"warm_ttft_gain": 0.5, "mixed_tail_regression": 0, "cold_timeout_s": 1}
FLEET = {
    "workload": WORKLOAD,
    "engine": {"gpu": "H100", "kv_tokens": 64000, "cost": {"step_ms": 10, "per_token_ms": 0.1}},
    "accept": BUDGET | {"tail_percentile": 95},
}
PROVIDER = {
    "name": "generic",
    "breakpoints": ["manual"],
    "first_token_s": 0.5,
    "rules": {"write": 1.4, "read": 0.2},
    "prices": {"input": 1, "output": 0, "per_tokens": 1000},
}
HOSTED = {"workload": WORKLOAD, "provider": PROVIDER, "accept": FLEET["accept"]}


def whole(answer, load):
    return answer.summary.loads[load].strata[0]


def statuses(answer):
    return [gate.status for gate in answer.summary.gates.values()]  # warm, mixed, cold


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_the_loads_follow_hand_arithmetic(kind):
    answer = kvsim.accept(FLEET, [f"engine.kind={kind}"])
    cold, warm, mixed, recovery = (whole(answer, name) for name in answer.loads)
    assert [each.requests for each in (cold, warm, mixed, recovery)] == [200, 150, 200, 100]
    assert cold.token_opportunity == cold.simulated.on.token_coverage == 0
    assert warm.token_opportunity == warm.simulated.on.token_coverage == 0.8
    assert mixed.simulated.on.request_hit_rate == 199 / 200
    assert recovery.token_opportunity == recovery.simulated.on.token_coverage == 0.8 * 99 / 100
    assert warm.simulated.off.token_coverage == 0
    assert warm.simulated.on.ttft_ms.p50 == pytest.approx(35.6)
    assert warm.simulated.off.ttft_ms.p50 == pytest.approx(138)
    assert statuses(answer) == ["passed"] * 3
    assert answer.summary.quality == "not supplied"
    saving = answer.summary.saving
    assert (saving.off - saving.on) * 3600 == pytest.approx(199 * 0.1024)
    assert len(answer.strata.query("by == 'all'")) == 4


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_the_arms_differ_in_caching_alone_and_mixed_is_the_plain_run(kind):
    scenario = {
        "workload": {"generate": {"duration_s": 60, "requests_per_s": 2, "think_s": 5}},
        "engine": {"kind": kind, "model": "Qwen/Qwen3-8B", "gpu": "H100"},
        "changes": [{"at_s": 20, "prompt": {"version": "v2", "from_token": 500, "share": 0.5}}],
    }
    answer = kvsim.accept(scenario)
    on, off = (each.summary for each in answer.evidence.values())
    assert on == kvsim.run(scenario).summary
    assert (on.setup, on.step_times.basis) == (off.setup, off.step_times.basis)
    cold = whole(answer, "cold").simulated
    assert cold.on.ttft_ms.p50 == pytest.approx(cold.off.ttft_ms.p50)
    # The text that is exported or billed has the change that the fleet met.
    missed = sum(on.miss_tokens[cause] for cause in ("first_sight", "changed_prefix"))
    assert sum(answer.loads["mixed"].reusable) == on.input_tokens - missed
    versions = {
        e.name: e.requests for e in answer.summary.loads["mixed"].strata if e.by == "version"
    }
    assert versions == next(iter(answer.evidence.values())).by("version").requests.to_dict()


def test_a_warm_request_that_is_evicted_still_counts():
    answer = kvsim.accept(FLEET, ["cache.ttl_s=0.1"])
    assert whole(answer, "warm").requests == 150
    assert whole(answer, "warm").simulated.on.token_coverage == 0
    assert statuses(answer) == ["failed", "passed", "passed"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["accept.warm_ttft_gain=0.75"], ["failed", "passed", "passed"]),
        (["accept.cold_timeout_s=0.17"], ["passed", "passed", "failed"]),
        (["accept="], ["not evaluated"] * 3),
        (["accept.tail_percentile=99"], ["passed", "not evaluated", "passed"]),
        (["workload.generate.requests=20"], ["not evaluated"] * 3),
        (["clients.timeout_s=0.15"], ["passed", "passed", "failed"]),
        (["clients.timeout_s=0.01"], ["failed"] * 3),
    ],
)
def test_the_gates_are_independent(settings, expected):
    assert statuses(kvsim.accept(FLEET, settings)) == expected


def test_an_overloaded_arm_gives_no_ratio():
    busy = ["workload.generate.requests_per_s=12", "workload.generate.requests=600"]
    answer = kvsim.accept(FLEET, [*busy, "accept.cold_timeout_s=1000", "slo.ttft_p99_ms=60000"])
    pair = whole(answer, "mixed").simulated
    assert (pair.on.overloaded, pair.off.overloaded, pair.ttft_gain) == (False, True, None)
    assert "OVERLOADED" in answer.summary.gates["warm"].reason
    assert statuses(answer) == ["passed", "passed", "failed"]
    assert (answer.summary.saving.on, answer.summary.saving.off) == (1, 2)


@pytest.mark.parametrize(
    "settings",
    [
        ["accept.recovery.after=expiry", "cache.ttl_s=30"],
        ["accept.recovery={after: memory, for_s: 0.001, at_s: 100.5}"],
    ],
)
def test_recovery_loses_the_prefix_and_regains_it(settings):
    answer = kvsim.accept(FLEET, settings)
    recovered, counted = answer.summary.recovered["simulated"], whole(answer, "recovery")
    assert counted.input_tokens == 1280 * counted.requests
    assert counted.simulated.on.cached_tokens == 1024 * (counted.requests - 1)
    assert recovered.lowest < 0.9 * recovered.before
    assert recovered.after_s == 2 * recovered.window_s


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("accept.recovery.after=expiry", "nothing expires"),
        ("accept.recovery.at_s=999", "the traffic lasts"),
        ("accept.recovery.for_s=9", "'for_s' needs"),
        ("accept.invoice=5", "a fleet saves GPUs"),
        ("clients.loop=closed", "same arrivals"),
    ],
)
def test_what_cannot_be_tested_is_refused(setting, message):
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.accept(FLEET, [setting])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accept") / "my loads"
    kvsim.save_loads(kvsim.accept(FLEET), folder)
    return folder


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_exported_loads_share_no_id_and_keep_their_reuse(exported):
    files = sorted(exported.glob("*.jsonl"))
    ids = [{each for row in rows_of(path) for each in row["hash_ids"]} for path in files]
    assert not any(one & other for one, other in combinations(ids, 2))
    # Four new ids a request, and 16 for each version of the manual.
    assert [len(each) for each in ids] == [200 * 20, 816, 832, 816]  # cold, mixed, recovery, warm


def test_the_script_replays_each_load_with_a_seed_of_its_own(exported, tmp_path):
    (tmp_path / "aiperf").write_text('#!/bin/sh\nprintf "%s|" "$@"; echo\n')
    (tmp_path / "aiperf").chmod(0o755)
    command = ["sh", exported / "replay.sh", "on", "a model", "URL"]
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    printed = subprocess.run(command, env=path, capture_output=True, text=True, check=True).stdout
    calls = [dict(zip(w := line.split("|"), w[1:], strict=False)) for line in printed.splitlines()]
    assert len({call["--random-seed"] for call in calls}) == 4
    assert all(Path(call["--input-file"]).is_file() for call in calls)
    assert calls[1]["--artifact-dir"] == str(exported / "results" / "warm-on")


def replay(exported, folder, name, ttft_ms, cached=0, failing=(), clock=1):
    """A file as AIPerf writes it, with the requests in order of finishing."""
    lines = []
    for n, row in enumerate(rows_of(exported / f"{name.split('-')[0]}.jsonl")):
        tokens = {"usage_prompt_tokens": row["input_length"] + 9, "output_sequence_length": 5}
        tokens["usage_prompt_cache_read_tokens"] = cached * (n > 0)
        times = {"time_to_first_token": ttft_ms, "request_latency": ttft_ms + 40}
        metrics = {key: {"value": value, "unit": "ms"} for key, value in (tokens | times).items()}
        start_ns = 1.7e18 + 1e6 * (clock * row["timestamp"] + n % 7) + 1e12 * len(name)
        line = {"metadata": {"request_start_ns": int(start_ns)}}
        lines.append(line | ({"error": {"code": 500}} if n in failing else {"metrics": metrics}))
    (folder / name).mkdir()
    (folder / name / "profile_export.jsonl").write_text("\n".join(map(json.dumps, lines[::-1])))


def test_measured_results_decide(exported, tmp_path):
    replay(exported, tmp_path, "warm-on", 120, cached=1024, failing=(3, 7))
    replay(exported, tmp_path, "warm-off", 150)
    replay(exported, tmp_path, "mixed-on", 120, cached=1024)
    answer = kvsim.accept(FLEET, measured=tmp_path)
    gates, warm = answer.summary.gates, whole(answer, "warm").measured
    assert statuses(answer) == ["failed", "not evaluated", "passed"]
    assert [gate.basis for gate in gates.values()] == ["measured", "measured", "simulated"]
    assert gates["warm"].simulated.status == "passed"
    assert (warm.ttft_gain, warm.on.token_coverage) == pytest.approx((0.2, 0.8))
    assert warm.on.failed == 0  # both failures were in the priming


def test_failures_at_the_start_do_not_shift_the_matching(tmp_path):
    uneven = ["workload.generate.arrivals=poisson"]
    kvsim.save_loads(kvsim.accept(FLEET, uneven), tmp_path)
    replay(tmp_path, tmp_path, "warm-on", 120, cached=1024, failing=(0, 1, 3, 150))
    assert whole(kvsim.accept(FLEET, uneven, measured=tmp_path), "warm").measured.on.failed == 1


def test_a_fast_median_does_not_hide_failures(exported, tmp_path):
    replay(exported, tmp_path, "warm-on", 10, cached=1024, failing=range(100, 110))
    replay(exported, tmp_path, "warm-off", 150)
    gate = kvsim.accept(FLEET, measured=tmp_path).summary.gates["warm"]
    assert (gate.status, gate.reason[:24]) == ("failed", "10 of 150 requests fail,")
    assert (
        statuses(kvsim.accept(FLEET, ["accept.failed_share=0.1"], measured=tmp_path))[0] == "passed"
    )


def test_a_measured_tail_can_regress_and_a_missing_row_has_failed(tmp_path):
    for name, slow_s, count in (
        ("Mixed_On", 0.3, 200),
        ("mixed-off", 0.2, 200),
        ("cold-on", 0.2, 199),
    ):
        with (tmp_path / f"{name}.csv").open("w") as file:
            rows = [(n, 1280, 5, slow_s if n % 10 else 0.1, 0.5) for n in range(count)]
            csv.writer(file).writerows(
                [("index", "input_tokens", "output_tokens", "ttft_s", "e2e_s"), *rows]
            )
    answer = kvsim.accept(FLEET, measured=tmp_path)
    assert statuses(answer) == ["passed", "failed", "failed"]
    assert whole(answer, "mixed").measured.on.token_coverage is None


@pytest.mark.parametrize(
    ("name", "flaw", "message"),
    [
        ("cold-on", {"cached": 1024}, "had warmed the cache"),
        ("warm-off", {"cached": 1024}, "caching was on"),
        ("warm-on", {"clock": 0.5}, "fixed schedule"),
        ("warm-maybe", {}, "has no result"),
    ],
)
def test_a_flawed_replay_is_refused(exported, tmp_path, name, flaw, message):
    replay(exported, tmp_path, name, 100, **flaw)
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.accept(FLEET, measured=tmp_path)


def test_a_hosted_api_needs_measurements_for_its_gates(tmp_path):
    answer = kvsim.accept(HOSTED)
    assert statuses(answer) == ["not evaluated"] * 3
    assert whole(answer, "warm").simulated.on.ttft_ms is None
    # 1,280 tokens at one unit a thousand; a read costs 0.2 and a write 1.4.
    costs = {name: whole(answer, name).simulated for name in answer.loads}
    assert costs["warm"].off.cost == pytest.approx(150 * 1.28)
    assert costs["warm"].on.cost == pytest.approx(150 * (1.024 * 0.2 + 0.256))
    assert costs["cold"].on.cost == pytest.approx(200 * (1.024 * 1.4 + 0.256))
    assert costs["recovery"].on.cached_tokens == 99 * 1024
    expired = kvsim.accept(HOSTED, ["accept.recovery.after=expiry"])
    assert whole(expired, "recovery").simulated.on.cached_tokens == 99 * 1024
    assert len(kvsim.save_loads(answer, tmp_path)) == 9
    replay(tmp_path, tmp_path, "warm-on", 60, cached=1024)
    replay(tmp_path, tmp_path, "warm-off", 150)
    measured = kvsim.accept(HOSTED, measured=tmp_path)
    assert statuses(measured) == ["passed", "not evaluated", "not evaluated"]
    kvsim.save_report(measured, tmp_path / "page.html")
    assert "Invoice: not supplied" in (tmp_path / "page.html").read_text()


def test_failed_answer_quality_fails_the_command(tmp_path):
    quality = {"accept": BUDGET | {"quality": {"passed": False, "evidence": "eval 7"}}}
    (path := tmp_path / "s.yaml").write_text(json.dumps(FLEET | quality))
    done = CliRunner().invoke(app, ["accept", str(path), "--json"], catch_exceptions=False)
    assert (done.exit_code, json.loads(done.stdout)["quality"]["evidence"]) == (1, "eval 7")


def warm_figures(answer):
    """In percent, as docs/acceptance.md has them."""
    pair = whole(answer, "warm").simulated
    shares = pair.on.request_hit_rate, pair.on.token_coverage, pair.ttft_gain, pair.e2e_gain
    return [round(100 * each, 1) for each in shares]


def test_every_request_hits_while_few_tokens_do():
    answer = kvsim.accept(EXAMPLES / "accept-few-tokens.yaml")
    on = whole(answer, "warm").simulated.on
    assert (on.request_hit_rate, on.token_coverage) == (1, 64 / 8064)
    assert warm_figures(answer) == [100, 0.8, 0.9, 0.4]
    assert statuses(answer)[0] == "failed"


def test_long_outputs_gain_in_ttft_and_hardly_in_e2e():
    answer = kvsim.accept(EXAMPLES / "accept-long-output.yaml")
    assert warm_figures(answer) == [100, 97.6, 90.9, 4.6]


def test_the_complete_example():
    answer = kvsim.accept(EXAMPLES / "accept.yaml")
    assert statuses(answer) == ["passed"] * 3
    for load in answer.summary.loads.values():
        for by in ("task", "version", "tenant"):
            assert sum(e.requests for e in load.strata if e.by == by) == load.strata[0].requests
    assert warm_figures(answer) == [100, 77.7, 82.4, 48.9]
    assert (answer.summary.saving.on, answer.summary.saving.off) == (1, 4)
