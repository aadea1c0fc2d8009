"""What holds under any mix of changes, on random scenarios."""

import os
from itertools import accumulate
from random import Random

import pytest
from random_cases import random_fleet

from kvsim.models.deployment import resolve
from kvsim.scenario.loading import load_scenario
from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import COMPLETED, PENDING
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.results.misses import Misses
from kvsim.sim.results.result import counts, times_ps
from kvsim.traces.workload import load_trace

SEEDS = range(int(os.environ.get("KVSIM_TEST_SEEDS", "150")))
BRIEF_S = (0, 0.02, 0.3)


def random_rollout(random, strategy):
    pick = random.choice
    limits = pick([(0, 1), (1, 0), (1, 1), ("25%", "25%"), ("100%", 0), (0, "50%")])
    limits = dict(zip(("max_surge", "max_unavailable"), limits, strict=True))
    steps = [{"weight": pick([0, 20, 50, 100]), "pause_s": pick(BRIEF_S)} for _ in range(2)]
    canary = {"steps": steps, "promote": random.random() < 0.8}
    delay = {"scale_down_delay_s": pick(BRIEF_S)}
    return {
        "strategy": strategy,
        "min_ready_s": pick(BRIEF_S),
        "drain_s": pick([None, 5]),
        "engine": pick([None, {"step_scale": 2}]),
    } | {
        "rolling": limits | {"pause_s": pick(BRIEF_S)},
        "recreate": {},
        "canary": limits | canary,
        "traffic-canary": canary | delay | {"dynamic_stable_scale": pick([True, False])},
        "blue-green": delay | {"promote_after_s": pick(BRIEF_S)},
    }[strategy]


def random_lifecycle(random):
    pick = random.choice
    return {
        "replicas": pick([1, 2, 3, 5]),
        "spare_gpus": pick([None, None, 0, 1, 3]),
        "pre_stop_s": pick(BRIEF_S),
        "drain_s": pick(BRIEF_S),
        "grace_s": pick([None, 0.1]),
        "slow_start_s": pick([0, 0.5]),
        "slow_first": pick([None, {"for_s": 0.1, "step_scale": 3}]),
        "warm": pick([None, {}, {"min_sessions": 1}]),
    }


def random_mix(seed, folder):
    scenario, random = random_fleet(seed, folder), Random(f"changes {seed}")
    pick = random.choice
    scenario["fleet"] |= random_lifecycle(random)
    if random.random() < 0.3:
        target = pick([{"waiting": 1}, {"running": 2}, {"kv_usage": 0.5}, {"requests_per_s": 9}])
        timing = {"period_s": 0.1, "down_window_s": 0.3, "scale_up": pick([None, {"pods": 1}])}
        scenario["fleet"]["autoscale"] = {"target": target, "max_replicas": 6, **timing}
    strategies = ["rolling", "recreate", "canary", "traffic-canary", "blue-green"]
    rolled = False
    for at_s in accumulate(pick([0, 0.02, 0.1, 0.3, 0.7]) for _ in range(random.randint(1, 6))):
        kinds = [{"rollout": random_rollout(random, pick(strategies))}] * 3 + [
            {
                "crash": {
                    "replicas": pick([1, 2]),
                    "detect_s": pick(BRIEF_S),
                    "down_s": pick(BRIEF_S),
                }
            },
            {"scale": {"replicas": pick([0, 1, 2, 4, 6])}},
            {"router_restart": {}},
            *[{"rollback": {}}] * 2 * rolled,
        ]
        again = pick([{}, {}, {"every_s": 0.6, "times": 4}])
        scenario["changes"].append({"at_s": at_s, **again, **pick(kinds)})
        rolled = rolled or "rollout" in scenario["changes"][-1]
    return scenario


def run(source, leaps=True):
    scenario = load_scenario(source)
    fleet = Fleet(scenario, resolve(scenario.engine), leaps)
    trace = load_trace(scenario.workload, scenario.seed, lambda _: None)
    return fleet, fleet.run(trace), trace


def history(fleet, attempts, _):
    lives = [
        (pod.replica.ordinal, pod.created_ps, pod.ready_ps, pod.removed_ps, pod.stopped_ps)
        for pod in fleet.pods.all
    ]
    records = [(*times_ps(each), *counts(each), each.outcome) for each in attempts]
    return lives, records, fleet.occurrences, fleet.notes, fleet.gaps.bins()


def levels(spans):
    """How many of the spans cover each time at which that may change."""
    times = {time_ps for span in spans for time_ps in span} - {NEVER}
    return [sum(start <= time_ps < end for start, end in spans) for time_ps in sorted(times)]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_of_changes_keeps_the_invariants(seed, tmp_path):
    scenario = random_mix(seed, tmp_path)
    fleet, attempts, trace = run(scenario)
    assert history(fleet, attempts, trace) == history(*run(scenario, leaps=False))

    pods, settings = fleet.pods.all, scenario["fleet"]
    assert len({each.request for each in attempts}) == len(attempts) == len(trace.requests)
    for attempt in attempts:
        assert attempt.outcome != PENDING
        if attempt.replica >= 0:
            pod = pods[attempt.replica]
            assert pod.routed_ps <= attempt.sent_ps < pod.removed_ps
            assert attempt.outcome != COMPLETED or attempt.scheduled_ps <= pod.stopped_ps
    for pod in pods:
        assert pod.created_ps <= min(pod.ready_ps, pod.removed_ps) <= pod.stopped_ps
        assert (pod.removed_ps == NEVER) == (pod.stopped_ps == NEVER)
    if settings["spare_gpus"] is None:
        assert all(each.start_ps <= each.end_ps < NEVER for each in fleet.occurrences)
    else:
        most = max(levels([(pod.created_ps, pod.stopped_ps) for pod in pods]))
        assert most <= settings["replicas"] + settings["spare_gpus"]

    engines = [pod.deployment.settings for pod in pods]
    misses = Misses([each.block_size for each in engines], [each.caching for each in engines], 0)
    causes = misses.count(attempts, trace, [pod.replica.log for pod in pods])
    admitted = [each.first_admitted() for each in attempts]
    missed = [e.request.input_tokens - e.cached_tokens for e in admitted if e.scheduled_ps >= 0]
    assert min(causes.values()) >= 0
    assert sum(causes.values()) == sum(missed)


@pytest.mark.parametrize("seed", SEEDS[:80])
def test_overlapping_rollouts_keep_within_surge_and_unavailable(seed, tmp_path):
    scenario, random = random_fleet(seed, tmp_path), Random(f"limits {seed}")
    scenario["fleet"] |= random_lifecycle(random)
    replicas = scenario["fleet"]["replicas"] = random.randint(2, 9)
    surge, unavailable = random.choice([(0, 1), (1, 0), (2, 1), (0, 2), (3, 2)])
    limits = {"max_surge": surge, "max_unavailable": unavailable}
    scenario["changes"] = []
    for at_s in accumulate(random.choice([0.01, 0.2, 0.7]) for _ in range(4)):
        rollout = random_rollout(random, random.choice(["rolling", "canary"])) | limits
        kinds = [{"rollout": rollout}] * 2 + [{"rollback": {}}] * bool(scenario["changes"])
        scenario["changes"].append({"at_s": at_s, **random.choice(kinds)})
    pods = run(scenario)[0].pods.all
    assert min(levels([(pod.ready_ps, pod.removed_ps) for pod in pods])) >= replicas - unavailable
    assert max(levels([(pod.created_ps, pod.removed_ps) for pod in pods])) <= replicas + surge
