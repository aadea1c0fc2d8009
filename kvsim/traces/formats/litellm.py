"""LiteLLM's spend logs, as JSON or CSV."""

import re
from typing import TYPE_CHECKING

from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source

if TYPE_CHECKING:
    from kvsim.traces.bodies.spend_logs import SpendLogs


def recognises(source: Source) -> bool:
    start = source.head[: 2**16].lower()
    if source.head.lstrip().startswith((b"{", b"[")):
        keys = source.json_keys()
        return "proxy_server_request" in keys or {"starttime", "call_type"} <= keys
    return all(re.search(name, start) for name in (b"call.type", b"start.?time", b"prompt.tokens"))


def Reader(intake: Intake) -> "SpendLogs":
    from kvsim.traces.bodies.spend_logs import SpendLogs

    return SpendLogs(intake)
