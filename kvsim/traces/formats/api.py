"""Bodies of OpenAI's, Anthropic's and Bedrock's APIs. A log may mix them."""

import re
from typing import TYPE_CHECKING

from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source

if TYPE_CHECKING:
    from kvsim.traces.bodies.exchanges import Exchanges

_OF_RESPONSES = {"choices", "object", "role", "stop_reason", "stopreason"}


def recognises(source: Source) -> bool:
    if not source.head.lstrip().startswith((b"{", b"[")):
        return False
    keys = source.json_keys()
    if "text_input" in keys or {"messages", "role"} <= keys or "custom_id" in keys:
        return True
    if "usagemetadata" in keys or ("usage" in keys and keys & _OF_RESPONSES):
        return True
    # In a table, `input` is a count. A body may also be JSON within a string.
    return bool(re.search(rb'\\"messages\\":\s*\[', source.head)) or (
        "model" in keys and bool(re.search(rb'"(input|prompt)"\s*:\s*("\D|\[)', source.head))
    )


def Reader(intake: Intake) -> "Exchanges":
    from kvsim.traces.bodies.exchanges import Exchanges

    return Exchanges(intake)
