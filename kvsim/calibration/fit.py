"""The most probable timing, given the runs and the prior.

A closed loop is chaotic: a tiny change of a term regroups its batches, so a replay's figures are
rough functions of the terms. Each round therefore fits a linear model to replays around the
current point, with fresh random draws, and solves the robust least-squares problem on that model.
The last rounds take shrinking steps, which averages the noise away.
"""

import gc
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from kvsim.calibration.priors import Prior, Vector
from kvsim.calibration.residuals import Evidence

_REACH = 0.6  # the most that a round moves a term's logarithm
_SCALE_REACH = 1.5
_SETTLED = 0.15  # a round that promises to remove less of the misfit is chasing noise
_MAX_ROUNDS = 12
_LAST_STEPS = (0.9, 0.6, 0.4, 0.3)


class Linear(NamedTuple):
    """Residuals near a point. `blocks` gives the run or step file of each."""

    point: Vector
    residuals: Vector
    slopes: Vector
    blocks: Vector


class Fit:
    def __init__(self, evidence: Evidence, prior: Prior, on_round: Callable[[int], None]) -> None:
        self._evidence = evidence
        self._prior = prior
        self._whiten = np.linalg.inv(np.linalg.cholesky(prior.covariance))
        self._seed = 0
        self.point: Vector = np.clip(prior.mean, prior.lower, prior.upper)
        if prior.hardware is None:
            self._find_scale()
        rounds = 0
        for rounds in range(1, _MAX_ROUNDS):
            on_round(rounds)
            if self._step(1) < _SETTLED:
                break
        for extra, share in enumerate(_LAST_STEPS, 1):
            on_round(rounds + extra)
            self._step(share)

    def without(self, block: int) -> Vector:
        """The point that the last round would have reached without one run."""
        return self.point + self._solve(block) - self._solve()

    def covariance(self) -> Vector:
        linear = self._linear
        slopes = linear.slopes / (1 + linear.residuals[:, None] ** 2) ** 0.25
        return np.linalg.inv(slopes.T @ slopes + self._whiten.T @ self._whiten)

    def _step(self, share: float) -> float:
        """Make a round, and return the share of the misfit that it promised to remove."""
        probes = self._prior.probes
        self._linear = self._linearise(np.diag(probes), probes, both_sides=share < 1)
        move = self._solve()
        self.point = self.point + share * move
        before, after = (np.sum(self._misfit(each) ** 2) for each in (0 * move, move))
        return float((before - after) / (before + len(move)))

    def _find_scale(self) -> None:
        """Unknown hardware may be a thousand times slower than the estimate that stands for it."""
        resources = self._prior.resources
        for _ in range(_MAX_ROUNDS):
            _, residuals, slopes, _ = self._linearise(0.1 * resources, np.full(2, 0.1))
            system = np.vstack([slopes, np.eye(2)])
            move = -np.linalg.lstsq(system, np.append(residuals, [0, 0]), rcond=None)[0]
            self.point = self.point + move.clip(-_SCALE_REACH, _SCALE_REACH) @ resources
            if np.abs(move).max() < 0.1:
                return

    def _linearise(self, moves: Vector, sizes: Vector, both_sides: bool = False) -> Linear:
        """One side takes half the replays, and is good enough to find the way."""
        self._seed += 1
        centre, blocks = self._replay(self.point)
        centres, slopes = [centre], []
        for move, size in zip(moves, sizes, strict=True):
            if both_sides:
                self._seed += 1
                up, down = (self._replay(self.point + each)[0] for each in (move, -move))
                centres += [up, down]
                slopes.append((up - down) / (2 * size))
            else:
                slopes.append((self._replay(self.point + move)[0] - centre) / size)
        return Linear(self.point, np.mean(centres, axis=0), np.transpose(slopes), blocks)

    def _replay(self, point: Vector) -> tuple[Vector, Vector]:
        blocks = self._evidence.blocks(self._prior.timing(point), self._seed)
        gc.collect(0)  # the collector is paused, and a replica is full of cycles
        owners = np.repeat(np.arange(len(blocks), dtype=float), [len(each) for each in blocks])
        return np.concatenate(blocks), owners

    def _solve(self, without: int = -1) -> Vector:
        point = self._linear.point
        lower = np.clip(self._prior.lower - point, -_REACH, -1e-9)
        upper = np.clip(self._prior.upper - point, 1e-9, _REACH)
        start = np.zeros(len(point))
        move: Vector = least_squares(self._misfit, start, bounds=(lower, upper), args=(without,)).x
        return move

    def _misfit(self, move: Vector, without: int = -1) -> Vector:
        point, residuals, slopes, blocks = self._linear
        errors = (residuals + slopes @ move)[blocks != without]
        # Soft L1, for the runs only: a stall in one of them must not drag the rest.
        robust = errors * np.sqrt(2 / (1 + np.sqrt(1 + errors**2)))
        return np.concatenate([robust, self._whiten @ (point + move - self._prior.mean)])
