"""What the engines would have exported for some served requests, written out from their source."""

import csv
import json
from bisect import bisect_right
from datetime import UTC, datetime
from itertools import accumulate
from math import inf
from typing import NamedTuple

START = 1_772_528_400  # 2026-03-03 09:00 UTC
TOKENS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000]
SECONDS = {
    "vllm": (
        "0.001 0.005 0.01 0.02 0.04 0.06 0.08 0.1 0.25 0.5 0.75 1 2.5 5 7.5 10 20 40 80 160",
        "0.3 0.5 0.8 1 1.5 2 2.5 5 10 15 20 30 40 50 60 120 240",
    ),
    "sglang": ("0.1 0.2 0.4 0.6 0.8 1 2 4 6 8 10 20 40 60 80 100 200",) * 2,
}


class Served(NamedTuple):
    sent_s: float
    first_s: float
    end_s: float
    input: int
    cached: int
    output: int


class Process(NamedTuple):
    pod: str
    ready_s: float
    stopped_s: float
    served: list[Served]


def processes_of(result, pod="pod-{}".format):
    processes = []
    for number, life in result.replicas.fillna(inf).iterrows():
        rows = result.requests.query(f"replica == {number} and outcome == 'completed'")
        columns = ["arrival_s", "first_token_s", "finished_s"]
        columns += ["input_tokens", "cached_tokens", "output_tokens"]
        served = [Served(*row) for row in rows[columns].itertuples(index=False)]
        processes.append(Process(pod(number), life.ready_s, life.stopped_s, served))
    return processes


def scrape(engine, processes, span_s, step_s, histograms=True):
    """Samples by Unix time, for each name and its labels."""
    series = {}
    for process in processes:
        times = [
            t for t in range(0, span_s + 1, step_s) if process.ready_s <= t < process.stopped_s
        ]
        for name, more, events in _families(engine, process.served, histograms):
            events = sorted(events)
            instants = [at for at, _ in events]
            sums = [0, *accumulate(amount for _, amount in events)]
            labels = {"model_name": "m", "namespace": engine, "pod": process.pod} | more
            is_lazy = engine == "sglang" and process.ready_s > 0 and not name.endswith("_reqs")
            first_s = min([each.first_s for each in process.served], default=inf)
            if name == "cached_tokens_total":
                first_s = min(instants, default=inf)
            points = series.setdefault((f"{engine}:{name}", tuple(labels.items())), {})
            for t in times:
                if not is_lazy or t >= first_s:
                    points[START + t] = round(sums[bisect_right(instants, t)], 6)
    return {key: points for key, points in series.items() if points}


def _families(engine, served, histograms):
    def histogram(name, bounds, pairs):
        yield f"{name}_sum", {}, pairs
        for bound in (*map(float, bounds), inf):
            label = {"le": "+Inf" if bound == inf else str(bound)}
            yield f"{name}_bucket", label, [(at, 1) for at, value in pairs if value <= bound]

    def gauge(start, end):
        return [(r[start], 1) for r in served] + [(r[end], -1) for r in served]

    inputs, outputs = [(r.end_s, r.input) for r in served], [(r.end_s, r.output) for r in served]
    ttft, e2e = (each.split() for each in SECONDS[engine])
    yield from histogram(
        "time_to_first_token_seconds", ttft, [(r.first_s, r.first_s - r.sent_s) for r in served]
    )
    yield from histogram(
        "e2e_request_latency_seconds", e2e, [(r.end_s, r.end_s - r.sent_s) for r in served]
    )
    if engine == "vllm":
        yield from histogram("request_prompt_tokens", TOKENS, inputs)
        yield from histogram("request_generation_tokens", TOKENS, outputs)
        yield "prefix_cache_queries_total", {}, [(r.first_s, r.input) for r in served]
        yield "prefix_cache_hits_total", {}, [(r.first_s, r.cached) for r in served]
        yield "num_requests_waiting", {}, gauge(0, 1)
        yield "num_requests_running", {}, gauge(1, 2)
        return
    if histograms:
        yield from histogram("prompt_tokens_histogram", TOKENS, inputs)
        yield from histogram("generation_tokens_histogram", TOKENS, outputs)
    yield "prompt_tokens_total", {}, inputs
    yield "generation_tokens_total", {}, outputs
    yield "num_requests_total", {}, [(r.end_s, 1) for r in served]
    hits = [(r.end_s, r.cached) for r in served if r.cached]
    yield "cached_tokens_total", {"cache_source": "device"}, hits
    for rank in "01":
        yield "num_queue_reqs", {"tp_rank": rank}, gauge(0, 1)
        yield "num_running_reqs", {"tp_rank": rank}, gauge(1, 2)


def spelt(name, labels, comma=","):
    return name + "{" + comma.join(f'{key}="{value}"' for key, value in labels) + "}"


def write_reply(path, series, **more):
    result = [
        {
            "metric": {"__name__": name, **dict(labels)},
            "values": [[t, str(v)] for t, v in p.items()],
        }
        for (name, labels), p in series.items()
    ]
    data = {"resultType": "matrix", "result": result}
    path.write_text(json.dumps({"status": "success", "data": data, **more}))
    return path


def write_export(path, series, dates=False):
    """As Grafana writes series that are joined by time."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Time", *(spelt(*key, ", ") for key in series)])
        for t in sorted(set().union(*series.values())):
            time = (
                datetime.fromtimestamp(t, UTC).strftime("%Y-%m-%d %H:%M:%S") if dates else t * 1000
            )
            writer.writerow([time, *(points.get(t, "") for points in series.values())])
    return path
