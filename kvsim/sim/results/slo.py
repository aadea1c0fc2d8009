"""SLO verdicts. A request that failed counts as slower than any limit."""

from math import inf

from msgspec.structs import asdict

from kvsim.scenario.types import Slo
from kvsim.scenario.units import from_s
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.percentiles import percentile
from kvsim.sim.results.tally import Tally, by_window
from kvsim.sim.results.types import SloCheck


def check_slo(slo: Slo, attempts: list[Attempt], whole: Tally) -> list[SloCheck]:
    limits = {name: ms for name, ms in asdict(slo).items() if ms and name != "window_s"}
    windows = by_window(attempts, from_s(slo.window_s)) if slo.window_s and limits else {0: whole}
    checks = []
    for name, limit_ms in limits.items():
        values = {number: _value(name, tally) for number, tally in windows.items()}
        worst = max(values, key=values.__getitem__)
        value = values[worst]
        start_s = worst * slo.window_s if slo.window_s else None
        shown = None if abs(value) == inf else value
        checks.append(SloCheck(name, limit_ms, shown, value <= limit_ms, start_s))
    return checks


def _value(name: str, tally: Tally) -> float:
    metric, percent, _ = name.split("_")
    value = percentile(getattr(tally, f"{metric}_ms"), int(percent[1:]), tally.failed())
    if value is None:
        return inf if tally.failed() else -inf  # one-token answers have no TPOT to miss
    return value
