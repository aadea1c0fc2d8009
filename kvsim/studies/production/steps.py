"""Two factors on the step times, one for prefill and one for the rest, fitted to latencies.

A fleet's histograms mix all batch sizes and contexts, so they cannot part the terms any further.
"""

from collections.abc import Callable
from math import exp, log, sqrt
from typing import Any

from msgspec.structs import replace

from kvsim.models.track_record import Factor, Seen
from kvsim.scenario.histogram import Histogram
from kvsim.scenario.types import Cost

NAMES = ("prefill", "decode")
_PREFILL_TERMS = ("per_token_ms", "per_attention_pair_ms")
_SPREAD = 1.5  # of the logarithm of each factor, before any data
_APART = 0.7  # of that of their ratio
_PROBE = 0.08
_MOST_MOVE = 0.7
_SETTLED = 0.01
_IDENTIFIED = 0.25
_NOTHING_SERVED = 5.0
_HALVINGS = 3


def scaled(cost: Cost, prefill: float, decode: float) -> Cost:
    if cost.per_decode_token_ms is None:
        cost = replace(cost, per_decode_token_ms=cost.per_token_ms)
    terms = {
        name: float(f"{getattr(cost, name) * (prefill if name in _PREFILL_TERMS else decode):.5g}")
        for name in cost.__struct_fields__
        if name.endswith("_ms")
    }
    return replace(cost, **terms)


def fit_factors(
    measured: Seen, predict: Callable[[float, float], Seen], start: list[float], rounds: int
) -> dict[str, Factor]:
    """Gauss-Newton in logarithms. Its probes are wide, since a queue's response is ragged."""
    import numpy as np

    def residuals(logs: Any) -> Any:
        prior = [logs[0] / _SPREAD, logs[1] / _SPREAD, (logs[0] - logs[1]) / _APART]
        return np.array([*_errors(measured, predict(*np.exp(logs).tolist())), *prior])

    logs = np.log(start)
    errors = residuals(logs)
    for _ in range(rounds):
        slopes = np.array([errors - residuals(logs - _PROBE * axis) for axis in np.eye(2)]).T
        slopes /= _PROBE
        move = -np.linalg.lstsq(slopes, errors, rcond=None)[0]
        move /= max(1, np.abs(move).max() / _MOST_MOVE)
        if np.abs(move).max() < _SETTLED:
            break
        for _ in range(_HALVINGS):
            if np.linalg.norm(tried := residuals(logs + move)) < np.linalg.norm(errors):
                logs, errors = logs + move, tried
                break
            move /= 2
        else:
            break
    # What the fit leaves unexplained widens the range.
    spreads = np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)) * max(1, errors @ errors / 2))
    return dict(zip(NAMES, map(_factor, logs.tolist(), spreads.tolist()), strict=True))


def _factor(centre: float, spread: float) -> Factor:
    value, low, high = (float(f"{exp(centre + side * spread):.4g}") for side in (0, -2, 2))
    return Factor(value, low, high, spread < _IDENTIFIED)


def _errors(measured: Seen, predicted: Seen) -> list[float]:
    """Each in units of its noise: a floor for the model's own error, and that of the sample.

    The mean TTFT follows the mean of the uncached tokens, which the hit rate gives. Its buckets
    steady it against bursts, but count for less: they depend on how hits are spread.
    """
    errors = []
    for real, made, figure, floor in (
        (measured.ttft_s, predicted.ttft_s, _log_mean, 0.05),
        (measured.ttft_s, predicted.ttft_s, _mean_log, 0.2),
        (measured.e2e_s, predicted.e2e_s, _log_mean, 0.03),
    ):
        if real is not None:
            error = _NOTHING_SERVED if made is None else figure(made) - figure(real)
            errors.append(error / sqrt(floor**2 + 1 / real.count))
    return errors


def _log_mean(histogram: Histogram) -> float:
    return log(max(histogram.mean or 0, 1e-6))


def _mean_log(histogram: Histogram) -> float:
    """Of the buckets' upper bounds."""
    tops = [*histogram.bounds, 2 * max(histogram.bounds, default=1)]
    pairs = zip(tops, histogram.counts, strict=True)
    return sum(count * log(max(top, 1e-6)) for top, count in pairs) / histogram.count
