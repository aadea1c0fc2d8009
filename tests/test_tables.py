"""Tables of lengths: their layouts, their spellings, and the sharing assumed for them."""

import json
from datetime import datetime, timedelta
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kvsim import InputError
from kvsim.studies.traffic import read_traffic
from kvsim.traces.formats import table
from kvsim.traces.tables import files
from kvsim.traces.tree import PrefixSet

S = 10**12
HEADER = "timestamp,prompt_tokens,completion_tokens\n"
START = datetime(2024, 2, 12, 23, 59, 58)
ROWS = [(0, 1200, 30), (1.25, 980, 1500), (3.5, 15000, 7)]
CLEAN = [(round(at * S), prompt, answer) for at, prompt, answer in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", **options):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        workload = {"trace": str(tmp_path / name), "arrivals": "exact", **options}
        return read_traffic({"workload": workload})[1]

    return read


def rows_of(trace):
    return [(r.arrival_ps, r.input_tokens, r.output_tokens) for r in trace.requests]


def hits(trace):
    seen, found = PrefixSet(), []
    for request, chain in zip(trace.requests, trace.chains, strict=True):
        known = seen.add(chain, request.input_tokens + request.output_tokens)
        found.append(min(known, request.input_tokens))
    return found


def dated(spelling, row="{},{},{}\n"):
    return "".join(
        row.format((START + timedelta(seconds=at)).strftime(spelling), prompt, answer)
        for at, prompt, answer in ROWS
    )


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def lengths(*rows):
    return "time_s,session,input,output,tenant\n" + "".join(
        f"{n},{session},{prompt},{answer},{''.join(tenant)}\n"
        for n, (session, prompt, answer, *tenant) in enumerate(rows)
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S.%f0",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%y %I:%M:%S.%f %p",
        '"%d.%m.%Y %H:%M:%S,%f"',
        '"%b %d, %Y %H:%M:%S.%f UTC"',
        "%d/%b/%Y:%H:%M:%S.%f +0000",
    ],
)
def test_dates_in_any_spelling(read, spelling, monkeypatch):
    monkeypatch.setattr(files, "BATCH_ROWS", 1)  # so the 13th settles the rows before it
    trace = read(HEADER + dated(spelling))
    assert rows_of(trace) == CLEAN
    assert trace.origin_ps == 1707782398 * S


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTime (s);Input Tokens;OUTPUT_TOKENS\r\n0;1.200;30\r\n1,25;980;1.500\r\n3,5;15.000;7",
        'Usage, May\n\ntime_ms,isl,osl\n\n3500,"15,000",7\n,,\n0,"1,200",30\n1250,980,"1,500"\n',
        "startTimeMs\tinputTokens\toutputTokens\n0\t1 200\t30\n1250\t980\t1500\n3500\t15000\t7.0\n",
        "time_s,input,output\n0,1200,30\n1.25,980,1500\n3.5,15000,7\nTotal,17180,1537\n",
        "time_s,input,output\r0,1200,30\rtime_s,input,output\r1.25,980,1500\r3.5,15000,7\r",
        HEADER + "1707782398000,1200,30\n1707782399250,980,1500\n1707782401500,15000,7\n",
        "Date,Time,Input,Output\n" + dated("%Y-%m-%d,%H:%M:%S.%f"),
        "end_s,latency_ms,input,output\n8,9000,1200,30\n1,750,980,1500\n3,500,15000,7\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert rows_of(read(text)) == CLEAN


def test_zones_are_one_clock(read):
    text = "13 Feb 2024 12:00:00 GMT+0100,5,5\n2024-02-13 11:00:02+00:00,6,6\n"
    assert rows_of(read(HEADER + text)) == [(0, 5, 5), (2 * S, 6, 6)]


def test_an_unsettled_date_needs_the_option(read):
    text = HEADER + "01/02/2024 10:00,5,5\n02/02/2024 10:00,5,5\n"
    with pytest.raises(InputError, match=r"t.csv:2.*workload.date_order"):
        read(text)
    assert read(text, date_order="day-first").requests[1].arrival_ps == 86400 * S
    assert read(text, date_order="month-first").requests[1].arrival_ps == 31 * 86400 * S


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "5,10,10\n", ":2.*workload.time_unit"),
        (HEADER + "17:04.0,10,10\n", ":2.*not a date"),
        (HEADER + "secret 10:30,10,10\n", ":2.*not a date"),
        (HEADER + "13/01/2024 1:00,1,1\n01/13/2024 1:00,1,1\n", ":3.*another order"),
        (HEADER + "2024-01-01 01:00:00,1,1\n2024-01-01 01:00:00Z,1,1\n", ":3.*time zone"),
        ("time_s,input,output\n0,1,1\n1,secret,1\n", ":3.*not a number"),
        ("time_s,input,output\n0,1,1\n1,,1\n", ":3.*is empty"),
        ("time_s,input,output\n0,1,1\n1,1\n", ":3.*has 2 cells"),
        ("time_s,input,output\n0,-1,1\n", ":2.*0 or more"),
        ("time_s,input,output\n0,1.5,1\n", ":2.*whole number"),
        ("time_s;input;output\n0;2.000;1\n", ":2.*which mark"),
        ('time_s,input,output\n0,1,"secret\n', "cut short"),
        ("time_s,input,output,status\n0,1,1,secret\n", ":2.*workload.columns.status"),
        ("time_s,input,output,cached_tokens\n0,5,1,9\n", ":2.*input_excludes_cached"),
        ("time_s,input,output,cached_tokens,cache_hit\n0,9,1,5,true\n", ":2.*answer_cache"),
        ("time_s,input,input,output\n0,1,2,3\n", "more than one column"),
        (HEADER + "1.70778E+12,1,1\n", "rounded by a spreadsheet"),
        ("time_s,input,output,num_model_requests\n0,900,90,12\n", ":2.*must be one request"),
        ("input,output\n1,1\n", "workload.rate_per_s"),
        ("secret,words\n1,1\n", "workload.columns.input"),
        ('{"time_s": 0, "input": 1, "output": 1}\n{"secret\n', ":2.*JSON"),
    ],
)
def test_what_is_broken_or_unclear_is_named_without_quoting_text(read, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text)
    assert "secret" not in caught.value.cause


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="past 2 rows"):
        read(HEADER + dated("%Y-%m-%d %H:%M:%S"))


def test_nested_json_and_parquet_read_alike(read, tmp_path):
    rows = [
        {"at": START + timedelta(seconds=at), "usage": {"prompt_tokens": prompt, "made": answer}}
        for at, prompt, answer in ROWS
    ]
    columns = {"time": "at", "output": "usage.made"}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet")
    assert rows_of(read(None, "t.parquet", columns=columns)) == CLEAN
    rows = [{**row, "at": row["at"].isoformat()} for row in rows]
    assert rows_of(read(jsonl(rows), "t.jsonl", columns=columns)) == CLEAN
    assert rows_of(read(json.dumps(rows, indent=1), "t.json", columns=columns)) == CLEAN
    with pytest.raises(InputError, match=r"no column 'usage.mad'; did you mean"):
        read(jsonl(rows), "t.jsonl", columns={**columns, "output": "usage.mad"})


def test_a_gateway_log(read):
    trace = read(
        "time_s,prompt_tokens,completion_tokens,status,cache_hit,session_id,pod,duration_ms\n"
        "0,100,10,200,false,7,b,2000\n1,,,429,,7,,\n2,100,10,OK,TRUE,8,,1\n5,150,10,200,,7,a,\n"
    )
    assert rows_of(trace) == [(0, 100, 10), (5 * S, 150, 10)]
    assert [(r.replica, r.session_id) for r in trace.requests] == [(1, 7), (0, 7)]
    assert trace.requests[1].think_ps == 3 * S
    assert "Failed requests, left out: 1." in trace.notes
    assert any("answer cache" in note and note.endswith(": 1.") for note in trace.notes)


@pytest.mark.parametrize(
    ("titles", "prompt"),
    [
        ("input_tokens,cache_read_input_tokens,cache_creation_input_tokens", 150),
        ("inputTokens,cacheReadInputTokens,cacheWriteInputTokens", 150),
        ("usage_details.input,usage_details.input_cached_tokens,other", 130),
        ("prompt_tokens,cache_read_input_tokens,cache_creation_input_tokens", 100),
        ("input_tokens,input_tokens_details.cached_tokens,cache_write_tokens", 100),
    ],
)
def test_cached_tokens_complete_the_prompt_but_share_nothing(read, titles, prompt):
    trace = read(f"time_s,output_tokens,{titles}\n0,5,100,30,20\n1,5,100,30,20\n")
    assert [(r.input_tokens, r.reported_cached_tokens) for r in trace.requests] == [
        (prompt, 30)
    ] * 2
    assert hits(trace) == [0, 0]
    assert trace.sharing == "assumed"
    assert trace.notes[0].startswith("NO SHARING IS KNOWN")


def test_block_ids_record_the_sharing(read):
    text = 'time_s,input,output,block_ids\n0,40,9,"[1, 2, 3]"\n1,33,9,1 2 4\n2,48,9,5 2 3\n'
    trace = read(text)
    assert (hits(trace), trace.sharing) == ([0, 32, 0], "recorded")
    assert hits(read(text.replace("2 ", "f2e ").replace(" 2,", " 'f2e',"))) == [0, 32, 0]
    with pytest.raises(InputError, match=r"workload.sharing"):
        read(text, sharing={"prefix_tokens": 5})


def test_lengths_alone_arrive_at_the_stated_rate(read):
    trace = read("input,output\n" + "10,2\n" * 4000, rate_per_s=8)
    assert trace.requests[-1].arrival_ps / S == pytest.approx(500, rel=0.05)
    with pytest.raises(InputError, match="sum of the others"):
        read("input,output\n" + "10,2\n" * 5 + "50,10\n", rate_per_s=8)
    with pytest.raises(InputError, match="without times"):
        read(lengths(("", 1, 1)), rate_per_s=8)


def test_azure(read):
    text = "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\r\n"
    text += "2024-05-10 00:00:00+00:00,0,90,3\r\n2024-05-10 00:00:00.250000+00:00,2,70,4"
    trace = read(text)
    assert (trace.format, rows_of(trace)) == ("azure", [(0, 90, 3), (S // 4, 70, 4)])
    assert any("with images" in note and note.endswith(": 1.") for note in trace.notes)


def test_burstgpt(read):
    old = "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
    trace = read(old + "7,ChatGPT,40,9,49,API log\n8,GPT-4,50,0,50,API log\n")
    assert (trace.format, rows_of(trace)) == ("burstgpt", [(7 * S, 40, 9)])
    assert "Failed requests, left out: 1." in trace.notes
    trace = read(
        old.replace("Timestamp,", "Timestamp,Session ID,Elapsed time,")
        + "1,a,2,GPT-4,40,9,49,Conversation log\n2,,1,GPT-4,45,9,54,API log\n"
        + "9,a,2,GPT-4,60,9,69,Conversation log\n20,a,2,ChatGPT,90,9,99,Conversation log\n"
    )
    assert hits(trace) == [0, 0, 49, 0]
    assert trace.requests[2].think_ps == 6 * S


def test_tracelab(read):
    def row(prompt, hidden, **seconds):
        events = [
            {"event_type": kind.rstrip("2"), "timestamp": f"2026-03-01T10:00:{second:02}.000Z"}
            for kind, second in seconds.items()
        ]
        counts = {"prefix_tokens": 64, "output_tokens": 20, "reasoning_output_tokens": hidden}
        return {"session_id": "s", "input_tokens_total": prompt, "timing_events": events, **counts}

    rows = [
        row(100, None, user_message=1, text=4, tool_call=5),
        row(200, 8, tool_result=6, tool_result2=9, reasoning=11, user_message=12, text=13),
        row(300, 0, tool_result=20, text=21, usage_report=22),
    ]
    trace = read(jsonl(rows), "t.jsonl")
    assert trace.format == "tracelab"
    assert [r.arrival_ps / S for r in trace.requests] == [0, 8, 19]
    assert [r.think_ps for r in trace.requests] == [-1, 4 * S, 7 * S]
    assert [r.reported_cached_tokens for r in trace.requests] == [64] * 3
    assert hits(trace) == [0, 120, 200]  # an answer that began with reasoning does not return


def test_turns_extend_across_a_side_call_and_start_afresh_when_they_shrink(read):
    text = lengths(
        ("a", 1000, 50),
        ("b", 900, 10),
        ("a", 200, 5),
        ("a", 1100, 50),
        ("b", 400, 10),
        ("b", 450, 1),
    )
    assert hits(read(text)) == [0, 0, 0, 1050, 0, 410]
    assert hits(read(text, reuse_outputs=False)) == [0, 0, 0, 1000, 0, 400]
    assert hits(read(text, sharing={"prefix_tokens": 300})) == [0, 300, 200, 1050, 300, 410]
    assert hits(read(text, sharing="none")) == [0] * 6


def test_unrelated_prompts_under_one_id_are_no_conversation(read):
    random = Random(1)
    text = lengths(*((n % 5, random.randrange(100, 9000), 10) for n in range(400)))
    assert sum(hits(read(text))) == 0
    assert sum(hits(read(text, sharing={"turns": True}))) > 0


def test_stated_prefixes(read):
    text = lengths(("", 100, 5, "x"), ("", 400, 5, "y"), ("", 200, 5, "X"), ("", 600, 5, "x"))
    assert hits(read(text, sharing={"prefix_share": 0.5})) == [0, 50, 100, 200]
    assert hits(read(text, sharing={"prefix_tokens": 80, "per": "tenant"})) == [0, 0, 80, 80]
    many = read(lengths(*[("", 100, 5)] * 300), sharing={"prefix_tokens": 60, "prefixes": 7})
    assert sum(hits(many)) == 60 * (300 - 7)
    with pytest.raises(InputError, match="no request has a task"):
        read(text, sharing={"prefix_tokens": 80, "per": "task"})
