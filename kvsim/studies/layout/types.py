"""The answers of `kvsim layout`, as `--json` prints them. docs/layout.md defines the fields."""

from msgspec import Struct

from kvsim.studies.layout.inventory import SegmentRow
from kvsim.studies.prompt_costs import Costs, Price


class Break(Struct, frozen=True):
    segment: str
    requests: int
    input_share: float
    price: Price  # of the stranded tokens
    upper_bound: bool


class Order(Struct, frozen=True):
    written: list[str]
    best: list[str]
    moved: list[str]
    proven: bool


class Marking(Struct, frozen=True):
    segment: str
    saving: Price


class LayoutSummary(Struct, frozen=True):
    first_break: Break | None
    breaks: list[Break]  # in the order of the prompt
    orders: list[Order]  # one for each template; none for a log
    as_written: Costs
    reordered: Costs | None
    added_breakpoint: str | None  # the segment after which the reordered prompt has one more
    saving: Price | None
    breakpoint_alone: Marking | None  # what one more would save in the written order
    segments: list[SegmentRow]
    notes: list[str]


class Limit(Struct, frozen=True):
    name: str
    limit: float
    value: float
    met: bool


class ChangeSummary(Struct, frozen=True):
    first_difference: str | None
    differences: list[str]  # what is new about it
    rewarm: Price
    lasting: Price  # over the new scenario's requests; negative if it saves
    lasting_increase: float | None  # of a request's input cost, or of its prefill time
    old: Costs
    new: Costs
    limits: list[Limit]
    passed: bool
    segments: list[SegmentRow]
    notes: list[str]
