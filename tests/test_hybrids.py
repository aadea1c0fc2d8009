"""Sliding-window and linear-attention hybrids. vLLM's recorded cases are in conformance/."""

import os

import pytest
from random_cases import random_fleet, write_rows
from random_hybrids import random_hybrid, tiny_model

import kvsim
from kvsim import InputError
from kvsim.models.deployment import resolve
from kvsim.scenario.loading import engine_from
from kvsim.sim.simulation import Simulation

SEEDS = range(int(os.environ.get("KVSIM_TEST_SEEDS", "30")))
KINDS = pytest.mark.parametrize("kind", ["vllm", "sglang"])
LAYERS = pytest.mark.parametrize("layer", ["sliding", "linear"])


@pytest.fixture
def serve(tmp_path):
    """Runs (prompt, answer) pairs of token lists, one at a time, on a model of two layers."""

    def run(turns, layer="sliding", kind="vllm", flags=(), engine=(), **sections):
        rows = [
            {"timestamp": 10_000 * n, "input_length": len(prompt), "output_length": len(answer)}
            | {"hash_ids": prompt, "output_hash_ids": answer}
            for n, (prompt, answer) in enumerate(turns)
        ]
        model = tiny_model(tmp_path, [layer, "full"], 128 if layer == "sliding" else 0)
        block = {"block_size": 16 if layer == "sliding" else 64} if kind == "vllm" else {}
        trace = write_rows(tmp_path / "trace.jsonl", rows)
        workload = {"trace": trace, "block_size": 1, "arrivals": "exact", "reuse_outputs": False}
        engine = {
            "kind": kind,
            "model": str(tmp_path / model),
            "kv_tokens": 50_000,
            "flags": block | dict(flags),
            "cost": {"step_ms": 10},
        } | dict(engine)
        return kvsim.run({"workload": workload, "engine": engine, **sections})

    return run


def text(number, tokens):
    return list(range(number * 10_000, number * 10_000 + tokens))


def hits(result):
    return [each.cached_tokens for each in result.in_trace_order()]


def siblings():
    """Four requests share 640 tokens, add 200 and generate 200. A fifth continues the fourth."""
    turns = [(text(0, 640) + text(n, 200), text(10 + n, 200)) for n in (1, 2, 3, 4)]
    return [*turns, (turns[3][0] + turns[3][1] + text(5, 200), text(15, 200))]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 0, 640, 640, 832]),
        ({"flags": {"prefix_cache_retention_interval": "None"}}, [0, 640, 640, 640, 1024]),
        ({"flags": {"prefix_cache_retention_interval": 512}}, [0, 512, 640, 640, 1024]),
        ({"flags": {"disable_hybrid_kv_cache_manager": True}}, [0, 640, 640, 640, 1024]),
        ({"engine": {"version": "0.28"}}, [0, 640, 640, 640, 1024]),
        # The last multiple of 64 in the shared text; then of 256, or of 64 in vLLM, in the answer.
        ({"layer": "linear"}, [0, 0, 640, 640, 1024]),
        ({"layer": "linear", "kind": "sglang"}, [0, 0, 640, 640, 1024]),
        ({"kind": "sglang"}, [0, 0, 640, 640, 1040]),
        ({"kind": "sglang", "flags": {"disable_hybrid_swa_memory": True}}, [0, *[640] * 3, 1040]),
    ],
    ids=str,
)
def test_a_shared_prefix_hits_from_its_third_use(serve, settings, expected):
    assert hits(serve(siblings(), **settings)) == expected


@KINDS
@LAYERS
def test_the_second_use_misses_for_want_of_a_window_or_state(serve, kind, layer):
    summary = serve(siblings()[:3], layer, kind).summary
    missed = {cause: tokens for cause, tokens in summary.miss_tokens.items() if tokens}
    assert missed == {"first_sight": 640 + 3 * 200, "no_window_or_state": 640}
    assert any("is a hybrid" in note for note in summary.notes)


@pytest.mark.parametrize(
    ("version", "sessions", "hit_rate"), [("0.28", 4, 1), ("0.28", 6, 0), ("0.29", 20, 1)]
)
def test_the_logged_pool_does_not_say_how_many_sessions_fit(scenario, version, sessions, hit_rate):
    """Gemma has 7 groups. Kept whole, a session of 20,000 tokens takes 8,750 of 44,941 blocks."""
    rows = [
        (1000 * n, range(n % sessions * 1250, (n % sessions + 1) * 1250), 1)
        for n in range(2 * sessions)
    ]
    case = scenario(rows, kv_tokens=400_000, flags={"async_scheduling": True})
    case["engine"] |= {"model": "gemma-3-27b", "version": version}
    again = hits(kvsim.run(case))[sessions:]
    assert sum(again) / (20_000 * sessions) == pytest.approx(hit_rate, abs=0.01)


@pytest.mark.parametrize(
    ("model", "tp", "block_size"), [("Qwen3.5-27B", 1, 784), ("Qwen3.5-397B-A17B", 8, 528)]
)
def test_a_block_is_raised_to_hold_a_state(model, tp, block_size):
    """27B: (48 x 128 x 128 x 4 + 10,240 x 3 x 2) bytes of state, at 4,096 a token, is 783."""
    engine = engine_from(kind="vllm", model=model, gpu="B200", tp=tp, version="0.19")
    assert resolve(engine).settings.block_size == block_size


@pytest.mark.parametrize("model", ["gpt-oss-20b", "gemma-3-27b", "Qwen3.5-27B"])
@pytest.mark.parametrize("version", ["0.19", "0.36"])
def test_kv_tokens_are_the_figure_that_vllm_logs(model, version):
    setup = {"model": model, "gpu": "H200", "version": version}
    memory = kvsim.memory(engine="vllm", **setup)
    for stated in (None, memory.kv_tokens):
        settings = resolve(engine_from(kind="vllm", kv_tokens=stated, **setup)).settings
        assert settings.kv_tokens == memory.kv_tokens
        assert settings.groups.pool_blocks(settings.kv_tokens) == memory.pool_blocks


def test_sglang_runs_a_request_for_every_five_states(scenario):
    rows = [(0, [n], 10) for n in range(6)]
    flags = {"max_mamba_cache_size": 14, "disable_overlap_schedule": False}
    case = scenario(rows, "sglang", 64_000, flags)
    case["engine"]["model"] = "Qwen3.5-27B"
    attempts = kvsim.run(case).attempts
    assert sum(each.scheduled_ps == 0 for each in attempts) == 2


@pytest.mark.parametrize(
    ("layer", "few"),
    [("sliding", {"swa_full_tokens_ratio": 0.02}), ("linear", {"max_mamba_cache_size": 8})],
)
def test_sglangs_second_pool_can_be_the_one_that_overflows(serve, layer, few):
    turns = [(text(n % 12, 513), text(20 + n, 2)) for n in range(24)]
    assert hits(serve(turns, layer, "sglang"))[12:] == [512] * 12
    assert hits(serve(turns, layer, "sglang", few))[12:] == [0] * 12


@KINDS
@LAYERS
def test_expiry_and_flushes_take_windows_and_states(serve, kind, layer):
    turns = [(text(0, 513), text(n, 2)) for n in (1, 2, 3)]
    assert hits(serve(turns, layer, kind, cache={"ttl_s": 15})) == [0, 512, 512]
    assert hits(serve(turns, layer, kind, cache={"ttl_s": 5})) == [0, 0, 0]
    assert hits(serve(turns, layer, kind, changes=[{"at_s": 15, "flush": {}}])) == [0, 512, 0]


@KINDS
@LAYERS
def test_forced_hits_have_their_windows_and_states(serve, kind, layer):
    case, forced = serve(siblings(), layer, kind).scenario, [0, 64, 320, 128, 704]
    attempts, _ = Simulation(case).records_of(case, "Forcing", forced)
    assert [each.cached_tokens for each in attempts] == forced


def test_a_model_whose_layers_are_unknown_is_named(scenario):
    case = scenario([(0, [1], 1)])
    case["engine"]["model"] = "google/gemma-4-31B-it"
    assert any("taken to be full attention" in note for note in kvsim.run(case).summary.notes)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"flags": {"prefix_cache_retention_interval": 100}}, "multiple of the block size"),
        ({"layer": "linear", "flags": {"prefix_cache_retention_interval": 64}}, "must be None"),
        ({"layer": "linear", "flags": {"disable_hybrid_kv_cache_manager": True}}, "cannot be"),
        ({"flags": {"max_model_len": 60_000}}, "would not start"),
        ({"kind": "sglang", "flags": {"swa_full_tokens_ratio": 0.001}}, "one request needs"),
        ({"cache": {"tiers": [{"name": "cpu", "tokens": 9999, "gb_per_s": 9}]}}, "is a hybrid"),
    ],
    ids=str,
)
def test_what_is_impossible_or_not_modelled_is_refused(serve, settings, key):
    with pytest.raises(InputError, match=key):
        serve(siblings()[:1], **settings)


@LAYERS
@pytest.mark.parametrize("seed", SEEDS)
def test_a_hybrid_fleet_keeps_the_invariants_with_and_without_leaps(seed, layer, tmp_path):
    case = random_fleet(seed, tmp_path)
    hybrid = random_hybrid(seed, tmp_path, case["engine"]["kind"], layer)
    case["engine"] = hybrid["engine"] | {"model": str(tmp_path / "config.json")}
    case["workload"]["trace"] = str(tmp_path / "trace.jsonl")
    case["workload"]["max_tokens"] = None if seed % 3 else "exact"
    result, stepped = kvsim.run(case), kvsim.run(case, leaps=False)
    summary = result.summary
    assert summary == stepped.summary
    assert min(summary.miss_tokens.values()) >= 0
    assert summary.cached_tokens + sum(summary.miss_tokens.values()) == summary.input_tokens
    for pod in result.pods:
        cache = pod.replica.caches[0]
        cache.check()
        assert cache.held_tokens() == 0
        if case["engine"]["kind"] == "sglang":
            assert cache.room() == cache.units
