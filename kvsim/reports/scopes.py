"""What each scope of sharing costs, as text."""

from kvsim.reports.wording import Table, View, figure, money, share
from kvsim.studies.scopes import ScopeRow, Scopes

NAMES = {
    "none": "No salt",
    "tenant": "A salt per tenant",
    "group": "A salt per group",
    "user": "A salt per user",
    "as_written": "The traffic's own salts",
    "own_replicas": "Replicas per tenant",
}
_BASES = {
    "bill": "The same traffic, billed under each scope",
    "smallest_fleet": "Each scope has the smallest fleet that meets the SLO",
    "fleet_as_written": "All on the scenario's fleet; with an slo, each would be sized",
}


def view(answer: Scopes) -> View:
    summary = answer.summary
    rows = [row for row in summary.scopes if not row.not_shown]
    facts = [
        (NAMES[row.scope], f"Not shown: {row.not_shown}" if row.not_shown else f"No fleet: {why}")
        for row in summary.scopes
        if (why := row.not_shown or row.no_fleet)
    ]
    hosted = summary.basis == "bill"
    last = ("Input cost",) if hosted else ("p99 TTFT, ms", "Replicas", "GPUs")
    table = Table(
        ("Scope", "Holders", "Reusable", "Hit", *last),
        [_cells(row, hosted) for row in rows],
        "Shares of input tokens. Reusable: by one cache that forgets nothing.",
    )
    return View(
        [_decision(rows, summary.basis, summary.currency), _BASES[summary.basis]],
        facts,
        [table],
        summary.notes,
    )


def _decision(rows: list[ScopeRow], basis: str, currency: str) -> str:
    def cost(row: ScopeRow) -> str:
        if row.no_fleet:
            return "no fleet meets the SLO"
        if basis == "smallest_fleet":
            return f"{row.gpus:,} GPU{'s' * (row.gpus != 1)}"
        if basis == "bill":
            return f"{money(row.input_cost)} {currency or 'of input cost'}"
        return f"{share(row.token_hit_rate)} of tokens hit"

    text = "; ".join(f"{NAMES[row.scope].lower()}: {cost(row)}" for row in rows)
    return text[0].upper() + text[1:]


def _cells(row: ScopeRow, hosted: bool) -> tuple[str, ...]:
    holders, replicas, gpus = (
        f"{n:,}" if n else "-" for n in (row.holders, row.replicas, row.gpus)
    )
    last = (money(row.input_cost),) if hosted else (figure(row.ttft_p99_ms), replicas, gpus)
    return NAMES[row.scope], holders, share(row.reusable_share), share(row.token_hit_rate), *last
