"""What the runs left open, and which further run would settle the most."""

import numpy as np

from kvsim.calibration.plan import Planned, further_runs
from kvsim.calibration.priors import Prior, Vector
from kvsim.calibration.replay import Bench
from kvsim.calibration.residuals import log_figures
from kvsim.models.settings import SglangSettings, VllmSettings

_PROBE = 0.4  # short runs are noisy, and noise would pass for information
_OPEN_SHARE = 0.75  # of its prior spread, that a term keeps if the runs say little of it


def open_terms(prior: Prior, covariance: Vector) -> list[str]:
    kept = np.sqrt(np.diag(covariance) / np.diag(prior.covariance))
    return [name for name, share in zip(prior.names, kept, strict=True) if share > _OPEN_SHARE]


def best_further_run(
    prior: Prior, point: Vector, covariance: Vector, settings: VllmSettings | SglangSettings
) -> Planned | None:
    """The run after which the predictions for all such runs would be least uncertain."""
    context = (
        settings.max_model_len if isinstance(settings, VllmSettings) else settings.context_length
    )
    plans = further_runs(context, settings.kv_tokens)
    if not plans or context < 1024:
        return None
    bench = Bench([each.as_run() for each in plans], settings, "cold")

    def figures(at: Vector) -> Vector:
        replays = bench.replay(prior.timing(at), range(len(plans)))
        return np.array([list(log_figures(each.figures)) for each in replays])

    moves = _PROBE * np.eye(len(point))
    changes = [(figures(point + move) - figures(point - move))[..., 0] for move in moves]
    slopes = np.stack(changes, axis=-1) / (2 * _PROBE) / figures(point)[..., 1:]
    information = np.einsum("rfi,rfj->rij", slopes, slopes)
    after = np.linalg.inv(np.linalg.inv(covariance) + information)
    return plans[int(np.einsum("rij,ji->r", after, information.sum(0)).argmin())]
