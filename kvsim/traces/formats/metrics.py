"""The Prometheus metrics of a fleet, from which requests are drawn."""

from kvsim.traces.intake import Intake
from kvsim.traces.metrics import files
from kvsim.traces.metrics.traffic import traffic
from kvsim.traces.sources import Source
from kvsim.traces.trace import Trace

recognises = files.recognises


class Reader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._reading = files.Reading(intake.workload.date_order)

    def read(self, source: Source) -> None:
        self._reading.read(source)

    def compile(self) -> Trace:
        return traffic(self._reading.metrics(), self._intake)
