"""Each kind of report, as Chromium shows it on a laptop, on a phone and on paper."""

import csv
import re
import shlex
import shutil
from base64 import b64decode
from contextlib import chdir
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from random_cases import write_rows
from typer.testing import CliRunner

from kvsim.cli.main import app

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH: apt install chromium")

SERVER = Path(__file__).parents[1] / "examples" / "cpu-server"
TENANTS = ["<script>document.title='ran'</script>", "=1+1", "$x^$", "<img src=//a.invalid/b>"]
SCENARIO = """\
workload: {trace: trace.jsonl}
engine: {kv_tokens: 64000, gpu: H100, cost: {step_ms: 10, per_token_ms: 0.1}}
fleet: {replicas: 2, startup_s: 10}
slo: {ttft_p99_ms: 400, tpot_p99_ms: 80}
prices: {gpu_hour: {H100: 2.5}}
"""
FIT = "benchmarks/in128-c1.json.xz benchmarks/in768-c1.json.xz --cache cold"
COMMANDS = {
    "run": "run s.yaml --by tenant --requests requests.csv",
    "impact": "run s.yaml --impact --set 'changes=[{at_s: 20, rollout: {}}]'",
    "intervals": "run s.yaml --intervals --resamples 8",
    "size": "size s.yaml --resamples 0",
    "headroom": "size s.yaml --headroom",
    "plan": "size s.yaml --plan-rollout --set 'changes=[{at_s: 20, rollout: {}}]'",
    "compare": "compare s.yaml --vary engine.kind=vllm,sglang --resamples 8",
    "sweep": "sweep s.yaml --vary fleet.replicas=1..3 --vary seed=0,1 --workers 1",
    "accept": "accept s.yaml --set accept.cold_timeout_s=60",
    "curve": "curve trace.jsonl --model Qwen/Qwen3-8B",
    "inspect": "trace inspect trace.jsonl",
    "calibrate": f"calibrate {FIT} --engine vllm --model config.json --gpu cpu --kv-tokens 20480"
    " -o profile.yaml",
    "validate": "validate profile.yaml benchmarks/in128-c8.json.xz --cache cold",
    "backtest": "validate scenario.yaml light/measured.csv",
}
LEAST_PX = 10
A4_PX = {"width": 680, "height": 1009}  # inside the margins

OVERFLOWING = """[document.documentElement, ...document.querySelectorAll('.table, pre')]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText)"""
FONT_SIZES = """[...document.querySelectorAll('.kvsim *')]
    .map(each => parseFloat(getComputedStyle(each).fontSize))"""
PICTURES = """[...document.images].filter(each => each.checkVisibility())
    .map(each => [each.src, each.width, each.naturalWidth])"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(SERVER, tmp_path_factory.mktemp("pages") / "server")
    rows = [
        {"timestamp": 251 * n, "input_length": 1000, "output_length": 20, "text": "a secret"}
        | {"hash_ids": [n % 7, 100 + n], "tenant": TENANTS[n % len(TENANTS)], "session_id": n}
        for n in range(240)
    ]
    write_rows(folder / "trace.jsonl", rows)
    (folder / "s.yaml").write_text(SCENARIO)
    return folder


def report(folder, kind):
    if kind in ("validate", "backtest"):
        report(folder, "calibrate")
    if not (path := folder / f"{kind}.html").exists():
        with chdir(folder):
            arguments = [*shlex.split(COMMANDS[kind]), "--report", path.name]
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    return path


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def smallest_text_px(source, width_px):
    svg = b64decode(source.partition(",")[2]).decode()
    width_pt = float(ElementTree.fromstring(svg).get("viewBox").split()[2])
    sizes = re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg)
    return min(map(float, sizes)) * width_px / width_pt


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_page_is_clean_offline_and_readable(folder, tab, kind):
    address = report(folder, kind).as_uri()
    problems = []
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", problems.append)
    tab.on("request", lambda request: request.url == address or problems.append(request.url))
    for width_px in (1280, 375):
        tab.set_viewport_size({"width": width_px, "height": 800})
        tab.goto(address)
        assert tab.evaluate(OVERFLOWING) == []
        assert min(tab.evaluate(FONT_SIZES)) >= 12
        pictures = tab.evaluate(PICTURES)
        assert pictures
        for source, shown_px, natural_px in pictures:
            assert natural_px > 0
            assert smallest_text_px(source, shown_px) >= LEAST_PX
    assert problems == []
    assert tab.locator("script").count() == 0
    assert tab.inner_text("#rerun").startswith(f"kvsim {COMMANDS[kind].split()[0]} ")
    assert "a secret" not in tab.content()

    tab.emulate_media(media="print")
    tab.set_viewport_size(A4_PX)
    assert tab.evaluate(OVERFLOWING) == []
    facts = tab.locator("dl").bounding_box()  # they follow the decision and the margin
    assert facts["y"] + facts["height"] < A4_PX["height"]
    if "s.yaml" in COMMANDS[kind].split():
        assert tab.locator(".margin").count() >= 2


@pytest.mark.parametrize("kind", ["run", "inspect"])
def test_names_stay_text_on_a_page(folder, tab, kind):
    tab.goto(report(folder, kind).as_uri())
    assert set(TENANTS) <= set(tab.locator("td").all_text_contents())
    assert tab.title().startswith("kvsim")


def test_names_stay_text_in_a_spreadsheet(folder):
    report(folder, "run")
    with (folder / "requests.csv").open(newline="") as file:
        tenants = {row["tenant"] for row in csv.DictReader(file)}
    assert tenants == {"'=1+1", *TENANTS} - {"=1+1"}
