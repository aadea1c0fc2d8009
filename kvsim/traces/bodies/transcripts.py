"""Claude Code's transcripts. One response takes a line for each of its blocks."""

from kvsim.traces.bodies.calls import Call
from kvsim.traces.bodies.log import FAILED, Log
from kvsim.traces.bodies.values import Json, a_name, an_object
from kvsim.traces.usage import read_usage


class Transcripts(Log):
    def add_row(self, row: Json, where: str) -> None:
        if row.get("isApiErrorMessage"):
            self.left_out[FAILED] += 1
            return
        message = row.get("message")
        if not isinstance(message, dict):
            return
        call = Call(where, start=row.get("timestamp"))
        call.set_usage(read_usage(an_object(message.get("usage"), "usage")))
        if call.usage is not None:
            call.id = a_name(message, "id") or a_name(row, "requestId")
            call.model = a_name(message, "model")
            # A subagent shares its parent's session, but not its conversation.
            call.session = a_name(row, "sessionId") + a_name(row, "agentId")
            self.add_response(call)
