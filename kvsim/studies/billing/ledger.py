"""Calls go through each model's cache, and their tokens are priced."""

from collections.abc import Callable, Iterable
from math import fsum
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from kvsim.models.providers import Terms, has_known_provider, terms_of
from kvsim.models.token_prices import PriceList, Rates
from kvsim.scenario.errors import InputError
from kvsim.scenario.provider import Provider
from kvsim.scenario.streams import stream
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.hosted import charges as outcomes
from kvsim.sim.hosted.caches import BreakpointCache, HostedCache, PrefixCache, UnitCache
from kvsim.sim.hosted.charges import Charge, Tokens, plain_charges, set_tariffs, sums_by_tariff
from kvsim.sim.hosted.plans import Plan
from kvsim.studies.billing.types import Costs, Used, Writes
from kvsim.traces.trace import Trace

K = TypeVar("K")

_PRICE_PERIOD_PS = 1800 * PS_PER_S  # listed prices change on the hour or the half hour


class Amounts(NamedTuple):
    uncached: float
    read: float
    write: float
    storage: float
    output: float
    plain: float  # the input, with no caching

    @property
    def input(self) -> float:
        return self.uncached + self.read + self.write + self.storage


def amounts(tokens: Tokens, rates: Rates) -> Amounts:
    return Amounts(
        tokens.uncached * rates.input,
        tokens.read * rates.read,
        tokens.written * rates.write + tokens.written_long * rates.long_write,
        tokens.written * rates.storage + tokens.written_long * rates.long_storage,
        tokens.output * rates.output,
        tokens.prompt() * rates.input,
    )


def grouped(charges: Iterable[Charge], key: Callable[[Charge], K]) -> dict[K, list[Charge]]:
    groups: dict[K, list[Charge]] = {}
    for charge in charges:
        groups.setdefault(key(charge), []).append(charge)
    return groups


class Ledger:
    """One provider's view of one trace. A charge's `tariff` is a place in `rates`."""

    def __init__(self, provider: Provider, trace: Trace, seed: int) -> None:
        self.provider = provider
        self.trace = trace
        self.rates: list[Rates] = []
        self.used: dict[int, Used] = {}
        self.currency = ""
        self.seed = seed

    def simulate(self, caching: bool = True, end: int | None = None) -> list[Charge]:
        """With `end` 0 or 1, a cache that promises nothing is at its worst or its best."""
        charges = self._calls()
        for model, own in self._by_model(charges).items():
            terms = terms_of(self.provider, self.trace.models[model])
            if end is not None and terms.ttl_range_s:
                # DeepSeek also stores units at intervals that it does not publish.
                matches = "prefix" if end and terms.matches == "units" else terms.matches
                terms = replace(terms, ttl_s=terms.ttl_range_s[end], matches=matches)
            cache, plan = self._cache(terms)
            if caching:
                cache.serve_all(own)
            prices = self._price(own, self.provider, terms)
            used = Used(terms, plan, self.provider.ttl_s or terms.ttl_s, prices)
            self.used.setdefault(model, used)
        return charges

    def recorded(self) -> list[Charge]:
        """The usage in a log, at the prices of the models that it names unless the user has any."""
        charges = []
        for charge in plain_charges(self.trace.requests):
            request = charge.request
            if request.billed_uncached >= 0:
                charge.uncached, charge.read = request.billed_uncached, request.billed_read
                charge.written, charge.written_long = request.billed_written, request.billed_long
                charge.output = request.billed_output
                charges.append(charge)
        for model, own in grouped(charges, lambda charge: charge.request.model).items():
            provider, name = self.provider, self.trace.models[model]
            is_other = has_known_provider(name) and provider.model not in (None, name)
            if is_other and provider.prices.input is None:
                provider = Provider(date=provider.date)
            self._price(own, provider, terms_of(provider, name))
        return charges

    def costs(self, charges: list[Charge]) -> Costs:
        sums = [(total, self.rates[tariff]) for tariff, total in sums_by_tariff(charges).items()]
        parts = [amounts(*each) for each in sums]
        paid = Amounts(*(fsum(part[field] for part in parts) for field in range(6)))

        def count(name: str) -> int:
            return sum(getattr(total, name) for total, _ in sums)

        written, read = count("written") + count("written_long"), count("read")
        tokens, successes = count("uncached") + read + written, count("successes")
        # What a written token costs extra, over what a read saves on it.
        plain = fsum((each.written + each.written_long) * rates.input for each, rates in sums)
        saved = plain - fsum(
            (each.written + each.written_long) * rates.read for each, rates in sums
        )
        return Costs(
            calls=len(charges),
            successes=successes,
            input_cost=tidy(paid.input),
            input_cost_uncached=tidy(paid.plain),
            output_cost=tidy(paid.output),
            total_cost=tidy(paid.input + paid.output),
            total_cost_uncached=tidy(paid.plain + paid.output),
            cost_per_success=tidy((paid.input + paid.output) / successes) if successes else None,
            uncached_cost=tidy(paid.uncached),
            read_cost=tidy(paid.read),
            write_cost=tidy(paid.write),
            storage_cost=tidy(paid.storage),
            input_tokens=tokens,
            uncached_tokens=count("uncached"),
            read_tokens=read,
            written_tokens=written,
            long_written_tokens=count("written_long"),
            output_tokens=count("output"),
            token_hit_rate=read / (tokens or 1),
            request_hit_rate=count("hits") / (len(charges) or 1),
            reads_per_write=read / written if written else None,
            break_even_reads_per_write=(
                tidy(max(0, paid.write + paid.storage - plain) / saved) if saved > 0 else None
            ),
        )

    def writes(self, charges: list[Charge]) -> Writes:
        sums = [(total, self.rates[tariff]) for tariff, total in sums_by_tariff(charges).items()]
        cost = fsum(
            total.unread * (rates.write + rates.storage)
            + total.unread_long * (rates.long_write + rates.long_storage)
            for total, rates in sums
        )
        causes = ("expired", "concurrent", "out_of_reach", "futile")
        return Writes(
            sum(total.unread + total.unread_long for total, _ in sums),
            tidy(cost),
            *(sum(getattr(total, cause) for total, _ in sums) for cause in causes),
        )

    def _by_model(self, charges: list[Charge]) -> dict[int, list[Charge]]:
        if self.provider.model or len(self.trace.models) == 1:  # salts keep its models apart
            return {0: charges}
        return grouped(charges, lambda charge: charge.request.model)

    def _calls(self) -> list[Charge]:
        provider = self.provider
        shares = provider.failed_share, provider.cancelled_share, provider.retried_share
        if not any(shares):
            return plain_charges(self.trace.requests)
        endings = outcomes.FAILED, outcomes.CANCELLED, outcomes.RETRIED, outcomes.SUCCEEDED
        drawn = stream(self.seed, "outcomes").choices(
            endings, [*shares, max(0, 1 - sum(shares))], k=len(self.trace.requests)
        )
        charges = []
        for place, (request, outcome) in enumerate(zip(self.trace.requests, drawn, strict=True)):
            charges.append(first := Charge(place, request, request.arrival_ps, outcome))
            if outcome == outcomes.RETRIED:
                wait_s = provider.first_token_s + first.output / provider.output_tokens_per_s
                again_ps = request.arrival_ps + from_s(wait_s)
                charges.append(Charge(place, request, again_ps, outcomes.SUCCEEDED))
        return sorted(charges, key=lambda charge: charge.time_ps)

    def _cache(self, terms: Terms) -> tuple[HostedCache, str | None]:
        provider, trace = self.provider, self.trace
        if terms.matches == "breakpoints":
            plan = Plan(provider, terms, trace)
            return BreakpointCache(provider, terms, trace, plan), plan.description
        kind = PrefixCache if terms.matches == "prefix" else UnitCache
        return kind(provider, terms, trace), None

    def _price(self, charges: list[Charge], provider: Provider, terms: Terms) -> str:
        """Give each its tariff, and say where the prices come from."""
        prices, origin_ps = PriceList(provider, terms), self.trace.origin_ps
        if self.rates and prices.currency != self.currency:
            raise InputError("its models are priced in different currencies", key="provider")
        self.currency = prices.currency

        def unix_s(charge: Charge) -> int | None:
            return (origin_ps + charge.time_ps) // PS_PER_S if is_dated else None

        is_dated = 10**9 <= origin_ps // PS_PER_S < 10**10
        periods = [charges]
        if is_dated and provider.prices.input is None:
            by_time = grouped(charges, lambda each: (origin_ps + each.time_ps) // _PRICE_PERIOD_PS)
            periods = [*by_time.values()]
        for own in periods:
            tiers = prices.at(unix_s(own[0]))
            self.rates += [rates for rates in tiers if rates not in self.rates]
            set_tariffs(own, [(rates.above_tokens, self.rates.index(rates)) for rates in tiers])
        return prices.source(unix_s(charges[0]), unix_s(charges[-1]))


def tidy(amount: float) -> float:
    """Without the last digits, which only binary fractions put there."""
    return float(f"{amount:.12g}")
