"""What a report says, its plots as files, and answers in a notebook."""

import html
import re
import shlex
from hashlib import sha256
from pathlib import Path

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.reports import page, rerun, views
from kvsim.reports.alerts import alerts
from kvsim.reports.sources import sources
from kvsim.reports.terminal import print_view
from kvsim.reports.wording import Section, Table, View
from kvsim.scenario.launch import parse_command

ROWS = [(1000 * second, [1, 2, 3, 100 + second], 2) for second in range(300)]
LINES = [
    "HF_TOKEN=SECRET VLLM_USE_V1=SECRET vllm serve Qwen/Qwen3-8B --api-key SECRET -tp 2"
    " --no-enable-prefix-caching --novel-flag SECRET",
    "docker run -e KEY=SECRET lmsysorg/sglang:v0.5.1 python -m sglang.launch_server"
    " --model-path https://me:SECRET@example.com/m --admin-api-key=SECRET --page-size 16",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a page's time."""
    monkeypatch.setattr(page, "picture", lambda plot, titled: None)


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def rerun_of(text):
    return html.unescape(re.search(r'<pre id="rerun">(.*?)</pre>', text, re.DOTALL)[1])


@pytest.mark.parametrize(
    ("slo", "decision", "margin"),
    [
        ({"ttft_p99_ms": 40}, "Meets the SLO, with 75% to spare on p99 TTFT", "75% to spare"),
        ({"ttft_p99_ms": 40, "e2e_p50_ms": 16}, "Misses the SLO on p50 E2E", "MISSED by 25.0%"),
        ({}, "74.8% of prompt tokens hit the cache, and p99 TTFT is 10.0 ms", ""),
    ],
)
def test_the_decision_comes_first(scenario, undrawn, slo, decision, margin):
    text = page.page_html(kvsim.run(scenario(ROWS, slo=slo)))
    assert re.findall(r"<h[12]>(.*?)</h", text) == [
        decision,
        *["SLO margin"] * bool(slo),
        *("Timeline", "Latency distributions", "Miss causes", "Replica balance"),
        *["Notes"] * ("<h2>Notes" in text),
        *("Source of each input", "Run it again"),
    ]
    assert margin in text


def test_a_run_that_completes_nothing_has_a_page(scenario):
    too_long = [(0, range(200), 1)]
    result = kvsim.run(scenario(too_long, slo={"ttft_p99_ms": 5}))
    assert "1 failed against 5.0 ms" in page.page_html(result)


def test_the_command_on_a_page_writes_the_same_page():
    Path("my fleet.yaml").write_text("workload: {generate: {duration_s: 20}}\nengine: {}")
    line = "engine.command=vllm serve Qwen/Qwen3-8B --api-key SECRET --max-num-seqs 7"
    invoke("run", "my fleet.yaml", f"--set={line}", "--set", "seed=3", "--report", "a.html")
    first = Path("a.html").read_text()
    assert "SECRET" not in first
    invoke(*shlex.split(rerun_of(first))[1:])
    assert Path("report.html").read_text() == first


def test_the_program_on_a_page_writes_the_same_page(scenario, undrawn):
    source = scenario(ROWS)
    answers = kvsim.run(source, {"fleet.replicas": 2}), kvsim.curve(source, ttl_s=iter([1, 5]))
    source["seed"] = "changed since"
    for answer in answers:
        exec(rerun_of(first := page.page_html(answer)), {})
        assert Path("report.html").read_text() == first


@pytest.mark.parametrize("line", LINES)
def test_a_launch_line_keeps_its_meaning_and_loses_its_secrets(line):
    kept = shlex.split(rerun.shell_command(["calibrate", "--command", line]))[3]
    assert parse_command(kept) == parse_command(line)
    places = [
        f"--command={line}",
        f"engine.command={line}",
        f"engine={{command: '{line}'}}",
        f"changes=[{{at_s: 1, rollout: {{engine: {{command: {shlex.split(line)}}}}}}}]",
        f"engine.command={line},{line}",
        f"engine={{command: '{line}",
    ]
    assert "SECRET" not in rerun.shell_command(places)
    data = [{"engine.command": line}, {"engine": {"command": shlex.split(line)}}, places[1:]]
    assert "SECRET" not in repr(rerun._data(data))


def test_inputs_are_labelled(scenario):
    def rows(source):
        return {row[0]: row[1:] for row in sources(kvsim.run(source)).tables[0].rows}

    source = scenario(ROWS, fleet={"replicas": 2})
    recorded = rows(source)
    digest = sha256(Path(source["workload"]["trace"]).read_bytes()).hexdigest()
    assert digest[:12] in recorded["Trace files"][1]
    made = rows({"workload": {"generate": {"duration_s": 5}}, "engine": {"model": "Qwen3-32B"}})
    names = "Traffic", "Engine", "KV capacity", "Step times", "Replicas"
    assert [recorded[name][0] for name in names] == ["measured", *["given"] * 4]
    assert [made[name][0] for name in names] == [*["assumed"] * 2, *["derived"] * 2, "default"]
    assert rows(scenario(ROWS))["Traffic"] == recorded["Traffic"]
    assert rows(scenario([(0, [9, 2, 3, 100], 2), *ROWS[1:]]))["Traffic"] != recorded["Traffic"]


def test_alerts_follow_from_the_simulated_change(scenario):
    flush = [{"at_s": 120, "flush": {}}]
    calm = alerts(kvsim.run(scenario(ROWS, changes=flush, slo={"ttft_p99_ms": 12})), None)
    # One request in the 60 of its minute misses the 75% that the others hit.
    assert calm.tables[0].rows[:2] == [
        ("p99 TTFT, ms", "10.0", "10.0", "above 12.0"),
        ("Token hit rate", "73.8%", "73.8%", "below 69%"),
    ]
    assert "does not fire" in calm.lines[1]
    assert "vllm:prefix_cache_hits_total[60s]" in calm.tables[1].rows[1][1]
    outage = [{"at_s": 120, "rollout": {"strategy": "recreate", "startup_s": 100}}]
    rule, verdict = alerts(kvsim.run(scenario(ROWS, changes=outage)), None).lines
    assert rule.startswith("Roll back if p99 TTFT is above 20.0 ms")
    assert "FIRES, at 240 s" in verdict
    assert alerts(kvsim.run(scenario(ROWS)), None) is None


def test_each_plot_can_be_saved_and_keeps_names_as_text(scenario):
    result = kvsim.run(scenario(ROWS))
    paths = kvsim.save_plot(result, "{name}.svg")
    assert [path.stem for path in paths] == ["timeline", "latency", "misses", "balance"]
    assert "first sight" in Path("misses.svg").read_text()

    from kvsim.reports.drawing import draw
    from kvsim.reports.evidence_plots import misses_figure

    drawn = draw(lambda: misses_figure({r"$\no$ 名": result, "<b>\x1b": result}), "svg").decode()
    assert r"$\no$ 名" in drawn
    assert r"&lt;b&gt;\x1b" in drawn


def test_sections_are_printed_and_control_characters_are_not(capsys):
    bad = "\x1b[2J\x9b\u202e"
    table = Table((bad,), [(bad,)], bad)
    section = Section("A title", [bad], [table])
    print_view(View([bad], [(bad, bad)], [table], [bad], (bad, bad), [section]))
    shown = capsys.readouterr().out
    assert "A title" in shown
    assert not {*"\x1b\x9b\u202e"} & {*shown + invoke("run", f"{bad}.yaml").stderr}


def test_answers_display_in_a_notebook(scenario):
    result = kvsim.run(scenario(ROWS, slo={"ttft_p99_ms": 40}))
    assert repr(result) == "<Result: Meets the SLO, with 75% to spare on p99 TTFT>"
    piece = result._repr_html_()
    assert (piece.count('<img class="wide"'), "<body" in piece, "75% to spare" in piece) == (
        1,
        False,
        True,
    )
    for name in ("Impact", "Intervals", *views._REPORTS):
        assert getattr(kvsim, name).__repr__ is kvsim.Result.__repr__, name
