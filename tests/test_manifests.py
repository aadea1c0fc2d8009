"""`kvsim init` on Kubernetes manifests, and rollout plans as patches for them."""

import json
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app

MODEL = "meta-llama/Llama-3.1-8B"
CANARY = "hunter2"
TRAFFIC = {"workload.generate": {"duration_s": 200, "requests_per_s": 0.5}}
ENV = [{"name": name, "value": CANARY} for name in ("HF_TOKEN", "VLLM_USE_V1", "LEN", "MODEL")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def container(**keys):
    line = {"command": ["vllm", "serve", MODEL], "args": ["--api-key", CANARY]}
    return {"name": "engine", "image": "example/engine", "env": ENV, **line, **keys}


def template(main=None, **keys):
    sidecar = {"name": "proxy", "image": "example/vllm-router", "args": ["--key", CANARY]}
    return {"spec": {"containers": [sidecar, main or container()], **keys}}


def resource(kind="Deployment", name="chat", **spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def gpus(count):
    return {"limits": {"cpu": 4, "nvidia.com/gpu": str(count)}}


def read(*documents, **options):
    Path("m.yaml").write_text(yaml.safe_dump_all(documents))
    started = kvsim.init("m.yaml", overrides=TRAFFIC, force=True, **options)
    assert CANARY not in Path("scenario.yaml").read_text() + repr(started)
    assert kvsim.load_scenario("scenario.yaml") == started.scenario
    return started


def test_a_deployment_and_its_autoscaler_from_two_files():
    main = container(
        args=["--api-key", CANARY, "-tp", 2, "--shutdown-timeout=45", "--max-model-len", "$(LEN)"],
        resources=gpus(2),
        lifecycle={"preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 15"]}}},
        startupProbe={"initialDelaySeconds": 15, "periodSeconds": 30, "failureThreshold": 40},
        readinessProbe={"periodSeconds": 20},
    )
    selector = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
    deployment = resource(
        template=template(main, terminationGracePeriodSeconds=70, nodeSelector=selector),
        minReadySeconds=5,
        strategy={"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": 0}},
    )
    usage = {"metric": {"name": "vllm:kv_cache_usage_perc"}, "target": {"averageValue": "700m"}}
    hpa = resource(
        "HorizontalPodAutoscaler",
        scaleTargetRef={"kind": "Deployment", "name": "chat"},
        minReplicas=2,
        maxReplicas=6,
        metrics=[{"pods": usage}, {"resource": {"name": "cpu"}}],
        behavior={"scaleDown": {"stabilizationWindowSeconds": 600}},
    )
    secret = {"kind": "Secret", "stringData": {"key": CANARY}}
    Path("a.yml").write_text(yaml.safe_dump_all([None, secret, deployment]))
    Path("b.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [hpa]}))
    done = CliRunner().invoke(app, ["init", "a.yml", "b.json"], catch_exceptions=False)
    assert CANARY not in done.output + Path("scenario.yaml").read_text()
    for named in ("1 Secret", "proxy", "metric cpu", "--max-model-len", "VLLM_USE_V1"):
        assert named in done.output
    scenario = kvsim.load_scenario("scenario.yaml")
    engine, fleet, rollout = scenario.engine, scenario.fleet, scenario.changes[0].rollout
    assert (engine.model, engine.gpu, engine.flags.tp) == (MODEL, "H100", 2)
    assert set(engine.unmodelled) == {"VLLM_USE_V1", "--max-model-len"}
    assert (fleet.replicas, fleet.pre_stop_s, fleet.drain_s, fleet.grace_s) == (2, 15, 45, 70)
    assert fleet.startup_s == 140  # loaded at 120, seen at 135, and ready at the next 20
    scaler = fleet.autoscale
    assert (scaler.target.kv_usage, scaler.max_replicas, scaler.down_window_s) == (0.7, 6, 600)
    assert (rollout.max_surge, rollout.max_unavailable, rollout.min_ready_s) == ("50%", 0, 5)


SCRIPT = f"""# it's not: vllm serve other
export VLLM_API_KEY={CANARY}
echo "starting vllm serve"
exec vllm serve {MODEL} \\
  --hf-overrides '{{
     "a": 1}}' \\
  --max-num-seqs 7
echo done
"""


@pytest.mark.parametrize(
    "keys",
    [
        {"command": ["/bin/bash", "-exc"], "args": [SCRIPT]},
        {"command": ["sh", "-c", 'vllm serve "$@"', "--"], "args": [MODEL, "--max-num-seqs=7"]},
        {"image": "vllm/vllm-openai", "command": None, "args": [MODEL, "--max-num-seqs", 7]},
    ],
)
def test_the_ways_to_start_an_engine(keys):
    scenario = read(resource(template=template(container(**keys)))).scenario
    assert (scenario.engine.model, scenario.engine.flags.max_num_seqs) == (MODEL, 7)
    assert (scenario.fleet.drain_s, scenario.fleet.grace_s) == (0, 30)


def group(size, tp):
    line = ["python3", "-m", "sglang.launch_server", "--model-path", MODEL, "--tp", str(tp)]
    pods = template(container(command=line, resources=gpus(2)))
    return resource(
        "LeaderWorkerSet", replicas=3, leaderWorkerTemplate={"size": size, "workerTemplate": pods}
    )


def test_a_group_of_pods_is_one_replica():
    started = read(group(2, 4))
    fleet, rollout = started.scenario.fleet, started.scenario.changes[0].rollout
    assert (fleet.replicas, fleet.drain_s) == (3, 30)
    assert (rollout.max_surge, rollout.max_unavailable) == (0, 1)
    assert "asks for" not in str(started.placeholders)
    assert "asks for 6 GPUs" in str(read(group(3, 4)).placeholders)


def test_a_canary_that_refers_to_a_deployment():
    steps = [{"setWeight": 20}, {"pause": {"duration": "1m30s"}}, {"setWeight": 50}, {"pause": {}}]
    strategy = {"canary": {"steps": steps, "trafficRouting": {"istio": {}}}}
    reference = {"kind": "Deployment", "name": "pods"}
    rollout = resource("Rollout", replicas=4, strategy=strategy, workloadRef=reference)
    started = read(rollout, resource(name="pods", replicas=0, template=template()))
    found = started.scenario.changes[0].rollout
    assert (started.scenario.fleet.replicas, found.strategy) == (4, "traffic-canary")
    assert [(step.weight, step.pause_s) for step in found.steps] == [(20, 90), (50, 0)]
    assert "no duration" in str(started.unused)


def predictor():
    model = {"modelFormat": {"name": "huggingface"}, "storageUri": f"hf://{MODEL}", "env": ENV}
    model |= {"args": ["--model_name=chat"], "resources": gpus(2)}
    return resource("InferenceService", predictor={"minReplicas": 3, "model": model})


def test_both_kinds_of_kserve():
    spec = {"model": {"uri": f"hf://{MODEL}"}, "replicas": 3, "parallelism": {"tensor": 2}}
    for each in (predictor(), resource("LLMInferenceService", **spec)):
        scenario = read(each).scenario
        assert (scenario.engine.model, scenario.engine.flags.tp) == (MODEL, 2)
        assert scenario.fleet.replicas == 3


def dumped(**keys):
    return yaml.safe_dump(resource(template=template(container(**keys))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"kind: Secret\ndata: *{CANARY}", "m.yaml:2: is not valid YAML"),
        (f"kind: Secret\ndata: {CANARY}", "starts vLLM or SGLang"),
        ("kind: Deployment\nspec:\n  {{- if .Values.x }}\n  a: 1", "render it first"),
        (f"password: {CANARY}", "helm template"),
        ("[\n" * 1000, "not valid YAML"),
        (dumped(command=["vllm", "serve", "$(MODEL)"]), "--model names it"),
        (dumped(args=["--api-key", CANARY, "$MORE"]), "--command can stand in"),
        (dumped(resources=gpus(CANARY)), "expected a whole number"),
        (dumped(args=CANARY), "expected a list"),
        (f"{dumped()}---\n{dumped().replace('chat', 'code')}", "Deployment chat, Deployment code"),
    ],
    ids=range(10),
)
def test_an_error_names_the_cause_and_no_secret(text, cause):
    Path("m.yaml").write_text(text)
    with pytest.raises(kvsim.InputError, match=cause) as error:
        kvsim.init("m.yaml")
    assert CANARY not in str(error.value)
    assert not Path("scenario.yaml").exists()


def test_one_of_several_engines_is_chosen_by_name():
    both = [resource(name=f"e{n}", replicas=n, template=template()) for n in (2, 3)]
    assert read(*both, deployment="e3").scenario.fleet.replicas == 3


@pytest.mark.parametrize(
    "manifest",
    [
        resource(replicas=3, template=template(), strategy={"type": "Recreate"}),
        resource("Rollout", replicas=3, template=template(), strategy={"blueGreen": {}}),
        group(1, 2),
        predictor(),
    ],
    ids=lambda each: each["kind"],
)
def test_the_printed_patch_gives_the_plan(manifest):
    read(manifest, e2e_p99_ms=300_000)
    slow = {"engine.step_scale": 6, "fleet.startup_s": 20, "changes.0.at_s": 20}
    sets = [f"--set={key}={value}" for key, value in slow.items()]
    command = ["size", "scenario.yaml", "--plan-rollout", "--manifest", "m.yaml", *sets]
    output = CliRunner().invoke(app, command, catch_exceptions=False).output
    assert CANARY not in output
    patch, replay = (shlex.split(line) for line in output.splitlines()[-2:])
    planned = kvsim.run(
        "scenario.yaml", [each[6:] for each in sets] + replay[replay.index("--set") + 1 :: 2]
    )
    for operation in json.loads(patch[-1]):
        *parents, key = operation["path"].split("/")[1:]
        holder = manifest
        for part in parents:
            holder = holder[int(part) if isinstance(holder, list) else part]
        holder[key] = operation["value"]
    read(manifest, e2e_p99_ms=300_000)
    again = kvsim.run("scenario.yaml", slow | {"slo.window_s": 60})
    one, other = (run.scenario.changes[0].rollout for run in (planned, again))
    assert (one.max_surge, one.max_unavailable) == (other.max_surge, other.max_unavailable)
    for key in ("pre_stop_s", "drain_s", "grace_s"):
        assert getattr(one, key) == getattr(again.scenario.fleet, key)
    assert again.summary.slo_met
    assert again.summary.e2e_ms == planned.summary.e2e_ms
