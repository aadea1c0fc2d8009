"""A sweep gives one table wherever it runs, and whatever befalls it."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.scenario.grid import axes, grid, with_point

# At slack 3 it can be made to wait, so that a test acts at a known moment.
PLUGIN = """
import os, pathlib, time
import kvsim

HERE = pathlib.Path(__file__).parent

@kvsim.register_router("gated")
class Gated:
    def __init__(self, slack=0):
        self.slack, self.began = slack, False

    def choose(self, request, replicas):
        if not self.began:
            self.began = True
            print("a router may print")
            with open(HERE / "started", "a") as log:
                log.write(f"{self.slack}\\n")
            if self.slack == 99:
                os._exit(9)
            if self.slack == 3 and (HERE / "hold").exists():
                (HERE / "pids").write_text(f"{os.getpid()} {os.getppid()}")
                (HERE / "pids").rename(HERE / "held")
                while (HERE / "hold").exists():
                    time.sleep(0.02)
        most = min(each.in_flight for each in replicas) + self.slack
        near = [each for each in replicas if each.in_flight <= most]
        return max(near, key=lambda each: each.cached_tokens)
"""
VARY = ["--vary", "fleet.router_options.slack=0..5", "--vary", "fleet.replicas=2,3"]
GENERATED = {
    "workload": {"generate": {"duration_s": 10, "requests_per_s": 3}},
    "engine": {"kv_tokens": 100_000, "cost": {"step_ms": 10, "per_token_ms": 0.05}},
}


def write_inputs(folder):
    (folder / "gated.py").write_text(PLUGIN)
    rows = [
        {"timestamp": 37 * n, "input_length": 48, "output_length": 20 + n % 7}
        | {"hash_ids": [n % 3, 10 + n % 6, 100 + n]}
        for n in range(60)
    ]
    (folder / "trace.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scenario = GENERATED | {"workload": {"trace": "trace.jsonl", "block_size": 16}}
    (folder / "s.yaml").write_text(yaml.safe_dump(scenario | {"fleet": {"router": "gated"}}))
    return folder


def arguments(folder, *more, vary=VARY):
    paths = [folder / "s.yaml", "--plugin", folder / "gated.py", "-o", folder / "out.csv"]
    return ["sweep", *map(str, paths), *vary, "--json", *more]


def invoke(folder, *more, vary=VARY):
    return CliRunner().invoke(app, arguments(folder, *more, vary=vary))


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(stack, *command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = stack.enter_context(subprocess.Popen([sys.executable, "-P", *command], **options))
    stack.callback(process.kill)
    return process


def held(stack, folder, *more):
    """The command, the process that waits at a point, and that one's parent."""
    (folder / "hold").touch()
    stack.callback((folder / "hold").unlink, missing_ok=True)
    command = start(stack, "-m", "kvsim", *arguments(folder, *more), stderr=subprocess.PIPE)
    wait_for(lambda: (folder / "held").exists() or command.poll() is not None)
    assert command.poll() is None, command.stderr.read()
    return command, *map(int, (folder / "held").read_text().split())


@pytest.fixture(autouse=True)
def own_routers(monkeypatch):
    monkeypatch.setattr("kvsim.sim.fleet.routers._REGISTERED", {})


@pytest.fixture(scope="module")
def on_one_core(tmp_path_factory):
    folder = write_inputs(tmp_path_factory.mktemp("sweep"))
    with ExitStack() as stack:
        assert start(stack, "-m", "kvsim", *arguments(folder, "--workers", "1")).wait() == 0
    return folder, (folder / "out.csv").read_bytes()


@pytest.fixture
def same(on_one_core):
    """The folder of the sweep on one core, without its results; and its table."""
    for name in ("out.csv", "out.csv.journal", "started", "held"):
        (on_one_core[0] / name).unlink(missing_ok=True)
    return on_one_core


def test_all_cores_give_the_table_of_one_and_each_row_is_a_plain_run(same):
    folder, table = same
    result = invoke(folder)
    assert result.exit_code == 0
    assert (folder / "out.csv").read_bytes() == table
    rows, points = rows_of(folder / "out.csv"), json.loads(result.stdout)["points"]
    assert len({row["token_hit_rate"] + row["e2e_mean_ms"] for row in rows}) > 3
    for row, point in zip(rows, points, strict=True):
        summary = kvsim.run(folder / "s.yaml", point["values"]).summary
        assert int(row["fleet.replicas"]) == summary.setup.replicas
        assert float(row["ttft_p99_ms"]) == summary.ttft_ms.p99
        assert point["figures"]["token_hit_rate"] == summary.token_hit_rate


def test_a_killed_local_worker_changes_nothing(same):
    folder, table = same
    with ExitStack() as stack:
        command, worker, _ = held(stack, folder, "--workers", "1")
        os.kill(worker, signal.SIGKILL)
        (folder / "hold").unlink()
        assert command.wait() == 0
    assert (folder / "out.csv").read_bytes() == table


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes(same, ending):
    folder, table = same
    journal = folder / "out.csv.journal"
    with ExitStack() as stack:
        command, _, _ = held(stack, folder, "--workers", "1")
        wait_for(lambda: journal.read_bytes().count(b"\n") == 7)
        assert rows_of(folder / "out.csv")
        command.send_signal(ending)
        assert command.wait() == (130 if ending == signal.SIGINT else -ending)
        (folder / "hold").unlink()
        assert b"Traceback" not in command.stderr.read()  # which waits for the worker's end too
    journal.write_bytes(journal.read_bytes()[:-40])  # tears the sixth point
    (folder / "started").unlink()
    assert invoke(folder).exit_code == 0
    assert (folder / "out.csv").read_bytes() == table
    assert "".join(sorted((folder / "started").read_text().split())) == "2334455"
    (folder / "started").unlink()
    assert "12 points from its journal" in invoke(folder).stderr
    assert not (folder / "started").exists()


def test_a_dask_cluster_gives_the_same_table_also_when_it_loses_a_worker(same, tmp_path):
    folder, table = same
    card = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    local += ("--scheduler-file", str(card))
    with ExitStack() as stack:
        start(stack, "-m", "distributed.cli.dask_scheduler", *local, "--port", "0", cwd=tmp_path)
        local += ("--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path))
        workers = [
            start(stack, "-m", "distributed.cli.dask_worker", *local, cwd=tmp_path) for _ in "ab"
        ]
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]

        command, _, parent = held(stack, folder, "--scheduler", address)
        # From here on, workers have only what they were sent.
        (folder / "trace.jsonl").rename(folder / "away")
        try:
            next(each for each in workers if each.pid == parent).kill()
            (folder / "hold").unlink()
            assert command.wait() == 0, command.stderr.read()
        finally:
            (folder / "away").rename(folder / "trace.jsonl")
        assert (folder / "out.csv").read_bytes() == table

        script = "import kvsim.studies.sweeps.cluster as c; c.code_digest = lambda: 'other';"
        script += f"import kvsim; kvsim.sweep({GENERATED}, ['seed=1'], scheduler='{address}')"
        other = start(stack, "-c", script, stderr=subprocess.PIPE)
        assert b"has another version of kvsim" in other.stderr.read()


def test_bad_points_do_not_lose_the_rest(tmp_path):
    vary = ["--vary", "fleet.router_options.slack=99,=1+1,1", "--vary", "fleet.replicas=0,2"]
    result = invoke(write_inputs(tmp_path), "--workers", "1", vary=vary)
    assert result.exit_code == 2
    rows = rows_of(tmp_path / "out.csv")
    assert "--vary fleet.replicas" in rows[0]["error"]
    assert "died" in rows[1]["error"]
    assert "gated.py" in rows[3]["error"]
    assert rows[3]["fleet.router_options.slack"] == "'=1+1"
    assert (rows[5]["error"], rows[5]["requests"]) == ("", "60")


def test_rows_are_reused_only_for_the_same_inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path)
    vary = ["--vary", "fleet.replicas=2"]

    def reused(*more):
        result = invoke(tmp_path, *more, vary=vary)
        assert result.exit_code == 0, result.stderr
        return "from its journal" in result.stderr

    assert [reused(), reused(), reused("--set", "seed=1"), reused()] == [False, True, False, True]
    for name, old, new in (("trace.jsonl", ": 21", ": 22"), ("gated.py", "=0", "=1")):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        assert not reused()
    monkeypatch.setattr("kvsim.studies.sweeps.plan.code_digest", lambda: "other")
    assert "another version" in invoke(tmp_path, vary=vary).stderr


def test_a_changed_profile_is_not_reused(tmp_path):
    bundled = Path(kvsim.__file__).parent / "models/profiles/Llama-3.1-8B/vllm-H100-tp1.yaml"
    profile = yaml.safe_load(bundled.read_text())
    scenario = GENERATED | {"engine": {"profile": str(tmp_path / "p.yaml")}}
    answers = []
    for step_ms in (5, 50):
        profile["cost"]["step_ms"] = step_ms
        (tmp_path / "p.yaml").write_text(yaml.safe_dump(profile))
        answers.append(kvsim.sweep(scenario, ["seed=0"], output=tmp_path / "t.parquet"))
    assert answers[1].table.tpot_p50_ms[0] > answers[0].table.tpot_p50_ms[0] + 40
    assert kvsim.sweep(scenario, ["seed=0"], output=tmp_path / "t.parquet").reused == 1


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("fleet.replica=1,2", "did you mean 'replicas'"),
        ("cache.tll_s=null,60", "did you mean 'ttl_s'"),
        ("fleet.router_options.slak=1", "did you mean 'slack'"),
        ("fleet.replicas=0,-1", "--vary fleet.replicas"),
        ("workload.trace=none.jsonl", "no such file"),
    ],
)
def test_a_typo_fails_before_any_work(tmp_path, vary, message):
    result = invoke(write_inputs(tmp_path), vary=["--vary", vary])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not [*tmp_path.glob("out*"), *tmp_path.glob("started")]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.journal"])
def test_an_unrelated_file_is_kept(tmp_path, name):
    (tmp_path / name).write_text("mine\n")
    assert invoke(write_inputs(tmp_path)).exit_code == 2
    assert (tmp_path / name).read_text() == "mine\n"


def test_a_script_needs_no_main_guard_and_its_router_reaches_the_workers(tmp_path):
    (script := tmp_path / "plain.py").write_text(
        "import kvsim\n"
        "@kvsim.register_router('first')\n"
        "class First:\n"
        "    def choose(self, request, replicas): return replicas[0]\n"
        f"done = kvsim.sweep({GENERATED}, {{'fleet.replicas': [2, 4]}}, ['fleet.router=first'])\n"
        "print(*done.table.imbalance.round())"
    )
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert printed.stdout.split() == ["2.0", "4.0"], printed.stderr


def test_the_decision_and_the_plot(tmp_path):
    from kvsim.reports.views import figure_of, view_of

    vary = {"engine.step_scale": [1, 100], "fleet.replicas": [3, 2]}
    answer = kvsim.sweep(GENERATED | {"slo": {"tpot_p50_ms": 100}}, vary, workers=1)
    assert list(answer.table.slo_met) == [True, True, False, False]
    assert view_of(answer).headline[0].endswith("(2) at engine.step_scale=1, fleet.replicas=2")
    line = figure_of(answer).axes[1].lines[0]
    assert list(line.get_ydata()) == list(answer.table.ttft_p99_ms[::2])


def test_a_worker_reads_a_shared_trace_once(monkeypatch):
    from kvsim.studies.sweeps import sweep, worker

    reads, load_trace, bench = [], worker.load_trace, worker._Bench()
    monkeypatch.setattr(worker, "load_trace", lambda *a: reads.append(a[1]) or load_trace(*a))
    monkeypatch.setattr(worker.gc, "freeze", lambda: None)
    monkeypatch.setattr(
        sweep, "on_cores", lambda jobs, _: ((j, bench.outcome(j, "")) for j in jobs)
    )
    assert len(kvsim.sweep(GENERATED, ["fleet.replicas=1..3", "seed=0,1"]).table) == 6
    assert reads == [0, 1]


def test_values_are_yaml_or_ranges():
    vary = ["Fleet.Replicas=2..4,8", "a.version=0.10,null", "b={c: 25%, d: [1, 2]},'x,y'"]
    assert axes([*vary, "e=0.1..0.3:0.1"]) == {
        "fleet.replicas": [2, 3, 4, 8],
        "a.version": ["0.10", None],
        "b": [{"c": "25%", "d": [1, 2]}, "x,y"],
        "e": [0.1, 0.2, 0.3],
    }
    assert grid({"a": range(2), "b": ["x"]}) == [{"a": 0, "b": "x"}, {"a": 1, "b": "x"}]
    with pytest.raises(kvsim.InputError, match="undone"):
        with_point(["a.b=1"], {"a": {}})


@pytest.mark.parametrize(
    "vary",
    ["a", "a=", "a=1,,2", "a=1,1", "a=1,000", "a=5..1", "a=1..4:2", "a=1..99999999999", "a={"],
)
def test_bad_values_are_refused(vary):
    with pytest.raises(kvsim.InputError, match="--vary a"):
        grid([vary])


def test_a_grid_has_a_limit():
    with pytest.raises(kvsim.InputError, match="10,100 points"):
        grid(["a=1..100", "b=0..100"])
