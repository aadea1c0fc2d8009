"""An attempt as a scheduler holds it, and a step as it was handed to the GPU."""

from __future__ import annotations

from typing import Final

from kvsim.sim.attempt import Attempt
from kvsim.sim.cache.radix import Node
from kvsim.sim.ordered import Ranked
from kvsim.traces.tree import Chain

ARRIVING: Final = 0
WAITING: Final = 1
RUNNING: Final = 2
FINISHED: Final = 3
PARKED: Final = 4  # it holds memory, and waits for a connector to fill it


class Milestone(Ranked):
    """A decoder's first token after its reasoning, ranked by the tick of the step that makes it."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        self.attempt = attempt


class Sequence(Ranked):
    """While it is one of the Decoders, `kv` and `generated` stay as they were when it joined."""

    def __init__(self, attempt: Attempt, limit: int) -> None:
        super().__init__()
        self.attempt = attempt
        self.number = 0  # in order of arrival at the scheduler
        self.chain = attempt.chain
        self.prompt = attempt.request.input_tokens
        self.limit = limit  # the most it may generate: all that a scheduler may look at
        self.output = min(limit, attempt.request.output_tokens)  # where it will really stop
        self.reasoning = attempt.request.reasoning_tokens
        self.milestone: Milestone | None = None
        self.state = ARRIVING
        self.order = 0  # its place in the running batch
        self.kv = 0  # tokens that have KV once the steps in flight have run
        self.generated = 0
        self.token_ps = -1  # when its last token came
        self.joined = -1  # the Decoders' tick when it joined them; -1 outside
        self.admitted_ps = 0  # its latest admission
        self.hit = 0  # tokens found in the cache at its latest admission
        self.shared = 0  # leading tokens that the cache knows as this request's
        self.chunk = 0  # tokens granted in the step being built
        self.ready_ps = 0  # when its load arrives
        # vLLM
        self.placeholders = 0  # sampled tokens that have not come back
        self.written_ps = 0  # with a connector: when the last step that it is in ends
        self.logged = 0  # leading tokens that the cache log knows of
        self.literal = False  # another request may hit its answer, so it steps singly
        self.answer_chain: Chain | None = None  # the first block that its answer fills
        self.answer_end = 0
        # SGLang
        self.lock: Node | None = None
        self.inserted = 0

    def length(self) -> int:
        return self.prompt + self.generated


class Step:
    """One forward pass. Its Decoders are only counted, unless something happens to them."""

    def __init__(self) -> None:
        self.end_ps = 0
        self.tick = 0  # the Decoders' tick after it, or 0 if it does not decode
        self.decoders = 0  # those whose last token came from the decode step before
        self.newcomers: list[Sequence] = []  # the other decoders
        self.finishers: list[Sequence] = []  # decoders that get their last token
        self.sampling: list[Sequence] = []  # requests outside the Decoders that get a token

    def is_plain(self) -> bool:
        """Whether it names no request."""
        return not (self.sampling or self.newcomers or self.finishers)

    def clear(self) -> None:
        self.tick = self.decoders = 0
        if not self.is_plain():
            self.newcomers.clear()
            self.finishers.clear()
            self.sampling.clear()


def place_of(sequences: list[Sequence], order: int) -> int:
    """Where an `order` stands, or would stand, in a list that is sorted by it."""
    low, high = 0, len(sequences)
    while low < high:
        middle = (low + high) >> 1
        if sequences[middle].order < order:
            low = middle + 1
        else:
            high = middle
    return low
