"""The range that fitted sharing gives an answer, beside the central figures."""

from collections.abc import Callable, Iterable
from typing import Any

from kvsim.reports.wording import Table, View, figure, share
from kvsim.scenario.fitted import CENTRAL
from kvsim.scenario.grid import label
from kvsim.sim.results.types import Summary
from kvsim.studies.sharing.ranges import Outcome

Outcomes = dict[str, Outcome]

_VERDICTS = {True: "met", False: "MISSED", None: "-"}
_NO_BOUND = (
    "The range is that of the fits, and no bound. The true hit rate has lain up to 2 points"
    " outside it with a log, and 15 with only counters of agent traffic (docs/sharing.md)."
)
_DEPENDS = "DEPENDS ON THE SHARING, which the record does not settle"


def with_range(view: View, outcomes: Outcomes) -> View:
    if not outcomes:
        return view
    kind = type(outcomes[CENTRAL].summary).__name__
    finding, table = _RANGES.get(kind, _of_decisions)(outcomes)
    line = f"Over the {len(outcomes)} fits of the sharing that match the record, {finding}"
    table = table._replace(footnote=_NO_BOUND)
    decision, *rest = view.headline
    if len({_verdict(each) for each in outcomes.values()}) > 1:
        decision = f"{_DEPENDS}. With the central fit: {decision}"
    return view._replace(headline=[decision, line, *rest], tables=[table, *view.tables])


def _verdict(outcome: Outcome) -> object:
    """What would change a decision; figures differ between fits in any case."""
    summary = outcome.summary
    match type(summary).__name__:
        case "Summary":
            return summary.slo_met, summary.overloaded
        case "SizeSummary":
            return summary.replicas, summary.prefill_replicas, summary.gpus
        case "SweepSummary":
            return tuple(point.figures.get("slo_met") for point in summary.points)
        case "ComparisonSummary":
            contrasts = [each for match in summary.comparisons for each in match.contrasts]
            return tuple(each.verdict for contrast in contrasts for each in contrast.differences)
    return outcome.decision


def _span(values: Iterable[Any], text: Callable[[Any], str]) -> str:
    known = [value for value in values if value is not None] or [None]
    low, high = text(min(known)), text(max(known))
    return low if low == high else f"{low} to {high}"


def _of_runs(outcomes: Outcomes) -> tuple[str, Table]:
    runs: dict[str, Summary] = {name: each.summary for name, each in outcomes.items()}
    rows = [
        (
            name + " (OVERLOADED)" * run.overloaded,
            share(run.token_hit_rate),
            figure(run.ttft_ms.p50),
            figure(run.ttft_ms.p99),
            _VERDICTS[run.slo_met],
        )
        for name, run in runs.items()
    ]
    hits = _span((run.token_hit_rate for run in runs.values()), share)
    ttft = _span((run.ttft_ms.p99 for run in runs.values()), figure)
    table = Table(("Fit", "Hit rate", "p50 TTFT, ms", "p99 TTFT, ms", "SLO"), rows)
    return f"the hit rate is {hits} and p99 TTFT {ttft} ms", table


def _of_sweeps(outcomes: Outcomes) -> tuple[str, Table]:
    rows = []
    for points in zip(*(each.summary.points for each in outcomes.values()), strict=True):
        verdicts = {point.figures.get("slo_met") for point in points}
        rows.append(
            (
                ", ".join(label(value) for value in points[0].values.values()),
                _span((point.figures.get("token_hit_rate") for point in points), share),
                _span((point.figures.get("ttft_p99_ms") for point in points), figure),
                "DEPENDS" if len(verdicts) > 1 else _VERDICTS[verdicts.pop()],
            )
        )
    header = ("Point, over all fits", "Hit rate", "p99 TTFT, ms", "SLO")
    return "each point has a range", Table(header, rows)


def _of_curves(outcomes: Outcomes) -> tuple[str, Table]:
    """Default points end where a fit's curve is flat, so only those of every fit have a range."""
    rates: dict[tuple[int | None, float | None], dict[str, float]] = {}
    for name, outcome in outcomes.items():
        for point in outcome.summary.points:
            rates.setdefault((point.capacity_tokens, point.ttl_s), {})[name] = point.token_hit_rate
    rows = [
        (*("no limit" if x is None else f"{x:,.12g}" for x in limits), _span(each.values(), share))
        for limits, each in rates.items()
        if len(each) == len(outcomes)
    ]
    ideal = _span((each.summary.ideal_token_hit_rate for each in outcomes.values()), share)
    header = ("Capacity, tokens", "TTL, s", "Hit rate over all fits")
    return f"the ideal hit rate is {ideal}", Table(header, rows)


def _of_decisions(outcomes: Outcomes) -> tuple[str, Table]:
    alike = len({_verdict(each) for each in outcomes.values()}) == 1
    rows = [(name, each.decision) for name, each in outcomes.items()]
    return f"the answer {'is the same' if alike else 'differs'}", Table(("Fit", "Answer"), rows)


_RANGES = {"Summary": _of_runs, "SweepSummary": _of_sweeps, "CurveSummary": _of_curves}
