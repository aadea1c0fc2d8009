"""The price of a GPU type, however its name is spelled."""

import re

from kvsim.models.gpus import known_gpu
from kvsim.scenario.errors import InputError
from kvsim.scenario.prices import Prices

_KEY = "prices.gpu_hour"


def gpu_hour_price(prices: Prices, gpu: str) -> float:
    """An engine that names no GPU takes the only price there is."""
    found = {
        price
        for name, price in prices.gpu_hour.items()
        if not gpu or _spelling(name) == _spelling(gpu)
    }
    if len(found) == 1:
        return found.pop()
    if not gpu:
        raise InputError("needs engine.gpu, to say which price applies", key=_KEY)
    raise InputError(f"has {'several prices' if found else 'no price'} for {gpu}", key=_KEY)


def _spelling(name: str) -> str:
    try:
        gpu = known_gpu(name)
    except InputError as error:
        raise InputError(error.cause, key=_KEY) from None
    return re.sub(r"[\W_]", "", (gpu.name if gpu else name).lower())
