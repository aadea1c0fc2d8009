"""Which provider, TTL or breakpoint plan is cheaper, and is the difference real?"""

from __future__ import annotations

from math import nan
from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

from kvsim.answer import Shown
from kvsim.scenario.errors import InputError
from kvsim.scenario.provider import Provider
from kvsim.scenario.types import Scenario
from kvsim.studies.bill import Bill
from kvsim.studies.billing.ledger import Ledger
from kvsim.studies.billing.types import BillSummary, Costs
from kvsim.studies.differences import Difference, Sample, differences
from kvsim.studies.metrics import Metric, Reading, Readings
from kvsim.studies.trials import Trials, traffic_key
from kvsim.studies.uncertainty import LEVEL, reseeded
from kvsim.traces.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

# For each successful request, since resamples differ in how many they have.
_COSTS = (
    Metric("total_cost", "cost/success", "money", False, 0.01, False),
    Metric("input_cost", "input cost/success", "money", False, 0.01, False),
)
_HITS = Metric("token_hit_rate", "token hits", "share", True, 0.002, False)


class BillSide(Struct, frozen=True):
    name: str
    summary: BillSummary


class BillMatch(Struct, frozen=True):
    """A difference's `model_error` is the range that best-effort caches leave open."""

    baseline: str
    name: str
    differences: list[Difference]


class BillComparisonSummary(Struct, frozen=True):
    level: float
    method: str
    resamples: int
    scenarios: list[BillSide]
    comparisons: list[BillMatch]
    notes: list[str]


class BillComparison(Shown):
    def __init__(self, summary: BillComparisonSummary) -> None:
        self.summary = summary

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each scenario after the first, and metric."""
        import pandas as pd

        rows = [
            {"scenario": match.name, **to_builtins(difference)}
            for match in self.summary.comparisons
            for difference in match.differences
        ]
        return pd.json_normalize(rows, sep="_")


def compare_bills(bills: dict[str, Bill], trials: Trials) -> BillComparison:
    if len({bill.summary.currency for bill in bills.values()}) > 1:
        raise InputError("the scenarios are priced in different currencies", "compare")
    samples = {
        name: Sample(_readings(bill.summary), [], _ends(bill)) for name, bill in bills.items()
    }
    sources = {name: trials.source(bill.scenario) for name, bill in bills.items()}
    for number in range(trials.resamples):
        traces = {source: source.trace(number) for source in set(sources.values())}
        for name, bill in bills.items():
            costs = _costs(reseeded(bill.scenario, number), traces[sources[name]])
            samples[name].resampled.append(_readings(costs))
    base, *others = bills
    notes = [note for source in sources.values() for note in source.notes]
    notes += [note for bill in bills.values() for note in bill.summary.notes]
    notes += [f"{name}: {line}" for name, bill in bills.items() for line in bill.summary.advice]
    if len({traffic_key(bill.scenario) for bill in bills.values()}) > 1:
        notes.append("The scenarios differ in workload or seed, so their traffic differs.")
    matches = [
        BillMatch(base, name, differences(samples[base], samples[name], same_steps=False))
        for name in others
    ]
    if not all(match.differences and match.differences[0].unit == "money" for match in matches):
        raise InputError("a scenario has no successful request", "compare")
    summary = BillComparisonSummary(
        LEVEL,
        " and ".join(dict.fromkeys(source.method for source in sources.values())),
        trials.resamples,
        [BillSide(name, bill.summary) for name, bill in bills.items()],
        matches,
        list(dict.fromkeys(notes)),
    )
    return BillComparison(summary)


def _costs(scenario: Scenario, trace: Trace, end: int | None = None) -> Costs:
    ledger = Ledger(scenario.provider or Provider(), trace, scenario.seed)
    return ledger.costs(ledger.simulate(end=end))


def _ends(bill: Bill) -> list[Readings]:
    if bill.summary.input_cost_low is None:
        return []
    return [_readings(_costs(bill.scenario, bill.ledger.trace, end)) for end in (0, 1)]


def _readings(costs: Costs) -> Readings:
    successes = costs.successes or nan
    found = {metric: Reading(getattr(costs, metric.name) / successes) for metric in _COSTS}
    return found | {_HITS: Reading(costs.token_hit_rate)}
