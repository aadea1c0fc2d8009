"""Bills, against reported cases, providers' worked examples and a token-by-token cache."""

import json
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.scenario.loading import load_scenario
from kvsim.scenario.units import from_s
from kvsim.studies.bill import bill_trace
from kvsim.traces.segments import Mark, Segment
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

EXAMPLE = Path(__file__).parents[1] / "examples/bill-break-even.yaml"
UNIT = {"input": 1, "output": 0, "per_tokens": 1}
HOUR, HALF_HOUR, HALF_DAY = 3600, 1800, 43_200


def generated(prompt, gap_s=60, requests=10, **provider):
    load = {"requests": requests, "requests_per_s": 1 / gap_s, "arrivals": "constant"}
    load |= {"length_cv": 0, "prompt": prompt}
    provider = {"name": "anthropic", "prices": UNIT, **provider}
    return {"workload": {"generate": load}, "provider": provider}


def trace_of(calls):
    """Each call is a time and a text, whose every letter is a block of 1,000 tokens."""
    requests, forks = [], Forks()
    for index, (time_s, text) in enumerate(calls):
        request = Request(index, from_s(time_s), 1000 * len(text), 100)
        for end in range(len(text)):
            request.last_mark = Mark(request.last_mark, 1000 * (end + 1), 0)
        shared = [(common(text, other), n) for n, (_, other) in enumerate(calls[:index])]
        blocks, parent = max(shared, default=(0, -1))
        forks.append(parent if blocks else -1, 1000 * blocks)
        requests.append(request)
    trace = Trace(requests, forks)
    trace.segments = [Segment("user", "messages")]
    return trace


def common(one, other):
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def billed(trace, name="anthropic", **provider):
    provider = {"name": name, "prices": UNIT, **provider}
    return bill_trace(load_scenario({"workload": {"generate": {}}, "provider": provider}), trace)


def reads(calls, name="anthropic", **provider):
    return [each.read for each in billed(trace_of(calls), name, **provider).charges]


def log(tmp_path, rows):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_break_even_example():
    warm = kvsim.bill(EXAMPLE).summary
    assert (warm.input_cost, warm.input_cost_uncached) == (30.6, 85)
    assert (warm.break_even_reads_per_write, warm.reads_per_write) == (0.5, 9)
    cold = kvsim.bill(EXAMPLE, ["workload.clock_scale=0.1"]).summary
    assert (cold.input_cost, cold.writes.never_read_cost) == (117, 112)
    assert [line.split(":")[0] for line in cold.advice] == ["Expiry"]


def test_a_gateways_writes_are_not_also_input(tmp_path):
    usage = {"prompt_tokens": 12_307, "completion_tokens": 550}
    usage |= {"cache_creation_input_tokens": 12_304, "cache_read_input_tokens": 0}
    row = {"startTime": "2026-06-01T10:00:00Z", "call_type": "acompletion"}
    row |= {"model": "anthropic/claude-sonnet-4-5", "metadata": {"usage_object": usage}}
    summary = kvsim.bill(log(tmp_path, [row])).summary
    assert (summary.basis, summary.total_cost) == ("recorded", 0.054399)
    assert "2026-06-01" in summary.models[0].prices


def test_lines_of_one_response_are_one_call_also_when_converted(tmp_path):
    def line(output):
        usage = {"input_tokens": 2, "output_tokens": output, "cache_read_input_tokens": 15_030}
        usage["cache_creation_input_tokens"] = 8655
        message = {"id": "msg_1", "model": "claude-sonnet-4-6", "usage": usage}
        return {"type": "assistant", "timestamp": "2026-12-01T10:00:00Z", "message": message}

    path = log(tmp_path, [{"type": "user", "message": {"content": "Hi"}}, *map(line, (1, 1, 400))])
    summary = kvsim.bill(path).summary
    counts = summary.requests, summary.read_tokens, summary.written_tokens, summary.output_tokens
    assert counts == (1, 15_030, 8655, 400)
    converted = tmp_path / "log.parquet"
    assert run("trace", "convert", path, "-o", converted).exit_code == 0
    assert kvsim.bill(converted, ["provider.model=claude-sonnet-4-6"]).summary.recorded == (
        summary.recorded
    )


@pytest.mark.parametrize(
    ("gap_s", "ttl_s", "cost"),
    [(60, 300, 2.15), (60, HOUR, 2.9), (600, 300, 12.5), (600, HOUR, 2.9)],
)
def test_five_minutes_or_one_hour(gap_s, ttl_s, cost):
    summary = kvsim.bill(generated([{"name": "all", "tokens": 2000}], gap_s, ttl_s=ttl_s)).summary
    assert (summary.input_cost, summary.input_cost_uncached) == pytest.approx((2000 * cost, 20_000))


@pytest.mark.parametrize(("idle_s", "read"), [(200, 0), (170, 2000)])
def test_a_long_answer_uses_up_the_lifetime(idle_s, read):
    calls = [(0, "ab"), (120 + idle_s, "ab")]
    assert reads(calls, output_tokens_per_s=100 / 118) == [0, read]


@pytest.mark.parametrize(("mode", "cost"), [("implicit", 2452), ("explicit", 2082)])
def test_openai_writes_the_changing_tail_by_default(mode, cost):
    prompt = [{"name": "fixed", "tokens": 6002}]
    prompt += [{"name": "question", "tokens": 1479, "scope": "request"}]
    prompt += [{"name": "template", "tokens": 3, "scope": "request"}]
    plan = [6002, "auto"] if mode == "implicit" else [6002]
    rows = kvsim.bill(generated(prompt, name="openai", breakpoints=plan)).requests
    assert set(rows.input_cost[1:].round()) == {cost}


@pytest.mark.parametrize(("place", "reusable"), [(2, 0.10), (19, 0.95)])
def test_one_changing_segment_of_twenty(place, reusable):
    prompt = [{"name": f"s{n}", "tokens": 1000, "part": "system"} for n in range(20)]
    prompt[place]["scope"] = "request"
    best = kvsim.bill(generated(prompt, breakpoints=f"s{place - 1}"))
    assert {each.read / 20_000 for each in best.charges[1:]} == {reusable}
    late = kvsim.bill(generated(prompt, gap_s=600, breakpoints="s19")).summary
    assert (late.read_tokens, late.input_cost / late.input_cost_uncached) == (0, 1.25)
    assert len(late.advice) == 1
    assert f"change in 's{place}': put a breakpoint after 's{place - 1}'" in late.advice[0]


@pytest.mark.parametrize(
    ("cached", "marks", "expected"),
    [
        ((), ((2000, HALF_DAY), (5000, HALF_HOUR)), (0, 3000, 2000)),
        ((), ((2000, HALF_HOUR), (5000, HALF_DAY)), (0, 0, 5000)),
        (((2000, HALF_HOUR),), ((5000, HALF_DAY),), (0, 0, 5000)),
        (((2000, HALF_DAY),), ((5000, HALF_HOUR),), (2000, 3000, 0)),
    ],
)
def test_openais_worked_table(cached, marks, expected):
    trace = trace_of([(0, "ab" if cached else "z"), (60, "abcde")])
    trace.requests[0].breakpoints, trace.requests[1].breakpoints = cached, marks
    charge = billed(trace, "openai").charges[1]
    assert (charge.read, charge.written, charge.written_long) == expected


def test_the_look_back_counts_the_breakpoint_itself():
    assert reads([(0, "ab"), (9, "ab" + "c" * 19)])[1] == 2000
    assert reads([(0, "ab"), (9, "ab" + "c" * 20)])[1] == 0


def test_a_write_is_readable_when_the_provider_says():
    calls = [(0, "ab"), (1, "ab"), (3, "ab"), (5, "ab")]
    assert reads(calls) == [0, 0, 2000, 2000]
    assert reads(calls, "alibaba-explicit") == [0, 0, 0, 2000]
    writes = billed(trace_of(calls)).summary.writes
    assert writes.never_read_tokens == writes.concurrent_tokens == 2000


def test_minimum_lengths_follow_the_model():
    calls = [(0, "abc"), (9, "abc")]
    assert reads(calls, model="claude-sonnet-4-6")[1] == 3000
    assert reads(calls, model="claude-haiku-4-5")[1] == 0


def test_deepseek_must_first_notice_a_common_prefix():
    assert reads([(0, "ab"), (9, "ac"), (18, "ad"), (27, "ade")], "deepseek") == [0, 0, 1000, 2000]


def test_a_best_effort_cache_gives_a_range():
    bill = billed(trace_of([(0, "abc"), (600, "abd"), (6000, "abe")]), "openai-earlier")
    assert [each.read for each in bill.charges] == [0, 1920, 0]
    costs = bill.summary.input_cost_low, bill.summary.input_cost, bill.summary.input_cost_high
    assert costs == pytest.approx((9000 - 2 * 1728, 9000 - 1728, 9000))


def test_a_rented_object_pays_for_storage_and_is_not_renewed():
    prompt = [{"name": "book", "tokens": 10**5}, {"name": "ask", "tokens": 10, "scope": "request"}]
    scenario = generated(prompt, 2000, 3, name="gemini-explicit", model="gemini-3.8-flash")
    summary = kvsim.bill(scenario, ["provider.prices="]).summary
    assert (summary.storage_cost, summary.write_cost, summary.read_cost) == (0.2, 0.33, 0.015)


@pytest.mark.parametrize("name", ["anthropic", "openai-earlier", "deepseek"])
@pytest.mark.parametrize("field", ["salt", "model"])
def test_no_hit_crosses_a_salt_or_model(name, field):
    trace = trace_of([(0, "abc"), (9, "abc"), (18, "abc")])
    trace.models = ["", "other"]
    setattr(trace.requests[1], field, 1)
    charges = billed(trace, name).charges
    assert [each.read > 0 for each in charges] == [False, False, True]


@pytest.mark.parametrize("seed", range(20))
def test_against_a_cache_of_whole_texts(seed):
    random = Random(seed)
    times = sorted(random.sample(range(4000), 80))
    calls = [(time, "".join(random.choices("aab", k=random.randint(2, 7)))) for time in times]
    entries, touched, by_entry, by_prefix = {}, [], [], []
    for now, text in calls:
        points = {2, len(text)}
        ends = [end for point in points for end in range(point, max(0, point - 3), -1)]
        alive = {key: span for key, span in entries.items() if now < span[1]}
        hit = max((n for n in ends if alive.get(text[:n], (9e9,))[0] <= now), default=0)
        for end in {hit, *points} - {0}:
            entries[text[:end]] = (alive.get(text[:end], (now + 20,))[0], now + 300)
        by_entry.append(1000 * hit)
        held = [common(text, old) for old, start, end in touched if start <= now < end]
        by_prefix.append(1000 * (hit := max(held, default=0)))
        touched += [(text, now + 20, now + 300), (text[:hit], now, now + 300)]
    plan = {"breakpoints": [2000, "auto"], "rules": {"look_back": 3}}
    assert reads(calls, "generic", first_token_s=20, **plan) == by_entry
    assert reads(calls, "generic", first_token_s=20, rules={"matches": "prefix"}) == by_prefix
    for each in billed(trace_of(calls), **plan).charges:
        assert each.prompt() == each.request.input_tokens
        assert 0 <= each.unread <= each.written


def test_unsuccessful_calls_are_listed_apart():
    shares = {"failed_share": 0.1, "cancelled_share": 0.2, "retried_share": 0.3}
    summary = kvsim.bill(generated([{"name": "a", "tokens": 2000}], 60, 1000, **shares)).summary
    calls = [each.calls for each in summary.outcomes.values()]
    assert calls == pytest.approx([700, 100, 200, 300], abs=45)
    assert summary.outcomes["failed"].cost == 0
    assert summary.total_cost == 2500 + 200 * (sum(calls) - calls[1] - 1)
    assert summary.cost_per_success == pytest.approx(summary.total_cost / calls[0])


SUNDAY, MONDAY = 1_798_941_600, 1_799_028_000  # 3 and 4 January 2027, 02:00 UTC
HITS = {"prompt_tokens": 11_500, "completion_tokens": 100, "prompt_cache_hit_tokens": 8000}
LONG = {"cached_tokens": 8000, "cache_write_tokens_details": {"ttl_12h_tokens": 3000}}
SPLIT = [{"ttl": "5m", "inputTokens": 1000}, {"ttl": "1h", "inputTokens": 2000}]
BEDROCK = {"inputTokens": 500, "outputTokens": 100, "cacheReadInputTokens": 8000}
GEMINI = {"promptTokenCount": 11_500, "cachedContentTokenCount": 8000, "thoughtsTokenCount": 50}


@pytest.mark.parametrize(
    ("model", "created", "usage", "cost"),
    [
        ("deepseek-flash", SUNDAY, HITS, 0.000609),
        ("deepseek-flash", MONDAY, HITS, 0.001218),
        (
            "gpt-6.1-sol",
            MONDAY,
            {"input_tokens": 11_500, "output_tokens": 100, "input_tokens_details": LONG},
            0.0178,
        ),
        ("claude-sonnet-4-6", MONDAY, {**BEDROCK, "cacheDetails": SPLIT}, 0.02115),
        ("gemini-3.8-flash", MONDAY, {**GEMINI, "candidatesTokenCount": 100}, 0.007575),
        ("claude-sonnet-4-5", MONDAY, {"input_tokens": 300_000, "output_tokens": 0}, 1.8),
    ],
)
def test_listed_prices_of_responses_alone(tmp_path, model, created, usage, cost):
    row = {"object": "response", "model": model, "created": created, "usage": usage}
    assert kvsim.bill(log(tmp_path, [row])).summary.total_cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["provider.name=antropic"], "did you mean 'anthropic'"),
        (["provider.name=anthropic", "provider.ttl_s=600"], "offers 300 or 3600 s"),
        (["provider.breakpoints=shard"], "did you mean 'shared'"),
        (["provider.breakpoints=[1,2,3,4,5]"], "4 at most"),
        (["provider.breakpoints=recorded"], "no request bodies"),
        (["provider.rules.raed=1"], "did you mean 'read'"),
        (["cache.ttl_s=60"], "is for a fleet"),
        (["provider.prices=", "provider.model=unheard-of"], "no price is listed"),
        (["workload.generate.prompt.1.part=tools"], "tools, system, messages"),
    ],
)
def test_bad_input(overrides, cause):
    with pytest.raises(kvsim.InputError, match=cause):
        kvsim.bill(EXAMPLE, overrides)


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)])


def test_command(tmp_path):
    rows, page = tmp_path / "rows.csv", tmp_path / "bill.html"
    done = run(
        "bill", EXAMPLE, "--json", "--by", "window=300", "--requests", rows, "--report", page
    )
    answer = json.loads(done.stdout)
    assert answer["input_cost"] == 30.6
    assert sum(each["input_cost"] for each in answer["by"]["window=300"].values()) == pytest.approx(
        30.6
    )
    assert len(rows.read_text().splitlines()) == 11
    assert "30.6 units against 85" in page.read_text()
    assert "kvsim bill" in run("run", EXAMPLE).stderr


def test_compare_and_sweep(tmp_path):
    vary = {"provider.ttl_s": [30, 300]}
    comparison = kvsim.compare(EXAMPLE, vary=vary, resamples=4)
    assert kvsim.decision(comparison).startswith("ttl_s=300 against ttl_s=30: cheaper, -74%")
    sweep = kvsim.sweep(EXAMPLE, vary, workers=1)
    assert list(sweep.table.input_cost) == [117, 30.6]
    for answer in (comparison, sweep):
        kvsim.save_report(answer, tmp_path / "page.html")
        assert "30.6" in (tmp_path / "page.html").read_text()
