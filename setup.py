"""Compile the hot modules with mypyc. Without a C compiler the same source runs interpreted."""

import os
import sys
from glob import glob

from setuptools import setup

# SimPy processes and msgspec types stay interpreted: mypyc supports neither well. Each group is
# one library, so that they compile side by side. Calls within a group are a little faster.
HOT = {
    "traces": (
        "scenario/units.py",
        "traces/arrivals.py",
        "traces/blocks.py",
        "traces/formats/mooncake.py",
        "traces/generators/draws.py",
        "traces/generators/loads.py",
        "traces/generators/mix.py",
        "traces/generators/texts.py",
        "traces/growth.py",
        "traces/id_rows.py",
        "traces/intake.py",
        "traces/reuse.py",
        "traces/segments.py",
        "traces/trace.py",
        "traces/tree.py",
        "traces/turns.py",
    ),
    "engines": (
        "models/cost.py",
        "sim/attempt.py",
        "sim/cache/[!_]*.py",
        "sim/engines/[!_]*.py",
        "sim/ordered.py",
        "sim/results/gaps.py",
    ),
    "fleet": (
        "calibration/client.py",
        "sim/fleet/clients.py",
        "sim/fleet/ingress.py",
        "sim/fleet/network.py",
        "sim/fleet/prompts.py",
        "sim/fleet/relay.py",
        "sim/fleet/routers/[!_]*.py",
        "sim/fleet/slow_start.py",
        "sim/fleet/warming.py",
        "sim/hosted/[!_]*.py",
    ),
    "results": (
        "sim/results/backlog.py",
        "sim/results/effort.py",
        "sim/results/misses.py",
        "sim/results/tally.py",
    ),
}


def extensions() -> list:
    if os.environ.get("KVSIM_COMPILE") == "0":
        return []
    from mypyc.build import mypycify

    groups = [
        (
            [path for pattern in patterns for path in sorted(glob(f"kvsim/{pattern}"))],
            f"kvsim.{name}",
        )
        for name, patterns in HOT.items()
    ]
    arguments = ["--follow-imports=silent", "--ignore-missing-imports"]
    arguments += [path for paths, _ in groups for path in paths]
    modules = mypycify(arguments, opt_level="2", debug_level="0", separate=groups)
    for module in modules:
        module.optional = True
        if sys.platform != "win32":
            # A fused multiply-add would round differently from the interpreter.
            module.extra_compile_args.append("-ffp-contract=off")
    return modules


setup(ext_modules=extensions(), options={"build_ext": {"parallel": os.cpu_count()}})
