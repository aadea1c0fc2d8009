import csv
import json
from random import Random

import logs
import pytest
from jinja2 import Environment
from logs import WORDS, text
from tokenizers import Tokenizer

from kvsim.scenario.errors import InputError
from kvsim.studies.traffic import read_traffic
from kvsim.traces.bodies.tokenizer import Tokenized
from kvsim.traces.tree import PrefixSet, common_prefix
from kvsim.traces.usage import Usage, read_usage, span_usage

CANARY = "xyzzy-secret"


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return logs.save_tokenizer(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture
def read(tmp_path):
    def read(rows, **workload):
        path = tmp_path / "log"
        path.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        return read_traffic({"workload": {"trace": str(path), "arrivals": "exact", **workload}})[1]

    return read


def hits(trace):
    seen = PrefixSet()
    return [
        min(r.input_tokens, seen.add(chain, r.input_tokens + r.output_tokens))
        for r, chain in zip(trace.requests, trace.chains, strict=True)
    ]


def marks(trace, index):
    mark, found = trace.requests[index].last_mark, []
    while mark:
        found.insert(0, (trace.segments[mark.segment].name, mark.end))
        mark = mark.previous
    return found


def known_calls():
    """A system prompt of 100 tokens, questions of 10 and answers of 20. The last has a date."""
    random = Random(1)
    system = text(random, 100)
    words = system.split()
    dated = " ".join([*words[:60], "7", *words[61:]])
    q = [text(random, 10, first) for first in WORDS[:4]]
    a = [text(random, 20) for _ in range(4)]
    return [
        (0, system, [q[0]], a[0]),
        (1, system, [q[1]], a[1]),
        (5, system, [q[0], a[0], q[2]], a[2]),
        (9, dated, [q[3]], a[3]),
    ]


# A message takes three tokens besides its text, and the header of the answer two.
PROMPTS = [118, 118, 154, 118]
HITS = [0, 105, 139, 62]
WRITERS = ["openai", "bare", "anthropic", "responses", "aiperf", "litellm", "span", "otlp"]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("indent", [None, 2])
def test_known_segments_give_back_their_sharing(read, tokenizer, writer, indent):
    rows = [getattr(logs, writer)(*call) for call in reversed(known_calls())]
    trace = read(json.dumps(rows, indent=indent) if indent else rows, tokenizer=tokenizer)
    assert [r.input_tokens for r in trace.requests] == PROMPTS
    assert [r.output_tokens for r in trace.requests] == [21] * 4
    assert [r.arrival_ps // 10**12 for r in trace.requests] == [0, 1, 5, 9]
    assert [r.session for r in trace.requests] == [0, 1, 0, 2]
    assert (hits(trace), trace.sharing) == (HITS, "recorded")
    ends = [("system", 102), ("user", 115), ("assistant", 138), ("user", 151), ("template", 154)]
    assert marks(trace, 2) == ends


def test_litellm_csv(read, tokenizer, tmp_path):
    rows = [logs.litellm(*call) for call in known_calls()]
    with (tmp_path / "export").open("w", newline="") as file:
        file.write("Spend logs\n\n")
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    trace = read((tmp_path / "export").read_text(), tokenizer=tokenizer)
    assert (trace.format, hits(trace)) == ("litellm", HITS)


def test_batch_results_join_in_any_order_and_need_a_rate(read, tokenizer):
    pairs = [logs.openai(*call) for call in known_calls()]
    rows = [{"custom_id": n, "body": pair["request"]} for n, pair in enumerate(pairs)]
    rows += [{"custom_id": n, "response": {"body": pairs[n]["response"]}} for n in (3, 0, 2)]
    rows.append({"custom_id": 1, "response": {"status_code": 500}})
    with pytest.raises(InputError, match=r"workload\.rate_per_s"):
        read(rows)
    trace = read(rows, tokenizer=tokenizer, rate_per_s=1)
    assert (sorted(hits(trace)), trace.failed_calls) == ([0, 62, 139], 1)


def test_sharegpt_turns_are_increments_at_the_stated_rate(read, tokenizer):
    random = Random(2)
    turns = [("human", 10), ("gpt", 20), ("human", 10), ("gpt", 20)]
    rows = [
        {"conversations": [{"from": role, "value": text(random, n)} for role, n in turns]}
        for _ in range(500)
    ]
    trace = read(json.dumps(rows), tokenizer=tokenizer, rate_per_s=0.5)
    pairs = zip(trace.requests, hits(trace), strict=True)
    assert [hit for r, hit in pairs if r.input_tokens == 51] == [36] * 500
    assert trace.requests[-1].arrival_ps / 1e12 == pytest.approx(2000, rel=0.15)


def test_aiperf_text_builds_on_its_session_and_completions_get_no_template(read, tokenizer):
    row = {"session_id": "s", "text_input": "the cache", "output_length": 30}
    trace = read([{**row, "timestamp": 0}, {**row, "delay": 500}], tokenizer=tokenizer)
    assert hits(trace) == [0, 7 + 30]
    assert trace.requests[1].think_ps == 5 * 10**11
    rows = [{"model": "m", "prompt": f"the cache holds {end}"} for end in ("a prefix", "it")]
    assert hits(read(rows, tokenizer=tokenizer, rate_per_s=1)) == [0, 3]


def random_calls(random):
    systems = [text(random, 30, "the") for _ in range(2)]
    pasts = [[]]
    for at_s in range(40):
        turns = [*random.choice(pasts), text(random, random.randint(1, 3))]
        answer = text(random, random.randint(1, 3))
        pasts.append([*turns, answer])
        yield at_s, random.choice(systems), turns, answer


@pytest.mark.parametrize("seed", range(4))
def test_sharing_is_that_of_tokenising_each_whole_prompt(read, tokenizer, seed):
    calls = list(random_calls(Random(seed)))
    encode = Tokenizer.from_file(f"{tokenizer}/tokenizer.json").compile().encode
    template = Environment().from_string(logs.TEMPLATE)
    trace = read([logs.openai(*call) for call in calls], tokenizer=tokenizer)
    ids = []
    for index, (_, system, turns, answer) in enumerate(calls):
        prompt = template.render(messages=logs.chat(system, turns), add_generation_prompt=True)
        ids.append(encode(f"{prompt}{answer}<|end|>").ids)
        assert trace.requests[index].input_tokens == len(encode(prompt))
        for other in range(index):
            limit = min(len(ids[index]), len(ids[other]))
            same = next((n for n in range(limit) if ids[index][n] != ids[other][n]), limit)
            assert common_prefix(trace.chains[index], trace.chains[other], limit) == same


@pytest.mark.parametrize("seed", range(8))
def test_estimates_keep_recorded_counts_however_odd(read, seed):
    random = Random(seed)
    rows, counts = [], []
    for call in random_calls(random):
        counts.append(random.choice([None, random.randint(1, 150)]))
        usage = {"prompt_tokens": counts[-1], "completion_tokens": random.randint(0, 9)}
        rows.append(logs.openai(*call, usage))
    trace = read(rows)
    lengths = [r.input_tokens + r.output_tokens for r in trace.requests]
    for index, request in enumerate(trace.requests):
        assert request.input_tokens == (counts[index] or request.input_tokens) > 0
        assert trace.forks.at[index] <= min(lengths[index], lengths[trace.forks.parent[index]])
        ends = [end for _, end in marks(trace, index)]
        assert ends == sorted(ends)
        assert ends[-1] == request.input_tokens


def test_the_estimate_is_labelled_and_near_the_truth(read):
    rows = [
        logs.openai(*call, {"prompt_tokens": tokens, "completion_tokens": 21})
        for call, tokens in zip(known_calls(), PROMPTS, strict=True)
    ]
    trace = read(rows)
    assert (trace.sharing, "ESTIMATED" in trace.notes[0]) == ("estimated", True)
    assert hits(trace) == pytest.approx(HITS, abs=4)
    assert hits(trace)[2] == 139
    assert hits(read(rows, reuse_outputs=False))[2] == 118
    rows[0]["response"]["usage"]["completion_tokens"] = 40  # more than the next prompt grew by
    assert hits(read(rows))[2] == 118
    rows[0]["response"]["usage"]["completion_tokens"] = 21
    rows[0]["response"]["usage"]["completion_tokens_details"] = {"reasoning_tokens": 5}
    assert hits(read(rows))[2] == 118


def test_a_template_that_drops_reasoning_breaks_the_prefix_there(read, tmp_path):
    thought = "{{ m.reasoning_content ~ ' ' if m.reasoning_content else '' }}{{ m.content }}"
    folder = logs.save_tokenizer(tmp_path, logs.TEMPLATE.replace("{{ m.content }}", thought))
    rows = [logs.openai(*call) for call in known_calls()]
    rows[0]["response"]["choices"][0]["message"]["reasoning_content"] = "1 2 3"
    trace = read(rows, tokenizer=folder)
    assert (trace.requests[0].output_tokens, hits(trace)[2]) == (24, 118)


def test_history_is_tokenised_once(read, tokenizer, monkeypatch):
    random, sizes, encode = Random(3), [], Tokenized._encode_text
    monkeypatch.setattr(
        Tokenized, "_encode_text", lambda s, t: sizes.append(len(t)) or encode(s, t)
    )
    turns = [text(random, 50) for _ in range(80)]
    rows = [logs.openai(n, f"time {n}", turns[: 2 * n + 1], turns[2 * n + 1]) for n in range(40)]
    read(rows, tokenizer=tokenizer)
    assert sum(sizes) < 2 * len("".join(turns))


def test_breakpoints_and_names_are_kept(read, tokenizer):
    row = logs.anthropic(*known_calls()[0])
    row["request"]["messages"][0]["content"].append({"type": "text", "text": "it returns"})
    row["request"] |= {"cache_salt": "s", "prompt_cache_key": "k", "metadata": {"user_id": "u"}}
    trace = read([{**row, "team_id": "t", "api_key": CANARY}], tokenizer=tokenizer)
    request = trace.requests[0]
    assert request.breakpoints == ((102, 3600), (115, 300))
    assert (request.salt, request.cache_key, request.max_tokens) == (1, 1, 99)
    assert (trace.models, trace.users, trace.tenants) == (["", "m"], ["", "u"], ["", "t"])


def test_tool_calls_are_the_same_in_every_api(read, tokenizer):
    ask, tool = {"role": "user", "content": "the cache"}, {"name": "it", "description": "holds"}
    call, schema = {"name": "it", "arguments": '{"a":1}'}, {"type": "object"}
    use = {"type": "tool_use", "id": "c", "name": "it", "input": {"a": 1}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "a prefix"}
    bodies = [
        {
            "tools": [{"type": "function", "function": {**tool, "parameters": schema}}],
            "messages": [
                ask,
                {"role": "assistant", "tool_calls": [{"id": "c", "function": call}]},
                {"role": "tool", "tool_call_id": "c", "content": "a prefix"},
            ],
        },
        {
            "tools": [{**tool, "input_schema": schema, "cache_control": {"type": "ephemeral"}}],
            "messages": [
                ask,
                {"role": "assistant", "content": [use]},
                {"role": "user", "content": [result]},
            ],
        },
        {
            "tools": [{"type": "function", **tool, "parameters": schema}],
            "input": [
                ask,
                {"type": "function_call", "call_id": "c", **call},
                {"type": "function_call_output", "call_id": "c", "output": "a prefix"},
            ],
        },
    ]
    for options in ({}, {"tokenizer": tokenizer}):
        trace = read(bodies, rate_per_s=1, **options)
        assert hits(trace)[1:] == [r.input_tokens for r in trace.requests[:2]]
        names = [name for name, _ in marks(trace, 1)]
        assert names == ["tools", "user", "assistant", "tool", "template"]
        assert trace.requests[1].breakpoints == ((marks(trace, 1)[0][1], 300),)


def test_media_count_by_identity(read, tokenizer):
    def row(url):
        image = {"type": "image_url", "image_url": {"url": url}}
        return {"messages": [{"role": "user", "content": [image, {"type": "text", "text": "it"}]}]}

    trace = read(map(row, "aba"), tokenizer=tokenizer, media_tokens=500, rate_per_s=1)
    assert hits(trace) == [0, 2, 506]


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        ("a ... (litellm_truncated skipped 900 chars) ... b" + "c " * 600, "LiteLLM shortened"),
        ("short", "latest turn"),
    ],
)
def test_truncated_bodies_give_only_lengths(read, system, cause):
    rows = [logs.litellm(n, system, ["it"], "a", prompt_tokens=400) for n in range(3)]
    trace = read(rows)
    assert (trace.sharing, hits(trace)) == ("assumed", [0, 0, 0])
    assert cause in " ".join(trace.notes)
    whole = [logs.litellm(n, "it " * 400, ["it"], "a", prompt_tokens=400) for n in range(3, 200)]
    trace = read([*whole, *rows])
    assert (trace.sharing, hits(trace)[:5]) == ("estimated", [0, 0, 0, 0, 400])


def test_a_chain_that_leaves_the_log_is_refused_without_counts(read):
    with pytest.raises(InputError, match="previous_response_id is not in the log"):
        read([logs.responses(*known_calls()[2])])


def test_calls_that_reached_no_model_are_counted_apart(read):
    changes = [{}, {"cache_hit": "True"}, {"status": "failure"}, {"call_type": "aembedding"}]
    counts = {"prompt_tokens": 50, "completion_tokens": 5, "proxy_server_request": "{}"}
    rows = [logs.litellm(n, "", [""], "", **counts, **more) for n, more in enumerate(changes)]
    trace = read([*rows, rows[0]])
    assert (len(trace.requests), trace.answer_cache_hits, trace.failed_calls) == (1, 1, 1)
    assert trace.sharing == "assumed"


def test_usage_is_disjoint():
    written = {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 10}
    apart = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    both = Usage(10, 60, written_other=30, reports_cache=True)
    assert read_usage({"input_tokens": 10, **apart, "cache_creation": written}) == Usage(
        10, 60, 20, 10, reports_cache=True
    )
    details = {"cached_tokens": 60, "cache_write_tokens": 30}
    assert read_usage({"input_tokens": 100, "input_tokens_details": details}) == both
    assert read_usage({"prompt_tokens": 100, **apart}) == both
    for stated in (10, "100"):
        attributes = {"input_tokens": stated, "cache_read.input_tokens": 60}
        attributes["cache_creation.input_tokens"] = 30
        assert span_usage({f"gen_ai.usage.{k}": v for k, v in attributes.items()}) == both
    thought = {"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 7}}
    assert read_usage({"prompt_tokens": 5, **thought}) == Usage(5, output=2, reasoning=7)


def damaged(value):
    """The value with each of its parts in turn replaced by something of another form."""
    yield from (CANARY, [CANARY], {CANARY: CANARY}, -1, None)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in damaged(value[key]):
                copy = value.copy()
                copy[key] = part
                yield copy


@pytest.mark.parametrize("writer", WRITERS)
def test_no_text_is_in_notes_or_errors(read, writer):
    row = getattr(logs, writer)(0, CANARY, [CANARY], CANARY)
    good = json.dumps(getattr(logs, writer)(1, CANARY, [CANARY], CANARY))
    refused = 0
    for line in [*map(json.dumps, damaged(row)), good[:-9], "[" * 5000]:
        try:
            said = read(f"{good}\n{line}").notes
        except InputError as error:
            said, refused = error.args, refused + 1
        assert CANARY not in str(said)
    assert refused >= 7


@pytest.mark.parametrize(
    "template", ["{{ raise_exception(messages[0].content) }}", "{{ {}[messages[0].content].a }}"]
)
def test_no_text_is_in_a_template_error(read, tmp_path, template):
    folder = logs.save_tokenizer(tmp_path, template)
    with pytest.raises(InputError, match=r"log:1: the chat template") as caught:
        read([logs.bare(0, CANARY, [CANARY], "")], tokenizer=folder)
    assert CANARY not in str(caught.value)


@pytest.mark.parametrize(
    "option", [{"sharing": "none"}, {"rate_per_s": 1}, {"block_size": 4}, {"tokenizer": "gone"}]
)
def test_options_that_cannot_apply_are_refused(read, option):
    with pytest.raises(InputError, match=f"workload.{next(iter(option))}"):
        read([logs.bare(*known_calls()[0])], **option)
