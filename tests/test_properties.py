"""The invariants of docs/architecture.md, on random scenarios."""

import hashlib
import json
import os
import subprocess
import sys
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from random import Random

import msgspec
import pytest
from random_cases import random_caching, random_fleet, random_replica, random_timing

import kvsim
from kvsim.models.deployment import resolve
from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import ABORTED, COMPLETED, PENDING, REJECTED, TIMED_OUT, Attempt
from kvsim.sim.cache.log import NO_CHAIN
from kvsim.sim.engines import make_replica
from kvsim.sim.engines import replica as replica_module
from kvsim.sim.results.gaps import Gaps
from kvsim.sim.results.result import counts, times_ps
from kvsim.traces.workload import load_trace

SEEDS = range(int(os.environ.get("KVSIM_TEST_SEEDS", "200")))


def records(attempts):
    return [(*times_ps(each), *counts(each), each.outcome) for each in attempts]


def fingerprint(result):
    text = repr(records(result.attempts)).encode() + msgspec.json.encode(result.summary)
    return hashlib.sha256(text).hexdigest()


def check_order_of_times(attempt):
    assert attempt.outcome != PENDING
    times = [time_ps for time_ps in times_ps(attempt) if time_ps >= 0]
    assert times == sorted(times)
    if attempt.outcome == COMPLETED:
        assert len(times) == 4


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fleet_keeps_the_invariants_with_and_without_leaps(seed, tmp_path):
    scenario = random_fleet(seed, tmp_path)
    result, stepped = kvsim.run(scenario), kvsim.run(scenario, leaps=False)
    assert records(result.attempts) == records(stepped.attempts)
    assert result.summary == stepped.summary

    summary = result.summary
    assert sum(msgspec.structs.astuple(summary.outcomes)) == summary.requests
    assert min(summary.miss_tokens.values()) >= 0
    assert summary.cached_tokens + sum(summary.miss_tokens.values()) == summary.input_tokens
    clean = summary.outcomes.completed == sum(each.tries() for each in result.attempts)
    if clean:
        done = [each for each in result.attempts if each.outcome == COMPLETED]
        assert summary.itl_ms.count == sum(each.output_tokens - 1 for each in done)
    if clean and "cost" in scenario["engine"]:
        decode_ms = sum(each.finished_ps - each.first_token_ps for each in done) / 1e9
        assert (summary.itl_ms.mean or 0) * summary.itl_ms.count == pytest.approx(decode_ms)
    for attempt in result.attempts:
        check_order_of_times(attempt)
    for pod in result.pods:
        for cache in pod.replica.caches:
            cache.check()
            assert cache.held_tokens() == 0


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_a_hit_is_text_that_the_same_replica_saw_under_the_same_salt(seed, tmp_path):
    scenario = random_fleet(seed, tmp_path) | {"clients": {}}
    rows = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    attempts = kvsim.run(scenario).in_trace_order()
    for row, attempt in zip(rows, attempts, strict=True):
        hit = attempt.cached_tokens
        assert hit < row["input_length"]
        assert hit == 0 or any(
            other is not attempt
            and other.replica == attempt.replica
            and 0 <= other.scheduled_ps <= attempt.scheduled_ps
            and source.get("cache_salt") == row.get("cache_salt")
            and (source["hash_ids"] + source["output_hash_ids"])[:hit] == row["hash_ids"][:hit]
            for source, other in zip(rows, attempts, strict=True)
        )


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_no_replica_idles_while_it_has_work(seed, tmp_path):
    scenario = random_replica(seed, tmp_path, "vllm" if seed % 2 else "sglang")
    scenario["engine"]["cost"] = {"step_ms": 7}
    attempts = kvsim.run(scenario).attempts
    attempts.sort(key=lambda each: (each.arrival_ps, each.scheduled_ps))
    # Steps of one length run back to back, so every event lies on the grid of its busy period.
    start_ps = busy_until_ps = -NEVER
    step_ps = 7 * 10**9
    for attempt in attempts:
        if attempt.arrival_ps > busy_until_ps + step_ps:  # overlap can run one step in vain
            start_ps = attempt.arrival_ps
            assert attempt.scheduled_ps == start_ps
        elif attempt.arrival_ps > busy_until_ps and attempt.scheduled_ps == attempt.arrival_ps:
            start_ps = attempt.first_token_ps
        assert (attempt.first_token_ps - start_ps) % step_ps == 0
        assert (attempt.finished_ps - start_ps) % step_ps == 0
        busy_until_ps = max(busy_until_ps, attempt.finished_ps)


def story(log, trace):
    """For each time, kind and chain, the tokens that the log names. Leaps may join its ranges."""
    assert log.times_ps == sorted(log.times_ps)
    numbers = {NO_CHAIN: -1}
    for chain in trace.chains:
        while chain not in numbers:
            numbers[chain], chain = len(numbers), chain.parent
    tokens = Counter()
    for index, time_ps in zip_longest(range(len(log.chains)), log.times_ps, fillvalue=-1):
        event = log.event(index)
        tokens[time_ps, event.kind, numbers[event.chain]] += event.end - event.start
    return sorted(tokens.items())


def drive(seed, folder, leaps):
    """Submit, cancel, flush and look at one replica at random times. Returns all that it showed."""
    scenario = random_replica(seed, folder, "vllm" if seed % 2 else "sglang")
    random = Random(seed)
    random_timing(random, scenario["engine"], folder)
    scenario = kvsim.load_scenario(scenario | {"cache": random_caching(seed)})
    deployment, gaps = resolve(scenario.engine), Gaps()
    ignore_eos = scenario.workload.ignore_eos
    replica = make_replica(
        0, deployment.settings, deployment.timing, gaps, 0, ignore_eos, leaps, scenario.cache
    )
    replica.poll_ps = random.choice([0, 50 * 10**9])
    trace = load_trace(scenario.workload, 0, print)

    attempts, events = [], []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        limit = request.max_tokens or request.output_tokens
        attempts.append(attempt := Attempt(request, chain, request.arrival_ps, limit))
        events.append((request.arrival_ps, "submit", attempt))
        for action, chance in (("cancel", 0.3), ("flush", 0.03), ("look", 0.5)):
            if random.random() < chance:
                delay_ps = round(random.expovariate(random.choice([0.2, 0.02, 0.002]))) * 10**9
                events.append((request.arrival_ps + delay_ps, action, attempt))

    def tokens_and_ends(before_ps):
        times = [ps for each in attempts for ps in (each.first_token_ps, each.finished_ps)]
        return sum(0 <= time_ps < before_ps for time_ps in times)

    seen = []
    for now_ps, action, attempt in sorted(events, key=lambda event: event[0]):
        wake_ps = replica.wake()
        known = tokens_and_ends(wake_ps)
        replica.advance(now_ps)
        assert tokens_and_ends(wake_ps) == known
        if action == "submit":
            replica.submit(attempt, now_ps)
        elif action == "cancel":
            replica.cancel(attempt, now_ps, TIMED_OUT)
            assert attempt.outcome != PENDING
        elif action == "flush":
            replica.flush(now_ps)
        else:
            seen.append((replica.in_flight(), replica.gauges(), replica.polled(now_ps)))
        replica.caches[0].check()
    replica.advance(NEVER)
    assert replica.gauges() == (0, 0, 0)
    assert scenario.cache.ttl_s is None or replica.caches[0].cached_tokens() == 0
    for attempt in attempts:
        check_order_of_times(attempt)
        assert attempt.outcome in (COMPLETED, TIMED_OUT, ABORTED, REJECTED)
    return records(attempts), seen, gaps.bins(), story(replica.log, trace)


@pytest.mark.parametrize("seed", SEEDS)
def test_cancelling_in_any_state_is_the_same_with_and_without_leaps(seed, tmp_path):
    assert drive(seed, tmp_path, leaps=True) == drive(seed, tmp_path, leaps=False)


def fingerprints(folder):
    fleets = [fingerprint(kvsim.run(random_fleet(seed, folder))) for seed in SEEDS[:80]]
    driven = [repr(drive(seed, folder, leaps=True)) for seed in SEEDS[:40]]
    return [*fleets, *driven, fingerprint(kvsim.demo({"workload.generate.duration_s": 120}))]


@pytest.mark.skipif(replica_module.__file__.endswith(".py"), reason="kvsim is not compiled here")
def test_compiled_and_interpreted_give_the_same_bytes(tmp_path):
    tests = Path(__file__).parent
    code = (
        "import json, pathlib, sys, test_properties as t;"
        "assert t.replica_module.__file__.endswith('.py');"
        "print(json.dumps(t.fingerprints(pathlib.Path(sys.argv[1]))))"
    )
    source = {"PYTHONPATH": os.pathsep.join([str(tests.parent), str(tests)])}
    command = [sys.executable, "-c", code, str(tmp_path)]
    output = subprocess.check_output(command, env=os.environ | source)
    assert json.loads(output) == fingerprints(tmp_path)
