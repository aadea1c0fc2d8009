"""Simulated time is integer picoseconds, so that closed forms and single steps agree exactly."""

from typing import Final

PS_PER_S: Final = 10**12
PS_PER_MS: Final = 10**9
PS_PER_NS: Final = 10**3
NEVER: Final = 10**24

MAX_TOKENS: Final = 100_000_000
"""The longest prompt or answer that is accepted."""


def from_s(seconds: float) -> int:
    return round(seconds * 1e9) * PS_PER_NS
