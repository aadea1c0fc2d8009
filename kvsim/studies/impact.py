"""What does each change cost, against the same traffic without it?"""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import NEVER, PS_PER_S
from kvsim.sim.results.breakdown import round_window_s
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress, Simulation, collector_paused
from kvsim.studies.impact_types import ChangeImpact, ImpactSummary
from kvsim.studies.sharing.ranges import with_every_fit

if TYPE_CHECKING:
    import pandas as pd

    from kvsim.sim.fleet.occurrence import Occurrence
    from kvsim.studies.impact_figures import Comparison

_LONGEST_WINDOW_S = 60
_MOST_WINDOWS = 60


class Impact(Shown):
    """`result` is the scenario's run, and `baseline` that of its traffic with no change."""

    def __init__(self, result: Result, baseline: Result, summary: ImpactSummary) -> None:
        self.result = result
        self.baseline = baseline
        self.summary = summary

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each occurrence of a change."""
        import pandas as pd

        return pd.json_normalize(msgspec.to_builtins(self.summary.changes))


@repeatable
@with_every_fit
def impact(
    scenario: Source,
    overrides: Overrides = (),
    *,
    causes: bool = True,
    progress: Progress | None = None,
) -> Impact:
    """Simulate a scenario with and without its changes, and compare the two after each change.

    That takes three simulations. `causes` splits each latency spike, and takes three to five more.
    """
    document = load_document(scenario, overrides)
    try:
        with collector_paused():
            return _compare(document.convert(Scenario), causes, progress)
    except InputError as error:
        raise document.locate(error) from None


def _compare(scenario: Scenario, causes: bool, progress: Progress | None) -> Impact:
    from kvsim.studies.impact_figures import Comparison, Run
    from kvsim.studies.impact_runs import Variants

    if not scenario.changes:
        raise InputError("there is none to measure the impact of", key="changes")
    simulation = Simulation(scenario, progress)
    result = simulation.result
    baseline = simulation.result_of(msgspec.structs.replace(scenario, changes=()), "Baseline")
    runs, variants = (Run(result), Run(baseline)), Variants(simulation)
    ladder = variants.ladder(runs[0].columns, runs[1].columns) if causes else None
    window_s = scenario.slo.window_s or min(
        _LONGEST_WINDOW_S, round_window_s(result.span_s, _MOST_WINDOWS)
    )
    comparison = Comparison(*runs, variants.twin(), ladder, window_s)
    changes, notes = _each_change(comparison, [o for o in result.occurrences if o.change >= 0])
    if baseline.summary.overloaded:
        notes.append("The fleet is overloaded without the changes too, so recovery means little.")
    if causes and (result.summary.preemptions or baseline.summary.preemptions):
        notes.append(
            "KV memory runs out in this scenario, and the balanced runs need less of it, so part of"
            " lost capacity can show as imbalance."
        )
    summary = ImpactSummary(window_s, 2 + variants.count, changes, baseline.summary, notes)
    return Impact(result, baseline, summary)


def _each_change(
    comparison: Comparison, occurrences: list[Occurrence]
) -> tuple[list[ChangeImpact], list[str]]:
    """Each is watched until the first that begins after it has settled."""
    starts_ps = [*(each.start_ps for each in occurrences), NEVER]
    changes: list[ChangeImpact] = []
    notes = []
    watched_ps, lingers = 0, False  # of the earlier ones
    for place, occurrence in enumerate(occurrences):
        settled_ps = 0 if occurrence.end_ps == NEVER else occurrence.end_ps
        following = bisect_left(starts_ps, max(settled_ps, occurrence.start_ps + 1))
        until_ps = min(starts_ps[following], comparison.end_ps)
        entangled = lingers or occurrence.start_ps < watched_ps or starts_ps[place + 1] < until_ps
        if change := comparison.impact(occurrence, until_ps, entangled):
            changes.append(change)
            watched_ps, lingers = max(watched_ps, until_ps), change.recovery_s is None
        elif occurrence.start_ps < comparison.end_ps:
            at_s = occurrence.start_ps / PS_PER_S
            notes.append(f"No request came between the change at {at_s:,g} s and the next.")
    return changes, notes
