"""What a rollout asks of its new pods and of the old: their engine, start-up and shutdown."""

from typing import Any

from kvsim.models.deployment import Deployment, resolve
from kvsim.scenario.engine_change import changed_engine
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Fleet, Rollout
from kvsim.scenario.types import Sglang, Vllm
from kvsim.scenario.units import NEVER, from_s
from kvsim.sim.fleet.pods import Revision, Shutdown


def shutdown_times_s(fleet: Fleet, rollout: Rollout) -> tuple[float, float, float | None]:
    """The preStop, drain and grace period that apply."""
    return (
        fleet.pre_stop_s if rollout.pre_stop_s is None else rollout.pre_stop_s,
        fleet.drain_s if rollout.drain_s is None else rollout.drain_s,
        fleet.grace_s if rollout.grace_s is None else rollout.grace_s,
    )


def shutdown(fleet: Fleet, rollout: Rollout) -> Shutdown:
    pre_stop_s, drain_s, grace_s = shutdown_times_s(fleet, rollout)
    grace_ps = NEVER if grace_s is None else from_s(grace_s)
    pre_stop_ps = min(from_s(pre_stop_s), grace_ps)
    return Shutdown(pre_stop_ps, min(from_s(drain_s), grace_ps - pre_stop_ps))


class Revisions:
    """Makes revisions, and resolves each distinct engine once."""

    def __init__(self, fleet: Fleet, engine: Vllm | Sglang, deployment: Deployment) -> None:
        self.deployments = {repr(engine): deployment}
        self.engines = [engine]
        self.first = Revision(0, engine, deployment, from_s(fleet.startup_s))
        # A study that scales the first engine's steps means those of the later ones too.
        self._scale = deployment.timing.scale / engine.step_scale

    def after(self, current: Revision, rollout: Rollout, generation: int, key: str) -> Revision:
        engine, deployment = current.engine, current.deployment
        if rollout.engine:
            engine, deployment = self._resolve(engine, rollout.engine, key)
        startup_ps = current.startup_ps if rollout.startup_s is None else from_s(rollout.startup_s)
        return Revision(generation, engine, deployment, startup_ps, from_s(rollout.min_ready_s))

    def later(self) -> list[Deployment]:
        return list(self.deployments.values())[1:]

    def _resolve(
        self, current: Vllm | Sglang, changes: dict[str, Any], key: str
    ) -> tuple[Vllm | Sglang, Deployment]:
        try:
            engine = changed_engine(current, changes)
            if repr(engine) not in self.deployments:
                deployment = resolve(engine)
                self.engines.append(engine)
                timing = deployment.timing._replace(scale=engine.step_scale * self._scale)
                self.deployments[repr(engine)] = deployment._replace(timing=timing)
        except InputError as error:
            if error.where:  # in a file of its own, such as a profile
                raise
            raise InputError(error.cause, key=f"{key}.{error.key or 'engine'}") from None
        return engine, self.deployments[repr(engine)]
