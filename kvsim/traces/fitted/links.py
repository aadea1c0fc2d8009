"""A fit links the requests of a trace of lengths."""

from bisect import bisect_left
from random import Random

from kvsim.scenario.errors import InputError
from kvsim.scenario.fitted import CENTRAL, Fit, Fitted
from kvsim.scenario.streams import stream
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.fitted.turns import Candidate, Scope, Turns, octave, padded, scope_of, width
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

MIN_COUNTED_SHARE = 0.9
HIDDEN_OCTAVES = 3  # beyond the horizon, over which hidden returns are spread

_NEIGHBOURS = 64  # around a time, among which a prompt of similar length is sought
_SEEN_HORIZONS = 1.5
_MOST_RECENT = 400
_AWAY_SIGMA = 1.0  # of the logarithm of an absence
_OTHER_SHARING = "(workload.sharing)."  # ends the note on what a reader assumed

Link = tuple[int, int, bool]  # an earlier request, the tokens shared, and whether it is a turn
_NO_LINK: Link = (-1, 0, False)


def has_counts(trace: Trace) -> bool:
    counted = sum(request.reported_cached_tokens >= 0 for request in trace.requests)
    return counted >= MIN_COUNTED_SHARE * len(trace.requests)


def check_lengths_only(trace: Trace) -> None:
    if trace.sharing != "assumed":
        cause = "shows what its prompts share; a fit is for a trace of lengths"
        raise InputError(cause, key="workload.trace")


def with_fit(trace: Trace, fitted: Fitted, name: str | None, seed: int) -> Trace:
    """A copy of a trace that was read with no stated sharing, linked by one of the fits."""
    check_lengths_only(trace)
    fit, random = fitted.fits[name or CENTRAL], stream(seed, "sharing")
    if fitted.habits is None:
        links = _by_chance(trace, fit, random)
    elif has_counts(trace):
        links = _Logged(Turns(trace, fitted.habits), fit, random).links()
    else:
        cause = "was fitted on a log with cached tokens, and needs a trace that has them too"
        raise InputError(cause, key="workload.sharing")
    requests = [request.copy(request.index, request.arrival_ps) for request in trace.requests]
    forks = Forks()
    for request, (earlier, tokens, is_turn) in zip(requests, links, strict=True):
        forks.append(earlier if tokens else -1, tokens)
        if is_turn and not trace.has_sessions:
            request.session = requests[earlier].session
    linked = trace.with_requests(requests, forks)
    note = (
        f"The sharing is FITTED to recorded hits, and this is the fit '{name or CENTRAL}'. Figures"
        f" with no range hold for it alone; workload.sharing.use chooses among"
        f" {', '.join(fitted.fits)}."
    )
    linked.notes = [note, *(each for each in trace.notes if not each.endswith(_OTHER_SHARING))]
    return linked


class _Prefix:
    """One text in each scope, of which a prompt begins with more or less."""

    def __init__(self) -> None:
        self._longest: dict[Scope, tuple[int, int]] = {}

    def link(self, index: int, request: Request, tokens: int) -> Link:
        tokens = min(tokens, request.input_tokens)
        holder, held = self._longest.get(scope_of(request), (-1, 0))
        if tokens > held:
            self._longest[scope_of(request)] = (index, tokens)
        return holder, min(tokens, held), False


def _around(times_s: list[float], index: int, away_s: float) -> range:
    """Some requests that came about so long before one; none if the trace had not begun."""
    then_s = times_s[index] - away_s
    if then_s < times_s[0]:
        return range(0)
    middle = bisect_left(times_s, then_s, 0, index)
    low = bisect_left(times_s, then_s - away_s / 2, 0, index)
    high = bisect_left(times_s, then_s + away_s / 2, 0, index)
    return range(max(low, middle - _NEIGHBOURS // 2), min(high, middle + _NEIGHBOURS // 2))


def _by_chance(trace: Trace, fit: Fit, random: Random) -> list[Link]:
    """A returning request continues the one nearest in length, of about a log-normal time ago.

    That may be longer: lengths drawn from histograms do not grow as a conversation's do.
    """
    requests, prefix = trace.requests, _Prefix()
    times_s = [request.arrival_ps / PS_PER_S for request in requests]
    ends = [request.input_tokens + request.output_tokens for request in requests]
    scopes = [scope_of(request) for request in requests]
    taken = [False] * len(requests)
    links = []
    for index, request in enumerate(requests):
        tokens, scope = request.input_tokens, scopes[index]
        link = prefix.link(index, request, round(fit.prefix_share * tokens))
        opens = link[1] < round(fit.prefix_share * tokens)  # it holds new tokens of the prefix
        chance, away_s = random.random(), fit.away_s * random.lognormvariate(0, _AWAY_SIGMA)
        if chance < fit.returning and not opens:
            near = _around(times_s, index, away_s)
            fitting = [j for j in near if not taken[j] and scopes[j] == scope]
            _, turn = min(((abs(ends[j] - tokens), j) for j in fitting), default=(0, -1))
            if turn >= 0 and (shared := min(ends[turn], tokens)) > link[1]:
                link, taken[turn] = (turn, shared, True), True
        links.append(link)
    return links


class _Logged:
    """Links that agree with each request's count, and add the returns that missed."""

    def __init__(self, turns: Turns, fit: Fit, random: Random) -> None:
        self._turns, self._fit, self._random = turns, fit, random
        self._requests, self._habits = turns.requests, turns.habits
        self._taken = [False] * len(turns.requests)
        self._openings = turns.opening_densities()
        self._opening_shares = padded(self._habits.openings, 1)
        self._rates = [x / width(k) for k, x in enumerate(padded(self._habits.missed_returns, 0))]
        self._same_count: dict[tuple[Scope, int], list[int]] = {}

    def links(self) -> list[Link]:
        turns, fit, prefix = self._turns, self._fit, _Prefix()
        links = []
        for index, candidates in enumerate(turns.candidates()):
            request = self._requests[index]
            # Every request takes the same draws in each fit, so that fits differ little by chance.
            tilt, missed, which, hidden, when = [self._random.random() for _ in range(5)]
            common = prefix.link(index, request, self._habits.common_tokens)
            if turns.named[index] >= 0:
                link = (turns.named[index], turns.held[index], True)
            else:
                link = self._missed_turn(index, candidates, missed, which)
            if link[0] < 0 and request.reported_cached_tokens > self._habits.common_tokens:
                link = self._other_hit(index)
            if link[0] < 0 and tilt < fit.tilt:
                link = self._similar(index, self._habits.horizon_s * (fit.lag + when / 2))
            elif link[0] < 0 and hidden < fit.hidden:
                link = self._similar(index, self._habits.horizon_s * 2 ** (HIDDEN_OCTAVES * when))
            # Too many hits today say nothing against returns that today's cache cannot see.
            away_s = turns.times_s[index] - turns.times_s[link[0]]
            dropped = tilt < -fit.tilt and away_s <= _SEEN_HORIZONS * self._habits.horizon_s
            links.append(common if dropped or link[1] <= common[1] else link)
        return links

    def _missed_turn(
        self, index: int, candidates: list[Candidate], chance: float, which: float
    ) -> Link:
        turns, request = self._turns, self._requests[index]
        if turns.previous is not None:
            turn = turns.previous[index]
            if turn < 0 or chance >= self._fit.missed:
                return _NO_LINK
            whole = turns.ends[turn] <= request.input_tokens
            tokens = turns.ends[turn] if whole else self._requests[turn].input_tokens
            tokens = min(tokens, request.input_tokens)
            return (turn, tokens, True) if tokens >= request.reported_cached_tokens else _NO_LINK
        weights = [density * self._rates[away] for _, away, density in candidates]
        total = sum(weights)
        opening = self._opening_shares[octave(request.input_tokens)] * self._openings[index]
        if not total or chance * (total + opening) >= self._fit.missed * total:
            return _NO_LINK
        # An earlier draw may have taken its turn wrongly, which makes a return no less likely.
        weights = [w * (not self._taken[c[0]]) for c, w in zip(candidates, weights, strict=True)]
        left = which * sum(weights)
        for (turn, _, _), weight in zip(candidates, weights, strict=True):
            left -= weight
            if left < 0:
                self._taken[turn] = True
                return turn, turns.ends[turn], True
        return _NO_LINK

    def _other_hit(self, index: int) -> Link:
        """A hit that names no turn: on a prefix that others hit too, or on part of a prompt."""
        request, times_s = self._requests[index], self._turns.times_s
        count = min(request.reported_cached_tokens, request.input_tokens)
        lag_s = self._fit.lag * self._habits.horizon_s
        if count in self._turns.repeated:
            same = self._same_count.setdefault((scope_of(request), count), [])
            same.append(index)
            if len(same) > 1:
                # With a lag, there are as many prefixes of this length as hits within it.
                place = bisect_left(same, times_s[index] - lag_s, key=times_s.__getitem__)
                return same.pop(min(place, len(same) - 2)), count, False
        first = bisect_left(times_s, times_s[index] - self._habits.horizon_s, 0, index)
        for start in (first, 0):
            recent = range(max(start, index - _MOST_RECENT), index)
            if (earlier := self._nearest(index, recent, count)) >= 0:
                return earlier, count, False
        return _NO_LINK

    def _similar(self, index: int, away_s: float) -> Link:
        earlier = self._nearest(index, _around(self._turns.times_s, index, away_s), 1)
        if earlier < 0:
            return _NO_LINK
        lengths = self._requests[index].input_tokens, self._requests[earlier].input_tokens
        return earlier, min(lengths), False

    def _nearest(self, index: int, among: range, least_tokens: int) -> int:
        requests, ends = self._requests, self._turns.ends
        tokens, scope = requests[index].input_tokens, scope_of(requests[index])
        options = sorted(
            (abs(requests[each].input_tokens - tokens), -each)
            for each in among
            if ends[each] >= least_tokens
        )
        return next((-each for _, each in options if scope_of(requests[-each]) == scope), -1)
