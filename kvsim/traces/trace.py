"""The traffic that a simulation replays."""

from __future__ import annotations

from kvsim.traces.segments import Mark, Segment
from kvsim.traces.tree import Chain, Forks, build_chains


class Request:
    """One row of a trace."""

    def __init__(self, index: int, arrival_ps: int, input_tokens: int, output_tokens: int) -> None:
        self.index = index
        self.arrival_ps = arrival_ps
        self.input_tokens = input_tokens
        self.output_tokens = output_tokens
        self.max_tokens = 0  # the client's limit; 0 for none
        self.priority = 0
        self.salt = 0  # numbered from 1; 0 for none
        self.session = -1  # numbered from 0
        self.session_id = -1  # as the trace gives it, if that is a whole number
        self.continued = False  # its session has a later request
        self.tenant = 0  # its place in the trace's `tenants`
        self.task = 0
        self.user = 0
        self.model = 0
        self.reasoning_tokens = 0  # the start of its answer, which the user does not see
        self.last_mark: Mark | None = None  # where its prompt's segments are known
        # What the trace says of the real request; -1 where it does not.
        self.replica = -1
        self.reported_cached_tokens = -1
        self.think_ps = -1  # since the answer before it in its session ended


class Trace:
    """Requests in arrival order. `chains[i]` is the path of request i's prompt and answer."""

    def __init__(self, requests: list[Request], forks: Forks) -> None:
        self.requests = requests
        self.forks = forks
        lengths = [request.input_tokens + request.output_tokens for request in requests]
        self.chains: list[Chain] = build_chains(forks, lengths)
        self.origin_ps = 0  # the trace's own clock at simulated time 0
        self.has_sessions = True  # False where they were inferred
        self.tenants = [""]  # the first is for rows that name none
        self.tasks = [""]
        self.users = [""]
        self.models = [""]
        self.segments: list[Segment] = []
        self.format = "generated"
        self.sharing = "recorded"  # or "estimated" from text, or "assumed" from lengths
        self.notes: list[str] = []
        latest: dict[int, Request] = {}
        for request in requests:
            earlier = latest.get(request.session)
            if earlier is not None:
                earlier.continued = request.session >= 0
            latest[request.session] = request
