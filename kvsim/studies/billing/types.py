"""The figures of a bill. docs/bills.md describes each."""

from msgspec import Struct

from kvsim.models.providers import Terms


class Costs(Struct, frozen=True):
    """`input_cost` is the sum of the uncached, read, write and storage costs."""

    calls: int
    successes: int
    input_cost: float
    input_cost_uncached: float  # of the same calls with no caching
    output_cost: float
    total_cost: float
    total_cost_uncached: float
    cost_per_success: float | None
    uncached_cost: float
    read_cost: float
    write_cost: float
    storage_cost: float
    input_tokens: int
    uncached_tokens: int
    read_tokens: int
    written_tokens: int
    long_written_tokens: int  # of the written ones
    output_tokens: int
    token_hit_rate: float
    request_hit_rate: float
    reads_per_write: float | None
    break_even_reads_per_write: float | None  # None if a read saves nothing


class Writes(Struct, frozen=True):
    never_read_tokens: int
    never_read_cost: float
    expired_tokens: int
    concurrent_tokens: int
    out_of_reach_tokens: int
    changing_tokens: int


class Ending(Struct, frozen=True):
    calls: int
    cost: float | None  # None where a log does not show it


class Used(Struct, frozen=True):
    """What one model's calls were billed by."""

    terms: Terms
    breakpoints: str | None
    ttl_s: float
    prices: str


class BillSummary(Costs, frozen=True):
    """The leading figures are those of `basis`.

    Where the traffic has recorded usage, `recorded` and `simulated` cover the calls that have it.
    """

    basis: str
    currency: str
    requests: int
    sharing: str
    input_cost_low: float | None  # of the simulated figure, for a cache that promises nothing
    input_cost_high: float | None
    writes: Writes  # simulated
    outcomes: dict[str, Ending]
    recorded: Costs | None
    simulated: Costs | None
    models: list[Used]
    advice: list[str]
    notes: list[str]
