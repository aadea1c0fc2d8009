"""GPUs, as far as the engines' defaults depend on them."""

import re
from typing import NamedTuple

from kvsim.scenario.errors import InputError, nearest


class Gpu(NamedTuple):
    name: str
    memory_mib: int


GPUS = (
    Gpu("A100-40GB", 40_960),
    Gpu("A100-80GB", 81_920),
    Gpu("L40S", 46_068),
    Gpu("H100", 81_559),
    Gpu("H100-PCIe", 81_559),
    Gpu("H200", 143_771),
    Gpu("H20", 97_871),
    Gpu("B200", 183_359),
    Gpu("MI300X", 196_592),
)


def find_gpu(name: str) -> Gpu:
    for gpu in GPUS:
        if _spelling(gpu.name) == _spelling(name):
            return gpu
    known = nearest(name, (gpu.name for gpu in GPUS))
    raise InputError(f"unknown GPU '{name}'; {known}", key="engine.gpu")


def _spelling(name: str) -> str:
    return re.sub(r"nvidia|sxm\d?|[\s_-]", "", name.lower())
