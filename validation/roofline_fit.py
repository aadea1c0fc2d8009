"""The roofline's constants, fitted to any part of the sweeps."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import least_squares
from steady import Array, Steady
from sweeps import Cell, Setup, engine_of

from kvsim.models.hardware import hardware_of
from kvsim.models.roofline import TERMS, Constants, Fitted, estimate, linear_cost
from kvsim.scenario.types import Sglang, Vllm

# What is expected of each constant before any run is seen, and the spread of its logarithm.
_PRIORS = {
    "weight_reads": (1.2, 0.15),
    "kv_reads": (1.2, 0.15),
    "matmul": (1.4, 0.2),
    "expert_matmul": (2, 0.4),
    "decode_matmul": (1.1, 0.1),
    "attention": (1.7, 0.1),  # prompts of 8k tokens say little; FlashAttention reaches about 60%
    "link": (1.3, 0.3),
    "quantizing": (0.2, 1),
    "widening_flops": (30, 1),
    "expert_imbalance": (0.2, 1),
    "activation_passes": (8, 0.7),
    "kernel_us": (3, 0.7),
    "all_reduce_us": (3, 0.7),
    "small_batch_layer_us": (15, 1),
    "host_step_us": (500, 0.7),
    "host_request_us": (10, 1),
    "launch_step_us": (8000, 0.7),
    "launch_kernel_us": (50, 0.7),
    "launch_moe_layer_us": (500, 1),
    "launch_sglang_kernel_us": (70, 0.7),
}
_NAMES = Constants.__struct_fields__
_MULTIPLES_OF_PEAK = 7
_MEANS, _SPREADS = np.array([_PRIORS[name] for name in _NAMES]).T

# Terms that were calibrated on per-request results of vLLM on 8 x H100, in the order of TERMS and
# 0 where not seen. They alone show the launch floor directly, and a small model at low load.
_CALIBRATED = {
    Setup("vllm", "Llama-3.1-70B", "H100", "bf16", 8): (10.6, 0.0385, 0.032, 0.8, 1.6e-5, 0, 0, 0),
    Setup("vllm", "Qwen3-32B", "H100", "bf16", 8): (6.3, 0.0184, 0.029, 1.6, 1.1e-5, 0, 0, 28),
    Setup("vllm", "Qwen3-8B", "H100", "bf16", 8): (2.95, 0.006, 0.019, 1.1, 6.8e-6, 0, 0, 22),
    Setup("vllm", "gpt-oss-120b", "H100", "fp4", 8): (0, 0, 0, 0, 0, 0, 0, 54),
}
_TERM_SCATTER = np.array([0.05, 0.05, 0.15, 0.3, 0.1, 1, 1, 0.1])
_TPOT_SCATTER = 0.08
_TTFT_SCATTER = 0.25
_UNKNOWN_CLIENT_SCATTER = 1.0  # TTFT turns on the number of requests, and on how they start
_OUTLIER = 1.5  # in scatters: beyond this a residual's pull fades


class Fitter:
    """Fits in closed form. One replay of each cell, with the priors, takes out that form's bias."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._setups = [cell.setup for cell in cells]
        prior = Fitted(Constants(*_MEANS.tolist()), {})
        timings = [estimate(cell.engine, cell.hardware, prior) for cell in cells]
        self._steady = Steady(cells, [timing.cost for timing in timings])
        self._work = _work([cell.engine for cell in cells])
        replayed = [cell.replay(timing) for cell, timing in zip(cells, timings, strict=True)]
        errors = np.array([[each.errors[name] for each in replayed] for name in ("tpot", "ttft")])
        self._targets = self._closed_form(self._work @ _MEANS) - np.log1p(errors)
        ttft = [_TTFT_SCATTER if cell.inferencex else _UNKNOWN_CLIENT_SCATTER for cell in cells]
        self._scatter = np.array([[_TPOT_SCATTER] * len(cells), ttft])
        # The runs of one deployment share its software, so they are far from independent.
        counts = Counter(self._setups)
        self._weights = np.array([counts[setup] ** -0.25 for setup in self._setups])

        calibrated = np.array(list(_CALIBRATED.values()))
        owners, terms = calibrated.nonzero()
        self._term_setups = [list(_CALIBRATED)[owner] for owner in owners]
        work = _work([engine_of(setup) for setup in _CALIBRATED])[owners, terms]
        self._term_work = work / calibrated[owners, terms, None]
        self._term_scatter = _TERM_SCATTER[terms]

    def fit(self, wanted: Callable[[Setup], bool] = lambda _: True) -> Fitted:
        weights = np.concatenate(
            [
                np.tile(self._weights * [wanted(setup) for setup in self._setups], 2),
                [wanted(setup) for setup in self._term_setups],
            ]
        )

        def misfit(point: Array) -> Array:
            robust = _OUTLIER * np.arcsinh(self._residuals(np.exp(point)) / _OUTLIER)
            return np.concatenate([weights * robust, (point - np.log(_MEANS)) / _SPREADS])

        def slopes(point: Array) -> Array:
            constants = np.exp(point)
            pull = weights / np.hypot(1, self._residuals(constants) / _OUTLIER)
            return np.vstack([pull[:, None] * self._slopes(constants), np.diag(1 / _SPREADS)])

        lower = np.where(np.arange(len(_NAMES)) < _MULTIPLES_OF_PEAK, 0, -np.inf)
        point = least_squares(misfit, np.log(_MEANS), slopes, (lower, np.inf), ftol=1e-5).x
        return Fitted(Constants(*(float(f"{each:.3g}") for each in np.exp(point))), {})

    def closed_form_errors(self, constants: Constants) -> Array:
        """Rows of TPOT and TTFT: predicted / measured - 1, as the fit sees it."""
        values = np.array([getattr(constants, name) for name in _NAMES])
        errors: Array = np.expm1(self._closed_form(self._work @ values) - self._targets)
        return errors

    def _closed_form(self, terms: Array) -> Array:
        return self._steady.log_means(dict(zip(TERMS, terms.T, strict=True)))

    def _residuals(self, constants: Array) -> Array:
        runs = (self._closed_form(self._work @ constants) - self._targets) / self._scatter
        return np.append(runs, np.log(self._term_work @ constants) / self._term_scatter)

    def _slopes(self, constants: Array) -> Array:
        """By each constant's logarithm: differences by each term, then the chain rule."""
        terms = self._work @ constants
        centre = self._closed_form(terms)
        probes = np.diag(1e-6 * terms.mean(axis=0))
        by_term = np.array([(self._closed_form(terms + p) - centre) / p.sum() for p in probes])
        runs = np.einsum("tmr,rtc->mrc", by_term / self._scatter, self._work, optimize=True)
        scales = (self._term_work @ constants) * self._term_scatter
        rows = [runs.reshape(-1, len(_NAMES)), self._term_work / scales[:, None]]
        slopes: Array = np.vstack(rows) * constants
        return slopes


def _work(engines: Sequence[Vllm | Sglang]) -> Array:
    """By engine, term and constant: what one unit of the constant adds to the term."""
    units = [Constants(*unit) for unit in np.eye(len(_NAMES)).tolist()]
    work = {}
    for engine in set(engines):
        hardware = hardware_of(engine)
        costs = [linear_cost(engine, hardware, unit) for unit in units]
        work[engine] = [[getattr(cost, name) for cost in costs] for name in TERMS]
    return np.array([work[engine] for engine in engines])
