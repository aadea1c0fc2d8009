"""A sweep as rows of text."""

from kvsim.reports.wording import Table, View
from kvsim.scenario.grid import label
from kvsim.studies.sweeps.sweep import Point, Sweep, SweepSummary, described, listed

_MOST_ROWS = 200
_MOST_ERRORS = 10
_COLUMNS = {
    "peak_gpus": ("GPUs", "{:,}"),
    "failed": ("Failed", "{:,}"),
    "token_hit_rate": ("Hit rate", "{:.1%}"),
    "ttft_p99_ms": ("TTFT p99", "{:,.0f}"),
    "tpot_p99_ms": ("TPOT p99", "{:,.1f}"),
    "cost_per_million_requests": ("Cost per M", "{:,.2f}"),
    "input_cost": ("Input cost", "{:,.6g}"),
    "input_cost_low": ("at best", "{:,.6g}"),
    "input_cost_high": ("at worst", "{:,.6g}"),
    "input_cost_uncached": ("Uncached", "{:,.6g}"),
    "total_cost": ("Total cost", "{:,.6g}"),
}
_ONE_RUN = "Each point is one run. Before choosing between close ones, try `kvsim compare`."
# A figure that says what others rest on, and the values of it that a reader must know of.
_GROUNDS = {
    ("Step times", "step_times_basis"): {
        "given": "the scenario's own",
        "measured": "fitted on benchmarks",
        "transferred": "ESTIMATED from another set-up",
        "estimated": "ESTIMATED from data sheets",
    },
    ("Sharing", "sharing"): {"estimated": "ESTIMATED from text", "assumed": "ASSUMED"},
}


def view(sweep: Sweep) -> View:
    summary = sweep.summary
    good = [point for point in summary.points if point.error is None]
    extent = f"{len(summary.points):,}"
    if sweep.reused:
        extent += f", of which {sweep.reused:,} from the journal"
    facts = [("Points", extent)]
    for (title, name), wordings in _GROUNDS.items():
        for value, wording in wordings.items():
            if numbers := [point.number for point in good if point.figures.get(name) == value]:
                facts.append(
                    (title, wording + f" at {listed(numbers)}" * (len(numbers) < len(good)))
                )
    errors = [
        f"Point {point.number} ({described(point.values)}) failed: {point.error}"
        for point in summary.points
        if point.error is not None
    ]
    if len(errors) > _MOST_ERRORS:
        errors[_MOST_ERRORS:] = [f"So did {len(errors) - _MOST_ERRORS:,} more."]
    notes = [*errors, *summary.notes, _ONE_RUN]
    return View(_headline(summary, good), facts, [_table(summary)], notes)


def short_names(keys: list[str]) -> list[str]:
    """Keys by their last parts, if that tells them apart."""
    names = [key.rpartition(".")[2] for key in keys]
    return names if len({*names}) == len(keys) and not any(map(str.isdecimal, names)) else keys


def _headline(summary: SweepSummary, good: list[Point]) -> list[str]:
    ran = f"{len(good):,} point{'s' * (len(good) > 1)}"
    if summary.best:
        best = next(point for point in good if point.number == summary.best)
        meeting = sum(point.figures["slo_met"] is True for point in good)
        first = (
            f"The SLO is met at {meeting:,} of {ran}; with the fewest GPUs"
            f" ({best.figures['peak_gpus']}) at {described(best.values)}"
        )
        if best.figures.get("overloaded"):
            first += ", which is overloaded and would miss it on longer traffic"
    elif summary.slo_met is False:
        first = f"The SLO is met at none of {ran}"
    elif good and all("total_cost" in point.figures for point in good):
        best = min(good, key=lambda point: float(point.figures["total_cost"] or 0))
        first = f"Of {ran}, the bill is least at {described(best.values)}"
    else:
        first = f"{ran}, with no SLO to choose by"
    failed = summary.failed_points
    return [first, *[f"{failed:,} more could not be run: see the notes"] * (failed > 0)]


def _table(summary: SweepSummary) -> Table:
    judged = summary.slo_met is not None
    names = [name for name in _COLUMNS if any(name in each.figures for each in summary.points)]
    if not any(each.figures.get("failed") for each in summary.points):
        names = [name for name in names if name != "failed"]
    rows = [
        (str(point.number), *map(label, point.values.values()), *_cells(point, names, judged))
        for point in summary.points[:_MOST_ROWS]
    ]
    titles = (_COLUMNS[name][0] for name in names)
    footnote = "Times are milliseconds, of completed requests." * ("ttft_p99_ms" in names)
    for mark, meaning in (("*", "too few samples"), ("!", "overloaded: the queue keeps growing")):
        if any(cell.endswith(mark) for row in rows for cell in row[1 + len(summary.keys) :]):
            footnote += f" {mark} {meaning}."
    if len(summary.points) > _MOST_ROWS:
        footnote += f" The first {_MOST_ROWS} points; -o and --json have all."
    return Table(("#", *short_names(summary.keys), *titles, *["SLO"] * judged), rows, footnote)


def _cells(point: Point, names: list[str], judged: bool) -> list[str]:
    figures = point.figures
    thin = str(figures.get("too_few_samples")).split()
    cells = []
    for name in names:
        form = _COLUMNS[name][1]
        marks = "*" * (name in thin) + "!" * (
            name == "peak_gpus" and bool(figures.get("overloaded"))
        )
        cells.append("-" if figures.get(name) is None else form.format(figures[name]) + marks)
    if point.error is not None:
        cells[0] = "ERROR"
    met = figures.get("slo_met")
    return cells + ["-" if met is None else "met" if met else "MISSED"] * judged
