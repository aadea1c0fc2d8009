"""A prompt's layout, and a change of it, as text."""

from kvsim.reports.inventory import inventory_table
from kvsim.reports.wording import Section, Table, View, figure, money, share
from kvsim.studies.layout.change import LayoutChange
from kvsim.studies.layout.order import MATERIAL_SHARE, Layout
from kvsim.studies.layout.types import Break, ChangeSummary, LayoutSummary
from kvsim.studies.prompt_costs import Costs, Price

_LIMITS = {"increase_percent": "Lasting increase, %", "rewarm_tokens": "Re-warm, tokens"}
_COVERAGE = "Warm coverage: what one cache that forgets nothing would hit, after the first request."
_PREFILL = " Prefill time takes each prompt as one step by itself."


def view(answer: Layout | LayoutChange) -> View:
    summary = answer.summary
    shown = _order_view(summary) if isinstance(summary, LayoutSummary) else _change_view(summary)
    return shown._replace(sections=[Section("Segments", [], [inventory_table(summary.segments)])])


def _order_view(summary: LayoutSummary) -> View:
    first = summary.first_break
    headline = [f"No segment strands {MATERIAL_SHARE:.0%} of the input tokens"]
    if first:
        bound = "at most " * first.upper_bound
        headline = [
            f"'{first.segment}' is the first segment that breaks reuse: it strands {bound}"
            f"{share(first.input_share)} of the input, {_price(first.price)}"
        ]
    runs = {"As written": summary.as_written}
    if summary.reordered and summary.saving:
        runs["Reordered"] = summary.reordered
        moved = ", ".join(f"'{name}'" for order in summary.orders for name in order.moved)
        if summary.added_breakpoint:
            moved += f", with a breakpoint after '{summary.added_breakpoint}',"
        headline.append(f"Moving {moved} {_effect(summary.saving, 'saves', 'costs')}")
        if alone := summary.breakpoint_alone:
            effect = _effect(alone.saving, "saves", "costs")
            headline.append(f"With nothing moved, a breakpoint after '{alone.segment}' {effect}")
    elif summary.orders:
        headline.append("No permitted order was found that reuses more")
    facts = [("Best order", ", ".join(order.best)) for order in summary.orders if order.moved]
    tables = [_costs_table(runs)]
    if summary.breaks:
        tables.append(_breaks_table(summary.breaks))
    return View(headline, facts, tables, summary.notes)


def _change_view(summary: ChangeSummary) -> View:
    increase = summary.lasting_increase
    percent = "" if increase is None else f" ({increase:+.1%})"
    lasting = _effect(summary.lasting, "costs", "saves") + percent
    decision = f"No segment differs, and the change {lasting}"
    if summary.first_difference:
        decision = f"The change begins at '{summary.first_difference}', and {lasting}"
    facts = [("Difference", ", ".join(summary.differences))] * bool(summary.differences)
    facts += [
        ("Once, to re-warm", _effect(summary.rewarm, "costs", "saves")),
        (f"Every {summary.new.requests:,} requests", lasting),
    ]
    for limit in summary.limits:
        verdict = "met" if limit.met else "EXCEEDED"
        facts.append(
            (_LIMITS[limit.name], f"{figure(limit.value)} against {limit.limit:,}: {verdict}")
        )
    table = _costs_table({"Old": summary.old, "New": summary.new})
    return View(
        ["Over the limit. " * (not summary.passed) + decision], facts, [table], summary.notes
    )


def _effect(price: Price, positive: str, negative: str) -> str:
    main = price.input_cost if price.input_cost is not None else price.prefill_s
    if not main and not price.tokens:
        return f"{positive} nothing"
    sign = -1 if (main or price.tokens) < 0 else 1
    return f"{positive if sign > 0 else negative} {_price(price, sign)}"


def _price(price: Price, sign: int = 1) -> str:
    tokens = f"{sign * price.tokens:,} tokens"
    if price.input_cost is not None:
        return f"{money(abs(price.input_cost))} {price.currency or 'of input cost'} for {tokens}"
    prefill_s, gpu_s = (_seconds(each) for each in (price.prefill_s, price.gpu_s))
    return f"{tokens}, {prefill_s} s of prefill, {gpu_s} GPU-seconds"


def _seconds(time_s: float | None) -> str:
    size = abs(time_s or 0)
    return figure(size) if size >= 1 else f"{size:.2g}"


def _price_cells(price: Price) -> dict[str, str]:
    if price.input_cost is not None:
        return {"Input cost": f"{money(price.input_cost)} {price.currency}".strip()}
    return {"Prefill time, s": _seconds(price.prefill_s), "GPU-seconds": _seconds(price.gpu_s)}


def _costs_table(runs: dict[str, Costs]) -> Table:
    columns = [
        {
            "Warm coverage": share(costs.warm_coverage),
            "Token hit rate": share(costs.token_hit_rate),
            "Tokens not hit": f"{costs.price.tokens:,}",
            **_price_cells(costs.price),
            **({"Mean TTFT, ms": figure(costs.ttft_mean_ms)} if costs.ttft_mean_ms else {}),
        }
        for costs in runs.values()
    ]
    rows = [(name, *(column.get(name, "-") for column in columns)) for name in columns[0]]
    return Table(("", *runs), rows, _COVERAGE + _PREFILL * ("GPU-seconds" in columns[0]))


def _breaks_table(breaks: list[Break]) -> Table:
    rows = [
        (
            each.segment,
            f"{each.requests:,}",
            f"{each.price.tokens:,}",
            *_price_cells(each.price).values(),
        )
        for each in breaks
    ]
    footnote = "Stranded: text after that segment which an earlier prompt held too."
    if breaks[0].upper_bound:
        footnote = "UPPER BOUNDS: all that follows the break, whether it recurs or not."
    header = ("Reuse ends in", "Requests", "Stranded tokens", *_price_cells(breaks[0].price))
    return Table(header, rows, footnote)
