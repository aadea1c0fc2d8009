"""The traffic that a simulation replays."""

from __future__ import annotations

from typing import Final

from kvsim.traces.segments import Mark, Segment
from kvsim.traces.tree import Chain, Forks, build_chains

MAX_MADE_REQUESTS: Final = 20_000_000
"""The most that generating or growing traffic may make."""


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
        self.adapter = 0  # of LoRA, numbered from 1; `salt` keeps adapters apart too
        self.session = -1  # numbered from 0
        self.session_id = -1  # as the trace gives it, if that is a whole number
        self.continued = False  # its session has a later request
        self.tenant = 0  # its place in the trace's `tenants`
        self.task = 0
        self.user = 0
        self.group = 0  # of users, numbered from 1; only generated traffic has them
        self.model = 0
        self.reasoning_tokens = 0  # the start of its answer, which the user does not see
        self.last_mark: Mark | None = None  # where its prompt's segments are known
        self.breakpoints: tuple[tuple[int, int], ...] = ()  # cache markers: tokens, TTL in seconds
        self.cache_key = 0  # its `prompt_cache_key`, numbered from 1; it isolates nothing
        self.marks_only = False  # it turned the provider's automatic breakpoint off
        # What the trace says of the real request; -1 where it does not.
        self.replica = -1
        self.reported_cached_tokens = -1
        self.reported_ttft_ps = -1
        self.reported_e2e_ps = -1
        self.think_ps = -1  # since the answer before it in its session ended
        # The disjoint counts that the API charged for, if the first is not -1.
        self.billed_uncached = -1
        self.billed_read = 0
        self.billed_written = 0
        self.billed_long = 0  # written for the provider's longer lifetime
        self.billed_output = 0

    def copy(self, index: int, arrival_ps: int) -> Request:
        """Its like, for another trace, which will settle whether it is `continued`."""
        new = Request(index, arrival_ps, self.input_tokens, self.output_tokens)
        new.max_tokens, new.priority, new.salt = self.max_tokens, self.priority, self.salt
        new.session, new.session_id = self.session, self.session_id
        new.tenant, new.task, new.user, new.model = self.tenant, self.task, self.user, self.model
        new.reasoning_tokens, new.last_mark = self.reasoning_tokens, self.last_mark
        new.breakpoints, new.cache_key = self.breakpoints, self.cache_key
        new.replica, new.think_ps, new.group = self.replica, self.think_ps, self.group
        new.reported_cached_tokens, new.adapter = self.reported_cached_tokens, self.adapter
        new.marks_only, new.billed_uncached = self.marks_only, self.billed_uncached
        new.billed_read, new.billed_written = self.billed_read, self.billed_written
        new.reported_ttft_ps, new.reported_e2e_ps = self.reported_ttft_ps, self.reported_e2e_ps
        new.billed_long, new.billed_output = self.billed_long, self.billed_output
        return new


class Trace:
    """Requests in arrival order. `chains[i]` is the path of request i's prompt and answer."""

    def __init__(self, requests: list[Request], forks: Forks) -> None:
        self.requests = requests
        self.forks = forks
        self.chains: list[Chain] = []
        self.origin_ps = 0  # the trace's own clock at simulated time 0
        self.has_sessions = True  # False where they were inferred
        self.tenants = [""]  # the first is for rows that name none
        self.tasks = [""]
        self.users = [""]
        self.models = [""]
        self.segments: list[Segment] = []
        self.format = "generated"
        self.source_format = ""  # what a converted trace was made from
        self.paths: tuple[str, ...] = ()  # its inputs, which no output may replace
        self.block_size = 1  # the tokens that one of its ids covers
        # Where ids cover prompts only: the tree as recorded, and that with answers returning,
        # with the note that goes with it. `forks` is one of the two.
        self.prompt_forks: Forks | None = None
        self.answer_forks: Forks | None = None
        self.answer_note = ""
        self.sharing = "recorded"  # or "estimated" from text, or "assumed" from lengths
        self.notes: list[str] = []
        # From a fleet's hit counters: the start and end of each step in ps, and the tokens that
        # were queried and hit in it.
        self.recorded_hits: list[tuple[int, int, int, int]] = []
        # Logged calls that are not among its requests.
        self.answer_cache_hits = 0
        self.failed_calls = 0
        self.set_requests(requests, forks)

    def set_requests(self, requests: list[Request], forks: Forks) -> None:
        self.requests = requests
        self.forks = forks
        lengths = [request.input_tokens + request.output_tokens for request in requests]
        self.chains = build_chains(forks, lengths)
        latest: dict[int, Request] = {}
        for request in requests:
            request.continued = False
            earlier = latest.get(request.session)
            if earlier is not None:
                earlier.continued = request.session >= 0
            latest[request.session] = request

    def with_requests(self, requests: list[Request], forks: Forks) -> Trace:
        """Other requests, with this trace's names, origin and notes."""
        new = Trace(requests, forks)
        new.origin_ps, new.has_sessions = self.origin_ps, self.has_sessions
        new.tenants, new.tasks = self.tenants, self.tasks
        new.users, new.models, new.segments = self.users, self.models, self.segments
        new.format, new.source_format, new.paths = self.format, self.source_format, self.paths
        new.answer_cache_hits, new.failed_calls = self.answer_cache_hits, self.failed_calls
        new.block_size, new.sharing, new.notes = self.block_size, self.sharing, self.notes.copy()
        return new
