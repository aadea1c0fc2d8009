"""Findings and options become a scenario that runs, with remarks on each of its sections."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from kvsim.models.catalog import choose
from kvsim.models.deployment import Deployment, resolve
from kvsim.models.settings import VllmSettings
from kvsim.scenario.errors import InputError
from kvsim.scenario.grid import with_point
from kvsim.scenario.loading import Overrides, engine_from, load_document, plain
from kvsim.scenario.types import Scenario, Sglang, Vllm
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.simulation import Progress
from kvsim.studies.curve import span_s_of
from kvsim.studies.drafts.deployed import manifest_sections, with_manifest
from kvsim.studies.drafts.recorded import fit_advice, metrics_of, with_metrics
from kvsim.studies.drafts.sources import Findings
from kvsim.studies.manifests.reading import Manifest
from kvsim.studies.traffic import read_traffic
from kvsim.traces.trace import Trace

_GPU_COUNTS = (1, 2, 4, 8)
_ROOMY_TOKENS = 100_000
_ROOMY_REQUESTS = 4  # of the longest


class Draft(NamedTuple):
    """`remarks` are sentences by section. `placeholders` are those that the user must act on."""

    scenario: Scenario
    remarks: dict[str, list[str]]
    placeholders: dict[str, list[str]]
    manifest: Manifest | None


def draft(
    findings: Findings,
    engine_options: Mapping[str, Any],
    settings: Mapping[str, Any],
    overrides: Overrides,
    progress: Progress | None,
) -> Draft:
    """`settings` are dotted keys, where None means not given."""
    traces = findings.traces
    given = {key: value for key, value in settings.items() if value is not None}
    shared = with_point(overrides, {})
    if twice := given.keys() & shared.keys():
        raise InputError("is also given by an option", f"--set {twice.pop()}")
    made_up = not traces and not any(key.startswith("workload") for key in shared)
    workload: dict[str, Any] = {"trace": traces[0] if len(traces) == 1 else traces or None}
    if made_up:
        rate = given.pop("workload.rate_per_s", 1)
        workload = {"generate": {"duration_s": 600, "requests_per_s": rate}}
    metrics = metrics_of(findings, shared)
    if metrics and not (findings.command or findings.manifest or engine_options["kind"]):
        engine_options = {**engine_options, "kind": metrics.engine}
    if manifest := findings.manifest:
        sections = manifest_sections(manifest, engine_options)
    else:
        sections = {"engine": plain(engine_from(command=findings.command, **engine_options))}
    document = load_document({"workload": workload, **sections}, given | shared)
    scenario = document.convert(Scenario)
    try:
        _, trace = read_traffic(scenario, progress=progress)
    except InputError as error:
        cause = error.cause.replace("set workload.rate_per_s", "give --rate-per-s")
        raise InputError(cause, error.where, error.key) from None

    result = Draft(scenario, {}, {x: [] for x in ("workload", "engine", "fleet", "slo")}, manifest)
    lengths = [request.input_tokens + request.output_tokens for request in trace.requests]
    engine, deployment = _deployed(scenario.engine, max(lengths), result.placeholders["engine"])
    scenario = replace(scenario, engine=engine)
    if manifest:
        stated = any(key.startswith("changes") for key in shared)
        notes = result.remarks, result.placeholders
        scenario = with_manifest(scenario, manifest, trace, deployment, *notes, timed=stated)
    if metrics:
        scenario = with_metrics(scenario, metrics, given | shared, result.remarks)
        result.placeholders["workload"] += fit_advice(metrics)
    Fleet(scenario, deployment, leaps=True)
    result.remarks["workload"] = [_extent(trace), *trace.notes]
    result.remarks["engine"] = _engine_remarks(findings, deployment)
    most = _context_tokens(deployment)
    if long := sum(length > most for length in lengths):
        result.placeholders["engine"].append(
            f"{long:,} requests pass its context of {most:,} tokens, and will be cut or rejected."
            " Rejections count against the SLO."
        )
    if made_up:
        result.placeholders["workload"].append("This traffic is made up. Put a `trace` for it.")
    elif trace.sharing == "assumed" and scenario.workload.sharing is None:
        result.placeholders["workload"].append(
            "Lengths do not show what prompts share. State it, as in"
            " `sharing: {prefix_tokens: 1500}`."
        )
    if "replicas" not in document.data.get("fleet", {}) and not metrics:
        result.placeholders["fleet"].append("One replica; `kvsim size` finds how many are needed.")
    if not plain(scenario.slo):
        result.placeholders["slo"].append("There is no SLO, and `kvsim size` needs one.")
    return result._replace(scenario=scenario)


def _deployed(
    engine: Vllm | Sglang, longest_tokens: int, placeholders: list[str]
) -> tuple[Vllm | Sglang, Deployment]:
    """An unknown model or GPU stays unstated, so that every result says that it was assumed."""
    if engine.cost or engine.profile:
        return engine, resolve(engine)
    if engine.model and engine.flags.tensor_parallel_size is None and engine.flags.tp == 1:
        engine = _roomy(engine, longest_tokens)
        placeholders.append(
            f"tensor_parallel_size is the least, up to {_GPU_COUNTS[-1]}, whose KV holds"
            f" {_ROOMY_TOKENS:,} tokens and {_ROOMY_REQUESTS} of the longest requests."
        )
    try:
        assumed, deployment = choose(engine).engine, resolve(engine)
    except InputError as error:
        if error.key != "engine.model":
            raise
        raise InputError(f"{error.cause} (--model names it)", error.where, error.key) from None
    for key in ("model", "gpu"):
        if getattr(engine, key) is None:
            placeholders.append(f"Add your own `{key}`; until then it is {getattr(assumed, key)}.")
    return engine, deployment


def _roomy(engine: Vllm | Sglang, longest_tokens: int) -> Vllm | Sglang:
    chosen = engine
    for count in _GPU_COUNTS:
        tried = replace(engine, flags=replace(engine.flags, tensor_parallel_size=count))
        try:
            deployment = resolve(tried)
        except InputError:
            continue  # if none fits, the engine as it was given says why
        chosen = tried
        longest = min(longest_tokens, _context_tokens(deployment))
        if deployment.settings.kv_tokens >= max(_ROOMY_TOKENS, _ROOMY_REQUESTS * longest):
            break
    return chosen


def _context_tokens(deployment: Deployment) -> int:
    settings = deployment.settings
    return settings.max_model_len if isinstance(settings, VllmSettings) else settings.context_length


def _extent(trace: Trace) -> str:
    requests = trace.requests
    inputs = sum(request.input_tokens for request in requests) / len(requests)
    outputs = sum(request.output_tokens for request in requests) / len(requests)
    return (
        f"{len(requests):,} requests in {span_s_of(trace):,.0f} s (format: {trace.format}), with"
        f" {inputs:,.0f} input and {outputs:,.0f} output tokens on average."
    )


def _engine_remarks(findings: Findings, deployment: Deployment) -> list[str]:
    settings = deployment.settings
    remarks = [f"{deployment.description}, with {settings.kv_tokens:,} tokens of KV."]
    if findings.command:
        remarks.append("From a launch line, which is not copied since it may hold secrets.")
    if deployment.timing.basis in ("estimated", "transferred"):
        remarks.append("Step times are ESTIMATED; `kvsim calibrate` makes a `profile` of yours.")
    return remarks + deployment.notes
