"""What does a hosted API charge for this traffic, and does caching pay?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from kvsim.answer import Shown, repeatable
from kvsim.models.providers import terms_of
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.grid import with_point
from kvsim.scenario.loading import Overrides
from kvsim.scenario.provider import Provider
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.hosted.charges import OUTCOMES, Charge
from kvsim.sim.results.breakdown import parse_split, round_window_s
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies.billing.advice import advice
from kvsim.studies.billing.ledger import Ledger, amounts, grouped
from kvsim.studies.billing.types import BillSummary, Costs, Ending
from kvsim.studies.traffic import Traffic, read_traffic
from kvsim.traces.formats import LOG_FORMATS
from kvsim.traces.trace import Trace

if TYPE_CHECKING:
    from pandas import DataFrame

NAMED = ("tenant", "task", "user", "model")
COLUMNS = (
    *("index", "arrival_s", "outcome", "input_tokens", "uncached_tokens", "read_tokens"),
    *("written_tokens", "long_written_tokens", "output_tokens", "input_cost"),
    *("input_cost_uncached", "output_cost", *NAMED),
)
_PARTS = ("tools", "system", "messages")
_OF_A_FLEET = ("cache", "clients", "fleet", "changes", "slo", "warmup_s", "prices")
_MOST_WINDOWS = 24
_UNTIMED_RATE_PER_S = 0.1


class Bill(Shown):
    """`charges` has each call's disjoint counts, in order of time."""

    columns = COLUMNS

    def __init__(
        self, scenario: Scenario, summary: BillSummary, ledger: Ledger, charges: list[Charge]
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.ledger = ledger
        self.charges = charges
        self.trace = ledger.trace

    def costs(self, charges: list[Charge]) -> Costs:
        """Of some of its `charges`."""
        return self.ledger.costs(charges)

    def rows(self) -> list[tuple[Any, ...]]:
        """The `COLUMNS` of each call."""
        trace, rows = self.ledger.trace, []
        for each in sorted(self.charges, key=lambda charge: charge.request.index):
            request, paid = each.request, amounts(each, self.ledger.rates[each.tariff])
            call = request.index, (trace.origin_ps + each.time_ps) / PS_PER_S
            tokens = each.prompt(), each.uncached, each.read, each.written + each.written_long
            rest = each.written_long, each.output, paid.input, paid.plain, paid.output
            names = [getattr(trace, f"{key}s")[getattr(request, key)] or None for key in NAMED]
            rows.append((*call, OUTCOMES[each.outcome], *tokens, *rest, *names))
        return rows

    @cached_property
    def requests(self) -> DataFrame:
        from pandas import DataFrame

        return DataFrame(self.rows(), columns=COLUMNS)

    def groups(self, by: str) -> dict[str, Costs]:
        """By tenant, task, user, model or `window[=SECONDS]`."""
        trace, key = self.ledger.trace, parse_by([by])[0]
        name: Callable[[int], str]
        if key in NAMED:
            groups = grouped(self.charges, lambda charge: int(getattr(charge.request, key)))
            name = getattr(trace, f"{key}s").__getitem__
        else:
            span_s = self.charges[-1].time_ps / PS_PER_S
            window_s = parse_split(key).window_s or round_window_s(span_s, _MOST_WINDOWS)
            window_ps = from_s(window_s)
            groups = grouped(self.charges, lambda charge: charge.time_ps // window_ps)
            name = {number: f"{number * window_s:.12g}" for number in groups}.__getitem__
        return {name(number): self.costs(groups[number]) for number in sorted(groups)}


def parse_by(texts: Sequence[str]) -> list[str]:
    keys = [part.strip().lower() for text in texts for part in text.split(",")]
    for key in keys:
        if key.startswith("window"):
            parse_split(key)
        elif key not in NAMED:
            raise InputError(f"cannot split a bill by '{key}'; {nearest(key, [*NAMED, 'window'])}")
    return list(dict.fromkeys(keys))


@repeatable
def bill(traffic: Traffic, overrides: Overrides = (), *, progress: Progress | None = None) -> Bill:
    """Bill a scenario by its provider's rules, or the files of a log by their recorded usage."""
    first = traffic[0] if isinstance(traffic, list | tuple) and traffic else traffic
    is_file = isinstance(first, str | PathLike)
    is_log = is_file and Path(str(first)).suffix.lower() not in (".yaml", ".yml")
    try:
        scenario, trace = read_traffic(traffic, overrides, progress)
    except InputError as error:
        if not is_log or "set workload.rate_per_s" not in error.cause:
            raise
        # Recorded usage needs no times, and a note says that they are invented.
        timed = with_point(overrides, {"workload.rate_per_s": _UNTIMED_RATE_PER_S})
        scenario, trace = read_traffic(traffic, timed, progress)
    try:
        return checked_bill(scenario, trace, as_recorded=is_log)
    except InputError as error:
        where = error.where or (str(first) if is_file else "")
        raise InputError(error.cause, where, error.key) from None


def checked_bill(scenario: Scenario, trace: Trace, *, as_recorded: bool = False) -> Bill:
    check_hosted(scenario)
    check_order(trace)
    return bill_trace(scenario, trace, as_recorded=as_recorded)


def bill_trace(
    scenario: Scenario, trace: Trace, caching: bool = True, *, as_recorded: bool = False
) -> Bill:
    """With `as_recorded`, the usage in a log leads, if there is any."""
    with collector_paused():
        ledger = Ledger(scenario.provider or Provider(), trace, scenario.seed)
        charges = ledger.simulate(caching)
        costs, writes = ledger.costs(charges), ledger.writes(charges)
        high = low = None
        if caching and any(used.terms.ttl_range_s for used in ledger.used.values()):
            high, low = (ledger.costs(ledger.simulate(end=end)).input_cost for end in (0, 1))
        recorded = ledger.recorded() if (trace.source_format or trace.format) in LOG_FORMATS else []
        places = {charge.place for charge in recorded}
        beside = [charge for charge in charges if charge.place in places] if places else []
        as_recorded = as_recorded and bool(recorded)
        leading = recorded if as_recorded else charges
        summary = BillSummary(
            **asdict(ledger.costs(recorded) if as_recorded else costs),
            basis="recorded" if as_recorded else "simulated",
            currency=ledger.currency,
            requests=len(trace.requests),
            sharing=trace.sharing,
            input_cost_low=low,
            input_cost_high=high,
            writes=writes,
            outcomes=_outcomes(ledger, leading),
            recorded=ledger.costs(recorded) if recorded else None,
            simulated=ledger.costs(beside) if recorded else None,
            models=[*ledger.used.values()],
            advice=advice(ledger, charges, costs, writes)
            if caching and trace.sharing != "assumed"
            else [],
            notes=_notes(scenario, ledger, len(recorded)),
        )
    return Bill(scenario, summary, ledger, leading)


def check_hosted(scenario: Scenario) -> None:
    """Refuse what can be refused without the traffic."""
    provider = scenario.provider
    if provider and (provider.model or provider.name):
        terms_of(provider)
    if not scenario.has_engine and (unused := _unused(scenario)):
        raise InputError("is for a fleet, and does not apply to a bill", key=unused[0])


def check_order(trace: Trace) -> None:
    """An API puts tools first, so a change in them ends all reuse wherever they were listed."""
    if not any(segment.scope for segment in trace.segments):
        return  # a log's prompts are laid out in that order
    for request in {request.task: request for request in trace.requests}.values():
        mark = request.last_mark
        while mark and mark.previous:
            one, two = (trace.segments[each.segment] for each in (mark.previous, mark))
            if _PARTS.index(one.part) > _PARTS.index(two.part):
                cause = f"'{two.name}' ({two.part}) follows '{one.name}' ({one.part}), but a hosted"
                raise InputError(f"{cause} API has tools, system, messages", key="workload")
            mark = mark.previous


def _unused(scenario: Scenario) -> list[str]:
    plain = Scenario(scenario.workload, scenario.engine)
    return [key for key in _OF_A_FLEET if getattr(scenario, key) != getattr(plain, key)]


def _outcomes(ledger: Ledger, charges: list[Charge]) -> dict[str, Ending]:
    groups = grouped(charges, lambda charge: charge.outcome)
    endings = {
        name: Ending(len(own := groups.get(number, [])), ledger.costs(own).total_cost)
        for number, name in enumerate(OUTCOMES)
    }
    if ledger.trace.failed_calls:
        endings["failed"] = Ending(endings["failed"].calls + ledger.trace.failed_calls, None)
    return endings


def _notes(scenario: Scenario, ledger: Ledger, recorded: int) -> list[str]:
    trace, provider, used = ledger.trace, ledger.provider, ledger.used.values()
    notes = [note for note in trace.notes if "are all served as one" not in note]
    notes += [each.terms.caveat for each in used if each.terms.caveat]
    if not trace.segments and any(each.breakpoints for each in used):
        notes.append(
            "The trace shows no segments, so every earlier breakpoint of a prompt is ASSUMED to be"
            " within the look-back. `auto` marks only its end; to share an opening between"
            " sessions, add its length to provider.breakpoints."
        )
    if provider.breakpoints is not None and not all(each.breakpoints for each in used):
        notes.append("provider.breakpoints has no effect where a cache has no breakpoints.")
    if 0 < recorded < len(trace.requests):
        notes.append(f"Only {recorded:,} of {len(trace.requests):,} calls have recorded usage.")
    if trace.failed_calls:
        notes.append("Calls that the log shows as failed or cancelled are counted, but not priced.")
    if provider.cancelled_share or provider.retried_share:
        notes.append("A cancelled or retried call is ASSUMED to pay its input and half its output.")
    if scenario.has_engine:
        notes.append(f"Not used in a bill: {', '.join(['engine', *_unused(scenario)])}.")
    return list(dict.fromkeys(notes))
