"""Reading Mooncake files, the prefix tree, and the chat generator."""

import bz2
import gzip
import json
import lzma
from itertools import takewhile
from random import Random
from statistics import fmean

import pytest
from random_cases import random_rows, write_rows

import kvsim
from kvsim.scenario.generate import Generate
from kvsim.scenario.workload import Workload
from kvsim.traces.tree import common_prefix
from kvsim.traces.workload import load_trace

ROWS = [
    {"timestamp": 0, "input_length": 1100, "output_length": 200, "hash_ids": [1, 2, 3]},
    {"timestamp": 9000, "input_length": 1600, "output_length": 50, "hash_ids": [1, 2, 4, 5]},
    {"timestamp": 9500, "input_length": 600, "output_length": 7, "hash_ids": [1, 6]},
]
TEXT = "".join(json.dumps(row) + "\n" for row in ROWS)


def load(path, **keys):
    return load_trace(Workload(trace=str(path), **keys), 0, print)


def shared(trace, one, other):
    limit = min(each.input_tokens + each.output_tokens for each in (one, other))
    chains = [trace.chains[trace.requests.index(each)] for each in (one, other)]
    return common_prefix(*chains, limit)


def content(trace):
    first = trace.requests[0]
    return [
        (each.arrival_ps, each.input_tokens, each.output_tokens, shared(trace, first, each))
        for each in trace.requests
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_tree_gives_the_common_prefix_of_any_two_requests(seed, tmp_path):
    rows = random_rows(Random(seed), 40)
    trace = load(write_rows(tmp_path / "t", rows), arrivals="exact", reuse_outputs=False)
    texts = [row["hash_ids"] + row["output_hash_ids"] for row in rows]
    for one in trace.requests:
        for other in trace.requests:
            pairs = zip(texts[one.index], texts[other.index], strict=False)
            expected = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            assert shared(trace, one, other) == expected


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("t.jsonl.gz", gzip.compress(TEXT.encode())),
        ("t.jsonl.xz", lzma.compress(TEXT.encode())),
        ("t.jsonl.bz2", bz2.compress(TEXT.encode())),
        ("windows.jsonl", TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("capitals.jsonl", TEXT.upper().encode()),
        ("extra.jsonl", TEXT.replace("}", ', "text": "hello"}').encode()),
        ("unsorted.jsonl", "\n".join(reversed(TEXT.splitlines())).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    expected = [(0, 1100, 200, 1300), (9 * 10**12, 1600, 50, 1300), (95 * 10**11, 600, 7, 512)]
    assert content(load(tmp_path / name)) == expected


def test_answers_return_unless_the_scenario_or_the_lengths_say_otherwise(tmp_path):
    path = write_rows(tmp_path / "t", ROWS)
    assert content(load(path))[1][3] == 1100 + 200
    assert content(load(path, reuse_outputs=False))[1][3] == 1024
    write_rows(tmp_path / "t", [ROWS[0] | {"output_length": 900}, *ROWS[1:]])
    assert content(load(path))[1][3] == 1024


def test_ties_of_a_coarse_clock_are_spread_and_deliberate_bursts_are_not(tmp_path):
    def arrivals_s(sizes, **keys):
        rows = [
            ROWS[2] | {"timestamp": 3000 * n} for n, size in enumerate(sizes) for _ in range(size)
        ]
        trace = load(write_rows(tmp_path / "t", rows), **keys)
        return [each.arrival_ps / 1e12 for each in trace.requests]

    sizes = Random(0).choices(range(5, 15), k=100)
    exact, spread = arrivals_s(sizes, arrivals="exact"), arrivals_s(sizes)
    delays = [late - early for early, late in zip(exact, spread, strict=True)]
    assert spread == sorted(set(spread))
    assert 0 <= min(delays) < max(delays) < 3
    assert fmean(delays) == pytest.approx(1.5, abs=0.1)
    assert len(set(arrivals_s([8] * 100))) == 100


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"timestamp": 1, "input_length": 5', "one JSON object on each line"),
        ('{"timestamp": 1, "input_length": 5, "hash_ids": [1]}', "output_length"),
        (json.dumps(ROWS[0] | {"input_length": -5}), "input_length"),
        (json.dumps(ROWS[0] | {"timestamp": "noon"}), "timestamp"),
        (json.dumps(ROWS[0] | {"hash_ids": [1]}), "1 hash_ids do not fit"),
        (json.dumps(ROWS[0] | {"wait_for": ["a"]}), "dependencies"),
        ("[" * 100_000, "one JSON object on each line"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_row_is_named_by_file_and_line(line, cause, tmp_path):
    (path := tmp_path / "t.jsonl").write_text(TEXT + line)
    with pytest.raises(kvsim.InputError, match=cause) as error:
        load(path)
    assert error.value.where == f"{path}:4"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no requests"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (gzip.compress(TEXT.encode())[:-20], "unreadable"),
        (json.dumps(ROWS[0] | {"timestamp": 1_790_000_000}).encode(), "time_unit"),
    ],
    ids=["empty", "utf-16", "truncated", "unix-seconds"],
)
def test_a_file_that_cannot_be_used_says_why(data, cause, tmp_path):
    (tmp_path / "t").write_bytes(data)
    with pytest.raises(kvsim.InputError, match=cause):
        load(tmp_path / "t")


def test_generated_chat_has_the_rate_and_lengths_asked_for():
    chat = Generate(duration_s=2000, requests_per_s=10, turns=4, think_s=10)
    trace = load_trace(Workload(generate=chat), 0, print)
    requests = trace.requests
    assert len(requests) == pytest.approx(20_000, rel=0.05)
    assert fmean(each.output_tokens for each in requests) == pytest.approx(250, rel=0.03)
    # A request is turn 4 on average, after three questions and answers.
    mean_prompt = 1000 + 3 * (300 + 250) + 300
    assert fmean(each.input_tokens for each in requests) == pytest.approx(mean_prompt, rel=0.05)
    session = next(each.session for each in requests if each.input_tokens > 5000)
    turn, follow_up = [each for each in requests if each.session == session][-2:]
    assert shared(trace, turn, follow_up) == turn.input_tokens + turn.output_tokens
    assert len(load_trace(Workload(generate=chat), 1, print).requests) != len(requests)
