"""A bill as rows of text."""

from collections.abc import Sequence

from msgspec.structs import asdict

from kvsim.reports.curve import SHARING, span
from kvsim.reports.wording import Table, View, share
from kvsim.studies.bill import Bill, parse_by
from kvsim.studies.billing.types import BillSummary, Costs, Used

_MOST_GROUPS = 100
_READABLE = {
    "start": "at once",
    "first-token": "after an ASSUMED {0:g} s to the first token",
    "finish": "after an ASSUMED {0:g} s plus the answer at {1:g} tokens/s",
}


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.{6 if value < 1 else 2 if value >= 10 else 4}f}".rstrip("0").rstrip(".")


def data(bill: Bill, by: Sequence[str]) -> object:
    return {**asdict(bill.summary), "by": {key: bill.groups(key) for key in parse_by(by)}}


def view(bill: Bill, by: Sequence[str] = ()) -> View:
    summary = bill.summary
    tables = [_parts(summary)]
    if summary.recorded and summary.simulated:
        sides = {"recorded": summary.recorded, "simulated": summary.simulated}
        caveat = "The rules do not know what was cached before the log began, or by other clients."
        tables.append(costs_table("", sides)._replace(footnote=caveat))
    if summary.outcomes["succeeded"].calls < sum(e.calls for e in summary.outcomes.values()):
        rows = [(name, f"{e.calls:,}", amount(e.cost)) for name, e in summary.outcomes.items()]
        tables.append(Table(("Outcome", "Calls", "Cost"), rows))
    tables += [costs_table(key.capitalize(), bill.groups(key)) for key in parse_by(by)]
    advice = [f"Simulated. {line}" for line in summary.advice]
    lines = advice if summary.basis == "recorded" else summary.advice
    return View([_decision(summary), *lines], _facts(bill), tables, summary.notes)


def costs_table(title: str, groups: dict[str, Costs]) -> Table:
    rows = [
        (
            name or "(none)",
            f"{each.calls:,}",
            share(each.token_hit_rate),
            share(each.written_tokens / (each.input_tokens or 1)),
            *map(amount, (each.input_cost, each.input_cost_uncached, each.output_cost)),
        )
        for name, each in [*groups.items()][:_MOST_GROUPS]
    ]
    footnote = f"The first {_MOST_GROUPS}; --json has all." * (len(groups) > _MOST_GROUPS)
    header = (title, "Calls", "Read", "Written", "Input cost", "Uncached", "Output cost")
    return Table(header, rows, footnote)


def _decision(summary: BillSummary) -> str:
    cost, plain = summary.input_cost, summary.input_cost_uncached
    verdict = "Caching changes nothing"
    if cost != plain:
        change = share(abs(cost / plain - 1)) if plain else "all"
        verdict = f"Caching {'saves' if cost < plain else 'ADDS'} {change} of the input cost"
    priced = f"{amount(cost)} {summary.currency}".strip()
    line = f"{verdict}: {priced} against {amount(plain)} uncached"
    if summary.basis == "recorded":
        return f"{line}, as recorded"
    if summary.input_cost_low is not None:
        line += f" (best effort: {_range(summary)})"
    return line + ", with ASSUMED sharing" * (summary.sharing == "assumed")


def _range(summary: BillSummary) -> str:
    return f"{amount(summary.input_cost_low)} to {amount(summary.input_cost_high)}"


def _facts(bill: Bill) -> list[tuple[str, str]]:
    summary, writes = bill.summary, bill.summary.writes
    hits = f"{share(summary.token_hit_rate)} of tokens, {share(summary.request_hit_rate)} of calls"
    facts = [
        ("Requests", f"{summary.requests:,}"),
        ("Read from cache", hits),
        ("Per success", f"{amount(summary.cost_per_success)} {summary.currency}".strip()),
    ]
    if summary.reads_per_write is not None:
        needed = summary.break_even_reads_per_write
        text = "none, as a read saves nothing;"
        if needed is not None:
            text = f"{needed:.2f} reads of each written token;"
        facts.append(("Break-even", f"{text} this traffic has {summary.reads_per_write:,.2f}"))
    simulated = ", simulated" * (summary.basis == "recorded")
    if writes.never_read_tokens:
        waste = f"{writes.never_read_tokens:,} tokens, which cost {amount(writes.never_read_cost)}"
        facts.append((f"Never read{simulated}", f"{waste} to write"))
    if simulated and summary.input_cost_low is not None:
        facts.append((f"Best effort{simulated}", _range(summary)))
    if summary.sharing in SHARING:
        facts.append(("Sharing", SHARING[summary.sharing]))
    for used in summary.models:
        name = used.terms.model or "Provider"
        facts.append((name, f"{_rules(bill, used)}. Prices: {used.prices}"))
    return facts


def _rules(bill: Bill, used: Used) -> str:
    terms, provider = used.terms, bill.ledger.provider
    parts = [f"{terms.provider} rules ({terms.evidence})", f"TTL {span(used.ttl_s)}"]
    parts += [f"breakpoints {used.breakpoints}"] * (used.breakpoints is not None)
    parts += [f"at least {terms.min_tokens:,} tokens"] * (terms.min_tokens > 0)
    when = _READABLE[terms.readable].format(provider.first_token_s, provider.output_tokens_per_s)
    return f"{', '.join(parts)}; readable {when}"


def _parts(summary: BillSummary) -> Table:
    parts = {
        "Uncached input": (summary.uncached_tokens, summary.uncached_cost),
        "Cache reads": (summary.read_tokens, summary.read_cost),
        "Cache writes": (summary.written_tokens, summary.write_cost),
        "Storage": (None, summary.storage_cost),
    }
    rows = [
        (name, "" if tokens is None else f"{tokens:,}", amount(cost), "")
        for name, (tokens, cost) in parts.items()
    ]
    sums = {
        "Input": (summary.input_tokens, summary.input_cost, summary.input_cost_uncached),
        "Output": (summary.output_tokens, summary.output_cost, summary.output_cost),
        "Total": (
            summary.input_tokens + summary.output_tokens,
            summary.total_cost,
            summary.total_cost_uncached,
        ),
    }
    rows += [
        (name, f"{n:,}", amount(cost), amount(plain)) for name, (n, cost, plain) in sums.items()
    ]
    return Table((summary.basis.capitalize(), "Tokens", "Cost", "With no caching"), rows)
