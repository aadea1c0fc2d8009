"""Launch lines, as people paste them."""

import msgspec
import pytest
import yaml

import kvsim
from kvsim.scenario.launch import parse_command
from kvsim.scenario.loading import engine_from

MODEL = "meta-llama/Llama-3.1-70B"
SECRET = "sk-Secret123"
WORKLOAD = {"generate": {"duration_s": 20}}


def engine(command, overrides=(), **keys):
    scenario = {"workload": WORKLOAD, "engine": {"command": command, **keys}}
    return kvsim.load_scenario(scenario, overrides).engine


@pytest.mark.parametrize(
    "line",
    [
        f"vllm serve {MODEL} -tp 4 --max-num-seqs 64",
        f"vllm serve {MODEL} --tensor_parallel_size=4 --max_num_seqs=64 &",
        f"vllm serve --trust-remote-code {MODEL} -tp=4 --max-num-seqs '64'",
        f"vllm serve -tp 4 --max-num-seqs 64 '{MODEL}' --port $PORT",
        f"vllm serve {MODEL} \\\n  -tp 4 \\ \r\n  --max-num-seqs 64\n",
        f"vllm serve {MODEL} \\ -tp 4 \\ --max-num-seqs 64",  # folded by YAML
        f"# it's ours\nvllm serve {MODEL} -tp 4 `# four` --max-num-seqs 64  # --block-size 8",
        f"vllm serve {MODEL} --api-key a#b -tp 4 --hf-token <token> --max-num-seqs 64",
        f"$ CUDA_VISIBLE_DEVICES=0,1 nohup /opt/bin/vllm serve {MODEL} -tp 4 --max-num-seqs 64"
        " > log 2>&1 < /dev/null &",
        f"cd /srv && vllm serve {MODEL} -tp 4 --max-num-seqs 64 2>&1 | tee -a log",
        f"vllm serve {MODEL} --served-model-name a b --tensor-parallel 4 \u2014max-num-seqs 64",
        f"python3 -u -m vllm.entrypoints.openai.api_server --model {MODEL} -tp 4 --max-num-seqs 64",
        f"docker run -p 80:8000 vllm/vllm-openai --model {MODEL} -tp 4 --max-num-seqs 64",
        f"docker run --entrypoint bash mine -c 'vllm serve {MODEL} -tp 4 --max-num-seqs 64'",
        f"vllm serve {MODEL} -tp 2 -tp 4 -dp 1 --max-num-seqs 64 --max-model-len auto",
    ],
)
def test_spellings_of_one_line(line):
    flags = {"tensor_parallel_size": 4, "max_num_seqs": 64}
    assert parse_command(line) == ("vllm", None, MODEL, flags, ())


@pytest.mark.parametrize(
    "start", ["python -m sglang.launch_server --model-path", "sglang serve --model", "sglang serve"]
)
def test_sglang(start):
    found = engine(
        f"{start} {MODEL} --tp 8 --ep 4 --mem-fraction 0.85 --chunked-prefill-size -1"
        " --disable-radix-cache --schedule-policy lpm --host 0.0.0.0 --enable-metrics"
    )
    flags = found.flags
    assert (type(found).__name__, found.model, found.unmodelled) == ("Sglang", MODEL, ())
    assert (flags.tp, flags.ep, flags.mem_fraction_static) == (8, 4, 0.85)
    assert (flags.chunked_prefill_size, flags.disable_radix_cache) == (-1, True)


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        ("--max-model-len 32k", "max_model_len", 32_000),
        ("--max-model-len 32K", "max_model_len", 32_768),
        ("--max-model-len 25.6k", "max_model_len", 25_600),
        ("--kv-cache-memory=2G", "kv_cache_memory_bytes", 2**31),
        ("--no-enable-prefix-caching", "enable_prefix_caching", False),
        ("--disable-prefix-caching", "enable_prefix_caching", False),
        ("--enable-chunked-prefill=False", "enable_chunked_prefill", False),
        ("--no-async-scheduling", "async_scheduling", False),
        ("--enforce-eager", "eager", True),
        ("-tp 4 -ep", "ep", 4),
        ("-q fp8", "quantization", "fp8"),
    ],
)
def test_values(typed, name, value):
    assert getattr(engine(f"vllm serve m {typed}").flags, name) == value


def test_an_image_gives_the_version():
    assert engine("docker run vllm/vllm-openai:v0.10.1 m").version == "0.10"
    assert engine("docker run vllm/vllm-openai:latest m").version is None


def test_what_is_not_modelled_is_named():
    found = engine(
        'VLLM_ATTENTION_BACKEND=FLASHINFER VLLM_LOGGING_LEVEL=DEBUG vllm serve m -sc \'{"a": "#"}\''
        " --enable-lora --lora-modules a=/x b=/y -cc.mode=3 --brand-new 7 -pp 2 --port 80"
    )
    assert found.unmodelled == (
        "VLLM_ATTENTION_BACKEND",
        "--speculative-config",
        "--enable-lora",
        "--lora-modules",
        "--compilation-config",
        "--brand-new",
        "--pipeline-parallel-size",
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("vllm serve m -dp 2 --data-parallel-rank 1", "fleet.replicas"),
        ("vllm serve m -dp 4 -dpl 2", "fleet.replicas"),
        ("sglang serve m --enable-dp-attention", "fleet.replicas"),
        ("vllm serve m -dcp 2", "engine.kv_tokens"),
        ("vllm serve --config a.yaml", "Put them on the line"),
        ("vllm serve m --max-num-seqs", "needs a value"),
        ("vllm serve m --max-num-seqs many", "max_num_seqs"),
        ("vllm serve m -tp $TP", "tensor_parallel_size"),
        ("vllm serve m --port 80 $MORE", "shell variable after --port"),
        ("vllm serve m --enforce-eager $MORE", "shell variable"),
        ("vllm serve m --model n", "two models"),
        ("vllm serve m --dtype float32", "dtype"),
        ("vllm serve m --chat-template 'a", "quote"),
        ("vllm serve m & vllm serve n", "several servers"),
        ("vllm bench serve", "starts no server"),
        ("vllm serve m" + " " * 40_000, "32,768 characters"),
    ],
)
def test_refusals(line, cause):
    with pytest.raises(kvsim.InputError, match=cause) as error:
        engine(f"HF_TOKEN={SECRET} {line} --api-key {SECRET}")
    assert SECRET not in repr(error.value)


def test_secrets_do_not_reach_the_scenario():
    found = engine(
        f"docker run -e VLLM_API_KEY={SECRET} -e VLLM_NEW={SECRET} vllm/vllm-openai"
        f" s3://me:{SECRET}@bucket/m --api-key -{SECRET} --hf-token={SECRET} --new {SECRET}"
    )
    assert SECRET.lower() not in msgspec.json.encode(found).decode().lower()
    assert (found.model, found.unmodelled) == ("s3://bucket/m", ("VLLM_NEW", "--new"))


def test_a_line_is_not_executed(tmp_path):
    mark = tmp_path / "mark"
    assert engine(f"touch {mark}; vllm serve m --port $(touch {mark})").model == "m"
    assert not mark.exists()


def test_keys_and_overrides_win():
    found = engine(
        "sglang serve $MODEL --tp 2 --page-size 16 --max-running-requests 8 --context-length 99",
        ["engine.flags.page_size=64"],
        model="other",
        flags={"tp_size": 4, "max_running_requests": 32},
    )
    flags = found.flags
    assert (found.model, flags.tp, flags.page_size) == ("other", 4, 64)
    assert (flags.max_running_requests, flags.context_length) == (32, 99)


def test_a_line_without_a_size_means_one_gpu():
    assert engine(["vllm", "serve", "m"]).flags.tensor_parallel_size == 1


def test_errors_point_at_the_line(tmp_path):
    path = tmp_path / "s.yaml"
    path.write_text("workload: {generate: {}}\nengine:\n  command: vllm serve m --block-size 0\n")
    with pytest.raises(kvsim.InputError, match=r"s.yaml:3: engine.flags.block_size"):
        kvsim.load_scenario(path)


def test_a_line_runs_as_its_flags_do():
    common = {"kv_tokens": 50_000, "cost": {"step_ms": 20}}
    text = "command: vllm serve \\\n  --max-num-seqs 2 \\\n  --no-enable-prefix-caching"
    flags = {"flags": {"max_num_seqs": 2, "enable_prefix_caching": False}}
    pasted, written, plain = (
        kvsim.run({"workload": WORKLOAD, "engine": common | keys}).summary.ttft_ms
        for keys in (yaml.safe_load(text), flags, {})
    )
    assert pasted == written != plain


def test_options_add_to_a_line():
    found = engine_from(
        kind="SGLang",
        model="Llama-3.1-70B",
        gpu="H100",
        tp=8,
        command=f"sglang serve {MODEL}-Instruct --page-size 16",
        version="0.5.9",
        memory_fraction=0.8,
        kv_cache_dtype=None,
    )
    assert (found.version, found.flags.tp, found.flags.page_size) == ("0.5.9", 8, 16)
    assert found.flags.mem_fraction_static == 0.8


def test_a_model_option_may_name_a_lines_private_folder_but_no_other_known_model():
    options = {"model": "Qwen3-8B", "gpu": "H100"}
    assert kvsim.memory(command="vllm serve /srv/prod", **options) == kvsim.memory(**options)
    with pytest.raises(kvsim.InputError, match="names Llama"):
        kvsim.memory(command=f"vllm serve {MODEL}", **options)


@pytest.mark.parametrize("option", [{"kind": "sglang"}, {"tp": 8}, {"memory_fraction": 0.5}])
def test_options_may_not_contradict_a_line(option):
    with pytest.raises(kvsim.InputError, match=r"engine\.command"):
        engine_from(command=f"vllm serve {MODEL} -tp 4 --gpu-memory-utilization 0.9", **option)
