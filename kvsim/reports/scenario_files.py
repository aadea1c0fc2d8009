"""A first scenario, as commented YAML with its schema beside it."""

import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple

import yaml

from kvsim.reports.files import check_destinations, replacing
from kvsim.reports.text import printable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, plain
from kvsim.scenario.paths import NAME_KEYS, with_paths
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress
from kvsim.studies.drafts.draft import Draft, draft
from kvsim.studies.drafts.sources import read_files
from kvsim.studies.schema import TITLE, schema

SCHEMA_NAME = "kvsim.schema.json"

File = str | os.PathLike[str]

_SUGGESTIONS = {
    "slo": "{ttft_p99_ms: 2000, tpot_p99_ms: 50}",
    "prices": "{gpu_hour: {H100: 2.50}}",
    "changes": "[{at_s: 300, rollout: {max_surge: 1, max_unavailable: 0, drain_s: 30}}]",
}


class Started(NamedTuple):
    path: Path
    scenario: Scenario
    placeholders: list[str]
    commands: list[str]  # to try next
    unused: list[str]  # of manifests


def init(
    files: File | Iterable[File] = (),
    output: File = "scenario.yaml",
    overrides: Overrides = (),
    *,
    command: str | None = None,
    deployment: str | None = None,
    engine: str | None = None,
    model: File | None = None,
    gpu: str | None = None,
    tp: int | None = None,
    replicas: int | None = None,
    rate_per_s: float | None = None,
    ttft_p99_ms: float | None = None,
    tpot_p99_ms: float | None = None,
    e2e_p99_ms: float | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Started:
    """Write a commented scenario for some traces and a launch line or manifests, in `files`.

    An existing `output` is replaced only with `force`. Bad input raises InputError.
    """
    paths = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    path = Path(output)
    beside = path.with_name(SCHEMA_NAME) if path.name else path
    check_destinations(paths, scenario=path, schema=beside)
    if os.path.lexists(path) and not force:
        raise InputError("exists; --force replaces it", path)
    if os.path.lexists(beside) and not (force or _is_our_schema(beside)):
        raise InputError("exists, and is not kvsim's schema; --force replaces it", beside)
    if {each.resolve() for each in paths} & {*path.resolve().parents}:
        raise InputError("is in the trace's folder, and would be read as part of it", path)

    options = {"kind": engine, "model": model and os.fspath(model), "gpu": gpu, "tp": tp}
    settings = {
        "fleet.replicas": replicas,
        "workload.rate_per_s": rate_per_s,
        "slo.ttft_p99_ms": ttft_p99_ms,
        "slo.tpot_p99_ms": tpot_p99_ms,
        "slo.e2e_p99_ms": e2e_p99_ms,
    }
    drafted = draft(read_files(paths, command, deployment), options, settings, overrides, progress)
    scenario = drafted.scenario
    inputs = (*scenario.workload.paths, scenario.engine.profile)
    with replacing(path, "scenario", inputs) as partial:
        partial.write_text(_text(drafted, path), "utf-8")
    with replacing(beside, "schema", inputs) as partial:
        partial.write_text(json.dumps(schema()) + "\n", "utf-8")
    placeholders = [f"{name}: {x}" for name, each in drafted.placeholders.items() for x in each]
    unused = printable(drafted.manifest.unused) if drafted.manifest else []
    return Started(path, scenario, placeholders, _commands(drafted, str(path), Path()), unused)


def _is_our_schema(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return f'"title": "{TITLE}"'.encode() in file.read(200)
    except OSError:
        return False


def _commands(drafted: Draft, name: str, folder: Path) -> list[str]:
    name = shlex.quote(f"./{name}" if name.startswith("-") else name)
    slo = " --set slo.ttft_p99_ms=2000" if drafted.placeholders["slo"] else ""
    patching = []
    if (manifest := drafted.manifest) and manifest.patchable:
        files = [f"--manifest={os.path.relpath(each, folder)}" for each in manifest.paths]
        options = shlex.join([*files, f"--deployment={manifest.title.split()[-1]}"])
        patching.append(f"kvsim size {name}{slo} --plan-rollout {options}")
    return [
        f"kvsim size {name}{slo}",
        *patching,
        f"kvsim run {name} --report report.html",
        f"kvsim sweep {name} --vary fleet.replicas=2,4,8"
        " --vary fleet.router=round-robin,cache-aware",
    ]


def _text(drafted: Draft, path: Path) -> str:
    def relative(key: str, value: str) -> str:
        if key in NAME_KEYS and not os.path.exists(value):
            return value
        target = Path(value).parent.resolve() / Path(value).name
        found = Path(os.path.relpath(target, path.parent.resolve())).as_posix()
        return f"./{found}" if found.startswith("~") else found

    data = plain(with_paths(drafted.scenario, relative))
    fleet = drafted.scenario.fleet
    data["fleet"] = {"replicas": fleet.replicas, "router": fleet.router} | data.get("fleet", {})
    if not data["engine"].get("flags"):
        data["engine"].pop("flags", None)
    lines = [f"# yaml-language-server: $schema=./{SCHEMA_NAME}", "# To try, in this folder:"]
    lines += [f"#   {_one_line(command)}" for command in _commands(drafted, path.name, path.parent)]
    for each in drafted.manifest.unused if drafted.manifest else ():
        lines += wrap(_one_line(each), 100, initial_indent="# NOT USED: ", subsequent_indent="#   ")
    for name in Scenario.__struct_fields__:
        remarks = [f"PLACEHOLDER: {each}" for each in drafted.placeholders.get(name, ())]
        remarks += drafted.remarks.get(name, ())
        if data.get(name) or name in _SUGGESTIONS:
            lines.append("")
        for remark in remarks:
            lines += wrap(_one_line(remark), 100, initial_indent="# ", subsequent_indent="#   ")
        if data.get(name):
            lines.append(_dumped({name: data[name]}))
        elif name in _SUGGESTIONS:
            lines.append(f"# {name}: {_SUGGESTIONS[name]}")
    return "\n".join(lines) + "\n"


def _dumped(section: dict[str, Any]) -> str:
    return yaml.safe_dump(section, sort_keys=False, allow_unicode=True, width=10_000).rstrip()


def _one_line(text: str) -> str:
    """Names from a trace must not end the comment that quotes them."""
    return printable(" ".join(text.splitlines()))
