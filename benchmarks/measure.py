"""Whole-process time and memory, as the kernel counts them."""

import os
import subprocess
from statistics import median
from time import perf_counter
from typing import NamedTuple


class Usage(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mib: float
    output: str


def measure(command: list[str]) -> Usage:
    start = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Usage(cpu_s, perf_counter() - start, usage.ru_maxrss / 1024, output)


def side_by_side(commands: list[list[str]], repeats: int) -> list[Usage]:
    """The median of each command. They take turns, so that a busy minute hits them alike."""
    rounds = [[measure(command) for command in commands] for _ in range(repeats)]
    return [
        Usage(*(median(each[part] for each in runs) for part in range(3)), runs[0].output)
        for runs in zip(*rounds, strict=True)
    ]
