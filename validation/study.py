"""One measured deployment: which runs are fitted, which are held out, and how it was served."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from kvsim.calibration.calibrate import Calibration, calibrate_runs
from kvsim.calibration.inputs import Inputs
from kvsim.calibration.replay import Bench
from kvsim.calibration.scores import METRICS, Comparison, compare_runs, median_errors
from kvsim.calibration.server import Measured, cache_state, describe_server, replay_settings
from kvsim.models.deployment import NAMES
from kvsim.models.hardware import hardware_of
from kvsim.models.profile import Profile
from kvsim.models.roofline import estimate
from kvsim.reports.accuracy import TITLES
from kvsim.reports.wording import share


class Study(NamedTuple):
    name: str
    inputs: Inputs
    options: dict[str, Any]  # of `engine_from`
    credit: str
    cache: str = "cold"
    replicas: int | None = None
    caveats: tuple[str, ...] = ()

    def server(self) -> Measured:
        options = {"command": None, **self.options}
        return describe_server(self.inputs.runs, self.replicas, **options)

    def calibrate(self) -> Calibration:
        return calibrate_runs(self.inputs, self.server(), self.cache, advise=False)

    def profile(self, calibration: Calibration) -> Profile:
        profile = calibration.profile
        engine = profile.engine
        source = f"{profile.source} of {self.credit}, on {NAMES[engine.kind]} {engine.version}"
        return replace(profile, source=source, caveats=(*profile.caveats, *self.caveats))

    def bench(self) -> Bench:
        engine, shape, replicas = self.server()
        settings = replay_settings(engine, shape, None, [])
        cache = cache_state(self.inputs.runs, self.cache, settings.caching)
        return Bench(self.inputs.runs, settings, cache, replicas)

    def estimated(self) -> list[Comparison]:
        """Its runs as they are predicted with no calibration."""
        engine = self.server().engine
        numbers = sorted([*self.inputs.fitted, *self.inputs.held_out])
        return compare_runs(self.bench(), estimate(engine, hardware_of(engine)), numbers)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def median_table(title: str, groups: Iterable[tuple[str, Sequence[Comparison]]]) -> str:
    rows = []
    for name, runs in groups:
        errors = median_errors(runs, "")
        rows.append([name, len(runs), *(share(getattr(errors, each)) for each in METRICS)])
    return markdown([title, "Runs", *TITLES.values()], rows)


def signed(run: Comparison) -> list[str]:
    return [f"{run.errors[each]:+z.1%}" if each in run.errors else "-" for each in METRICS]
