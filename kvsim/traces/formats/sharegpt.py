"""ShareGPT conversations."""

from typing import TYPE_CHECKING

from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source

if TYPE_CHECKING:
    from kvsim.traces.bodies.dialogues import Dialogues


def recognises(source: Source) -> bool:
    keys = source.json_keys()
    return "conversations" in keys and ("from" in keys or "role" in keys)


def Reader(intake: Intake) -> "Dialogues":
    from kvsim.traces.bodies.dialogues import Dialogues

    return Dialogues(intake)
