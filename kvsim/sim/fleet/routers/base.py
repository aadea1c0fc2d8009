"""What a router is told, and what it must answer."""

from random import Random

from kvsim.sim.engines.replica import Replica
from kvsim.traces.tree import Chain


class Query:
    """What a real router could read from a request: nothing of its answer."""

    def __init__(self, chain: Chain, prompt_tokens: int, session: int, recorded: int) -> None:
        self.chain = chain
        self.prompt_tokens = prompt_tokens
        self.session = session
        self.recorded = recorded


class Router:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.replicas: list[Replica] = []
        self.turn = 0  # where the next search starts, so that ties rotate

    def use(self, replicas: list[Replica]) -> None:
        """Take the replicas that are ready now, oldest first."""
        self.replicas = replicas

    def choose(self, query: Query, now_ps: int) -> Replica:
        """Called only while some replica is ready."""
        raise NotImplementedError
