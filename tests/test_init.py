"""`kvsim init` writes scenarios that run, and the schema agrees with the loader."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app

ROOT = Path(__file__).parents[1]
VALIDATOR = Draft7Validator(kvsim.schema())
SMALL = ["--model", "meta-llama/Llama-3.1-8B", "--gpu", "H100"]
LINE = """#!/bin/sh
export HF_TOKEN=hunter1
VLLM_API_KEY=hunter2 vllm serve Qwen/Qwen3-32B \\
  -tp 4 --max-num-seqs 64 --api-key hunter3 --hf-token=hunter4 --other hunter5
"""


def invoke(*arguments):
    return CliRunner().invoke(app, arguments)


def errors(text):
    data = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in VALIDATOR.iter_errors(data)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{n / 5},{500 + n},{20 + n % 9}" for n in range(100)]
    Path("lengths.csv").write_text("\n".join(["arrival_s,input_tokens,output_tokens", *rows]))


def test_from_lengths_to_a_size_with_no_editing(monkeypatch):
    Path("plans").mkdir()
    made = invoke("init", "lengths.csv", "-o", "plans/s.yaml", *SMALL, "--ttft-p99-ms", "500")
    assert made.exit_code == 0, made.stderr
    text = Path("plans/s.yaml").read_text()
    assert yaml.safe_load(text)["workload"] == {"trace": "../lengths.csv"}
    assert "100 requests in 20 s" in text
    assert "PLACEHOLDER: Lengths do not show" in text
    assert errors(text) == []
    monkeypatch.chdir("plans")
    beside = re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    assert json.loads(Path(beside).read_text()) == json.loads(invoke("schema").stdout)
    assert json.loads(invoke("size", "s.yaml", "--json").stdout)["replicas"] == 1


def test_a_launch_line_is_expanded_and_its_secrets_are_not_copied():
    Path("serve.txt").write_text(LINE)
    for arguments in (["serve.txt"], ["--command", LINE]):
        made = invoke("init", *arguments, "lengths.csv", "--force")
        assert made.exit_code == 0, made.stderr
        assert "hunter" not in made.output + Path("scenario.yaml").read_text()
        engine = kvsim.load_scenario("scenario.yaml").engine
        assert (engine.flags.tp, engine.flags.max_num_seqs) == (4, 64)
        assert engine.unmodelled == ("--other",)
    notes = kvsim.run("scenario.yaml").summary.notes
    assert any("H100 is assumed" in note for note in notes)


def test_the_suggestions_work_once_uncommented():
    kvsim.init(command="sglang serve --model-path Qwen/Qwen3-32B --tp 4", gpu="H100")
    text = re.sub(r"# (?=(slo|prices|changes): )", "", Path("scenario.yaml").read_text())
    Path("scenario.yaml").write_text(text)
    result = kvsim.run("scenario.yaml", {"workload.generate.requests_per_s": 0.1})
    assert (result.summary.setup.engine, result.summary.slo_met) == ("sglang", True)
    assert result.summary.cost.total > 0
    assert result.scenario.changes


def test_gpus_are_added_until_there_is_room_for_kv():
    # 70B at two bytes is 141 GB: two H100s hold it with next to no KV.
    started = kvsim.init("lengths.csv", model="meta-llama/Llama-3.1-70B", gpu="H100")
    assert started.scenario.engine.flags.tp == 4


def test_a_rate_is_asked_for_and_not_made_up():
    Path("untimed.csv").write_text("input_tokens,output_tokens\n" + "100,10\n" * 5)
    assert "--rate-per-s" in invoke("init", "untimed.csv").stderr
    assert not Path("scenario.yaml").exists()
    assert invoke("init", "untimed.csv", "--rate-per-s", "3").exit_code == 0
    assert kvsim.run("scenario.yaml").summary.requests == 5


def test_a_log_that_quotes_a_launch_line_is_a_trace():
    row = {"timestamp": 0, "input_length": 9, "output_length": 1, "hash_ids": [1]}
    Path("log").write_text(json.dumps(row | {"tenant": "vllm serve x"}))
    started = kvsim.init("log", overrides={"workload.block_size": 16})
    assert (started.scenario.workload.trace, started.scenario.engine.model) == ("log", None)


@pytest.mark.parametrize("name", ["scenario.yaml", "kvsim.schema.json"])
def test_nothing_is_overwritten_unasked(name):
    Path(name).write_text("mine")
    assert invoke("init", "lengths.csv").exit_code == 2
    assert Path(name).read_text() == "mine"
    assert invoke("init", "lengths.csv", "--force").exit_code == 0
    assert invoke("init", "lengths.csv", "-o", "second.yaml").exit_code == 0


def test_the_schema_accepts_every_example():
    Draft7Validator.check_schema(VALIDATOR.schema)
    texts = [path.read_text() for path in ROOT.glob("examples/**/*.yaml")]
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert len(texts) > 10
    assert [(text, found) for text in texts if (found := errors(text))] == []


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("engine: {command: [sglang, serve, m], flags: {page_size: 16}}", True),
        ("engine: {kind: SGLang, version: 0.5, kv_tokens: 1e6}", True),
        ("engine: {flags: {--Max-Num-Seqs: 4, block_size: null}}", True),
        ("engine: {}\nfleet: {router: LLM_D_PRECISE}\nslo:", True),
        ("engine: {}\nchanges: [{At-S: 5, rollout: {strategy: Blue_Green}}]", True),
        ("engine: {flags: {page_size: 16}}", False),
        ("engine: {kind: sglang, flags: {max_num_seqs: 16}}", False),
        ("engine: {kind: tgi}", False),
        ("engine: {}\nfleet: {replica: 2}", False),
        ("engine: {}\nfleet: {replicas: 0}", False),
        ("engine: {}\nfleet: {Replicas: many}", False),
        ("engine: {}\nchanges: [{flush: {}}]", False),
    ],
)
def test_the_schema_and_the_loader_agree(text, valid):
    Path("s.yaml").write_text(text := f"workload: {{trace: lengths.csv}}\n{text}")
    assert (not errors(text)) == valid
    if valid:
        kvsim.load_scenario("s.yaml")
    else:
        with pytest.raises(kvsim.InputError):
            kvsim.load_scenario("s.yaml")
