"""What the user pays for GPUs and storage. No price is bundled: buyers differ too much."""

from datetime import date
from typing import Annotated

from msgspec import Meta, field

from kvsim.scenario.fields import Positive, Section


class Prices(Section, frozen=True):
    gpu_hour: dict[str, Positive]
    gib_hour: dict[str, Annotated[float, Meta(ge=0, le=1e9)]] = field(default_factory=dict)
    currency: str = ""
    as_of: date | None = None
