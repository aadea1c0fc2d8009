"""What each call is charged for, and sums of that."""

from __future__ import annotations

from typing import Final

from kvsim.traces.trace import Request

SUCCEEDED: Final = 0
FAILED: Final = 1
CANCELLED: Final = 2
RETRIED: Final = 3  # it was given up, and sent again
OUTCOMES: Final = ("succeeded", "failed", "cancelled", "retried")


class Tokens:
    """The first five are disjoint. The rest say what became of the written ones, and why."""

    def __init__(self) -> None:
        self.uncached = 0
        self.read = 0
        self.written = 0
        self.written_long = 0
        self.output = 0
        self.unread = 0
        self.unread_long = 0
        self.expired = 0  # written again, since the entry had expired
        self.concurrent = 0  # since it was not yet readable
        self.out_of_reach = 0  # since it lay beyond the look-back
        self.futile = 0  # written up to a breakpoint that no other prompt reaches unchanged

    def prompt(self) -> int:
        return self.uncached + self.read + self.written + self.written_long


class Charge(Tokens):
    """One call. A request that is retried makes two."""

    def __init__(self, place: int, request: Request, time_ps: int, outcome: int) -> None:
        super().__init__()
        self.place = place  # of its request in the trace
        self.request = request
        self.time_ps = time_ps
        self.outcome = outcome
        self.tariff = 0  # the place of its rates in the bill's list
        self.shared = 0  # with earlier prompts, if it wrote anything
        if outcome != FAILED:
            self.uncached = request.input_tokens
            whole = request.output_tokens
            self.output = whole if outcome == SUCCEEDED else whole // 2


class Sum(Tokens):
    def __init__(self) -> None:
        super().__init__()
        self.calls = 0
        self.hits = 0
        self.successes = 0

    def add(self, charge: Charge) -> None:
        self.calls += 1
        self.hits += 1 if charge.read else 0
        self.successes += 1 if charge.outcome == SUCCEEDED else 0
        self.uncached += charge.uncached
        self.read += charge.read
        self.written += charge.written
        self.written_long += charge.written_long
        self.output += charge.output
        self.unread += charge.unread
        self.unread_long += charge.unread_long
        self.expired += charge.expired
        self.concurrent += charge.concurrent
        self.out_of_reach += charge.out_of_reach
        self.futile += charge.futile


def sums_by_tariff(charges: list[Charge]) -> dict[int, Sum]:
    """Whole tokens are added up before any price is applied, so that rounding cannot build up."""
    sums: dict[int, Sum] = {}
    for charge in charges:
        total = sums.get(charge.tariff)
        if total is None:
            total = sums[charge.tariff] = Sum()
        total.add(charge)
    return sums


def set_tariffs(charges: list[Charge], tiers: list[tuple[int, int]]) -> None:
    """`tiers` has the length that a prompt must exceed, and the tariff, from the longest down."""
    for charge in charges:
        tokens = charge.prompt()
        for above_tokens, tariff in tiers:
            charge.tariff = tariff
            if tokens > above_tokens:
                break


def plain_charges(requests: list[Request]) -> list[Charge]:
    return [Charge(place, each, each.arrival_ps, SUCCEEDED) for place, each in enumerate(requests)]
