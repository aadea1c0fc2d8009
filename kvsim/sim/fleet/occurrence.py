"""One time that a change happened."""

from dataclasses import dataclass

AUTOSCALER = -1


@dataclass
class Occurrence:
    change: int  # its place in the scenario's `changes`, or AUTOSCALER
    kind: str
    start_ps: int
    end_ps: int  # when the fleet had settled; NEVER if it stalled
