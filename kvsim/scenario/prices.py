"""What the user pays for GPUs. No price is bundled: they differ too much between buyers."""

from datetime import date

from kvsim.scenario.fields import Positive, Section


class Prices(Section, frozen=True):
    gpu_hour: dict[str, Positive]
    currency: str = ""
    as_of: date | None = None
