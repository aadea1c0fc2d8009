"""Azure's LLM inference traces of 2023 and 2024, and the multimodal one."""

import re

from kvsim.traces.formats import table
from kvsim.traces.sources import Source


def recognises(source: Source) -> bool:
    return re.search(rb"(?i)context.?tokens\W+generated.?tokens", source.head[:4096]) is not None


class Reader(table.Reader):
    """Its columns have titles that any table may have."""
