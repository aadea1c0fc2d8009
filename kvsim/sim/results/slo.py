"""SLO verdicts. A request or session that failed counts as slower than any limit."""

from math import inf

from msgspec.structs import asdict

from kvsim.scenario.types import Slo
from kvsim.scenario.units import from_s
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.effort import Session, session_times_ms
from kvsim.sim.results.percentiles import is_thin, percentile
from kvsim.sim.results.tally import Tally, by_window
from kvsim.sim.results.types import SloCheck


def limits_ms(slo: Slo) -> dict[str, float]:
    return {name: ms for name, ms in asdict(slo).items() if ms and name != "window_s"}


def check_slo(
    slo: Slo, attempts: list[Attempt], whole: Tally, sessions: list[Session]
) -> list[SloCheck]:
    """With `window_s`, each limit's worst window. A session counts where it began."""
    limits = limits_ms(slo)
    if not (slo.window_s and limits):
        return [check(name, limit_ms, whole, sessions) for name, limit_ms in limits.items()]
    window_ps = from_s(slo.window_s)
    tallies = by_window(attempts, window_ps)
    begun: dict[int, list[Session]] = {}
    for session in sessions:
        begun.setdefault(session.start_ps // window_ps, []).append(session)
    worst = []
    for name, limit_ms in limits.items():
        checks = (
            check(name, limit_ms, tally, begun.get(number, []), number * slo.window_s)
            for number, tally in tallies.items()
        )
        worst.append(max(checks, key=_badness))
    return worst


def check(
    name: str, limit_ms: float, tally: Tally, sessions: list[Session], start_s: float | None = None
) -> SloCheck:
    metric, percent = name.split("_")[0], int(name.split("_")[1][1:])
    if metric == "session":
        samples = session_times_ms(sessions)
        failed = len(sessions) - len(samples)
    else:
        samples, failed = getattr(tally, f"{metric}_ms"), tally.failed()
    value = percentile(samples, percent, failed)
    met = not failed if value is None else value <= limit_ms  # one-token answers have no TPOT
    count = len(samples) + failed
    return SloCheck(name, limit_ms, value, met, start_s, count, failed, is_thin(count, percent))


def _badness(check: SloCheck) -> tuple[float, int]:
    if check.value_ms is None:
        return -inf if check.met else inf, check.failed
    return check.value_ms, check.failed
