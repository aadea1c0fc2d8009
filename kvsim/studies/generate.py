"""`kvsim trace generate`."""

from collections.abc import Mapping
from pathlib import Path

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.studies.traffic import read_traffic
from kvsim.traces.generators.presets import KEY, PRESETS
from kvsim.traces.trace import Trace


def generate_trace(source: Source = "chat", overrides: Overrides = ()) -> Trace:
    """The traffic of a preset, or of a scenario's `workload.generate`, which overrides may omit."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() not in (".yaml", ".yml"):
        kind = str(source).lower().replace("_", "-")
        if kind not in PRESETS:
            cause = f"is neither a .yaml scenario nor a preset; {nearest(kind, PRESETS)}"
            raise InputError(cause, source)
        source = {"workload": {"generate": {"kind": kind}}}
    if isinstance(overrides, Mapping):
        overrides = {_in_full(key): value for key, value in overrides.items()}
    else:
        texts = [overrides] if isinstance(overrides, str) else overrides
        overrides = [_in_full(text) for text in texts]
    document = load_document(source, overrides)
    workload = document.data.get("workload")
    if isinstance(workload, dict) and "generate" not in workload:
        cause = "has no 'generate'; `kvsim trace convert` writes recorded traffic"
        raise document.locate(InputError(cause, key="workload"))
    return read_traffic(source, overrides)[1]


def _in_full(override: str) -> str:
    first = override.partition("=")[0].partition(".")[0].strip().lower()
    return override if first in Scenario.__struct_fields__ else f"{KEY}.{override.strip()}"
