"""The smallest fleet of one set-up that meets the SLO under some conditions."""

from collections.abc import Sequence
from typing import NamedTuple

from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Scenario
from kvsim.studies.sizing.reasons import miss_text, share_of_limit, why_missed, worst
from kvsim.studies.sizing.search import Found, first_passing, smallest
from kvsim.studies.sizing.trials import Trials, lacks_a_replica
from kvsim.studies.sizing.types import Outcome, Reason, SizeAtError
from kvsim.studies.sizing.variants import CONDITIONS, sized
from kvsim.studies.uncertainty import Resamples, reseeded

_CLOSER = 0.9
_FEW_RESAMPLES = 3


class Bounds(NamedTuple):
    scan: int  # each size up to this is tried
    most: int


class Sizer:
    def __init__(
        self, scenario: Scenario, trials: Trials, conditions: Sequence[str], bounds: Bounds
    ) -> None:
        self.scenario = scenario
        self.trials = trials
        self.conditions = conditions
        self.bounds = bounds

    def variant(self, condition: str, replicas: int) -> Scenario | None:
        return CONDITIONS[condition](sized(self.scenario, replicas), self.trials.trace)

    def broken(self, replicas: int, keeping_up: bool = False) -> str | None:
        """The first condition under which so many replicas fail."""
        for condition in self.conditions:
            variant = self.variant(condition, replicas)
            verdict = self.trials.passing(variant) if variant else None
            if verdict is None or (keeping_up and verdict.overloaded):
                return condition
        return None

    def smallest(self) -> Found:
        return smallest(lambda replicas: not self.broken(replicas), *self.bounds)

    def alone(self, condition: str) -> int | None:
        return Sizer(self.scenario, self.trials, [condition], self.bounds).smallest().size

    def sustained(self, replicas: int) -> int | None:
        """The least from `replicas` on that also keeps up, as longer traffic would demand."""
        sizes = range(replicas, self.near(replicas) + 1)
        return next((size for size in sizes if not self.broken(size, keeping_up=True)), None)

    def at_step_scale(self, scale: float, replicas: int) -> SizeAtError:
        sizer = Sizer(self.scenario, self.trials.with_steps(scale), self.conditions, self.bounds)
        most = self.near(replicas)
        guess = min(most, max(1, round(replicas * scale**2)))  # queues magnify an error
        return SizeAtError(scale, sizer._first_near(guess, most), most)

    def on_resamples(self, count: int | None, replicas: int) -> tuple[list[int | None], list[str]]:
        """With notes. Without a count, a few are sized, until one shows that the sample matters."""
        resamples = Resamples(self.scenario, self.trials.trace)
        sizes = []
        for number in range(count or _FEW_RESAMPLES):
            sizes.append(self._on_resample(resamples, number, replicas))
            if count is None and sizes[-1] != replicas:
                break
        return sizes, resamples.notes

    def _on_resample(self, resamples: Resamples, number: int, replicas: int) -> int | None:
        trials = Trials(resamples.trace(number), self.trials.on_run)
        sizer = Sizer(reseeded(self.scenario, number), trials, self.conditions, self.bounds)
        return sizer._first_near(replicas, self.near(replicas))

    def outcome(self, condition: str, replicas: int) -> Outcome:
        if variant := self.variant(condition, replicas):
            try:
                run = self.trials.verdict(variant)
            except InputError as error:
                if not lacks_a_replica(error):
                    raise
            else:
                counts = run.requests, run.failed
                return Outcome(replicas, run.met, run.checks, *counts, run.overloaded)
        return Outcome(replicas, False, [], 0, 0, False)

    def reason(self) -> Reason:
        """Why even the largest fleet fails."""
        most = self.bounds.most
        condition = self.broken(most) or self.conditions[0]
        variant = self.variant(condition, most)
        if variant is None:
            return Reason("load", "one replica cannot spare one")
        reason = why_missed(self.trials, variant)
        text = reason.text
        if reason.kind not in ("prefill", "decode", "never_fit"):  # these hold at any size
            text = f"with {most:,} replica{'s' * (most > 1)}, {text}"
        return Reason(reason.kind, text + self._closest(condition))

    def _closest(self, condition: str) -> str:
        """A huge fleet spreads its caches thin, so a smaller one can be much nearer."""
        most = self.bounds.most
        outcomes = [self.outcome(condition, most >> halved) for halved in range(most.bit_length())]
        misses = {each.replicas: worst(each.slo) for each in outcomes if each.slo}
        size = min(misses, key=lambda each: share_of_limit(misses[each]))
        if not 1 < share_of_limit(misses[size]) < _CLOSER * share_of_limit(misses[most]):
            return ""
        return f"; a fleet of {size:,} comes nearer, but {miss_text(misses[size])}"

    def _first_near(self, guess: int, most: int) -> int | None:
        return first_passing(lambda size: not self.broken(size), guess, most)

    def near(self, replicas: int) -> int:
        """How far to look for the answer to a slightly different question."""
        return min(self.bounds.most, 3 * replicas + 4)
