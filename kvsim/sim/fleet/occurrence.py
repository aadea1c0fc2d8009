"""One time that a change happened."""

from dataclasses import dataclass

AUTOSCALER = -1


@dataclass
class Occurrence:
    change: int  # its place in the scenario's `changes`, or AUTOSCALER
    kind: str
    start_ps: int
    end_ps: int  # when the fleet had settled; NEVER if it stalled


def merged(occurrences: list[Occurrence]) -> list[Occurrence]:
    """A change to both pools is one occurrence, which ends when the later has settled."""
    found: dict[tuple[int, int], Occurrence] = {}
    for each in occurrences:
        first = found.setdefault((each.change, each.start_ps), each)
        first.end_ps = max(first.end_ps, each.end_ps)
    return list(found.values())
