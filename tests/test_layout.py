"""Prompt layout, against hand arithmetic and against every permutation."""

import json
from itertools import permutations
from pathlib import Path
from random import Random

import logs
import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.studies.layout import search
from kvsim.studies.layout.inventory import ideal_hits
from kvsim.studies.layout.rules import predecessors
from kvsim.studies.layout.templates import reordered, templates_of
from kvsim.traces.generators.mix import generate_trace

EXAMPLES = Path(__file__).parents[1] / "examples"
TWENTY, AGENT = EXAMPLES / "layout.yaml", EXAMPLES / "agent-memory.yaml"
ENGINE = {
    "kv_tokens": 10**6,
    "cost": {"step_ms": 1, "per_token_ms": 0.01},
    "flags": {"tensor_parallel_size": 2},
}
HOSTED = {"name": "anthropic", "prices": {"input": 1, "output": 0, "per_tokens": 1000}}
TOOLS = {"name": "tools", "tokens": 1600, "part": "tools"}
CLOCK = {"name": "clock", "tokens": 16, "scope": "request"}
RULES = {"name": "rules", "tokens": 3200}
QUESTION = {"name": "question", "tokens": 160, "scope": "request"}


def fleet(*prompt, **more):
    load = {"requests": 10, "requests_per_s": 0.1, "arrivals": "constant", "output_tokens": 2}
    generate = {**load, **({"prompt": list(prompt)} if prompt else {}), **more}
    return {"workload": {"generate": generate}, "engine": ENGINE}


def invoke(*words):
    return CliRunner().invoke(app, ["layout", *map(str, words)], catch_exceptions=False)


def test_one_changing_segment_of_twenty_moves_from_third_to_last():
    found = kvsim.layout(TWENTY).summary
    assert (found.as_written.warm_coverage, found.reordered.warm_coverage) == (0.10, 0.95)
    assert (found.first_break.segment, found.first_break.price.tokens) == ("state", 99 * 17_000)
    (order,) = found.orders
    assert (order.written[2], order.best[19], order.moved) == ("state", "state", ["state"])
    assert found.reordered.price.prefill_s < 0.1 * found.as_written.price.prefill_s
    assert found.saving.input_cost is None
    assert "quality" in found.notes[0]


def test_an_agents_memory_moves_out_of_its_system_prompt():
    found = kvsim.layout(AGENT).summary
    assert found.orders[0].best == ["tools", "instructions", "history", "step", "memory"]
    write, read = 1.25 * 3e-6, 0.1 * 3e-6
    # Before, each step writes all but the first 8,000 tokens again.
    written = 8000 + sum(500 + 1000 * step + 800 for step in range(25))
    assert found.as_written.price.input_cost == pytest.approx(written * write + 24 * 8000 * read)
    # After, it reads the prompt before it up to the memory, which is never written.
    reads = sum(8800 + 1000 * step for step in range(24))
    after = (8800 + 24 * 1000) * write + reads * read + 25 * 500 * 3e-6
    assert found.reordered.price.input_cost == pytest.approx(after)
    assert (round(found.as_written.price.input_cost, 2), round(after, 2)) == (1.33, 0.31)
    assert found.first_break.price.input_cost == pytest.approx(295_200 * (write - read))
    assert found.added_breakpoint is None
    row = found.segments[0]
    assert (row.name, row.owner, row.version, row.changes) == ("tools", "platform", "v12", "never")


def test_a_fleet_is_priced_in_prefill_and_gpu_time():
    found = kvsim.layout(fleet(TOOLS, CLOCK, RULES, QUESTION)).summary
    for price in (found.first_break.price, found.saving):
        assert price.tokens == 9 * 3200
        assert (price.prefill_s, price.gpu_s) == pytest.approx((0.288, 0.576))


def test_a_sound_layout_is_left_alone():
    answer = kvsim.layout(fleet(TOOLS, RULES, QUESTION))
    assert (answer.summary.breaks, answer.summary.saving, answer.scenario) == ([], None, None)
    assert kvsim.decision(answer) == "No segment strands 1% of the input tokens"


def test_a_new_order_gets_the_breakpoint_that_it_needs():
    scenario = {"workload": fleet(TOOLS, CLOCK, RULES)["workload"], "provider": HOSTED}
    answer = kvsim.layout(scenario)
    found = answer.summary
    assert found.as_written.price.input_cost == pytest.approx(10 * 4.816 * 1.25)
    assert (found.added_breakpoint, found.breakpoint_alone.segment) == ("rules", "tools")
    assert found.breakpoint_alone.saving.input_cost == pytest.approx(9 * 1.6 * 1.15)
    assert found.reordered.price.input_cost == pytest.approx((4.8 + 0.16) * 1.25 + 9 * 0.48)
    assert kvsim.bill(answer.scenario).summary.input_cost == found.reordered.price.input_cost


@pytest.mark.parametrize(
    ("first", "options", "best"),
    [
        (CLOCK, {}, "rules clock question"),
        (CLOCK, {"pin": ["clock"]}, "clock rules question"),
        (CLOCK, {"order": [["question", "rules"]]}, "clock question rules"),
        (CLOCK | {"part": "tools"}, {}, "clock rules question"),
    ],
)
def test_only_permitted_orders_are_offered(first, options, best):
    found = kvsim.layout(fleet(first, RULES, QUESTION), **options).summary
    assert found.orders[0].best == best.split()
    assert found.first_break.segment == "clock"


def random_load(random):
    def segment(number):
        kind = random.choice(
            [
                {},
                {"scope": "request", "kept": False},
                {"scope": random.choice(["tenant", "user", "session"])},
                {"scope": "session", "every_turns": random.randint(1, 3)},
                {"scope": "pool", "variants": 3, "count": random.randint(1, 2), "every_turns": 2},
                {"chance": 0.2},
                {"every_s": 15},
            ]
        )
        return {"name": f"s{number}", "tokens": random.choice([5, 60, 900]), "cv": 0.3, **kind}

    prompt = [segment(number) for number in range(4)]
    if random.random() < 0.6:
        prompt[random.randrange(3)] = {"name": "history", "scope": "history"}
        prompt[3] = QUESTION
    senders = {"tenants": 2, "users": 2, "salt": random.choice(["none", "tenant"])}
    turns = {"turns": 3, "think_s": 3, "reasoning_tokens": random.choice([0, 9])}
    return fleet(*prompt, requests=40, requests_per_s=1, output_tokens=80, **senders, **turns)


@pytest.mark.parametrize("seed", range(40))
def test_no_permitted_permutation_beats_the_search(seed):
    generate = kvsim.load_scenario(random_load(Random(seed))).workload.generate
    templates = templates_of(generate)
    before = predecessors(templates[0], (), ())

    def hits(order):
        trace = generate_trace(reordered(generate, templates, [order]), seed, True, 1.0)
        return sum(ideal_hits(trace))

    trace = generate_trace(generate, seed, True, 1.0)
    (found,) = search.best_orders(trace, templates, [before], True)
    permitted = [
        order
        for order in permutations(range(4))
        if all(before[number] <= set(order[:place]) for place, number in enumerate(order))
    ]
    assert found.proven
    assert found.order in permitted
    assert hits(found.order) == max(map(hits, permitted))


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(search, "MOST_WORK", 0)
    found = kvsim.layout(fleet(CLOCK, RULES | {"every_s": 50})).summary
    assert (found.orders[0].best, found.orders[0].proven) == (["rules", "clock"], False)
    assert any("cut short" in note for note in found.notes)


def test_a_mix_keeps_its_traffic_in_another_order():
    mix = [{"kind": "chat", "user_tokens": 90}, {"prompt": [CLOCK, RULES]}, {"kind": "rag"}]
    answer = kvsim.layout(fleet(mix=mix, requests=60))
    assert answer.summary.orders[0].moved == []
    assert answer.summary.orders[1].best == ["rules", "clock"]
    old, new = (
        [(each.arrival_ps, each.input_tokens, each.output_tokens) for each in run.trace.requests]
        for run in answer.evidence.values()
    )
    assert old == new


def logged(tmp_path, systems):
    random = Random(0)
    rows = [
        logs.bare(10 * n, system, [logs.text(random, 30)], "") for n, system in enumerate(systems)
    ]
    (path := tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"workload": {"trace": str(path)}, "engine": ENGINE}


def test_a_log_gets_a_bound_and_no_saving(tmp_path):
    rules = logs.text(Random(1), 900)
    answer = kvsim.layout(logged(tmp_path, [f"{n} o'clock. {rules}" for n in range(10)]))
    found = answer.summary
    assert (found.first_break.segment, found.first_break.requests) == ("system", 9)
    assert 9 * len(rules) // 4 < found.first_break.price.tokens
    assert (found.saving, found.reordered, found.orders) == (None, None, [])
    assert "at most" in kvsim.decision(answer)
    assert (found.segments[0].scope, found.segments[0].measured) == ("request", True)

    steady = kvsim.layout(logged(tmp_path, [rules] * 10)).summary
    assert steady.breaks == []
    assert (steady.segments[0].scope, steady.segments[0].changes) == ("all", "not seen")


@pytest.mark.parametrize(
    ("new", "first", "rewarm", "lasting"),
    [
        ((TOOLS | {"version": "2"}, RULES, QUESTION), "tools", 4800, 0),
        ((TOOLS, RULES | {"version": "2"}, QUESTION), "rules", 3200, 0),
        ((TOOLS, RULES | {"owner": "legal"}, QUESTION), None, 0, 0),
        ((TOOLS, CLOCK, RULES, QUESTION), "clock", 0, 10 * 16 + 9 * 3200),
        ((TOOLS, QUESTION), "rules", 0, -3200),
    ],
)
def test_a_change_costs_once_and_for_good(new, first, rewarm, lasting):
    found = kvsim.layout_change(fleet(TOOLS, RULES, QUESTION), fleet(*new)).summary
    assert found.first_difference == first
    assert (found.rewarm.tokens, found.lasting.tokens) == (rewarm, lasting)


def test_each_replica_warms_again():
    old = fleet(TOOLS, RULES, QUESTION) | {"fleet": {"replicas": 2, "router": "round-robin"}}
    answer = kvsim.layout_change(old, change={"workload.generate.prompt.1.version": "2"})
    assert answer.summary.rewarm.tokens == 2 * 3200


@pytest.mark.parametrize(
    ("limit", "status"),
    [("--max-increase=0", 0), ("--max-rewarm-tokens=8000", 0), ("--max-rewarm-tokens=7999", 1)],
)
def test_a_limit_sets_the_exit_status(limit, status):
    done = invoke(AGENT, "--change", "workload.generate.prompt.0.version=v13", limit, "--json")
    assert done.exit_code == status
    assert json.loads(done.stdout)["rewarm"]["input_cost"] == pytest.approx(8000 * 1.15 * 3e-6)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--pin", "memry"], "memory"),
        (["--order", "memory"], "two or more"),
        (["--order", "memory,tools"], "no order is permitted"),
        (["--max-increase", "5"], "needs a second scenario"),
        ([AGENT, "--pin", "tools"], "not for a change"),
        ([AGENT, "--max-increase", "nan"], "percentage"),
        ([TWENTY], "one a fleet"),
    ],
)
def test_bad_input_is_named(words, cause):
    done = invoke(AGENT, *words)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_a_trace_without_segments_is_refused(tmp_path):
    row = {"timestamp": 0, "input_length": 9, "output_length": 2, "hash_ids": [1]}
    (path := tmp_path / "t.jsonl").write_text(json.dumps(row))
    with pytest.raises(kvsim.InputError, match="shows no segments"):
        kvsim.layout({"workload": {"trace": str(path), "block_size": 16}, "engine": ENGINE})


def test_the_page_has_the_decision_and_the_inventory(tmp_path):
    assert invoke(AGENT, "--report", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(text in page for text in ("breaks reuse", "platform", "quality", "<img"))
