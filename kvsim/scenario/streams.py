"""Each random part has its own stream, so that changing one leaves the others' draws alone."""

from random import Random


def stream(seed: int, part: str) -> Random:
    return Random(f"{seed}/{part}")
