"""Compile the hot modules with mypyc. Without a C compiler the same source runs interpreted."""

import os
import sys
from glob import glob

from setuptools import setup

# SimPy processes and msgspec types stay interpreted: mypyc supports neither well.
HOT = (
    "kvsim/scenario/units.py",
    "kvsim/models/cost.py",
    "kvsim/traces/arrivals.py",
    "kvsim/traces/blocks.py",
    "kvsim/traces/generators/draws.py",
    "kvsim/traces/generators/loads.py",
    "kvsim/traces/generators/mix.py",
    "kvsim/traces/generators/texts.py",
    "kvsim/traces/growth.py",
    "kvsim/traces/formats/mooncake.py",
    "kvsim/traces/formats/mooncake_sessions.py",
    "kvsim/traces/id_rows.py",
    "kvsim/traces/intake.py",
    "kvsim/traces/reuse.py",
    "kvsim/traces/segments.py",
    "kvsim/traces/trace.py",
    "kvsim/traces/tree.py",
    "kvsim/traces/turns.py",
    "kvsim/calibration/client.py",
    "kvsim/sim/attempt.py",
    "kvsim/sim/ordered.py",
    "kvsim/sim/cache/[!_]*.py",
    "kvsim/sim/engines/[!_]*.py",
    "kvsim/sim/fleet/clients.py",
    "kvsim/sim/fleet/ingress.py",
    "kvsim/sim/fleet/prompts.py",
    "kvsim/sim/fleet/slow_start.py",
    "kvsim/sim/fleet/warming.py",
    "kvsim/sim/fleet/routers/[!_]*.py",
    "kvsim/sim/results/backlog.py",
    "kvsim/sim/results/effort.py",
    "kvsim/sim/results/gaps.py",
    "kvsim/sim/results/misses.py",
    "kvsim/sim/results/tally.py",
)


def extensions() -> list:
    if os.environ.get("KVSIM_COMPILE") == "0":
        return []
    from mypyc.build import mypycify

    paths = [path for pattern in HOT for path in sorted(glob(pattern))]
    options = ["--follow-imports=silent", "--ignore-missing-imports"]
    modules = mypycify([*options, *paths], opt_level="2", debug_level="0", group_name="kvsim.hot")
    for module in modules:
        module.optional = True
        if sys.platform != "win32":
            # A fused multiply-add would round differently from the interpreter.
            module.extra_compile_args.append("-ffp-contract=off")
    return modules


setup(ext_modules=extensions())
