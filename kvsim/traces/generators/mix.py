"""The loads of a description, merged in order of time."""

from heapq import heappop, heappush, heapreplace
from math import inf
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.scenario.generate import Generate
from kvsim.scenario.streams import stream
from kvsim.traces.generators.draws import Starts
from kvsim.traces.generators.loads import Load, Session, Traffic
from kvsim.traces.generators.presets import KEY, Plan, plans
from kvsim.traces.intake import MAX_SPAN_S
from kvsim.traces.trace import MAX_MADE_REQUESTS, Trace

MAX_STEPS: Final = 5 * MAX_MADE_REQUESTS
MAX_DAYS: Final = 10_000
_DEFAULT_DURATION_S: Final = 3600.0
_LEAD_SESSIONS: Final = 6  # mean session lengths, after which the load is within 0.3% of steady


def generate_trace(generate: Generate, seed: int, reuse_outputs: bool, rate_scale: float) -> Trace:
    described = plans(generate, rate_scale)
    mix = _Mix(generate, described, Traffic(seed, reuse_outputs), rate_scale)
    mix.run()
    traffic = mix.traffic
    if not traffic.requests:
        raise InputError("made no requests; raise the rate or duration", key=KEY)
    trace = Trace(traffic.requests, traffic.forks)
    trace.segments, trace.notes = traffic.segments, mix.notes()
    trace.tenants, trace.tasks = list(traffic.tenants.numbers), list(traffic.tasks.numbers)
    trace.users = list(traffic.users.numbers)
    return trace


class _Mix:
    def __init__(
        self, generate: Generate, described: list[Plan], traffic: Traffic, rate_scale: float
    ) -> None:
        self.traffic = traffic
        self._plans = described
        self._requests = _scaled(generate.requests, rate_scale)
        self._sessions = _scaled(generate.sessions, rate_scale)
        staged_s = max([sum([each.duration_s for each in plan.stages]) for plan in described])
        open_s = MAX_SPAN_S if self._requests or self._sessions else _DEFAULT_DURATION_S
        self._duration_s = float(generate.duration_s or staged_s or open_s)
        self._check_size()
        self._loads = [Load(plan, traffic) for plan in described]
        self._starts: list[Starts] = []
        # Each load has its next session here, before its first turn.
        self._due: list[tuple[float, int, Session]] = []
        self._begun = 0
        for place, plan in enumerate(described):
            random = stream(traffic.seed, f"{plan.key}/arrivals")
            self._starts.append(Starts(plan, self._lead_s(plan), place / len(described), random))
            self._await_session(place)

    def run(self) -> None:
        due, traffic, sessions = self._due, self.traffic, 0
        end_ns = int(self._duration_s * 1e9 + 0.5)
        while due and (not self._requests or len(traffic.requests) < self._requests):
            time_s, order, session = due[0]
            now_ns = int(time_s * 1e9 + (0.5 if time_s >= 0 else -0.5))
            if now_ns >= end_ns:
                break
            fresh = session.turns == 0
            if fresh and self._sessions and sessions == self._sessions:
                heappop(due)
                continue
            gap_s = session.load.turn(session, now_ns * 1000)
            if gap_s < 0:
                heappop(due)
            else:
                heapreplace(due, (time_s + gap_s, order, session))
            if fresh:
                sessions += 1
                self._await_session(order % len(self._loads))
            if traffic.steps > MAX_STEPS:
                raise InputError(f"would make over {MAX_STEPS:,} segments of prompts", key=KEY)

    def notes(self) -> list[str]:
        notes = []
        requests = len(self.traffic.requests)
        if requests < self._requests:
            notes.append(f"The traffic ends after {requests:,} of {self._requests:,} requests.")
        if compactions := sum([load.compactions for load in self._loads]):
            notes.append(
                f"Histories are compacted {compactions:,} times, to fit {KEY}.context_tokens."
            )
        if cut := sum([load.cut_lengths() for load in self._loads]):
            notes.append(f"{cut:,} drawn lengths are cut, to fit {KEY}.context_tokens.")
        varying = [plan for plan in self._plans if plan.daily or plan.stages[0].duration_s]
        if lag_s := max([_rest_s(plan) for plan in varying], default=0.0):
            notes.append(
                "The rate sets when sessions begin, so requests follow a change of it"
                f" about {lag_s:,.0f} s later."
            )
        return notes

    def _await_session(self, place: int) -> None:
        time_s = self._starts[place].draw(self._duration_s)
        if time_s < inf:
            self._begun += 1
            order = self._begun * len(self._loads) + place
            heappush(self._due, (time_s, order, self._loads[place].begin()))

    def _lead_s(self, plan: Plan) -> float:
        """Sessions that began earlier are under way at time 0, so the load is steady at once."""
        if self._sessions or plan.stages[0].ramp:
            return 0.0
        return _LEAD_SESSIONS * _rest_s(plan)

    def _check_size(self) -> None:
        early = sum([plan.stages[0].requests_per_s * self._lead_s(plan) for plan in self._plans])
        count = sum([_most_requests(plan, self._duration_s) for plan in self._plans])
        span_s = self._duration_s
        if count > 0:
            turns = max([plan.turns for plan in self._plans])
            limit = min(count, float(self._requests or inf), self._sessions * turns or inf)
            count, span_s = limit, span_s * limit / count
        if early + count > MAX_MADE_REQUESTS:
            raise InputError(f"would make over {MAX_MADE_REQUESTS:,} requests", key=KEY)
        for plan in self._plans:
            if plan.daily and span_s > MAX_DAYS * plan.daily.day_s:
                raise InputError(f"would last over {MAX_DAYS:,} days", key=f"{plan.key}.daily")


def _scaled(count: int | None, rate_scale: float) -> int:
    return 0 if count is None else max(1, round(count * rate_scale))


def _rest_s(plan: Plan) -> float:
    """How long after its session's start a request comes, on average."""
    return (plan.turns - 1) * plan.turn_s() / (2 if plan.fixed_turns else 1)


def _most_requests(plan: Plan, duration_s: float) -> float:
    count = rate = 0.0
    for stage in plan.stages:
        before, rate = rate, float(stage.requests_per_s)
        length_s = min(duration_s, float(stage.duration_s))
        count += length_s * (max(before, rate) if stage.ramp else rate)
        duration_s -= length_s
    return count + rate * duration_s
