"""The traffic that a command is given: a scenario's workload, or the files of a trace."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

Traffic = Source | Sequence[str | PathLike[str]]


def read_traffic(
    traffic: Traffic,
    overrides: Overrides = (),
    progress: Progress | None = None,
    *,
    recorded_times: bool = False,
    pool_models: bool = False,
) -> tuple[Scenario, Trace]:
    """A YAML file is a scenario; other files and folders make one trace.

    With `recorded_times`, the ties of a coarse clock are spread only if the workload says so.
    With `pool_models`, keeping models apart is left to whoever reads the trace next.
    """
    if isinstance(traffic, str | PathLike):
        traffic = [traffic]
    if isinstance(traffic, Sequence):
        is_scenario = len(traffic) == 1 and Path(traffic[0]).suffix.lower() in (".yaml", ".yml")
        traffic = traffic[0] if is_scenario else {"workload": {"trace": list(traffic)}}
    document = load_document(traffic, overrides)
    document.data.setdefault("engine", {"kind": "vllm"})  # traffic needs none
    report = progress or (lambda stage, done, total: None)
    try:
        scenario = document.convert(Scenario)
        workload = scenario.workload
        if recorded_times and workload.paths and workload.arrivals == "auto":
            workload = replace(workload, arrivals="exact")
        if pool_models and workload.paths:
            workload = replace(workload, pool_models=True)
        with collector_paused():
            trace = load_trace(workload, scenario.seed, lambda rows: report("Reading", rows, None))
        trace.paths = workload.paths
    except InputError as error:
        raise document.locate(error) from None
    return scenario, trace
