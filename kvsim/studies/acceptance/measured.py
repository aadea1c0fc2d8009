"""The results of real replays of the loads, matched to their requests."""

from bisect import bisect_left, bisect_right
from pathlib import Path

from msgspec.structs import replace

from kvsim.calibration.runs import Run
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.sim.attempt import COMPLETED
from kvsim.sim.results.backlog import KEEPS_UP, Backlog
from kvsim.sim.results.tally import hit_tokens
from kvsim.studies.acceptance.arms import Arm, Arms
from kvsim.studies.acceptance.loads import LOADS, Load
from kvsim.studies.backtest import has_length, matching, read_replay
from kvsim.traces.trace import Request

_AIPERF_FILE = "profile_export.jsonl"
_LAG_S = 1
_MOST_LOST_FIRST = 20
_TEMPLATE_TOKENS = 64  # a chat template's start is shared by any two prompts
_SHORT_SHARE = 0.8


def find_results(folder: Path) -> dict[tuple[str, str], Path]:
    """By load and arm: a file such as `warm-on.csv`, or AIPerf's folder `warm-on`."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot be read as a folder: {error.strerror}", folder) from None
    found: dict[tuple[str, str], Path] = {}
    for path in paths:
        load, _, arm = path.name.partition(".")[0].lower().replace("_", "-").partition("-")
        if load in LOADS and arm in Arms._fields:
            if (load, arm) in found:
                raise InputError(f"is a second result, beside {found[load, arm]}", path)
            found[load, arm] = path / _AIPERF_FILE if path.is_dir() else path
    if not found:
        raise InputError(f"has no result such as warm-on.csv or warm-on/{_AIPERF_FILE}", folder)
    return found


def read_arms(
    paths: dict[tuple[str, str], Path], loads: dict[str, Load], notes: list[str]
) -> dict[str, Arms]:
    arms: dict[tuple[str, str], Arm] = {}
    seen: dict[object, Path] = {}
    for (name, side), path in paths.items():
        run = read_replay(path)
        # All loads have the same lengths and times, so nothing else would show a copied file.
        if (other := seen.setdefault((run.origin_s, run.samples), path)) != path:
            raise InputError(f"holds the same results as {other}", path)
        arms[name, side] = arm = _arm(run, loads[name])
        _check_hits(arm, loads[name], side, path)
        notes += _doubts(arm, f"Measured {name}-{side}")
    return {
        name: Arms(arms.get((name, "on")), arms.get((name, "off")))
        for name in loads
        if any(each == name for each, _ in arms)
    }


def _arm(run: Run, load: Load) -> Arm:
    """A request with no result has failed."""
    requests = load.sent.requests
    if all(each.index is None and each.sent_s is not None for each in run.samples):
        run = _indexed(run, requests)
    attempts = load.blank_attempts()
    for sample, request in zip(run.samples, matching(run, requests), strict=True):
        attempt = attempts[request.index]
        attempt.scheduled_ps = attempt.first_token_ps = request.arrival_ps + from_s(sample.ttft_s)
        attempt.output_tokens = sample.output_tokens
        attempt.cached_tokens = min(sample.cached_tokens or 0, request.input_tokens)
        attempt.end(COMPLETED, request.arrival_ps + from_s(sample.e2e_s))
    # A client sees no admission, so the usual wait for a first token must not read as a queue.
    served = [each for each in attempts if each.outcome == COMPLETED]
    least_ps = min(each.first_token_ps - each.arrival_ps for each in served)
    for attempt in served:
        attempt.scheduled_ps -= least_ps
    backlog = Backlog(attempts, load.from_ps, requests[-1].arrival_ps, False)
    has_hits = any(each.cached_tokens is not None for each in run.samples)
    return Arm(attempts, backlog.verdict() != KEEPS_UP, has_hits=has_hits)


def _indexed(run: Run, requests: list[Request]) -> Run:
    """By send time and length, since failures leave gaps and near ties may swap."""
    if (results := len(run.samples) + run.failed) != len(requests):
        counts = f"has {results:,} results for {len(requests):,} requests"
        raise InputError(f"{counts}; is it a replay of this load?", run.where)
    times_s = [each.arrival_ps / PS_PER_S for each in requests]
    origins_s = dict.fromkeys(times_s[: 1 + min(run.failed, _MOST_LOST_FIRST)])
    fits = [fit for each in origins_s if (fit := _fit(run, requests, times_s, each))]
    if not fits:
        cause = (
            f"its lengths or send times (within {_LAG_S} s) are not this load's; replay it on a"
            " fixed schedule, or add an 'index' column: the row in the load, from 0"
        )
        raise InputError(cause, run.where)
    pairs = zip(run.samples, min(fits)[1], strict=True)
    return replace(run, samples=tuple(replace(sample, index=index) for sample, index in pairs))


def _fit(
    run: Run, requests: list[Request], times_s: list[float], origin_s: float
) -> tuple[float, list[int]] | None:
    """The total error in time, and the request of each sample."""
    taken: dict[int, None] = {}
    error_s = 0.0
    for sample in run.samples:
        sent_s = origin_s + (sample.sent_s or 0)
        near = range(bisect_left(times_s, sent_s - _LAG_S), bisect_right(times_s, sent_s + _LAG_S))
        free = [n for n in near if n not in taken and has_length(sample, requests[n])]
        if not free:
            return None
        # With no gaps to allow for, the earliest leaves no request behind.
        best = min(free, key=lambda n: abs(times_s[n] - sent_s)) if run.failed else free[0]
        taken[best] = None
        error_s += abs(times_s[best] - sent_s)
    return round(error_s, 3), list(taken)  # so that a tie goes to the earliest


def _check_hits(arm: Arm, load: Load, side: str, path: Path) -> None:
    cached_tokens, tokens = hit_tokens(arm.attempts)
    possible = sum(load.reusable) * (side == "on")
    if cached_tokens > 1.05 * possible + _TEMPLATE_TOKENS * len(arm.attempts):
        cause = "caching was on" if side == "off" else "an earlier replay had warmed the cache"
        raise InputError(
            f"{cached_tokens / tokens:.1%} of its tokens hit, and the load allows"
            f" {possible / tokens:.1%}: {cause}, or it is another load's result",
            path,
        )


def _doubts(arm: Arm, name: str) -> list[str]:
    done = [each for each in arm.attempts if each.outcome == COMPLETED]
    ratio = sum(each.output_tokens for each in done) / sum(e.request.output_tokens for e in done)
    short = f"{name}: answers had only {ratio:.0%} of the load's tokens, which flatters latency."
    return [short] * (ratio < _SHORT_SHARE)
