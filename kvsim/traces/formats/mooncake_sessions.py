"""What AIPerf's dialect leaves open: when a turn is sent, and whether it holds the history."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.streams import stream
from kvsim.scenario.units import MAX_TOKENS, PS_PER_S, from_s
from kvsim.traces.intake import Intake
from kvsim.traces.trace import Request
from kvsim.traces.tree import Forks

UNTIMED: Final = -1
ASSUMED_TOKENS_PER_S: Final = 50
DEFAULT_RATE_PER_S: Final = 1.0


class Sessions:
    """Made while the requests are in the order of their rows; `ids` has each row's."""

    def __init__(self, intake: Intake, ids: list[bytes], block_size: int) -> None:
        self._intake = intake
        self._ids = ids
        self._block_size = block_size
        self._previous: dict[Request, Request] = {}  # the turn before
        self._without_ids: set[Request] = set()
        turns = [request for request in intake.requests if request.session >= 0]
        if all(request.arrival_ps != UNTIMED for request in turns):
            turns.sort(key=lambda request: request.arrival_ps)
        latest: dict[int, Request] = {}
        for request in turns:
            if request.session in latest:
                self._previous[request] = latest[request.session]
                if not ids[request.index]:
                    self._without_ids.add(request)
            latest[request.session] = request

    def are_increments(self) -> bool:
        """Whether a turn's row has only what is new. If so, later turns lose their ids."""
        given = self._intake.workload.turns
        increments = self._look_like_increments() if given is None else given == "increments"
        if increments:
            for request in self._previous:
                self._ids[request.index] = b""
        self._ids = []
        return increments

    def set_times(self) -> None:
        """Time the rows that have no timestamp."""
        intake, rate_per_s = self._intake, self._intake.workload.rate_per_s
        untimed = [request for request in intake.requests if request.arrival_ps == UNTIMED]
        starts = [request for request in untimed if request not in self._previous]
        if rate_per_s is not None and not starts:
            raise InputError("is for a trace with no timestamps", key="workload.rate_per_s")
        if starts:
            rate_per_s = rate_per_s or DEFAULT_RATE_PER_S
            sessions_per_s = rate_per_s * len(starts) / len(intake.requests)
            random, now_s = stream(intake.seed, "starts"), 0.0
            for request in starts:
                request.arrival_ps = from_s(now_s)
                now_s += random.expovariate(sessions_per_s)
            intake.notes.append(
                "The trace has no timestamps, so its load is assumed: Poisson starts in the order"
                f" of its rows, for {rate_per_s:g} requests a second (workload.rate_per_s)."
            )
        for request in untimed:
            earlier = self._previous.get(request)
            if earlier is not None:
                request.think_ps = max(request.think_ps, 0)
                answer_ps = earlier.output_tokens * PS_PER_S // ASSUMED_TOKENS_PER_S
                request.arrival_ps = earlier.arrival_ps + answer_ps + request.think_ps
        if len(untimed) > len(starts):
            intake.notes.append(
                f"{len(untimed) - len(starts):,} turns have only a delay after the answer before,"
                f" taken to come at {ASSUMED_TOKENS_PER_S} tokens a second; with clients.loop:"
                " closed they wait for the simulated answer."
            )

    def add_history(self, forks: Forks) -> Forks:
        """Put the turns and answers before each increment in front of it."""
        sessions = 1 + max([request.session for request in self._intake.requests])
        for request in self._intake.requests:
            earlier = self._previous.get(request)
            if earlier is not None:
                request.input_tokens += earlier.input_tokens + earlier.output_tokens
                if request.input_tokens > MAX_TOKENS:
                    cause = f"as increments, a session grows beyond {MAX_TOKENS:,} tokens"
                    raise InputError(cause, key="workload.turns")
            elif request.session < 0:
                request.session = sessions
                sessions += 1
        self._intake.notes.append(
            f"{len(self._previous):,} later turns are read as increments: each prompt also holds"
            " its session's earlier turns and answers (workload.turns)."
        )
        return self._continued(forks, set(self._previous))

    def continue_without_ids(self, forks: Forks) -> Forks:
        """A whole prompt with no ids holds the turn before if it is long enough to."""
        grown = {each for each in self._without_ids if _grew(self._previous[each], each)}
        if not grown:
            return forks
        self._intake.notes.append(
            f"{len(grown):,} later turns without ids are read as whole prompts that begin with the"
            " turn before (workload.turns)."
        )
        return self._continued(forks, grown)

    def _continued(self, forks: Forks, follow_ups: set[Request]) -> Forks:
        with_answers = self._intake.workload.reuse_outputs is not False
        result = Forks()
        places: dict[Request, int] = {}
        for place, request in enumerate(self._intake.requests):
            places[request] = place
            if request in follow_ups and self._previous[request] in places:
                earlier = self._previous[request]
                answer = earlier.output_tokens if with_answers else 0
                result.append(places[earlier], earlier.input_tokens + answer)
            else:
                result.append(forks.parent[place], forks.at[place])
        return result

    def _look_like_increments(self) -> bool:
        """Whole prompts begin as the turn before does or, where ids cannot show that, outgrow it.

        Rows that all have timestamps and ids are plain Mooncake unless nothing speaks for that.
        """
        whole = 0
        is_dialect = shrinks = False
        for request, earlier in self._previous.items():
            own, other = self._ids[request.index], self._ids[earlier.index]
            if own and other and own.startswith(other[: other.index(b",") + 1]):
                whole += 1
            elif not own or not other or earlier.input_tokens < self._block_size:
                whole += _grew(earlier, request)
            is_dialect |= not own or request.arrival_ps == UNTIMED or request.think_ps >= 0
            shrinks |= request.input_tokens < earlier.input_tokens
        if not self._previous:
            return False
        if (2 * whole <= len(self._previous)) if is_dialect else (shrinks and not whole):
            return True
        if 2 * whole <= len(self._previous):
            self._intake.notes.append(
                f"Turns are read as whole prompts, though only {whole:,} of"
                f" {len(self._previous):,} begin as the turn before does (workload.turns)."
            )
        return False


def _grew(earlier: Request, request: Request) -> bool:
    return request.input_tokens >= earlier.input_tokens + earlier.output_tokens
