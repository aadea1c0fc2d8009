"""The terms that are fitted, and what physics says of them before any run is seen.

A point is the logarithm of each term, so that terms stay positive and errors are relative.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kvsim.models.gpus import find_gpu, known_gpu
from kvsim.models.hardware import Hardware
from kvsim.models.memory import served_shape
from kvsim.models.peaks import arithmetic_bound, bandwidth_bound
from kvsim.models.profile import FrontEndCost
from kvsim.models.roofline import estimate
from kvsim.models.shape import ModelShape
from kvsim.models.shapes import find_model
from kvsim.models.timing import Timing
from kvsim.scenario.types import Sglang, Vllm

Vector = NDArray[np.floating[Any]]

# The spread of each term around its estimate, and whether it follows bandwidth or arithmetic.
_BANDWIDTH, _ARITHMETIC, _HOST = range(3)
_TERMS = {
    "step_ms": (0.4, _BANDWIDTH),
    "per_token_ms": (0.3, _ARITHMETIC),
    "per_decode_token_ms": (0.7, _ARITHMETIC),
    "small_batch_ms": (1.0, _BANDWIDTH),
    "hidden_ms": (0.7, _BANDWIDTH),
    "per_context_token_ms": (0.35, _BANDWIDTH),
    "per_attention_pair_ms": (0.2, _ARITHMETIC),
    "all_experts_ms": (0.5, _BANDWIDTH),
    "launch_floor_ms": (0.4, _HOST),
    "front_end.serial_ms": (1.0, _HOST),
    "front_end.serial_per_token_ms": (1.0, _HOST),
    "front_end.delay_ms": (1.0, _HOST),
    "front_end.per_token_ms": (1.0, _HOST),
    "front_end.per_running_ms": (1.0, _HOST),
    "front_end.jitter": (0.7, _HOST),
}
_SHARED_SPREAD = 0.15  # of all the terms that follow one resource
_UNKNOWN_SHARED_SPREAD = 3.0
_UNKNOWN_SPREAD = 1.2
_STAND_INS = "Llama-3.1-8B", "H100"  # only their proportions matter
_HIDDEN_SHARE = 0.6  # of the time that reading the weights takes
_DOMINANT = ("step_ms", "per_token_ms")


class Prior:
    """A Gaussian over points. `hardware` is None unless both model and GPU are known."""

    def __init__(
        self, engine: Vllm | Sglang, shape: ModelShape | None, without: Collection[str] = ()
    ) -> None:
        """Terms in `without` are held at 0, to compare forms of the model."""
        gpu = known_gpu(engine.gpu or "")
        served = served_shape(shape or find_model(_STAND_INS[0]), engine.flags)
        assumed = Hardware(served, gpu or find_gpu(_STAND_INS[1]), engine.flags)
        self.hardware = assumed if shape and gpu else None
        timing = estimate(engine, assumed)
        self._cost = replace(
            timing.cost,
            hidden_ms=timing.cost.hidden_ms or _HIDDEN_SHARE * bandwidth_bound(assumed).step_ms,
            launch_floor_ms=0 if engine.on_cpu else timing.cost.launch_floor_ms,
        )
        start = {name: self._term(name, timing) for name in _TERMS}
        self.names = [name for name in _TERMS if start[name] and name not in without]
        self._cost = replace(self._cost, **{name: 0 for name in without if "." not in name})
        self.mean = np.log([start[name] for name in self.names])

        kinds = np.array([_TERMS[name][1] for name in self.names])
        spreads = np.array([_TERMS[name][0] for name in self.names])
        self.resources = np.array([kinds == _BANDWIDTH, kinds == _ARITHMETIC], float)
        if self.hardware is None:
            spreads[kinds != _HOST] = _UNKNOWN_SPREAD
        shared = _SHARED_SPREAD if self.hardware else _UNKNOWN_SHARED_SPREAD
        self.covariance = np.diag(spreads**2) + shared**2 * self.resources.T @ self.resources
        # Steps for differences: large enough to show through the noise of a replay.
        self.probes = np.array([0.03 if name in _DOMINANT else 0.25 for name in self.names])
        self.lower, self.upper = self._bounds()

    def timing(self, point: Vector, digits: int = 12) -> Timing:
        cost: dict[str, float] = {}
        front_end: dict[str, float] = {}
        for name, value in zip(self.names, np.exp(point), strict=True):
            owner, _, field = name.rpartition(".")
            (front_end if owner else cost)[field] = float(f"{value:.{digits}g}")
        if "hidden_ms" in cost:
            cost["hidden_ms"] = min(cost["hidden_ms"], cost["step_ms"])
        if "jitter" in front_end:
            front_end["jitter"] = min(front_end["jitter"], 1)
        return Timing(replace(self._cost, **cost), FrontEndCost(**front_end), "measured")

    def _term(self, name: str, timing: Timing) -> float:
        owner, _, field = name.rpartition(".")
        return float(getattr(timing.front_end if owner else self._cost, field))

    def _bounds(self) -> tuple[Vector, Vector]:
        """Terms that runs may leave open stay within the GPU's peaks. The two dominant ones are
        free: if they pass a peak, the runs are not what they were said to be."""
        lower, upper = self.mean - 16, self.mean + 16
        upper[np.array(self.names) == "front_end.jitter"] = 0
        if self.hardware:
            flops, reads = arithmetic_bound(self.hardware), bandwidth_bound(self.hardware)
            least = {
                "per_decode_token_ms": flops.per_token_ms,
                "per_attention_pair_ms": flops.per_attention_pair_ms,
                "per_context_token_ms": reads.per_context_token_ms,
                "all_experts_ms": reads.all_experts_ms,
            }
            for index, name in enumerate(self.names):
                if least.get(name):
                    lower[index] = np.log(1.001 * least[name])  # and so after rounding
        return lower, upper
