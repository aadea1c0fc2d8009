"""Estimates, transfers and bundled profiles, against data sheets and hand arithmetic."""

import json

import pytest
from msgspec.structs import astuple, replace

import kvsim
from kvsim.models.catalog import BUNDLED, choose
from kvsim.models.cost import StepCost, attention_pairs
from kvsim.models.gpus import GPUS
from kvsim.models.hardware import hardware_of
from kvsim.models.peaks import arithmetic_bound, bandwidth_bound, lone_token_ms
from kvsim.models.profile import Profile, read_profile
from kvsim.models.roofline import FITTED, TERMS, TYPICAL_FRONT_END, estimate, transfer
from kvsim.models.shapes import bundled_names
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Cost
from kvsim.scenario.units import PS_PER_MS

PROFILES = sorted(BUNDLED.glob("*/*"))
# Llama-3.1-8B by hand: 32 layers of attention (4096 x 10240) and MLP (3 x 4096 x 14336).
LAYER_PARAMS = 32 * (4096 * 10240 + 3 * 4096 * 14336)
HEAD_PARAMS = 128_256 * 4096
PAIR_FLOPS = 32 * 32 * 4 * 128
KV_BYTES = 32 * 8 * 128 * 2 * 2


def engine(model="Llama-3.1-8B", gpu="H100", tp=1, kind="vllm", **flags):
    return engine_from(kind=kind, model=model, gpu=gpu, tp=tp, flags=flags)


def estimated(*args, **flags):
    server = engine(*args, **flags)
    return estimate(server, hardware_of(server)).cost


def transferred(cost, origin, target):
    profile = Profile(1, "a test", origin, cost)
    return transfer(profile, hardware_of(origin), target, hardware_of(target)).cost


def step_ms(cost, *step):
    return StepCost(cost).step_ps(*step) / PS_PER_MS


def assert_within_peaks(cost, hardware):
    bounds = arithmetic_bound(hardware), bandwidth_bound(hardware)
    limit = hardware.shape.context_tokens
    for context in (*(4**power for power in range(12) if 4**power < limit), limit):
        chunk = min(context, 2048)
        steps = (
            (context, 0, context, attention_pairs(context, 0)),
            (chunk, 0, context, attention_pairs(chunk, context - chunk)),
            *((0, batch, batch * context, 0) for batch in (1, 32, 1024)),
        )
        for step in steps:
            least_ms = max(step_ms(bound, *step) for bound in bounds)
            assert step_ms(cost, *step) >= 0.9999 * least_ms, (hardware.gpu.name, step)


def run(tmp_path, prompt_tokens=1000, **server):
    trace = tmp_path / "trace.jsonl"
    row = {"timestamp": 0, "input_length": prompt_tokens, "output_length": 2}
    trace.write_text(json.dumps(row | {"hash_ids": list(range(-(-prompt_tokens // 512)))}))
    workload = {"trace": str(trace), "block_size": 512}
    return kvsim.run({"workload": workload, "engine": {"kind": "vllm", **server}}).summary


def test_peaks_match_hand_arithmetic():
    hardware = hardware_of(engine(tp=2))
    flops, reads = arithmetic_bound(hardware), bandwidth_bound(hardware)
    assert flops.per_token_ms == pytest.approx(2 * LAYER_PARAMS / 2 / 989e9, rel=1e-3)
    assert flops.per_attention_pair_ms == pytest.approx(PAIR_FLOPS / 2 / 989e9)
    assert reads.step_ms == pytest.approx(2 * (LAYER_PARAMS + HEAD_PARAMS) / 2 / 3350e6, rel=1e-3)
    assert reads.per_context_token_ms == pytest.approx(KV_BYTES / 2 / 3350e6)


def test_a_lone_token_reads_only_its_own_experts():
    # Mixtral's makers give 12.9 billion active parameters; its embedding is not read.
    reads = bandwidth_bound(hardware_of(engine("Mixtral-8x7B", tp=2)))
    assert lone_token_ms(reads) == pytest.approx(2 * 12.75e9 / 2 / 3350e6, rel=0.01)


@pytest.mark.parametrize(
    ("model", "gpu", "tflops"),
    [("FP8", "H100", 1979), ("FP8", "A100-80GB", 312), ("W8A8", "A100-80GB", 624)],
)
def test_the_peak_is_that_of_the_weights_type(model, gpu, tflops):
    bound = arithmetic_bound(hardware_of(engine(f"Llama-3.1-8B-{model}", gpu)))
    assert bound.per_token_ms == pytest.approx(2 * LAYER_PARAMS / tflops / 1e9, rel=1e-3)


@pytest.mark.parametrize("model", bundled_names())
def test_estimates_are_positive_and_never_beat_the_peak(model):
    for number, gpu in enumerate(GPUS):
        kind, kv_type = ("vllm", "sglang")[number % 2], ("auto", "auto", "fp8")[number % 3]
        server = engine(model, gpu.name, 2 ** (number // 2 % 4), kind, kv_cache_dtype=kv_type)
        hardware = hardware_of(server)
        cost, shape = estimate(server, hardware).cost, hardware.shape
        assert_within_peaks(cost, hardware)
        absent = set() if shape.experts else {"all_experts_ms"}
        if not shape.full_layers:
            absent |= {"per_context_token_ms", "per_attention_pair_ms"}
        assert {name for name in TERMS if getattr(cost, name) <= 0} == absent


def test_the_priors_have_logarithms():
    assert min(*astuple(TYPICAL_FRONT_END), *astuple(FITTED.constants)) > 0


def test_a_very_long_prompt_takes_a_little_more_than_the_peak_allows(tmp_path):
    tokens = 126_195
    least_ms = (2 * LAYER_PARAMS * tokens + PAIR_FLOPS * tokens**2 / 2) / 989e9
    assert least_ms == pytest.approx(6000, rel=0.01)
    by_default = run(tmp_path, tokens, model="Llama-3.1-8B", gpu="H100").ttft_ms.mean
    by_estimate = step_ms(estimated(), tokens, 0, tokens, attention_pairs(tokens, 0))
    assert least_ms < by_default < 2.2 * least_ms
    assert least_ms < by_estimate < 2.2 * least_ms


def test_windows_and_sparse_attention_spare_long_contexts():
    # Half of gpt-oss's 36 layers keep 8 heads of 64 for the whole context, in 16 bits.
    least_ms = 18 * 8 * 64 * 2 * 2 / 3350e6
    assert least_ms < estimated("gpt-oss-120b").per_context_token_ms < 1.5 * least_ms
    dense, sparse = (estimated(name, "H200", 8) for name in ("DeepSeek-V3", "DeepSeek-V3.2"))
    assert sparse.per_context_token_ms < dense.per_context_token_ms / 4
    assert sparse.per_decode_token_ms > dense.per_decode_token_ms


def test_pcie_slows_only_what_crosses_it():
    sxm, pcie = (estimated("Qwen3-32B", gpu, 4) for gpu in ("A100-40GB", "A100-PCIe-40GB"))
    ring_bytes = 2 * 64 * 5120 * 2 * 2 * 3 / 4
    assert pcie.per_token_ms - sxm.per_token_ms > ring_bytes * (1 / 32e6 - 1 / 300e6)
    assert pcie.step_ms > sxm.step_ms
    assert estimated(gpu="A100-40GB") == estimated(gpu="A100-PCIe-40GB")


@pytest.mark.parametrize(
    ("kind", "flag"), [("vllm", "enforce_eager"), ("sglang", "disable_cuda_graph")]
)
def test_without_graphs_a_tiny_model_waits_for_the_host(kind, flag):
    graphed, eager = (estimated("Qwen3-0.6B", kind=kind, **{flag: on}) for on in (False, True))
    assert 1 < step_ms(graphed, 0, 1, 100, 0) < 4
    assert 8 < step_ms(eager, 0, 1, 100, 0) < 30


def test_a_transfer_to_the_same_set_up_changes_nothing():
    cost = replace(estimated(), step_ms=9, per_token_ms=0.03, hidden_ms=2, small_batch_ms=0)
    assert astuple(transferred(cost, engine(), engine())) == pytest.approx(astuple(cost))


def test_a_transfer_to_an_h200_follows_its_memory_and_keeps_its_arithmetic():
    cost = replace(estimated(), per_context_token_ms=8e-5, per_attention_pair_ms=2e-6, hidden_ms=3)
    moved = transferred(cost, engine(), engine(gpu="H200"))
    assert moved.per_context_token_ms == pytest.approx(8e-5 * 3350 / 4800)
    assert moved.hidden_ms == pytest.approx(3 * 3350 / 4800)
    assert moved.per_attention_pair_ms == pytest.approx(2e-6)
    assert cost.step_ms * 3350 / 4800 < moved.step_ms < cost.step_ms


def test_a_transfer_estimates_the_terms_that_the_profile_lacks():
    target = engine(gpu="L40S", enforce_eager=True)
    moved = transferred(Cost(step_ms=7, per_token_ms=0.03), engine(), target)
    expected = estimate(target, hardware_of(target)).cost
    for name in ("per_context_token_ms", "per_attention_pair_ms", "launch_floor_ms"):
        assert getattr(moved, name) == getattr(expected, name)
    assert (moved.small_batch_ms, moved.graph_tokens) == (0, 0)


@pytest.mark.parametrize("model", ["Llama-3.1-8B", "Qwen3-30B-A3B"])
def test_a_profile_at_the_peak_does_not_pass_another_gpus(model):
    origin = engine(model, tp=8)
    flops, reads = arithmetic_bound(hardware_of(origin)), bandwidth_bound(hardware_of(origin))
    cost = replace(
        reads,
        per_token_ms=flops.per_token_ms,
        per_attention_pair_ms=flops.per_attention_pair_ms,
        hidden_ms=reads.step_ms,
    )
    for gpu in GPUS:
        for target in (engine(model, gpu.name), engine(f"{model}-FP8", gpu.name, 2)):
            assert_within_peaks(transferred(cost, origin, target), hardware_of(target))


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_bundled_profile_is_found_and_never_beats_a_peak(path):
    profile = read_profile(path)
    hardware = hardware_of(profile.engine)
    timing = choose(profile.engine).timing
    assert (timing.basis, timing.cost, timing.error) == ("measured", profile.cost, profile.error)
    assert_within_peaks(profile.cost, hardware)
    for gpu in ("A100-80GB", "GB300"):
        target = replace(profile.engine, gpu=gpu)
        moved = transfer(profile, hardware, target, hardware_of(target))
        assert_within_peaks(moved.cost, hardware_of(target))


@pytest.mark.parametrize(("model", "kind"), [("phi-4", "dense"), ("Qwen3-30B-A3B", "MoE")])
def test_an_estimate_is_labelled_with_its_error(tmp_path, model, kind):
    times = run(tmp_path, model=model, gpu="H200").step_times
    assert (times.basis, times.error.method) == ("estimated", f"each deployment left out, {kind}")
    assert 0.02 < times.error.tpot < 0.3


def test_an_estimate_says_what_its_error_does_not_cover(tmp_path):
    def notes(gpu):
        return " ".join(
            run(tmp_path, model="phi-4", gpu=gpu, flags={"tensor_parallel_size": 2}).notes
        )

    assert "the L40S, all-reduces over PCIe" in notes("L40S")
    assert "may be larger" not in notes("H100")


def test_a_users_profile_on_another_gpu_is_labelled_with_its_error(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(Profile(1, "a test", engine("phi-4"), estimated("phi-4")).to_yaml())
    times = run(tmp_path, profile=str(path), gpu="B200").step_times
    assert times.basis == "transferred"
    assert times.error.method == "profiles scaled to another GPU, dense"


def test_a_bundled_profile_is_credited_in_the_summary(tmp_path):
    summary = run(tmp_path, model="gpt-oss-120b", gpu="H200", flags={"tensor_parallel_size": 4})
    assert summary.step_times.basis == "measured"
    assert summary.step_times.error.method == "each run left out"
    assert any("aisimulate" in note and "InferenceX" in note for note in summary.notes)
