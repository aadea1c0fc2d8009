"""The decision of an acceptance test, and its three levels: opportunity, hits and benefit."""

from collections import Counter
from collections.abc import Iterator

from kvsim.reports.acceptance_record import record_sections
from kvsim.reports.wording import THIN, Section, Table, View, figure, headline, money, share, trust
from kvsim.studies.acceptance.accept import Acceptance
from kvsim.studies.acceptance.strata import RECOVERED_SHARE
from kvsim.studies.acceptance.types import (
    AcceptSummary,
    Outcome,
    Pair,
    Recovered,
    Saving,
    Stratum,
    Verdict,
)

_GATES = {
    "warm": "Warm TTFT improves",
    "mixed": "The mixed tail does not regress",
    "cold": "Cold stays within the timeout",
}
_MOST_STRATA = 8  # of one kind in one load
_OVERLOADED = "OVERLOADED: the queue grows, so latency depends on the load's length."


def view(answer: Acceptance) -> View:
    summary = answer.summary
    facts = [
        ("Saving", _saving(summary.saving, answer.bill.currency if answer.bill else "")),
        ("Answer quality", _quality(summary)),
    ]
    facts += [(f"Recovery, {basis}", _recovery(each)) for basis, each in summary.recovered.items()]
    if (bill := answer.bill) and bill.input_cost_high is not None:
        span = f"from {money(bill.input_cost_low)} to {money(bill.input_cost_high)}"
        facts.insert(1, ("Best effort", f"No hit is promised: its input may cost {span}."))
    lines = [_decision(summary)]
    if main := next(iter(answer.evidence.values()), None):
        lines += headline(main.summary)
        facts.append(("Step times", trust(main.summary.step_times)))
    sections = [*_levels(summary, answer.scenario.accept.tail_percentile), *record_sections(answer)]
    return View(lines, facts, [_gates(summary)], summary.notes, sections=sections)


def _decision(summary: AcceptSummary) -> str:
    gates = summary.gates
    if summary.status == "passed":
        bases = " and ".join(sorted({gate.basis for gate in gates.values()}))
        unjudged = "; answer quality is not supplied" * isinstance(summary.quality, str)
        return f"Caching passes all three gates, as {bases}{unjudged}"
    names = [name for name, gate in gates.items() if gate.status == summary.status]
    if summary.status == "failed":
        return f"Caching is not accepted: it fails on {', '.join(names or ['answer quality'])}"
    return f"Caching is not accepted yet: {', '.join(names)} not evaluated"


def _gates(summary: AcceptSummary) -> Table:
    rows = []
    for name, gate in summary.gates.items():
        verdicts = {gate.basis: Verdict(gate.status, gate.reason), "simulated": gate.simulated}
        for basis, each in verdicts.items():
            status = each.status.upper() if each.status == "failed" else each.status
            status = status if basis == gate.basis else f"({each.status})"
            rows.append((_GATES[name], basis, status, each.reason))
    footnote = (
        "Measured results decide where there are any. A failed request counts as the slowest."
    )
    return Table(("Gate", "Source", "Verdict", "Why"), rows, footnote)


def _saving(saving: Saving, currency: str) -> str:
    on, off = saving.on, saving.off
    if saving.unit == "gpus":
        cached, plain = (
            "no fleet" if n is None else f"{n:,} GPU{'s' * (n != 1)}" for n in (on, off)
        )
        return f"The mixed load meets the SLO on {cached} with caching, and {plain} without."
    if saving.unit == "cost":
        more = " CACHING COSTS MORE." * ((on or 0) > (off or 0))
        cost = f"{money(on)} {currency}".strip()
        return f"The mixed load costs {cost} with caching, and {money(off)} without.{more}"
    return (
        f"The mixed load keeps GPUs busy for {money(on)} GPU-hours with caching, and {money(off)}"
        " without. A GPU that decodes one request is busy too: with an SLO and a fixed fleet, this"
        " gives the GPUs needed."
    )


def _quality(summary: AcceptSummary) -> str:
    if isinstance(quality := summary.quality, str):
        return quality
    evidence = f": {quality.evidence}" if quality.evidence else ""
    return f"{'passed' if quality.passed else 'FAILED'}, as you state{evidence}"


def _recovery(recovered: Recovered) -> str:
    if not recovered.before:
        return "Nothing hit before the event."
    back = f"at {RECOVERED_SHARE:.0%} of the former"
    end = f"is NOT back {back} when the load ends"
    if recovered.after_s is not None:
        end = f"is {back} within {recovered.after_s:,.0f} s"
    return (
        f"Token coverage is {share(recovered.before)} before the event, {share(recovered.lowest)}"
        f" in the worst {figure(recovered.window_s)} s after it, and {end}."
    )


def _levels(summary: AcceptSummary, percent: int) -> list[Section]:
    strata = list(_shown(summary))
    pairs = [
        (label + f", {basis}" * bool(each.measured), each, pair)
        for label, each in strata
        for basis, pair in (("measured", each.measured), ("simulated", each.simulated))
        if pair
    ]
    opportunity = [
        (label, f"{row.requests:,}", share(row.request_opportunity), share(row.token_opportunity))
        for label, row in strata
    ]
    hits = [
        (label, f"{row.requests:,}", share(on.request_hit_rate), share(on.token_coverage))
        for label, row, pair in pairs
        if (on := pair.on)
    ]
    ideal = "What one pooled cache that forgets nothing could reuse."
    kinds = Counter((name, e.by) for name, load in summary.loads.items() for e in load.strata)
    if max(kinds.values()) > _MOST_STRATA:
        ideal += f" Only the {_MOST_STRATA} largest strata of a kind are shown; --json has all."
    header = ("Load and stratum", "n")
    return [
        Section(
            "Reuse opportunity", [ideal], [Table((*header, "Requests", "Tokens"), opportunity)]
        ),
        Section("Actual hits", [], [Table((*header, "Request hit rate", "Token coverage"), hits)]),
        Section("Benefit: latency, errors and cost", [], _benefit(header, pairs, percent)),
    ]


def _shown(summary: AcceptSummary) -> Iterator[tuple[str, Stratum]]:
    """A kind with one stratum would repeat the whole load."""
    for name, load in summary.loads.items():
        for by in dict.fromkeys(each.by for each in load.strata):
            rows = sorted((e for e in load.strata if e.by == by), key=lambda e: -e.requests)
            if by == "all":
                yield name, rows[0]
            elif len(rows) > 1:
                yield from ((f"{name}, {by} {e.name or '(none)'}", e) for e in rows[:_MOST_STRATA])


def _benefit(
    header: tuple[str, ...], pairs: list[tuple[str, Stratum, Pair]], percent: int
) -> list[Table]:
    tables, tail = [], f"p{percent}"
    titles: tuple[str, ...]
    rows: list[tuple[str, ...]]
    timed = [each for each in pairs if (side := each[2].on or each[2].off) and side.ttft_ms]
    for metric in ("ttft", "e2e") if timed else ():
        rows = [
            (
                label,
                f"{row.requests:,}",
                *(
                    _latency(arm, metric, name)
                    for name in ("p50", tail)
                    for arm in (pair.on, pair.off)
                ),
                "-" if (gain := getattr(pair, f"{metric}_gain")) is None else f"{gain:.1%}",
            )
            for label, row, pair in timed
        ]
        cells = [cell for row in rows for cell in row[2:]]
        marks = [f"{THIN}."] * any("*" in cell for cell in cells)
        marks += [_OVERLOADED] * ("OVERLOADED" in cells)
        titles = (
            f"{metric.upper()}, ms",
            "n",
            "p50 on",
            "p50 off",
            f"{tail} on",
            f"{tail} off",
            "p50 gain",
        )
        tables.append(
            Table(
                titles,
                rows,
                " ".join(
                    ["Of completed requests; in a gain, failures rank as the slowest.", *marks]
                ),
            )
        )
    rows = [
        (
            label,
            *(
                cell
                for cells in zip(_rest(pair.on), _rest(pair.off), strict=True)
                for cell in cells
            ),
        )
        for label, _, pair in pairs
    ]
    titles = (
        header[0],
        *(
            f"{name} {arm}"
            for name in ("Failed", "Output tokens/s", "Cost")
            for arm in ("on", "off")
        ),
    )
    return [*tables, Table(titles, rows)]


def _latency(outcome: Outcome | None, metric: str, name: str) -> str:
    if outcome is None:
        return "-"
    latency = getattr(outcome, f"{metric}_ms")
    text = figure(getattr(latency, name)) + "*" * (name in latency.too_few_samples)
    return "OVERLOADED" if outcome.overloaded else text


def _rest(outcome: Outcome | None) -> tuple[str, str, str]:
    if outcome is None:
        return "-", "-", "-"
    failed = "-" if outcome.failed is None else f"{outcome.failed:,}"
    return failed, figure(outcome.output_tokens_per_s), money(outcome.cost)
