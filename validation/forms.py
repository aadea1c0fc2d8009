"""Which terms earn their place: cross-validation within the fitted runs of the dense models."""

from pathlib import Path
from statistics import fmean

from public_runs import DENSE, benchmaq_vllm
from study import Study, markdown

from kvsim.calibration.fit import Fit
from kvsim.calibration.priors import Prior
from kvsim.calibration.residuals import Evidence
from kvsim.calibration.scores import METRICS, Comparison, compare_runs
from kvsim.reports.accuracy import TITLES
from kvsim.reports.wording import share
from kvsim.sim.simulation import collector_paused

_SERIAL = ("front_end.serial_ms", "front_end.serial_per_token_ms")
FORMS = {
    "All terms": (),
    "Without `hidden_ms`": ("hidden_ms",),
    "Without `small_batch_ms`": ("small_batch_ms",),
    "A plain delay as the front end": (*_SERIAL, "front_end.per_running_ms", "front_end.jitter"),
}
# The six runs are three lengths at concurrency 10 and 50. The last fold predicts all of 50 from 10.
_FOLDS = ((0, 3), (1, 4), (2, 5), (1, 3, 5))


def table(folder: Path) -> str:
    studies = [benchmaq_vllm(folder, model) for model in DENSE]
    rows = []
    for name, without in FORMS.items():
        runs = [
            run for study in studies for fold in _FOLDS for run in _left_out(study, fold, without)
        ]
        rows.append([name, *(share(fmean(abs(run.errors[m]) for run in runs)) for m in METRICS)])
    return markdown(["Form", *TITLES.values()], rows)


def _left_out(study: Study, fold: tuple[int, ...], without: tuple[str, ...]) -> list[Comparison]:
    engine, shape, _ = study.server()
    bench, prior = study.bench(), Prior(engine, shape, without)
    with collector_paused():
        rest = [number for number in study.inputs.fitted if number not in fold]
        fit = Fit(Evidence(bench, rest, ()), prior, lambda _: None)
    return compare_runs(bench, prior.timing(fit.point), fold)
