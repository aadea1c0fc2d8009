"""What every search needs: its input, a count of its runs, and cautions beside a pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.results.slo import limits_ms
from kvsim.sim.results.types import SloCheck
from kvsim.sim.simulation import Progress, collector_paused


@contextmanager
def scenario_with_slo(source: Source, overrides: Overrides) -> Iterator[Scenario]:
    """Errors within the block are given their place in the file."""
    document = load_document(source, overrides)
    try:
        scenario = document.convert(Scenario)
        if not limits_ms(scenario.slo):
            hint = "add `slo: {ttft_p99_ms: 2000, tpot_p99_ms: 50}`, or --set slo.ttft_p99_ms=2000"
            raise InputError(f"sizing needs a limit to meet; {hint}", key="slo")
        with collector_paused():
            yield scenario
    except InputError as error:
        raise document.locate(error) from None


class Runs:
    """Counts the runs of a search, for its progress line."""

    def __init__(self, progress: Progress | None) -> None:
        self.count = 0
        self._progress = progress

    def __call__(self) -> None:
        self.count += 1
        if self._progress:
            self._progress("Runs", self.count, None)

    def on_rows(self, rows: int) -> None:
        if self._progress:
            self._progress("Requests read", rows, None)


def cautions(scenario: Scenario, checks: list[SloCheck], failed: int) -> list[str]:
    notes = [
        f"{check.name} rests on too few requests ({check.samples:,}), so the answer may be luck."
        for check in checks
        if check.too_few_samples
    ]
    if failed:
        notes.append(
            f"SHEDS REQUESTS: {failed:,} are aborted, rejected or time out, which the SLO's"
            " percentiles allow."
        )
    if scenario.changes and scenario.slo.window_s is None:
        notes.append(
            "The SLO counts the whole run, so a bad minute after a change can pass; slo.window_s"
            " holds each window to it."
        )
    return notes
