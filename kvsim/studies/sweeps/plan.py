"""A scenario and a grid become checked points, before any of them is computed."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from os import PathLike
from typing import Any, NamedTuple

import msgspec

from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.grid import Vary, axes, grid, with_point
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress
from kvsim.studies.sweeps.inputs import Digests, code_digest, packed_router, with_files
from kvsim.studies.sweeps.measure import Measure

_TYPOS = ("unknown key", "unknown option", "this router has no options")


class Job(NamedTuple):
    """All that a worker needs. Equal fingerprints mean equal results."""

    fingerprint: str
    measure: Measure
    scenario: Scenario
    files: dict[str, str]  # path -> digest
    router: bytes
    code: str
    traffic: str  # equal for jobs that can share a trace


class Plan:
    """`jobs[i]` is the job of `points[i]`, or why it has none. `sources` are the paths it reads."""

    def __init__(
        self, source: Source, vary: Vary, overrides: Overrides, measure: Measure, progress: Progress
    ) -> None:
        self.axes = axes(vary)
        if not self.axes:
            raise InputError("give a key to vary, such as --vary fleet.replicas=2..8")
        self.points = grid(self.axes)
        self.sources = {str(source)} if isinstance(source, str | PathLike) else set()
        self.jobs: list[Job | InputError] = []
        self._measure = measure
        self._digests = Digests()
        self._router = cache(packed_router)
        self._accepted: set[str] = set()  # the keys that valid points have
        shared = overrides if isinstance(overrides, str | Mapping) else list(overrides)
        for point in self.points:
            progress("Checking", len(self.jobs), len(self.points))
            self.jobs.append(self._job(source, with_point(shared, point)))
        errors = [job for job in self.jobs if isinstance(job, InputError)]
        for error in errors:
            # One engine or router may lack a key that another has. A key that none has is a typo.
            if error.cause.startswith(_TYPOS) and error.key not in self._accepted:
                raise error
        if len(errors) == len(self.jobs):
            raise errors[0]

    def _job(self, source: Source, overrides: dict[str, Any]) -> Job | InputError:
        document = Document()
        try:
            document = load_document(source, overrides)
            scenario = document.convert(Scenario)
            self._measure.check(scenario)
            scenario, named, paths = with_files(scenario)
            files = {path: self._digests.of(path) for path in paths}
            router, router_digest = self._router(scenario.fleet.router)
        except InputError as raised:
            error = document.locate(raised)
            key = error.where.removeprefix("--set ")
            where = f"--vary {key}" if key in self.axes else error.where
            return InputError(error.cause, where, error.key)
        self.sources.update(named, paths)
        self._accept(document.data, "")
        code = code_digest()
        fingerprint = _digest(self._measure.name, scenario, files, router_digest, code)
        traffic = _digest(scenario.workload, scenario.seed, _of_workload(scenario, files))
        return Job(fingerprint, self._measure, scenario, files, router, code, traffic)

    def _accept(self, data: object, prefix: str) -> None:
        if isinstance(data, dict | list):
            for key, value in data.items() if isinstance(data, dict) else enumerate(data):
                self._accepted.add(f"{prefix}{key}")
                self._accept(value, f"{prefix}{key}.")


def _of_workload(scenario: Scenario, files: dict[str, str]) -> list[str]:
    roots = (*scenario.workload.paths, *filter(None, [scenario.workload.tokenizer]))
    return [digest for path, digest in files.items() if path.startswith(roots)]


def _digest(*parts: object) -> str:
    return sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]
