"""What makes two pools a disaggregated fleet: their engines must agree, and each has its part."""

from kvsim.models.deployment import Deployment
from kvsim.models.settings import SglangSettings
from kvsim.models.shapes import local_model
from kvsim.scenario.disaggregation import DECODE, PREFILL, Disaggregation
from kvsim.scenario.errors import InputError
from kvsim.scenario.fleet import Rollout
from kvsim.scenario.types import Scenario, Sglang, Vllm
from kvsim.scenario.units import PS_PER_MS, from_s
from kvsim.sim.engines.connector import Connector
from kvsim.sim.engines.replica import Replica
from kvsim.sim.fleet.network import Link, Network
from kvsim.sim.fleet.pool import Pool
from kvsim.sim.fleet.relay import Receiver, Relay, Sender
from kvsim.sim.fleet.revisions import Revisions

KEY = "disaggregation"
_USUAL_GB_PER_S = 40  # what one 400 Gb/s RDMA card carries in practice
_NIXL_HANDSHAKE_S = 5


def prefill_revisions(scenario: Scenario, section: Disaggregation, decode: Deployment) -> Revisions:
    base = Revisions(scenario.fleet, scenario.engine, decode)
    first = base.after(base.first, Rollout(engine=section.prefill.engine), 0, f"{KEY}.prefill")
    return Revisions(section.prefill, first.engine, first.deployment)


class Halves:
    """Build it once each pool's changes have been checked, which makes their engines known."""

    def __init__(
        self, scenario: Scenario, section: Disaggregation, prefill: Pool, decode: Pool
    ) -> None:
        self.pools = {PREFILL: prefill, DECODE: decode}
        self.concurrent = isinstance(scenario.engine, Sglang)
        self.gb_per_s = section.gb_per_s or _USUAL_GB_PER_S
        self._section = section
        self._initial = prefill.settings.replicas + decode.settings.replicas
        self._model, self._kv_dtype = scenario.engine.model, scenario.engine.flags.kv_cache_dtype
        for engine in (*prefill.revisions.engines, *decode.revisions.engines):
            _check_engine(engine, scenario.engine)
        self._shape = local_model(self._model or "")
        self._check(scenario)
        handshake_s = section.handshake_s
        if handshake_s is None:
            handshake_s = 0 if self.concurrent else _NIXL_HANDSHAKE_S
        self._handshake_s = handshake_s
        network = Network(round(section.latency_ms * PS_PER_MS), from_s(handshake_s))
        self.relay = Relay(
            prefill.ingress, decode.ingress, network, self.concurrent, section.min_uncached_tokens
        )
        prefill.pods.on_loss = decode.pods.on_loss = self.relay.lose

    def connector(self, pool: str) -> Connector:
        return Sender() if pool == PREFILL else Receiver(self.relay)

    def connect(self, replica: Replica, deployment: Deployment, pool: str) -> None:
        """Replicas must come in the order of their numbers."""
        new = replica.number >= self._initial
        link = Link(float(self.gb_per_s * deployment.gpus), self._token_bytes(deployment), new)
        self.relay.network.links.append(link)
        if pool == PREFILL and isinstance(deployment.settings, SglangSettings):
            self.relay.chunk_tokens[replica] = deployment.settings.chunked_prefill_size

    def notes(self) -> list[str]:
        first, decode = (pool.revisions.first.deployment for pool in self.pools.values())
        notes = [f"Prefill pool: {note}" for note in first.notes if note not in decode.notes]
        if self._section.gb_per_s is None:
            notes.append(
                f"Each GPU is taken to send or receive KV at {self.gb_per_s:g} GB/s, as over a"
                f" 400 Gb/s RDMA card of its own ({KEY}.gb_per_s)."
            )
        if self._section.handshake_s is None and self.relay.network.pairs:
            notes.append(
                f"A new pair of replicas is taken to connect in {self._handshake_s:g} s"
                f" ({KEY}.handshake_s); NIXL needs about {_NIXL_HANDSHAKE_S}."
            )
        return notes

    def _token_bytes(self, deployment: Deployment) -> int:
        """Of all its GPUs. Where they hold copies of the same heads, each gets its own."""
        if self._section.kv_bytes_per_token or self._shape is None:
            return self._section.kv_bytes_per_token or 0
        return self._shape.kv_bytes_per_token(deployment.gpus, self._kv_dtype) * deployment.gpus

    def _check(self, scenario: Scenario) -> None:
        if self._shape is None and self._section.kv_bytes_per_token is None:
            cause = "is needed unless engine.model is a bundled model or a config.json"
            raise InputError(cause, key=f"{KEY}.kv_bytes_per_token")
        if self._shape is not None and self._shape.linear_layers:
            cause = "is not modelled for linear-attention models"
            raise InputError(cause, key=KEY)
        if scenario.cache.tiers:
            raise InputError("is not modelled together with cache.tiers", key=KEY)
        if self.concurrent and self._section.min_uncached_tokens:
            cause = "is for vLLM; SGLang sends every request through its prefill pool"
            raise InputError(cause, key=f"{KEY}.min_uncached_tokens")
        if self.concurrent and scenario.fleet.warm:
            cause = "SGLang's decode replicas keep no prefix cache to warm"
            raise InputError(cause, key="fleet.warm")


def _check_engine(engine: Vllm | Sglang, first: Vllm | Sglang) -> None:
    if engine.flags.dp > 1:
        raise InputError("is not modelled together with data-parallel ranks", key=KEY)
    for name, ours, theirs in (
        ("kind", engine.kind, first.kind),
        ("model", engine.model, first.model),
        ("kv_cache_dtype", engine.flags.kv_cache_dtype, first.flags.kv_cache_dtype),
    ):
        if ours != theirs:
            cause = f"cannot pass KV between engines that differ in {name} ({theirs}, {ours})"
            raise InputError(cause, key=KEY)
