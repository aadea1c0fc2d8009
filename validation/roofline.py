"""The roofline's errors on the sweeps, each from the engine's replay of runs that were left out.

python validation/roofline.py SHARED_FOLDER [--write]

`--write` refits the shipped constants and errors. The profiles of sweep_profiles.py take those
constants as priors, and the error of a transfer is measured with those profiles. So to redo all,
run this, that and this again, and reinstall kvsim after each unless it is editable.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from roofline_fit import Fitter
from sweep_profiles import MAX_CLIENTS, MAX_ERRORS, MIN_CELLS, bundled, candidates
from sweeps import Cell, Setup, grouped, read_sweeps

from kvsim import InputError
from kvsim.calibration.scores import Comparison, median_errors
from kvsim.models.hardware import hardware_of
from kvsim.models.roofline import FITTED, Fitted, error_key, estimate, transfer

_SHIPPED = Path(__file__).parent.parent / "kvsim/models/roofline.json"
_METRICS = {"tpot": "TPOT", "e2e": "E2E", "ttft": "TTFT"}
_CHANGES = {"gpu": "Another GPU", "tp": "Another TP size", "precision": "Another weight type"}


class Scored(NamedTuple):
    cell: Cell
    comparison: Comparison


class Study:
    def __init__(self, shared: Path) -> None:
        self.cells, self.left_out = read_sweeps(shared)
        self.fitter = Fitter(self.cells)
        self.profiles = bundled(self.cells)
        self.without = cache(lambda setup: self.fitter.fit(lambda other: other != setup))
        self.by_deployment = [_estimated(cell, self.without(cell.setup)) for cell in self.cells]

    @cached_property
    def by_model(self) -> list[Scored]:
        return self.leaving_out(lambda setup: setup.model)

    def leaving_out(self, key: Callable[[Setup], Hashable]) -> list[Scored]:
        without = cache(lambda group: self.fitter.fit(lambda setup: key(setup) != group))
        return [_estimated(cell, without(key(cell.setup))) for cell in self.cells]

    def transfers(self, change: str) -> list[Scored]:
        """From each bundled profile to every run that differs from it in that one field."""
        found = []
        for origin, profile in self.profiles.items():
            hardware = hardware_of(profile.engine)
            for cell in self.cells:
                pairs = zip(Setup._fields, origin, cell.setup, strict=True)
                if [name for name, ours, theirs in pairs if ours != theirs] == [change]:
                    fitted = self.without(cell.setup)
                    timing = transfer(profile, hardware, cell.engine, cell.hardware, fitted)
                    found.append(Scored(cell, cell.replay(timing)))
        return found

    def shipped(self) -> Fitted:
        kinds = {
            "estimated": (self.by_deployment, "each deployment left out"),
            "transferred": (self.transfers("gpu"), "profiles scaled to another GPU"),
        }
        errors = {}
        for basis, (scored, method) in kinds.items():
            for moe, kind in enumerate(("dense", "MoE")):
                part = _of_kind(scored, moe)
                if medians := median_errors((s.comparison for s in part), f"{method}, {kind}"):
                    errors[error_key(basis, part[0].cell.hardware.shape)] = medians
        return Fitted(self.fitter.fit().constants, errors)


def table(shared: Path) -> str:
    """`shared` is the folder that holds `measurements`."""
    study = Study(shared)
    sections = (_estimates, _buyers_question, _transfers, _profiles, _left_out)
    return "\n\n".join(part for section in sections for part in section(study))


def _estimates(study: Study) -> list[str]:
    schemes = {
        "Deployment": study.by_deployment,
        "Model": study.by_model,
        "GPU": study.leaving_out(lambda setup: setup.gpu),
    }
    rows = [
        (name, kind, *_spreads(_of_kind(scored, moe)))
        for name, scored in schemes.items()
        for moe, kind in enumerate(("dense", "MoE"))
    ]
    for inferencex, who in ((True, "InferenceX's runs"), (False, "NVIDIA's runs")):
        part = [each for each in study.by_deployment if each.cell.inferencex == inferencex]
        rows.append(("Deployment", who, *_spreads(part)))
    models = [
        (model, *_spreads(part), f"{np.median(_errors(part, 'tpot')):+.0%}")
        for model in sorted({cell.setup.model for cell in study.cells})
        if (part := [each for each in study.by_model if each.cell.setup.model == model])
    ]
    fitted = study.fitter.fit()
    in_sample = [_estimated(cell, fitted) for cell in study.cells]
    closed_form = study.fitter.closed_form_errors(fitted.constants)[0]
    gap = (1 + closed_form) / (1 + _errors(in_sample, "tpot")) - 1
    stale = " **The shipped constants differ from this fit.**" * (not _same(fitted, FITTED))
    return [
        "### Estimates for a model and GPU that nobody measured",
        f"{len(FITTED.constants.__struct_fields__)} constants are fitted to the mean TPOT and TTFT"
        f" of {len(study.cells):,} closed-loop runs on {len({c.setup for c in study.cells})}"
        " deployments (engine, model, GPU, precision and parallelism), from NVIDIA's aisimulate"
        " package and mostly measured by InferenceX, and to four calibrations on 8 x H100. The fit"
        f" uses a closed form, whose TPOT is {_spread(gap)} from the engine's; every error here is"
        " from the engine's own replay. Figures are the median / 90th percentile of the absolute"
        " error. The form of the model was chosen by cross-validation on the runs without B200, so"
        f" the errors on those are somewhat optimistic.{stale}",
        _markdown(("Left out of the fit", "Of", "Runs", *_METRICS.values()), rows, 2),
        _markdown(("Model left out", "Runs", *_METRICS.values(), "TPOT bias"), models),
        "The rows have no flags. KV type, caching, graph size, lengths (0.8 to 1.0 of the nominal"
        " ones) and ten requests a client follow InferenceX's published scripts. NVIDIA's own runs"
        " say nothing of their client or token budget, which set TTFT in a closed loop: their TTFT"
        " has little weight in the fit, and is missed widely. E2E is derived from the two means.",
    ]


def _buyers_question(study: Study) -> list[str]:
    cells = grouped(study.cells, lambda cell: (cell.setup, cell.load))
    pairs = [
        (cell, twin)
        for cell in study.cells
        for twin in cells.get((cell.setup._replace(gpu="H200"), cell.load), [])
        if cell.setup.gpu == "B200"
    ]
    measured = np.array([_tpot_ms(new) / _tpot_ms(old) for new, old in pairs])

    def ratio_errors(*gpus: str) -> np.ndarray:
        fitted = study.fitter.fit(lambda setup: setup.gpu not in gpus)
        new, old = (
            _errors([_estimated(pair[side], fitted) for pair in pairs], "tpot") for side in (0, 1)
        )
        return np.asarray((1 + new) / (1 + old) - 1)

    errors, blind = ratio_errors("B200"), ratio_errors("B200", "B300", "GB200")
    speeds = [cell.hardware.gpu.memory_gb_per_s for cell in pairs[0]]
    models = np.array([new.setup.model for new, _ in pairs])
    parts = {model: models == model for model in sorted(set(models))} | {"All": models != ""}
    rows = [
        (
            name,
            str(part.sum()),
            f"{np.median(measured[part]):.2f}",
            f"{np.median((measured * (1 + errors))[part]):.2f}",
            _spread(errors[part]),
            _spread(blind[part]),
        )
        for name, part in parts.items()
    ]
    header = ("Model", "Cells", "Measured", "Predicted", "Error", "Without B300 too")
    return [
        "### B200 against H200, with no B200 run in the fit",
        "The ratio of B200's TPOT to H200's, on cells that match in all else. The target is a"
        " median error within 15%. It was scored twice, with one change of the form between."
        " The ratio of the"
        f" two memory bandwidths alone is off by {_spread(speeds[1] / speeds[0] / measured - 1)}."
        " A measured ratio includes software: the two GPUs ran other kernels, and often other"
        " engine versions and KV types. No GB200 run is in any fit.",
        _markdown(header, rows),
    ]


def _transfers(study: Study) -> list[str]:
    estimates = [
        {(each.cell.setup, each.cell.load): each for each in scored}
        for scored in (study.by_deployment, study.by_model)
    ]
    rows = []
    for change, name in _CHANGES.items():
        scored = study.transfers(change)
        for moe, kind in enumerate(("dense", "MoE")):
            if part := _of_kind(scored, moe):
                keys = [(each.cell.setup, each.cell.load) for each in part]
                others = (_spread(_errors(map(by.__getitem__, keys), "tpot")) for by in estimates)
                rows.append((name, kind, *_spreads(part), *others))
    header = ("Scaled to", "Of", "Runs", *_METRICS.values(), "Estimate", "Of a new model")
    return [
        "### A profile scaled to another set-up",
        "Each profile of the next section predicts the runs that differ from it in one respect,"
        " with the target left out of the constants (but not out of the profile's priors). The"
        " last columns have the plain estimate's TPOT error on the same runs, with the deployment"
        " and with the whole model left out. A bundled profile's model is in the fit, and there"
        " scaling gains nothing, so kvsim scales only a profile that a scenario names.",
        _markdown(header, rows, 2),
    ]


def _profiles(study: Study) -> list[str]:
    rows = []
    for model in sorted({setup.model for setup in study.profiles}):
        setups = [setup for setup in study.profiles if setup.model == model]
        names = (f"{s.tp} x {s.gpu} {s.precision}{' EP' * (s.ep > 1)}" for s in setups)
        errors = [study.profiles[setup].error for setup in setups]
        worst = (f"{max(getattr(each, name) for each in errors):.1%}" for name in MAX_ERRORS)
        rows.append((model, setups[0].kind, ", ".join(names), *worst))
    return [
        "### Profiles from these runs",
        f"A deployment is calibrated if InferenceX measured {MIN_CELLS} or more cells of up to"
        f" {MAX_CLIENTS} clients, at two prompt lengths, on one engine version. It is bundled if,"
        f" with each run left out, the median error is within {MAX_ERRORS['tpot']:.0%} for TPOT and"
        f" {MAX_ERRORS['ttft']:.0%} for TTFT: {len(study.profiles)} of"
        f" {len(list(candidates(study.cells)))} are. That choice favours steady deployments.",
        _markdown(("Model", "Engine", "Set-ups", "Worst TPOT", "Worst TTFT"), rows, 3),
    ]


def _left_out(study: Study) -> list[str]:
    rows = [(why, str(count)) for why, count in study.left_out.most_common()]
    return [
        "### Rows that were left out",
        "Two rules look at a run's results, and none at its error. Speculative decoding that"
        " stays under the GPU's peak is not marked in the rows, and may remain.",
        _markdown(("Because", "Rows"), rows),
    ]


def _estimated(cell: Cell, fitted: Fitted) -> Scored:
    return Scored(cell, cell.replay(estimate(cell.engine, cell.hardware, fitted)))


def _of_kind(scored: Iterable[Scored], moe: int) -> list[Scored]:
    return [each for each in scored if bool(each.cell.hardware.shape.experts) == moe]


def _same(ours: Fitted, theirs: Fitted) -> bool:
    values = [msgspec.structs.astuple(each.constants) for each in (ours, theirs)]
    return np.allclose(values[0], values[1], rtol=0.03)


def _tpot_ms(cell: Cell) -> float:
    return cell.run.measured.tpot_ms.mean or 0


def _errors(scored: Iterable[Scored], metric: str) -> np.ndarray:
    return np.array([each.comparison.errors[metric] for each in scored])


def _spread(errors: np.ndarray) -> str:
    return "{:.1%} / {:.0%}".format(*np.quantile(np.abs(errors), [0.5, 0.9]))


def _spreads(scored: Sequence[Scored]) -> list[str]:
    return [f"{len(scored):,}", *(_spread(_errors(scored, metric)) for metric in _METRICS)]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def main(arguments: Sequence[str]) -> None:
    if len(arguments) == 1:
        print(table(Path(arguments[0])))
    elif list(arguments[1:]) == ["--write"]:
        fitted = Study(Path(arguments[0])).shipped()
        _SHIPPED.write_bytes(msgspec.json.format(msgspec.json.encode(fitted)) + b"\n")
    else:
        print(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except InputError as error:
        sys.exit(f"error: {error}")
