"""Traces with block ids, in files, folders and archives, and taking a part of one."""

import bz2
import gzip
import json
import lzma
import shutil
from itertools import combinations, takewhile
from random import Random

import pytest

import kvsim
from kvsim.scenario.workload import Workload
from kvsim.traces.blocks import match_blocks
from kvsim.traces.sources import open_source
from kvsim.traces.tree import PrefixSet, build_chains, common_prefix, rearranged
from kvsim.traces.workload import load_trace

PS = 10**12


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def load(*paths, **keys):
    keys = {"reuse_outputs": False, "arrivals": "exact"} | keys
    return load_trace(Workload(trace=tuple(map(str, paths)), **keys), 0, print)


def hits(trace):
    """In one unlimited cache for each salt, which also holds answers."""
    caches, found = {}, []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        cache = caches.setdefault(request.salt, PrefixSet())
        known = cache.add(chain, request.input_tokens + request.output_tokens)
        found.append(min(known, request.input_tokens))
    return found


def column(trace, name):
    return [getattr(request, name) for request in trace.requests]


def row(ms, length, ids=None, output=10, **more):
    fields = {"timestamp": ms, "input_length": length, "output_length": output, "hash_ids": ids}
    return {key: value for key, value in fields.items() if value is not None} | more


@pytest.mark.parametrize("seed", range(30))
def test_any_order_or_part_of_a_tree_shares_what_the_tokens_do(seed):
    random = Random(seed)
    ids, tokens = [], []
    for _ in range(25):
        start = random.choice([[], *ids[-1:] * 9, *ids])
        start = start[: random.choice([len(start), random.randint(0, len(start))])]
        ids.append(start + random.choices([1, 11, 2**64 - 1], k=random.randint(not start, 3)))
        tokens.append(4 * len(ids[-1]) - random.choice([0, 0, 1, 3]))
    texts = [
        [each for each in own for _ in range(4)][:n] for own, n in zip(ids, tokens, strict=True)
    ]
    order = random.sample(range(25), random.choice([12, 25]))
    forks = rearranged(match_blocks(ids, tokens, 4), order)
    chains = build_chains(forks, [tokens[each] for each in order])
    for (one, first), (other, second) in combinations(enumerate(order), 2):
        limit = min(tokens[first], tokens[second])
        pairs = zip(texts[first], texts[second], strict=False)
        expected = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        assert common_prefix(chains[one], chains[other], limit) == expected


FIRST = [row(0, 1024, [0, 1]), row(1000, 1024, [0, 2])]
SECOND = [row(2000, 1536, [0, 1, 3])]


@pytest.mark.parametrize("kind", [None, "zip", "tar", "gztar", "bztar", "xztar"])
def test_a_folder_or_archive_is_one_trace(kind, tmp_path):
    folder = write(tmp_path / "all" / "a.jsonl", FIRST).parent
    second = write(folder / "deep" / "license_requests.jsonl", SECOND)
    second.write_bytes(gzip.compress(second.read_bytes()))
    for name in ("LICENSE", "README.md", ".DS_Store"):
        (folder / name).write_text("words")
    trace = load(shutil.make_archive(tmp_path / "t", kind, folder) if kind else folder)
    assert hits(trace) == [0, 512, 1024]
    assert "LICENSE" in trace.notes[-1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\x00\x01\x02", "mooncake.*workload.format"),
        (b'{"passage_id": 1, "token_length": 5}', "format ragpulse, but .*a.jsonl has mooncake"),
        (b"PK\x03\x04 cut short", "unreadable"),
    ],
    ids=["lfs", "unknown", "mixed", "zip"],
)
def test_no_other_file_of_a_folder_is_skipped(data, cause, tmp_path):
    write(tmp_path / "a.jsonl", FIRST)
    (tmp_path / "b").write_bytes(data)
    with pytest.raises(kvsim.InputError, match=cause):
        load(tmp_path)


def test_an_archive_that_is_cut_short_is_refused(tmp_path):
    folder = write(tmp_path / "all" / "a.jsonl", FIRST).parent
    write(folder / "b.jsonl", SECOND)
    shutil.make_archive(tmp_path / "t", "tar", folder)
    data = (tmp_path / "t.tar").read_bytes()
    for end in (
        data.index(b"b.jsonl") + 50,
        data.index(b"hash_ids") // 512 * 512 + 512,
        data.rindex(b"hash_ids"),
    ):
        (tmp_path / "t.tar").write_bytes(data[:end])
        with pytest.raises(kvsim.InputError, match=r"unreadable|cut short"):
            load(tmp_path / "t.tar")


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_the_head_is_full_and_a_reader_keeps_its_own_errors(module, tmp_path):
    data = Random(0).randbytes(100_000)
    (tmp_path / "t").write_bytes(module.compress(data[:10]) + module.compress(data[10:]))
    with open_source(tmp_path / "t") as source:
        assert source.head == data
    with pytest.raises(KeyError), open_source(tmp_path / "t"):
        raise KeyError


def test_files_share_ids_only_as_parts_of_one_trace(tmp_path):
    first = write(tmp_path / "a", FIRST)
    later = write(tmp_path / "b", [row(5000, 1024, [0, 1]), row(6000, 1024, [2, 3])])
    beside = write(tmp_path / "c", [row(500, 1024, [0, 1])])
    shard = write(tmp_path / "d", [row(500, 1536, [0, 7, 8])])
    assert hits(load(first, later)) == [0, 512, 0, 0]  # id 2 has another parent
    assert hits(load(first, beside)) == [0, 0, 512]
    assert hits(load(first, beside, id_scope="trace")) == [0, 1024, 512]
    assert hits(load(first, shard)) == [0, 512, 512]
    assert hits(load(first, shard, id_scope="file")) == [0, 0, 512]


def test_separate_traces_have_their_own_coarse_clocks(tmp_path):
    sizes = Random(0).choices(range(2, 9), k=40)
    for name, tick in (("a", 3000), ("b", 3052)):
        rows = [row(tick * n, 9, [0]) for n, size in enumerate(sizes) for _ in range(size)]
        write(tmp_path / name, rows)
    assert len(set(column(load(tmp_path, arrivals="auto"), "arrival_ps"))) == 2 * sum(sizes)


def test_increments_get_their_history_and_whole_prompts_do_not(tmp_path):
    def session(length, ids):
        rows = [row(0, 1024, [1, 2], 100), row(None, length, ids, delay=3000)]
        return write(tmp_path / "t", [each | {"session_id": "s"} for each in rows])

    trace = load(session(1200, [3, 4, 5]), reuse_outputs=None)
    assert (column(trace, "input_tokens"), hits(trace)) == ([1024, 2324], [0, 1124])
    assert column(trace, "think_ps") == [-1, 3 * PS]
    assert column(trace, "arrival_ps") == [0, 5 * PS]  # 100 tokens take 2 s
    assert hits(load(session(50, None))) == [0, 1024]
    assert column(load(session(50, None), turns="whole"), "input_tokens") == [1024, 50]
    trace = load(session(1200, [1, 2, 3]))
    assert (column(trace, "input_tokens"), hits(trace)) == ([1024, 1200], [0, 1024])
    assert load(session(1200, [1, 2, 3]), turns="increments").requests[1].input_tokens == 2324


def test_rows_without_times_keep_their_order_and_blocks_may_vary(tmp_path):
    rows = [row(None, 30, [1, 2], block_tokens=[7, 23]), row(None, 9, [1, 3], block_tokens=[7, 2])]
    trace = load(write(tmp_path / "t", rows * 500), rate_per_s=10)
    assert hits(trace)[:4] == [0, 7, 30, 9]
    assert trace.requests[-1].arrival_ps / PS == pytest.approx(100, rel=0.1)


def test_aliases_and_a_stated_block_size(tmp_path):
    same = {"input_tokens": 100, "output_tokens": 5, "block_size": 70}
    rows = [same | {"created_time": n, "hash_ids": [1, n]} for n in (2, 3)]
    assert hits(load(write(tmp_path / "t", rows))) == [0, 70]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (row(None, 512, [1]), "no 'timestamp'"),
        (row(1, 512, [[1]]), "whole numbers"),
        (row(1, 512, [1], block_size=16), "block size of 16"),
        (row("1750000000000000000", 512, [1, 2, 3]), "GMI"),
        ({"timestamp": 1, "text_input": "private"}, "no 'input_length'"),
    ],
)
def test_what_a_dialect_cannot_mean_is_refused(second, cause, tmp_path):
    with pytest.raises(kvsim.InputError, match=f"t:2.*{cause}"):
        load(write(tmp_path / "t", [FIRST[0], second]))


def test_bailian_has_seconds_content_ids_and_parents(tmp_path):
    chats = [(1, -1, 40, [1, 2, 3]), (2, -1, 32, [9, 2]), (3, 1, 64, [1, 2, 4, 2])]
    chats.append((4, 3, 80, [1, 2, 4, 2, 5]))
    rows = [
        row(chat / 2, length, ids, chat_id=chat, parent_chat_id=parent, type="text")
        for chat, parent, length, ids in chats
    ]
    trace = load(write(tmp_path / "t", rows))
    assert (hits(trace), column(trace, "session")) == ([0, 0, 32, 64], [0, 1, 0, 0])
    assert trace.requests[-1].arrival_ps == 2 * PS
    assert hits(load(tmp_path / "t", reuse_outputs=None)) == [0, 0, 50, 74]


def turn(t, ids, kind="n", model="big", **more):
    lengths = {"in": 64 * len(ids) + 9, "out": 20}
    return {"t": t, "type": kind, "model": model, **lengths, "hash_ids": ids, **more}


def weka(*requests, scope="local"):
    prefix = {"tool_tokens": 100, "system_tokens": 40}
    return {"block_size": 64, "hash_id_scope": scope, **prefix, "requests": requests}


def test_weka_sessions_share_nothing_unless_asked_to(tmp_path):
    session = weka(turn(0, [1, 2, 3], api_time=4), turn(10, [1, 2, 3, 4]))
    path = write(tmp_path / "t", [session] * 2)
    trace = load(path, session_starts_s=0)
    assert hits(trace) == [0, 0, 192, 192]
    assert column(trace, "think_ps") == [-1, -1, 6 * PS, 6 * PS]
    assert hits(load(path, session_starts_s=0, share_system_prompts=True)) == [0, 128, 192, 192]
    trace = load(write(tmp_path / "t", [weka(turn(0, [1]))] * 200), session_starts_s=50)
    assert trace.requests[100].arrival_ps / PS == pytest.approx(25, abs=5)


@pytest.mark.parametrize("times", [(0, 30), (5, 35)], ids=["relative", "absolute"])
def test_a_long_sub_agent_that_starts_early_is_timed_as_one_group(times, tmp_path):
    inner = [turn(times[0], [1, 7]), turn(times[1], [1, 7, 8])]
    agent = {"t": 5, "type": "subagent", "subagent_type": "Explore", "requests": inner}
    session = weka(turn(0, [1, 2]), agent, turn(20, [1, 7, 8, 9]))
    (tmp_path / "t").write_text(json.dumps(session, indent=2))
    trace = load(tmp_path / "t")
    assert column(trace, "arrival_ps") == [0, 5 * PS, 20 * PS, 35 * PS]
    assert (hits(trace), column(trace, "session")) == ([0, 64, 128, 192], [0, 1, 0, 1])
    assert [trace.tasks[task] for task in column(trace, "task")] == ["main", "Explore"] * 2


def test_old_weka_files_send_a_turn_once_and_a_global_scope_is_checked(tmp_path):
    def old(*ids):
        turns = [turn(t, list(ids[: t + 1]), kind) for t in (0, 1) for kind in "sn"]
        return weka(*turns, scope="global")

    path = write(tmp_path / "t", [old(1, 2), old(1, 7)])
    assert hits(load(path, session_starts_s=0)) == [0, 64, 64, 64]
    write(path, [old(1, 2), old(1, 2)])
    assert hits(load(path, session_starts_s=0)) == [0, 0, 64, 64]


def test_no_hit_crosses_a_model_unless_they_are_pooled(tmp_path):
    models = ["big", "small", "big"]
    path = write(tmp_path / "t", [weka(*[turn(t, [1], model=m) for t, m in enumerate(models)])])
    assert hits(load(path)) == [0, 0, 64]
    assert hits(load(path, pool_models=True)) == [0, 64, 64]
    with pytest.raises(kvsim.InputError, match="does not apply"):
        load(path, time_unit="ms")


def test_ragpulse_reuses_prefixes_and_not_chunks(tmp_path):
    tables = {"1_sys_prompt": ("sys_prompt_id", {1: 50}), "2_p": ("passage_id", {5: 30, 6: 20})}
    rows = [
        row(str(time), 107, {"sys_prompt": [1], "passages_ids": passages}, session_id=str(time))
        for time, passages in [(9, [5, 6]), (2, [5, 6]), (4, [6, 5])]
    ]
    path = write(tmp_path / "0_trace.jsonl", rows)
    with pytest.raises(kvsim.InputError, match="length of sys_prompt_id 1"):
        load(path)
    for name, (key, lengths) in tables.items():
        entries = [{key: each, "token_length": length} for each, length in lengths.items()]
        write(tmp_path / f"{name}.jsonl", entries)
    trace = load(path)
    assert hits(trace) == hits(load(tmp_path)) == [0, 50, 100]
    assert column(trace, "arrival_ps") == [2 * PS, 4 * PS, 9 * PS]
    first, _, last = [request.last_mark.previous for request in trace.requests]
    assert first is last
    assert (first.end, first.previous.end, trace.segments[first.segment].name) == (
        100,
        80,
        "passage",
    )


def test_dynamo_requests_arrive_when_received_and_keep_all_bits_of_a_hash(tmp_path):
    def event(ms, ids, worker):
        request = {"request_id": str(ms), "request_received_ms": 1_780_000_000_000 + ms}
        request |= {"output_tokens": 3, "cached_tokens": ms, "total_time_ms": 40}
        request["worker"] = {"decode_worker_id": worker}
        request["replay"] = {"trace_block_size": 32, "input_length": 40}
        request["replay"]["input_sequence_hashes"] = ids
        common = {"schema": "dynamo.request.trace.v1", "agent_context": {"session_id": "s"}}
        return common | {"event_type": "request_end", "request": request}

    late, early = event(100, [2**63, 2**64 - 1], 70), event(0, [2**63, 2**64 - 2], 90)
    rows = [{"timestamp": 1, "event": late}, {"event_type": "tool_end"}, early, early]
    trace = load(write(tmp_path / "t", rows))
    assert (hits(trace), column(trace, "arrival_ps")) == ([0, 32], [0, PS // 10])
    assert (column(trace, "replica"), column(trace, "reported_cached_tokens")) == ([1, 0], [0, 100])
    assert trace.requests[1].think_ps == 60 * PS // 1000


def test_a_part_shares_what_it_did_without_the_rest(scenario):
    rows = [
        (1000 * n, [1, 2, n], 1, {"tenant": "ab"[n % 2], "session_id": n}) for n in range(3, 10)
    ]
    part = {"workload.only": {"tenant": "b"}, "workload.from_s": 4, "workload.until_s": 9}
    table = kvsim.run(scenario(rows), part).requests
    assert list(table["arrival_s"]) == [5, 7]
    assert list(table["cached_tokens"]) == [0, 32]
    with pytest.raises(kvsim.InputError, match="no tenant 'c'"):
        kvsim.run(scenario(rows), {"workload.only": {"tenant": "c"}})
