"""BurstGPT, with or without the session ids and elapsed times of its later files."""

import re

from kvsim.traces.formats import table
from kvsim.traces.sources import Source


def recognises(source: Source) -> bool:
    start = source.head[:4096]
    titles = (rb"request.?tokens", rb"response.?tokens", rb"log.?type")
    return all(re.search(title, start, re.IGNORECASE) for title in titles)


class Reader(table.Reader):
    time_unit = "s"
    empty_answer_is_failure = True
