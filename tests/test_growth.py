"""More users with the same habits, and a faster clock."""

from collections import Counter
from random import Random
from statistics import fmean, pvariance

import pytest
from random_cases import write_rows
from test_generators import S, counts, hit_rate, made

import kvsim
from kvsim.traces.growth import Sessions
from kvsim.traces.trace import Request
from kvsim.traces.tree import common_prefix

FIELDS = [name for name in dir(Request(0, 0, 1, 1)) if not name.startswith(("_", "copy"))]


def fields(request):
    return {name: getattr(request, name) for name in FIELDS}


def by_session(trace):
    sessions = {}
    for each in trace.requests:
        sessions.setdefault(each.session, []).append(each)
    return list(sessions.values())


def habits(trace):
    return Counter(
        tuple((r.arrival_ps - turns[0].arrival_ps, r.last_mark, r.think_ps) for r in turns)
        for turns in by_session(trace)
    )


def test_a_copy_of_a_request_has_all_its_fields():
    request = Request(7, 7, 7, 7)
    for name in set(FIELDS) - {"last_mark", "continued", "breakpoints"}:
        setattr(request, name, type(getattr(request, name))(7))
    request.breakpoints = ((7, 7),)
    assert fields(request.copy(7, 7)) == fields(request)


@pytest.mark.parametrize("seed", range(5))
def test_copies_share_system_prompts_and_not_conversations(seed):
    random = Random(seed)
    trace = made(sessions=30, turns=3, system_prompts=3, think_s=2 + seed)
    before = [fields(each) for each in trace.requests]
    chains = {r.last_mark: chain for r, chain in zip(trace.requests, trace.chains, strict=True)}
    copies = [random.randrange(4) for _ in range(30)]
    grown = Sessions(trace).copied(copies, random)
    assert [fields(each) for each in trace.requests] == before
    assert habits(grown) == {key: n for key, n in zip(habits(trace), copies, strict=True) if n}
    assert [each.index for each in grown.requests] == list(range(len(grown.requests)))
    for one, chain in zip(grown.requests, grown.chains, strict=True):
        for other, other_chain in zip(grown.requests[: one.index], grown.chains, strict=False):
            assert other.arrival_ps < one.arrival_ps
            limit = min(each.input_tokens + each.output_tokens for each in (one, other))
            expected = common_prefix(chains[one.last_mark], chains[other.last_mark], limit)
            if one.session != other.session:
                expected = min(expected, 1000)
            assert common_prefix(chain, other_chain, limit) == expected


def test_a_users_own_text_and_salt_stay_its_own():
    prompt = [{"name": "a", "tokens": 10}, {"name": "b", "tokens": 10, "scope": "user"}]
    for salt, new_tokens in (("none", 10 + 60 * 10), ("user", 60 * 20)):
        trace = made(requests=400, users=20, prompt=prompt, salt=salt)
        grown = Sessions(trace).scaled(3, Random(0))
        assert len(grown.users) == 1 + 60
        assert hit_rate(grown) == pytest.approx(1 - new_tokens / (1200 * 20))


@pytest.mark.parametrize("scale", [0.3, 2.5])
def test_fractions_take_whole_sessions(scale):
    trace = made(sessions=2000, turns=3)
    grown = Sessions(trace).scaled(scale, Random(0))
    assert set(habits(grown)) <= set(habits(trace))
    assert len(grown.requests) == pytest.approx(scale * len(trace.requests), rel=0.08)
    assert hit_rate(grown) == pytest.approx(hit_rate(trace), abs=0.01)


def test_copies_keep_a_spike_and_do_not_arrive_in_lockstep():
    rates = [(1000, 2), (5, 400), (995, 2)]
    trace = made(turns=1, stages=[{"duration_s": s, "requests_per_s": r} for s, r in rates])
    grown = Sessions(trace).scaled(3, Random(0))
    assert counts(grown, 5)[200] == pytest.approx(3 * counts(trace, 5)[200], rel=0.02)
    quiet = counts(grown, 1)[:900]
    assert pvariance(quiet) / fmean(quiet) < 1.25  # 1 for independent users, 3 in lockstep


def test_the_keys_apply_to_a_file(tmp_path):
    rows = [
        {"timestamp": 1000 * (n + 60 * turn), "input_length": 1024 + 512 * turn}
        | {"output_length": 9, "session_id": n, "hash_ids": [0, n + 1, n + 100][: 2 + turn]}
        for turn in range(2)
        for n in range(10)
    ]
    write_rows(path := tmp_path / "t.jsonl", rows)
    _, grown = kvsim.read_traffic(path, ["workload.rate_scale=3"])
    assert hit_rate(grown) == pytest.approx((29 * 512 + 30 * (1024 + 9)) / (30 * 2560))
    assert {two.arrival_ps - one.arrival_ps for one, two in by_session(grown)} == {60 * S}
    _, fast = kvsim.read_traffic(path, ["workload.clock_scale=3"])
    assert [two.arrival_ps - one.arrival_ps for one, two in by_session(fast)] == [20 * S] * 10
    assert "inflates" in fast.notes[-1]


def test_tripling_traffic_and_fleet_keeps_the_hit_rate(tmp_path):
    def hit(replicas, **workload):
        engine = {"kv_tokens": 90_000, "cost": {"step_ms": 5, "per_token_ms": 0.01}}
        fleet = {"replicas": replicas, "router": "session-affinity"}
        scenario = {"workload": {"trace": path, **workload}, "engine": engine, "fleet": fleet}
        return kvsim.run(scenario).summary.token_hit_rate

    # In caches this small, 400 sessions leave a point of noise, so five seeds are averaged.
    path, rates = tmp_path / "chat.parquet", []
    for seed in range(5):
        keys = {"duration_s": 600, "requests_per_s": 4, "think_s": 20, "seed": seed}
        kvsim.save_trace(trace := kvsim.generate_trace("chat", keys), path)
        rates.append((hit_rate(trace), hit(2), hit(6, rate_scale=3), hit(6, clock_scale=3)))
    ideal, base, tripled, faster = map(fmean, zip(*rates, strict=True))
    assert 0.4 < base < ideal - 0.1  # so memory matters
    assert tripled == pytest.approx(base, abs=0.02)
    assert faster > base + 0.1


def test_generated_traffic_grows_by_new_users():
    keys = {"duration_s": 100, "requests_per_s": 2, "arrivals": "constant", "users": 5, "turns": 1}
    grown = made({"rate_scale": 3}, **keys)
    assert (len(grown.requests), len(grown.users)) == (600, 1 + 15)
