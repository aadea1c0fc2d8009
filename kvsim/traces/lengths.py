"""What prompts share, where a trace gives only their lengths.

A reported cached count is never used: it is the outcome under another cache, misses and all.
"""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.tables import Sharing
from kvsim.traces.intake import Intake
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks
from kvsim.traces.turns import EVIDENT_SHARE

LOOKBACK: Final = 4
"""A turn may follow any of its session's last few requests, since side calls come in between."""

MIN_GROWN_SHARE: Final = 0.6
"""Unrelated prompts are longer than the one before half of the time; conversations more often."""

MIN_PAIRS: Final = 20


def assumed_trace(intake: Intake) -> Trace:
    """Call it after `intake.in_order()`."""
    trace = intake.trace(assume_sharing(intake))
    trace.sharing = "assumed"
    return trace


def assume_sharing(intake: Intake) -> Forks:
    """Link the requests, which are in order. Gives each a session, and notes what was assumed."""
    requests, stated = intake.requests, intake.workload.sharing
    sharing = stated if isinstance(stated, Sharing) else Sharing(turns=False if stated else None)
    grounds: list[str] = []
    previous = _previous_turns(intake, sharing, grounds)
    answers = _answers_return(intake, previous, grounds)
    prefixes = _Prefixes(intake, sharing)
    has_prefix = sharing.has_prefix
    forks = Forks()
    sessions = max([request.session for request in requests]) + 1
    for index, request in enumerate(requests):
        turn = previous[index]
        if turn >= 0:
            earlier = requests[turn]
            whole = answers and _holds_answer(request, earlier, intake)
            forks.append(turn, earlier.input_tokens + (earlier.output_tokens if whole else 0))
        elif has_prefix:
            prefixes.start(index, request, forks)
        else:
            forks.append(-1, 0)
        if request.session < 0:
            request.session = sessions
            sessions += 1

    if has_prefix:
        grounds.insert(0, prefixes.describe())
    if grounds:
        note = f"The hit rate is ASSUMED from lengths: {'; '.join(grounds)}. Nothing else is shared"
    elif stated:
        note = "The trace has only lengths, and no prompts are taken to share anything"
    else:
        note = (
            "NO SHARING IS KNOWN: the trace has only lengths, so the hit rate is 0 by assumption"
            " and prefill work is at its most. State what prompts share"
        )
    intake.notes.insert(0, f"{note} (workload.sharing).")
    return forks


def set_think_times(requests: list[Request], durations_ps: dict[int, int]) -> None:
    """From how long the real requests of sessions took, by their `index`."""
    if not durations_ps:
        return
    ends_ps: dict[int, int] = {}
    for request in requests:
        if request.session in ends_ps:
            request.think_ps = max(request.arrival_ps - ends_ps.pop(request.session), 0)
        if request.index in durations_ps:
            ends_ps[request.session] = request.arrival_ps + durations_ps[request.index]


def _previous_turns(intake: Intake, sharing: Sharing, grounds: list[str]) -> list[int]:
    """For each request, the longest shorter prompt of its session that nothing has extended."""
    requests = intake.requests
    previous = [-1] * len(requests)
    if sharing.turns is False:
        return previous
    recent: dict[tuple[int, int, int], list[int]] = {}
    pairs = grown = extended = 0
    for index, request in enumerate(requests):
        if request.session < 0:
            continue
        turns = recent.setdefault((request.session, _model(request, intake), request.salt), [])
        if turns:
            pairs += 1
            grown += requests[turns[-1]].input_tokens < request.input_tokens
        longest = 0
        for turn in turns:
            if turn >= 0 and longest <= requests[turn].input_tokens < request.input_tokens:
                previous[index], longest = turn, requests[turn].input_tokens
        if longest:
            extended += 1
            turns[turns.index(previous[index])] = -1
        turns.append(index)
        del turns[:-LOOKBACK]

    if sharing.turns and not recent:
        cause = "needs session ids; name their column in workload.columns.session"
        raise InputError(cause, key="workload.sharing.turns")
    if sharing.turns is None and pairs >= MIN_PAIRS and grown < MIN_GROWN_SHARE * pairs:
        intake.notes.append(
            f"Sessions are not taken for conversations: only {grown:,} of {pairs:,} later prompts"
            " are longer than the one before (workload.sharing.turns)."
        )
        return [-1] * len(requests)
    if extended:
        grounds.append(
            f"{extended:,} of {pairs:,} later prompts in sessions grew, and are taken to extend an"
            " earlier turn" + (", while the others start afresh" if extended < pairs else "")
        )
    return previous


def _answers_return(intake: Intake, previous: list[int], grounds: list[str]) -> bool:
    requests = intake.requests
    extended = roomy = holding = 0
    for index, turn in enumerate(previous):
        if turn >= 0:
            extended += 1
            roomy += _has_room(requests[index], requests[turn])
            holding += _holds_answer(requests[index], requests[turn], intake)
    reuse = intake.workload.reuse_outputs
    if reuse is None:
        reuse = roomy >= EVIDENT_SHARE * extended
    if extended:
        count = f"{holding:,}" if reuse and holding else "none"
        grounds.append(f"{count} of those also reuse its answer (workload.reuse_outputs)")
    return reuse


def _has_room(request: Request, earlier: Request) -> bool:
    return request.input_tokens >= earlier.input_tokens + earlier.output_tokens


def _holds_answer(request: Request, earlier: Request, intake: Intake) -> bool:
    """Most chat templates drop reasoning from the history, which breaks the prefix there."""
    kept = earlier.reasoning_tokens == 0 or intake.workload.reuse_outputs is True
    return kept and _has_room(request, earlier)


class _Prefixes:
    """The stated prefixes. Each is one text, of which a prompt begins with more or less."""

    def __init__(self, intake: Intake, sharing: Sharing) -> None:
        self._intake = intake
        self._sharing = sharing
        self._random = stream(intake.seed, "prefixes")
        self._drawn: dict[int, int] = {}  # by session
        self._longest: dict[tuple[int, int, int, int], tuple[int, int]] = {}  # request, tokens
        self._short = 0
        per = sharing.per
        if per != "all" and not any(_owner(request, per) for request in intake.requests):
            cause = f"no request has a {per}; name its column in workload.columns.{per}"
            raise InputError(cause, key="workload.sharing.per")

    def start(self, index: int, request: Request, forks: Forks) -> None:
        sharing = self._sharing
        tokens = sharing.prefix_tokens or round((sharing.prefix_share or 0) * request.input_tokens)
        if tokens > request.input_tokens:
            tokens = request.input_tokens
            self._short += 1
        choice = self._random.randrange(sharing.prefixes)
        if request.session >= 0:
            choice = self._drawn.setdefault(request.session, choice)
        key = (_owner(request, sharing.per), choice, _model(request, self._intake), request.salt)
        holder, held = self._longest.get(key, (-1, 0))
        forks.append(holder, min(tokens, held))
        if tokens > held:
            self._longest[key] = (index, tokens)

    def describe(self) -> str:
        sharing = self._sharing
        size = f"{100 * (sharing.prefix_share or 0):g}%"
        if sharing.prefix_tokens:
            size = f"{sharing.prefix_tokens:,} tokens"
        which = "one prefix" if sharing.prefixes == 1 else f"one of {sharing.prefixes:,} prefixes"
        scope = "that all share" if sharing.per == "all" else f"of its {sharing.per}"
        short = f" ({self._short:,} shorter prompts are all prefix)" if self._short else ""
        return f"the first {size} of each opening prompt are {which} {scope}, as stated{short}"


def _owner(request: Request, per: str) -> int:
    if per == "tenant":
        return request.tenant
    if per == "task":
        return request.task
    return request.user if per == "user" else 0


def _model(request: Request, intake: Intake) -> int:
    return 0 if intake.workload.pool_models else request.model
