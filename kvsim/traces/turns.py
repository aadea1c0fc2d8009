"""Conversations in a trace that has ids for prompts only.

A follow-up prompt holds the previous prompt and its answer, but its ids show only the whole blocks
of the previous prompt. These rules recover the rest, and err towards less sharing.
"""

from typing import Final

from kvsim.traces.intake import Intake
from kvsim.traces.trace import Request
from kvsim.traces.tree import Forks

EVIDENT_SHARE: Final = 2 / 3
"""Of the turns that were extended, this share must have grown by their answer."""


class Turns:
    """Links each request to the turn that it follows.

    A request follows a turn if it is longer, shares exactly that turn's whole blocks, and is the
    first to do so. Without session ids, the turn must also have been the first to send its last
    whole block, or follow one that was: a shared system prompt makes no conversation.
    """

    def __init__(self, requests: list[Request], forks: Forks, block_size: int) -> None:
        self._requests = requests
        self._forks = forks
        self.previous = [-1] * len(requests)
        self.extended = 0
        self.grew_by_answer = 0

        # The open turn of each session, or else of each request that first sent a block.
        open_turn = [-1] * (2 * len(requests))
        for index, request in enumerate(requests):
            parent, at = forks.parent[index], forks.at[index]
            named = request.session >= 0
            slot = len(requests) + request.session if named else parent
            turn = open_turn[slot] if slot >= 0 else -1
            if turn >= 0 and self._follows(index, turn, block_size):
                self.previous[index] = turn
                self.extended += 1
                self.grew_by_answer += self._holds_answer(index, turn)
                open_turn[slot] = -1
            whole = request.input_tokens // block_size * block_size
            if named:
                open_turn[slot] = index if at <= whole else -1
            elif at < whole:
                open_turn[index] = index
            elif at == whole and self.previous[index] >= 0:
                open_turn[slot] = index

    def answers_return(self) -> bool:
        return self.extended > 0 and self.grew_by_answer >= EVIDENT_SHARE * self.extended

    def with_answers(self, scripted: set[int]) -> Forks:
        """The tree in which follow-ups hold their answers, but for answers that have own ids."""
        forks = Forks()
        for index, turn in enumerate(self.previous):
            if turn >= 0 and self._holds_answer(index, turn) and turn not in scripted:
                request = self._requests[turn]
                forks.append(turn, request.input_tokens + request.output_tokens)
            else:
                forks.append(self._forks.parent[index], self._forks.at[index])
        return forks

    def name_sessions(self) -> None:
        """Give every request that has no session that of its conversation."""
        sessions = 0
        for request in self._requests:
            sessions = max(sessions, request.session + 1)
        for index, request in enumerate(self._requests):
            if request.session >= 0:
                continue
            if self.previous[index] >= 0:
                request.session = self._requests[self.previous[index]].session
            else:
                request.session = sessions
                sessions += 1

    def _follows(self, index: int, turn: int, block_size: int) -> bool:
        forks, request, earlier = self._forks, self._requests[index], self._requests[turn]
        whole = earlier.input_tokens // block_size * block_size
        sender = turn if forks.at[turn] < whole else forks.parent[turn]
        return (
            forks.at[index] == whole
            and forks.parent[index] == sender
            and request.input_tokens > earlier.input_tokens
            and request.salt == earlier.salt
        )

    def _holds_answer(self, index: int, turn: int) -> bool:
        earlier = self._requests[turn]
        return self._requests[index].input_tokens >= earlier.input_tokens + earlier.output_tokens


def link_turns(intake: Intake, forks: Forks, block_size: int, scripted: set[int]) -> Forks:
    """Give every request a session, and let answers return if the trace or the scenario says so."""
    turns = Turns(intake.requests, forks, block_size)
    turns.name_sessions()
    evidence = f"{turns.grew_by_answer:,} of {turns.extended:,} follow-ups grew by the answer"
    reuse, notes = intake.workload.reuse_outputs, intake.notes
    intake.block_size, intake.prompt_forks = block_size, forks
    intake.answer_forks = answer_forks = turns.with_answers(scripted)
    intake.answer_note = f"Answers return in the next prompt: {evidence} (workload.reuse_outputs)."
    if reuse or (reuse is None and turns.answers_return()):
        notes.append(intake.answer_note)
        return answer_forks
    if reuse is None and turns.extended:
        notes.append(f"Answers are not reused: only {evidence} (workload.reuse_outputs).")
    return forks
