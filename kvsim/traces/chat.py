"""A seeded generator of multi-turn chat.

Conversations start as a Poisson process. Each has one of a few system prompts and a geometric
number of turns; every prompt holds the whole conversation so far.
"""

from math import log, sqrt
from random import Random
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.generate import Chat
from kvsim.scenario.units import MAX_TOKENS, from_s
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import Forks

MAX_REQUESTS: Final = 20_000_000
THINK_CV: Final = 0.8


class _LogNormal:
    def __init__(self, mean: float, cv: float, random: Random) -> None:
        self._sigma = sqrt(log(1 + cv * cv))
        self._mu = log(mean) - self._sigma**2 / 2
        self._draw = random.lognormvariate

    def draw(self) -> float:
        return self._draw(self._mu, self._sigma)

    def tokens(self) -> int:
        return min(max(1, round(self.draw())), MAX_TOKENS)


def generate_chat(chat: Chat, reuse_outputs: bool, random: Random) -> Trace:
    # Conversations that began earlier are under way at time 0, so the load is steady at once.
    lead_s = 6 * (chat.turns - 1) * chat.think_s
    if chat.requests_per_s * (chat.duration_s + lead_s) > MAX_REQUESTS:
        raise InputError(f"would make over {MAX_REQUESTS:,} requests", key="workload.generate")
    requests = _conversations(chat, -lead_s, random)
    if not requests:
        raise InputError("made no requests; raise the rate or duration", key="workload.generate")
    requests.sort(key=lambda request: request.arrival_ps)

    forks = Forks()
    system_tokens = chat.system_tokens
    last_turn: dict[int, int] = {}
    first_with_system: dict[int, int] = {}
    for index, request in enumerate(requests):
        request.index = index
        turn = last_turn.get(request.session, -1)
        last_turn[request.session] = index
        if turn >= 0:
            earlier = requests[turn]
            forks.append(turn, earlier.input_tokens + earlier.output_tokens * reuse_outputs)
        else:
            first = first_with_system.setdefault(random.randrange(chat.system_prompts), index)
            if first == index:
                forks.append(-1, 0)
            else:
                forks.append(first, system_tokens)
    return Trace(requests, forks)


def _conversations(chat: Chat, start_s: float, random: Random) -> list[Request]:
    user = _LogNormal(chat.user_tokens, chat.length_cv, random)
    answer = _LogNormal(chat.output_tokens, chat.length_cv, random)
    think = _LogNormal(chat.think_s, THINK_CV, random)
    duration_s, last_turn_chance = chat.duration_s, 1 / chat.turns
    requests = []
    session = 0
    while (start_s := start_s + random.expovariate(chat.requests_per_s / chat.turns)) < duration_s:
        time_s, history = start_s, chat.system_tokens
        while time_s < duration_s:
            request = Request(0, from_s(time_s), history + user.tokens(), answer.tokens())
            request.session = session
            if time_s >= 0:
                requests.append(request)
            if random.random() < last_turn_chance:
                break
            history = request.input_tokens + request.output_tokens
            time_s += think.draw()
        session += 1
    return requests
