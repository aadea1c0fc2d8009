"""The vLLM and SGLang schedulers."""

from kvsim.models.settings import SglangSettings, VllmSettings
from kvsim.models.timing import Timing
from kvsim.scenario.caching import Caching
from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.sim.cache.retention import Retention
from kvsim.sim.engines.connector import Connector
from kvsim.sim.engines.front_end import FrontEnd
from kvsim.sim.engines.replica import Replica
from kvsim.sim.engines.sglang import SglangReplica
from kvsim.sim.engines.sglang_connected import ConnectedSglang
from kvsim.sim.engines.sglang_decode import DecodingSglang
from kvsim.sim.engines.sglang_hybrid import HybridSglang
from kvsim.sim.engines.vllm import VllmReplica
from kvsim.sim.engines.vllm_connected import ConnectedVllm
from kvsim.sim.engines.vllm_hybrid import HybridVllm
from kvsim.sim.results.gaps import Gaps

_NO_CONNECTOR = (
    "is a hybrid, and moving its windows or states to a cache tier or another replica is not"
    " modelled. Sliding-window layers can be stored as full ones, with the flag"
    " disable_hybrid_kv_cache_manager (vLLM) or disable_hybrid_swa_memory (SGLang)"
)


def make_replica(
    number: int,
    settings: VllmSettings | SglangSettings,
    timing: Timing,
    gaps: Gaps,
    seed: int,
    ignore_eos: bool,
    leaps: bool = True,
    caching: Caching | None = None,
    connector: Connector | None = None,
) -> Replica:
    replica: Replica
    if connector is not None and settings.hybrid_kind:
        raise InputError(_NO_CONNECTOR, key="engine.model")
    if isinstance(settings, VllmSettings) and settings.groups is not None:
        replica = HybridVllm(number, settings, timing.step_cost(), gaps, leaps, settings.groups)
    elif isinstance(settings, SglangSettings) and settings.second_pool is not None:
        cost, pool = timing.step_cost(), settings.second_pool
        replica = HybridSglang(number, settings, cost, gaps, leaps, ignore_eos, pool)
    elif connector is not None and isinstance(settings, VllmSettings):
        replica = ConnectedVllm(number, settings, timing.step_cost(), gaps, leaps, connector)
    elif connector is not None and isinstance(settings, SglangSettings):
        cost = timing.step_cost()
        if connector.only_decodes:
            replica = DecodingSglang(number, settings, cost, gaps, leaps, ignore_eos, connector)
        else:
            replica = ConnectedSglang(number, settings, cost, gaps, leaps, ignore_eos, connector)
    elif isinstance(settings, VllmSettings):
        replica = VllmReplica(number, settings, timing.step_cost(), gaps, leaps)
    else:
        replica = SglangReplica(number, settings, timing.step_cost(), gaps, leaps, ignore_eos)
    if caching is not None and (caching.ttl_s is not None or caching.pin_s):
        replica.retention = Retention(replica.caches[0], caching)
    if timing.front_end is not None:
        random = stream(seed, f"front end {number}")
        replica.front_end = FrontEnd(timing.front_end, random, isinstance(replica, SglangReplica))
    return replica
