"""Claude Code's transcripts, which have each response's usage but not the prompt that was sent."""

from typing import TYPE_CHECKING

from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source

if TYPE_CHECKING:
    from kvsim.traces.bodies.transcripts import Transcripts


def recognises(source: Source) -> bool:
    if not source.head.lstrip().startswith(b"{"):
        return False
    keys = source.json_keys()
    if keys & {"parentuuid", "leafuuid"}:
        return True
    is_exchange = keys & {"messages", "choices", "custom_id", "response"}
    return {"message", "usage", "input_tokens"} <= keys and not is_exchange


def Reader(intake: Intake) -> "Transcripts":
    from kvsim.traces.bodies.transcripts import Transcripts

    return Transcripts(intake)
