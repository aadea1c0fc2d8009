"""A run's figures by window, replica, tenant, task or version of the prompts."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.types import Slo
from kvsim.sim.attempt import Attempt
from kvsim.sim.results.percentiles import describe
from kvsim.sim.results.slo import check, limits_ms
from kvsim.sim.results.tally import Tally
from kvsim.sim.results.types import Group

KEYS = ("window", "replica", "tenant", "task", "version")
_WINDOWS_S = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400)


class Split(NamedTuple):
    key: str
    window_s: float | None


def parse_split(text: str, window_s: float | None = None) -> Split:
    """One of KEYS, or `window=SECONDS`."""
    key, equals, seconds = (part.strip() for part in text.lower().partition("="))
    if key not in KEYS:
        raise InputError(f"cannot break results down by '{key}'; {nearest(key, KEYS)}")
    if equals:
        try:
            window_s = float(seconds.removesuffix("s"))
        except ValueError:
            raise InputError(f"expected seconds, as in window=60, not '{text}'") from None
    if window_s is not None and key != "window":
        raise InputError(f"only a window has a length, and '{key}' has none")
    if window_s is not None and not 0.001 <= window_s <= 1e9:
        raise InputError(f"a window lasts from 0.001 to 1e9 s, not {window_s:g}")
    return Split(key, window_s)


def parse_splits(texts: Iterable[str]) -> list[Split]:
    """Each text holds one split, or several between commas."""
    splits = list(dict.fromkeys(parse_split(part) for text in texts for part in text.split(",")))
    if len({split.key for split in splits}) < len(splits):
        raise InputError("results can be broken down by windows of only one length at a time")
    return splits


def round_window_s(span_s: float, most_windows: int) -> float:
    least_s = span_s / most_windows
    return next((each for each in _WINDOWS_S if each >= least_s), least_s)


def groups(
    attempts: list[Attempt],
    number_of: Callable[[Attempt], int],
    name_of: Callable[[int], str | float | None],
    slo: Slo,
    always: Iterable[int] = (),
) -> list[Group]:
    """In order of number. Those of `always` are listed even without requests."""
    members: dict[int, list[Attempt]] = {number: [] for number in always}
    for attempt in attempts:
        members.setdefault(number_of(attempt), []).append(attempt)
    limits = {name: ms for name, ms in limits_ms(slo).items() if not name.startswith("session")}
    return [_group(name_of(number), members[number], limits) for number in sorted(members)]


def _group(name: str | float | None, attempts: list[Attempt], limits: dict[str, float]) -> Group:
    tally = Tally(attempts)
    met = [check(limit, ms, tally, []).met for limit, ms in limits.items()]
    return Group(
        name=name,
        requests=tally.requests,
        failed=tally.failed(),
        retried_requests=sum(attempt.earlier is not None for attempt in attempts),
        input_tokens=tally.input_tokens,
        cached_tokens=tally.cached_tokens,
        output_tokens=tally.output_tokens,
        token_hit_rate=tally.token_hit_rate(),
        request_hit_rate=tally.request_hit_rate(),
        ttft_ms=describe(tally.ttft_ms),
        tpot_ms=describe(tally.tpot_ms),
        e2e_ms=describe(tally.e2e_ms),
        slo_met=all(met) if met and attempts else None,
    )
