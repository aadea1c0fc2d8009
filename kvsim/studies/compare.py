"""Which scenario is better, and is the difference real?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.models.deployment import NAMES, resolve
from kvsim.models.timing import Timing
from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.grid import Vary, grid, label, with_point
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.results.types import Summary
from kvsim.sim.simulation import Progress
from kvsim.studies.bill import checked_bill
from kvsim.studies.billing.compare import BillComparison, compare_bills
from kvsim.studies.differences import Difference, Sample, differences
from kvsim.studies.engine_ladder import Pair, Rung, ladder, unequal_evidence, why_no_ladder
from kvsim.studies.engine_switch import switched
from kvsim.studies.metrics import readings
from kvsim.studies.sharing.ranges import with_every_fit
from kvsim.studies.trials import Trials, Variant, traffic_key
from kvsim.studies.uncertainty import LEVEL, RESAMPLES, scales_for, step_error

if TYPE_CHECKING:
    import pandas as pd

MAX_SCENARIOS = 12

Footing = Literal["as given", "equal KV", "equal KV and step cost"]


class Side(Struct, frozen=True):
    name: str
    step_error: float
    slo_met_share: float | None  # of the resamples
    summary: Summary


class Contrast(Struct, frozen=True):
    footing: Footing
    kv_tokens: tuple[int, int]
    differences: list[Difference]


class Match(Struct, frozen=True):
    """One scenario against the baseline. The first contrast is the one to decide by."""

    baseline: str
    name: str
    same_traffic: bool
    contrasts: list[Contrast]
    unequal_evidence: str | None
    ladder: list[Rung]
    step_cost_of: str | None


class ComparisonSummary(Struct, frozen=True):
    level: float
    method: str
    resamples: int
    scenarios: list[Side]
    comparisons: list[Match]
    notes: list[str]


class Comparison(Shown):
    def __init__(self, summary: ComparisonSummary, evidence: dict[str, Result]) -> None:
        self.summary = summary
        self.evidence = evidence

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each scenario after the first, footing and metric."""
        import pandas as pd

        rows = [
            {"scenario": match.name, "footing": contrast.footing, **to_builtins(difference)}
            for match in self.summary.comparisons
            for contrast in match.contrasts
            for difference in contrast.differences
        ]
        return pd.json_normalize(rows, sep="_")


class _Entry(NamedTuple):
    name: str
    scenario: Scenario
    document: Document


@repeatable
@with_every_fit
def compare(
    scenarios: Source | Sequence[Source],
    overrides: Overrides = (),
    *,
    vary: Vary = (),
    resamples: int = RESAMPLES,
    progress: Progress | None = None,
) -> Comparison | BillComparison:
    """Compare scenarios with the first. Each is taken at every point of `vary`."""
    trials = Trials(resamples, progress)
    notes: list[str] = []
    entries = _entries(scenarios, overrides, vary, notes)
    if any(entry.scenario.provider for entry in entries):
        return _compare_hosted(entries, trials)
    evidence = {}
    for entry in entries:
        with _located(entry):
            evidence[entry.name] = trials.result(entry.scenario)
    plans = [_Plan(entries[0], entry, trials, notes) for entry in entries[1:]]
    trials.resample([each for plan in plans for pair in plan.pairs.values() for each in pair])
    sources = [trials.source(entry.scenario) for entry in entries]
    notes += [note for source in sources for note in source.notes]
    summary = ComparisonSummary(
        LEVEL,
        " and ".join(dict.fromkeys(source.method for source in sources)),
        resamples,
        [_side(entry, trials) for entry in entries],
        [plan.match() for plan in plans],
        list(dict.fromkeys(notes)),
    )
    return Comparison(summary, evidence)


def _compare_hosted(entries: list[_Entry], trials: Trials) -> BillComparison:
    bills = {}
    for entry in entries:
        with _located(entry):
            if entry.scenario.provider is None:
                raise InputError("is missing; a fleet is not compared with a bill", key="provider")
            bills[entry.name] = checked_bill(entry.scenario, trials.trace(entry.scenario))
    return compare_bills(bills, trials)


@contextmanager
def _located(entry: _Entry) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise entry.document.locate(error) from None


def _entries(
    scenarios: Source | Sequence[Source], overrides: Overrides, vary: Vary, notes: list[str]
) -> list[_Entry]:
    sources = (
        [scenarios] if isinstance(scenarios, str | PathLike | Mapping | Scenario) else scenarios
    )
    points = grid(vary, MAX_SCENARIOS)
    if not 2 <= (count := len(sources) * len(points)) <= MAX_SCENARIOS:
        cause = f"expected 2 to {MAX_SCENARIOS} scenarios, not {count}"
        raise InputError(f"{cause}: name several, or use --vary KEY=V1,V2", "compare")
    shared = with_point(overrides, {})
    entries = []
    for source, name in zip(sources, _names(sources), strict=True):
        for point in points:
            changes = with_point(shared, point)
            kind = label(changes.pop("engine.kind")) if "engine.kind" in point else None
            document = load_document(source, changes)
            scenario = document.convert(Scenario)
            words = [name] * (len(sources) > 1) + [_word(*each) for each in point.items()]
            entry = _Entry(", ".join(words), scenario, document)
            if kind is not None:
                if kind.lower() not in NAMES:
                    raise InputError(f"expected vllm or sglang, not '{kind}'", "--vary engine.kind")
                with _located(entry):
                    engine, more = switched(scenario.engine, kind.lower())
                entry = entry._replace(scenario=replace(scenario, engine=engine))
                notes += more
            entries.append(entry)
    return _distinct(entries)


def _names(sources: Sequence[Source]) -> list[str]:
    """Files by their stems, or by their paths where stems repeat; the rest by letters."""
    paths = [Path(each) if isinstance(each, str | PathLike) else None for each in sources]
    distinct = {path for path in paths if path}
    short = len({path.stem for path in distinct}) == len(distinct)
    return [
        (path.stem if short else str(path)) if path else chr(ord("A") + place)
        for place, path in enumerate(paths)
    ]


def _word(key: str, value: object) -> str:
    speaks_for_itself = isinstance(value, str) and key in ("engine.kind", "fleet.router")
    return label(value) if speaks_for_itself else f"{key.rpartition('.')[2]}={label(value)}"


def _distinct(entries: list[_Entry]) -> list[_Entry]:
    names = [entry.name for entry in entries]
    return [
        entry._replace(name=f"{entry.name} ({place + 1})") if names.count(entry.name) > 1 else entry
        for place, entry in enumerate(entries)
    ]


def _side(entry: _Entry, trials: Trials) -> Side:
    variant = Variant(entry.scenario)
    summary = trials.summary(variant)
    met = sum(bool(each.slo_met) for each in trials.resampled(variant)) / trials.resamples
    return Side(entry.name, step_error(summary.step_times), met if summary.slo else None, summary)


def _timing(variant: Variant) -> Timing:
    return variant.timing or resolve(variant.scenario.engine).timing


def _same_steps(pair: Pair) -> bool:
    """Whether they rest on one profile. Flags and versions only move its graph limits."""
    one, two = (
        (each.basis, each.front_end, replace(each.cost, graph_tokens=0, prefill_graphs=True))
        for each in map(_timing, pair)
    )
    return one == two


class _Plan:
    """The pairs of runs that compare one scenario with the baseline."""

    def __init__(self, base: _Entry, other: _Entry, trials: Trials, notes: list[str]) -> None:
        self._names = base.name, other.name
        self._trials = trials
        given = Variant(base.scenario), Variant(other.scenario)
        self.pairs: dict[Footing, Pair] = {"as given": given}
        self._unequal: str | None = None
        self._lender: str | None = None
        self._rungs: list[Rung] = []
        self._same_traffic = traffic_key(base.scenario) == traffic_key(other.scenario)
        if not self._same_traffic:
            notes.append(
                f"{other.name} differs from {base.name} in workload or seed, so the two do not"
                " see the same traffic."
            )
        if base.scenario.engine.kind == other.scenario.engine.kind:
            return
        summaries = [trials.summary(each) for each in given]
        self._unequal = unequal_evidence([_timing(each) for each in given], summaries)
        if cause := why_no_ladder(base.scenario, other.scenario):
            notes.append(f"{other.name} is not compared at equal KV or step cost, since {cause}.")
            return
        steps = ladder(base.scenario, other.scenario)
        self._rungs = steps.rungs(trials)
        kernels = next(rung for rung in self._rungs if rung.cause == "kernel speed")
        # An estimate is much the same for both engines, and one table then says it all.
        redundant = _same_steps(steps.equal_kv) and not any(kernels.differences.values())
        if steps.equal_kv != given:
            self.pairs["equal KV"] = steps.equal_kv
        if steps.equal_steps != steps.equal_kv:
            if redundant:
                self.pairs.pop("equal KV", None)
            self.pairs["equal KV and step cost"] = steps.equal_steps
            self._lender = steps.lender

    def match(self) -> Match:
        contrasts = [self._contrast(*each) for each in self.pairs.items()]
        if self._unequal:
            contrasts.reverse()
        base, other = self._names
        return Match(
            base, other, self._same_traffic, contrasts, self._unequal, self._rungs, self._lender
        )

    def _contrast(self, footing: Footing, pair: Pair) -> Contrast:
        trials, same_steps = self._trials, _same_steps(pair)
        mains = [trials.summary(variant) for variant in pair]
        errors = [step_error(each.step_times) for each in mains]
        base, other = (
            Sample(
                readings(main),
                [readings(each) for each in trials.resampled(variant)],
                [readings(trials.summary(variant, scale)) for scale in scales_for(error)],
            )
            for variant, main, error in zip(
                pair, mains, [max(errors)] * 2 if same_steps else errors, strict=True
            )
        )
        judge_speed = same_steps or not self._unequal
        found = differences(base, other, same_steps=same_steps, judge_speed=judge_speed)
        return Contrast(footing, (mains[0].setup.kv_tokens, mains[1].setup.kv_tokens), found)
