"""GPUs, model shapes and KV capacity, against published figures and hand arithmetic."""

import gzip
import json
import sys
from types import SimpleNamespace

import msgspec
import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.models.gpus import GPUS, find_gpu, known_gpu
from kvsim.models.shapes import bundled_model, bundled_names, find_model

GIB = 2**30
SMOL = {  # HuggingFaceTB/SmolLM2-135M, of 134,515,008 parameters
    "model_type": "llama",
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
    "rope_scaling": None,
}
SMOL_PARAMS = 134_515_008 - 576  # the last norm is not counted


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """The files that a stand-in for the hub holds, by model name."""
    files = {}
    module = SimpleNamespace(hf_hub_download=lambda name, _: files[name])
    monkeypatch.setitem(sys.modules, "huggingface_hub", module)
    return files


@pytest.fixture
def config(tmp_path):
    def write(**changes):
        (tmp_path / "config.json").write_text(json.dumps(SMOL | changes))
        return tmp_path / "config.json"

    return write


def memory(model="Llama-3.1-8B", gpu="H100", **more):
    return kvsim.memory(model=model, gpu=gpu, **more)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("h100_sxm", "H100"),
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("H100 PCIe", "H100-PCIe"),
        ("NVIDIA A100-SXM4-40GB", "A100-40GB"),
        ("NVIDIA A100 80GB PCIe", "A100-PCIe-80GB"),
        ("NVIDIA GeForce RTX 4090", "RTX-4090"),
        ("AMD Instinct MI300X", "MI300X"),
        ("B200 192GB", "B200"),
        *((gpu.name.lower(), gpu.name) for gpu in GPUS),
    ],
)
def test_gpu_spellings(typed, name):
    assert find_gpu(typed).name == name


def test_other_gpus_are_not_guessed():
    assert [known_gpu(name) for name in ("cpu", "H20 141GB", "H200 PCIe", "")] == [None] * 4
    with pytest.raises(kvsim.InputError, match="A100-40GB or A100-80GB"):
        find_gpu("A100")


def test_peaks_are_dense():
    """132 multiprocessors, 4,096 16-bit operations a clock, at 1.83 GHz."""
    assert find_gpu("H100").peak_tflops("bf16") == pytest.approx(132 * 4096 * 1.83e-3, rel=0.01)
    assert find_gpu("A100-80GB").peak_tflops("fp8") == 312


@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("Llama-2-7B", 6.738),
        ("Llama-2-70B", 68.98),
        ("CodeLlama-34B", 33.74),
        ("Llama-3.1-8B", 8.030),
        ("Llama-3.1-70B", 70.55),
        ("Llama-3.1-405B", 405.9),
        ("Llama-3.2-3B", 3.213),
        ("Llama-4-Scout-17B-16E", 109),
        ("Qwen2.5-7B", 7.61),
        ("Qwen2.5-72B", 72.7),
        ("Qwen3-4B", 4.02),
        ("Qwen3-32B", 32.8),
        ("Qwen3-30B-A3B", 30.5),
        ("Qwen3-235B-A22B", 235),
        ("Qwen3.5-397B-A17B", 397),
        ("Mistral-7B-v0.3", 7.25),
        ("Mixtral-8x7B", 46.7),
        ("gemma-2-9b", 9.24),
        ("gemma-3-27b", 27.4),
        ("DeepSeek-V3", 671),
        ("Kimi-K2", 1026),
        ("GLM-5", 744),
        ("MiniMax-M2.5", 229),
        ("gpt-oss-20b", 20.91),
        ("gpt-oss-120b", 116.83),
    ],
)
def test_published_parameter_totals(name, billions):
    assert find_model(name).total_params / 1e9 == pytest.approx(billions, rel=0.005)


@pytest.mark.parametrize(
    ("name", "billions"), [("Qwen3-235B-A22B", 22), ("DeepSeek-V3", 37), ("Mixtral-8x7B", 12.9)]
)
def test_published_active_parameters(name, billions):
    shape = find_model(name)
    active = shape.total_params - shape.expert_params + shape.active_expert_params
    assert active / 1e9 == pytest.approx(billions, rel=0.02)


def test_each_bundled_name_finds_its_own_entry():
    assert [find_model(name).name for name in bundled_names()] == bundled_names()


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("meta-llama/Meta-Llama-3.1-70B-Instruct", "Llama-3.1-70B"),
        ("/srv/models/llama3.1-70b-instruct/", "Llama-3.1-70B"),
        ("/hub/models--meta-llama--Llama-3.1-70B/snapshots/abc123", "Llama-3.1-70B"),
        ("codellama/CodeLlama-34b-Instruct-hf", "CodeLlama-34B"),
        ("Mistral-7B-Instruct-v0.1", "Mistral-7B-v0.1"),
        ("Qwen3-235B-A22B-Instruct-2507-FP8", "Qwen3-235B-A22B-2507-FP8"),
        *((name, None) for name in ("Llama-3.1-9B", "Llama-27B", "Qwen3-32B-GGUF", "Qwen3", "")),
    ],
)
def test_model_spellings(typed, name):
    assert getattr(bundled_model(typed), "name", None) == name


def test_weight_types():
    oss, awq = find_model("gpt-oss-120b"), find_model("Llama-3.1-8B-Instruct-AWQ-INT4")
    assert (oss.non_expert_bytes_per_param, oss.expert_bytes_per_param) == (2, 4.25 / 8)
    assert oss.weight_bytes() / GIB == pytest.approx(60.8, rel=0.01)  # its model card
    assert awq.weight_bytes() == pytest.approx(5.73e9, rel=0.01)  # the checkpoint's files
    assert "taken to be int4" in awq.notes[0]


@pytest.mark.parametrize("left_out", ["re:.*self_attn.*", "model.layers.*.self_attn", "self_attn"])
def test_layers_left_out_of_quantization(config, left_out):
    shape = find_model(config(quantization_config={"quant_method": "fp8", "ignore": [left_out]}))
    assert 2 * SMOL_PARAMS - shape.weight_bytes() == 30 * 3 * 576 * 1536


def test_dense_layers_among_expert_layers(config):
    experts = {"n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
    shape = find_model(config(**experts, mlp_layer_types=["dense"] * 2 + ["sparse"] * 28))
    assert shape.expert_params == 28 * 8 * 3 * 576 * 64 == 4 * shape.active_expert_params


def test_kv_bytes():
    llama, deepseek = find_model("Llama-3.1-70B"), find_model("DeepSeek-R1")
    one_head = 80 * 2 * 128 * 2
    sizes = [llama.kv_bytes_per_token(tp) / one_head for tp in (1, 4, 8, 16)]
    assert sizes == [8, 2, 1, 1]
    assert llama.kv_bytes_per_token(8, "fp8_e4m3") == one_head / 2
    assert deepseek.kv_bytes_per_token(1) == deepseek.kv_bytes_per_token(8) == 61 * 576 * 2
    assert find_model("DeepSeek-V3.2").kv_bytes_per_token(8, "fp8") == 61 * (656 + 132)
    nvfp4 = find_model("MiniMax-M2.5-NVFP4")  # its checkpoint asks for FP8 KV
    assert nvfp4.kv_bytes_per_token(1) == 62 * 8 * 256 == nvfp4.kv_bytes_per_token(1, "bf16") / 2


def test_attention():
    oss, qwen = find_model("gpt-oss-120b"), find_model("Qwen3.5-27B")
    assert (oss.full_layers, oss.sliding_layers, oss.window_tokens) == (18, 18, 128)
    assert (qwen.full_layers, qwen.linear_layers) == (16, 48)
    assert find_model("Llama-3.1-70B").layer_flops_per_pair() == 4 * 8192
    assert find_model("DeepSeek-V3").layer_flops_per_pair(decode=True) == 2 * 128 * (576 + 512)


def test_a_file_a_folder_and_the_hub(config, hub):
    path = hub["someone/model"] = config()
    totals = {find_model(name).total_params for name in (path, path.parent, "someone/model")}
    assert totals == {SMOL_PARAMS}
    with pytest.raises(kvsim.InputError, match=r"hub gave no config\.json"):
        find_model("someone/other")


def test_nvidias_separate_quantization_file(config):
    path = config()
    quantization = {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}
    path.with_name("hf_quant_config.json").write_text(json.dumps({"quantization": quantization}))
    assert (find_model(path).non_expert_type, find_model(path).fp8_kv) == ("fp8", True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "nemotron_h"}, "'nemotron_h' is not modelled"),
        ({"hidden_size": None}, "missing key 'hidden_size'"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_hidden_layers": 10**9}, "<= 1000"),
        ({"num_local_experts": 8}, "num_experts_per_tok"),
        ({"layer_types": ["mamba"] * 30}, "'mamba' are not modelled"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
    ],
)
def test_bad_configs(config, changes, cause):
    with pytest.raises(kvsim.InputError, match=rf"config\.json: .*{cause}"):
        find_model(config(**changes))


def test_broken_json_has_a_line(tmp_path):
    (tmp_path / "config.json").write_text('{\n"a": 1,\n"b" 2}')
    with pytest.raises(kvsim.InputError, match=r"config\.json:3: not valid JSON"):
        find_model(tmp_path)


def test_sglang_by_hand():
    # An H100 has 78.6 GiB free before loading; 8.03 billion weights; 128 KiB a token.
    tokens = (78.6 * 0.8 * GIB - 8.03e9 * 2) / 2**17
    answer = memory(engine="sglang", memory_fraction=0.8)
    assert answer.kv_tokens == pytest.approx(tokens, rel=0.005)


@pytest.mark.parametrize(
    ("model", "gpu", "reserve_mib"),
    [
        ("Llama-3.1-8B", "H100", 512 + 128 + 1.5 * 8192 + 2 * 256 + 8 * 58),
        ("Llama-3.1-8B", "L40S", 512 + 128 + 1.5 * 4096 + 2 * 128 + 8 * 50),
    ],
)
def test_sglangs_default_fraction(model, gpu, reserve_mib):
    fraction = round(1 - reserve_mib / find_gpu(gpu).memory_mib, 3)
    assert memory(model, gpu, engine="sglang").memory_fraction == fraction


def test_vllm_by_hand():
    # An H100 has 79.19 GiB for CUDA; 0.10's sampler peaks at 5.6 GiB for Qwen's vocabulary.
    tokens = ((79.19 * 0.9 - 5.6) * GIB - 8.19e9 * 2) / (36 * 8 * 256 * 2)
    assert memory("Qwen3-8B", version="0.10").kv_tokens == pytest.approx(tokens, rel=0.01)


def test_vllms_default_fraction_follows_its_version():
    fractions = [memory(version=each).memory_fraction for each in ("0.11.0", "v0.24", None)]
    assert fractions == [0.9, 0.92, 1]
    assert memory(enable_extensible_kv_cache=False).memory_fraction == 0.92
    assert memory().gib.unclaimed > 1  # the margin, even at a fraction of 1


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_types_and_parallelism(engine):
    plain = memory(engine=engine, tp=2)
    total, *parts = msgspec.structs.astuple(plain.gib)
    assert sum(parts) == pytest.approx(total)
    fp8_kv = memory(engine=engine, tp=2, kv_cache_dtype="fp8")
    assert fp8_kv.kv_tokens == pytest.approx(2 * plain.kv_tokens, abs=64)
    saved_gib = memory(engine=engine, tp=2, quantization="fp8").gib.kv - plain.gib.kv
    assert saved_gib == pytest.approx((8.03e9 - 2 * 128_256 * 4096) / 2 / GIB, rel=0.01)
    piped = memory(engine=engine, pipeline_parallel_size=2)
    assert piped.kv_bytes_per_token == 2**16
    assert piped.gib.weights == pytest.approx(8.03e9 / GIB, rel=0.001)


def test_flags_that_give_the_size():
    blocks = memory(num_gpu_blocks_override=1000, block_size=16)
    assert (blocks.kv_tokens, blocks.usable_tokens, blocks.source) == (16_000, 15_984, "flags")
    assert memory(command="vllm serve --kv-cache-memory-bytes 8G").kv_tokens == 2**33 // 2**17
    assert memory(engine="sglang", max_total_tokens=5000).kv_tokens == 5000
    assert memory(engine="sglang", max_total_tokens=10**9).source == "derived"


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"model": "gpt-oss-20b"}, "Not a plain capacity"),
        ({"model": "Qwen3.5-27B", "engine": "sglang"}, "Not a plain capacity"),
        ({"gpu": "L4"}, "will not start"),
        ({"command": "vllm serve --enable-lora"}, "--enable-lora"),
    ],
)
def test_labels(options, note):
    assert note in " ".join(memory(**options).notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "Llama-3.1-70B"}, "weights take 131.4 GiB"),
        ({"engine": "sglang", "memory_fraction": 0.1}, "leaves no KV"),
        ({"tp": 3}, "32 query heads"),
        ({"kv_cache_memory_bytes": 100 * GIB}, "no room"),
        ({"quantization": "gguf"}, "not modelled"),
        ({"quantization": "modelopt"}, "needs a quantized checkpoint"),
        ({"version": "latest"}, "engine.version"),
        ({"gpu": None}, "a GPU"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(kvsim.InputError, match=cause):
        memory(**options)


START = "INFO [core.py:77] Initializing a V1 LLM engine (v0.11.0) with config: model='m'\n"
SIZE = "INFO [kv_cache_utils.py:1087] GPU KV cache size: {:,} tokens\n"


def test_the_last_start_in_a_log_wins(tmp_path):
    log = tmp_path / "vllm.log.gz"
    text = START + SIZE.format(1600) + START + SIZE.format(48_000)
    log.write_bytes(gzip.compress(text.encode()))
    answer = memory(log=log)
    assert (answer.kv_tokens, answer.source) == (48_000, "log")
    assert f"{memory().kv_tokens:,}" in answer.notes[0]
    with pytest.raises(kvsim.InputError, match="a log of vllm, not sglang"):
        memory(log=log, engine="sglang")


def test_a_failed_last_start_is_not_covered_by_an_earlier_one(tmp_path):
    (tmp_path / "log").write_text(START + SIZE.format(1600) + START)
    with pytest.raises(kvsim.InputError, match="log:3: the last start"):
        memory(log=tmp_path / "log")


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["memory", *map(str, arguments)])

    options = ("--engine", "sglang", "--model", "Qwen3-32B", "--gpu", "h200", "--tp", 2)
    tokens = memory("Qwen3-32B", "H200", engine="sglang", tp=2).kv_tokens
    assert json.loads(run(*options, "--json").stdout)["kv_tokens"] == tokens
    assert run(*options).stdout.startswith(f"{tokens:,} tokens")
    (tmp_path / "log").write_text("[TP0] max_total_num_tokens=1234, chunked_prefill_size=8192\n")
    assert run("--log", tmp_path / "log").stdout.startswith("1,234 tokens")
    assert run(*options, "--log", tmp_path / "missing").exit_code == 2
