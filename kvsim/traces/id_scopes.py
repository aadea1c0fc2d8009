"""Whether the ids of several files mean the same text, or each file numbers its own."""

from itertools import pairwise

SAMPLE_ROWS = 300
"""From the start of each file, where ids that restart would meet."""


def numbered_apart(samples: list[list[bytes]], overlap_in_time: bool) -> bool:
    """`samples` has the ids of each file's first rows.

    A chained id has one parent, so another parent in another file proves other text. Without such
    proof, files are apart if two count up from the start, unless one carries on the other's clock.
    """
    everywhere: dict[bytes, bytes] = {}
    chained, conflict, restarts = True, False, 0
    for rows in samples:
        parents: dict[bytes, bytes] = {}
        for ids in rows:
            for parent, child in pairwise([b"", *ids.split(b",")[:-1]]):
                chained &= parents.setdefault(child, parent) == parent
        conflict |= any(everywhere.setdefault(*pair) != pair[1] for pair in parents.items())
        restarts += _counts_up(parents)
    if chained:
        return conflict or (restarts > 1 and overlap_in_time)
    return restarts > 1


def _counts_up(ids: dict[bytes, bytes]) -> bool:
    """Whether they are all the numbers from 0 or 1."""
    first = 0 if b"0" in ids else 1
    return bool(ids) and all(b"%d" % (first + number) in ids for number in range(len(ids)))
