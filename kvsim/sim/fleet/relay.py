"""A request's way through a prefill replica and a decode replica.

Sequential, as vLLM with NIXL: prefill, then decode takes memory, then the transfer. Concurrent, as
SGLang: decode takes memory, then prefill, then the transfer. Prefill holds the KV until it has
arrived. The attempt itself goes to decode, and has its `prefill` beside it.

Replicas only leave word here, in an order that depends on leaps. All acts are taken from a heap.
"""

from __future__ import annotations

from typing import Final

from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import ABORTED, COMPLETED, PENDING, Attempt, Prefill, Watcher
from kvsim.sim.engines.connector import Connector
from kvsim.sim.engines.replica import Replica
from kvsim.sim.engines.sequence import Sequence
from kvsim.sim.fleet.ingress import Ingress
from kvsim.sim.fleet.network import Network
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.fleet.routers.events import Subscription
from kvsim.sim.fleet.routers.index import Memory
from kvsim.sim.fleet.routers.tracking import Endpoint
from kvsim.sim.ordered import Heap, Ranked

# What has happened when a handoff is due.
PREFILLED: Final = 0
PLACED: Final = 1  # decode holds memory for it
CONNECTED: Final = 2
ARRIVED: Final = 3


class Handoff(Ranked):
    """An attempt from its routing until its KV is on the decode replica."""

    def __init__(self, attempt: Attempt, prefill: Prefill, source: Replica, target: Replica):
        super().__init__()
        self.attempt = attempt
        self.prefill = prefill
        self.source = source
        self.target = target
        self.due = PREFILLED
        self.sequence: Sequence | None = None  # on decode, once that is placed
        self.connector: Connector | None = None
        self.tokens = 0  # that decode lacks


class Relay(Watcher):
    def __init__(
        self,
        prefills: Ingress,
        decodes: Ingress,
        network: Network,
        concurrent: bool,
        min_uncached_tokens: int,
    ) -> None:
        self.network = network
        self.open: dict[Attempt, Handoff] = {}
        self.chunk_tokens: dict[Replica, int] = {}  # of prefill replicas that send each chunk
        self._prefills = prefills
        self._decodes = decodes
        self._concurrent = concurrent
        self._min_uncached_tokens = min_uncached_tokens
        self._due: Heap[Handoff] = Heap()
        self._known: dict[Replica, tuple[Subscription, Memory]] = {}

    def send(self, attempt: Attempt, query: Query, now_ps: int) -> None:
        target = self._decodes.pick(attempt, query, now_ps)
        if target is None:
            return
        if self._stays(query, target, now_ps):
            target.submit(attempt, now_ps)
            return
        attempt.replica = target.number
        prefill = attempt.prefill = Prefill(attempt)
        source = self._prefills.pick(prefill, query, now_ps)
        if source is None:
            attempt.end(prefill.outcome, now_ps, transient=True)
            return
        prefill.client = self
        self.open[attempt] = Handoff(attempt, prefill, source, target)
        source.expected += 1
        target.expected += 1
        if self._concurrent:
            target.submit(attempt, now_ps)
        else:
            source.submit(prefill, now_ps)

    def cancel(self, attempt: Attempt, now_ps: int, outcome: int) -> None:
        """End an attempt on both its replicas, if its KV has not arrived."""
        if (handoff := self.open.get(attempt)) is not None:
            self._fail(handoff, now_ps, outcome, True)

    def lose(self, replica: Replica, now_ps: int) -> None:
        for handoff in list(self.open.values()):
            if handoff.source is replica or handoff.target is replica:
                self._fail(handoff, now_ps, ABORTED, True)

    def next_ps(self) -> int:
        return self._due.items[0].rank if self._due.items else NEVER

    def act(self, now_ps: int) -> None:
        """Take the next step of the handoff that is due."""
        handoff = self._due.items[0]
        self._due.discard(handoff)
        prefill = handoff.prefill
        if handoff.due == ARRIVED:
            self._arrive(handoff, now_ps)
        elif handoff.due == CONNECTED:
            self._transfer(handoff, now_ps)
        elif handoff.due == PLACED and self._concurrent:
            prefill.sent_ps = now_ps
            handoff.source.submit(prefill, now_ps)
        elif prefill.outcome != COMPLETED:
            self._fail(handoff, now_ps, prefill.outcome, prefill.transient)
        elif handoff.due == PREFILLED and not self._concurrent:
            handoff.target.submit(handoff.attempt, now_ps)
        else:
            prefill.transfer_ps = now_ps
            self._transfer(handoff, now_ps)

    def ended(self, attempt: Attempt) -> None:
        """A prefill has. A refusal is made in a pass, and heard of an instant later."""
        if isinstance(attempt, Prefill) and (handoff := self.open.get(attempt.whole)) is not None:
            self.expect(handoff, PREFILLED, attempt.finished_ps + int(attempt.outcome != COMPLETED))

    def expect(self, handoff: Handoff, what: int, time_ps: int) -> None:
        handoff.due = what
        self._due.put(handoff, time_ps, handoff.attempt.request.index)

    def _stays(self, query: Query, target: Replica, now_ps: int) -> bool:
        """Whether decode deals with it alone: by refusing it or, under llm-d, by prefilling it."""
        if target.most_output(query.prompt_tokens) < 1:
            return True
        if not self._concurrent and self._prefills.is_empty():
            return True
        if not self._min_uncached_tokens:
            return False
        if target not in self._known:
            memory = Memory(Endpoint(target, 0), target.caches[0].block_size, {})
            self._known[target] = Subscription(memory, 0), memory
        subscription, memory = self._known[target]
        target.advance(now_ps)
        subscription.read()
        uncached = query.prompt_tokens - memory.match(query.key, query.prompt_tokens)
        return uncached < self._min_uncached_tokens

    def _transfer(self, handoff: Handoff, now_ps: int) -> None:
        network, prefill = self.network, handoff.prefill
        source, target = handoff.source.number, handoff.target.number
        connected_ps = network.connected_ps(source, target, now_ps)
        if connected_ps > now_ps:
            self.expect(handoff, CONNECTED, connected_ps)
            return
        token_bytes = network.links[target].bytes_per_token
        prefill.transferred_bytes = size = handoff.tokens * token_bytes
        chunk = self.chunk_tokens.get(handoff.source, 0)
        computed = prefill.request.input_tokens - prefill.cached_tokens
        if 0 < chunk < computed:  # all but the last could go once the first was computed
            first_ps = (prefill.finished_ps - prefill.scheduled_ps) // computed * chunk
            last = ((computed - 1) % chunk + 1) * token_bytes
            early_ps = max(connected_ps, prefill.scheduled_ps + first_ps)
            network.carry(source, target, size - last, early_ps)
            size = last
        self.expect(handoff, ARRIVED, network.carry(source, target, size, now_ps))

    def _arrive(self, handoff: Handoff, now_ps: int) -> None:
        handoff.prefill.arrived_ps = now_ps
        handoff.target.advance(now_ps)
        if handoff.sequence is not None and handoff.connector is not None:
            handoff.sequence.ready_ps = now_ps
            handoff.connector.alarm(now_ps)
        self._close(handoff, now_ps)

    def _fail(self, handoff: Handoff, now_ps: int, outcome: int, transient: bool) -> None:
        attempt, prefill = handoff.attempt, handoff.prefill
        handoff.target.advance(now_ps)
        if attempt.outcome == PENDING:
            attempt.end(outcome, now_ps, transient)
        handoff.target.cancel(attempt, now_ps, outcome)
        handoff.source.cancel(prefill, now_ps, outcome)
        if prefill.outcome == PENDING:  # it had not been submitted
            prefill.end(outcome, now_ps)
        self._close(handoff, now_ps)

    def _close(self, handoff: Handoff, now_ps: int) -> None:
        handoff.source.release(handoff.prefill, now_ps)
        handoff.prefill.released_ps = now_ps
        handoff.attempt.prefilled_tokens += handoff.prefill.prefilled_tokens
        handoff.source.expected -= 1
        handoff.target.expected -= 1
        self._due.discard(handoff)
        del self.open[handoff.attempt]


class Sender(Connector):
    """Of a prefill replica."""

    def keeps(self, sequence: Sequence) -> bool:
        return isinstance(sequence.attempt, Prefill) and sequence.attempt.outcome == PENDING


class Receiver(Connector):
    """Of a decode replica. It cannot say when a load ends: the relay tells the replica later."""

    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self.only_decodes = True
        self._relay = relay
        self._pass_ps = 0

    def alarm(self, time_ps: int) -> None:
        if time_ps != NEVER:
            super().alarm(time_ps)

    def begin_pass(self, now_ps: int) -> None:
        self._pass_ps = now_ps

    def offer(self, sequence: Sequence, hit_tokens: int, now_ps: int) -> int:
        return sequence.prompt if sequence.attempt in self._relay.open else hit_tokens

    def load(self, sequence: Sequence, start: int, end: int, from_ps: int) -> int:
        handoff = self._relay.open[sequence.attempt]
        handoff.sequence, handoff.connector, handoff.tokens = sequence, self, end - start
        self._relay.expect(handoff, PLACED, from_ps + 1)
        return NEVER

    def admitted(self, sequence: Sequence) -> None:
        """With all of its prompt cached here, a request has nothing to wait for."""
        if (handoff := self._relay.open.get(sequence.attempt)) is not None:
            handoff.prefill.transfer_ps = self._pass_ps + 1
            self._relay.expect(handoff, ARRIVED, self._pass_ps + 1)
