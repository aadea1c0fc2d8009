"""An answer as one HTML page: the decision, and then the evidence for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import kvsim
from kvsim.reports.alerts import alerts
from kvsim.reports.drawing import Picture, picture, plots_of
from kvsim.reports.production import opening
from kvsim.reports.rerun import python_program, shell_command
from kvsim.reports.sources import sources
from kvsim.reports.text import printable
from kvsim.reports.views import Answer, evidence_of, result_of, view_of
from kvsim.reports.wording import (
    Section,
    Table,
    View,
    figure,
    group_table,
    latency_table,
    miss_table,
    money,
    run_view,
    share,
    slo_name,
    tier_table,
)
from kvsim.scenario.errors import InputError
from kvsim.sim.results.breakdown import parse_split
from kvsim.sim.results.result import Result
from kvsim.sim.results.types import SloCheck
from kvsim.studies.impact import Impact

_MOST_MARGINS = 6  # so that the cost stays on the first printed page
_MOST_REPLICA_ROWS = 16
_LONGEST_FIGURE = 22  # characters; a column with longer cells holds text
_PHONE_CHARACTERS = 44
_TEXT_CHARACTERS = 16  # that a column of text is wrapped to, at least
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


class Margin(NamedTuple):
    name: str
    run: str
    result: str
    verdict: str
    met: bool
    used_percent: int  # of the limit


class Part(NamedTuple):
    section: Section
    picture: Picture | None = None


def page_html(
    answer: Answer, by: Sequence[str] = (), arguments: Sequence[str] | None = None
) -> str:
    """`arguments` are those of the command line, if that gave the answer."""
    view, runs = view_of(answer, by), evidence_of(answer)
    pictures = _pictures(answer)
    if result := result_of(answer):  # its own tables have their places further down
        own = run_view(result.summary).tables
        view = view._replace(tables=[table for table in view.tables if table not in own])
    parts = _findings(view, pictures.get("answer"))
    if runs:
        timeline, *rest = _evidence(runs, pictures)
        parts = [timeline, *parts, *rest] if result else [*parts, timeline, *rest]
        baseline = answer.baseline if isinstance(answer, Impact) else None
        if watch := alerts(next(iter(runs.values())), baseline):
            parts.append(Part(watch))
    rerun = python_program(answer, by) if arguments is None else shell_command(arguments)
    is_itself = type(answer).__name__ == "ProductionBacktest"
    backtest = opening(next(iter(runs.values()))) if runs and not is_itself else None
    more = {"sources": sources(answer), "rerun": rerun, "backtest": backtest}
    return _render(answer, view, parts, whole=True, **more)


def notebook_html(answer: Answer) -> str:
    """The decision, the tables and the main plot, as a piece of HTML."""
    view = view_of(answer)
    main = next(iter(_pictures(answer, most=1).values()), None)
    return _render(answer, view, _findings(view, main), whole=False)


def _render(answer: Answer, view: View, parts: list[Part], **more: object) -> str:
    result = result_of(answer)
    return _TEMPLATES.get_template("page.html").render(
        view=view,
        met=result.summary.slo_met if result else None,
        tiles=_tiles(result) if result else [],
        margins=_margins(evidence_of(answer)),
        parts=parts,
        version=kvsim.__version__,
        text_columns=_text_columns,
        fits_a_phone=_fits_a_phone,
        **more,
    )


def _pictures(answer: Answer, most: int | None = None) -> dict[str, Picture]:
    pictures = {}
    for name, plot in [*plots_of(answer).items()][:most]:
        try:
            pictures[name] = picture(plot, titled=name != "timeline")
        except InputError:  # it has nothing to draw, but its tables still make a page
            continue
    return pictures


def _findings(view: View, plot: Picture | None) -> list[Part]:
    parts = [Part(Section("Findings", [], view.tables), plot)] if view.tables or plot else []
    return parts + [Part(section) for section in view.sections]


def _evidence(runs: dict[str, Result], pictures: dict[str, Picture]) -> list[Part]:
    label, main = next(iter(runs.items()))
    summary = main.summary
    whose = [f"In the table: {label}."] * bool(label)
    groups = main.groups(parse_split("replica"))
    replicas = [group_table("replica", groups)] * (len(groups) <= _MOST_REPLICA_ROWS)
    balance = []
    if summary.imbalance:
        balance = [
            f"The busiest replica got {summary.imbalance:.2f} times an even share of the requests"
            " sent while it served."
        ]
    completed = f"Of the {summary.outcomes.completed:,} completed requests."
    tokens = [miss_table(summary)] * bool(summary.input_tokens)
    tokens += [tier_table(summary)] * bool(summary.tiers)
    sections = {
        "timeline": Section("Timeline", [f"In colour: {label}."] * bool(label), []),
        "latency": Section("Latency distributions", [*whose, completed], [latency_table(summary)]),
        "misses": Section("Miss causes", whose, tokens),
        "balance": Section("Replica balance", [*whose * len(replicas), *balance], replicas),
    }
    return [Part(section, pictures[name]) for name, section in sections.items()]


def _tiles(result: Result) -> list[tuple[str, str]]:
    summary = result.summary
    ttft = summary.ttft_ms
    thin = ", too few" * ("p99" in ttft.too_few_samples)
    tiles = [
        (f"{figure(ttft.p99)} ms", f"p99 TTFT (n = {ttft.count:,}{thin})"),
        (share(summary.token_hit_rate), "token hit rate"),
        (f"{summary.requests - summary.outcomes.completed:,}", "requests failed"),
        (f"{summary.gpu_hours:,.2f}", f"GPU-hours, {summary.peak_gpus:,} GPUs at most"),
    ]
    if cost := summary.cost:
        unit = f"{cost.currency or ''} per million successful requests"
        tiles.append((money(cost.per_million_requests), unit.strip()))
    return tiles


def _margins(runs: dict[str, Result]) -> list[Margin]:
    """If they are many, the runs after the first show only their tightest limit."""
    each = [[_margin(check, label) for check in run.summary.slo] for label, run in runs.items()]
    if sum(map(len, each)) > _MOST_MARGINS:
        for margins in each[1:]:
            margins[:] = sorted(margins, key=lambda one: (one.met, -one.used_percent))[:1]
    return [margin for margins in each for margin in margins]


def _margin(check: SloCheck, run: str) -> Margin:
    name = slo_name(check.name)
    samples = f"n = {check.samples:,}" + ", too few" * check.too_few_samples
    if check.window_start_s is not None:
        samples = f"worst window, from {check.window_start_s:,g} s; {samples}"
    if check.value_ms is None:
        found = "no samples" if check.met else f"{check.failed:,} failed"
        verdict, used = ("met", 0.0) if check.met else ("MISSED", 1.0)
    else:
        found, used = f"{figure(check.value_ms)} ms", check.value_ms / check.limit_ms
        verdict = f"{1 - used:.0%} to spare" if check.met else f"MISSED by {used - 1:,.1%}"
    result = f"{found} against {figure(check.limit_ms)} ms ({samples})"
    return Margin(name, run, result, verdict, check.met, round(100 * min(1, used)))


def _fits_a_phone(table: Table) -> bool:
    """With each column wrapped to its longest word."""
    columns = zip(table.header, *table.rows, strict=False)
    longest = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    texts = sum(_text_columns(table)[1:])
    widths = [
        _TEXT_CHARACTERS if any(len(cell) > _LONGEST_FIGURE for cell in column) else word
        for column, word in zip(zip(*table.rows, strict=False), longest, strict=False)
    ]
    return texts < 2 and sum(widths) + len(widths) <= _PHONE_CHARACTERS


def _text_columns(table: Table) -> list[bool]:
    columns = zip(*table.rows, strict=False)
    long = [any(len(cell) > _LONGEST_FIGURE for cell in column) for column in columns]
    return [True, *long[1:], *[False] * len(table.header)]
