"""Calibration: profiles recovered from their own runs, warm caches, and a real server."""

import json
import shlex
import shutil
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import kvsim
from kvsim.calibration.replay import Bench
from kvsim.calibration.runs import Figures, Lengths, Load, Run, Spread
from kvsim.cli.main import app
from kvsim.models.deployment import settings_of
from kvsim.models.profile import FrontEndCost, read_profile
from kvsim.models.timing import Timing
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Cost

EXAMPLE = Path(__file__).parents[1] / "examples/cpu-server"
SERVER = {"model": "Llama-3.1-8B", "gpu": "H100"}
OPTIONS = ["--engine", "vllm", "--model", "Llama-3.1-8B", "--gpu", "H100"]
# Far from what the data sheet suggests, so that the prior cannot pass for a fit.
TRUTH = Timing(
    Cost(
        step_ms=13,
        per_token_ms=0.045,
        per_decode_token_ms=0.09,
        small_batch_ms=1,
        hidden_ms=3,
        per_context_token_ms=0.00008,
        per_attention_pair_ms=0.0000014,
    ),
    FrontEndCost(serial_ms=0.5, delay_ms=20, per_token_ms=0.003, jitter=0.3),
)
LOADS = [(128, 1), (4096, 1), (16_000, 2), (128, 16), (128, 64), (1024, 32), (4096, 16)]
OTHER_LOADS = [(512, 8), (2048, 48), (8000, 4), (256, 100)]


def benchmark(folder, loads, kind="vllm", cache="cold", timing=TRUTH, noise=0.02, detail=True):
    """Write what `vllm bench serve` would for a server whose timing is known."""
    random, paths = Random(str(loads)), []
    none = Spread()
    runs = [
        Run(
            "",
            "",
            "",
            Load(users),
            Lengths(n),
            Lengths(64),
            Figures(4 * users + 8, 0, 0, *[none] * 3),
        )
        for n, users in loads
    ]
    bench = Bench(runs, settings_of(engine_from(kind=kind, **SERVER), None, []), cache)
    for (tokens, users), (attempts, figures) in zip(
        loads, bench.replay(timing, range(len(runs)), seed=99), strict=True
    ):
        slow = random.gauss(1, noise)
        result = {
            "model_id": "served-name",
            "request_rate": "inf",
            "max_concurrency": users,
            "completed": len(attempts),
            "duration": slow * figures.duration_s,
            "total_input_tokens": tokens * len(attempts),
            "total_output_tokens": 64 * len(attempts),
        }
        for key, spread in (("ttft", figures.ttft_ms), ("tpot", figures.tpot_ms)):
            for name, value in (("mean", spread.mean), ("median", spread.p50), ("p99", spread.p99)):
                result[f"{name}_{key}_ms"] = value * slow * random.gauss(1, noise)
        if detail:
            seconds = slow / 1e12
            result |= {
                "input_lens": [tokens] * len(attempts),
                "output_lens": [64] * len(attempts),
                "start_times": [each.arrival_ps * seconds for each in attempts],
                "ttfts": [
                    (each.first_token_ps - each.arrival_ps) * seconds * random.gauss(1, noise)
                    for each in attempts
                ],
                "itls": [[(each.finished_ps - each.first_token_ps) * seconds] for each in attempts],
            }
        paths.append(path := folder / f"in{tokens}-c{users}.json")
        path.write_text(json.dumps(result))
    return paths


def invoke(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


@pytest.mark.parametrize(
    ("kind", "gpu", "detail"),
    [
        ("vllm", "H100", True),
        ("vllm", "H100", False),
        ("sglang", "H100", True),
        ("vllm", "NPU-9", True),
    ],
)
def test_a_profile_is_recovered_from_its_own_noisy_runs(tmp_path, kind, gpu, detail):
    files = benchmark(tmp_path, LOADS, kind, detail=detail)
    fit = kvsim.calibrate(files, engine=kind, model=SERVER["model"], gpu=gpu, cache="cold")
    cost = fit.profile.cost
    assert cost.step_ms == pytest.approx(TRUTH.cost.step_ms, rel=0.05)
    assert cost.per_token_ms == pytest.approx(TRUTH.cost.per_token_ms, rel=0.1)
    assert cost.per_context_token_ms == pytest.approx(TRUTH.cost.per_context_token_ms, rel=0.25)
    unseen = benchmark(tmp_path, OTHER_LOADS, kind, noise=0)
    error = kvsim.validate(fit.profile, unseen, cache="cold").median_error
    assert max(error.throughput, error.e2e, error.tpot) < 0.03
    assert error.ttft < 0.07


def test_single_steps_are_enough_for_the_step_cost(tmp_path):
    random, cost = Random(0), TRUTH.step_cost()
    lines = ["prefill_tokens,decode_reqs,context_tokens,attn_pairs,step_ms"]
    for _ in range(300):
        tokens, decoders = random.choice([0, 0, 300, 2000, 8000]), random.randint(1, 200)
        step = (
            tokens,
            decoders,
            tokens + random.randint(200, 400_000),
            tokens * random.randint(9, 9000),
        )
        lines.append(",".join(map(str, [*step, cost.step_ps(*step) / 1e9 * random.gauss(1, 0.02)])))
    (tmp_path / "steps.csv").write_text("\n".join(lines))
    fit = kvsim.calibrate(tmp_path / "steps.csv", engine="vllm", **SERVER)
    for name in ("per_token_ms", "per_context_token_ms", "per_attention_pair_ms"):
        assert getattr(fit.profile.cost, name) == pytest.approx(getattr(TRUTH.cost, name), rel=0.05)
    assert "front_end.delay_ms" in fit.open_terms
    assert any("typical server" in note for note in fit.notes)


def test_a_warm_cache_must_be_stated_and_then_gives_the_true_prefill_rate(tmp_path):
    files = benchmark(tmp_path, [(1024, 16), (2048, 16), (3072, 16), (4096, 16)], cache="warm")
    done = invoke("calibrate", *files, *OPTIONS)
    assert done.exit_code == 2
    assert "--cache cold" in done.stderr
    fit = kvsim.calibrate(files, engine="vllm", cache="warm", holdout=files[2], **SERVER)
    assert fit.profile.cost.per_token_ms == pytest.approx(TRUTH.cost.per_token_ms, rel=0.1)
    assert [run.name for run in fit.held_out] == ["in3072-c16"]
    assert fit.held_out[0].predicted.token_hit_rate == pytest.approx(2 / 3, abs=0.01)


def test_runs_that_beat_the_gpu_are_refused(tmp_path):
    too_fast = TRUTH._replace(cost=replace(TRUTH.cost, per_token_ms=0.006))
    files = benchmark(tmp_path, LOADS, timing=too_fast)
    with pytest.raises(kvsim.InputError, match="warm cache"):
        kvsim.calibrate(files, engine="vllm", cache="cold", **SERVER)


def test_reported_hits_need_no_statement(tmp_path):
    # 20 ms, and 0.05 ms for each token that was not cached.
    rows = [(n, 6000, hit, 20 + 0.05 * (6000 - hit)) for n, hit in enumerate([0, 2048, 5120] * 12)]
    lines = [f"{5 * n},{tokens},{hit},2,{ms},{ms + 10}" for n, tokens, hit, ms in rows]
    header = "sent_s,input_tokens,cached_tokens,output_tokens,ttft_ms,e2e_ms"
    (tmp_path / "r.csv").write_text("\n".join([header, *lines]))
    (run,) = kvsim.calibrate(tmp_path / "r.csv", engine="vllm", **SERVER).runs
    assert run.predicted.token_hit_rate == run.measured.token_hit_rate
    assert abs(run.errors["ttft"]) < 0.05


def test_short_prompts_alone_call_for_a_long_one(tmp_path):
    files = benchmark(tmp_path, [(128, 1), (128, 16), (128, 64), (256, 128)])
    fit = kvsim.calibrate(files, engine="vllm", cache="cold", **SERVER)
    assert "per_attention_pair_ms" in fit.open_terms
    words = shlex.split(fit.next_run)
    assert int(words[words.index("--random-input-len") + 1]) >= 8192


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_without_files_it_prints_benchmarks_that_share_no_prompts(kind):
    done = invoke("calibrate", "--engine", kind, "--model", "my model; rm -r x")
    commands = [shlex.split(line) for line in done.stdout.splitlines() if not line.startswith("#")]
    seeds = {words[words.index("--seed") + 1] for words in commands}
    assert len(seeds) == len(commands) > 5
    assert all("my model; rm -r x" in words for words in commands)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    files = benchmark(folder, LOADS)
    outputs = ["-o", folder / "p.yaml", "--report", folder / "r.html"]
    done = invoke("calibrate", *files, *OPTIONS, "--cache", "cold", *outputs)
    assert done.exit_code == 0
    assert "each run left out" in (folder / "r.html").read_text()
    return folder


def test_a_saved_profile_says_where_it_holds(calibrated):
    profile = read_profile(calibrated / "p.yaml")
    assert (profile.format, profile.engine.version) == (1, "0.36")
    assert (profile.range.step_tokens, profile.range.decoders, profile.error.runs) == (8192, 64, 7)

    def summary(user_tokens):
        chat = {"duration_s": 60, "requests_per_s": 0.5, "turns": 1, "length_cv": 0}
        workload = {"generate": chat | {"user_tokens": user_tokens}}
        return kvsim.run(
            {"workload": workload, "engine": {"profile": calibrated / "p.yaml"}}
        ).summary

    assert summary(100).step_times.extrapolated_share == 0
    assert summary(100_000).step_times.extrapolated_share > 0.7
    parts = (summary(100).front_end_ms, summary(100).queue_ms, summary(100).prefill_ms)
    assert parts[0].mean == pytest.approx(24, rel=0.35)
    assert sum(part.mean for part in parts) == pytest.approx(summary(100).ttft_ms.mean)


def test_validate_prints_predicted_and_measured(calibrated, tmp_path):
    files = benchmark(tmp_path, OTHER_LOADS[:2])
    arguments = ["validate", calibrated / "p.yaml", *files, "--cache", "cold"]
    runs = json.loads(invoke(*arguments, "--json").stdout)["runs"]
    assert [run["name"] for run in runs] == ["in512-c8", "in2048-c48"]
    for run in runs:
        means = [run[side]["e2e_ms"]["mean"] for side in ("predicted", "measured")]
        assert run["errors"]["e2e"] == pytest.approx(means[0] / means[1] - 1)
    assert "in2048-c48" in invoke(*arguments, "--plot", tmp_path / "v.svg").stdout
    assert "<svg" in (tmp_path / "v.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "m", "--gpu", "H100"], "--engine"),
        (["--engine", "vllm", "--model", "m"], "--gpu"),
        ([*OPTIONS, "--cache", "hot"], "cold or warm"),
        ([*OPTIONS, "--cache", "warm"], "--warmup"),
        ([*OPTIONS, "--cache", "cold", "-o", "p.txt"], "ends in .yaml"),
        ([*OPTIONS, "--cache", "cold", "--command", "vllm serve m --max-model-len 99"], "cannot"),
        ([*OPTIONS, "--cache", "cold", "--command", "vllm serve Qwen/Qwen3-32B"], "names Qwen"),
    ],
)
def test_a_bad_calibration_exits_2(calibrated, arguments, message):
    done = invoke("calibrate", calibrated / "in128-c1.json", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr


def test_the_real_server_of_the_example_is_predicted_from_its_benchmarks(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    script = Path("README.md").read_text().split("```sh\n")[1].split("```")[0].replace("\\\n", "")
    _, light, heavy, rollout = (
        json.loads(invoke(*shlex.split(line)[1:], "--json").stdout) for line in script.splitlines()
    )
    for test in (light, heavy):
        (run,) = test["runs"]
        hit_rates = [run[side]["token_hit_rate"] for side in ("predicted", "measured")]
        assert hit_rates[0] == pytest.approx(hit_rates[1], abs=0.005)
        assert test["same_cached_share"] >= 0.95
    for metric in ("ttft", "e2e"):
        assert abs(light["runs"][0]["errors"][metric]) < 0.15
        measured = heavy["runs"][0]["measured"][f"{metric}_ms"]["mean"]
        assert (
            heavy["faster"][f"{metric}_ms"]["mean"]
            < measured
            < heavy["slower"][f"{metric}_ms"]["mean"]
        )

    sets = ["--set", "fleet.router=recorded", "--phase-at", "40", "--phase-at", "80.16", "--json"]
    recorded = invoke("validate", "rollout.yaml", "rollout-light/measured.csv", *sets)
    for test in (rollout, json.loads(recorded.stdout)):
        phases = [each["run"] for each in test["phases"]]
        assert [each["measured"]["requests"] for each in phases] == [191, 181, 249]
        for run in phases:
            hit_rates = [run[side]["token_hit_rate"] for side in ("predicted", "measured")]
            assert hit_rates[0] == pytest.approx(hit_rates[1], abs=0.01)
            assert abs(run["errors"]["ttft"]) < 0.2

    sets = ["--set", "workload.reuse_outputs=false", "--json"]
    by_trace = invoke(
        "validate", "profile.yaml", "light/measured.csv", "--trace", "light/trace.jsonl.xz", *sets
    )
    assert json.loads(by_trace.stdout)["runs"] == light["runs"]
    assert (
        "is it a replay of this one"
        in invoke("validate", "scenario.yaml", "heavy/measured.csv").stderr
    )
