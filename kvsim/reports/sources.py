"""Where each input of an answer came from."""

from collections.abc import Iterator
from hashlib import file_digest, sha256
from os.path import exists
from pathlib import Path

import msgspec
import yaml

from kvsim.answer import call_of
from kvsim.reports.views import Answer, evidence_of, result_of
from kvsim.reports.wording import Section, Table, evidence_text, trust
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.traces.trace import Trace

Row = tuple[str, str, str]  # the input, its label and its value

_LEGEND = (
    "measured: recorded on a real system. calibrated: fitted on measurements. derived: computed"
    " from other facts. given: stated by you, and not checked. default: kvsim's or the engine's own"
    " value. assumed: a stand-in for what was not recorded."
)
_NOT_MODELLED = (
    "Not modelled: speculative decoding (which would change TPOT, ITL, E2E and throughput),"
    " pipeline parallelism, data-parallel attention, and the network between clients and replicas."
)
_SHARING = {
    "recorded": ("measured", "as the trace records it"),
    "estimated": ("derived", "from text, without the model's tokenizer"),
    "assumed": ("assumed", "the trace has lengths only"),
}
_STEP_LABELS = {"given": "given", "measured": "calibrated"}
_MOST_FILES = 30


def sources(answer: Answer) -> Section:
    runs = evidence_of(answer)
    if result := result_of(answer):
        rows = _of_run(result)
    elif runs:
        rows = _merged({label: _of_run(run) for label, run in runs.items()})
        rows = [row for row in rows if not row[0].startswith("Replicas")]  # it may be the answer
    elif trace := getattr(answer, "trace", None):
        rows = _of_traffic(trace, trace.paths)
    else:
        rows = _of_call(answer)
    tables = [Table(("Input", "Source", "Value"), rows, _LEGEND)] if rows else []
    labels = dict.fromkeys(evidence_text(run.summary) for run in runs.values() if not result)
    return Section("Source of each input", [*labels, _NOT_MODELLED], tables)


def fingerprint(trace: Trace) -> str:
    """Of times, lengths and shared prefixes, whatever file held them."""
    rows = [f"{r.arrival_ps},{r.input_tokens},{r.output_tokens},{r.salt}" for r in trace.requests]
    return sha256(msgspec.json.encode([rows, trace.forks.parent, trace.forks.at])).hexdigest()[:16]


def _merged(runs: dict[str, list[Row]]) -> list[Row]:
    """An input that differs between the runs has a row for each."""
    inputs: dict[str, dict[str, Row]] = {}
    for label, rows in runs.items():
        for row in rows:
            inputs.setdefault(row[0], {})[label] = row
    merged = []
    for name, each in inputs.items():
        if len(each) == len(runs) and len(set(each.values())) == 1:
            merged.append(next(iter(each.values())))
        else:
            merged += [(f"{name} ({label})", *row[1:]) for label, row in each.items()]
    return merged


def _of_run(run: Result) -> list[Row]:
    scenario, setup, times = run.scenario, run.summary.setup, run.summary.step_times
    workload, engine, fleet = scenario.workload, scenario.engine, scenario.fleet
    rows = _of_traffic(run.trace, workload.paths)
    if workload.generate:
        rows.append(("Generator", "assumed", _flow(workload.generate)))
    if (workload.rate_scale, workload.clock_scale) != (1, 1):
        scales = f"users x {workload.rate_scale:g}, clock x {workload.clock_scale:g}"
        rows.append(("Growth", "assumed", scales))
    if run.trace.forks is run.trace.answer_forks:
        label = "assumed" if workload.reuse_outputs is None else "given"
        rows.append(("Answers", label, "return in the next prompt"))
    named = engine.cost or engine.profile or (engine.model and engine.gpu)
    kv_label = "given"
    if any(note.startswith("KV capacity is derived") for note in run.summary.notes):
        kv_label = "derived"
    elif not engine.kv_tokens and not getattr(engine.flags, "num_gpu_blocks_override", None):
        kv_label = "calibrated"  # the profile's
    rows += [
        ("Engine", "given" if named else "assumed", setup.description),
        ("Engine version", "given" if engine.version else "default", setup.description.split()[1]),
        ("Engine flags", *_stated(engine.flags, "", "; the rest are the engine's defaults")),
        ("KV capacity", kv_label, f"{setup.kv_tokens:,} tokens a replica"),
        ("Step times", _STEP_LABELS.get(times.basis, "derived"), trust(times)),
    ]
    if engine.profile:
        rows.append(("Profile", "calibrated", _file(Path(engine.profile))))
    plain = Scenario(workload, engine)
    for name, key in (("Replicas", "replicas"), ("Router", "router"), ("Start-up, s", "startup_s")):
        value = getattr(fleet, key)
        if key != "startup_s" or scenario.changes or fleet.autoscale:
            label = "default" if value == getattr(plain.fleet, key) else "given"
            rows.append((name, label, str(value)))
    rest = msgspec.to_builtins(fleet)
    rest = {key: rest[key] for key in rest if key not in ("replicas", "router", "startup_s")}
    rows += [("Fleet settings", "given", _flow(rest))] if rest else []
    return [
        *rows,
        ("Clients", *_stated(scenario.clients, "open loop, no timeout, no retry")),
        ("Cache retention", *_stated(scenario.cache, "until evicted")),
        *[("Disaggregation", *_stated(scenario.disaggregation, "defaults"))]
        * bool(scenario.disaggregation),
        ("Changes", *_stated(scenario.changes, "none")),
        ("Prices", *_stated(scenario.prices, "none")),
        ("SLO", *_stated(scenario.slo, "none")),
        ("Warm-up, s", "given" if scenario.warmup_s else "default", f"{scenario.warmup_s:g}"),
        ("Seed", "given" if scenario.seed else "default", str(scenario.seed)),
    ]


def _of_traffic(trace: Trace, paths: tuple[str, ...]) -> list[Row]:
    made = "generated" in (trace.format, trace.source_format)
    label = "assumed" if made else "measured"
    extent = f"{len(trace.requests):,} requests ({trace.format}), fingerprint {fingerprint(trace)}"
    drawn = "metrics" in (trace.format, trace.source_format)
    rows = [("Traffic", "derived" if drawn else label, extent)]
    if paths:
        rows.append(("Trace files", label, _files([Path(path) for path in paths])))
    return rows if made else [*rows, ("Shared prefixes", *_SHARING[trace.sharing])]


def _of_call(answer: Answer) -> list[Row]:
    """For answers that keep no run: the files and options that they were given."""
    if (call := call_of(answer)) is None:
        return []
    rows: list[Row] = []
    for name, value in [*(("", each) for each in call.arguments), *call.options.items()]:
        listed = value if isinstance(value, list) else [value]
        paths = [Path(each) for each in listed if isinstance(each, str)]
        if name in ("", "files", "measured", "holdout", "warmup", "profile", "scenario"):
            rows += _file_rows(paths)
        elif name in ("engine", "model", "gpu", "tp", "version", "kv_tokens", "cache") and value:
            rows.append((name.replace("_", " "), "given", str(value)))
    if profile := getattr(answer, "profile", None):
        rows.append(("Step times", "calibrated", profile.source))
    if terms := getattr(answer, "open_terms", None):
        rows.append(("Terms from priors", "assumed", ", ".join(terms)))
    return rows


def _file_rows(paths: list[Path]) -> Iterator[Row]:
    found = [path for path in paths if exists(path)]  # the rest are overrides
    settings = [path for path in found if path.suffix.lower() in (".yaml", ".yml")]
    if settings:
        yield "Profile or scenario", "given", _files(settings)
    if results := [path for path in found if path not in settings]:
        yield "Results", "measured", _files(results)


def _files(paths: list[Path]) -> str:
    more = [f"and {len(paths) - _MOST_FILES:,} more"] * (len(paths) > _MOST_FILES)
    return "\n".join([*map(_file, paths[:_MOST_FILES]), *more])


def _file(path: Path) -> str:
    if not path.is_file():
        return path.name
    with path.open("rb") as file:
        return f"{path.name} (SHA-256 {file_digest(file, 'sha256').hexdigest()[:12]})"


def _stated(section: object, default: str, suffix: str = "") -> tuple[str, str]:
    if not msgspec.to_builtins(section):
        return "default", default or "the engine's defaults"
    return "given", _flow(section) + suffix


def _flow(section: object) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(section))
    options = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    return str(yaml.safe_dump(plain, width=2**30, **options)).strip()[1:-1]  # type: ignore[call-overload]
