"""OpenTelemetry's GenAI spans."""

from typing import TYPE_CHECKING

from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source

if TYPE_CHECKING:
    from kvsim.traces.bodies.spans import Spans


def recognises(source: Source) -> bool:
    keys = source.json_keys()
    return (
        "resourcespans" in keys
        or any(key.startswith("gen_ai.") for key in keys)
        or ({"key", "stringvalue"} <= keys and b'"gen_ai.' in source.head)
    )


def Reader(intake: Intake) -> "Spans":
    from kvsim.traces.bodies.spans import Spans

    return Spans(intake)
