"""Clients and changes to prompts, against hand arithmetic. A step takes 10 ms."""

from pathlib import Path

import pytest

import kvsim

ONE_SLOT = {"max_num_seqs": 1}
EXAMPLES = Path(__file__).parents[1] / "examples"


def column(result, name):
    return [round(each, 6) for each in result.requests[name]]


def turns(session, *times_ms, output=10):
    return [
        (ms, [session * 100 + n], output, {"session_id": session}) for n, ms in enumerate(times_ms)
    ]


@pytest.mark.parametrize(("think_s", "second_s"), [(None, 0.15), (2, 2.1)])
def test_a_closed_loop_sends_a_turn_after_the_answer_and_the_thinking(scenario, think_s, second_s):
    clients = {"loop": "closed", "think_s": think_s}
    result = kvsim.run(scenario(turns(1, 0, 50), clients=clients))
    assert column(result, "arrival_s") == [0, second_s]
    assert result.summary.session_ms.mean == pytest.approx(1000 * second_s + 100)


def test_a_limit_holds_requests_in_the_client_and_their_wait_counts(scenario):
    rows = [(0, [n], 10) for n in range(4)]
    result = kvsim.run(scenario(rows, clients={"concurrency": 2}))
    assert column(result, "arrival_s") == [0] * 4
    assert column(result, "first_token_s") == [0.01, 0.01, 0.11, 0.11]


def test_a_fixed_number_of_users_obeys_the_response_time_law(scenario):
    """Users = throughput x (response time + think time)."""
    rows = [row for session in range(6) for row in turns(session, *range(50))]
    clients = {"loop": "closed", "concurrency": 6, "think_s": 0.2}
    summary = kvsim.run(scenario(rows, flags=ONE_SLOT, clients=clients)).summary
    cycle_s = summary.e2e_ms.mean / 1000 + 0.2
    assert summary.requests / summary.duration_s * cycle_s == pytest.approx(6, rel=0.02)


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
@pytest.mark.parametrize(("cancel", "starts_s"), [(True, 0.31), (False, 1.01)])
def test_a_timeout_frees_the_engine_only_if_it_cancels(scenario, kind, cancel, starts_s):
    flags = ONE_SLOT if kind == "vllm" else {"max_running_requests": 1}
    clients = {"timeout_s": 0.305, "cancel_on_timeout": cancel}
    rows = [(0, [1], 100), (200, [2], 1), (950, [3], 1)]
    result = kvsim.run(scenario(rows, kind, flags=flags, clients=clients))
    served = result.requests.query("outcome == 'completed'")
    assert served.scheduled_s.min() == pytest.approx(starts_s)
    assert result.summary.wasted_output_tokens == (31 if cancel else 101)


def test_retries_back_off_as_the_openai_client_does(scenario):
    """Against a silent server and a timeout of 1 s, that client tried at 0, 1.46 and 3.45 s."""
    clients = {"first_token_timeout_s": 1, "retries": 2}
    result = kvsim.run(scenario([(0, [1], 900), (0, [2], 1)], flags=ONE_SLOT, clients=clients))
    last = result.attempts[1]
    first, second, third = (
        each.sent_ps / 1e12 for each in (last.earlier.earlier, last.earlier, last)
    )
    assert first == 0
    assert 1.375 <= second <= 1.5
    assert 1.75 <= third - second <= 2
    assert list(result.requests.outcome) == ["completed", "timed_out"]  # a stream is not silence


def test_latency_runs_from_the_first_try(scenario):
    clients = {"first_token_timeout_s": 1, "retries": 1}
    result = kvsim.run(scenario([(0, [1], 200), (0, [2], 1)], flags=ONE_SLOT, clients=clients))
    assert column(result, "first_token_s") == [0.01, 2.01]
    assert result.summary.ttft_ms.mean == pytest.approx(1010)
    assert (result.summary.attempts, result.summary.retried_requests) == (3, 1)


@pytest.mark.parametrize(("again", "outcome"), [(True, "completed"), (False, "aborted")])
def test_a_broken_stream_is_retried_only_if_the_client_does_that(scenario, again, outcome):
    sections = {
        "clients": {"retries": 1, "retry_streams": again},
        "fleet": {"replicas": 2},
        "changes": [{"at_s": 0.5, "crash": {"replica": 0, "detect_s": 0}}],
    }
    result = kvsim.run(scenario([(0, [1], 100), (600, [2], 1)], **sections))
    assert result.requests.outcome[0] == outcome
    assert result.summary.wasted_prefill_tokens == 16


def test_a_prompt_that_is_too_long_is_not_retried(scenario):
    result = kvsim.run(scenario([(0, range(200), 1), (0, [1], 1)], clients={"retries": 2}))
    assert (result.summary.outcomes.rejected, result.summary.attempts) == (1, 2)


def repeats(sessions=1, **fields):
    """Each session sends its own prompt of five blocks at 0, 10 and 20 s."""
    return [
        (ms + session, range(10 * session, 10 * session + 5), 1, {"session_id": session} | fields)
        for ms in (0, 10_000, 20_000)
        for session in range(sessions)
    ]


@pytest.mark.parametrize(
    ("change", "cached", "cause"),
    [
        ({"prompt": {}}, 0, "changed_prefix"),
        ({"prompt": {"from_token": 40}}, 32, "changed_prefix"),
        ({"prompt": {"sessions": "new"}}, 64, None),
        ({"rotate_salt": {}}, 0, "other_scope"),
    ],
)
def test_a_new_prompt_or_salt_misses_once(scenario, change, cached, cause):
    result = kvsim.run(scenario(repeats(), changes=[{"at_s": 5, **change}]))
    assert column(result, "cached_tokens") == [0, cached, 64]
    if cause:
        assert result.summary.miss_tokens[cause] >= 64 - cached


def test_a_larger_share_of_a_version_only_adds_sessions(scenario):
    changes = [
        {"at_s": at_s, "prompt": {"version": "v2", "share": share}}
        for at_s, share in ((5, 0.25), (15, 0.75))
    ]
    requests = kvsim.run(scenario(repeats(400), kv_tokens=160_000, changes=changes)).requests
    second, third = ((requests.version[n : n + 400] == "v2").to_numpy() for n in (400, 800))
    assert second.mean() == pytest.approx(0.25, abs=0.06)
    assert third.mean() == pytest.approx(0.75, abs=0.06)
    assert third[second].all()
    assert list(requests.cached_tokens[800:] == 0) == list(third & ~second)


def test_a_change_for_one_tenant_leaves_the_others_alone(scenario):
    rows = [
        (ms, ids, n, more | {"tenant": "ab"[more["session_id"]]}) for ms, ids, n, more in repeats(2)
    ]
    result = kvsim.run(scenario(rows, changes=[{"at_s": 5, "rotate_salt": {"tenant": "b"}}]))
    assert column(result, "cached_tokens") == [0, 0, 64, 0, 64, 64]
    with pytest.raises(kvsim.InputError, match="'c' is not in the trace"):
        kvsim.run(scenario(rows, changes=[{"at_s": 5, "prompt": {"tenant": "c"}}]))


def test_retries_turn_the_example_into_an_outage_and_a_gentler_rollout_prevents_it():
    def failing(overrides):
        """The share of requests that fail: in all, and in the last two minutes."""
        requests = kvsim.run(EXAMPLES / "retry-storm.yaml", overrides).requests
        failed = requests.outcome != "completed"
        return failed.mean(), failed[requests.arrival_s > 1080].mean()

    assert failing({})[1] > 0.1
    in_all, at_the_end = failing({"clients.retries": 0})
    assert in_all > 0
    assert at_the_end == 0
    assert failing({"changes.0.rollout": {"max_surge": 1, "max_unavailable": 0}}) == (0, 0)
