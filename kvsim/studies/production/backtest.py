"""Does a scenario, fitted on one period of production, predict the next?"""

import gc
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from kvsim.answer import Shown, repeatable
from kvsim.models.catalog import choose
from kvsim.models.deployment import Deployment, resolve
from kvsim.models.profile import Profile
from kvsim.models.timing import Timing
from kvsim.models.track_record import Factor, Period, Seen, TrackRecord
from kvsim.scenario.errors import InputError
from kvsim.scenario.fitted import CENTRAL, Fitted
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.tables import Sharing
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress, simulate
from kvsim.studies.production.record import Record
from kvsim.studies.production.steps import NAMES, fit_factors, scaled
from kvsim.studies.production.today import as_recorded
from kvsim.studies.sharing.search import find_fits
from kvsim.studies.traffic import read_traffic
from kvsim.traces.fitted.links import with_fit
from kvsim.traces.metrics.assemble import date
from kvsim.traces.metrics.files import holds_metrics, read_metrics
from kvsim.traces.trace import Trace

MIN_REQUESTS = 30
_WARMUP_SHARE = 0.2
_MOST_WARMUP_S = 900
_AFTER_CHANGE_S = 120
_MOST_CHANGES = 5
_ROUNDS = 8

File = str | PathLike[str]


class ProductionBacktest(Shown):
    def __init__(
        self, summary: TrackRecord, result: Result, deployment: Deployment, timing: Timing
    ) -> None:
        self.summary = summary
        self.scenario = result.scenario
        self.evidence = {"as predicted": result}
        self._deployment, self._timing = deployment, timing

    @property
    def profile(self) -> Profile:
        """The fitted step times, with this back-test."""
        engine, timing = self._deployment.engine, self._timing
        if not (engine.model and engine.gpu):
            raise InputError("a profile names its set-up: give 'model' and 'gpu'", key="engine")
        return Profile(
            1,
            f"fitted on {self.summary.data}",
            replace(engine, profile=None, cost=None, step_scale=1),
            scaled(timing.cost, engine.step_scale, engine.step_scale),
            timing.front_end,
            timing.range,
            context_tokens=choose(self.scenario.engine).context_tokens,
            caveats=(
                "Production data fitted only two factors of the step times. How they grow with"
                f" batch and context is as it was before ({timing.basis}).",
            ),
            backtest=self.summary,
        )


@repeatable
def backtest_production(
    scenario: Source,
    files: File | Iterable[File],
    overrides: Overrides = (),
    *,
    fit_until_s: float | None = None,
    fit_steps: bool = True,
    progress: Progress | None = None,
) -> ProductionBacktest:
    """Fit on metrics or a gateway log until `fit_until_s`, and predict the rest.

    The scenario describes the fleet that served them. Bad input raises InputError.
    """
    paths = [Path(each) for each in ([files] if isinstance(files, str | PathLike) else files)]
    document = load_document(scenario, overrides)
    try:
        return _Study(document.convert(Scenario), paths, fit_until_s, progress).answer(fit_steps)
    except InputError as error:
        raise document.locate(error) from None


class _Study:
    def __init__(
        self, given: Scenario, paths: list[Path], until_s: float | None, progress: Progress | None
    ) -> None:
        self._progress, self._runs = progress, 0
        self._notes: list[str] = []
        if not paths:
            raise InputError("give metrics or a gateway log")
        metrics = None
        if holds_metrics(paths[0]):
            metrics = read_metrics(paths, given.workload.date_order)
        self._today = today = as_recorded(given, paths, metrics, self._notes)
        self._trace = read_traffic(today, progress=progress)[1]
        self._record = record = Record(self._trace, metrics)
        self._deployment = resolve(today.engine)

        first_s = 0 if metrics else self._trace.requests[0].arrival_ps / PS_PER_S
        if until_s is None:
            quarter_s = (record.span_s - first_s) / 4
            starts_s = [each.at_s for each in today.changes if each.at_s >= first_s + quarter_s]
            until_s = min([first_s + 2 * quarter_s, *starts_s])
            until_s -= until_s % metrics.step_s if metrics else 0
        if not 0 < until_s < record.span_s:
            raise InputError(f"must lie within the data's {record.span_s:,g} s", "--fit-until")
        self._until_s = until_s = record.snapped_s(until_s)
        # The simulated caches start empty, and the real ones did not.
        warmup_s = first_s + min(_WARMUP_SHARE * (until_s - first_s), _MOST_WARMUP_S)
        self._start_s = record.snapped_s(today.warmup_s or warmup_s)
        self._measured = record.measured(self._start_s, until_s)
        for name, seen in ("fit", self._measured), ("predict", record.measured(until_s, 1e9)):
            count = max(each.count if each else 0 for each in (seen.ttft_s, seen.e2e_s))
            if count < MIN_REQUESTS:
                cause = f"leaves {count:,.0f} requests to {name}, and {MIN_REQUESTS} are needed"
                raise InputError(f"{until_s:,g} s {cause}", "--fit-until")
        workload = replace(today.workload, until_s=(today.workload.from_s or 0) + until_s)
        changes = tuple(each for each in today.changes if each.at_s < until_s)
        self._early = replace(today, workload=workload, changes=changes, warmup_s=self._start_s)

    def answer(self, fit_steps: bool) -> ProductionBacktest:
        early, rate = self._early, self._measured.token_hit_rate
        trace = read_traffic(early)[1]
        factors: dict[str, Factor] = {}
        fitted = None
        if rate and trace.sharing == "assumed" and early.workload.sharing is None:
            one_prefix = _with_prefix(early, rate)
            if fit_steps:  # roughly, as the fleet's speed decides what stays cached
                factors = self._fit(one_prefix, factors)
            if fitted := self._fit_sharing(trace, factors):
                trace = with_fit(trace, fitted, CENTRAL, early.seed)
            else:
                trace, self._trace = one_prefix, _with_prefix(self._today, rate)
        elif fit_steps and trace.sharing == "assumed":
            self._notes.append(
                "The sharing is ASSUMED, not fitted. The prefill factor makes up for any error in"
                " it, which its range does not show."
            )
        if fit_steps:
            factors = self._fit(trace, factors)
        return self._predict(factors, fitted)

    def _timing(self, prefill: float = 1, decode: float = 1) -> Timing:
        timing = self._deployment.timing
        return timing._replace(cost=scaled(timing.cost, prefill, decode))

    def _run(self, scenario: Scenario, trace: Trace, timing: Timing) -> Result:
        self._runs += 1
        if self._progress:
            self._progress("Fitting, run", self._runs, None)
        gc.collect(0)
        return simulate(scenario, trace=trace, timing=timing)

    def _fit(self, trace: Trace, before: dict[str, Factor]) -> dict[str, Factor]:
        def predict(prefill: float, decode: float) -> Seen:
            attempts = self._run(self._early, trace, self._timing(prefill, decode)).attempts
            return self._record.predicted(attempts, self._start_s, self._until_s)

        return fit_factors(self._measured, predict, _values(before), _ROUNDS)

    def _fit_sharing(self, trace: Trace, factors: dict[str, Factor]) -> Fitted | None:
        engine = replace(
            self._deployment.engine, profile=None, cost=self._timing(*_values(factors)).cost
        )
        try:
            found = find_fits(replace(self._early, engine=engine), trace, self._progress)
        except InputError as error:
            if error.key != "fleet":
                raise
            self._notes.append(
                "The sharing is ASSUMED to be one prefix, which understates what a deploy costs,"
                f" since {error.cause}"
            )
            return None
        self._notes.append(
            "The sharing is fitted on the first period too. Hit counters do not show how soon"
            " conversations return, which decides what a deploy costs: the ranges in brackets span"
            " the fits that match equally well. `kvsim fit` saves them for other commands."
            if trace.recorded_hits
            else "The log's cached counts name each request's earlier turn in both periods, so"
            " the hit rate is not predicted blind."
        )
        return found.fitted

    def _predict(self, factors: dict[str, Factor], fitted: Fitted | None) -> ProductionBacktest:
        today, record, timing = self._today, self._record, self._timing(*_values(factors))
        linked = partial(with_fit, self._trace, seed=today.seed)
        result = self._run(today, linked(fitted, CENTRAL) if fitted else self._trace, timing)
        spans = self._spans(result)
        seen = [[record.predicted(result.attempts, *span) for span in spans.values()]]
        for name in fitted.fits if fitted else ():
            if fitted and name != CENTRAL:
                attempts = self._run(today, linked(fitted, name), timing).attempts
                seen.append([record.predicted(attempts, *span) for span in spans.values()])
        periods = [
            Period(name, span[0], span[1], record.measured(*span), each[0], _ranges(each))
            for (name, span), *each in zip(spans.items(), *seen, strict=True)
        ]
        if failed := result.summary.requests - result.summary.outcomes.completed:
            self._notes.append(
                f"{failed:,} requests failed in the simulation, and have no latency. Are the"
                " scenario's context limit and fleet.drain_s the real ones?"
            )
        metrics = record.metrics
        data = f"a log of {len(self._trace.requests):,} requests"
        if metrics:
            data = f"metrics of {metrics.requests:,} requests from {date(metrics.start_unix_s)}"
        fleet = f"{today.fleet.replicas} x {self._deployment.description}, {today.fleet.router}"
        notes = (*self._notes, *(metrics.notes if metrics else ()))
        summary = TrackRecord(data, fleet, tuple(periods), factors, notes)
        return ProductionBacktest(summary, result, self._deployment, timing)

    def _spans(self, result: Result) -> dict[str, tuple[float, float]]:
        record, until_s = self._record, self._until_s
        spans = {"fitted": (self._start_s, until_s), "predicted": (until_s, record.span_s)}
        changes = [each for each in result.occurrences if each.start_ps >= until_s * PS_PER_S]
        for each in sorted(changes, key=lambda each: each.kind != "rollout")[:_MOST_CHANGES]:
            start_s, end_s = each.start_ps / PS_PER_S, each.end_ps / PS_PER_S + _AFTER_CHANGE_S
            span = record.snapped_s(start_s), record.snapped_s(end_s)
            if span[0] < span[1]:
                spans[f"{each.kind} at {start_s:,.0f} s"] = span
        return spans


def _with_prefix(scenario: Scenario, share: float) -> Trace:
    workload = replace(scenario.workload, sharing=Sharing(prefix_share=min(share, 1)))
    return read_traffic(replace(scenario, workload=workload))[1]


def _ranges(fits: list[Seen]) -> dict[str, tuple[float, float]]:
    figures = {
        "token_hit_rate": [each.token_hit_rate for each in fits if each.token_hit_rate is not None],
        "ttft_s": [each.ttft_s.mean or 0 for each in fits if each.ttft_s],
        "e2e_s": [each.e2e_s.mean or 0 for each in fits if each.e2e_s],
    }
    return {name: (min(each), max(each)) for name, each in figures.items() if len(each) > 1}


def _values(factors: dict[str, Factor]) -> list[float]:
    return [factors[name].value if factors else 1 for name in NAMES]
