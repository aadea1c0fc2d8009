"""Calibrate the deployments that the sweeps support, and write them as bundled profiles.

python validation/sweep_profiles.py SHARED_FOLDER
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from sweeps import Cell, Setup, grouped, read_sweeps

from kvsim import InputError
from kvsim.calibration.calibrate import calibrate_runs
from kvsim.calibration.inputs import Inputs
from kvsim.calibration.server import Measured
from kvsim.models.profile import Profile, read_profile

FOLDER = Path(__file__).parent.parent / "kvsim/models/profiles"
MIN_CELLS = 10
MAX_CLIENTS = 128  # larger runs take most of the time, and many are bound by the client or host
MAX_ERRORS = {"tpot": 0.06, "ttft": 0.15}
_BUNDLED_FROM_REQUESTS = {Setup("vllm", "gpt-oss-120b", "H100", "fp4", 8)}
_CREDIT = "from NVIDIA's aisimulate package (Apache-2.0), measured by InferenceX"
_MEANS_ONLY = (
    "This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a"
    " server tuned for benchmarks; tails and long prompts were not measured."
)


def candidates(cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Each deployment's runs on its latest engine version that has enough of them."""
    known = [cell for cell in cells if cell.inferencex and cell.load[2] <= MAX_CLIENTS]
    for setup, runs in sorted(grouped(known, lambda cell: cell.setup).items()):
        versions = grouped(runs, lambda cell: cell.version).values()
        enough = [each for each in versions if _supports_a_fit(each)]
        if enough and setup not in _BUNDLED_FROM_REQUESTS:
            yield max(enough, key=lambda each: max(cell.date for cell in each))


def calibrate(cells: Sequence[Cell]) -> Profile:
    first = cells[0]
    inputs = Inputs([cell.run for cell in cells], range(len(cells)))
    server = Measured(first.engine, first.hardware.shape, 1)
    profile = calibrate_runs(inputs, server, "cold", advise=False).profile
    version = first.version or "of unstated version"
    source = f"{profile.source} of {first.setup.kind} {version}, {_CREDIT}"
    return replace(profile, source=source, caveats=(_MEANS_ONLY, *profile.caveats))


def path_of(setup: Setup) -> Path:
    experts = f"-ep{setup.ep}" if setup.ep > 1 else ""
    name = f"{setup.kind}-{setup.gpu}-tp{setup.tp}{experts}-{setup.precision}.yaml"
    return FOLDER / setup.model / name


def bundled(cells: Sequence[Cell]) -> dict[Setup, Profile]:
    paths = {setup: path_of(setup) for setup in sorted({cell.setup for cell in cells})}
    profiles = {setup: read_profile(path) for setup, path in paths.items() if path.exists()}
    return {setup: each for setup, each in profiles.items() if _CREDIT in each.source}


def write_all(shared: Path) -> None:
    cells = read_sweeps(shared).cells
    for setup in bundled(cells):
        path_of(setup).unlink()
    for runs in candidates(cells):
        path = path_of(runs[0].setup)
        try:
            profile = calibrate(runs)
        except InputError as error:
            print(path.relative_to(FOLDER), "refused:", error.cause, flush=True)
            continue
        errors = {name: getattr(profile.error, name) for name in MAX_ERRORS}
        accepted = all(errors[name] <= most for name, most in MAX_ERRORS.items())
        if accepted:
            path.parent.mkdir(exist_ok=True)
            path.write_text(profile.to_yaml(), encoding="utf-8")
        print(path.relative_to(FOLDER), errors, "written" if accepted else "too poor", flush=True)


def _supports_a_fit(cells: Sequence[Cell]) -> bool:
    """Two prompt lengths tell prefill from the rest. Without a version, one day stands for one."""
    dates = {cell.date for cell in cells}
    one_version = cells[0].version != "" or (len(dates) == 1 and "" not in dates)
    return one_version and len(cells) >= MIN_CELLS and len({cell.load[0] for cell in cells}) > 1


if __name__ == "__main__":
    try:
        write_all(Path(sys.argv[1])) if len(sys.argv) == 2 else print(__doc__)
    except InputError as error:
        sys.exit(f"error: {error}")
