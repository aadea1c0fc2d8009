"""One load's sessions, turn by turn. Each random part has its own stream, so that another order
of the segments leaves the arrivals and lengths as they were."""

from __future__ import annotations

from random import Random
from typing import Final

from kvsim.scenario.generate import PromptSegment
from kvsim.scenario.streams import stream
from kvsim.traces.generators.draws import Lengths, LogNormal, Zipf
from kvsim.traces.generators.presets import Plan
from kvsim.traces.generators.texts import Holding, Node, Supply, Text
from kvsim.traces.intake import Names
from kvsim.traces.salts import Salts
from kvsim.traces.segments import Segment
from kvsim.traces.trace import Request
from kvsim.traces.tree import Forks

_SCOPES: Final = ("all", "tenant", "group", "user", "session", "pool", "request")
_USER: Final = 3
_SESSION: Final = 4
_POOL: Final = 5
_REQUEST: Final = 6


class Traffic:
    """What the loads of a mix have in common."""

    def __init__(self, seed: int, reuse_outputs: bool) -> None:
        self.seed = seed
        self.reuse_outputs = reuse_outputs
        self.requests: list[Request] = []
        self.forks = Forks()
        self.root = Node(None, None, -1)
        self.steps = 0  # texts that prompts were walked through
        self.sessions = 0
        self.segments: list[Segment] = []
        self.tenants = Names()
        self.groups = Names()
        self.users = Names()
        self.tasks = Names()
        self.salts = Salts()
        self.begun = 0  # sessions, with those that never send
        self._supplies: dict[PromptSegment, Supply] = {}

    def supply(self, described: PromptSegment) -> Supply:
        if described not in self._supplies:
            random = stream(self.seed, f"changes of {described.name}")
            self._supplies[described] = Supply(described, len(self.segments), random)
            self.segments.append(_segment(described))
        return self._supplies[described]

    def made(self, name: str) -> int:
        """The segment of a text that a session adds to its history."""
        return self.supply(PromptSegment(name, 0, scope="request", part="messages")).segment


class Session:
    def __init__(self, load: Load, holders: list[int], salt: int, adapter: int) -> None:
        self.load = load
        self.holders = holders  # its numbers in the scopes from `all` to `user`
        self.salt = salt
        self.adapter = adapter
        self.number = -1  # until it sends
        self.turns = 0
        self.think_ps = -1
        self.holdings: list[Holding | None] = [None] * len(load.slots)
        self.history: list[Text] = []
        self.history_tokens = 0
        # Where the history began and ended in its last prompt, and how many texts it had.
        self.base: Node | None = None
        self.tip: Node | None = None
        self.walked = 0


class Slot:
    """A segment's place in one load's prompt."""

    def __init__(self, described: PromptSegment, plan: Plan, traffic: Traffic, place: int) -> None:
        part = f"{plan.key}/{described.name}"
        self.kept = bool(described.kept)
        self.texts: list[Text] = []  # in the prompt that is being made
        random = stream(traffic.seed, f"{part}/lengths")
        self.lengths = Lengths(described.tokens or 0, described.cv, plan, random)
        self._place = place
        self._supply = traffic.supply(described)
        self._scope: int = _SCOPES.index(described.scope)
        if self._scope == _USER and not plan.users:
            self._scope = _SESSION
        self._count = described.count
        random = stream(traffic.seed, f"{part}/variants")
        self._pool = Zipf(described.variants or 1, described.skew, random)
        self._ages = described.every_s is not None

    def fill(self, session: Session, now_ps: int) -> int:
        """Choose the texts of a turn, and return their length."""
        supply, scope = self._supply, self._scope
        if scope == _REQUEST:
            text = Text(self.lengths.draw(), supply.segment)
            self.texts = [text]
            return text.tokens
        holding = session.holdings[self._place]
        if holding is None:
            holding = supply.holding(session.holders[scope]) if scope < _SESSION else Holding()
            session.holdings[self._place] = holding
        due = supply.is_due(holding)
        if scope != _POOL:
            supply.current(holding, now_ps, self.lengths, due)
        elif due or self._ages:
            if due:
                holding.variants = self._pool.distinct(self._count)
            holding.texts = [
                supply.current(supply.holding(variant), now_ps, self.lengths, False)[0]
                for variant in holding.variants
            ]
        self.texts = holding.texts
        tokens = 0
        for text in self.texts:
            tokens += text.tokens
        return tokens


class Load:
    def __init__(self, plan: Plan, traffic: Traffic) -> None:
        def random(part: str) -> Random:
            return stream(traffic.seed, f"{plan.key}/{part}")

        self.compactions = 0
        self.slots: list[Slot] = []
        self._history = -1  # the slot that it precedes
        for described in plan.prompt:
            if described.scope == "history":
                self._history = len(self.slots)
            elif described.tokens:
                self.slots.append(Slot(described, plan, traffic, len(self.slots)))
        self._plan = plan
        self._traffic = traffic
        self._task = traffic.tasks.number(plan.task)
        self._turns = float(plan.turns)
        self._fixed_turns = plan.fixed_turns
        self._context_tokens = plan.context_tokens
        self._answer_speed: float = plan.answer_tokens_per_s or 0.0
        self._senders = random("senders")
        self._adapters = random("adapters")
        self._ending = random("turns").random
        self._think = LogNormal(float(plan.think_s), plan.think_cv, random("think"))
        self._content = Lengths(plan.output_tokens, plan.length_cv, plan, random("answers"))
        self._reasoning = Lengths(plan.reasoning_tokens, plan.length_cv, plan, random("reasoning"))
        self._answer_segment = (
            traffic.made("answer") if self._history >= 0 and plan.turns > 1 else -1
        )

    def cut_lengths(self) -> int:
        return self._content.cut + self._reasoning.cut + sum([s.lengths.cut for s in self.slots])

    def begin(self) -> Session:
        plan, traffic = self._plan, self._traffic
        tenant, group, user = plan.tenant, "", ""
        if plan.tenants > 1:
            tenant = f"{tenant or 'tenant'}-{self._senders.randrange(plan.tenants) + 1}"
        if plan.users or plan.groups:
            number = self._senders.randrange(plan.users or plan.groups or 1)
            prefix = f"{tenant}/" if tenant else ""
            user = f"{prefix}user-{number + 1}" if plan.users else ""
            group = f"{prefix}group-{number % plan.groups + 1}" if plan.groups else ""
        holders = [0, traffic.tenants.number(tenant), traffic.groups.number(group)]
        holders.append(traffic.users.number(user))
        salt = 0
        if plan.salt != "none":
            salt = traffic.salts.of(plan.salt, holders[1], holders[2], holders[3], traffic.begun, 0)
        traffic.begun += 1
        adapter = self._adapters.randrange(plan.adapters) + 1 if plan.adapters else 0
        return Session(self, holders, salt, adapter)

    def turn(self, session: Session, now_ps: int) -> float:
        """Take a session's next turn. Returns the seconds to the one after, or -1 at its end."""
        tokens = 0
        for slot in self.slots:
            tokens += slot.fill(session, now_ps)
        reasoning, content = self._reasoning.draw(), self._content.draw()
        output = reasoning + content
        if session.history and tokens + session.history_tokens + output > self._context_tokens:
            self._compact(session, now_ps)
        session.turns += 1
        lot: float = self._ending()
        last = session.turns >= self._turns if self._fixed_turns else lot * self._turns < 1

        node = self._send(session, now_ps, reasoning, output) if now_ps >= 0 else None
        if last:
            return -1.0
        if self._history >= 0:
            answer = Text(content, self._answer_segment)
            self._remember(session, answer)
            if node is not None and reasoning == 0 and self._traffic.reuse_outputs:
                node.then(answer, len(self._traffic.requests) - 1)
        think_s = self._think.draw()
        session.think_ps = int(think_s * 1e9 + 0.5) * 1000
        return think_s + (output / self._answer_speed if self._answer_speed else 0.0)

    def _compact(self, session: Session, now_ps: int) -> None:
        tokens = self._plan.summary_tokens
        session.history = [Text(tokens, self._traffic.made("summary"))] if tokens else []
        session.history_tokens, session.base = tokens, None
        self.compactions += now_ps >= 0

    def _remember(self, session: Session, answer: Text) -> None:
        for slot in self.slots:
            if slot.kept:
                for text in slot.texts:
                    session.history.append(text)
                    session.history_tokens += text.tokens
        session.history.append(answer)
        session.history_tokens += answer.tokens

    def _send(self, session: Session, now_ps: int, reasoning: int, output: int) -> Node:
        traffic = self._traffic
        index = len(traffic.requests)
        node = known = traffic.root
        for place in range(len(self.slots) + 1):
            if place == self._history:
                tip, start = session.tip, session.walked
                if session.base is node and tip is not None:
                    node = known = tip
                else:
                    session.base, start = node, 0
                for turn in range(start, len(session.history)):
                    node = node.then(session.history[turn], index)
                    known = known if node.sender == index else node
                traffic.steps += len(session.history) - start
                session.tip, session.walked = node, len(session.history)
            if place < len(self.slots):
                for text in self.slots[place].texts:
                    node = node.then(text, index)
                    known = known if node.sender == index else node
                    traffic.steps += 1
        traffic.forks.append(known.sender, known.end)

        request = Request(index, now_ps, node.end, output)
        if session.number < 0:
            session.number = traffic.sessions
            traffic.sessions += 1
        else:
            request.think_ps = session.think_ps
        request.session, request.salt, request.task = session.number, session.salt, self._task
        request.tenant, request.user = session.holders[1], session.holders[_USER]
        request.group, request.adapter = session.holders[2], session.adapter
        request.reasoning_tokens, request.last_mark = reasoning, node.mark
        traffic.requests.append(request)
        return node


def _segment(described: PromptSegment) -> Segment:
    segment = Segment(described.name, described.part or "messages")
    segment.scope = described.scope
    segment.owner, segment.version = described.owner, described.version
    if described.scope == "request" or described.every_turns == 1:
        segment.changes = "every request"
    elif described.every_turns:
        segment.changes = f"every {described.every_turns} turns"
    elif described.every_s:
        segment.changes = f"every {described.every_s:g} s"
    else:
        segment.changes = f"with chance {described.chance:g}" if described.chance else "never"
    return segment
