"""What `fleet.router_options` can say, under each product's own names and with its defaults."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fields import Count, Positive, Seconds, Section, Share, Tokens, TokensOrZero

KEY = "fleet.router_options"

Weight = Annotated[float, Meta(ge=0, le=1e9)]
OneOrMore = Annotated[float, Meta(ge=1, le=1e9)]
Interval = Annotated[float, Meta(ge=0.001, le=1e9)]


class CountsCharacters(Section, frozen=True):
    chars_per_token: Annotated[float, Meta(ge=0.1, le=100)] = 4  # traces hold no characters


class SglangOptions(CountsCharacters, frozen=True):
    cache_threshold: Share = 0.3
    balance_abs_threshold: Annotated[int, Meta(ge=0, le=10**12)] = 64
    balance_rel_threshold: OneOrMore = 1.5
    eviction_interval_secs: Interval = 60
    max_tree_size: Count = 2**26


class PowerOfTwoOptions(Section, frozen=True):
    worker_startup_check_interval: Seconds = 30


class LlmdIndexOptions(Section, frozen=True):
    """None takes the engine's block size and number of blocks."""

    block_size_tokens: Annotated[int, Meta(ge=64, le=10**6)] | None = None
    lru_capacity_per_server: Count | None = None
    max_prefix_tokens_to_match: Tokens = 131_072


class LlmdLoadOptions(Section, frozen=True):
    queue_weight: Weight = 2
    kv_cache_weight: Weight = 2
    refresh_metrics_interval_ms: OneOrMore = 50


class LlmdPreciseOptions(LlmdLoadOptions, frozen=True):
    prefix_weight: Weight = 3


class LlmdApproximateOptions(LlmdIndexOptions, frozen=True):
    prefix_weight: Weight = 3
    queue_weight: Weight = 2
    kv_cache_weight: Weight = 2
    refresh_metrics_interval_ms: OneOrMore = 50


class LlmdAffinityOptions(LlmdIndexOptions, frozen=True):
    affinity_threshold: Share = 0.8
    max_ttft_penalty_ms: Positive = 18_000
    peak_prefill_throughput: Positive = 15_928
    queue_threshold_tokens: Count = 4_194_304


class DynamoOptions(Section, frozen=True):
    router_kv_overlap_score_credit: Weight = 1
    router_kv_overlap_score_credit_decay: Weight = 0
    router_prefill_load_scale: Weight = 1
    router_decode_active_request_weight: Weight = 0
    router_temperature: Weight = 0
    router_kv_events: bool = True
    router_ttl_secs: Positive | None = None  # 120 without events

    def __post_init__(self) -> None:
        if self.router_kv_events and self.router_ttl_secs is not None:
            raise ValueError("'router_ttl_secs' needs 'router_kv_events: false'")


class PrefixAwareOptions(CountsCharacters, frozen=True):
    prefix_min_match_length: TokensOrZero = 0


class LoadAwareOptions(Section, frozen=True):
    loadaware_beta: Weight = 1


class BoundedLoadOptions(CountsCharacters, frozen=True):
    mean_load_factor: Annotated[float, Meta(ge=100, le=1e9)] = 125  # percent
    replication: Annotated[int, Meta(ge=1, le=1000)] = 256
    prefix_char_length: Tokens | None = None  # None hashes the session


class ServiceOptions(Section, frozen=True):
    clients: Annotated[int, Meta(ge=1, le=10**9)] = 1
    keepalive_s: Seconds = 5
    http2: bool = False


T = TypeVar("T", bound=Section)


def parse_options(given: Mapping[str, Any], kind: type[T]) -> T:
    document = Document()
    document.data = named_options(given, kind.__struct_fields__)
    try:
        return document.convert(kind)
    except InputError as error:
        raise InputError(error.cause, key=f"{KEY}.{error.key}".rstrip(".")) from None


def named_options(given: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """Options by their known names, however a product spells them: `--max-x`, `maxX`, `max_x`."""
    names = {_letters(name): name for name in known}
    options = {}
    for written, value in given.items():
        key, name = f"{KEY}.{written}", names.get(_letters(written))
        if not names:
            raise InputError("this router has no options", key=key)
        if name is None:
            raise InputError(f"unknown option; {nearest(written, names.values())}", key=key)
        if name in options:
            raise InputError(f"'{name}' is given twice", key=key)
        options[name] = value
    return options


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
