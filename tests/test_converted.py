"""Converted traces: nothing lost, no name kept, and damage noticed."""

import json
from random import Random

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from random_cases import write_rows
from test_reuse import BLOCK, invoke, lru_hits, random_rows

import kvsim
from kvsim.traces.masks import KEY_VARIABLE, LABELS
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.stored import fields_of
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

KEY = "sixteen bytes or more"
ENGINE = {"kv_tokens": 40_000, "cost": {"step_ms": 10, "per_token_ms": 0.02}}


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)


def read(*paths, **workload):
    return kvsim.read_traffic({"workload": {"trace": list(map(str, paths)), **workload}})[1]


def tree(*pairs):
    forks = Forks()
    for pair in pairs:
        forks.append(*pair)
    return forks


def plain(value):
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, Request | Mark | Segment | Forks):
        return {name: plain(each) for name, each in fields_of(value).items()}
    return value


def full_trace():
    """Every field differs from its default somewhere."""
    requests = [Request(2 - row, row * (10**20 + 1), 100 + row, 10) for row in range(3)]
    for name, default in fields_of(Request(0, 0, 0, 0)).items():
        if type(default) is int and getattr(requests[1], name) == default:
            setattr(requests[1], name, 1)
    requests[0].priority, requests[0].session, requests[2].session = -5, 0, 0
    requests[2].model = requests[0].model = 1
    requests[0].marks_only = True
    requests[0].breakpoints, requests[2].breakpoints = ((10, 3600), (40, 300)), ((102, 300),)
    system = Mark(Mark(None, 10, 1), 40, 0)
    requests[0].last_mark, requests[2].last_mark = Mark(system, 100, 1), Mark(system, 102, 0)
    trace = Trace(requests, tree((-1, 0), (0, 40), (0, 101)))
    trace.prompt_forks = tree((-1, 0), (0, 40), (0, 96))
    trace.answer_forks = tree((-1, 0), (0, 40), (0, 102))
    trace.tenants, trace.tasks = ["", "Secret Corp"], ["", "secret-task"]
    trace.users, trace.models = ["", "secret@example.com"], ["", "secret/model"]
    trace.segments = [Segment("secret-rules", "system"), Segment("user", "messages")]
    first = trace.segments[0]
    first.scope, first.changes, first.owner, first.version = "all", "never", "secrets", "secret2"
    trace.origin_ps, trace.has_sessions, trace.block_size = 17 * 10**20 + 1, False, 16
    trace.recorded_hits = [(0, 2 * 10**20, 300, 100)]
    trace.answer_cache_hits, trace.failed_calls = 7, 2
    trace.format, trace.source_format, trace.sharing = "converted", "weka", "estimated"
    trace.notes, trace.answer_note = ["The clock's tick is 3 s, at 5 tokens/s."], "Answers return."
    return trace


def conversations(path):
    """Sessions that return with their answers, on a clock that ticks every second."""
    random, rows, fresh = Random(1), [], iter(range(1, 10**6))
    for session in range(40):
        second, ids, tokens = random.randrange(20), [0], 600
        for _ in range(random.randint(1, 4)):
            ids += [next(fresh) for _ in range(-(-tokens // 512) - len(ids))]
            row = {"timestamp": 1000 * second, "input_length": tokens, "output_length": 40}
            rows.append(row | {"hash_ids": ids, "session_id": session, "model": f"m{session % 2}"})
            second, ids, tokens = second + random.randint(2, 5), ids[: tokens // 512], tokens + 700
    return write_rows(path, rows)


def simulated(workload, folder, **more):
    fleet = {"replicas": 3, "router": "session-modulo"}
    result = kvsim.run({"workload": workload, "engine": ENGINE, "fleet": fleet, **more})
    kvsim.save_requests(result, folder / "requests.csv")
    return msgspec.json.encode(result.summary), (folder / "requests.csv").read_bytes()


def test_every_field_comes_back(tmp_path):
    trace = full_trace()
    blanks = Request(0, 0, 0, 0), Segment("", ""), Trace([], Forks())
    for blank, filled in zip(blanks, (trace.requests, trace.segments, [trace]), strict=True):
        for name, default in fields_of(blank).items():
            used = any(plain(getattr(each, name)) != plain(default) for each in filled)
            assert used or name == "paths", f"give {name} a value in full_trace"
    kvsim.save_trace(trace, tmp_path / "t.parquet", keep=LABELS)
    back = read(tmp_path / "t.parquet")
    for name in fields_of(trace).keys() - {"chains", "paths"}:
        assert plain(getattr(back, name)) == plain(getattr(trace, name)), name
    assert back.requests[0].last_mark.previous is back.requests[2].last_mark.previous


def test_choices_made_after_converting_give_the_bytes_of_the_source(tmp_path):
    source, converted = conversations(tmp_path / "t.jsonl"), str(tmp_path / "t.parquet")
    assert invoke("trace", "convert", source, "-o", converted).exit_code == 0
    choices = [{}, {"reuse_outputs": False}, {"arrivals": "exact"}, {"pool_models": True}]
    choices += [{"rate_scale": 2}, {"from_s": 5}, {"reuse_outputs": True, "block_size": 512}]
    outcomes = []
    for choice in choices:
        outcomes.append(simulated({"trace": source, **choice}, tmp_path, seed=3))
        assert simulated({"trace": converted, **choice}, tmp_path, seed=3) == outcomes[-1], choice
    assert len(set(outcomes)) == len(choices) - 1
    one, other = (kvsim.curve(each).summary for each in (source, converted))
    assert one == other
    assert one.ideal_token_hit_rate < one.ideal_token_hit_rate_with_answers


@pytest.mark.parametrize("reuse_outputs", [None, False])
def test_generated_traffic_simulates_as_its_description(reuse_outputs, tmp_path):
    workload = {"generate": {"requests_per_s": 2, "duration_s": 60, "think_s": 5, "tenant": "shop"}}
    kvsim.convert_trace({"workload": workload}, path := tmp_path / "t.parquet")
    choice = {"reuse_outputs": reuse_outputs}
    expected = simulated(workload | choice, tmp_path)
    assert simulated({"trace": str(path)} | choice, tmp_path)[1] == expected[1]


def test_no_name_or_path_is_in_the_file(tmp_path):
    trace = full_trace()
    trace.paths = ("/data/secret plans/log.csv",)
    trace.requests[1].session_id = 4915112345678
    trace.notes += [
        "Secret Corp sends secret-task, as 'secret things' (secret@example.com).",
        "Read /data/secret plans/log.csv with C:\\secret\\tokenizer and secret.json.",
        "Not read as traffic: secret one, secret two.",
    ]
    kvsim.save_trace(trace, path := tmp_path / "t.parquet")
    table = pq.read_table(path)
    content = f"{table.to_pydict()}{table.schema.metadata}{path.read_bytes()}"
    assert "secret" not in content.lower()
    assert "4915112345678" not in content
    back = read(path)
    assert back.notes[0] == trace.notes[0]
    assert (back.segments[0].part, back.segments[1].name) == ("system", "user")


def test_hashes_agree_only_under_one_key(tmp_path, monkeypatch):
    kvsim.save_trace(full_trace(), source := tmp_path / "t.parquet", keep=LABELS)

    def names(*words):
        result = invoke("trace", "convert", source, "-o", tmp_path / "out.parquet", *words)
        assert result.exit_code == 0, result.output
        trace = read(tmp_path / "out.parquet")
        return trace.tenants[1], trace.tasks[1]

    assert names() != names()
    (key_file := tmp_path / "key").write_text(KEY + "\n")
    keyed = names("--key-file", key_file)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    assert names() == keyed
    assert names("--keep", "task,model") == (keyed[0], "secret-task")


def test_files_converted_apart_share_nothing_and_say_so(tmp_path):
    paths, parts = [tmp_path / "a.parquet", tmp_path / "b.parquet"], []
    for seed, path in enumerate(paths):
        rows = [
            row | {"tenant": "ab"[seed] + "c"[: row["input_length"] % 2]}
            for row in random_rows(seed)
        ]
        source = write_rows(tmp_path / "t.jsonl", rows)
        kvsim.convert_trace(source, path, {"workload.block_size": BLOCK}, keep="tenant")
        parts.append(kvsim.inspect_trace(path).summary)
    both = kvsim.inspect_trace(paths)
    assert both.summary.ideal_hit_tokens == sum(each.ideal_hit_tokens for each in parts)
    assert both.summary.sessions.count == sum(each.sessions.count for each in parts)
    assert {*both.summary.by["tenant"]} == {row for each in parts for row in each.by["tenant"]}
    assert both.requests.arrival_s.is_monotonic_increasing
    assert sorted(both.requests["index"]) == list(range(160))
    assert any("cannot be known" in note for note in both.summary.notes)


def test_merged_files_keep_their_clocks_and_segments(tmp_path):
    later = full_trace()
    later.origin_ps += 5
    later.segments[1].name = "tools"
    for name, trace in (("b", full_trace()), ("a", later)):
        kvsim.save_trace(trace, tmp_path / f"{name}.parquet", key=KEY)
    both = read(tmp_path)
    first, second = both.requests[:2]
    assert (first.arrival_ps, second.arrival_ps, len(both.tenants)) == (0, 5, 2)
    assert [both.segments[each.last_mark.segment].name for each in (first, second)] == [
        "user",
        "tools",
    ]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("parent", [-1, 1, 0]),
        ("parent", [-1, -1, 0]),
        ("shared_tokens", [0, 40, 111]),
        ("prompt_shared_tokens", [0, 0, 96]),
        ("input_tokens", [0, 101, 102]),
        ("output_tokens", [10, None, 10]),
        ("arrival_ns", [5, 4, 6]),
        ("tenant", [0, 2, 0]),
        ("known_mark", [0, -1, 1]),
        ("mark_segments", [[1, 0, 2], [], [0]]),
        ("mark_ends", [[10, 40], [], [102]]),
        ("index", ["a", "b", "c"]),
    ],
)
def test_impossible_values_are_refused(column, values, tmp_path):
    kvsim.save_trace(full_trace(), path := tmp_path / "t.parquet")
    table = pq.read_table(path)
    table = table.set_column(table.column_names.index(column), column, pa.array(values))
    pq.write_table(table, path, compression="none")
    with pytest.raises(kvsim.InputError, match=r"t\.parquet: is damaged"):
        read(path)


def test_a_newer_or_cut_file_is_refused_and_a_changed_byte_never_misread(tmp_path):
    kvsim.save_trace(full_trace(), path := tmp_path / "t.parquet", key=KEY)
    content, table, expected = path.read_bytes(), pq.read_table(path), plain(read(path).requests)
    for place in range(200, len(content), 61):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            back = read(path)
        except kvsim.InputError:
            continue
        assert plain(back.requests) == expected
    path.write_bytes(content[:-100])
    with pytest.raises(kvsim.InputError, match="is damaged"):
        read(path)
    table = table.replace_schema_metadata(table.schema.metadata | {b"kvsim.version": b"2"})
    pq.write_table(table, path, compression="none")
    with pytest.raises(kvsim.InputError, match="needs a newer kvsim"):
        read(path)


@pytest.mark.parametrize("size", [1, 4, 8, 24])
def test_an_export_has_the_hits_that_it_states(size, tmp_path):
    rows = random_rows(size)
    source, path = write_rows(tmp_path / "t.jsonl", rows), tmp_path / "out.jsonl"
    saved = kvsim.convert_trace(source, path, {"workload.block_size": BLOCK}, block_size=size)
    written = [json.loads(line) for line in path.read_text().splitlines()]
    for row, original in zip(written, rows, strict=True):
        assert len(row["hash_ids"]) == -(-row["input_length"] // size)
        assert {**row, "hash_ids": 0}.items() <= {**original, "hash_ids": 0}.items()
    hits, ideal = lru_hits(written, 10**9, 10**9, size), lru_hits(rows, 10**9, 10**9)
    assert hits == ideal if size <= BLOCK else hits < ideal
    rate = hits / sum(row["input_length"] for row in rows)
    assert any(f"{rate:.2%} in the file" in note for note in saved.notes)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["t.jsonl", "-o", "t.jsonl"], "not overwritten"),
        ([".", "-o", "t.jsonl"], "not overwritten"),
        (["s.yaml", "-o", "t.jsonl"], "not overwritten"),
        (["t.jsonl", "-o", "o.csv"], ".parquet or .jsonl"),
        (["t.jsonl", "-o", "o.parquet", "--block-size", "16"], "is for .jsonl"),
        (["t.jsonl", "-o", "o.jsonl", "--block-size", "0"], "block size from 1"),
        (["t.jsonl", "-o", "o.jsonl", "--keep", "task"], "are for .parquet"),
        (["t.jsonl", "-o", "o.parquet", "--keep", "tasks"], "did you mean 'task'"),
        (["t.jsonl", "-o", "o.parquet", "--key-file", ".key"], "can be guessed"),
    ],
)
def test_a_refusal_changes_no_file(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    conversations(tmp_path / "t.jsonl")
    (tmp_path / ".key").write_text("short")
    if "s.yaml" in words:
        (tmp_path / "s.yaml").write_text("workload: {trace: t.jsonl}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = invoke("trace", "convert", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
