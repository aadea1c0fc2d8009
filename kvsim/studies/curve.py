"""How does the hit rate of one pooled cache depend on its capacity and TTL?"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from math import isfinite
from os import PathLike
from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

from kvsim.answer import Shown, repeatable
from kvsim.models.shapes import find_model
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.loading import Overrides
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.traffic import Traffic, read_traffic
from kvsim.traces.reuse import UNLIMITED, Reuse
from kvsim.traces.trace import Trace

if TYPE_CHECKING:
    from pandas import DataFrame

POOLED = (
    "One pooled cache that starts empty, with text usable as soon as it arrives. A fleet splits"
    " its cache and holds running requests in it, which costs hits: `kvsim run` simulates that."
)
KNEE_PERCENT = 90
MAX_POINTS = 100_000
GIB = 2**30

_PERCENTS = [50, KNEE_PERCENT, 99, 100]
_TTLS_S = (1, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 86_400, 7 * 86_400)
_DEFAULT_CAPACITIES = 12
_KV_DTYPES = ("auto", "bf16", "bfloat16", "fp16", "float16", "fp8", "fp8_e4m3", "fp8_e5m2")


class Point(Struct, frozen=True):
    """None is no limit."""

    capacity_tokens: int | None
    capacity_gib: float | None
    ttl_s: float | None
    hit_tokens: int
    token_hit_rate: float
    token_hit_rate_with_answers: float


class Need(Struct, frozen=True):
    """The least capacity with no TTL, or else the least TTL, for a share of the ideal hits."""

    percent_of_ideal: int
    capacity_tokens: int
    capacity_gib: float | None
    ttl_s: float


class CurveSummary(Struct, frozen=True):
    requests: int
    input_tokens: int
    span_s: float
    sharing: str
    ideal_token_hit_rate: float
    ideal_token_hit_rate_with_answers: float
    kv_bytes_per_token: int | None
    knee: Need | None
    needs: list[Need]
    points: list[Point]
    notes: list[str]


class Curve(Shown):
    """`summary` has the figures, and `table` its points. `at` gives others without rereading."""

    def __init__(self, trace: Trace, kv_bytes_per_token: int | None) -> None:
        self.trace = trace
        self.input_tokens = sum(request.input_tokens for request in trace.requests)
        self.kv_bytes_per_token = kv_bytes_per_token
        with collector_paused():
            self.prompts, self.answers = Reuse(trace, False), Reuse(trace, True)
        self.summary: CurveSummary

    @cached_property
    def table(self) -> DataFrame:
        from pandas import DataFrame

        return DataFrame(to_builtins(self.summary.points))

    def at(self, capacity_tokens: Iterable[int] = (), ttl_s: Iterable[float] = ()) -> list[Point]:
        """Every pair of a capacity and a TTL, in the order given. An empty list is no limit."""
        capacities: list[int | None] = [*capacity_tokens] or [None]
        ttls_s: list[float | None] = [*ttl_s] or [None]
        if len(capacities) * len(ttls_s) > MAX_POINTS:
            raise InputError(f"a curve has at most {MAX_POINTS:,} points")
        sizes = [UNLIMITED if each is None else each for each in capacities]
        ttls_ps = [UNLIMITED if each is None else from_s(each) for each in ttls_s]
        columns, rows = ({x: i for i, x in enumerate(sorted({*xs}))} for xs in (sizes, ttls_ps))
        grids = [reuse.hit_tokens([*columns], [*rows]) for reuse in (self.prompts, self.answers)]
        points = []
        for ttl, ttl_ps in zip(ttls_s, ttls_ps, strict=True):
            for capacity, size in zip(capacities, sizes, strict=True):
                hits, more = (grid[rows[ttl_ps]][columns[size]] for grid in grids)
                rates = hits / self.input_tokens, more / self.input_tokens
                points.append(Point(capacity, self._gib(capacity), ttl, hits, *rates))
        return points

    def needs(self) -> list[Need]:
        """Empty if nothing is reused."""
        capacities = self.prompts.capacities_for(_PERCENTS)
        ttls_ps = self.prompts.ttls_ps_for(_PERCENTS)
        return [
            Need(percent, capacity, self._gib(capacity), ttl_ps / PS_PER_S)
            for percent, capacity, ttl_ps in zip(_PERCENTS, capacities, ttls_ps, strict=False)
        ]

    def _gib(self, tokens: int | None) -> float | None:
        size = self.kv_bytes_per_token
        return None if tokens is None or size is None else tokens * size / GIB


@repeatable
@with_every_fit
def curve(
    traffic: Traffic,
    overrides: Overrides = (),
    *,
    capacity_tokens: Iterable[float] = (),
    capacity_gib: Iterable[float] = (),
    ttl_s: Iterable[float] = (),
    model: str | PathLike[str] | None = None,
    kv_cache_dtype: str | None = None,
    progress: Progress | None = None,
) -> Curve:
    """The hit rate of an LRU cache at every pair of a capacity and an idle TTL.

    With neither given, there are capacities with no TTL, then TTLs with no limit of capacity.
    A `model` turns tokens into GiB. Bad input raises InputError.
    """
    token_bytes, notes = _token_bytes(model, kv_cache_dtype)
    capacities = [int(each) for each in _checked(capacity_tokens, "capacity")]
    for gib in _checked(capacity_gib, "capacity"):
        if token_bytes is None:
            raise InputError("a capacity in GiB needs a model")
        capacities.append(int(gib * GIB / token_bytes))
    ttls_s = _checked(ttl_s, "TTL")
    _, trace = read_traffic(traffic, overrides, progress, recorded_times=True)

    answer = Curve(trace, token_bytes)
    needs, span_s = answer.needs(), span_s_of(trace)
    if capacities or ttls_s:
        points = answer.at(capacities, ttls_s)
    else:
        enough = needs[-1] if needs else Need(100, 1, None, 0)
        ttls_s = [*_TTLS_S[: 1 + sum(each < enough.ttl_s for each in _TTLS_S)]]
        points = answer.at(_round_capacities(enough.capacity_tokens)) + answer.at((), ttls_s)
    if trace.block_size > 1:
        notes.append(f"Capacity is used in the trace's blocks of {trace.block_size:,} tokens.")
    if any(each > span_s for each in ttls_s):
        notes.append(f"The trace lasts {span_s:,.0f} s, so it cannot show what longer TTLs gain.")
    answer.summary = CurveSummary(
        requests=len(trace.requests),
        input_tokens=answer.input_tokens,
        span_s=span_s,
        sharing=trace.sharing,
        ideal_token_hit_rate=sum(answer.prompts.hits) / answer.input_tokens,
        ideal_token_hit_rate_with_answers=sum(answer.answers.hits) / answer.input_tokens,
        kv_bytes_per_token=token_bytes,
        knee=needs[_PERCENTS.index(KNEE_PERCENT)] if needs else None,
        needs=needs,
        points=points,
        notes=[POOLED, *trace.notes, *notes],
    )
    return answer


def span_s_of(trace: Trace) -> float:
    return (trace.requests[-1].arrival_ps - trace.requests[0].arrival_ps) / PS_PER_S


def _checked(values: Iterable[float], what: str) -> list[float]:
    values = list(values)
    for value in values:
        if not isfinite(value) or not 0 <= value <= 1e18:
            raise InputError(f"expected a {what} from 0 to 1e18, not {value:g}")
    return values


def _round_capacities(enough: int) -> list[int]:
    """Steps of 1, 2 and 5, up to the first that is enough."""
    steps = [digit * 10**power for power in range(3, 19) for digit in (1, 2, 5)]
    return steps[: 1 + sum(each < enough for each in steps)][-_DEFAULT_CAPACITIES:]


def _token_bytes(
    model: str | PathLike[str] | None, kv_cache_dtype: str | None
) -> tuple[int | None, list[str]]:
    if model is None:
        if kv_cache_dtype:
            raise InputError("a KV cache type needs a model")
        return None, []
    dtype = (kv_cache_dtype or "auto").lower()
    if dtype not in _KV_DTYPES:
        raise InputError(f"unknown KV cache type '{dtype}'; {nearest(dtype, _KV_DTYPES)}")
    shape = find_model(str(model))
    size = shape.kv_bytes_per_token(1, dtype)
    note = (
        f"GiB are one copy of the KV of {shape.name}, at {size:,} bytes a token. Tensor"
        " parallelism keeps several copies of latent attention, or beyond a GPU for each KV head."
    )
    if shape.hybrid:
        note += (
            " This model is a hybrid: sliding windows count in full, and linear state not at all."
        )
    return size, [note]
