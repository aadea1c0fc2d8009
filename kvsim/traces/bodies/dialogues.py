"""ShareGPT: a row is a whole conversation, and each answer in it was one call."""

from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.calls import Call
from kvsim.traces.bodies.log import Log
from kvsim.traces.bodies.messages import Prompt
from kvsim.traces.bodies.values import Json, first, objects

_UNASKED: Final = "are answers with nothing before them"
_UNANSWERED: Final = "end a conversation with no answer"


class Dialogues(Log):
    def add_row(self, row: Json, where: str) -> None:
        if "conversations" not in row:
            raise InputError("has no 'conversations'")
        prompt = Prompt()
        if row.get("system"):
            prompt.add("system", row["system"])
        for turn in objects(row["conversations"], "conversations"):
            prompt.add(first(turn, "from", "role"), first(turn, "value", "content") or "")
        messages = prompt.messages
        head = tuple(messages[:1]) if messages and messages[0].role == "system" else ()
        history, last = self.start, None
        for message in messages[len(head) :]:
            if message.role != "assistant":
                history = history.extended([message])
            elif history is self.start:
                self.left_out[_UNASKED] += 1
            else:
                last = Call(where, head=head, history=history, answer=message, follows=last)
                last.session = where
                self.calls.append(last)
                history = history.extended([message])
        if history is not self.start and history.message.role != "assistant":
            self.left_out[_UNANSWERED] += 1
