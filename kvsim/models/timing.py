"""How long things take on one replica, and how that is known."""

from typing import Literal, NamedTuple

from kvsim.models.cost import StepCost, StepRange
from kvsim.models.profile import Errors, FittedRange, FrontEndCost, Profile
from kvsim.scenario.types import Cost

Basis = Literal["given", "measured", "transferred", "estimated"]


class Timing(NamedTuple):
    cost: Cost
    front_end: FrontEndCost | None = None
    basis: Basis = "given"
    error: Errors | None = None
    range: FittedRange | None = None
    scale: float = 1

    def step_cost(self) -> StepCost:
        cost = StepCost(self.cost, self.scale)
        if most := self.range:
            cost.fitted = StepRange(
                most.step_tokens, most.decoders, most.context_tokens, most.attention_pairs
            )
        return cost


def measured(profile: Profile) -> Timing:
    return Timing(profile.cost, profile.front_end, "measured", profile.error, profile.range)
