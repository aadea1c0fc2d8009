"""What a router is told, and what it must answer."""

from random import Random

from kvsim.sim.attempt import Attempt, Watcher
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica


class Query:
    """What a real router could read from a request: nothing of its answer."""

    def __init__(self, attempt: Attempt) -> None:
        self.key = attempt.chain  # its tokens under its salt
        self.text = attempt.text  # without the salt
        self.prompt_tokens = attempt.request.input_tokens
        self.session = attempt.request.session
        self.session_id = attempt.request.session_id
        self.recorded = attempt.request.replica


class Router(Watcher):
    """To hear of an attempt's first token and end, a router sets `attempt.router` in `sent`."""

    def __init__(self, random: Random, agenda: Agenda) -> None:
        self.random: Random = agenda.random or random
        agenda.random = self.random
        self.agenda = agenda
        self.replicas: list[Replica] = []
        self.notes: list[str] = []  # for the summary
        self.turn = 0  # where the next search starts, so that ties rotate

    def use(self, replicas: list[Replica], now_ps: int) -> None:
        """Take the replicas that are ready now, oldest first."""
        self.replicas = replicas

    def choose(self, query: Query, now_ps: int) -> Replica:
        """Called only while some replica is ready."""
        raise NotImplementedError

    def sent(self, query: Query, attempt: Attempt, replica: Replica, now_ps: int) -> None:
        """Where the request really goes, just before it does. Slow start may overrule a choice."""

    def draw(self, count: int) -> int:
        """One of the numbers below `count`, at random."""
        share: float = self.random.random()
        return int(share * count)


def characters_note(chars_per_token: float) -> str:
    return f"The router counts characters; a token is taken to be {chars_per_token:g} of them."
