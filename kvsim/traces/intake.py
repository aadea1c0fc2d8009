"""What every reader does alike: collect requests, number their names, and put them in order."""

from collections.abc import Callable
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S
from kvsim.scenario.workload import Workload
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

MAX_SPAN_S: Final = 10**9
PS_PER_UNIT: Final = {"s": 10**12, "ms": 10**9, "us": 10**6, "ns": 10**3}
_ROWS_PER_REPORT: Final = 20_000


class Names:
    """Numbers from 1 for the values of a field; 0 stands for none."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {"": 0}

    def number(self, name: str | int) -> int:
        return self.numbers.setdefault(str(name), len(self.numbers))


class Intake:
    def __init__(self, workload: Workload, seed: int, on_rows: Callable[[int], None]) -> None:
        self.workload = workload
        self.seed = seed
        self.requests: list[Request] = []
        self.notes: list[str] = []
        self.salts = Names()
        self.adapters = Names()
        self.sessions = Names()
        self.tenants = Names()
        self.tasks = Names()
        self.users = Names()
        self.models = Names()
        # Where ids cover prompts only. Trace says what these are.
        self.block_size = 1
        self.prompt_forks: Forks | None = None
        self.answer_forks: Forks | None = None
        self.answer_note = ""
        self._on_rows = on_rows
        self._empty_answers = 0
        self._origin_ps = 0

    def add(self, arrival_ps: int, input_tokens: int, output_tokens: int) -> Request:
        """Its `index` is its place in the order of adding."""
        request = Request(len(self.requests), arrival_ps, input_tokens, output_tokens or 1)
        self._empty_answers += output_tokens == 0
        self.requests.append(request)
        if len(self.requests) % _ROWS_PER_REPORT == 0:
            self._on_rows(len(self.requests))
        return request

    def set_session(self, request: Request, name: str | int) -> None:
        request.session = self.sessions.number(name) - 1
        if isinstance(name, int):
            request.session_id = name

    def first_ps(self) -> int:
        if not self.requests:
            raise InputError("holds no requests", self.workload.paths[0])
        return min([request.arrival_ps for request in self.requests])

    def in_order(self) -> list[Request]:
        """Call it once, when all are added. Unix times then count from the first request."""
        first_ps, requests = self.first_ps(), self.requests
        requests.sort(key=lambda request: request.arrival_ps)
        self._origin_ps = first_ps if first_ps >= MAX_SPAN_S * PS_PER_S else 0
        if requests[-1].arrival_ps - self._origin_ps > MAX_SPAN_S * PS_PER_S:
            cause = f"request {requests[-1].index} comes over 30 years after the first"
            raise InputError(
                f"{cause}; do the timestamps mix clocks or units?", self.workload.paths[0]
            )
        if self._origin_ps:
            for request in requests:
                request.arrival_ps -= self._origin_ps
        return requests

    def trace(self, forks: Forks) -> Trace:
        """`forks` follows the requests in order, and each of them has a session by now."""
        trace = Trace(self.requests, forks)
        trace.origin_ps = self._origin_ps
        trace.notes = self.notes
        trace.block_size, trace.answer_note = self.block_size, self.answer_note
        if forks is self.prompt_forks or forks is self.answer_forks:
            trace.prompt_forks, trace.answer_forks = self.prompt_forks, self.answer_forks
        if self._empty_answers:
            trace.notes.append(
                f"{self._empty_answers:,} requests with no output generate one token."
            )
        trace.has_sessions = len(self.sessions.numbers) > 1
        trace.tenants, trace.tasks = list(self.tenants.numbers), list(self.tasks.numbers)
        trace.users, trace.models = list(self.users.numbers), list(self.models.numbers)
        return trace


def to_ps(time: int | float, unit_ps: int) -> int:
    if isinstance(time, int):
        return time * unit_ps
    whole = int(time)  # taken apart, since Unix times use all of a float's digits
    return whole * unit_ps + round((time - whole) * (unit_ps // 1000)) * 1000
