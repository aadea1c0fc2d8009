"""`kvsim size --forecast`, and growth in context."""

import csv
import shlex
from datetime import date
from itertools import combinations
from pathlib import Path
from random import Random

import pytest
import yaml
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.studies.forecast.sheet import read_forecast
from kvsim.traces.context import scale_context
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks, common_prefix

CLEAN = "month,users,context_tokens\n2027-01,1000,2000\n2027-02,2000,2500\n2027-03,1500,2500\n"
GPUS = ["H200", "B200"]
SCENARIO = {
    "workload": {"generate": {"duration_s": 8, "requests_per_s": 8}},
    "engine": {"model": "meta-llama/Llama-3.1-8B", "gpu": "H200"},
    "slo": {"tpot_p90_ms": 7},
    "prices": {"gpu_hour": {"H200": 3, "B200": 5}},
    "purchase": {
        "gpus_per_node": 1,
        "lead_weeks": 4,
        "held_nodes": {"H200": 1},
        "node_price": {"H200": 48_000, "B200": 96_000},
        "node_kw": {"H200": 1, "B200": 2},
        "pue": 1.5,
        "kwh_price": 0.1,
        "node_month": 50,
    },
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.csv").write_text(CLEAN)
    Path("s.yaml").write_text(yaml.safe_dump(SCENARIO))


def test_each_month_of_the_file_passes_and_one_node_fewer_fails():
    command = "size s.yaml --forecast f.csv --gpu H200,B200 --plan p.csv --report r.html"
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "B200 beats H200 below" in Path("r.html").read_text("utf-8")
    rows = list(csv.DictReader(Path("p.csv").read_text().splitlines()))
    assert len(rows) == 6
    assert len({row["replicas"] for row in rows}) > 2
    for row in rows:
        sets = shlex.split(row["overrides"])[4::2]
        assert kvsim.run("s.yaml", sets).summary.slo_met
        if fewer := int(row["replicas"]) - 1:
            assert not kvsim.run("s.yaml", [*sets, f"fleet.replicas={fewer}"]).summary.slo_met


def test_orders_power_and_costs_by_hand():
    Path("f.csv").write_text(CLEAN.replace("1500,2500", "200,2000"))
    months = kvsim.forecast(SCENARIO, forecast="f.csv").summary.plans[0].months
    assert months[2].nodes < months[1].nodes == months[2].owned_nodes
    assert sum(month.order_nodes for month in months) == months[1].nodes - 1
    assert [month.order_by for month in months] == [date(2026, 12, 4), date(2027, 1, 4), None]
    for month, hours in zip(months, (744, 672, 744), strict=True):
        assert month.nodes == month.replicas + -(-month.replicas // 4) + 1
        assert month.power_kw == 1.5 * month.owned_nodes
        assert month.rented_cost == 3 * hours * month.nodes
        assert month.owned_cost == pytest.approx(month.owned_nodes * (1050 + 0.15 * hours))


def test_the_two_gpus_cost_the_same_at_the_flip():
    Path("f.csv").write_text("month,users scale\n2027-01,0.5\n2027-02,0.1")
    flips = kvsim.forecast(SCENARIO, forecast="f.csv", gpu=GPUS).summary.flips
    at = {flip.basis: flip.flips_at for flip in flips if flip.gpu == "B200"}
    prices = {
        "prices.gpu_hour": {"H200": 3, "B200": at["rented"]},
        "purchase.node_price": {"H200": 48_000, "B200": at["owned"]},
    }
    one, other = kvsim.forecast(SCENARIO, prices, forecast="f.csv", gpu=GPUS).summary.plans
    assert one.owned_cost == pytest.approx(other.owned_cost)
    assert one.rented_cost == pytest.approx(other.rented_cost)


def test_a_count_that_falls_as_traffic_grows_is_named():
    summary = kvsim.forecast(SCENARIO, forecast="f.csv").summary
    _, busier, calmer = summary.plans[0].months
    assert busier.serving_nodes < calmer.serving_nodes  # a few seconds of traffic are mostly luck
    assert "2027-03 needs more nodes than 2027-02" in str(summary.notes)


@pytest.mark.parametrize(("per_node", "tp"), [(3, 1), (1, 2)])
def test_replicas_fill_whole_nodes(per_node, tp):
    blue_green = [{"at_s": 1000, "rollout": {"strategy": "blue-green"}}]
    sets = {"purchase.gpus_per_node": per_node, "changes": blue_green}
    for month in kvsim.forecast(SCENARIO, sets, forecast="f.csv", tp=[tp]).summary.plans[0].months:
        assert month.replicas * tp == month.serving_nodes * per_node
        assert month.surge_nodes == month.serving_nodes


def test_the_plan_ends_where_prompts_outgrow_the_engine():
    Path("f.csv").write_text("month,context_scale\n2027-01,1\n2027-02,100\n")
    sets = {"workload.generate.duration_s": 2, "engine.flags.max_model_len": 32768}
    summary = kvsim.forecast(SCENARIO, sets, forecast="f.csv").summary
    assert (summary.reason.kind, len(summary.plans[0].months)) == ("never_fit", 1)


@pytest.mark.parametrize(
    "text",
    [
        "Plan\n\nMonth;Users;Context\n01.01.2027;1.000;2.000\n01.02.2027;2.000;2.500\n"
        "01.03.2027;1.500;2.500\nTotal;4.500;\n",
        'Date,DAU,Prompt\nMar-27,"1,500",2.5k\nJan-27,"1,000",2k\nFeb-27,"2,000",2.5k\n',
        "month,user growth,context scale\n1/31/2027,,1\n2/28/2027,100%,1.25\n3/31/2027,-25%,125%\n",
        "month\tusers\tcontext\ntoday\t4\t8\n01/2027\t4\t8\n02/2027\t8\t10\n03/2027\t6\t10\n",
    ],
)
def test_a_spreadsheet_as_people_save_it(text):
    Path("f.csv").write_text(text)
    expected = [(date(2027, n, 1), *x) for n, x in enumerate([(1, 1), (2, 1.25), (1.5, 1.25)], 1)]
    assert read_forecast(Path("f.csv")).steps == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("month,users\n2027-01,5\n2027-03,6", "f.csv:3: 2027-02 is missing"),
        ("month,users\n2027-01,5\n2027-01,6", "twice"),
        ("month,users\nJanuary,5", "with its year"),
        ("month,users\n01/02/2027,5", "which is the day"),
        ("month,users\n2027-01,1.1\n2027-02,1.2", "may be a multiple"),
        ("month,user growth\n2027-01,0.1", "no % sign"),
        ("month,users\n2027-01,5\n2027-02,", "is empty"),
        ("month,users,requests\n2027-01,5,9", "keep one"),
        ("month,hit rate\n2027-01,5", "no header"),
    ],
)
def test_an_unclear_forecast_is_refused(text, cause):
    Path("f.csv").write_text(text)
    with pytest.raises(kvsim.InputError, match=cause):
        kvsim.forecast(SCENARIO, forecast="f.csv")


@pytest.mark.parametrize("options", ["--plan p.csv", "--forecast f.csv --cold", "--manifest f.csv"])
def test_no_option_is_ignored(options):
    assert CliRunner().invoke(app, ["size", "s.yaml", *options.split()]).exit_code == 2


def trace_of(rows):
    forks = Forks()
    for _, _, parent, at in rows:
        forks.append(parent, at)
    return Trace([Request(n, n, *row[:2]) for n, row in enumerate(rows)], forks)


def shared(trace, one, other):
    limit = min(
        trace.requests[n].input_tokens + trace.requests[n].output_tokens for n in (one, other)
    )
    return common_prefix(trace.chains[one], trace.chains[other], limit)


def test_prompts_grow_and_a_returning_answer_does_not():
    # A first turn, another user of its system prompt, and the turn's follow-up.
    grown = scale_context(trace_of([(100, 50, -1, 0), (80, 9, 0, 60), (170, 5, 0, 150)]), 2)
    lengths = [(each.input_tokens, each.output_tokens) for each in grown.requests]
    assert lengths == [(200, 50), (160, 9), (340, 5)]
    assert [shared(grown, 0, 1), shared(grown, 0, 2), shared(grown, 1, 2)] == [120, 250, 120]


@pytest.mark.parametrize("scale", [0.3, 1, 1.7])
def test_the_same_requests_share_a_prefix(scale):
    random, rows = Random(0), [(40, 10, -1, 0)]
    for count in range(1, 80):
        parent, tokens = random.randrange(count), random.randint(1, 90)
        at = random.randint(0, min(sum(rows[parent][:2]), tokens + 10))
        rows.append((tokens, 10, parent if at else -1, at))
    trace = trace_of(rows)
    grown = scale_context(trace, scale)
    for pair in combinations(range(len(rows)), 2):
        old, new = shared(trace, *pair), shared(grown, *pair)
        assert bool(old) == bool(new)
        assert scale != 1 or old == new
