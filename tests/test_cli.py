"""The commands as a user meets them: outputs, exit statuses and messages."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from random_cases import write_rows
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app

SCENARIO = """\
workload:
  trace: trace.jsonl
engine:
  kv_tokens: 64000
  cost: {step_ms: 10}
  flags:
    async_scheduling: false
fleet:
  replicas: 2
"""
ROWS = [
    {"timestamp": 1_790_000_000_000 + ms, "input_length": 600, "output_length": 3}
    | {"hash_ids": [1, ms], "text": "a private prompt"}
    for ms in (123, 2000, 3000)
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(SCENARIO)
    write_rows(Path("trace.jsonl"), ROWS)


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_json_is_all_that_is_printed():
    done = invoke("run", "s.yaml", "--json", "--set", "fleet.replicas=1", "--requests", "r.csv")
    summary = json.loads(done.stdout)
    assert done.exit_code == 0
    assert summary["outcomes"] == {"completed": 3, "aborted": 0, "rejected": 0, "timed_out": 0}
    assert summary["token_hit_rate"] == 1024 / 1800
    assert summary["e2e_ms"]["p99"] == 30


def test_requests_are_on_the_traces_clock_in_csv_and_parquet():
    for name in ("r.csv", "r.parquet"):
        assert invoke("run", "s.yaml", "--requests", name).exit_code == 0
    start = "1790000000.1"
    times = f"{start}23000000,{start}23000000,{start}33000000,{start}53000000"
    expected = f"0,{times},600,0,3,0,0,completed,1,,,original"
    assert Path("r.csv").read_text().splitlines()[1] == expected
    tables = (
        pd.read_csv("r.csv", dtype={"tenant": "string", "task": "string"}),
        pd.read_parquet("r.parquet"),
    )
    pd.testing.assert_frame_equal(*tables, check_dtype=False)


def test_a_missed_slo_exits_1():
    done = invoke("run", "s.yaml", "--set", "slo.ttft_p99_ms=9")
    assert done.exit_code == 1
    assert "MISSED" in done.stdout
    assert invoke("run", "s.yaml", "--set", "slo.ttft_p99_ms=10").exit_code == 0


def test_the_demo_draws_its_plot():
    done = invoke("demo", "--set", "workload.generate.duration_s=20", "--set", "changes.0.at_s=5")
    assert "Time to first token" in done.stdout
    assert "rollout at 5 s" in done.stdout
    assert Path("kvsim-demo.png").read_bytes().startswith(b"\x89PNG")


def test_impact_is_hinted_at_and_comes_in_every_form():
    flush = ["run", "s.yaml", "--set", "changes=[{at_s: 2.5, flush: {}}]"]
    assert "--impact" in invoke(*flush).stdout
    plain = json.loads(invoke(*flush, "--json").stdout)
    done = invoke(*flush, "--impact", "--json", "--report", "r.html", "--requests", "r.csv")
    summary = json.loads(done.stdout)
    assert summary.pop("impact")["changes"][0]["recomputed_tokens"] == 512
    assert summary == plain
    assert "Tokens recomputed" in Path("r.html").read_text()


def test_names_stay_text_in_breakdowns_and_requests():
    names = ["=1+1", "[red]<b>x", "\x1b[2J"]
    write_rows(
        Path("trace.jsonl"), [row | {"tenant": n} for row, n in zip(ROWS, names, strict=True)]
    )
    done = invoke("run", "s.yaml", "--by", "Tenant", "--report", "r.html", "--requests", "r.csv")
    assert "[red]<b>x" in done.stdout
    assert "\x1b" not in done.stdout
    assert "[red]&lt;b&gt;x" in Path("r.html").read_text()
    assert pd.read_csv("r.csv").tenant[0] == "'=1+1"
    by = json.loads(invoke("run", "s.yaml", "--json", "--by", "tenant,window=2").stdout)["by"]
    assert [row["name"] for row in by["tenant"]] == names
    assert [row["requests"] for row in by["window"]] == [2, 1]


def test_the_page_keeps_users_text_as_text_and_prompts_out():
    Path("p.yaml").write_text(
        "{format: 1, engine: {kind: vllm, model: '<script>$x^$', gpu: H100},"
        " cost: {step_ms: 10}, source: me}"
    )
    sets = ["--set", "engine.cost=", "--set", "engine.profile=p.yaml"]
    done = invoke("run", "s.yaml", *sets, "--report", "r.html")
    page = Path("r.html").read_text()
    assert "&lt;script&gt;$x^$" in page
    assert "<script>" not in page
    assert "private" not in page + done.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicas", "replica", "s.yaml:9: fleet.replica: unknown key; did you mean 'replicas'?"),
        ("replicas: 2", "replicas: 0", "s.yaml:9: fleet.replicas: Expected 'int' >= 1"),
        ("replicas: 2", "router: cache-awear", "s.yaml:9: fleet.router: unknown router"),
        ("trace.jsonl", "none.jsonl", "s.yaml:2: workload.trace: no such file: none.jsonl"),
        ("async_scheduling: false", "max_model_len: 99999", "s.yaml:7: engine.flags.max_model_len"),
        ("async_scheduling: false", "page_size: 16", "s.yaml:7: engine.flags.page_size: unknown"),
        ("fleet:", "engine:", "s.yaml:8: 'engine' is given twice"),
        ("  replicas", "\treplicas", "s.yaml:9: not valid YAML"),
        ("replicas: 2", "replicas: " + "[" * 50 + "]" * 50, "s.yaml:9: holds over"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_exits_2_with_file_line_and_cause(old, new, message):
    Path("s.yaml").write_text(SCENARIO.replace(old, new))
    done = invoke("run", "s.yaml", "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: {message}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.yaml"], "none.yaml: No such file"),
        (["s.yaml", "--set", "fleet.replicas"], "expected dotted.key=value"),
        (["s.yaml", "--set", "fleet.startup=3"], "--set fleet.startup: fleet.startup: unknown key"),
        (["s.yaml", "--by", "tenants"], "did you mean 'tenant'?"),
        (["s.yaml", "--by", "window=0"], "a window lasts from"),
        (["s.yaml", "--impact"], "changes: there is none"),
        (["s.yaml", "--requests", "r.txt"], "ends in .csv or .parquet"),
        (["s.yaml", "--plot", "none/p.png"], "its folder does not exist"),
    ],
)
def test_a_bad_argument_exits_2(arguments, message):
    done = invoke("run", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr


def test_an_input_is_never_overwritten():
    trace = write_rows(Path("t.csv"), ROWS)
    before = Path(trace).read_text()
    done = invoke("run", "s.yaml", "--set", f"workload.trace={trace}", "--requests", trace)
    assert (done.exit_code, Path(trace).read_text()) == (2, before)


def test_keys_may_be_typed_as_on_the_engines_command_line():
    typed = SCENARIO.replace("async_scheduling", "--Async-Scheduling").replace("fleet", "Fleet")
    Path("typed.yaml").write_text(typed.replace("\n", "\r\n"), "utf-8-sig")
    assert kvsim.load_scenario("typed.yaml") == kvsim.load_scenario("s.yaml")


def test_a_plain_run_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kvsim", "run", "s.yaml", "--json"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "simpy" in imported
    assert not imported & {"numpy", "pandas", "scipy", "matplotlib", "rich", "huggingface_hub"}
