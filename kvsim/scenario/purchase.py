"""How nodes are bought and run, for `kvsim size --forecast`. docs/forecast.md has each key."""

from typing import Annotated

from msgspec import Meta, field

from kvsim.scenario.fields import Positive, Section, Share

Nodes = Annotated[int, Meta(ge=0, le=10**6)]
Money = Annotated[float, Meta(ge=0, le=1e12)]


class Purchase(Section, frozen=True):
    """The tables are by GPU type. Money is in the currency of `prices`."""

    gpus_per_node: Annotated[int, Meta(ge=1, le=1024)] = 8
    spare_nodes: Nodes = 1
    spare_share: Share = 0
    lead_weeks: Annotated[float, Meta(ge=0, le=520)] | None = None
    held_nodes: dict[str, Nodes] = field(default_factory=dict)
    node_kw: dict[str, Positive] = field(default_factory=dict)
    pue: Annotated[float, Meta(ge=1, le=10)] = 1
    node_price: dict[str, Annotated[float, Meta(gt=0, le=1e12)]] = field(default_factory=dict)
    life_months: Annotated[int, Meta(ge=1, le=600)] = 48
    kwh_price: Money = 0
    node_month: Money = 0

    def __post_init__(self) -> None:
        if self.kwh_price and not self.node_kw:
            raise ValueError("'kwh_price' needs 'node_kw'")
        if (self.kwh_price or self.node_month) and not self.node_price:
            raise ValueError("'kwh_price' and 'node_month' are costs of owning; add 'node_price'")
