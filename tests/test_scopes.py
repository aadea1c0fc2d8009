"""Salts for any traffic, and what each scope costs."""

import json
from pathlib import Path

import pytest

import kvsim

EXAMPLE = Path(__file__).parents[1] / "examples" / "scopes.yaml"
ENGINE = {"kv_tokens": 10**5, "cost": {"step_ms": 1, "per_token_ms": 0.01}}


@pytest.fixture
def recorded(tmp_path):
    """A request a minute with the same first 1,600 tokens, for each set of labels."""

    def make(*labels, **workload):
        row = {"input_length": 1700, "output_length": 1}
        rows = [
            {"timestamp": 60_000 * n, **row, "hash_ids": [0, n + 1], **each}
            for n, each in enumerate(labels)
        ]
        (path := tmp_path / "t.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))
        workload |= {"trace": str(path), "block_size": 1600, "arrivals": "exact"}
        return {"workload": workload, "engine": ENGINE}

    return make


def hits(scenario):
    return [each.cached_tokens // 1600 for each in kvsim.run(scenario).attempts]


def by_scope(answer):
    return {row.scope: row for row in answer.summary.scopes}


def test_two_tenants_with_the_same_text_share_nothing():
    def misses(salt):
        slow = {"workload.generate.requests_per_s": 0.2, "workload.generate.arrivals": "constant"}
        run = kvsim.run(EXAMPLE, {"workload.salt": salt, **slow})
        assert {each.cached_tokens for each in run.attempts} == {0, 8000}
        return sorted(run.names(each)[0] for each in run.attempts if not each.cached_tokens)

    assert misses("tenant") == ["tenant-1", "tenant-2"]
    assert len(misses("none")) == 1


def test_the_example_has_the_manuals_figures_and_the_sizes_of_size():
    answer = kvsim.scopes(EXAMPLE)
    found = [
        (r.scope, r.holders, round(r.token_hit_rate, 2), r.gpus) for r in answer.summary.scopes
    ]
    assert found == [
        ("none", 1, 0.98, 1),
        ("tenant", 2, 0.98, 1),
        ("group", 10, 0.97, 1),
        ("user", 200, 0.26, 3),
        ("own_replicas", 2, 0.98, 2),
    ]
    assert kvsim.size(EXAMPLE, {"workload.salt": "user"}, resamples=0).summary.gpus == 3
    assert "no isolation boundary" in answer.summary.notes[0]
    assert "deletes nothing" in answer.summary.notes[0]


@pytest.mark.parametrize(
    ("salt", "expected"),
    [("none", [0, 1, 1, 1]), ("tenant", [0, 0, 1, 1]), ("user", [0, 0, 0, 1])],
)
def test_a_recorded_trace_is_salted(recorded, salt, expected):
    senders = [{"tenant": tenant, "user": user} for tenant, user in ("ax", "bx", "ay", "ax")]
    assert hits(recorded(*senders, salt=salt)) == expected


def test_recorded_salts_are_replaced_but_models_stay_apart(recorded):
    labels = [{"model": model, "cache_salt": salt} for model, salt in ("mp", "mq", "np")]
    assert hits(recorded(*labels)) == [0, 0, 0]
    assert hits(recorded(*labels, salt="none")) == [0, 1, 0]
    assert by_scope(kvsim.scopes(recorded(*labels)))["as_written"].token_hit_rate == 0


@pytest.mark.parametrize("salt", ["tenant", "group", "user"])
@pytest.mark.parametrize("users", [None, 4])
def test_both_keys_give_the_same_hits(salt, users):
    load = {"requests": 60, "tenants": 2, "groups": 2, "users": users, "think_s": 2}
    one = {"workload": {"generate": load, "salt": salt}, "engine": ENGINE}
    other = {"workload": {"generate": load | {"salt": salt}}, "engine": ENGINE}
    assert kvsim.run(one).summary == kvsim.run(other).summary
    with pytest.raises(kvsim.InputError, match="not both"):
        kvsim.run(other, {"workload.salt": salt})


def test_scopes_that_a_trace_cannot_show_are_named(recorded):
    scenario = recorded({"tenant": "a"}, {"tenant": "b"})
    rows = by_scope(kvsim.scopes(scenario))
    assert {name: row.not_shown for name, row in rows.items() if row.token_hit_rate is None} == {
        "group": "the traffic names no groups",
        "user": "the traffic names no users",
        "own_replicas": "sizing needs an slo",
    }
    with pytest.raises(kvsim.InputError, match="names no users"):
        kvsim.run(scenario, {"workload.salt": "user"})


def test_a_provider_bills_each_scope(recorded, tmp_path):
    prices = {"input": 1, "output": 0, "per_tokens": 1000}
    provider = {"name": "anthropic", "breakpoints": [1600], "prices": prices}
    workload = recorded(*[{"tenant": name} for name in "abab"])["workload"]
    answer = kvsim.scopes({"workload": workload, "provider": provider})
    rows = by_scope(answer)
    assert rows["none"].input_cost == pytest.approx(1.6 * (1.25 + 3 * 0.1) + 0.4)
    assert rows["tenant"].input_cost == pytest.approx(1.6 * (2 * 1.25 + 2 * 0.1) + 0.4)
    assert rows["tenant"].gpus is None
    kvsim.save_report(answer, tmp_path / "page.html")
    assert "a provider has no replicas" in (tmp_path / "page.html").read_text("utf-8")


def test_an_slo_that_no_fleet_meets_gives_no_size(recorded):
    scenario = recorded({"tenant": "a"}, {"tenant": "b"}) | {"slo": {"ttft_p99_ms": 1}}
    answer = kvsim.scopes(scenario, max_replicas=2)
    assert all(row.gpus is None for row in answer.summary.scopes)
    assert "tenant 'a'" in by_scope(answer)["own_replicas"].no_fleet
    assert "no fleet meets the SLO" in kvsim.decision(answer)
