"""A scenario's tiers and an engine's offload flags become the tiers of one deployment."""

from math import inf
from typing import Literal, NamedTuple

from msgspec.structs import replace

from kvsim.models.settings import SglangSettings, VllmSettings
from kvsim.models.shape import ModelShape
from kvsim.models.shapes import find_model, local_model
from kvsim.scenario.caching import Caching
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags, VllmFlags
from kvsim.scenario.tiers import Tier, Write
from kvsim.scenario.types import Sglang, Vllm

GIB = 2**30
_ASSUMED_TOKEN_BYTES = 327_680  # Llama-3.1-70B in 16 bits
_PCIE4_GPUS = ("A100", "A10", "A30", "A40", "A6000", "L4", "L20")
_PCIE4_GB_PER_S = 25
_PCIE5_GB_PER_S = 38
_HICACHE_RATIO = 2
_LMCACHE_GIB = 5  # for each GPU
_OWN = {"vllm": "vllm-cpu", "sglang": "hicache"}
_HOSTS = ("vllm-cpu", "hicache", "lmcache")
_WRITES: dict[str, Write] = {
    "write_through": "through",
    "write_through_selective": "selective",
    "write_back": "back",
}

Loading = Literal["parked", "blocking", "layerwise"]


class Preset(NamedTuple):
    """A bandwidth of 0 is that of the GPUs' PCIe links, and a chunk of 0 the engine's block."""

    gb_per_s: float = 0
    shared: bool = False
    chunk_tokens: int = 0
    answers: bool = True
    loading: Loading = "parked"
    lease_s: float = 0  # for which a read protects from eviction
    full_at: float = 1  # the share of its capacity at which it evicts
    evict_to: float = 1
    heads_first: bool = False  # it knows no prefixes, and a head was read before its tail


PRESETS = {
    "vllm-cpu": Preset(answers=False),
    "hicache": Preset(loading="layerwise"),
    "lmcache": Preset(chunk_tokens=256, answers=False, loading="blocking"),
    "ssd": Preset(7),
    "shared": Preset(12, shared=True),
    "mooncake": Preset(40, shared=True, lease_s=10, full_at=0.9, evict_to=0.85, heads_first=True),
}


class TierSettings(NamedTuple):
    name: str
    preset: str
    shared: bool
    capacity_bytes: int
    token_bytes: int
    chunk_tokens: int
    replica_gb_per_s: float
    fleet_gb_per_s: float
    latency_ms: float
    write: Write
    answers: bool
    ttl_s: float | None


class Tiering(NamedTuple):
    tiers: list[TierSettings]  # nearest first, without those of size zero
    keys: tuple[object, ...]  # equal for deployments that can read each other's KV
    prefetch: str  # HiCache's policy
    notes: list[str]


def resolve_tiers(
    cache: Caching, engine: Vllm | Sglang, settings: VllmSettings | SglangSettings
) -> Tiering:
    flags, notes = engine.flags, _idle_flag_notes(engine.flags)
    listed = _with_flags(cache.tiers, engine)
    if all(0 in (tier.tokens, tier.gib) for tier, _ in listed):
        return Tiering([], (), "", notes)
    if isinstance(settings, SglangSettings) and not settings.caching:
        cause = "cannot go with a tier; SGLang would not start"
        raise InputError(cause, key="engine.flags.disable_radix_cache")
    shape = local_model(engine.model or "")
    if shape is None and engine.model and not (engine.kv_tokens or cache.kv_bytes_per_token):
        shape = find_model(engine.model)
    builder = _Builder(cache, engine, settings, shape, notes)
    for tier, key in listed:
        if 0 not in (tier.tokens, tier.gib):
            builder.add(tier, key)
    keys = (engine.kind, engine.model, flags.quantization, flags.kv_cache_dtype, flags.tp)
    prefetch = flags.hicache_storage_prefetch_policy if isinstance(flags, SglangFlags) else None
    if cache.ttl_s is not None and any(tier.ttl_s is None for tier in builder.tiers):
        notes.append("cache.ttl_s applies to the GPUs only; a tier has a ttl_s of its own.")
    return Tiering(builder.tiers, keys, prefetch or "timeout", notes)


def listed_tiers(cache: Caching, engine: Vllm | Sglang) -> list[Tier]:
    """With the one that the engine's flags make."""
    return [tier for tier, _ in _with_flags(cache.tiers, engine)]


def _preset_of(tier: Tier, kind: str) -> str:
    name = tier.preset or tier.name.lower()
    if name not in PRESETS or (tier.shared and name in _HOSTS and not tier.preset):
        return "shared" if tier.shared else _OWN[kind]
    return name


def _with_flags(tiers: tuple[Tier, ...], engine: Vllm | Sglang) -> list[tuple[Tier, str]]:
    """Each with its key. The flags make the host tier, or fill in one that is listed first."""
    listed = [(tier, f"cache.tiers.{index}") for index, tier in enumerate(tiers)]
    flags = engine.flags
    has_host = bool(tiers) and _preset_of(tiers[0], engine.kind) in _HOSTS
    host = tiers[0] if has_host else Tier("cpu")
    if isinstance(flags, VllmFlags) and flags.kv_offloading_size is not None:
        key = "engine.flags.kv_offloading_size"
        if host.tokens is None and host.gib is None:
            host = replace(host, gib=flags.kv_offloading_size)
        if flags.kv_offloading_backend == "lmcache":
            host = replace(host, preset=host.preset or "lmcache")
    elif isinstance(flags, SglangFlags) and flags.enable_hierarchical_cache:
        key = "engine.flags.enable_hierarchical_cache"
        if host.tokens is None and host.gib is None and flags.hicache_size:
            host = replace(host, gib=flags.hicache_size * 1e9 * flags.tp / GIB)
        host = replace(host, write=host.write or _WRITES.get(flags.hicache_write_policy or ""))
        if flags.hicache_storage_backend and len(tiers) == has_host:
            example = "[{name: mooncake, gib: 1000}] or [{name: ssd, gib: 1000}]"
            cause = f"does not say how large the storage is; add cache.tiers, such as {example}"
            raise InputError(cause, key="engine.flags.hicache_storage_backend")
    else:
        return listed
    return [(host, listed[0][1] if has_host else key), *listed[has_host:]]


def _idle_flag_notes(flags: VllmFlags | SglangFlags) -> list[str]:
    if isinstance(flags, VllmFlags):
        if flags.kv_offloading_backend and flags.kv_offloading_size is None:
            return ["As in vLLM, kv_offloading_backend does nothing without kv_offloading_size."]
    elif not flags.enable_hierarchical_cache and any(
        getattr(flags, name) for name in flags.__struct_fields__ if name.startswith("hicache")
    ):
        return ["As in SGLang, hicache flags do nothing without enable_hierarchical_cache."]
    return []


class _Builder:
    def __init__(
        self,
        cache: Caching,
        engine: Vllm | Sglang,
        settings: VllmSettings | SglangSettings,
        shape: ModelShape | None,
        notes: list[str],
    ) -> None:
        self.tiers: list[TierSettings] = []
        self._stated_bytes = cache.kv_bytes_per_token
        self._engine = engine
        self._settings = settings
        self._shape = shape
        self._notes = notes

    def add(self, tier: Tier, key: str) -> None:
        name = _preset_of(tier, self._engine.kind)
        if name in _OWN.values() and name != _OWN[self._engine.kind]:
            cause = f"{name} is the other engine's; `cpu` stands for each engine's own"
            raise InputError(cause, key=key)
        preset = PRESETS[name]
        shared = preset.shared if tier.shared is None else tier.shared
        if shared and name in _OWN.values():
            raise InputError("an engine's own host memory cannot be shared", key=f"{key}.shared")
        above = self.tiers[-1] if self.tiers else None
        chunk = tier.chunk_tokens or preset.chunk_tokens
        chunk = chunk or (above.chunk_tokens if above else self._settings.block_size)
        token_bytes = self._token_bytes(tier, shared, key)
        settings = TierSettings(
            name=tier.name,
            preset=name,
            shared=shared,
            capacity_bytes=self._capacity_bytes(tier, name, token_bytes, key),
            token_bytes=token_bytes,
            chunk_tokens=chunk,
            replica_gb_per_s=self._gb_per_s(tier, preset, shared, key),
            fleet_gb_per_s=(tier.gb_per_s if shared else None) or inf,
            latency_ms=tier.latency_ms,
            write=tier.write or "through",
            answers=(above or preset).answers if tier.answers is None else tier.answers,
            ttl_s=tier.ttl_s,
        )
        self._check(settings, above, key)
        self.tiers.append(settings)

    def _check(self, tier: TierSettings, above: TierSettings | None, key: str) -> None:
        block = self._settings.block_size
        if any(each.name == tier.name for each in self.tiers):
            raise InputError(f"two tiers are named '{tier.name}'", key=key)
        if above and above.shared and not tier.shared:
            raise InputError("a replica's own tiers must come before the shared ones", key=key)
        if tier.chunk_tokens % block:
            cause = f"{tier.chunk_tokens:,} is not a multiple of the engine's block of {block:,}"
            raise InputError(cause, key=f"{key}.chunk_tokens")
        source = above.chunk_tokens if above else block
        if tier.chunk_tokens != source and "back" in (tier.write, above and above.write):
            cause = f"must be {source:,}, as above it, for a tier that takes what is evicted"
            raise InputError(cause, key=f"{key}.chunk_tokens")
        if tier.write == "back" and not above and not self._settings.caching:
            raise InputError("back needs prefix caching, or nothing is evicted", key=f"{key}.write")
        tokens = tier.capacity_bytes // tier.token_bytes
        if not tier.shared and tier.write != "back" and tokens <= self._settings.kv_tokens:
            self._notes.append(
                f"The {tier.name} tier ({tokens:,} tokens) is no larger than the GPUs' KV, and"
                " mostly holds copies of it: their sizes do not add up."
            )

    def _token_bytes(self, tier: Tier, shared: bool, key: str) -> int:
        flags, shape = self._engine.flags, self._shape
        if self._stated_bytes:
            return self._stated_bytes
        if shape:  # every GPU has the whole of a latent; a shared store keeps one copy
            copies = 1 if shared and shape.kv_lora_rank else flags.tp
            return shape.kv_bytes_per_token(flags.tp, flags.kv_cache_dtype) * copies
        if tier.gib is not None:
            cause = "a size in GiB needs a known engine.model, or cache.kv_bytes_per_token"
            raise InputError(cause, key=key)
        self._notes.append(
            f"ASSUMED: a token's KV is {_ASSUMED_TOKEN_BYTES:,} bytes, as in Llama-3.1-70B, which"
            " sets the tiers' transfer times. Give engine.model or cache.kv_bytes_per_token."
        )
        return _ASSUMED_TOKEN_BYTES

    def _capacity_bytes(self, tier: Tier, preset: str, token_bytes: int, key: str) -> int:
        flags = self._engine.flags
        if tier.tokens is not None:
            return tier.tokens * token_bytes
        if tier.gib is not None:
            return int(tier.gib * GIB)
        if preset == "hicache" and isinstance(flags, SglangFlags):
            ratio = flags.hicache_ratio or _HICACHE_RATIO
            return int(ratio * self._settings.kv_tokens) * token_bytes
        if preset == "lmcache":
            return _LMCACHE_GIB * GIB * flags.tp
        raise InputError("needs a size: 'tokens' or 'gib'", key=key)

    def _gb_per_s(self, tier: Tier, preset: Preset, shared: bool, key: str) -> float:
        if tier.replica_gb_per_s and not shared:
            cause = "is for a shared tier; a replica's own has gb_per_s"
            raise InputError(cause, key=f"{key}.replica_gb_per_s")
        if stated := tier.replica_gb_per_s or tier.gb_per_s:
            return stated
        older = (self._engine.gpu or "").upper().startswith(_PCIE4_GPUS)
        link = _PCIE4_GB_PER_S if older else _PCIE5_GB_PER_S
        assumed = preset.gb_per_s or link * self._engine.flags.tp
        self._notes.append(
            f"The {tier.name} tier is taken to move {assumed:g} GB/s each way for each replica;"
            " gb_per_s in cache.tiers states yours."
        )
        return assumed
