"""The loads on a self-hosted fleet, and what caching saves in GPUs."""

import gc

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.result import Result
from kvsim.sim.results.slo import limits_ms
from kvsim.sim.simulation import simulate
from kvsim.studies.acceptance.arms import Arms, arm_of, with_caching
from kvsim.studies.acceptance.loads import Load
from kvsim.studies.acceptance.types import Saving
from kvsim.studies.sizing.common import Runs
from kvsim.studies.sizing.fleet import size_candidates
from kvsim.studies.sizing.setups import Choices, candidates
from kvsim.studies.sizing.variants import resizes_itself


def run_loads(loads: dict[str, Load], runs: Runs) -> tuple[dict[str, Arms], dict[str, Result]]:
    """With the two runs of the mixed load."""
    arms, evidence = {}, {}
    for name, load in loads.items():
        results = []
        for caching in (True, False):
            results.append(simulate(with_caching(load.scenario, caching), trace=load.trace))
            runs()
        on, off = results
        if off.summary.cached_tokens:
            raise InputError("a rollout turns caching on, so it cannot be kept off", key="changes")
        arms[name] = Arms(arm_of(on), arm_of(off))
        if name == "mixed":
            evidence = {"mixed, caching on": on, "mixed, caching off": off}
        del results, on, off
        gc.collect(0)  # the collector is paused, so the runs' cycles are all young
    return arms, evidence


def saving_of(on: Result, off: Result, runs: Runs) -> Saving:
    if limits_ms(on.scenario.slo) and not resizes_itself(on.scenario):
        return Saving("gpus", _gpus(on, runs), _gpus(off, runs))
    return Saving("busy_gpu_hours", _busy_hours(on), _busy_hours(off))


def _gpus(result: Result, runs: Runs) -> int | None:
    """The fleet must also keep up, or a short trace would hide a growing queue."""
    sized = size_candidates(candidates(result.scenario, Choices()), result.trace, runs).summary
    if not (sized.gpus and sized.replicas and sized.sustained_replicas):
        return None
    return sized.gpus // sized.replicas * sized.sustained_replicas


def _busy_hours(result: Result) -> float:
    gpu_ps = sum(
        rank.busy_ps * pod.deployment.gpus // pod.deployment.ranks
        for pod in result.pods
        for rank in pod.replica.ranks()
    )
    return gpu_ps / PS_PER_S / 3600
