"""GPUs: their memory, and the peaks on their makers' data sheets."""

import re
from typing import NamedTuple

from kvsim.scenario.errors import InputError, nearest


class Gpu(NamedTuple):
    """Arithmetic peaks are dense: data sheets often print twice as much, for sparse weights."""

    name: str
    memory_mib: int  # as nvidia-smi or rocm-smi prints it
    tflops_16bit: float
    tflops_fp8: float | None
    tflops_fp4: float | None
    memory_gb_per_s: float
    link_gb_per_s: float  # to the other GPUs of a server, one way

    @property
    def amd(self) -> bool:
        return self.name.startswith("MI")

    def peak_tflops(self, weight_type: str) -> float:
        """Weights of a type that the GPU cannot multiply are widened to 16 bits first."""
        fp4 = self.tflops_fp4
        peaks = {"fp8": self.tflops_fp8, "nvfp4": fp4, "mxfp4": fp4}
        return peaks.get(weight_type) or self.tflops_16bit


GPUS = (
    Gpu("T4", 15_360, 65, None, None, 320, 16),
    Gpu("A10", 23_028, 125, None, None, 600, 32),
    Gpu("A10G", 23_028, 70, None, None, 600, 32),
    Gpu("A30", 24_576, 165, None, None, 933, 32),
    Gpu("A100-40GB", 40_960, 312, None, None, 1555, 300),
    Gpu("A100-80GB", 81_920, 312, None, None, 2039, 300),
    Gpu("A100-PCIe-40GB", 40_960, 312, None, None, 1555, 32),
    Gpu("A100-PCIe-80GB", 81_920, 312, None, None, 1935, 32),
    Gpu("L4", 23_034, 121, 242, None, 300, 32),
    Gpu("L40", 46_068, 181, 362, None, 864, 32),
    Gpu("L40S", 46_068, 362, 733, None, 864, 32),
    Gpu("RTX-4090", 24_564, 165, 330, None, 1008, 32),
    Gpu("RTX-5090", 32_607, 210, 419, 1676, 1792, 64),
    Gpu("RTX-PRO-6000", 97_887, 504, 1008, 2015, 1792, 64),
    Gpu("RTX-PRO-6000-Server", 97_887, 468, 936, 1871, 1597, 64),
    Gpu("H100", 81_559, 989, 1979, None, 3350, 450),
    Gpu("H100-PCIe", 81_559, 756, 1513, None, 2000, 64),
    Gpu("H100-NVL", 95_830, 835, 1671, None, 3900, 300),
    Gpu("H800", 81_559, 989, 1979, None, 3350, 200),
    Gpu("H200", 143_771, 989, 1979, None, 4800, 450),
    Gpu("H200-NVL", 143_771, 835, 1671, None, 4800, 450),
    Gpu("H20", 97_871, 148, 296, None, 4000, 450),
    Gpu("B200", 183_359, 2250, 4500, 9000, 7700, 900),
    Gpu("B300", 275_040, 2250, 4500, 14_000, 7750, 900),
    Gpu("GB200", 189_471, 2500, 5000, 10_000, 8000, 900),
    Gpu("GB300", 284_208, 2500, 5000, 15_000, 8000, 900),
    Gpu("MI300X", 196_592, 1307, 2615, None, 5300, 448),
    Gpu("MI325X", 262_128, 1307, 2615, None, 6000, 448),
    Gpu("MI355X", 294_896, 2517, 5033, 10_066, 8000, 538),
)

_SIZE = r"(?<![a-z\d])(\d{2,3}) ?g(?:i?b)?\b"
_NOISE = (
    r"nvidia|amd|instinct|geforce|tesla|blackwell|workstation|edition"
    r"|sxm\d?|hbm\de?|hgx|oam|nvl72|\W"
)


def find_gpu(name: str) -> Gpu:
    matches = _matches(name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        cause = f"'{name}' could be {' or '.join(gpu.name for gpu in matches)}; say which"
    else:
        cause = f"unknown GPU '{name}'; {nearest(name.upper(), (gpu.name for gpu in GPUS))}"
    raise InputError(cause, key="engine.gpu")


def known_gpu(name: str) -> Gpu | None:
    """None for hardware that is not in the table. A name that fits two cards is an error."""
    return find_gpu(name) if _matches(name) else None


def _matches(name: str) -> list[Gpu]:
    if exact := [gpu for gpu in GPUS if gpu.name == name]:
        return exact
    card, size_gb = _spelling(name)
    # Advertised sizes are up to 7% above the memory that the driver reports.
    return [
        gpu
        for gpu in GPUS
        if _spelling(gpu.name)[0] == card
        and (size_gb is None or 0.92 < gpu.memory_mib / 1024 / max(size_gb, 1) < 1.02)
    ]


def _spelling(name: str) -> tuple[str, int | None]:
    text = name.lower().replace("_", " ")
    size = re.search(_SIZE, text)
    return re.sub(f"{_SIZE}|{_NOISE}", "", text), int(size[1]) if size else None
