"""What tokens cost: the user's prices, or those that genai-prices lists. It never goes online."""

from datetime import UTC, datetime, time
from typing import Any, NamedTuple

from kvsim.models.providers import Terms, rules_date, spelled
from kvsim.scenario.errors import InputError
from kvsim.scenario.provider import Provider

_MILLION = 1e6
_OFF_PEAK = time(12, tzinfo=UTC)
_SATURDAY = 5


class Rates(NamedTuple):
    """For one token of a prompt longer than `above_tokens`."""

    above_tokens: int
    input: float
    read: float
    write: float
    long_write: float
    output: float
    storage: float  # for the whole of the usual lifetime
    long_storage: float


class PriceList:
    def __init__(self, provider: Provider, terms: Terms) -> None:
        self._provider = provider
        self._terms = terms
        self._listing = None if provider.prices.input is not None else _listing(terms)
        self._known: dict[int, list[Rates]] = {}
        self.currency = "USD" if self._listing else provider.prices.currency

    def source(self, first_s: int | None, last_s: int | None) -> str:
        if self._listing is None:
            return "your own" + (f", of {self._provider.date}" if self._provider.date else "")
        from genai_prices import __version__

        days = dict.fromkeys(str(self._when(each).date()) for each in (first_s, last_s))
        listed = self._listing.prices if isinstance(self._listing.prices, list) else []
        by_hour = any(hasattr(each.constraint, "start_time") for each in listed)
        hours = ", at 12:00 UTC whatever the hour" * (by_hour and first_s is None)
        return f"genai-prices {__version__} for {self._listing.id}, of {' to '.join(days)}{hours}"

    def at(self, unix_s: int | None) -> list[Rates]:
        """From the dearest tier down. None is for traffic with no dates."""
        prices = None if self._listing is None else self._listing.get_prices(self._when(unix_s))
        if id(prices) not in self._known:
            self._known[id(prices)] = self._tiers(prices)
        return self._known[id(prices)]

    def _when(self, unix_s: int | None) -> datetime:
        day = self._provider.date
        if unix_s is None:
            return datetime.combine(day or rules_date(), _OFF_PEAK)
        when = datetime.fromtimestamp(unix_s, UTC)
        # genai-prices would charge DeepSeek's peak hours at weekends too.
        weekend = self._terms.provider == "deepseek" and when.weekday() >= _SATURDAY
        return datetime.combine(day or when.date(), _OFF_PEAK if weekend else when.timetz())

    def _tiers(self, prices: Any) -> list[Rates]:
        if prices is None:
            own = self._provider.prices
            base, output = ((each or 0) / own.per_tokens for each in (own.input, own.output))
            return [self._rates(0, base, output, base * self._terms.read)]
        listed = [vars(prices).get(f"{name}_mtok") for name in ("input", "output", "cache_read")]
        if listed[0] is None:
            raise _unlisted(self._terms)
        starts = {0} | {tier.start for each in listed for tier in getattr(each, "tiers", ())}
        tiers = []
        for start in sorted(starts, reverse=True):
            base, output, read = (_in_tier(each, start) for each in listed)
            if self._provider.rules.read is not None:
                read = base * self._terms.read
            elif listed[2] is None:  # the model has no cache, so a hit saves nothing
                read = base
            tiers.append(self._rates(start, base, output, read))
        return tiers

    def _rates(self, above_tokens: int, base: float, output: float, read: float) -> Rates:
        """Writes follow the rules, since genai-prices has no price for a 12-hour write."""
        terms = self._terms
        own_read = read * terms.rented  # an object is made first, and then the request reads it
        storage_s = self._storage_hour() / 3600 if terms.rented else 0
        return Rates(
            above_tokens,
            base,
            read,
            base * terms.write + own_read,
            base * terms.long_write + own_read,
            output,
            storage_s * terms.ttl_s,
            storage_s * (terms.long_ttl_s or 0),
        )

    def _storage_hour(self) -> float:
        own = self._provider.prices
        if own.storage_hour is not None:
            return own.storage_hour / own.per_tokens
        if self._listing is None or self._terms.storage_hour is None:
            raise InputError("is needed for a rented cache", key="provider.prices.storage_hour")
        return self._terms.storage_hour / _MILLION


def _in_tier(price: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price) or 0) / _MILLION


def _listing(terms: Terms) -> Any:
    if not terms.model:
        raise InputError("set provider.model, or provider.prices.input and .output", key="provider")
    from genai_prices.data_snapshot import get_snapshot

    name = terms.model.lower().rpartition("/")[2]  # gateways put the provider first
    for spelling in dict.fromkeys((name, spelled(name))):
        try:
            return get_snapshot().find_provider_model(spelling, None, terms.listed_as, None)[1]
        except LookupError:
            continue
    raise _unlisted(terms)


def _unlisted(terms: Terms) -> InputError:
    cause = f"no price is listed for '{terms.model}' at {terms.provider}"
    return InputError(f"{cause}; set provider.prices.input and .output", key="provider")
