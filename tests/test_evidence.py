"""Labels and what is not modelled; data-parallel ranks and LoRA adapters."""

import re
from pathlib import Path
from random import Random

import pytest
from test_change_properties import history, random_mix, run
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.scenario.loading import load_scenario
from kvsim.sim.attempt import PENDING
from kvsim.sim.results.evidence import FEATURES

PREFIX = range(10)


def test_the_manual_has_the_table_that_labels_results():
    page = (Path(__file__).parents[1] / "docs/evidence.md").read_text("utf-8")
    table = page.partition("## Not modelled")[0]
    rows = re.findall(r"^\| (.*) \| (.*) \| (.*) \|$", table, re.MULTILINE)[1:]
    assert [(name.lower(), *rest) for name, *rest in rows] == [
        (each.name.lower(), each.label, each.source) for each in FEATURES.values()
    ]


def test_a_result_labels_only_what_it_used(scenario):
    def labels(kind, **sections):
        summary = kvsim.run(scenario([(0, PREFIX, 2)], kind, **sections)).summary
        assert summary.not_modelled == []
        return {each.feature: each.label for each in summary.evidence}

    assert labels("sglang") == {"SGLang's scheduler and cache": "recorded from the engine"}
    split = labels("vllm", disaggregation={"kv_bytes_per_token": 1})
    assert split["prefill/decode disaggregation"] == "modelled from documentation"


@pytest.mark.parametrize(
    "engine",
    [
        "command: vllm serve m --speculative-config x",
        "command: sglang serve m --speculative-algorithm EAGLE",
        "flags: {speculative_config: {method: ngram}}",
    ],
)
def test_speculative_decoding_is_named_beside_its_figures(engine, tmp_path):
    (path := tmp_path / "s.yaml").write_text(
        "workload: {generate: {kind: chat, requests_per_s: 1, requests: 5}}\n"
        f"engine: {{kv_tokens: 99999, cost: {{step_ms: 5}}, {engine}}}"
    )
    (found,) = kvsim.run(path).summary.not_modelled
    assert found.affects == ["tpot_ms", "itl_ms", "e2e_ms", "output_tokens_per_s"]
    page = tmp_path / "page.html"
    terminal = CliRunner().invoke(app, ["run", str(path), "--report", str(page)]).stdout
    for text in (terminal, page.read_text("utf-8")):
        assert "tokens/s; NOT MODELLED: speculative decoding" in text
        assert "Time per output token †" in text
        assert "Time to first token †" not in text
        assert "Recorded from the engine" in text


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_ranks_have_their_own_caches_and_gpus(scenario, kind):
    rows = [(1000 * n, [*PREFIX, 99 + n], 2) for n in range(4)]
    flags = {"data_parallel_size": 3, "tensor_parallel_size": 2}
    result = kvsim.run(scenario(rows, kind, flags=flags, prices={"gpu_hour": {"H100": 2}}))
    assert list(result.requests.cached_tokens) == [0, 0, 0, 160]
    summary = result.summary
    assert summary.miss_tokens["other_replica"] == 320
    assert (summary.peak_gpus, summary.cost.per_hour) == (6, pytest.approx(12))


def test_vllm_avoids_a_busy_rank_and_sglang_does_not(scenario):
    rows = [(0, PREFIX, 500), (1000, [50], 2), (2000, [*PREFIX, 99], 2)]
    for kind, cached_tokens in (("vllm", 0), ("sglang", 160)):
        result = kvsim.run(scenario(rows, kind, flags={"data_parallel_size": 2}))
        assert result.requests.cached_tokens[2] == cached_tokens


def test_ranks_in_launch_lines():
    for line in ("vllm serve m -dp 4", "sglang serve m --dp-size 4", "sglang serve m --dp=4"):
        source = {"workload": {"generate": {"kind": "chat"}}, "engine": {"command": line}}
        assert load_scenario(source).engine.flags.dp == 4


def test_vllm_ranks_that_share_experts_are_refused(scenario):
    source = scenario([(0, PREFIX, 2)], flags={"data_parallel_size": 2})
    with pytest.raises(kvsim.InputError, match="data-parallel attention"):
        kvsim.run(source, {"engine.model": "openai/gpt-oss-120b"})
    with pytest.raises(kvsim.InputError, match="data-parallel attention"):
        kvsim.memory(command="vllm serve openai/gpt-oss-120b -dp 2", gpu="H200")


@pytest.mark.parametrize("seed", range(30))
def test_ranks_under_random_changes(seed, tmp_path):
    source = random_mix(seed, tmp_path)
    source["engine"]["flags"]["data_parallel_size"] = 2 + seed % 3
    router = Random(seed).choice(["least-loaded", "llm-d-approximate", "power-of-two"])
    source["fleet"] |= {"router": router, "router_options": {}}
    fleet, attempts, trace = run(source)
    assert history(fleet, attempts, trace) == history(*run(source, leaps=False))
    assert PENDING not in {each.outcome for each in attempts}
    assert not any(
        rank.caches[0].held_tokens() for p in fleet.pods.all for rank in p.replica.ranks()
    )


@pytest.mark.parametrize("salt", [None, "none"])
def test_no_hit_crosses_adapters(scenario, salt):
    names = [{"adapter": "a"}, {"lora_name": "b"}, {}, {"adapter": "a"}, {}]
    rows = [(100 * n, [*PREFIX, 99 + n], 15, name) for n, name in enumerate(names)]
    result = kvsim.run(scenario(rows), {"workload.salt": salt})
    assert list(result.requests.cached_tokens) == [0, 0, 0, 160, 160]
    assert result.summary.miss_tokens["other_scope"] == 320
    assert "up to 2 at once" in result.summary.not_modelled[0].text


def test_adapters_of_tables_and_generated_traffic(scenario, tmp_path):
    source = scenario([(0, PREFIX, 2)], kv_tokens=99_999)
    (table := tmp_path / "t.csv").write_text(
        "timestamp_ms,input_length,output_length,hash_ids,LoRA\n"
        + "".join(f'{100 * n},32,1,"[1,{n + 2}]",{name}\n' for n, name in enumerate("aba"))
    )
    assert list(kvsim.run(source, {"workload.trace": table}).requests.cached_tokens) == [0, 0, 16]
    load = {"kind": "shared-prefix", "system_prompts": 1, "requests_per_s": 1, "requests": 40}
    summary = kvsim.run(source | {"workload": {"generate": load | {"adapters": 4}}}).summary
    assert summary.miss_tokens["other_scope"] == 3 * 4000
