"""Time to live, pins and miss causes, against hand arithmetic and block-by-block oracles."""

from random import Random

import pytest
from random_cases import random_rows, write_rows

import kvsim
from kvsim.models.deployment import resolve
from kvsim.sim.attempt import Attempt
from kvsim.sim.cache.log import EXPIRED
from kvsim.sim.engines import make_replica
from kvsim.sim.results.gaps import Gaps
from kvsim.sim.results.misses import Misses
from kvsim.traces.workload import load_trace

MS = 10**9
AMPLE = 160_000  # tokens; SGLang also reserves memory for answers
on_both = pytest.mark.parametrize("kind", ["vllm", "sglang"])


def hits(scenario):
    """In blocks of 16 tokens; the same with and without leaps."""
    runs = [kvsim.run(scenario, leaps=leaps).in_trace_order() for leaps in (True, False)]
    leaping, stepping = ([each.cached_tokens / 16 for each in run] for run in runs)
    assert leaping == stepping
    return leaping


def misses(scenario):
    causes = kvsim.run(scenario).summary.miss_tokens
    return {cause: tokens for cause, tokens in causes.items() if tokens}


def session(number):
    return {"session_id": number}


# Time to live.


@on_both
@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize(("ttl_s", "hit"), [(0.99, 2), (0.989999999, 0)])
def test_a_prefix_lives_to_the_nanosecond(scenario, kind, busy, ttl_s, hit):
    rows = [(0, [1, 2], 1), (1000, [1, 2, 3], 1), *[(0, [9], 500)] * busy]
    assert hits(scenario(rows, kind, AMPLE, cache={"ttl_s": ttl_s}))[1] == hit


@on_both
@pytest.mark.parametrize("busy", [False, True])
def test_expiry_is_logged_when_it_happens(scenario, kind, busy):
    rows = [(0, [1, 2], 1), *[(0, [9], 500)] * busy]
    result = kvsim.run(scenario(rows, kind, AMPLE, cache={"ttl_s": 1.005}))
    log = result.pods[0].replica.log
    events = ((time_ps, log.event(index)) for index, time_ps in enumerate(log.times_ps))
    time_ps, first = next(each for each in events if each[1].kind == EXPIRED)
    assert (time_ps, first.start, first.end) == (1015 * MS + 1, 0, 32)


@on_both
def test_a_hit_renews_only_what_it_hit(scenario, kind):
    rows = [(0, [1, 2, 3, 4], 1), (800, [1, 2, 5], 1), (1600, [1, 2, 3, 4, 6], 1)]
    assert hits(scenario(rows, kind, cache={"ttl_s": 1})) == [0, 2, 2]


@on_both
@pytest.mark.parametrize("ttl_from", ["finish", "start"])
def test_blocks_in_use_never_expire(scenario, kind, ttl_from):
    rows = [(0, [1, 2, 3], 1), (50, [1, 2, 4], 300), (2000, [1, 2, 3, 5], 1)]
    cache = {"ttl_s": 0.1, "ttl_from": ttl_from}
    assert hits(scenario(rows, kind, AMPLE, cache=cache)) == [0, 2, 2]


@on_both
@pytest.mark.parametrize(
    ("ttl_from", "idle_s", "hit"),
    [("start", 200, 0), ("start", 170, 2), ("finish", 200, 2), ("finish", 301, 0)],
)
def test_five_minutes_after_a_response_of_two(scenario, kind, ttl_from, idle_s, hit):
    rows = [(0, [1, 2], 12_000), (1000 * (120 + idle_s), [1, 2, 3], 1)]
    cache = {"ttl_s": 300, "ttl_from": ttl_from}
    assert hits(scenario(rows, kind, AMPLE, cache=cache)) == [0, hit]


def test_expired_memory_spares_a_prefix_that_would_be_evicted(scenario):
    """First in, first out: the renewed prefix goes first, unless the other has expired."""
    rows = [(0, range(30), 1), (100, range(100, 140), 1), (900, range(30), 1)]
    rows += [(1500, range(200, 250), 1), (1600, range(32), 1)]
    flags = {"radix_eviction_policy": "fifo"}
    assert hits(scenario(rows, "sglang", flags=flags))[-1] == 0
    assert hits(scenario(rows, "sglang", flags=flags, cache={"ttl_s": 1}))[-1] == 30


@pytest.mark.parametrize(("ttl_s", "first"), [(100, 2), (0.5, 3)])
def test_longest_prefix_match_sees_what_expired_in_the_queue(scenario, ttl_s, first):
    rows = [(0, range(8), 1), (100, [20, 21, 22, 23], 100)]
    rows += [(200, range(9), 1), (200, [20, 21, 22, 23, 24], 1)]
    flags = {"schedule_policy": "lpm", "max_running_requests": 1}
    result = kvsim.run(scenario(rows, "sglang", flags=flags, cache={"ttl_s": ttl_s}))
    waiting = result.in_trace_order()[2:]
    assert min(waiting, key=lambda each: each.scheduled_ps).request.index == first


def tokens_kept(kind, other, attempt, cache):
    """How many of its tokens one request keeps in the cache when another is admitted."""
    now_ps, prompt = attempt.scheduled_ps, other.request.input_tokens
    if (other.scheduled_ps, other.request.index) >= (now_ps, attempt.request.index):
        return 0
    if other.finished_ps <= now_ps:
        used_ps = other.scheduled_ps if cache["ttl_from"] == "start" else other.finished_ps
        alive = now_ps - used_ps <= round(cache["ttl_s"] * 1000) * MS
        return prompt + other.output_tokens - 1 if alive else 0
    if kind == "vllm":
        return prompt + (now_ps - other.scheduled_ps) // (5 * MS)
    return prompt if other.first_token_ps <= now_ps else other.cached_tokens


@on_both
@pytest.mark.parametrize("seed", range(30))
def test_hits_on_an_ample_cache_are_those_of_a_brute_force_count(scenario, tmp_path, kind, seed):
    random = Random(seed)
    rows, block = random_rows(random, 80, limits=False), random.choice([1, 4, 16])
    cache = {
        "ttl_s": random.choice([0, 0.03, 0.2, 1]),
        "ttl_from": random.choice(["finish", "start"]),
    }
    flags = {
        "vllm": {"block_size": block, "max_num_batched_tokens": 50_000},
        "sglang": {"page_size": block, "chunked_prefill_size": -1, "max_prefill_tokens": 50_000},
    }
    content = scenario([], kind, AMPLE, flags[kind], cache=cache)
    content["workload"] |= {"trace": write_rows(tmp_path / "t.jsonl", rows), "block_size": 1}
    content["engine"]["cost"] = {"step_ms": 5}
    attempts = kvsim.run(content).in_trace_order()
    for row, attempt in zip(rows, attempts, strict=True):
        best = 0
        for source, other in zip(rows, attempts, strict=True):
            if source.get("cache_salt") == row.get("cache_salt"):
                text = source["hash_ids"] + source["output_hash_ids"]
                text, prompt = text[: tokens_kept(kind, other, attempt, cache)], row["hash_ids"]
                while best < len(prompt) - 1 and text[: best + 1] == prompt[: best + 1]:
                    best += 1
        assert attempt.cached_tokens == best - best % block


# Pins. The pool has 100 blocks.

TOOL_CALL = [
    (0, range(40), 1, session(0)),
    (100, range(100, 140), 1, session(1)),
    (200, range(200, 240), 1, session(2)),
    (300, range(300, 340), 1, session(3)),
    (1000, range(41), 1, session(0)),
]


@on_both
@pytest.mark.parametrize(
    ("cache", "hit"),
    [
        ({}, 0),
        ({"pin_s": 5}, 40),
        ({"pin_s": 0.29}, 40),  # to the last pass that evicts
        ({"pin_s": 0.15}, 0),
        ({"pin_s": 5, "pin": "all"}, 0),
        ({"pin_s": 5, "ttl_s": 0.5}, 40),
        ({"pin_s": 0.6, "ttl_s": 0.5}, 0),
    ],
)
def test_a_pin_carries_a_prefix_across_a_tool_call(scenario, kind, cache, hit):
    assert hits(scenario(TOOL_CALL, kind, cache=cache))[-1] == hit


@on_both
def test_a_pin_gives_way_to_a_running_request(scenario, kind):
    rows = [TOOL_CALL[0], (100, range(100, 150), 700, session(1)), (9000, *TOOL_CALL[-1][1:])]
    pinned, plain = (kvsim.run(scenario(rows, kind, cache=each)) for each in ({"pin_s": 60}, {}))
    assert pinned.requests.equals(plain.requests)
    assert pinned.summary.preemptions == 0
    assert pinned.attempts[1].finished_ps == 7100 * MS


@on_both
@pytest.mark.parametrize(("between", "hit"), [(range(41), 0), ([0, 1, 2, 99], 40)])
def test_the_follow_up_ends_a_pin_and_a_side_call_does_not(scenario, kind, between, hit):
    rows = [TOOL_CALL[0], (50, between, 1, session(0)), *TOOL_CALL[1:4]]
    rows.append((1000, [*range(40), 98], 1, session(4)))
    assert hits(scenario(rows, kind, cache={"pin_s": 5}))[-1] == hit


@pytest.mark.parametrize("seed", range(40))
def test_vllm_evicts_as_a_list_of_blocks_with_pins_would(scenario, seed):
    """One request at a time, 100 ms apart. A block is the ids up to it; the last is never full."""
    random = Random(seed)
    pin_ms, ttl_ms = random.choice([250, 850, 3050]), random.choice([550, 10**6])
    rows, latest = [], {}
    for number in range(80):
        name = random.randrange(8)
        ids = latest.get(name if random.random() < 0.7 else random.randrange(8), [])
        ids = ids[: random.choice([20, 20, random.randrange(20)])]
        latest[name] = ids = ids + [100 * number + n for n in range(random.randint(1, 6))]
        more = session(name) | {"input_length": 16 * len(ids) + 1}
        rows.append((100 * number, [*ids, 100 * number + 99], 1, more))

    def expire():
        pinned = {block for _, _, blocks in pins for block in blocks}
        return pinned, {b: ms for b, ms in used_ms.items() if now_ms - ms <= ttl_ms or b in pinned}

    expected, used_ms, pins = [], {}, []
    for number, (now_ms, ids, _, more) in enumerate(rows):
        blocks = [tuple(ids[:end]) for end in range(1, len(ids))]
        pins = [pin for pin in pins if now_ms - pin[0] <= pin_ms]
        pinned, used_ms = expire()
        expected.append(sum(used_ms.pop(block, None) is not None for block in blocks))
        own = [pin for pin in pins if pin[1] == more["session_id"]]
        pins = [pin for pin in pins if pin not in own or pin[2][len(pin[2]) // 2] not in blocks]
        pinned, used_ms = expire()
        for block in sorted(used_ms, key=pinned.__contains__):
            if len(used_ms) + len(ids) > 50:
                del used_ms[block]
        used_ms |= dict.fromkeys(reversed(blocks), now_ms)
        if any(row[3]["session_id"] == more["session_id"] for row in rows[number + 1 :]):
            pins.append((now_ms, more["session_id"], blocks))
    cache = {"pin_s": pin_ms / 1000, "ttl_s": ttl_ms / 1000}
    assert hits(scenario(rows, "vllm", 16 * 50, cache=cache)) == expected


@pytest.mark.parametrize(
    ("cache", "message"),
    [
        ({"ttl_from": "start"}, "needs 'ttl_s'"),
        ({"pin": "all"}, "needs 'pin_s'"),
        ({"ttl_s": -1}, "cache.ttl_s"),
    ],
)
def test_a_setting_without_effect_is_refused(scenario, cache, message):
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.run(scenario(TOOL_CALL, cache=cache))


# Miss causes. The second request repeats the first one's 64 tokens and adds 16.

FIRST, SECOND = (0, [1, 2, 3, 4], 1), (1000, [1, 2, 3, 4, 5], 1)
TWO = {"replicas": 2, "router": "round-robin"}
ROLLOUT = {"at_s": 0.5, "rollout": {"max_surge": 1, "max_unavailable": 0}}


@on_both
@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({}, {}),
        ({"changes": [{"at_s": 0.5, "prompt": {"from_token": 16}}]}, {"changed_prefix": 48}),
        ({"changes": [{"at_s": 0.5, "rotate_salt": {}}]}, {"other_scope": 64}),
        ({"fleet": TWO}, {"other_replica": 64}),
        ({"cache": {"ttl_s": 0.5}}, {"expired": 64}),
        ({"changes": [{"at_s": 0.5, "flush": {}}]}, {"lost_in_restart": 64}),
        ({"changes": [ROLLOUT], "fleet": {"startup_s": 0.1}}, {"lost_in_restart": 64}),
        # Where two apply.
        ({"fleet": TWO, "cache": {"ttl_s": 0.5}}, {"expired": 64}),
        ({"changes": [{"at_s": 0.5, "flush": {}}], "cache": {"ttl_s": 0.2}}, {"expired": 64}),
        (
            {"changes": [ROLLOUT], "fleet": {"startup_s": 0.1}, "cache": {"ttl_s": 0.8}},
            {"lost_in_restart": 64},
        ),
        (
            {"changes": [{"at_s": 0.5, "prompt": {"from_token": 16}}], "cache": {"ttl_s": 0.2}},
            {"changed_prefix": 48, "expired": 16},
        ),
    ],
)
def test_why_a_repeated_prompt_missed(scenario, kind, sections, expected):
    assert misses(scenario([FIRST, SECOND], kind, **sections)) == {"first_sight": 80} | expected


@on_both
def test_another_salt_is_another_scope(scenario, kind):
    rows = [FIRST, (*SECOND, {"cache_salt": "b"})]
    assert misses(scenario(rows, kind)) == {"first_sight": 80, "other_scope": 64}


@on_both
def test_without_caching_every_repeat_is_put_down_to_that(scenario, kind):
    off = {"enable_prefix_caching": False} if kind == "vllm" else {"disable_radix_cache": True}
    assert misses(scenario([FIRST, SECOND], kind, flags=off)) == {
        "first_sight": 80,
        "caching_off": 64,
    }


@on_both
def test_the_last_block_of_a_known_prompt_is_rounding(scenario, kind):
    rows = [FIRST, (1000, *FIRST[1:])]
    assert misses(scenario(rows, kind)) == {"first_sight": 64, "block_rounding": 16}


@on_both
def test_what_was_evicted_before_its_time_did_not_expire(scenario, kind):
    rows = [FIRST, (100, range(100, 197), 30), SECOND]  # the second grows to 99 of 100 blocks
    evicted = 48 if kind == "vllm" else 64  # SGLang evicts a leaf whole
    causes = {"first_sight": 80 + 97 * 16, "evicted": evicted}
    assert misses(scenario(rows, kind)) == causes
    rest = {"expired": 16} if kind == "vllm" else {}
    assert misses(scenario(rows, kind, cache={"ttl_s": 0.8})) == causes | rest


@on_both
def test_a_copy_on_another_replica_comes_before_a_loss(scenario, kind):
    rows = [FIRST, (100, [1, 2, 9], 1), SECOND]
    changes = [{"at_s": 0.5, "flush": {"replica": 0}}]
    assert misses(scenario(rows, kind, fleet=TWO, changes=changes)) == {
        "first_sight": 96,
        "other_replica": 32 + 32,
        "lost_in_restart": 32,
    }


@on_both
def test_a_prefix_that_is_still_in_a_queue_is_not_yet_computed(scenario, kind):
    rows = [(0, [7], 200), (10, [8], 1), (20, *FIRST[1:]), SECOND]
    one = {"max_num_seqs" if kind == "vllm" else "max_running_requests": 1}
    assert misses(scenario(rows, kind, flags=one, fleet=TWO)) == {
        "first_sight": 32 + 80,
        "not_yet_computed": 64,
    }


def test_admissions_that_are_not_traffic_have_no_causes(scenario):
    rows = [FIRST, SECOND, (2000, [1, 2, 3, 4, 5, 6], 1)]
    result = kvsim.run(scenario(rows, cache={"ttl_s": 0.5}))
    trace = load_trace(result.scenario.workload, 0, print)
    log = result.pods[0].replica.log
    log.close(10**15)
    log.close(10**15)
    causes = Misses([16], [True], 0).count(result.attempts[::2], trace, [log])
    assert (causes["first_sight"], causes["expired"], sum(causes.values())) == (96, 64, 160)


# Questions that users have asked of the real engines.


@on_both
@pytest.mark.parametrize(("sessions", "hit"), [(4, 1249), (7, 0)])
def test_hits_vanish_while_memory_looks_a_fifth_full(scenario, kind, sessions, hit):
    prompts = [range(2000 * n, 2000 * n + 1250) for n in range(sessions)]  # of 20,000 tokens
    rows = [(1000 * n, prompts[n % sessions], 2) for n in range(3 * sessions)]
    content = scenario(rows, kind, 100_000)
    assert hits(content)[sessions:] == [hit] * 2 * sessions
    assert misses(content).get("evicted", 0) == (1249 - hit) * 16 * 2 * sessions

    loaded = kvsim.load_scenario(content)
    deployment, trace = resolve(loaded.engine), load_trace(loaded.workload, 0, print)
    replica, held = make_replica(0, deployment.settings, deployment.timing, Gaps(), 0, False), []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        replica.submit(Attempt(request, chain, request.arrival_ps, 2), request.arrival_ps)
        for ms in range(5, 200, 10):
            replica.advance(request.arrival_ps + ms * MS)
            held.append(replica.gauges().held_tokens)
    assert max(held) == 20_016


@on_both
def test_with_ample_pools_both_engines_hit_a_shared_prefix_alike(scenario, kind):
    rows = [(100 * n, [*range(375), *range(1000 * n, 1000 * n + 75)], 1) for n in range(1, 6)]
    assert hits(scenario(rows, kind, 100_000))[1:] == [6000 / 16] * 4  # 83.3% of 7,200


@pytest.mark.parametrize(
    ("kind", "flags", "hit"), [("vllm", {}, 16), ("sglang", {"page_size": 1}, 17)]
)
def test_blocks_round_a_prefix_of_17_tokens(scenario, kind, flags, hit):
    rows = [(100 * n, [*range(17), 100 + n], 1, {"input_length": 18}) for n in range(2)]
    content = scenario(rows, kind, flags=flags)
    content["workload"]["block_size"] = 1
    summary = kvsim.run(content).summary
    assert (summary.cached_tokens, summary.miss_tokens["block_rounding"]) == (hit, 17 - hit)


@on_both
def test_a_request_that_is_looked_up_many_times_counts_once(scenario, kind):
    """After a warm-up, 800 of 1,000 tokens hit; but first they wait 10 passes for memory."""
    long = {"input_length": 1000}
    rows = [(0, range(50), 1), (1000, range(100, 163), 10, long), (1000, range(63), 1, long)]
    result = kvsim.run(scenario(rows, kind, 1904, warmup_s=0.5))
    assert result.attempts[-1].scheduled_ps == 1100 * MS
    assert (result.summary.token_hit_rate, result.summary.request_hit_rate) == (0.4, 0.5)
