"""Rollouts, crashes, scaling and their remedies, against the controllers' rules and arithmetic."""

from collections import Counter
from random import Random

import pytest

import kvsim
from kvsim.models.deployment import resolve
from kvsim.scenario.loading import load_scenario
from kvsim.scenario.units import NEVER
from kvsim.sim.fleet.autoscaler import recommend
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.fleet.rollout import canary_sizes
from kvsim.traces.workload import load_trace

ENGINES = pytest.mark.parametrize("kind", ["vllm", "sglang"])
ONE = [(0, [1], 1)]
IN_TURN = {"max_surge": 0, "max_unavailable": 1}


def seconds(time_ps):
    return None if time_ps == NEVER else round(time_ps / 1e12, 6)


class Run:
    def __init__(self, scenario):
        scenario = load_scenario(scenario)
        fleet = Fleet(scenario, resolve(scenario.engine), leaps=True)
        self.attempts = fleet.run(load_trace(scenario.workload, 0, lambda _: None))
        self.pods, self.notes = fleet.pods.all, " ".join(fleet.notes)
        self.spans = [(seconds(each.start_ps), seconds(each.end_ps)) for each in fleet.occurrences]

    def times(self, name):
        return [seconds(getattr(pod, f"{name}_ps")) for pod in self.pods]

    def holding_gpus(self, now_s):
        """By generation."""
        alive = [pod for pod in self.pods if pod.created_ps <= now_s * 1e12 < pod.stopped_ps]
        return dict(Counter(pod.generation for pod in alive))

    def sent(self, from_s, to_s):
        return [each for each in self.attempts if from_s <= each.sent_ps / 1e12 < to_s]

    def new_share(self, from_s, to_s):
        sent = self.sent(from_s, to_s)
        return sum(self.pods[each.replica].generation > 0 for each in sent) / len(sent)


def steady(per_s, duration_s, output=1):
    return [(1000 * n / per_s, [n], output) for n in range(int(per_s * duration_s))]


def rollout(at_s, **keys):
    return {"at_s": at_s, "rollout": keys}


def outcomes(result):
    return Counter(result.requests.outcome)


def test_without_spare_gpus_each_replica_waits_for_its_seat_to_drain(scenario):
    rows = [(0, [1], 300, {"replica": 0}), (0, [2], 1500, {"replica": 1})]
    rows += [(60_000, [3], 1, {"replica": seat}) for seat in (1, 0)]
    fleet = {"replicas": 2, "router": "recorded", "startup_s": 10, "spare_gpus": 0}
    run = Run(scenario(rows, fleet=fleet, changes=[rollout(1, drain_s=20, **IN_TURN)]))
    assert run.times("removed") == [1, 13, None, None]
    assert run.times("stopped")[:2] == run.times("created")[2:] == [3, 15]
    assert [each.replica for each in run.attempts] == [0, 1, 3, 2]
    assert run.spans == [(1, 25)]


def test_a_client_that_gives_up_ends_the_drain(scenario):
    changes = [rollout(1, drain_s=20, **IN_TURN)]
    run = Run(scenario([(0, [1], 1500)], changes=changes, clients={"timeout_s": 4}))
    assert run.times("stopped")[0] == 4


@pytest.mark.parametrize(
    ("keys", "aborted"),
    [
        ({}, 40),
        ({"pre_stop_s": 15}, 25),
        ({"drain_s": 60, "grace_s": 30}, 10),
        ({"pre_stop_s": 15, "drain_s": 45, "grace_s": 60}, 0),
    ],
)
def test_requests_of_40_s_that_a_rollout_kills(scenario, keys, aborted):
    changes = [rollout(100.5, max_surge=1, max_unavailable=0, **keys)]
    rows = steady(1, 200, output=4000)
    result = kvsim.run(scenario(rows, kv_tokens=10**6, fleet={"startup_s": 0}, changes=changes))
    assert outcomes(result) == Counter(completed=200 - aborted, aborted=aborted)


@pytest.mark.parametrize(
    ("fleet", "keys", "done_s"),
    [
        ({}, {"min_ready_s": 30}, 300),
        ({}, {"pause_s": 30}, 300),  # the last two old pods go after the second pause
        ({}, {"pause_s": 30, **IN_TURN}, 8 * 120 + 7 * 30),
        ({}, {"startup_s": 400}, 800),
        ({"spare_gpus": 0}, {}, 480),  # waves of two, not four
        ({"spare_gpus": 0}, {"pre_stop_s": 15}, 4 * 135),
        ({"spare_gpus": 1}, {"max_unavailable": 0}, 960),
    ],
)
def test_how_long_eight_replicas_take_to_roll(scenario, fleet, keys, done_s):
    run = Run(scenario(ONE, fleet={"replicas": 8, **fleet}, changes=[rollout(0, **keys)]))
    assert run.spans == [(0, done_s)]
    assert sorted(pod.replica.ordinal for pod in run.pods[8:]) == list(range(8))


@pytest.mark.parametrize("keys", [{"max_unavailable": 0}, {"strategy": "blue-green"}])
def test_a_rollout_without_gpus_stalls_and_says_so(scenario, keys):
    fleet = {"replicas": 4, "spare_gpus": 0}
    run = Run(scenario(steady(1, 50), fleet=fleet, changes=[rollout(5, **keys)]))
    assert (run.spans, len(run.pods)) == ([(5, None)], 4)
    assert "The rollout at 5 s stalled" in run.notes


def test_recreate_waits_for_the_last_old_pod(scenario):
    rows = [(0, [1], 500), (8000, [2], 1), (15_000, [3], 1)]
    changes = [rollout(1, strategy="recreate", drain_s=10, startup_s=10)]
    result = kvsim.run(scenario(rows, fleet={"replicas": 2}, changes=changes))
    assert list(result.replicas.created_s) == [0, 0, 5, 5]
    assert list(result.requests.outcome) == ["completed", "rejected", "completed"]


@pytest.mark.parametrize(
    ("replicas", "percent", "may_surge", "sizes"),
    [
        (10, 10, True, (1, 9)),
        (10, 41, False, (4, 6)),
        (10, 15, False, (2, 8)),  # a tie
        (3, 50, False, (2, 1)),
        (3, 50, True, (2, 2)),
        (10, 1, False, (1, 9)),  # neither side is left empty
        (10, 99, False, (9, 1)),
        (1, 5, True, (1, 1)),
        (4, 100, True, (4, 0)),
    ],
)
def test_a_canary_has_the_pods_that_argo_gives_it(replicas, percent, may_surge, sizes):
    assert canary_sizes(replicas, percent, may_surge) == sizes


def test_a_canary_by_pods_holds_each_step(scenario):
    steps = [{"weight": "20%", "pause_s": 20}, {"weight": 50, "pause_s": 20}]
    changes = [rollout(0, strategy="canary", steps=steps)]
    run = Run(scenario(steady(10, 70), fleet={"replicas": 10, "startup_s": 10}, changes=changes))
    assert [run.holding_gpus(s) for s in (20, 50, 80)] == [{0: 8, 1: 2}, {0: 5, 1: 5}, {1: 10}]
    assert (run.new_share(10, 30), run.new_share(40, 60), run.spans) == (0.2, 0.5, [(0, 70)])


@pytest.mark.parametrize(("dynamic", "stable", "peak"), [(False, 4, 8), (True, 3, 7)])
def test_a_canary_by_traffic_gets_its_weight_and_not_its_share_of_pods(
    scenario, dynamic, stable, peak
):
    steps = [{"weight": 30, "pause_s": 20}]
    changes = [rollout(0, strategy="traffic-canary", steps=steps, dynamic_stable_scale=dynamic)]
    fleet = {"replicas": 4, "startup_s": 10, "router": "least-loaded"}
    run = Run(scenario(steady(50, 45), fleet=fleet, changes=changes))
    assert run.holding_gpus(20) == {0: stable, 1: 2}
    assert sum(run.holding_gpus(35).values()) == peak
    assert (run.new_share(0, 10), run.new_share(40, 45)) == (0, 1)
    assert run.new_share(10, 40) == pytest.approx(0.3, abs=0.03)
    assert run.holding_gpus(71) == {1: 4}


@pytest.mark.parametrize(("back_s", "hit", "pods"), [(39, 32, 4), (41, 0, 6)])
def test_a_blue_green_rollback_is_warm_only_for_30_s(scenario, back_s, hit, pods):
    rows = [(ms, [1, 2, 3], 1) for ms in (0, 0, 9000, 10_000, 60_000)]
    changes = [rollout(0, strategy="blue-green"), {"at_s": back_s, "rollback": {}}]
    run = Run(scenario(rows, fleet={"replicas": 2, "startup_s": 10}, changes=changes))
    assert [run.pods[each.replica].generation for each in run.attempts] == [0, 0, 0, 1, 0]
    assert [each.cached_tokens for each in run.attempts[2:]] == [32, 0, hit]
    assert (len(run.pods), run.holding_gpus(100)) == (pods, {0: 2})


@pytest.mark.parametrize("strategy", ["canary", "traffic-canary"])
def test_an_aborted_canary_leaves_the_stable_pods(scenario, strategy):
    canary = rollout(0, strategy=strategy, steps=[{"weight": 25}], promote=False)
    changes = [canary, {"at_s": 30, "rollback": {}}]
    run = Run(scenario(steady(10, 60), fleet={"replicas": 4, "startup_s": 10}, changes=changes))
    assert (run.new_share(10, 30) > 0.2, run.new_share(30, 60)) == (True, 0)
    assert run.times("removed")[1:4] == [None] * 3
    assert (run.spans[0], run.holding_gpus(100)) == ((0, 10), {0: 4})


def test_a_crashed_replica_fails_its_share_until_it_is_noticed(scenario):
    changes = [{"at_s": 10.05, "crash": {"replica": 1, "down_s": 5}}]
    made = scenario(steady(2, 100, 100), fleet={"replicas": 2, "startup_s": 20}, changes=changes)
    run = Run(made)
    assert (run.times("removed")[1], run.times("ready")[2]) == (40.05, 65.05)
    assert (run.pods[2].replica.ordinal, run.spans) == (1, [(10.05, 65.05)])
    assert outcomes(kvsim.run(made)) == Counter(completed=169, aborted=1 + 30)
    assert outcomes(kvsim.run(made, {"clients.retries": 10})) == Counter(completed=200)


def test_a_crash_in_a_rollout_uses_up_the_unavailable_pod(scenario):
    changes = [{"at_s": 0, "crash": {"replica": 2, "detect_s": 0}}, rollout(1, **IN_TURN)]
    run = Run(scenario(ONE, fleet={"replicas": 3, "startup_s": 10}, changes=changes))
    assert run.times("removed")[:4] == [11, 21, 0, 1]  # its restart is the first to be replaced
    assert run.spans == [(0, 31), (1, 31)]


def test_scaling_in_a_rollout_ends_with_new_pods_only(scenario):
    for replicas in (2, 12):
        changes = [rollout(0), {"at_s": 60, "scale": {"replicas": replicas}}]
        run = Run(scenario(ONE, fleet={"replicas": 8}, changes=changes))
        assert run.holding_gpus(1000) == {1: replicas}


def test_scaling_down_takes_the_newest_pods_and_drains_them(scenario):
    changes = [{"at_s": at, "scale": {"replicas": n}} for at, n in ((0, 4), (100, 3), (200, 1))]
    fleet = {"replicas": 3, "startup_s": 80, "pre_stop_s": 5}
    assert Run(scenario(ONE, fleet=fleet, changes=changes)).times("stopped") == [
        None,
        205,
        205,
        105,
    ]


@pytest.mark.parametrize(("router", "share"), [("cache-aware", 1 / 8), ("session-affinity", 1)])
def test_a_router_that_restarts_forgets_where_sessions_were(scenario, router, share):
    users = list(range(800))
    again = Random(0).sample(users, 800)
    rows = [(10 * n, [u], 5, {"session_id": u}) for n, u in enumerate(users)]
    rows += [(20_000 + 10 * n, [u, 800 + u], 5, {"session_id": u}) for n, u in enumerate(again)]

    def hits(changes):
        fleet = {"replicas": 8, "router": router}
        run = Run(scenario(rows, kv_tokens=16_000, fleet=fleet, changes=changes))
        return sum(each.cached_tokens > 0 for each in run.attempts) / 800

    assert hits([]) > 0.95
    assert hits([{"at_s": 15, "router_restart": {}}]) == pytest.approx(share, abs=0.035)


@pytest.mark.parametrize(
    ("ratio", "ready", "starting", "pending", "wanted"),
    [
        (5.4 / 5, 4, 0, 0, 4),
        (5.5 / 5, 4, 0, 0, 4),
        (6 / 5, 4, 0, 0, 5),
        (30 / 5, 4, 0, 0, 24),
        (0.5, 4, 0, 0, 2),
        (1.5, 2, 2, 0, 4),  # the starting pods would turn it into a move down
        (3, 2, 1, 1, 6),
        (0.2, 2, 2, 0, 3),
    ],
)
def test_what_a_metric_asks_of_four_pods(ratio, ready, starting, pending, wanted):
    assert recommend(4, ratio, ready, starting, pending, 0.1) == wanted


@pytest.mark.parametrize(
    ("replicas", "more", "sizes"),
    [(4, {}, [8, 16, 24]), (1, {}, [4, 8, 16]), (1, {"scale_up": {}}, [5, 10, 20])],
)
def test_the_autoscaler_rises_by_steps_and_falls_after_its_window(scenario, replicas, more, sizes):
    rows = [*steady(12, 60), (400_000, [0], 1)]
    autoscale = {"target": {"requests_per_s": 0.5}, "max_replicas": 50, **more}
    run = Run(scenario(rows, fleet={"replicas": replicas, "startup_s": 0, "autoscale": autoscale}))
    held = [run.holding_gpus(now_s)[0] for now_s in (14, 16, 31, 46, 359, 361)]
    assert held == [replicas, *sizes, 24, 1]


@pytest.mark.parametrize(
    ("target", "replicas"), [({"waiting": 2}, 3), ({"running": 2}, 2), ({"kv_usage": 0.15}, 2)]
)
def test_the_autoscaler_reads_the_engines(scenario, target, replicas):
    rows = [(0, [n], 2000) for n in range(10)]  # four run, in a quarter of the KV, and six wait
    fleet = {"autoscale": {"target": target, "max_replicas": 9}}
    run = Run(scenario(rows, kv_tokens=24_000, flags={"max_num_seqs": 4}, fleet=fleet))
    assert run.holding_gpus(16) == {0: replicas}


def test_new_replicas_do_not_take_over_a_backlog(scenario):
    changes = [{"at_s": 0, "scale": {"replicas": 4}}]
    fleet = {"replicas": 2, "router": "least-loaded"}
    run = Run(
        scenario(steady(15, 130, 20), flags={"max_num_seqs": 1}, fleet=fleet, changes=changes)
    )
    early = run.sent(0, 120)
    assert sum(each.finished_ps > 120e12 for each in early) == pytest.approx(600, abs=2)
    assert max(each.scheduled_ps - each.sent_ps for each in early) / 1e12 == pytest.approx(
        60, abs=0.3
    )
    assert {each.replica for each in early} == {0, 1}


@pytest.mark.parametrize(
    ("keys", "starts"),
    [({}, [10, 40, 70]), ({"times": 2}, [10, 40]), ({"until_s": 39}, [10])],
)
@pytest.mark.parametrize("loop", ["open", "closed"])
def test_a_change_recurs_until_the_traffic_ends(scenario, keys, starts, loop):
    changes = [rollout(10) | {"every_s": 30, **keys}]
    fleet = {"replicas": 2, "startup_s": 1}
    run = Run(scenario(steady(1, 95), fleet=fleet, changes=changes, clients={"loop": loop}))
    assert run.spans == [(start, start + 2) for start in starts]


@ENGINES
def test_warming_takes_time_and_turns_the_first_miss_into_a_hit(scenario, kind):
    prompts = [("a", [1, 2, 3])] * 3 + [("b", [4, 5])] * 2 + [("b", [6, 7])]
    rows = [
        (ms + 50 * n, [*ids, ms + n + 10], 2, {"tenant": tenant, "session_id": ms + n})
        for ms in (0, 5000)
        for n, (tenant, ids) in enumerate(prompts)
    ]

    def run(warm):
        fleet = {"startup_s": 1, "warm": warm}
        return kvsim.run(scenario(rows, kind, fleet=fleet, changes=[rollout(1)]))

    def first_hits(warm):
        return list(run(warm).requests.cached_tokens[[6, 9, 11]])

    assert first_hits(None) == [0, 0, 0]
    assert first_hits({}) == [48, 32, 0]
    assert first_hits({"tokens": 64}) == [48, 16, 0]
    assert first_hits({"tenant": "b", "min_sessions": 1}) == [0, 32, 32]
    result = run({})
    summary = result.summary
    assert result.replicas.ready_s[1] == 2.01
    assert (summary.requests, summary.itl_ms.count) == (12, 12)
    assert summary.cached_tokens + sum(summary.miss_tokens.values()) == summary.input_tokens


def test_warming_knows_nothing_of_later_requests(scenario):
    rows = [(0, [9], 1, {"session_id": 7})]
    rows += [(5000 + n, [1, 2, 10 + n], 1, {"session_id": n}) for n in range(3)]
    run = Run(scenario(rows, fleet={"startup_s": 1, "warm": {}}, changes=[rollout(1)]))
    assert run.attempts[1].cached_tokens == 0
    assert "started cold" in run.notes


@pytest.mark.parametrize("router", ["round-robin", "least-loaded"])
def test_slow_start_raises_a_share_with_age(scenario, router):
    fleet = {"replicas": 3, "startup_s": 0, "slow_start_s": 40, "router": router}
    run = Run(
        scenario(steady(40, 50), fleet=fleet, changes=[{"at_s": 0, "scale": {"replicas": 4}}])
    )
    for from_s, to_s, weight in ((0, 4, 0.1), (16, 24, 0.5), (40, 50, 1)):
        sent = run.sent(from_s, to_s)
        share = sum(each.replica == 3 for each in sent) / len(sent)
        assert share == pytest.approx(weight / (3 + weight), abs=0.01)


def test_the_first_steps_of_a_new_replica_can_be_slow(scenario):
    rows = [(ms, [ms], 1) for ms in (0, 3000, 8000)]
    fleet = {"startup_s": 1, "slow_first": {"for_s": 5, "step_scale": 3}}
    result = kvsim.run(scenario(rows, fleet=fleet, changes=[rollout(1)]))
    assert list(result.requests.finished_s) == [0.01, 3.03, 8.01]


def test_rollouts_change_the_engine_one_over_the_other_and_back(scenario):
    sglang = {"command": "sglang serve m --tp 2 --page-size 16", "cost": {}, "kv_tokens": 3200}
    changes = [rollout(1, engine={"cost": {"step_ms": 20}}), rollout(3, engine=sglang)]
    rows = [(ms, [1, 2, 3], 1) for ms in (0, 2500, 4500, 6500)]
    run = Run(
        scenario(rows, fleet={"startup_s": 1}, changes=[*changes, {"at_s": 5, "rollback": {}}])
    )
    assert [(pod.deployment.kind, pod.deployment.gpus) for pod in run.pods] == [
        ("vllm", 1),
        ("vllm", 1),
        ("sglang", 2),
        ("vllm", 1),
    ]
    assert [seconds(e.finished_ps - e.sent_ps) for e in run.attempts] == [0.01, 0.02, 0.02, 0.02]
    assert not any(each.cached_tokens for each in run.attempts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("rollout: {engine: {flags: {max_num_seq: 4}}}", "did you mean 'max_num_seqs'"),
        ("rollout: {engine: {gpu: A100}}", "changes gpu, so the earlier 'cost' may not hold"),
        ("rollout: {engine: {flags: {kv_cache_dtype: fp8}}}", "the earlier 'kv_tokens'"),
        ("rollout: {engine: {command: ls}}", "changes.0.rollout.engine.command"),
        ("rollout: {engine: {flags: {pipeline_parallel_size: 2}}}", "is not modelled"),
        ("rollout: {engine: {kind: [1]}}", "changes.0.rollout.engine.kind"),
        ("rollout: {max_surge: 0, max_unavailable: 0%}", "cannot both be 0"),
        ("rollout: {strategy: recreate, max_surge: 1}", "needs strategy rolling or canary"),
        ("rollout: {strategy: canary}", "needs 'steps'"),
        ("rollout: {strategy: canary, steps: [{weight: 120%}]}", "up to 100"),
        ("rollback: {}", "no rollout comes before"),
        ("crash: {replica: 1}", "there is no replica 1"),
        ("flush: {}, times: 3", "need 'every_s'"),
    ],
)
def test_a_bad_change_is_refused_with_its_line_before_the_trace_is_read(tmp_path, change, message):
    (path := tmp_path / "s.yaml").write_text(
        "workload: {trace: missing.jsonl}\nengine: {kv_tokens: 1600, cost: {step_ms: 10}}\n"
        f"changes:\n  - {{at_s: 1, {change}}}\n"
    )
    with pytest.raises(kvsim.InputError, match=message) as error:
        kvsim.run(path)
    assert error.value.where == f"{path}:4"


def test_absurd_repeats_are_refused(scenario):
    changes = [{"at_s": 0, "every_s": 0.001, "flush": {}}]
    with pytest.raises(kvsim.InputError, match="repeats over 10,000 times"):
        kvsim.run(scenario(steady(1, 20), changes=changes))
