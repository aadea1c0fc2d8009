"""Why caching does not pay. A changing block comes first, since no TTL helps with one."""

from collections import Counter

from msgspec.structs import replace

from kvsim.sim.hosted.charges import Charge
from kvsim.studies.billing.ledger import Ledger
from kvsim.studies.billing.types import Costs, Writes
from kvsim.traces.trace import Trace

_WORTH_NAMING = 0.2  # of the written tokens


def advice(ledger: Ledger, charges: list[Charge], costs: Costs, writes: Writes) -> list[str]:
    if not costs.written_tokens:
        if costs.read_tokens:
            return []
        least = min(used.terms.min_tokens for used in ledger.used.values())
        return [
            f"Nothing is cached. That takes a shared prefix of {least:,} tokens or more that"
            " returns within the TTL, and a breakpoint after it where the provider has them."
        ]
    if costs.input_cost < costs.input_cost_uncached:
        return []

    def share(tokens: int) -> str:
        part = tokens / costs.written_tokens
        return f"{part:.0%} of the written tokens" if part >= _WORTH_NAMING else ""

    lines = []
    if text := share(writes.changing_tokens):
        lines.append(
            f"Rewrites: {text} end at a breakpoint that no later prompt reaches unchanged, which"
            f" no TTL helps. {_culprit(ledger.trace, charges)}"
        )
    if text := share(writes.out_of_reach_tokens):
        lines.append(f"Look-back: {text} were cached, but too far before a breakpoint. Add one.")
    if text := share(writes.concurrent_tokens):
        lines.append(
            f"Overlap: {text} were still being written by another call. Send one call first, and"
            " the rest when its write can be read."
        )
    if text := share(writes.expired_tokens):
        lines.append(f"Expiry: {text} had been cached, and expired. {_longer(ledger, costs)}")
    return lines


def _culprit(trace: Trace, charges: list[Charge]) -> str:
    """The segment in which prompts first differ from all earlier ones, weighted by the waste."""
    waste: Counter[tuple[str, str]] = Counter()
    for charge in charges[1:]:  # the first has nothing to differ from
        mark = charge.request.last_mark if charge.futile else None
        while mark and mark.previous and mark.previous.end > charge.shared:
            mark = mark.previous
        if mark:
            before = trace.segments[mark.previous.segment].name if mark.previous else ""
            waste[trace.segments[mark.segment].name, before] += charge.futile
    if not waste:
        return "Put the breakpoint where the prompts still agree."
    name, before = waste.most_common(1)[0][0]
    remedy = f"put a breakpoint after '{before}', and none later; or" if before else "if it can,"
    return f"Prompts first change in '{name}': {remedy} move it behind the lasting segments."


def _longer(ledger: Ledger, costs: Costs) -> str:
    offered = {used.terms.long_ttl_s for used in ledger.used.values()}
    if len(offered) > 1 or (ttl_s := offered.pop()) is None:
        return "Try a longer TTL if the provider has one, or no caching."
    provider = replace(ledger.provider, ttl_s=ttl_s)
    other = Ledger(provider, ledger.trace, ledger.seed)
    cost = other.costs(other.simulate()).input_cost
    if cost < costs.input_cost_uncached:
        return f"With provider.ttl_s={ttl_s:g} the input costs {cost:,.6g}."
    return f"A TTL of {ttl_s:g} s does not pay either: the input then costs {cost:,.6g}."
