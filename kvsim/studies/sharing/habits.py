"""How conversations grow and return, from a log with a cached count for each request."""

from array import array
from collections import Counter
from math import gcd

from msgspec.structs import replace

from kvsim.scenario.fitted import OCTAVES, Habits
from kvsim.scenario.units import PS_PER_S
from kvsim.traces.fitted.turns import Turns, octave, repeated_counts, width
from kvsim.traces.trace import Trace

_COMMON_SHARE = 0.9
_HORIZON_SHARE = 0.9
_MOST_BLOCK_TOKENS = 2048
_MIN_TURNS = 20
_DEFAULT_HORIZON_S = 60.0
_ROUNDS = 60


def learn_habits(trace: Trace) -> Turns:
    """The turns that the counts name, with all of their `habits`."""
    requests = trace.requests
    counts = sorted(r.reported_cached_tokens for r in requests if r.reported_cached_tokens >= 0)
    block = gcd(*counts) or 1
    while block > _MOST_BLOCK_TOKENS or (block > 16 and len({*counts}) < _MIN_TURNS):
        block = gcd(block, 16)  # so few counts do not show the block
    low = counts[int((1 - _COMMON_SHARE) * len(counts))]
    common = low if low in repeated_counts(requests, block) else 0
    span_s = (requests[-1].arrival_ps - requests[0].arrival_ps) / PS_PER_S
    turns = Turns(trace, Habits(block, common, True, max(span_s, 1)))
    # Lengths also agree by chance, at any distance; each pass leaves out more of those.
    for _ in range(3):
        named = [(index, turn) for index, turn in enumerate(turns.named) if turn >= 0]
        if len(named) < _MIN_TURNS:
            return Turns(trace, replace(turns.habits, horizon_s=_DEFAULT_HORIZON_S))
        aways_s = sorted(turns.times_s[index] - turns.times_s[turn] for index, turn in named)
        horizon_s = max(round(aways_s[int(_HORIZON_SHARE * len(aways_s))], 1), 1)
        usual_s = max(round(aways_s[len(aways_s) // 2], 1), 1)
        whole = sum(turns.held[index] > requests[turn].input_tokens for index, turn in named)
        turns = Turns(trace, Habits(block, common, 2 * whole > len(named), horizon_s, usual_s))
    if not trace.has_sessions:
        added = [
            r.input_tokens - turns.ends[j]
            for r, j in zip(requests, turns.named, strict=True)
            if j >= 0
        ]
        octaves = Counter(octave(tokens) for tokens in added if tokens >= 0)
        shares = [octaves[k] / max(octaves.total(), 1) for k in range(OCTAVES)]
        turns.habits = replace(turns.habits, growth=_short(shares), keenness=_keenness(turns))
        turns.habits = _with_missed_returns(turns)
    return turns


def _keenness(turns: Turns) -> tuple[float, ...]:
    """Lengths with few turns stay near the mean."""
    lengths = [octave(end) for end in turns.ends]
    sent = Counter(lengths)
    continued = Counter(k for k, extended in zip(lengths, turns.extended, strict=True) if extended)
    mean = continued.total() / sent.total()
    relative = [(continued[k] + _MIN_TURNS) / (mean * sent[k] + _MIN_TURNS) for k in range(OCTAVES)]
    return _short(relative[: max(lengths) + 1])


def _with_missed_returns(turns: Turns) -> Habits:
    """Expectation-maximisation of a mixture: an unnamed request opens a conversation, or follows
    an earlier request by a growth like those that hit, after an absence of any distribution.
    """
    import numpy as np

    unnamed = [index for index, turn in enumerate(turns.named) if turn < 0]
    cells = array("d")
    for index, candidates in enumerate(turns.candidates()):
        if turns.named[index] < 0:
            row = [0.0] * OCTAVES
            for _, away, density in candidates:
                row[away] += density
            cells.extend(row)
    densities = np.array(cells).reshape(-1, OCTAVES)
    openings = np.array(turns.opening_densities())[unnamed]

    # For how long each last turn was watched in each octave of absence.
    times_s = np.array(turns.times_s)
    until_s = times_s[np.minimum(np.arange(len(times_s)) + turns.memory(), len(times_s) - 1)]
    last = ~np.array(turns.extended)
    watched_s, keenness = (until_s - times_s)[last], np.array(turns.keenness())[last]
    widths_s = np.array([width(k) for k in range(OCTAVES)])
    exposures_s = np.array(
        [np.clip(watched_s - (1 << k >> 1), 0, width(k)) @ keenness for k in range(OCTAVES)]
    )
    lengths = np.array([octave(turns.requests[index].input_tokens) for index in unnamed])
    rates, opening = 0.02 / widths_s, np.full(lengths.max() + 1, 0.5)
    for _ in range(_ROUNDS):
        returns = densities * rates
        totals = returns.sum(axis=1) + opening[lengths] * openings
        rates = (returns / totals[:, None]).sum(axis=0) / np.maximum(exposures_s, widths_s)
        opened = np.bincount(lengths, opening[lengths] * openings / totals)
        opening = (opened + 1) / (np.bincount(lengths) + 1)
    shares = _short((rates * widths_s).tolist())
    return replace(turns.habits, missed_returns=shares, openings=_short(opening.tolist()))


def _short(shares: list[float]) -> tuple[float, ...]:
    rounded = [round(share, 4) for share in shares]
    while rounded and not rounded[-1]:
        rounded.pop()
    return tuple(rounded)
