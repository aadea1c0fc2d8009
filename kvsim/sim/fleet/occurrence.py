"""One time that a change happened."""

from dataclasses import dataclass


@dataclass
class Occurrence:
    change: int  # its place in the scenario's `changes`; -1 for the autoscaler's own
    kind: str
    start_ps: int
    end_ps: int  # when the fleet had settled; NEVER if it stalled
