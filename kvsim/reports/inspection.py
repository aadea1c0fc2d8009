"""A description of traffic as rows of text."""

from msgspec.structs import astuple

from kvsim.reports.curve import count, ideal_facts, span
from kvsim.reports.wording import Table, View, share
from kvsim.studies.curve import KNEE_PERCENT
from kvsim.studies.inspection import Inspection
from kvsim.studies.inspection_types import InspectionSummary, Share

_MOST_SHARES = 10
_LEAST_SAVING = 0.001  # of all hits


def view(inspection: Inspection) -> View:
    summary = inspection.summary
    tables = [_rates(summary), _spreads(summary), _prefixes(summary)]
    tables += [_shares(label, shares, summary) for label, shares in summary.by.items()]
    return View([title(summary)], _facts(summary), [t for t in tables if t.rows], summary.notes)


def title(summary: InspectionSummary) -> str:
    return f"{summary.requests:,} requests in {span(summary.span_s)} ({summary.format})"


def _facts(summary: InspectionSummary) -> list[tuple[str, str]]:
    facts, sessions, held = ideal_facts(summary), summary.sessions, summary.working_set
    if reported := summary.reported:
        text = f"{share(reported.token_hit_rate)} of tokens"
        if reported.requests < summary.requests:
            text += f" on {reported.requests:,} requests, whose ideal is"
            text += f" {share(reported.ideal_token_hit_rate)}"
        facts.append(("Reported hits", text))
    if gaps := summary.reuse_gap_s:
        text = "half of the hits come within {} of the last use, 90% within {}, 99% within {}"
        facts.append(("Reuse gaps", text.format(*map(span, astuple(gaps)))))
    text = f"{count(held.distinct_tokens)} distinct prompt tokens"
    if held.knee_tokens:
        text += f", of which at most {count(held.peak_awaited_tokens)} await reuse at once;"
        text += f" LRU needs {count(held.knee_tokens)} for {KNEE_PERCENT}% of the hits"
    facts.append(("Working set", text))
    facts.append(("Sessions", f"{sessions.count:,}" + ", inferred" * sessions.inferred))
    measures = {
        "gaps between arrivals have a CV of {}": summary.burstiness.gap_cv,
        "requests a minute have a variance of {} times their mean": (
            summary.burstiness.minute_dispersion
        ),
    }
    if parts := [text.format(count(x)) for text, x in measures.items() if x is not None]:
        facts.append(("Burstiness", "; ".join(parts) + " (Poisson: 1)"))
    return facts


def _rates(summary: InspectionSummary) -> Table:
    rates = {
        "Requests": summary.requests_per_s,
        "Input tokens": summary.input_tokens_per_s,
        "Output tokens": summary.output_tokens_per_s,
    }
    rows = [
        (name, *("-" if value is None else count(value) for value in astuple(rate)))
        for name, rate in rates.items()
        if rate.mean is not None
    ]
    return Table(("Per second", "Mean", "Busiest minute"), rows)


def _spreads(summary: InspectionSummary) -> Table:
    spreads = {
        "Input tokens": summary.input_length,
        "Output tokens": summary.output_length,
        "Requests in a session": summary.sessions.requests,
        "Seconds between them": summary.sessions.gap_s,
    }
    rows = [(name, *map(count, astuple(spread))) for name, spread in spreads.items() if spread]
    return Table(("", "Mean", "p50", "p90", "p99", "Max"), rows)


def _prefixes(summary: InspectionSummary) -> Table:
    named = any(prefix.segments for prefix in summary.prefixes)
    rows = [
        (
            f"{prefix.tokens:,} tokens",
            f"{prefix.requests:,}",
            f"{prefix.sessions:,}",
            count(prefix.saved_tokens),
            share(prefix.saved_tokens / summary.ideal_hit_tokens),
            *[", ".join(prefix.segments)] * named,
        )
        for prefix in summary.prefixes
        if prefix.saved_tokens >= _LEAST_SAVING * summary.ideal_hit_tokens
    ]
    header = (
        "Prefix",
        "Requests",
        "Sessions",
        "Tokens saved",
        "Of all hits",
        *["Segments"] * named,
    )
    return Table(header, rows, "A hit counts for the longest prefix that it matched.")


def _shares(label: str, shares: list[Share], summary: InspectionSummary) -> Table:
    rows = [
        (
            each.name or "(none)",
            f"{each.requests:,}",
            share(each.input_tokens / summary.input_tokens),
            share(each.ideal_token_hit_rate),
        )
        for each in shares[:_MOST_SHARES]
    ]
    footnote = f"The largest {len(rows)} of {len(shares):,}." * (len(rows) < len(shares))
    return Table((label.title(), "Requests", "Of input tokens", "Ideal hit rate"), rows, footnote)
