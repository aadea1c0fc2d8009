"""Described traffic against hand arithmetic."""

import json
from collections import Counter
from itertools import pairwise
from math import cos, pi
from random import Random
from statistics import fmean, pvariance

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.traces.tree import PrefixSet, common_prefix

S = 10**12
HISTORY = {"name": "history", "scope": "history"}


def made(workload=None, **keys):
    return kvsim.generate_trace({"workload": {"generate": keys, **(workload or {})}})


def hits(trace):
    """What an endless cache would hit, request by request."""
    seen = {}
    found = []
    for each, chain in zip(trace.requests, trace.chains, strict=True):
        cache = seen.setdefault(each.salt, PrefixSet())
        found.append(cache.add(chain, each.input_tokens))
        cache.add(chain, each.input_tokens + each.output_tokens)
    return found


def hit_rate(trace):
    return sum(hits(trace)) / sum(each.input_tokens for each in trace.requests)


def counts(trace, window_s):
    windows = Counter(int(each.arrival_ps / S // window_s) for each in trace.requests)
    return [windows[number] for number in range(max(windows) + 1)]


def marks(trace, request):
    found, mark = [], request.last_mark
    while mark:
        found.insert(0, (trace.segments[mark.segment].name, mark.end))
        mark = mark.previous
    return found


def fresh(name, tokens, **more):
    return {"name": name, "tokens": tokens, "scope": "request", **more}


def test_chat_has_the_ideal_hit_rate_of_its_description():
    trace = made(duration_s=1500, requests_per_s=10, turns=4, think_s=5)
    # Only the message is new, in a prompt that follows three turns on average.
    assert hit_rate(trace) == pytest.approx(1 - 300 / (1000 + 3 * 550 + 300), abs=0.005)
    thinks = [each.think_ps / S for each in trace.requests if each.think_ps >= 0]
    assert fmean(thinks) == pytest.approx(5, rel=0.03)
    assert pvariance(thinks) ** 0.5 == pytest.approx(0.8 * 5, rel=0.06)
    assert counts(trace, 100)[0] == pytest.approx(1000, rel=0.2)  # steady from the start


def test_rag_reuses_only_documents_that_come_in_the_same_order():
    trace = made(kind="rag", requests=3000, documents=10, top_k=2, document_skew=0, length_cv=0)
    assert {each.input_tokens for each in trace.requests} == {500 + 2 * 500 + 50}
    new_tokens = 500 + (10 + 10 * 9) * 500 + 3000 * 50
    assert sum(hits(trace)) == 3000 * 1550 - new_tokens


def test_shared_prefixes_miss_once_each():
    trace = made(kind="shared-prefix", requests=1000, system_prompts=8)
    assert Counter(hits(trace)) == {0: 8, 4000: 992}


def test_a_skewed_pool_follows_zipf():
    pool = {"name": "a", "tokens": 10, "scope": "pool", "variants": 3, "skew": 1}
    uses = Counter(each.last_mark for each in made(requests=5500, prompt=[pool]).requests)
    assert sorted(uses.values()) == pytest.approx([1000, 1500, 3000], rel=0.07)


def test_ten_requests_at_fixed_gaps():
    prompt = [{"name": "shared", "tokens": 8000, "owner": "ops", "version": "2"}, fresh("new", 500)]
    trace = made(requests=10, requests_per_s=0.1, arrivals="constant", prompt=prompt)
    assert [each.arrival_ps for each in trace.requests] == [10 * S * n for n in range(10)]
    assert hits(trace) == [0] + [8000] * 9
    assert marks(trace, trace.requests[3]) == [("shared", 8000), ("new", 8500)]
    assert [(s.part, s.scope, s.changes, s.owner, s.version) for s in trace.segments] == [
        ("system", "all", "never", "ops", "2"),
        ("messages", "request", "every request", "", ""),
    ]


def test_moving_a_segment_changes_the_reuse_and_nothing_else():
    def layout(place):
        prompt = [{"name": f"s{n}", "tokens": 1000} for n in range(19)]
        prompt.insert(place, fresh("state", 1000))
        return made(requests=20, prompt=prompt)

    third, last = layout(2), layout(19)
    assert (hits(third)[1:], hits(last)[1:]) == ([2000] * 19, [19_000] * 19)
    for one, other in zip(third.requests, last.requests, strict=True):
        assert (one.arrival_ps, one.output_tokens) == (other.arrival_ps, other.output_tokens)


def test_working_memory_before_and_after_the_history():
    system, step = {"name": "system", "tokens": 2000}, fresh("step", 400)
    memory = {"name": "memory", "tokens": 300, "scope": "session", "every_turns": 1}
    keys = {"sessions": 1, "turns": 25, "fixed_turns": True, "output_tokens": 100, "length_cv": 0}
    before = made(prompt=[system, memory, HISTORY, step], **keys)
    after = made(prompt=[system, HISTORY, step, memory], **keys)
    for trace in (before, after):
        assert [each.input_tokens for each in trace.requests] == [2700 + 500 * n for n in range(25)]
    assert hits(before) == [0] + [2000] * 24
    assert hits(after) == [0] + [2400 + 500 * n for n in range(24)]


def test_an_agent_drops_its_reasoning_and_compacts():
    keys = {"sessions": 1, "turns": 8, "fixed_turns": True, "length_cv": 0, "think_cv": 0}
    trace = made(kind="agent", context_tokens=25_000, summary_tokens=500, **keys)
    # 17,000 lasting tokens; a turn adds a message of 1,200 and 250 of its 550 output tokens.
    prompts = [18_200, 19_650, 21_100, 22_550, 24_000, 18_700, 20_150, 21_600]
    assert [each.input_tokens for each in trace.requests] == prompts
    assert hits(trace) == [0, *prompts[:4], 17_000, *prompts[5:7]]
    first, second = trace.requests[:2]
    assert (second.reasoning_tokens, second.output_tokens, second.think_ps) == (300, 550, 5 * S)
    assert second.arrival_ps - first.arrival_ps == pytest.approx((5 + 550 / 40) * S)


@pytest.mark.parametrize("kind", ["chat", "rag", "agent"])
def test_nothing_exceeds_the_context(kind):
    trace = made(kind=kind, requests=2000, turns=40, length_cv=3, context_tokens=24_000)
    assert 23_000 < max(each.input_tokens + each.output_tokens for each in trace.requests) <= 24_000
    assert "compacted" in trace.notes[0]


@pytest.mark.parametrize(
    ("keys", "texts"),
    [
        ({"scope": "all"}, 1),
        ({"scope": "tenant"}, 2),
        ({"scope": "group"}, 6),
        ({"scope": "user"}, 12),
        ({"scope": "session"}, 1000),
        ({"every_turns": 50}, 20),
        ({"every_s": 10}, 10),
        ({"scope": "pool", "variants": 3, "every_s": 50}, 6),
        ({"chance": 0.3}, pytest.approx(300, rel=0.15)),
    ],
)
def test_scopes_and_rates_of_change(keys, texts):
    senders = {"tenants": 2, "groups": 3, "users": 6}
    prompt = [{"name": "a", "tokens": 10, **keys}]
    trace = made(duration_s=100, requests_per_s=10, arrivals="constant", prompt=prompt, **senders)
    assert hits(trace).count(0) == texts


@pytest.mark.parametrize("seed", range(20))
def test_prompts_share_exactly_their_common_marks(seed):
    random = Random(seed)
    changes = [{}, {"every_turns": 2}, {"every_s": 20}, {"chance": 0.3}]
    scopes = [{"scope": "pool", "variants": 2}, {"scope": "user"}, {"scope": "session"}, {}]
    prompt = [
        {"name": f"s{n}", "tokens": 9, "cv": 1, **random.choice(scopes), **random.choice(changes)}
        for n in range(3)
    ]
    prompt += [HISTORY, fresh("message", 20, cv=0.5)]
    random.shuffle(prompt)
    keys = {"think_s": 3, "users": 2, "context_tokens": 300, "output_tokens": 20}
    trace = made(requests=60, requests_per_s=1, prompt=prompt, **keys)

    def path(mark):
        return {mark} | path(mark.previous) if mark else set()

    rows = [(r, c, path(r.last_mark)) for r, c in zip(trace.requests, trace.chains, strict=True)]
    for place, (one, chain, own) in enumerate(rows):
        for other, other_chain, others in rows[:place]:
            limit = min(one.input_tokens, other.input_tokens)
            expected = max((mark.end for mark in own & others), default=0)
            assert common_prefix(chain, other_chain, limit) == expected


@pytest.mark.parametrize(("arrivals", "dispersion"), [("poisson", 1), ("bursty", 9)])
def test_counts_vary_as_renewal_theory_says(arrivals, dispersion):
    windows = counts(made(turns=1, duration_s=2000, requests_per_s=10, arrivals=arrivals), 10)
    assert fmean(windows) == pytest.approx(100, rel=0.06)
    assert pvariance(windows) / fmean(windows) == pytest.approx(dispersion, rel=0.3)


def test_stages_and_ramps():
    rates = [(2, False), (0, False), (10, True), (4, False)]
    stages = [{"duration_s": 100, "requests_per_s": rate, "ramp": ramp} for rate, ramp in rates]
    trace = made(turns=1, arrivals="constant", stages=stages)
    assert counts(trace, 50) == pytest.approx([100, 100, 0, 0, 125, 375, 200, 200], abs=1)


def test_a_day_has_its_peak_and_mean():
    daily = {"peak_to_trough": 3, "peak_hour": 14.5}
    trace = made(turns=1, arrivals="constant", duration_s=86400, requests_per_s=0.1, daily=daily)
    hours = [360 * (1 + cos(2 * pi * (hour - 14) / 24) / 2) for hour in range(24)]
    assert counts(trace, 3600) == pytest.approx(hours, abs=2)


def test_a_mix_has_its_shares_and_rates():
    mix = [
        {"kind": "rag", "share": 3, "tenant": "a"},
        {"kind": "chat", "share": 1, "tenant": "b", "turns": 1},
        {"kind": "shared-prefix", "requests_per_s": 2, "tenant": "b"},
    ]
    trace = made(duration_s=100, requests_per_s=8, arrivals="constant", mix=mix)
    rows = Counter((trace.tenants[r.tenant], trace.tasks[r.task]) for r in trace.requests)
    assert rows == {("a", "rag"): 600, ("b", "chat"): 200, ("b", "shared-prefix"): 200}
    assert all(one.arrival_ps <= other.arrival_ps for one, other in pairwise(trace.requests))


@pytest.mark.parametrize(("salt", "misses"), [("none", 1), ("tenant", 2), ("user", 6)])
def test_a_salt_parts_the_same_text(salt, misses):
    mix = [{"tenant": "a"}, {"tenant": "b"}]
    trace = made(kind="shared-prefix", system_prompts=1, requests=200, users=3, salt=salt, mix=mix)
    assert hits(trace).count(0) == misses


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"top_k": 3}, "top_k: is not a key of the chat preset"),
        ({"prompt": [fresh("a", 1)], "user_tokens": 3}, "user_tokens: is replaced by 'prompt'"),
        ({"prompt": [fresh("a", 1, variants=2)]}, "need 'scope: pool'"),
        ({"prompt": [fresh("a", 1), fresh("a", 2)]}, "two segments"),
        ({"prompt": [{"name": "a", "token": 1}]}, "did you mean 'tokens'"),
        ({"prompt": [{"name": "a", "tokens": 1, "scope": "users"}]}, "did you mean 'user'"),
        ({"mix": [{"kind": "agents"}]}, "did you mean 'agent'"),
        ({"mix": [{"share": 1}, {}]}, "every load a 'share'"),
        ({"burst_cv": 2}, "needs 'arrivals: bursty'"),
        ({"system_tokens": 200_000}, "context_tokens: is 128,000"),
        ({"requests_per_s": 1e6}, "would make over"),
        ({"requests": 10**9}, "would make over"),
        ({"stages": [{"duration_s": 5, "requests_per_s": 0}]}, "made no requests"),
        ({"workload": {"block_size": 16}}, "block_size: is for recorded traces"),
    ],
)
def test_a_bad_description_is_refused(keys, message):
    with pytest.raises(kvsim.InputError, match=message):
        made(**keys)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_the_command_writes_what_was_asked_for(suffix, tmp_path):
    path = tmp_path / f"t.{suffix}"
    keys = ["requests=100", "system_prompts=2", "workload.generate.system_tokens=1024", "seed=3"]
    command = ["trace", "generate", "shared-prefix", "-o", str(path), "--json"]
    done = CliRunner().invoke(app, command + [f"--set={key}" for key in keys])
    assert json.loads(done.stdout)["requests"] == 100
    assert Counter(hits(kvsim.read_traffic(path)[1])) == {0: 2, 1024: 98}
    wrong = CliRunner().invoke(app, ["trace", "generate", "agents", "-o", str(path)])
    assert (wrong.exit_code, "did you mean 'agent'" in wrong.output) == (2, True)
