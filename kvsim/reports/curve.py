"""A hit-rate curve as rows of text."""

from kvsim.reports.wording import Table, View, share
from kvsim.studies.curve import Curve, CurveSummary, Point
from kvsim.studies.inspection_types import InspectionSummary

SHARING = {
    "estimated": "ESTIMATED from text, without the model's tokenizer: see the notes",
    "assumed": "ASSUMED, since the trace has lengths only: see the notes",
}


def view(curve: Curve) -> View:
    summary = curve.summary
    facts = ideal_facts(summary)
    headline = "No prompt reuses an earlier one, so no capacity or TTL helps prompts"
    if summary.sharing == "assumed":
        headline = "The trace does not show what prompts share; state it in workload.sharing"
    tables = [_points(summary)]
    if knee := summary.knee:
        headline = (
            f"{knee.percent_of_ideal}% of the ideal hits need at least"
            f" {_size(knee.capacity_tokens, knee.capacity_gib)} and a TTL of {span(knee.ttl_s)}"
        )
        ideal = summary.ideal_token_hit_rate
        rows = [
            (
                f"{need.percent_of_ideal}%" + " (the knee)" * (need == knee),
                share(rate := ideal * need.percent_of_ideal / 100),
                f"{(1 - rate) / (1 - ideal) - 1:+,.0%}",
                _size(need.capacity_tokens, need.capacity_gib),
                span(need.ttl_s),
            )
            for need in summary.needs
        ]
        header = ("Of the ideal", "Hit rate", "Prefill tokens", "Least capacity", "Least TTL")
        tables.append(Table(header, rows, "Each with no limit on the other; prompts only."))
    extent = f"{summary.requests:,} in {span(summary.span_s)}, {count(summary.input_tokens)}"
    facts.insert(0, ("Requests", f"{extent} input tokens"))
    return View([headline], facts, tables, summary.notes)


def ideal_facts(summary: CurveSummary | InspectionSummary) -> list[tuple[str, str]]:
    rates = summary.ideal_token_hit_rate, summary.ideal_token_hit_rate_with_answers
    text = "{} of tokens from earlier prompts; {} with returned answers"
    facts = [("Ideal hit rate", text.format(*map(share, rates)))]
    if summary.sharing in SHARING:
        facts.append(("Sharing", SHARING[summary.sharing]))
    return facts


def count(value: float) -> str:
    """To three digits, as 1.25 M."""
    for size, unit in ((1e12, " T"), (1e9, " G"), (1e6, " M")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def span(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h")):
        if seconds >= 2 * size:
            return f"{count(seconds / size)} {unit}"
    return f"{count(seconds)} s"


def _size(tokens: int, gib: float | None) -> str:
    return f"{count(tokens)} tokens" + ("" if gib is None else f" ({count(gib)} GiB)")


def _points(summary: CurveSummary) -> Table:
    in_gib = summary.kv_bytes_per_token is not None

    def row(point: Point) -> tuple[str, ...]:
        tokens, gib = point.capacity_tokens, point.capacity_gib
        ideal = summary.ideal_token_hit_rate
        return (
            "unlimited" if tokens is None else f"{tokens:,}",
            *["-" if gib is None else count(gib)] * in_gib,
            "none" if point.ttl_s is None else f"{point.ttl_s:,.10g} s",
            f"{point.token_hit_rate:.2%}",
            share(point.token_hit_rate / ideal if ideal else None),
            f"{point.token_hit_rate_with_answers:.2%}",
        )

    rates = "Hit rate", "Of the ideal", "With answers"
    header = ("Capacity, tokens", *["GiB"] * in_gib, "TTL", *rates)
    footnote = (
        "LRU eviction; the TTL counts from the last arrival that used a token. Answers add hits,"
        " but also take room."
    )
    return Table(header, [row(point) for point in summary.points], footnote)
