"""The price of a GPU type, however its name is spelled."""

import re
from collections.abc import Mapping

from kvsim.models.gpus import known_gpu
from kvsim.scenario.errors import InputError
from kvsim.scenario.prices import Prices

_KEY = "prices.gpu_hour"


def gpu_hour_price(prices: Prices, gpu: str) -> float:
    return for_gpu(prices.gpu_hour, gpu, _KEY, "price")


def for_gpu(
    table: Mapping[str, float], gpu: str, key: str, noun: str, default: float | None = None
) -> float:
    """An engine that names no GPU takes the only entry there is."""
    found = {
        value
        for name, value in table.items()
        if not gpu or _spelling(name, key) == _spelling(gpu, key)
    }
    if len(found) == 1:
        return found.pop()
    if not found and default is not None:
        return default
    if not gpu:
        raise InputError(f"needs engine.gpu, to say which {noun} applies", key=key)
    raise InputError(f"has {f'several {noun}s' if found else f'no {noun}'} for {gpu}", key=key)


def _spelling(name: str, key: str) -> str:
    try:
        gpu = known_gpu(name)
    except InputError as error:
        raise InputError(error.cause, key=key) from None
    return re.sub(r"[\W_]", "", (gpu.name if gpu else name).lower())
