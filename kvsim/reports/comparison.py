"""A comparison as rows of text."""

import re

from kvsim.reports.intervals import amount, labelled, step_range
from kvsim.reports.wording import THIN, Table, View, share
from kvsim.studies.compare import Comparison, ComparisonSummary, Contrast, Match, Side
from kvsim.studies.differences import Difference
from kvsim.studies.uncertainty import Interval

_BREAKS = re.compile(r"(?<=\w{4})[-=_,/]")  # at which a name may wrap above a narrow column
_IN_LADDER = ("token_hit_rate", "ttft_p50_ms", "ttft_p99_ms", "tpot_p50_ms", "e2e_p50_ms")
_REASONS = {"equal": "equal", "chance": "~chance", "negligible": "~tiny", "model error": "~model"}


def view(comparison: Comparison) -> View:
    summary = comparison.summary
    headline = [line for match in summary.comparisons for line in _decision(match)]
    tables = []
    for match in summary.comparisons:
        tables += [_contrast(match, contrast) for contrast in match.contrasts]
        tables += [_ladder(match)] if match.ladder else []
    facts = [(side.name, _side(side, summary.resamples)) for side in summary.scenarios]
    method = f"{summary.level:.0%}, from {summary.resamples} paired runs on {summary.method}"
    facts.append(("Intervals", method))
    return View(headline, facts, [*tables, _misses(summary.scenarios)], _notes(summary))


def _decision(match: Match) -> list[str]:
    """A line for each footing, so that a larger pool is never taken for a better engine."""
    lines = []
    for contrast in match.contrasts:
        footing = f", at {contrast.footing}"
        if contrast.footing == "as given":
            base, other = contrast.kv_tokens
            footing = f", with {other:,} KV tokens to {base:,}" * (base != other)
            footing = footing or ", as given" * (len(match.contrasts) > 1)
        lines.append(f"{match.name} against {match.baseline}{footing}: {_outcome(contrast)}")
    if match.unequal_evidence:
        lines.insert(1, f"No winner on kernel speed: {match.unequal_evidence}")
    return lines


def _outcome(contrast: Contrast) -> str:
    if all(each.reason == "equal" for each in contrast.differences):
        return "no difference"
    parts = []
    for verdict in ("better", "worse"):
        if labels := [each.label for each in contrast.differences if each.verdict == verdict]:
            parts.append(f"{verdict} in {', '.join(labels)}")
    unjudged = any(each.verdict == "not judged" for each in contrast.differences)
    return ("; ".join(parts) or "too close to call") + "; speed is not judged" * unjudged


def _side(side: Side, resamples: int) -> str:
    summary, setup = side.summary, side.summary.setup
    parts = [
        f"{setup.replicas:,} x {setup.description}",
        f"{setup.kv_tokens:,} KV tokens each, in blocks of {setup.block_size}",
        f"{setup.router} routing",
        f"{summary.requests:,} requests",
    ]
    if pools := summary.disaggregation:
        parts.append(f"prefill on {pools.prefill.replicas:,} x {pools.prefill.description}")
    if side.step_error:
        parts.append(f"{summary.step_times.basis} step times, {step_range(side.step_error)}")
    if side.slo_met_share is not None:
        met = f"met in {side.slo_met_share * resamples:.0f} of {resamples} resamples"
        parts.append(f"SLO {'met' if summary.slo_met else 'MISSED'} ({met})")
    return "; ".join(parts + ["OVERLOADED"] * summary.overloaded)


def _contrast(match: Match, contrast: Contrast) -> Table:
    found = contrast.differences
    doubted = any(each.model_error for each in found)
    rows = [
        (
            labelled(each.label, each.unit, each.too_few_samples),
            amount(each.baseline, each.unit),
            amount(each.value, each.unit),
            change(each.change, each) + unit_of(each),
            change_range(each.interval, each),
            *[change_range(each.model_error, each)] * doubted,
            _REASONS.get(each.reason or "", each.verdict),
        )
        for each in found
    ]
    title = contrast.footing[0].upper() + contrast.footing[1:].replace("and ", "and\n")
    names = [_BREAKS.sub("\\g<0>\n", name) for name in (match.baseline, match.name)]
    ranges = ("interval", *["model\nerror"] * doubted)
    footnote = "KV pools: {:,} and {:,} tokens.".format(*contrast.kv_tokens)
    if contrast.footing == "equal KV and step cost":
        footnote += f" Both have {match.step_cost_of}'s step times."
    if any(row[-1].startswith("~") for row in rows):
        footnote += " ~ too close to call, and why."
    if any(each.name == "failed_share" and each.difference for each in found):
        footnote += " Latencies leave out the failures, which differ."
    if any(each.too_few_samples for each in found):
        footnote += f" {THIN}."
    return Table((title, *names, "change", *ranges, ""), rows, footnote)


def change(value: float | None, like: Difference) -> str:
    if value is None:
        return "?"
    return _signed(100 * value if like.relative or like.unit == "share" else value)


def unit_of(difference: Difference) -> str:
    return "%" if difference.relative else " pt" * (difference.unit == "share")


def _signed(value: float) -> str:
    digits = 0 if abs(value) >= 10 else 1 if abs(value) >= 0.1 else 2
    return f"{value:+,.{digits}f}" if round(value, digits) else "0"


def change_range(interval: Interval | None, like: Difference) -> str:
    if interval is None:
        return "-"
    low, high = change(interval.low, like), change(interval.high, like)
    return low if low == high else f"{low} to {high}"


def _ladder(match: Match) -> Table:
    shown = [
        each
        for each in match.contrasts[0].differences
        if each.name in _IN_LADDER and each.name in match.ladder[0].differences
    ]
    steps = {rung.cause: [rung.differences[each.name] for each in shown] for rung in match.ladder}
    steps["in all"] = [sum(column) for column in zip(*steps.values(), strict=True)]
    if match.unequal_evidence:
        steps = {c + " (unproven)" * (c == "kernel speed"): row for c, row in steps.items()}
    scales = [100 if each.unit == "share" else 1 for each in shown]
    rows = [
        (cause, *(_signed(scale * value) for scale, value in zip(scales, row, strict=True)))
        for cause, row in steps.items()
    ]
    titles = (f"{each.label},\n{'pt' if each.unit == 'share' else 'ms'}" for each in shown)
    footnote = (
        f"{match.name} less {match.baseline}, from single runs. Eviction includes preemption and"
        " waiting for memory; scheduling is what remains with unlimited KV."
    )
    return Table(("Difference due to", *titles), rows, footnote)


def _misses(sides: list[Side]) -> Table:
    runs = [side.summary for side in sides]
    counts = {"hit": [each.cached_tokens for each in runs]}
    for cause in runs[0].miss_tokens:
        counts[f"missed: {cause.replace('_', ' ')}"] = [each.miss_tokens[cause] for each in runs]
    rows = [
        (name, *(share(n / (run.input_tokens or 1)) for n, run in zip(row, runs, strict=True)))
        for name, row in counts.items()
        if any(row)
    ]
    return Table(("Prompt tokens, as given", *(side.name for side in sides)), rows)


def _notes(summary: ComparisonSummary) -> list[str]:
    owners: dict[str, list[str]] = {}
    for side in summary.scenarios:
        for note in dict.fromkeys(side.summary.notes):
            owners.setdefault(note, []).append(side.name)
    return summary.notes + [
        note if len(names) == len(summary.scenarios) else f"{' and '.join(names)}: {note}"
        for note, names in owners.items()
    ]
