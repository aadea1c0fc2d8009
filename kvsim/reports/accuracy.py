"""Predicted against measured, as rows of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kvsim.calibration.runs import Figures
from kvsim.calibration.scores import METRICS, Comparison, StepComparison, headline, median_errors
from kvsim.reports.wording import Table, View, errors, figure, share
from kvsim.studies.backtest import STEP_MARGIN, Backtest
from kvsim.studies.validate import Validation

if TYPE_CHECKING:
    from kvsim.calibration.calibrate import Calibration

    Checked = Calibration | Validation | Backtest

TITLES = dict(zip(METRICS, ("Tokens/s", "E2E", "TPOT", "TTFT", "TTFT p99"), strict=True))
_LEGEND = "Measured (latencies in ms, means but for p99), and the error of the prediction."


def view(answer: Checked) -> View:
    if isinstance(answer, Backtest):
        return _backtest(answer)
    if isinstance(answer, Validation):
        facts = [("Median error", errors(answer.median_error))] if answer.median_error else []
        tables = [*_runs("Run", answer.runs), *_steps(answer.steps)]
        return View(
            [_closeness(answer.runs), "Predicted against measured"], facts, tables, answer.notes
        )
    return _calibration(answer)


def _closeness(runs: Sequence[Comparison]) -> str:
    """Of runs that were not fitted."""
    found = median_errors(list(runs), "")
    pairs = (("E2E", found.e2e), ("TTFT", found.ttft)) if found else ()
    parts = [f"{share(error)} in mean {name}" for name, error in pairs if error is not None]
    if not parts:
        return "No run checks the predicted latencies"
    return f"Predictions are off by {' and '.join(parts)}" + (
        f", at the median of {len(runs):,} runs" * (len(runs) > 1)
    )


def _calibration(answer: Calibration) -> View:
    profile = answer.profile
    engine, cost = profile.engine, profile.cost
    facts = [
        (
            "Prefill",
            f"{1000 / cost.per_token_ms:,.0f} tokens/s, before attention and the fixed part",
        ),
        ("Fixed part", f"{cost.step_ms:.3g} ms a step"),
    ]
    if most := profile.range:
        sizes = f"{most.step_tokens:,} tokens, {most.decoders:,} decoding requests"
        facts.append(("Range", f"steps of up to {sizes} and {most.context_tokens:,} tokens of KV"))
    unknown = "unknown: it takes three runs, or --holdout"
    facts.append(("Median error", errors(profile.error) if profile.error else unknown))
    if answer.open_terms:
        facts.append(("From priors", ", ".join(answer.open_terms)))
    tables = [
        *_runs("Fitted", answer.runs),
        *_runs("Not fitted", answer.held_out),
        *_steps(answer.steps),
    ]
    title = f"{engine.kind} serving {engine.model} on {engine.flags.tp} x {engine.gpu}"
    next_run = (
        ("The further run that would help most:", answer.next_run) if answer.next_run else None
    )
    return View(
        [_closeness(answer.held_out), title, profile.source], facts, tables, answer.notes, next_run
    )


def _backtest(answer: Backtest) -> View:
    (run,) = answer.runs
    tables = [_range_table("", run, answer.faster, answer.slower)]
    for phase in answer.phases:
        title = f"{phase.run.name}, {phase.run.measured.requests:,} requests"
        tables.append(_range_table(title, phase.run, phase.faster, phase.slower))
    facts = [("Requests", f"{run.measured.requests:,}")]
    if answer.same_cached_share is not None:
        facts.append(
            ("Cached tokens", f"the server's own on {share(answer.same_cached_share)} of them")
        )
    return View([_closeness(answer.runs), f"Back-test of {run.name}"], facts, tables, answer.notes)


def _range_table(name: str, run: Comparison, faster: Figures, slower: Figures) -> Table:
    columns = (run.measured, run.predicted, faster, slower)
    rows = [
        (title, *(figure(headline(each)[metric]) for each in columns), _error(run, metric))
        for metric, title in TITLES.items()
    ]
    rows.append(("Token hit rate", *(share(each.token_hit_rate) for each in columns), ""))
    margins = (f"steps -{STEP_MARGIN:.0%}", f"steps +{STEP_MARGIN:.0%}")
    return Table((name, "measured", "predicted", *margins, "error"), rows, "Latencies in ms.")


def _runs(title: str, runs: Sequence[Comparison]) -> list[Table]:
    rows = [
        (
            run.name,
            *(
                f"{figure(value)} {_error(run, m):>4}"
                for m, value in headline(run.measured).items()
            ),
        )
        for run in runs
    ]
    return [Table((title, *TITLES.values()), rows, _LEGEND)] if rows else []


def _steps(files: Sequence[StepComparison]) -> list[Table]:
    rows = [(f.name, f"{f.steps:,}", share(f.median_error), share(f.mean_error)) for f in files]
    return [Table(("Steps", "count", "median error", "mean error"), rows)] if rows else []


def _error(run: Comparison, metric: str) -> str:
    return f"{run.errors[metric]:+z.0%}" if metric in run.errors else ""
