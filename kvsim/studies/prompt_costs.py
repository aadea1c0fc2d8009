"""What prompts cost: money with a provider; prefill time and GPU time on a fleet."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import fsum
from typing import NamedTuple

from msgspec import Struct

from kvsim.models.cost import attention_pairs
from kvsim.models.deployment import resolve
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress, collector_paused, simulate
from kvsim.studies.bill import bill_trace, check_hosted, check_order
from kvsim.studies.billing.ledger import tidy
from kvsim.studies.layout.inventory import ideal_hits
from kvsim.traces.trace import Request, Trace
from kvsim.traces.workload import load_trace


class Price(Struct, frozen=True):
    """Of tokens that were not hit. A provider has `input_cost`, and a fleet the times."""

    tokens: int
    input_cost: float | None = None
    currency: str = ""
    prefill_s: float | None = None
    gpu_s: float | None = None


class Costs(Struct, frozen=True):
    requests: int
    warm_coverage: float | None
    token_hit_rate: float | None
    ttft_mean_ms: float | None
    price: Price


class Stranded(NamedTuple):
    """Some of a request's tokens after the first `hit`."""

    request: Request
    hit: int
    tokens: int


@contextmanager
def opened(source: Source, overrides: Overrides) -> Iterator[Scenario]:
    """Errors within the block are given their place in the file."""
    document = load_document(source, overrides)
    try:
        with collector_paused():
            yield document.convert(Scenario)
    except InputError as error:
        raise document.locate(error) from None


def traffic_of(scenario: Scenario, progress: Progress | None) -> Trace:
    report = progress or (lambda stage, done, total: None)
    trace = load_trace(scenario.workload, scenario.seed, lambda rows: report("Reading", rows, None))
    trace.paths = scenario.workload.paths
    return trace


def difference(one: Price, other: Price, scale: float = 1) -> Price:
    """`one` less `scale` times `other`."""

    def less(first: float | None, second: float | None) -> float | None:
        return None if first is None or second is None else round(first - scale * second, 9)

    return Price(
        one.tokens - round(scale * other.tokens),
        less(one.input_cost, other.input_cost),
        one.currency,
        less(one.prefill_s, other.prefill_s),
        less(one.gpu_s, other.gpu_s),
    )


class Priced:
    """A trace, billed by the scenario's provider or else run on its fleet."""

    def __init__(self, scenario: Scenario, trace: Trace, progress: Progress | None) -> None:
        gc.collect()  # the run before this one
        self.scenario = scenario
        self.trace = trace
        self.result: Result | None = None
        self._meter: _Hosted | _SelfHosted
        if scenario.provider is None:
            self.result = simulate(scenario, progress, trace=trace)
            self._meter = _SelfHosted(self.result)
        else:
            self._meter = _Hosted(scenario, trace)
        self.notes = self._meter.notes

    @cached_property
    def costs(self) -> Costs:
        hits = ideal_hits(self.trace)
        pairs = zip(self.trace.requests, hits, strict=True)
        warm = sum(request.input_tokens for request, hit in pairs if hit >= 0)
        coverage = sum(max(0, hit) for hit in hits) / warm if warm else None
        ttft_ms = self.result.summary.ttft_ms.mean if self.result else None
        return Costs(len(hits), coverage, self._meter.token_hit_rate, ttft_ms, self._meter.price)

    def price_of(self, stranded: Sequence[Stranded]) -> Price:
        """What they cost, over what they would if they were hit."""
        return self._meter.price_of(stranded)


class _Hosted:
    def __init__(self, scenario: Scenario, trace: Trace) -> None:
        check_hosted(scenario)
        check_order(trace)
        self._bill = bill_trace(scenario, trace)
        summary = self._bill.summary
        self.token_hit_rate: float | None = summary.token_hit_rate
        tokens = summary.input_tokens - summary.read_tokens
        self.price = Price(tokens, summary.input_cost, summary.currency)
        self.notes = list(summary.notes)
        if summary.input_cost_low is not None:
            self.notes.append(
                "This cache is best-effort; `kvsim bill` gives the range of its cost."
            )

    def price_of(self, stranded: Sequence[Stranded]) -> Price:
        """At the mean price that each call paid for the tokens after its break."""
        by_request = {each.request: each for each in stranded}
        costs = []
        for charge in self._bill.charges:
            if each := by_request.get(charge.request):
                rates = self._bill.ledger.rates[charge.tariff]
                left = each.request.input_tokens - each.hit
                share = each.tokens / left
                for tokens, rate in (  # from the end of the prompt
                    (charge.uncached, rates.input),
                    (charge.written, rates.write + rates.storage),
                    (charge.written_long, rates.long_write + rates.long_storage),
                ):
                    costs.append(share * min(tokens, left) * (rate - rates.read))
                    left = max(0, left - tokens)
        return Price(sum(each.tokens for each in stranded), tidy(fsum(costs)), self.price.currency)


class _SelfHosted:
    def __init__(self, result: Result) -> None:
        deployment, summary = resolve(result.scenario.engine), result.summary
        self._cost, self._gpus = deployment.timing.step_cost(), deployment.gpus
        self.token_hit_rate = summary.token_hit_rate
        tries = (attempt.first_admitted() for attempt in result.attempts)
        admitted = [(each.request, each.cached_tokens) for each in tries if each.scheduled_ps >= 0]
        self.price = self._price(
            sum(request.input_tokens - hit for request, hit in admitted),
            sum(self._prefill_ps(request, hit) for request, hit in admitted),
        )
        self.notes = list(summary.notes)
        if summary.step_times.basis in ("estimated", "transferred"):
            self.notes.append("Times are ESTIMATED; `kvsim calibrate` replaces the estimate.")
        if left_out := len(result.attempts) - len(admitted):
            self.notes.append(f"{left_out:,} requests are never admitted, and are NOT PRICED.")

    def price_of(self, stranded: Sequence[Stranded]) -> Price:
        time_ps = sum(
            self._prefill_ps(request, hit) - self._prefill_ps(request, hit + tokens)
            for request, hit, tokens in stranded
        )
        return self._price(sum(each.tokens for each in stranded), time_ps)

    def _price(self, tokens: int, time_ps: int) -> Price:
        return Price(tokens, prefill_s=time_ps / PS_PER_S, gpu_s=self._gpus * time_ps / PS_PER_S)

    def _prefill_ps(self, request: Request, hit: int) -> int:
        tokens = request.input_tokens - hit
        return self._cost.step_ps(tokens, 0, request.input_tokens, attention_pairs(tokens, hit))
