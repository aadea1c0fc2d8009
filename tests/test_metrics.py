import csv
import json
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from math import inf
from random import Random
from urllib.parse import urlencode
from urllib.request import urlopen

import msgspec
import pytest
from scrapes import START, TOKENS, Process, Served, scrape, spelt, write_export, write_reply
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.scenario.histogram import histogram_of, merged
from kvsim.traces.metrics.deploys import deploys

SPAN_S, STEP_S = 600, 30


def process(pod, ready_s, stopped_s):
    """Its last request ends before its last scrape, so that the counters miss nothing."""
    random = Random(f"{pod}{ready_s}")
    last_s = min(stopped_s - 1, SPAN_S) // STEP_S * STEP_S
    served = []
    for _ in range(round((last_s - ready_s) / 3)):
        sent_s, tokens = random.uniform(ready_s, last_s - 9), round(random.lognormvariate(7, 1)) + 1
        first_s = sent_s + random.random()
        end_s, output = first_s + 8 * random.random(), random.randint(1, 400)
        served.append(Served(sent_s, first_s, end_s, tokens, tokens // 3, output))
    return Process(pod, ready_s, stopped_s, served)


# "a" restarts under its own name between two scrapes; "b" is replaced by "c".
FLEET = [
    process(*each) for each in [("a", 0, 215), ("a", 220, inf), ("b", 0, 335), ("c", 400, inf)]
]
SERVED = [each for one in FLEET for each in one.served]
SERIES = {engine: scrape(engine, FLEET, SPAN_S, STEP_S) for engine in ("vllm", "sglang")}


def check_against_the_requests(metrics):
    steps = metrics.steps
    assert (metrics.start_unix_s, metrics.span_s) == (START, SPAN_S)
    for number, step in enumerate(steps):
        ended = [r for r in SERVED if number * STEP_S < r.end_s <= (number + 1) * STEP_S]
        assert step.input_tokens == histogram_of([r.input for r in ended], tuple(TOKENS))
        assert step.output_tokens.total == sum(r.output for r in ended)
        assert step.e2e_s.total == pytest.approx(sum(r.end_s - r.sent_s for r in ended), abs=1e-4)
        assert step.waiting == sum(r.sent_s <= (number + 1) * STEP_S < r.first_s for r in SERVED)
    assert sum(step.hit_tokens for step in steps) == sum(r.cached for r in SERVED)
    assert sum(step.queried_tokens for step in steps) == sum(r.input for r in SERVED)
    assert merged(step.ttft_s for step in steps).count == len(SERVED)
    assert [step.ready_replicas for step in steps] == [2] * 11 + [1] * 2 + [2] * 7
    assert len(metrics.lives) == 4


def command(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments])


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs prometheus and promtool, as in Debian's package 'prometheus'")
    folder = tmp_path_factory.mktemp("prometheus")
    lines = [
        f"{spelt(*key)} {value} {at - 1}\n"  # a scrape is never at the instant of a query
        for series in SERIES.values()
        for key, points in series.items()
        for at, value in points.items()
    ]
    (folder / "samples").write_text("".join(lines) + "# EOF\n")
    (folder / "config.yml").write_text("scrape_configs: []\n")
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
    subprocess.run(backfill, cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--config.file=config.yml", "--storage.tsdb.path=data"]
    flags += ["--storage.tsdb.retention.time=100y", f"--web.listen-address={address}"]
    log = folder / "log"
    with (
        log.open("w") as file,
        subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=file) as server,
    ):
        try:
            for _ in range(1200):
                if "Server is ready" in log.read_text() or server.poll() is not None:
                    break
                time.sleep(0.05)
            assert "Server is ready" in log.read_text()
            yield f"http://{address}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def _no_proxy_and_no_token(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("KVSIM_PROMETHEUS_TOKEN", raising=False)


@pytest.mark.parametrize("engine", SERIES)
def test_a_server_a_saved_query_and_a_csv_agree(prometheus, engine, tmp_path, monkeypatch):
    monkeypatch.setattr("kvsim.traces.metrics.server.POINTS_PER_QUERY", 8)
    select = ["--engine", engine, "--select", f'namespace="{engine}"']
    period = ["--from", "2026-03-03T10:00+01:00", "--until", START + SPAN_S]
    done = command("metrics", "fetch", prometheus, *select, *period, "-o", tmp_path / "m.json")
    assert f"{len(SERVED)} requests in 600 s" in done.stdout
    fetched = kvsim.read_metrics(tmp_path / "m.json")
    check_against_the_requests(fetched)

    query = command("metrics", "query", *select).stdout.strip()
    fields = urlencode({"query": query, "start": START, "end": START + SPAN_S, "step": STEP_S})
    with urlopen(f"{prometheus}/api/v1/query_range?{fields}") as reply:
        (tmp_path / "saved.json").write_bytes(reply.read())
    assert kvsim.read_metrics(tmp_path / "saved.json") == fetched
    answered = {
        (each["metric"].pop("__name__"), tuple(each["metric"].items())): dict(each["values"])
        for each in json.loads((tmp_path / "saved.json").read_text())["data"]["result"]
    }
    for dates in (False, True):
        assert kvsim.read_metrics(write_export(tmp_path / "e.csv", answered, dates)) == fetched


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": 'namespace="none"'}, "matched no series"),
        ({"select": 'pod=~"("'}, "refused: .*regexp"),
        ({"select": 'le!="+Inf"'}, r"partial: .* lacks its bucket"),
        ({"select": 'le=""'}, "partial: it has no vllm:.*_bucket"),
        # More points than a server gives at once: it is asked in parts, and answers each.
        ({"start": START - 12_000 * STEP_S}, "partial: it runs only from 2026-03-03 09:00:00"),
        ({"start": "2026-03-03 09:00"}, "needs a time zone"),
        ({"start": START + 900}, "0 steps"),
    ],
)
def test_an_empty_partial_or_refused_query_says_so(prometheus, options, message):
    options = {"engine": "vllm", "start": START, "end": START + SPAN_S} | options
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.fetch_metrics(prometheus, **options)


@pytest.mark.parametrize(
    ("status", "message"), [(400, "bad Bearer WITHHELD"), (401, "HTTP 401"), (302, "redirects")]
)
def test_a_token_is_sent_to_the_server_and_nowhere_else(status, message, monkeypatch, tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"])
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            error = f'{{"status":"error","error":"bad {asked[-1]}"}}'
            self.wfile.write((error if status == 400 else asked[-1]).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("KVSIM_PROMETHEUS_TOKEN", "s3cret")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        options = ["--engine", "vllm", "--from", "now-1h", "-o", tmp_path / "m.json"]
        done = command("metrics", "fetch", f"http://127.0.0.1:{server.server_port}", *options)
        inline = command(
            "metrics", "fetch", f"http://u:s3cret@127.0.0.1:{server.server_port}", *options
        )
        server.shutdown()
    assert (done.exit_code, inline.exit_code, asked) == (2, 2, ["Bearer s3cret"])
    assert message in done.output
    assert "s3cret" not in done.output + inline.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("engine", SERIES)
def test_counters_are_followed_through_restarts(engine, tmp_path):
    check_against_the_requests(kvsim.read_metrics(write_reply(tmp_path / "a.json", SERIES[engine])))


def relabelled(series, **labels):
    return {(name, tuple((dict(own) | labels).items())): p for (name, own), p in series.items()}


def without(series, word, pod=""):
    return {k: p for k, p in series.items() if not (word in k[0] and pod in dict(k[1])["pod"])}


VLLM = SERIES["vllm"]


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ({}, "matched no series"),
        (VLLM | relabelled(VLLM, job="again"), "scraped twice"),
        (VLLM | relabelled(VLLM, model_name="other"), "several values of model_name"),
        (VLLM | SERIES["sglang"], "several values of engine"),
        (without(VLLM, "generation"), "no vllm:request_generation_tokens_bucket"),
        (without(VLLM, "hits", pod="b"), "no vllm:prefix_cache_hits_total for vllm/b"),
        ({("", labels): p for (_, labels), p in VLLM.items()}, "rates and sums hide restarts"),
        (relabelled(SERIES["sglang"], engine_type="decode"), "disaggregated"),
    ],
)
def test_what_would_give_a_wrong_total_is_refused(series, message, tmp_path):
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.read_metrics(write_reply(tmp_path / "a.json", series))


def test_files_that_hold_something_else_say_what(tmp_path):
    path = tmp_path / "a"
    with pytest.raises(kvsim.InputError, match="partial: a store is down"):
        kvsim.read_metrics(write_reply(path, VLLM, warnings=["a store is down"]))
    header = 'Time,"vllm:prefix_cache_hits_total{pod=""a""}"\n'
    for text, message in {
        "# TYPE vllm:num_requests_running gauge\n": "one scrape",
        '{"kvsim_metrics": 2}': "later kvsim",
        '{"kvsim_metrics": 1}': "damaged",
        f"{header}2026-03-03 09:00:00,1.2 K\n": "a:2: .*'Formatted data' off",
        "Time,Requests\n": "no header",
    }.items():
        path.write_text(text)
        with pytest.raises(kvsim.InputError, match=message):
            kvsim.read_metrics(path)


def test_missed_scrapes_lose_nothing_and_a_pods_past_is_not_traffic(tmp_path):
    gappy = {k: {t: v for t, v in p.items() if t - START not in (90, 120)} for k, p in VLLM.items()}
    metrics = kvsim.read_metrics(write_reply(tmp_path / "a.json", gappy))
    assert (metrics.requests, len(metrics.lives)) == (len(SERVED), 4)
    assert metrics.steps[2].e2e_s == metrics.steps[3].e2e_s
    assert len(kvsim.read_traffic(tmp_path / "a.json")[1].requests) == pytest.approx(
        len(SERVED), abs=2
    )

    old = {
        k: {t: v + 10**6 * (dict(k[1])["pod"] == "c") for t, v in p.items()}
        for k, p in VLLM.items()
    }
    late = kvsim.read_metrics(write_reply(tmp_path / "a.json", old))
    assert late.requests == len(SERVED) - sum(r.end_s <= 420 for r in FLEET[3].served)


@pytest.mark.parametrize("histograms", [True, False])
def test_traffic_has_the_recorded_arrivals_buckets_and_sums(histograms, tmp_path):
    path = write_export(tmp_path / "a.csv", scrape("sglang", FLEET, SPAN_S, STEP_S, histograms))
    _, trace = kvsim.read_traffic(path)
    steps = tuple(range(STEP_S, SPAN_S, STEP_S))
    drawn = histogram_of([each.arrival_ps / 1e12 for each in trace.requests], steps)
    assert drawn.counts == histogram_of([r.sent_s for r in SERVED], steps).counts
    bounds = tuple(TOKENS) * histograms
    for side in ("input", "output"):
        lengths = [getattr(each, f"{side}_tokens") for each in trace.requests]
        real = [getattr(each, side) for each in SERVED]
        assert histogram_of(lengths, bounds) == histogram_of(real, bounds)
    assert sum(each[3] for each in trace.recorded_hits) == sum(r.cached for r in SERVED)
    notes = " ".join(trace.notes)
    assert "DRAWN from metrics" in notes
    assert ("exponential" in notes) is not histograms


def test_init_takes_the_engine_the_replicas_and_the_deploy_from_metrics(tmp_path):
    path = write_export(tmp_path / "a.csv", SERIES["sglang"], dates=True)
    moved = [line[1:] + line[:1] for line in csv.reader(path.read_text().splitlines())]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Panel"], *moved])
    started = kvsim.init(path, tmp_path / "s.yaml", model="meta-llama/Llama-3.1-8B", gpu="H100")
    scenario = kvsim.load_scenario(tmp_path / "s.yaml")
    assert (scenario.engine.kind, scenario.fleet.replicas) == ("sglang", 2)
    assert [change.kind for change in scenario.changes] == ["rollout"]
    assert "hit rate of 33.3%" in " ".join(started.placeholders)
    assert kvsim.run(scenario).summary.requests == len(SERVED)


@pytest.mark.parametrize(
    "change",
    [
        {"rollout": {"max_surge": 0, "max_unavailable": 1, "startup_s": 100}},
        {"rollout": {"max_surge": 2, "max_unavailable": 0, "startup_s": 100}},
        {"rollout": {"max_surge": 1, "max_unavailable": 1, "startup_s": 100}},
        {"scale": {"replicas": 6}},
        {"scale": {"replicas": 3}},
        {"crash": {"detect_s": 0, "down_s": 40}},
    ],
)
def test_changes_are_recovered_from_the_lives_of_pods(change, tmp_path):
    scenario = {
        "workload": {"generate": {"duration_s": 700, "requests_per_s": 0.1}},
        "engine": {"kind": "vllm", "kv_tokens": 10**5, "cost": {"step_ms": 1}},
        "fleet": {"replicas": 4, "startup_s": 100},
        "changes": [{"at_s": 105, **change}],
    }
    lives = kvsim.run(scenario).replicas.fillna(inf)
    fleet = [Process(str(n), x.ready_s, x.removed_s, SERVED[:3]) for n, x in lives.iterrows()]
    metrics = kvsim.read_metrics(write_reply(tmp_path / "a.json", scrape("vllm", fleet, 700, 10)))
    assert msgspec.to_builtins(deploys(metrics, 100)) == scenario["changes"]
