"""The rest of an acceptance record: what was tested, what it was billed, and the way back."""

from kvsim.reports.alerts import HEADROOM, HIT_SLACK, alerts_from
from kvsim.reports.inventory import inventory_table
from kvsim.reports.sources import fingerprint
from kvsim.reports.wording import Section, Table, figure, money, run_decision, share
from kvsim.scenario.units import PS_PER_S
from kvsim.studies.acceptance.accept import Acceptance
from kvsim.studies.acceptance.loads import primed_ps
from kvsim.studies.billing.types import BillSummary
from kvsim.studies.layout.inventory import ideal_hits, inventory
from kvsim.traces.salts import SCOPES, why_not_shown, with_salts
from kvsim.traces.trace import Trace

_FALLBACK = "Fallback, alerts and rollback trigger"


def record_sections(answer: Acceptance) -> list[Section]:
    parts = (_inventory, _request_sets, _usage, _scopes, _fallback)
    return [part(answer) for part in parts]


def _inventory(answer: Acceptance) -> Section:
    if rows := inventory(answer.trace):
        return Section("Prefix inventory", [], [inventory_table(rows)])
    return Section("Prefix inventory", ["The traffic does not show its prompts' segments."], [])


def _request_sets(answer: Acceptance) -> Section:
    rows = [
        (
            name,
            load.definition,
            f"{len(load.sent.requests):,}",
            f"{len(load.counted):,}",
            fingerprint(load.sent),
        )
        for name, load in answer.loads.items()
    ]
    header = ("Load", "What counts", "Sent", "Counted", "Fingerprint")
    footnote = "A fingerprint covers times, lengths and shared prefixes. --export writes the loads."
    return Section("Request sets", [], [Table(header, rows, footnote)])


def _usage(answer: Acceptance) -> Section:
    whole, invoice = answer.summary.loads["mixed"].strata[0], answer.scenario.accept.invoice
    rows = [
        (basis, f"{on.cached_tokens:,}", share(on.token_coverage), money(on.cost))
        for basis, pair in (("simulated", whole.simulated), ("measured", whole.measured))
        if pair and (on := pair.on) and on.cached_tokens is not None
    ]
    counted = [answer.trace.requests[each] for each in answer.loads["mixed"].counted]
    if logged := [each for each in counted if each.reported_cached_tokens >= 0]:
        hits = sum(each.reported_cached_tokens for each in logged)
        coverage = share(hits / sum(each.input_tokens for each in logged))
        rows.append((f"logged, {len(logged):,} requests", f"{hits:,}", coverage, "-"))
    lines = [f"The mixed load has {whole.input_tokens:,} input tokens."]
    tables = [Table(("Source", "Cached tokens", "Token coverage", "Cost"), rows)]
    if (bill := answer.bill) is None:
        lines.append("A fleet is paid for by the GPU, whatever hits: there is no discount.")
        return Section("Usage against bill", lines, tables)
    if invoice:
        gap = f"{bill.total_cost / invoice - 1:+.1%}"
        lines.append(f"The simulated bill is {gap} from your invoice of {money(invoice)}.")
    else:
        lines.append("Invoice: not supplied.")
    return Section("Usage against bill", lines, [*tables, _billed(bill)])


def _billed(bill: BillSummary) -> Table:
    sides = {"simulated": bill, "logged": bill.recorded}
    rows = [
        (
            name,
            *(f"{n:,}" for n in (e.calls, e.uncached_tokens, e.read_tokens, e.written_tokens)),
            money(e.total_cost),
        )
        for name, e in sides.items()
        if e
    ]
    header = ("Whole bill", "Calls", "Uncached", "Read", "Written", f"Cost {bill.currency}".strip())
    return Table(header, rows, "Tokens are disjoint. The cost includes output and any warm-up.")


def _scopes(answer: Acceptance) -> Section:
    trace = answer.trace
    pooled = answer.scenario.workload.pool_models
    rows = [_scope("as tested", trace)]
    rows += [
        _scope(
            "no salt" if scope == "none" else f"a salt per {scope}",
            with_salts(trace, scope, pooled),
        )
        for scope in SCOPES
        if why_not_shown(trace, scope) is None
    ]
    caveat = (
        "A salt limits reuse and is no isolation boundary; rotating it deletes nothing. `kvsim"
        " scopes` gives what each scope costs."
    )
    return Section(
        "Sharing scopes", [caveat], [Table(("Scope", "Caches", "Reusable tokens"), rows)]
    )


def _scope(name: str, trace: Trace) -> tuple[str, ...]:
    hits = sum(max(0, each) for each in ideal_hits(trace))
    tokens = sum(each.input_tokens for each in trace.requests)
    return name, f"{len({each.salt for each in trace.requests}):,}", share(hits / tokens)


def _fallback(answer: Acceptance) -> Section:
    lines = [f"Fallback: {answer.scenario.accept.fallback or 'turn caching off.'}"]
    if not answer.evidence:
        return _hosted_fallback(answer, lines)
    on, off = answer.evidence.values()
    lines.append(f"The same fleet with caching off, simulated: {run_decision(off.summary)}.")
    if off.summary.overloaded or off.summary.slo_met is False:
        lines.append(
            "SO TURNING CACHING OFF IS NO SAFE FALLBACK without more GPUs or less traffic."
        )
    start_s = primed_ps(on.scenario, on.trace) / PS_PER_S
    if watch := alerts_from(start_s, on, off, "Roll back"):
        lines += ["The change under review is turning caching on.", *watch.lines]
    return Section(_FALLBACK, lines, watch.tables if watch else [])


def _hosted_fallback(answer: Acceptance, lines: list[str]) -> Section:
    whole, saving = answer.summary.loads["mixed"].strata[0], answer.summary.saving
    budget = answer.scenario.accept
    rows = []
    if (on := whole.simulated.on) and (coverage := on.token_coverage):
        rows.append(
            ("Token coverage", share(coverage), f"below {max(0, coverage - HIT_SLACK):.0%}")
        )
    if whole.measured and (real := whole.measured.on) and real.ttft_ms:
        name = f"p{budget.tail_percentile}"
        ms = getattr(real.ttft_ms, name) or 0
        rows.append((f"{name} TTFT, ms, measured", figure(ms), f"above {figure(HEADROOM * ms)}"))
    uncached = money(1000 * (saving.off or 0) / whole.requests)
    cached = money(1000 * (saving.on or 0) / whole.requests)
    rows.append(("Cost of 1,000 requests", cached, f"above {uncached}"))
    lines.append(
        f"Roll back if 1,000 requests cost more than {uncached}, their price without caching, for"
        " two hours in a row."
    )
    if (saving.on or 0) > (saving.off or 0):
        lines.append("On the simulated bill this FIRES.")
    footnote = "Over the whole mixed load. These are suggestions: check them against a quiet day."
    return Section(_FALLBACK, lines, [Table(("Signal", "Expected", "Alert"), rows, footnote)])
