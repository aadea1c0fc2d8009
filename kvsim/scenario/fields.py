"""The kinds of value that scenarios and profiles hold, with their limits."""

from typing import Annotated

from msgspec import Meta, Struct

from kvsim.scenario.units import MAX_TOKENS

Count = Annotated[int, Meta(ge=1, le=10**12)]
Tokens = Annotated[int, Meta(ge=1, le=MAX_TOKENS)]
TokensOrZero = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Milliseconds = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Pods = Annotated[int, Meta(ge=0)] | str


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass
