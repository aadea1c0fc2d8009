"""Compile the hot modules with mypyc. Without a C compiler the same source runs interpreted."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob

from setuptools import setup
from setuptools.command.build_ext import build_ext

# SimPy processes and msgspec types stay interpreted: mypyc supports neither well.
HOT = (
    "calibration/client.py",
    "models/cost.py",
    "scenario/units.py",
    "sim/attempt.py",
    "sim/cache/[!_]*.py",
    "sim/engines/[!_]*.py",
    "sim/fleet/clients.py",
    "sim/fleet/ingress.py",
    "sim/fleet/network.py",
    "sim/fleet/prompts.py",
    "sim/fleet/relay.py",
    "sim/fleet/routers/[!_]*.py",
    "sim/fleet/slow_start.py",
    "sim/fleet/warming.py",
    "sim/hosted/[!_]*.py",
    "sim/ordered.py",
    "sim/results/backlog.py",
    "sim/results/effort.py",
    "sim/results/gaps.py",
    "sim/results/misses.py",
    "sim/results/tally.py",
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
    "traces/json_rows.py",
    "traces/reuse.py",
    "traces/segments.py",
    "traces/trace.py",
    "traces/tree.py",
    "traces/turns.py",
)


class BuildOnAllCores(build_ext):
    """setuptools would compile the files of one library in turn."""

    def build_extensions(self) -> None:
        in_turn = self.compiler.compile

        def side_by_side(sources: list[str], **options: object) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda source: in_turn([source], **options)[0], sources))

        self.compiler.compile = side_by_side
        self.parallel = os.cpu_count()
        super().build_extensions()
        # Each module is a stub that loads the library, so without it they would hide the source.
        built = [self.get_ext_fullpath(each.name) for each in self.extensions]
        if not all(map(os.path.exists, built)):
            for path in filter(os.path.exists, built):
                os.remove(path)


def extensions() -> list:
    only_metadata = {"egg_info", "dist_info", "sdist"} & set(sys.argv)  # pip asks for it twice
    if only_metadata or os.environ.get("KVSIM_COMPILE") == "0":
        return []
    from mypyc.build import mypycify

    paths = [path for pattern in HOT for path in sorted(glob(f"kvsim/{pattern}"))]
    # One library: with several, mypyc could not know every subclass, and calls would be slower.
    modules = mypycify(
        ["--follow-imports=silent", "--ignore-missing-imports", *paths],
        opt_level="2",
        debug_level="0",
        multi_file=True,
        group_name="kvsim.hot",
    )
    # A fused multiply-add would round differently from the interpreter.
    flags = [] if sys.platform == "win32" else ["-ffp-contract=off"]
    if sys.platform == "linux":  # or calls between files would go through the linker's table
        flags += ["-fno-semantic-interposition", "-fno-plt"]
        modules[0].extra_link_args = ["-Wl,-Bsymbolic"]
    for module in modules:
        module.optional = True
        module.include_dirs = [*module.include_dirs, "build/kvsim"]  # the library's own headers
        module.extra_compile_args = [*module.extra_compile_args, *flags]
    return modules


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildOnAllCores})
