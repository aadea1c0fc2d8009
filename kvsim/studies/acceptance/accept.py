"""`kvsim.accept`: the loads are made, run and judged."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import to_builtins

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies.acceptance import fleet, hosted
from kvsim.studies.acceptance.arms import Arms
from kvsim.studies.acceptance.gates import judge
from kvsim.studies.acceptance.loads import Load, make_loads
from kvsim.studies.acceptance.measured import find_results, read_arms
from kvsim.studies.acceptance.strata import recovered, strata_of
from kvsim.studies.acceptance.types import AcceptSummary, Basis, LoadRecord, Saving, Status
from kvsim.studies.billing.types import BillSummary
from kvsim.studies.sizing.common import Runs
from kvsim.traces.workload import load_trace

if TYPE_CHECKING:
    import pandas as pd


class Acceptance(Shown):
    def __init__(
        self,
        summary: AcceptSummary,
        loads: dict[str, Load],
        evidence: dict[str, Result],
        bill: BillSummary | None,
    ) -> None:
        self.summary = summary
        self.loads = loads
        self.evidence = evidence
        self.bill = bill  # of the whole mixed load, on a hosted API
        self.scenario = loads["mixed"].scenario
        self.trace = loads["mixed"].trace

    @cached_property
    def strata(self) -> pd.DataFrame:
        """A row for each stratum of each load."""
        import pandas as pd

        loads = self.summary.loads.items()
        rows = [{"load": name} | to_builtins(row) for name, load in loads for row in load.strata]
        return pd.json_normalize(rows)


@repeatable
def accept(
    scenario: Source,
    overrides: Overrides = (),
    *,
    measured: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Acceptance:
    """Judge caching by the scenario's `accept` section.

    `measured` is a folder with the results of real replays of the loads that `save_loads` wrote.
    """
    document = load_document(scenario, overrides)
    paths = {} if measured is None else find_results(Path(measured))
    runs, notes = Runs(progress), list[str]()
    try:
        with collector_paused():
            loaded = document.convert(Scenario)
            _check(loaded)
            trace = load_trace(loaded.workload, loaded.seed, runs.on_rows)
            trace.paths = loaded.workload.paths
            provider, bill = loaded.provider, None
            lifetime_s = hosted.lifetime_s(provider, trace) if provider else loaded.cache.ttl_s
            loads = make_loads(loaded, trace, lifetime_s)
            real = read_arms(paths, loads, notes)
            evidence: dict[str, Result] = {}
            if provider:
                arms, bill = hosted.bill_loads(loads)
                saving = hosted.saving_of(loads["mixed"], arms["mixed"])
                notes += [*bill.advice, *bill.notes]
            else:
                arms, evidence = fleet.run_loads(loads, runs)
                on, off = evidence.values()
                saving = fleet.saving_of(on, off, runs)
                notes += on.summary.notes
            return Acceptance(_summary(loads, arms, real, saving, notes), loads, evidence, bill)
    except InputError as error:
        raise document.locate(error) from None


def _check(scenario: Scenario) -> None:
    if scenario.clients.loop == "closed" or scenario.clients.concurrency:
        cause = "both arms need the same arrivals, so the loop must be open, with no concurrency"
        raise InputError(cause, key="clients")
    if scenario.provider and scenario.accept.recovery.after == "memory":
        cause = "a provider's memory is not modelled; choose version or expiry"
        raise InputError(cause, key="accept.recovery.after")
    if scenario.accept.invoice and not scenario.provider:
        raise InputError("is for a hosted API; a fleet saves GPUs", key="accept.invoice")


def _summary(
    loads: dict[str, Load],
    simulated: dict[str, Arms],
    measured: dict[str, Arms],
    saving: Saving,
    notes: list[str],
) -> AcceptSummary:
    budget = loads["mixed"].scenario.accept
    gates = judge(budget, loads, simulated, measured)
    statuses = {gate.status for gate in gates.values()}
    status: Status = "passed" if statuses == {"passed"} else "not evaluated"
    if "failed" in statuses or (budget.quality and not budget.quality.passed):
        status = "failed"
    records = {
        name: LoadRecord(
            load.definition,
            len(load.trace.requests),
            strata_of(load, simulated[name], measured.get(name)),
        )
        for name, load in loads.items()
    }
    sources: dict[Basis, dict[str, Arms]] = {"simulated": simulated, "measured": measured}
    back = {
        basis: recovered(loads["recovery"], arm)
        for basis, arms in sources.items()
        if "recovery" in arms and (arm := arms["recovery"].on) and arm.has_hits
    }
    if measured:
        notes = [
            "A replay has no returned answers, sessions or changes to the fleet, and shares whole"
            " ids only, so it may hit less than the simulation.",
            *notes,
        ]
    return AcceptSummary(
        status, gates, budget.quality or "not supplied", saving, records, back, notes
    )
