"""`kvsim curve` and `kvsim trace inspect`, against caches of single blocks and hand arithmetic."""

import json
from collections import OrderedDict
from random import Random

import pytest
from random_cases import write_rows
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.studies.curve import Curve
from kvsim.studies.inspection import Inspection
from kvsim.traces.reuse import without_answers
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

BLOCK = 8


def random_rows(seed, count=80):
    """Prompts that repeat, cut short or extend earlier ones. A partial block has its own id."""
    random, texts, rows, ids, time_ms = Random(seed), [()], [], {}, 0
    for _ in range(count):
        text = random.choice(texts)
        text = text[: random.choice([len(text), random.randint(0, len(text))])]
        text += (random.randrange(3),) * random.choice([not text, random.randint(1, 40)])
        texts.append(text)
        time_ms += random.choice([0, 1000, random.randrange(5000)])
        blocks = [text[:end] for end in range(BLOCK, len(text) + BLOCK, BLOCK)]
        row = {"timestamp": time_ms, "input_length": len(text), "output_length": 3}
        row["hash_ids"] = [ids.setdefault(block, len(ids)) for block in blocks]
        rows.append(row | ({"cache_salt": "a"} if random.random() < 0.2 else {}))
    return rows


def lru_hits(rows, capacity, ttl_s, block=BLOCK):
    cache, hits = OrderedDict(), 0
    for row in rows:
        keys = [(row.get("cache_salt"), each) for each in row["hash_ids"]]
        alive = [key in cache and row["timestamp"] - cache[key] <= ttl_s * 1000 for key in keys]
        hits += min([*alive, False].index(False) * block, row["input_length"])
        for key in reversed(keys):
            cache[key] = row["timestamp"]
            cache.move_to_end(key)
        while len(cache) > capacity // block:
            cache.popitem(last=False)
    return hits


def random_tree(seed):
    """A trace whose sequences share single tokens, answers too, and those sequences spelt out."""
    random, requests, forks, texts = Random(seed), [], Forks(), []
    for index in range(50):
        parent = random.randrange(-1, index)
        start = texts[parent][: random.randint(1, len(texts[parent]))] if parent >= 0 else []
        texts.append(start + [(index, each) for each in range(random.randint(2, 9))])
        prompt = random.randint(max(1, len(start) - 2), len(texts[-1]) - 1)
        requests.append(Request(index, index * 10**12, prompt, len(texts[-1]) - prompt))
        forks.append(parent, len(start))
    return Trace(requests, forks), texts


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.mark.parametrize("seed", range(25))
def test_a_curve_is_that_of_a_cache_of_blocks(seed, tmp_path):
    rows = random_rows(seed)
    path = write_rows(tmp_path / "t.jsonl", rows)
    capacities, ttls_s = [400, 0, 7, 8, 30, 64, 100, 150, 10**6, 64], [0, 1, 7.5, 30, 10**5]
    overrides = {"workload.block_size": BLOCK}
    summary = kvsim.curve(path, overrides, capacity_tokens=capacities, ttl_s=ttls_s).summary
    assert [(each.capacity_tokens, each.ttl_s, each.hit_tokens) for each in summary.points] == [
        (size, ttl_s, lru_hits(rows, size, ttl_s)) for ttl_s in ttls_s for size in capacities
    ]
    ideal = lru_hits(rows, 10**9, 10**9)
    assert kvsim.inspect_trace(path, overrides).summary.ideal_hit_tokens == ideal
    assert len(summary.needs) == 4
    for need in summary.needs:
        wanted, size = ideal * need.percent_of_ideal / 100, need.capacity_tokens
        assert lru_hits(rows, size - 1, 10**9) < wanted <= lru_hits(rows, size, 10**9)
        ttl_s = need.ttl_s
        assert lru_hits(rows, 10**9, ttl_s - 1e-4) < wanted <= lru_hits(rows, 10**9, ttl_s + 1e-4)


@pytest.mark.parametrize("seed", range(15))
def test_answers_take_room_and_give_hits_as_in_a_cache_of_tokens(seed):
    trace, texts = random_tree(seed)
    whole = [
        {"timestamp": 1000 * each.index, "input_length": each.input_tokens, "hash_ids": text}
        for each, text in zip(trace.requests, texts, strict=True)
    ]
    prompts = [row | {"hash_ids": row["hash_ids"][: row["input_length"]]} for row in whole]
    curve = Curve(trace, None)
    for point in curve.at([5, 20, 60, 1000], [3, 100]):
        limits = point.capacity_tokens, point.ttl_s, 1
        assert point.hit_tokens == lru_hits(prompts, *limits)
        assert point.token_hit_rate_with_answers == lru_hits(whole, *limits) / curve.input_tokens
    bare = Curve(Trace(trace.requests, without_answers(trace.requests, trace.forks)), None)
    assert bare.answers.hits == bare.prompts.hits == curve.prompts.hits != curve.answers.hits


@pytest.fixture
def chat(tmp_path):
    """Two sessions behind one block of system prompt. The first returns with its answer."""
    rows = [
        (0, 1124, 400, [0, 1, 2], "a"),
        (10, 1000, 100, [0, 3], "b"),
        (70, 1600, 100, [0, 1, 4, 5], "a"),
    ]
    rows = [
        {"timestamp": 1000 * s, "input_length": tokens, "output_length": output}
        | {"hash_ids": ids, "session_id": name, "tenant": f"<script>{name}"}
        for s, tokens, output, ids, name in rows
    ]
    return write_rows(tmp_path / "chat.jsonl", rows)


@pytest.mark.parametrize("reuse", ["null", "true", "false"])
def test_inspection_by_hand_whatever_the_choice_about_answers(chat, reuse):
    result = invoke("trace", "inspect", chat, "--json", "--set", f"workload.reuse_outputs={reuse}")
    summary = json.loads(result.stdout)
    assert (summary["requests"], summary["input_tokens"]) == (3, 3724)
    assert summary["ideal_token_hit_rate"] == (512 + 1024) / 3724
    assert summary["ideal_token_hit_rate_with_answers"] == (512 + 1524) / 3724
    assert summary["ideal_block_hit_rate"] == 3 / 9
    assert summary["requests_per_s"] == {"mean": 3 / 70, "busiest_minute": 2 / 60}
    assert summary["input_tokens_per_s"]["busiest_minute"] == 2124 / 60
    assert summary["input_length"]["p50"] == 1124
    assert summary["burstiness"]["gap_cv"] == pytest.approx(25 / 35)
    assert (summary["sessions"]["count"], summary["sessions"]["gap_s"]["max"]) == (2, 70)
    assert summary["reuse_gap_s"] == {"p50": 60, "p90": 70, "p99": 70}
    assert summary["working_set"]["distinct_tokens"] == 1124 + 488 + 576
    assert summary["working_set"]["peak_awaited_tokens"] == 1024
    assert [tuple(each.values()) for each in summary["prefixes"]] == [
        (1024, [], 2, 1, 1024),
        (512, [], 3, 2, 512),
    ]
    assert [each["ideal_token_hit_rate"] for each in summary["by"]["tenant"]] == [
        1024 / 2724,
        0.512,
    ]
    assert "pooled" in summary["notes"][0]


def test_a_part_of_a_trace_keeps_both_figures(chat):
    summary = kvsim.inspect_trace(chat, {"workload.only": {"tenant": "<script>a"}}).summary
    assert summary.ideal_hit_tokens == 1024
    assert summary.ideal_token_hit_rate_with_answers == 1524 / 2724


def test_prefixes_name_their_segments_and_reported_hits_count_their_own_requests():
    requests, forks = [Request(index, index, 100, 1) for index in range(3)], Forks()
    system = Mark(Mark(None, 10, 0), 40, 1)
    for request in requests:
        request.session, request.last_mark = request.index, Mark(system, 100, 2)
        forks.append(request.index - 1, 40 if request.index else 0)
    requests[2].reported_cached_tokens = 32
    trace = Trace(requests, forks)
    trace.segments = [Segment(name, "messages") for name in ("tools", "rules", "question")]
    summary = Inspection(trace).summary
    assert [each.segments for each in summary.prefixes] == [["tools", "rules"]]
    reported = summary.reported
    assert (reported.requests, reported.token_hit_rate) == (1, 0.32)
    assert reported.ideal_token_hit_rate == 0.4


def test_poisson_arrivals_have_a_burstiness_of_one():
    workload = {"generate": {"turns": 1, "requests_per_s": 0.3, "duration_s": 18_000}}
    burstiness = kvsim.inspect_trace({"workload": workload}).summary.burstiness
    assert burstiness.gap_cv == pytest.approx(1, abs=0.05)
    assert burstiness.minute_dispersion == pytest.approx(1, abs=0.25)


def test_gib_follow_from_the_model(chat):
    words = "--model", "Llama-3.1-70B", "--kv-cache-dtype", "fp8", "--capacity-gib", "5"
    result = invoke("curve", chat, "--json", "--capacity-tokens", "1.5k", *words)
    token_bytes = 80 * 8 * 2 * 128  # layers, KV heads, key and value, their width
    points = json.loads(result.stdout)["points"]
    assert [(each["capacity_tokens"], each["capacity_gib"]) for each in points] == [
        (1500, 1500 * token_bytes / 2**30),
        (5 * 2**30 // token_bytes, 5),
    ]


def test_default_points_reach_the_ideal_on_both_axes(chat):
    curve = kvsim.curve(chat)
    table, ideal = curve.table, curve.summary.ideal_token_hit_rate
    for rates in (
        table[table[axis].isna()].token_hit_rate for axis in ("ttl_s", "capacity_tokens")
    ):
        assert rates.is_monotonic_increasing
        assert rates.iloc[0] < rates.iloc[-1] == ideal


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--capacity-tokens", "1,000,000"], "write 1000"),
        (["--capacity-tokens", "lots"], "expected a number"),
        (["--ttl-s", "-1"], "from 0"),
        (["--ttl-s", "nan"], "from 0"),
        (["--capacity-gib", "80"], "needs a model"),
        (["--kv-cache-dtype", "fp8"], "needs a model"),
        (["--model", "Llama-3.1-8B", "--kv-cache-dtype", "int3"], "unknown KV cache type"),
        (["--format", "moon"], "unknown format"),
    ],
)
def test_bad_options_are_refused(chat, words, cause):
    result = invoke("curve", chat, *words)
    assert (result.exit_code, cause in result.stderr) == (2, True)


@pytest.mark.parametrize("command", [["curve"], ["trace", "inspect"]])
def test_pages_keep_names_as_text_and_need_no_reuse(chat, command, tmp_path):
    row = {"timestamp": 0, "input_length": 5, "output_length": 1, "hash_ids": [1]}
    for trace, rate in ((chat, "41.2%"), (write_rows(tmp_path / "one.jsonl", [row]), "0.0%")):
        result = invoke(*command, trace, "--report", page := tmp_path / "page.html")
        assert (result.exit_code, rate in result.stdout) == (0, True)
        assert rate in page.read_text()
        assert "<script>" not in page.read_text()
