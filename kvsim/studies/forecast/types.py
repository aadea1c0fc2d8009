"""The answer of `kvsim size --forecast`, as `--json` prints it. docs/forecast.md has the fields."""

from datetime import date

from msgspec import Struct

from kvsim.models.timing import Basis
from kvsim.sim.results.types import SloCheck
from kvsim.studies.sizing.types import Reason


class Month(Struct, frozen=True):
    month: str
    users_scale: float
    context_scale: float
    replicas: int
    serving_nodes: int
    surge_nodes: int
    spare_nodes: int
    nodes: int  # the three together
    owned_nodes: int  # which never falls
    order_nodes: int
    order_by: date | None
    power_kw: float | None
    owned_cost: float | None
    rented_cost: float | None
    purchase_cost: float | None  # of the order; `owned_cost` has it spread over the nodes' life
    overloaded: bool
    slo: list[SloCheck]  # of the worst window
    overrides: list[str]  # for --set


class NodesAtError(Struct, frozen=True):
    """Of the month that needs the most."""

    step_scale: float
    serving_nodes: int | None


class NodePlan(Struct, frozen=True):
    """One set-up. With a `reason`, its months end before the first that no fleet serves."""

    name: str
    gpu: str
    months: list[Month]
    reason: Reason | None = None
    step_times: Basis | None = None
    owned_cost: float | None = None
    rented_cost: float | None = None
    model_error: list[NodesAtError] = []
    within_model_error: bool = False  # of the first


class Flip(Struct, frozen=True):
    """Below `flips_at`, `gpu` costs less than the cheapest other GPU type, `rival`."""

    basis: str  # "owned": the price of a node; "rented": that of a GPU-hour
    gpu: str
    rival: str
    price: float
    flips_at: float | None  # None if it would lose even for free


class ForecastSummary(Struct, frozen=True):
    plans: list[NodePlan]  # the best first
    ranked_by: str  # owned, rented or nodes
    reason: Reason | None
    flips: list[Flip]
    currency: str
    window_s: float
    runs: int
    notes: list[str]
