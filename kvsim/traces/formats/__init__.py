"""Trace formats. Each is a module with `recognises(source)` and a `Reader`."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

from kvsim.scenario.errors import InputError, nearest
from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source, open_source
from kvsim.traces.trace import Trace

# In the order in which they are tried. A module is imported when its turn comes.
FORMATS = {
    "mooncake": "mooncake",
}


class Reader(Protocol):
    """Made from an Intake. It is given each of the trace's files, and then compiles them."""

    def read(self, source: Source) -> None: ...

    def compile(self) -> Trace: ...


def read_trace(intake: Intake) -> Trace:
    name = intake.workload.format
    if name is not None and name not in FORMATS:
        cause = f"unknown format '{name}'; {nearest(name, FORMATS)}"
        raise InputError(cause, key="workload.format")
    reader: Reader | None = None
    for path in map(Path, intake.workload.paths):
        if not path.exists():
            raise InputError(f"no such file: {path}", key="workload.trace")
        with open_source(path) as source:
            name = name or _recognise(source)
            reader = reader or import_module(f"{__name__}.{FORMATS[name]}").Reader(intake)
            reader.read(source)
    assert reader is not None
    assert name is not None
    trace = reader.compile()
    trace.format = name
    return trace


def _recognise(source: Source) -> str:
    for name, module in FORMATS.items():
        if import_module(f"{__name__}.{module}").recognises(source):
            return name
    return "mooncake"  # whose reader says what is missing
