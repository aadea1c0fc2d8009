"""What a sweep computes at each point. The rest of a sweep knows only `Measure`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from kvsim.models.deployment import resolve
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.fleet import Fleet
from kvsim.sim.results.types import Latency
from kvsim.sim.simulation import simulate
from kvsim.studies.bill import check_hosted, checked_bill
from kvsim.traces.trace import Trace

Figures = dict[str, bool | int | float | str | None]


class Outcome(Struct, frozen=True):
    figures: Figures = {}
    notes: list[str] = []
    error: str | None = None


class Measure(NamedTuple):
    """`check` raises InputError for what can be refused without reading the traffic.

    Workers import both functions by name.
    """

    name: str
    check: Callable[[Scenario], object]
    compute: Callable[[Scenario, Trace], Outcome]


_LEADING = (
    *("slo_met", "slo_missed", "requests", "failed", "token_hit_rate", "ttft_p50_ms"),
    *("ttft_p99_ms", "tpot_p99_ms", "e2e_p99_ms", "too_few_samples", "overloaded", "peak_gpus"),
)


def _check(scenario: Scenario) -> None:
    if scenario.provider:
        check_hosted(scenario)
    else:
        Fleet(scenario, resolve(scenario.engine), leaps=True)


def _bill(scenario: Scenario, trace: Trace) -> Outcome:
    summary = checked_bill(scenario, trace).summary
    prices = [f"Prices: {used.prices}." for used in summary.models]
    return Outcome(_flat(asdict(summary)), [*summary.advice, *summary.notes, *prices])


def _run(scenario: Scenario, trace: Trace) -> Outcome:
    if scenario.provider:
        return _bill(scenario, trace)
    summary = simulate(scenario, trace=trace).summary
    parts = asdict(summary)
    for name in ("format", "slo", "notes"):
        del parts[name]
    thin = [
        f"{name.removesuffix('_ms')}_{percentile}_ms"
        for name, part in parts.items()
        if isinstance(part, Latency)
        for percentile in part.too_few_samples
    ]
    thin += [check.name for check in summary.slo if check.too_few_samples]
    figures = _flat(parts) | {
        "failed": summary.requests - summary.outcomes.completed,
        "slo_missed": " ".join(check.name for check in summary.slo if not check.met) or None,
        "too_few_samples": " ".join(dict.fromkeys(thin)) or None,
    }
    return Outcome({name: figures[name] for name in _LEADING} | figures, summary.notes)


def _flat(parts: dict[str, Any], prefix: str = "") -> Figures:
    """Nested names are joined, and latencies are named as in an SLO: `ttft_p99_ms`."""
    figures: Figures = {}
    for key, part in parts.items():
        name = prefix + key
        if isinstance(part, Latency):
            for figure in ("mean", "p50", "p90", "p95", "p99"):
                figures[f"{name.removesuffix('_ms')}_{figure}_ms"] = getattr(part, figure)
        elif isinstance(part, Struct | dict):
            figures |= _flat(part if isinstance(part, dict) else asdict(part), f"{name}_")
        elif isinstance(part, int | float | str) or name in _LEADING:
            figures[name] = part
    return figures


RUN = Measure("run", _check, _run)
