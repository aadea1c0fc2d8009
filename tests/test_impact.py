"""What a change costs, on cases whose answers follow from hand arithmetic."""

import pytest
from msgspec.structs import astuple

import kvsim

ONE_AT_A_TIME = {"max_num_seqs": 1}


def only(impact):
    (change,) = impact.summary.changes
    return change


@pytest.fixture
def revisits(scenario):
    """Ten prompts of 160 tokens in turn, one a second. A hit saves 144 tokens, and 144 ms."""

    def make(changes, kind="vllm", seconds=200, **sections):
        rows = [(1000 * n + 1, range(10 * (n % 10), 10 * (n % 10) + 10), 1) for n in range(seconds)]
        slo = {"ttft_p99_ms": 100, "window_s": 10}
        run = scenario(rows, kind, 16_000, changes=changes, slo=slo, **sections)
        run["engine"]["cost"]["per_token_ms"] = 1
        return run

    return make


@pytest.fixture
def pairs(scenario):
    """Two requests at once every second, of 100 ms each. On one replica, one of them waits."""

    def make(changes, router):
        rows = [(1000 * (n // 2) + 1, [n], 10, {"session_id": 3 * (n % 2)}) for n in range(2 * 200)]
        fleet = {"replicas": 2, "router": router, "startup_s": 0}
        return scenario(rows, flags=ONE_AT_A_TIME, fleet=fleet, changes=changes)

    return make


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_a_flush_costs_one_round_of_cold_cache(revisits, kind):
    change = only(kvsim.impact(revisits([{"at_s": 60, "flush": {}}], kind)))
    assert (change.kind, change.start_s, change.settled_s) == ("flush", 60, 60)
    assert (change.hit_rate_dip, change.recomputed_tokens) == (144 / 160, 10 * 144)
    assert (change.recovery, change.recovery_s) == ("recovered", 10)
    assert (change.out_of_slo_s, change.baseline_out_of_slo_s) == (10, 0)
    assert astuple(change.worst_minute) == (60, 60, 0, 170, 26)
    assert astuple(change.ttft_spike_ms) == pytest.approx((144, 0, 144, 0, 0))
    assert (change.aborted_requests, change.failed_requests, change.entangled) == (0, 0, False)


def test_a_replica_less_is_lost_capacity_and_does_not_recover(pairs):
    change = only(kvsim.impact(pairs([{"at_s": 100, "scale": {"replicas": 1}}], "round-robin")))
    assert astuple(change.ttft_spike_ms) == pytest.approx((50, 50, 0, 0, 0))
    assert (change.recovery, change.recovery_s) == ("does not recover", None)
    assert change.out_of_slo_s is None
    hours = change.gpu_hours, change.baseline_gpu_hours
    assert hours == pytest.approx((99.001 / 3600, 2 * 99.001 / 3600))


def test_a_hash_that_collides_after_scaling_out_is_imbalance(pairs):
    change = only(kvsim.impact(pairs([{"at_s": 100, "scale": {"replicas": 3}}], "session-modulo")))
    assert astuple(change.ttft_spike_ms) == pytest.approx((50, 0, 0, 50, 0))
    assert (change.peak_gpus, change.baseline_peak_gpus) == (3, 2)


@pytest.mark.parametrize("retries", [0, 1])
def test_a_rollout_aborts_what_is_in_flight_and_retries_add_its_age(scenario, retries):
    # Four requests of 4 s are in flight, 0.5 to 3.5 s old, when the new replica is ready at 65 s.
    rows = [(1000 * n + 500, [n], 400) for n in range(200)]
    run = scenario(
        rows,
        kv_tokens=16_000,
        fleet={"startup_s": 5},
        clients={"retries": retries, "backoff_s": 0},
        changes=[{"at_s": 60, "rollout": {"max_surge": 1, "max_unavailable": 0}}],
        slo={"ttft_p99_ms": 100, "window_s": 10},
    )
    impact = kvsim.impact(run)
    change = only(impact)
    assert (change.aborted_requests, change.failed_requests) == (4, 0 if retries else 4)
    assert change.recomputed_tokens == 4 * 16 * retries
    assert (change.settled_s, change.recovery_s, change.out_of_slo_s) == (65, 10, 10)
    assert change.worst_minute.failed == change.failed_requests
    assert change.peak_gpus == 2
    assert change.gpu_hours - change.baseline_gpu_hours == pytest.approx(5 / 3600)
    added_ms = retries * (500 + 1500 + 2500 + 3500) / 10  # of the window's ten arrivals
    assert astuple(change.ttft_spike_ms) == pytest.approx((added_ms, 0, 0, 0, added_ms))
    assert impact.summary.simulations == 6 + 2 * retries


def test_an_outage_is_lost_capacity_although_retries_carry_requests_through_it(scenario):
    run = scenario(
        [(1000 * n + 500, [n], 1) for n in range(200)],
        fleet={"startup_s": 10},
        clients={"retries": 100, "backoff_s": 0.2, "max_backoff_s": 0.2},
        changes=[{"at_s": 60, "rollout": {"strategy": "recreate"}}],
        slo={"window_s": 10},
    )
    spike = only(kvsim.impact(run)).ttft_spike_ms
    assert spike.lost_capacity == pytest.approx(5000 - 10)  # they wait 9.5 to 0.5 s
    assert 0 < spike.retries < 220


def test_a_storm_of_retries_outlives_its_cause(scenario):
    # At 80% load, the queue of a 20 s slowdown times requests out, whose retries keep it full.
    changes = [{"at_s": at_s, "scale": {"replicas": n}} for at_s, n in ((20, 1), (40, 2))]
    run = scenario(
        [(125 * n, [n], 20) for n in range(1600)],
        flags=ONE_AT_A_TIME,
        fleet={"replicas": 2, "router": "least-loaded", "startup_s": 0},
        clients={"timeout_s": 3, "cancel_on_timeout": False},
        changes=changes,
    )
    assert kvsim.impact(run, causes=False).summary.changes[1].recovery == "recovered"
    impact = kvsim.impact(run, {"clients.retries": 2})
    change = impact.summary.changes[1]
    assert (change.recovery, impact.result.summary.overloaded) == ("does not recover", True)
    assert change.ttft_spike_ms.retries > 0.8 * change.ttft_spike_ms.total


def test_each_occurrence_has_its_row_and_costs_no_simulation(revisits):
    impact = kvsim.impact(revisits([{"at_s": 40, "every_s": 40, "flush": {}}]), causes=False)
    table = impact.changes
    assert list(table.start_s) == [40, 80, 120, 160]
    assert set(table.recomputed_tokens) == {1440}
    assert set(table.recovery_s) == {10}
    assert impact.summary.simulations == 3


def test_a_change_that_follows_too_soon_is_marked(revisits):
    changes = [{"at_s": at_s, "flush": {}} for at_s in (60, 70, 150, 150, 900)]
    table = kvsim.impact(revisits(changes), causes=False).changes
    assert list(table.recovery) == ["interrupted", "recovered", "recovered", "recovered"]
    assert list(table.entangled) == [False, True, True, True]


@pytest.mark.parametrize("router", ["random", "least-loaded", "cache-aware"])
def test_chance_is_not_taken_for_harm(router):
    run = {
        "workload": {"generate": {"duration_s": 900, "requests_per_s": 2, "think_s": 10}},
        "engine": {"kv_tokens": 200_000, "cost": {"step_ms": 5, "per_token_ms": 0.2}},
        "fleet": {"replicas": 3, "router": router, "startup_s": 10},
        "changes": [{"at_s": 200, "rollout": {"drain_s": 30}}],
    }
    for seed in range(5):  # by luck, routing may fall back into step with the baseline's
        impact = kvsim.impact(run | {"seed": seed}, causes=False)
        late = [each.requests.replica[1000:] % 3 for each in (impact.result, impact.baseline)]
        if diverged := router == "random" or (late[0] != late[1]).mean() > 0.3:
            break
    assert diverged
    assert only(impact).recovery_s < 200


def test_there_must_be_a_change(revisits):
    with pytest.raises(kvsim.InputError, match="changes: there is none"):
        kvsim.impact(revisits([]))
