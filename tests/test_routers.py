"""Routers, against outcomes recorded from sglang-router 0.3.2 and arithmetic on published rules."""

import os
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

import pytest
from random_cases import random_fleet
from test_properties import records

import kvsim
from kvsim.sim.fleet.routers import ROUTERS
from kvsim.sim.fleet.routers.index import PrefixIndex
from kvsim.sim.fleet.routers.tracking import Endpoint
from kvsim.traces.tree import Chain, common_prefix

EXAMPLES = Path(__file__).parents[1] / "examples/routers"
LONG = 5000  # tokens of an answer that outlasts every arrival of its test: 50 s
_fresh = count(1000)


def new(blocks):
    return [next(_fresh) for _ in range(blocks)]


@pytest.fixture
def run(scenario):
    """Runs rows as `scenario` takes them, with ample KV unless told."""

    def run(rows, router, replicas=4, options=None, kv_tokens=2_000_000, flags=(), **sections):
        fleet = {"replicas": replicas, "router": router, "router_options": options or {}}
        fleet |= {"startup_s": 0} | sections.pop("fleet", {})
        return kvsim.run(scenario(rows, "vllm", kv_tokens, flags, fleet=fleet, **sections))

    return run


def places(result):
    return [attempt.replica for attempt in result.in_trace_order()]


def split(replicas, fleet=4):
    return [replicas.count(number) for number in range(fleet)]


def hit_share(attempts):
    return sum(each.cached_tokens > 0 for each in attempts) / len(attempts)


# The SGLang router.


@pytest.mark.parametrize(
    ("requests", "shared", "own", "output", "expected"),
    [
        pytest.param(100, 0, 30, 1, [100, 0, 0, 0], id="unrelated, one at a time"),
        pytest.param(100, 64, 16, 1, [100, 0, 0, 0], id="80% shared, one at a time"),
        pytest.param(40, 16, 64, LONG, [10, 10, 10, 10], id="20% shared, none finishing"),
        pytest.param(200, 64, 16, LONG, [98, 34, 34, 34], id="80% shared, none finishing"),
    ],
)
def test_sglang_splits_as_the_real_router_did(run, requests, shared, own, output, expected):
    prefix = new(shared)
    rows = [(50 * n, prefix + new(own), output) for n in range(requests)]
    replicas = places(run(rows, "sglang"))
    assert split(replicas) == expected
    if requests == 200:
        assert replicas.index(1) + 1 == 66


def test_sglang_starves_a_new_worker_of_follow_ups_and_floods_it_with_new_sessions(run):
    prompts = [new(30) for _ in range(120)]
    rows = [(n, prompt, LONG) for n, prompt in enumerate(prompts)]
    rows += [(2000 + n, prompt + new(3), LONG) for n, prompt in enumerate(prompts[:40])]
    rows += [(3000 + n, new(30), LONG) for n in range(40)]
    replicas = places(run(rows, "sglang", changes=[{"at_s": 1, "scale": {"replicas": 5}}]))
    assert split(replicas[:120]) == [30] * 4
    assert replicas[120:160] == replicas[:40]
    assert replicas[160:] == [4] * 40


def test_sglang_hears_of_no_eviction_but_trims_its_own_tree(run):
    first = new(10)
    rows = [(0, new(1), 200), (1, first, 1), *[(100 + 100 * n, new(10), 1) for n in range(12)]]
    rows += [(59_000, first[:5] + new(1), 1), (61_000, first + new(20), 1)]
    kept = run(rows, "sglang", 2, kv_tokens=800)
    assert places(kept)[-2:] == [1, 1]
    assert kept.attempts[-2].cached_tokens == 0
    # Trimmed at 60 s to what was used last, it knows 5 blocks of 30 and not 10.
    assert places(run(rows, "sglang", 2, {"max_tree_size": 4 * 16 * 20}))[-2:] == [1, 0]


def test_sglang_follows_the_worker_that_made_a_node(run):
    system, turn = new(4), new(16)
    rows = [(0, system + new(16), LONG), (1, system + turn, LONG), (2, system + turn + new(1), 1)]
    assert places(run([*rows, (3, system + new(1), 1)], "sglang")) == [0, 1, 1, 0]


def test_random_routing_spreads_what_sglang_heaps(run):
    rows = [(50 * n, new(2), 1) for n in range(400)]
    assert all(70 < share < 130 for share in split(places(run(rows, "random"))))


# llm-d.


@pytest.mark.parametrize("router", ["llm-d-approximate", "llm-d-precise"])
def test_llmd_keeps_a_90_percent_match_on_one_pod_while_nothing_waits(run, router):
    prefix = new(36)
    rows = [(100 * n, prefix + new(4), 100) for n in range(60)]
    assert len(set(places(run(rows, router, 8, kv_tokens=4000)))) == 1


@pytest.mark.parametrize(("kv_tokens", "stays"), [(2000, True), (1792, False)])
def test_llmd_leaves_the_longest_queue_only_above_35_percent_of_kv(run, kv_tokens, stays):
    """3 x 0.9 + 0 + 2 x (1 - usage) against 4, where the running request holds 656 tokens."""
    prefix = new(36)
    rows = [(ms, prefix + new(4), 15) for ms in (0, 1, 60)]
    one = {"max_num_seqs": 1}
    first, second, third = places(run(rows, "llm-d-approximate", 2, None, kv_tokens, one))
    assert first == second
    assert (third == first) == stays


def test_a_burst_within_one_poll_lands_on_one_pod_but_counting_spreads_it(run):
    busy = [(100 * n, new(2), 500) for n in range(7)]
    burst = [(1001 + n / 20, new(1), 500) for n in range(800)]
    assert len(set(places(run(busy + burst, "llm-d-load", 8))[7:])) == 1
    assert split(places(run(burst, "least-loaded", 8)), 8) == [100] * 8


def test_only_the_approximate_index_holds_a_simultaneous_burst_together(run):
    prefix = new(36)
    rows = [(0, prefix + new(4), 1) for _ in range(40)]
    assert len(set(places(run(rows, "llm-d-approximate")))) == 1
    assert len(set(places(run(rows, "llm-d-precise")))) == 4


@pytest.mark.parametrize(
    ("router", "options", "hears"),
    [
        ("llm-d-approximate", None, False),
        ("llm-d-precise", None, True),
        ("dynamo", None, True),
        ("dynamo", {"router_kv_events": False}, False),
    ],
)
@pytest.mark.parametrize(
    "loss", [{"changes": [{"at_s": 8, "flush": {}}]}, {"cache": {"ttl_s": 6}}], ids=str
)
def test_only_an_index_of_events_hears_of_losses(run, router, options, hears, loss):
    prompts = [new(8) for _ in range(100)]
    rows = [(ms + 30 * n, each, 1) for ms in (0, 10_000) for n, each in enumerate(prompts)]
    replicas = places(run(rows, router, options=options, **loss))
    stayed = sum(map(int.__eq__, replicas[:100], replicas[100:]))
    assert stayed < 40 if hears else stayed == 100


def test_the_approximate_index_forgets_beyond_its_capacity(run):
    prompts = [new(8) for _ in range(100)]
    rows = [(30 * n, each, 1) for n, each in enumerate(prompts * 2)]
    replicas = places(run(rows, "llm-d-approximate", options={"lruCapacityPerServer": 10}))
    assert sum(map(int.__eq__, replicas[:100], replicas[100:])) < 40


def test_the_affinity_filter_spills_when_the_warm_pod_is_too_far_behind(run):
    """The first leaves 640 tokens to prefill and each other 64; 1 s is 1,000 tokens."""
    prefix = new(36)
    rows = [(0, prefix + new(4), 1) for _ in range(8)]
    options = {"maxTTFTPenaltyMs": 1000, "peakPrefillThroughput": 1000}
    *warm, last = places(run(rows, "llm-d-affinity", options=options))
    assert len(set(warm)) == 1
    assert last != warm[0]


@pytest.mark.parametrize("replicas", [5, 40])
def test_ties_fall_evenly(run, replicas):
    rows = [(100 * n, new(1), 1) for n in range(40 * replicas)]
    shares = split(places(run(rows, "llm-d-load", replicas)), replicas)
    assert 20 < min(shares) < max(shares) < 62


# Dynamo.


@pytest.mark.parametrize(("other_blocks", "stays"), [(1999, True), (2001, False)])
def test_dynamo_trades_2000_cached_blocks_for_2000_of_load(run, other_blocks, stays):
    prompt = new(2000)
    other = prompt[:1] + new(other_blocks)  # its first block brings it to the same worker
    rows = [(0, prompt, 1), (1000, other, LONG), (2000, prompt, 1)]
    first, second, third = places(run(rows, "dynamo", 2))
    assert first == second
    assert (third == first) == stays


@pytest.mark.parametrize(("decay", "stays"), [(0, True), (2, False)])
def test_dynamo_discounts_the_credit_of_a_worker_with_a_backlog(run, decay, stays):
    """In blocks: (40 + 100 - credit) + 40 + 99 against 200. The credit is 100, or 100 / 1.8."""
    prompt = new(100)
    rows = [(0, prompt, 1), (1000, prompt[:1] + new(40), 1), (1000, prompt, 1)]
    options = {"router-kv-overlap-score-credit-decay": decay}
    first, _, third = places(run(rows, "dynamo", 2, options))
    assert (third == first) == stays


@pytest.mark.parametrize(("gap_s", "least", "most"), [(119, 1, 1), (121, 0.1, 0.4)])
def test_dynamo_without_events_presumes_a_prefix_cached_for_120_s(run, gap_s, least, most):
    prompts = [new(4) for _ in range(100)]
    rows = [(ms + 30 * n, each, 1) for ms in (0, 1000 * gap_s) for n, each in enumerate(prompts)]
    result = run(rows, "dynamo", options={"router_kv_events": False})
    assert least <= hit_share(result.attempts[100:]) <= most


def test_dynamo_samples_a_softmax_over_scaled_costs(run):
    """At temperature 1, the warm one of two has a chance of 1 / (1 + 1/e) = 73%."""
    rows = [(60 * n + ms, each, 1) for n in range(600) for each in [new(2)] for ms in (0, 30)]
    result = run(rows, "dynamo", 2, {"router_temperature": 1})
    assert hit_share(result.attempts[1::2]) == pytest.approx(0.731, abs=0.05)


# production-stack, hashing, and routers that see no prompt.


def test_one_shared_chunk_pins_prefixaware_to_one_pod_unless_a_longer_match_is_required(run):
    chunk = new(2)
    rows = [(n, chunk + new(20), LONG) for n in range(40)]
    assert len(set(places(run(rows, "production-stack-prefixaware")))) == 1
    options = {"prefix_min_match_length": 129}
    assert split(places(run(rows, "production-stack-prefixaware", options=options))) == [10] * 4


@pytest.mark.parametrize(("beta", "expected"), [(1, [0, 0, 1, 0]), (0.25, [0, 0, 0, 0])])
def test_loadaware_weighs_a_match_against_relative_load(run, beta, expected):
    """The match is 0.8, and one request in flight is a relative load of 1."""
    prefix = new(64)
    rows = [(100 * n, prefix + new(16), LONG if n else 1) for n in range(4)]
    assert places(run(rows, "production-stack-loadaware", 2, {"loadaware_beta": beta})) == expected


@pytest.mark.parametrize("options", [{}, {"prefix_char_length": 100}])
def test_bounded_load_spills_a_hot_key(run, options):
    prefix = new(2)
    rows = [(n, prefix + new(1), LONG, {"session_id": n if options else 0}) for n in range(160)]
    assert max(split(places(run(rows, "bounded-load", options=options)))) == 1.25 * 160 / 4 + 1


def test_one_more_replica_takes_its_share_of_a_ring_and_moves_nothing_else(run):
    rows = [(ms + n, [n], 1, {"session_id": n}) for ms in (0, 5000) for n in range(1000)]
    changes = [{"at_s": 3, "scale": {"replicas": 5}}]
    replicas = places(run(rows, "production-stack-session", changes=changes))
    moved = [now for was, now in zip(replicas[:1000], replicas[1000:], strict=True) if was != now]
    assert set(moved) == {4}
    assert 150 < len(moved) < 250


def test_power_of_two_gives_an_idle_worker_2_in_n_until_the_next_poll(run):
    rows = [(n, new(2), LONG) for n in range(20)]
    rows += [(31_000 + n, new(1), 1000) for n in range(1000)]
    changes = [{"at_s": 10, "scale": {"replicas": 5}}]
    assert 350 < places(run(rows, "power-of-two", changes=changes)).count(4) < 450
    counting = {"worker_startup_check_interval": 0}
    assert 195 < places(run(rows, "power-of-two", 4, counting, changes=changes)).count(4) < 210


@pytest.mark.parametrize(
    ("options", "reached"),
    [({}, False), ({"http2": True}, False), ({"keepalive_s": 0}, True), ({"clients": 999}, True)],
)
def test_a_new_pod_behind_a_service_gets_only_new_connections(run, options, reached):
    rows = [(100 * n, new(1), 95) for n in range(200)]
    changes = [{"at_s": 5, "scale": {"replicas": 5}}]
    replicas = places(run(rows, "service", options=options, changes=changes))
    assert (4 in replicas) == reached
    assert (len(set(replicas)) == 1) == ("http2" in options)


@pytest.mark.parametrize(
    ("router", "least", "most"),
    [
        ("llm-d-approximate", 0.09, 0.16),
        ("llm-d-precise", 0.09, 0.16),
        ("dynamo", 1, 1),
        ("session-affinity", 1, 1),
    ],
)
def test_a_restarted_router_finds_1_session_in_8_unless_it_hashes_or_asks(run, router, least, most):
    prompts = [new(4) for _ in range(800)]
    rows = [
        (100_000 * turn + 100 * n, each + new(turn), 1, {"session_id": n})
        for turn in (0, 1)
        for n, each in enumerate(prompts)
    ]
    result = run(rows, router, 8, changes=[{"at_s": 90, "router_restart": {}}])
    assert least <= hit_share(result.attempts[800:]) <= most


@pytest.mark.parametrize("router", ["session-modulo", "recorded"])
def test_a_seat_passes_to_the_next_while_it_is_empty_and_then_to_its_replacement(run, router):
    rows = [
        (1000 * second + seat, new(1), 1, {"session_id": 9 + seat, "replica": seat})
        for second in (0, 5, 15, 25, 35)
        for seat in range(3)
    ]
    changes = [{"at_s": 1, "rollout": {"max_surge": 0, "max_unavailable": 1}}]
    replicas = places(run(rows, router, 3, fleet={"startup_s": 10}, changes=changes))
    assert replicas == [0, 1, 2, 1, 1, 2, 3, 2, 2, 3, 4, 3, 3, 4, 5]


def test_every_seat_is_served_after_a_surge(run):
    rows = [(100_000 + n, new(1), 1, {"session_id": n}) for n in range(16)]
    changes = [{"at_s": 1, "rollout": {"max_surge": 3, "max_unavailable": 0, "min_ready_s": 2}}]
    rows = [(0, new(1), 1), *rows]
    result = run(rows, "session-modulo", 8, fleet={"startup_s": 10}, changes=changes)
    assert list(Counter(places(result)[1:]).values()) == [2] * 8


# Options, and routers of the user's own.


@pytest.mark.parametrize(
    ("router", "options", "message"),
    [
        ("sglang", {"cache_treshold": 1}, "cache_treshold: unknown option.*'cache_threshold'"),
        ("sglang", {"cache_threshold": 2}, "fleet.router_options.cache_threshold: .*<= 1"),
        ("sglang", {"max_tree_size": 1, "maxTreeSize": 1}, "given twice"),
        ("round-robin", {"seed": 1}, "has no options"),
        ("llm-d-load", {"prefix_weight": 1}, "unknown option"),
        ("dynamo", {"router_ttl_secs": 60}, "needs 'router_kv_events: false'"),
        ("llm-d", {}, "llm-d-approximate, llm-d-precise"),
    ],
)
def test_bad_options_are_named(run, router, options, message):
    with pytest.raises(kvsim.InputError, match=message):
        run([(0, [1], 1)], router, options=options)


def test_a_users_router_sees_loads_caches_and_its_options(run):
    seen = []

    @kvsim.register_router("Test_Fixed")
    class Fixed:
        def __init__(self, place):
            self.place = place

        def choose(self, request, replicas):
            one = replicas[self.place]
            facts = (one.in_flight, one.running, one.waiting, one.sent_tokens, one.cached_tokens)
            seen.append((request.time_s, request.prompt_tokens, *facts, one.kv_usage))
            return one

    rows = [(0, [1, 2], 5), (15, [1, 3], 1), (2000, [1, 2, 4], 1)]
    changes = [{"at_s": 1, "flush": {}}]
    assert places(run(rows, "test-fixed", 3, {"place": 2}, 480, changes=changes)) == [2, 2, 2]
    assert seen == [
        (0, 32, 0, 0, 0, 0, 0, 0),
        (0.015, 32, 1, 1, 0, 16, 16, 0.1),
        (2, 48, 0, 0, 0, 32, 0, 0),
    ]
    with pytest.raises(kvsim.InputError, match="missing option 'place'"):
        run(rows, "test-fixed")
    with pytest.raises(kvsim.InputError, match=r"test_routers.py:\d+: .*IndexError"):
        run(rows, "test-fixed", 3, {"place": 3})


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda first: None, "returned None"),
        (lambda first: first.number, "returned a value of type int"),
        (lambda first: first, "returned replica 0, which is not ready, at 2 s"),
    ],
)
def test_a_users_router_must_return_a_ready_replica(run, choose, message):
    @kvsim.register_router("test-wrong")
    class Wrong:
        first = None

        def choose(self, request, replicas):
            self.first = self.first or replicas[0]
            return choose(self.first)

    with pytest.raises(kvsim.InputError, match=message):
        run([(0, [1], 1), (2000, [1], 1)], "test-wrong", changes=[{"at_s": 1, "rollout": {}}])


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(kvsim.InputError, match="built-in"):
        kvsim.register_router("dynamo")


@pytest.mark.parametrize(
    ("plugin", "status", "message"),
    [
        (EXAMPLES / "sticky.py", 0, '"token_hit_rate"'),
        (None, 2, "--plugin FILE"),
        ("broken.py", 2, "broken.py:2: the plugin failed: NameError"),
    ],
)
def test_only_the_plugin_option_runs_a_file(plugin, status, message, tmp_path):
    (tmp_path / "broken.py").write_text("import kvsim\nkvsin\n")
    command = [sys.executable, "-m", "kvsim", "run", EXAMPLES / "scenario.yaml", "--json"]
    command += ["--set", "workload.generate.duration_s=10"]
    command += ["--plugin", plugin] if plugin else []
    path = {"PYTHONPATH": str(Path(kvsim.__file__).parents[1])}
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | path
    )
    assert done.returncode == status
    assert message in done.stdout + done.stderr


# Properties.

VARIANTS = [
    *[(name, {}) for name in ROUTERS if name != "recorded"],
    ("sglang", {"max_tree_size": 800, "eviction_interval_secs": 0.1, "balance_abs_threshold": 2}),
    ("llm-d-approximate", {"lru_capacity_per_server": 3}),
    ("power-of-two", {"worker_startup_check_interval": 0.1}),
    ("service", {"clients": 3, "keepalive_s": 0.1, "http2": True}),
    ("dynamo", {"router_kv_events": False, "router_ttl_secs": 0.2}),
    ("dynamo", {"router_temperature": 0.5, "router_kv_overlap_score_credit_decay": 1}),
]


@pytest.mark.parametrize("variant", range(len(VARIANTS)), ids=lambda n: VARIANTS[n][0])
def test_leaps_change_no_decision(variant, tmp_path):
    router, options = VARIANTS[variant]
    seeds = int(os.environ.get("KVSIM_TEST_SEEDS", "200")) // 25
    for seed in range(variant * seeds, (variant + 1) * seeds):
        random, scenario = Random(seed), random_fleet(seed, tmp_path)
        scenario["fleet"] |= {"router": router, "router_options": options}
        scenario["fleet"] |= {"replicas": random.choice([3, 5, 20])}
        if random.random() < 0.5:
            scenario["fleet"]["slow_start_s"] = 0.5
            scenario["changes"].append({"at_s": random.random(), "router_restart": {}})
        leapt, stepped = kvsim.run(scenario), kvsim.run(scenario, leaps=False)
        assert records(leapt.attempts) == records(stepped.attempts), seed


@kvsim.register_router("test-scan")
class Scan:
    """The rule of `cache-aware`, by scoring every replica."""

    turn = 0

    def choose(self, request, replicas):
        mean = sum(each.in_flight for each in replicas) / len(replicas)
        tokens = request.prompt_tokens / (mean / 2 + 4)
        order = replicas[self.turn :] + replicas[: self.turn]
        best = max(order, key=lambda each: each.sent_tokens - tokens * each.in_flight)
        self.turn = (replicas.index(best) + 1) % len(replicas)
        return best


@pytest.mark.parametrize("replicas", [3, 50])
def test_the_search_finds_what_scoring_every_replica_finds(replicas):
    chat = {"duration_s": 1000 / replicas, "requests_per_s": replicas, "think_s": 5}
    scenario = {
        "workload": {"generate": chat | {"system_prompts": 2, "system_tokens": 300}},
        "engine": {"kv_tokens": 100_000, "cost": {"step_ms": 20}},
    }
    searched, scanned = (
        kvsim.run(scenario | {"fleet": {"replicas": replicas, "router": router}})
        for router in ("cache-aware", "test-scan")
    )
    assert places(searched) == places(scanned)


@pytest.mark.parametrize("seed", range(20))
def test_the_index_is_the_union_of_the_prompts_that_it_holds(seed, run):
    replica = run([(0, [1], 1)], "random").pods[0].replica
    random, index = Random(seed), PrefixIndex()
    endpoints = [Endpoint(replica, order) for order in range(12)]
    for endpoint in endpoints:
        index.add(endpoint, random.choice([[1], [4], [4, 16]][seed % 3]))
    chains, held = [Chain(None, 0)], []
    for _ in range(12):
        parent = random.choice(chains)
        chains.append(Chain(parent, parent.start + random.randint(1, 20)))
    for _ in range(300):
        chain = random.choice(chains)
        end = chain.start + random.randint(1, 30)
        index.look_up(chain, end)
        for endpoint in endpoints:
            shared = [common_prefix(chain, c, min(end, e)) for at, c, e in held if at is endpoint]
            expected = index.of(endpoint).whole(max(shared, default=0))
            assert index.matched(endpoint) == expected
            assert expected <= index.bound or endpoint in index.found
        if held and random.random() < 0.4:
            endpoint, chain, end = held.pop(random.randrange(len(held)))
            index.of(endpoint).release(chain, end)
        else:
            held.append((endpoint := random.choice(endpoints), chain, end))
            index.of(endpoint).hold(chain, end)
    for endpoint, chain, end in held:
        index.of(endpoint).release(chain, end)
    assert not index.holders
    assert {index.of(endpoint).tokens for endpoint in endpoints} == {0}
