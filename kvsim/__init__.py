"""A capacity simulator for LLM serving."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kvsim.models.memory import Memory
    from kvsim.reports.files import save_plot, save_report, save_requests
    from kvsim.scenario.errors import InputError
    from kvsim.scenario.loading import load_scenario
    from kvsim.scenario.types import Scenario
    from kvsim.sim.results.result import Result
    from kvsim.sim.results.types import Summary
    from kvsim.studies.memory import memory
    from kvsim.studies.run import demo, run

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Memory",
    "Result",
    "Scenario",
    "Summary",
    "demo",
    "load_scenario",
    "memory",
    "run",
    "save_plot",
    "save_report",
    "save_requests",
]

# Imported on first use, so that `kvsim --help` loads none of them.
_HOMES = {
    "InputError": "scenario.errors",
    "Memory": "models.memory",
    "Result": "sim.results.result",
    "Scenario": "scenario.types",
    "Summary": "sim.results.types",
    "demo": "studies.run",
    "load_scenario": "scenario.loading",
    "memory": "studies.memory",
    "run": "studies.run",
    "save_plot": "reports.files",
    "save_report": "reports.files",
    "save_requests": "reports.files",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'kvsim' has no attribute '{name}'")
        return getattr(import_module(f"kvsim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
