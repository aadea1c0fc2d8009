"""Benchmark runs, replayed through the simulated engine."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kvsim.calibration.client import send_all
from kvsim.calibration.runs import Figures, Run, spread_of
from kvsim.calibration.traffic import Prompts, Traffic
from kvsim.models.cost import StepRange
from kvsim.models.settings import SglangSettings, VllmSettings
from kvsim.models.timing import Timing
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.attempt import COMPLETED, Attempt
from kvsim.sim.engines import make_replica
from kvsim.sim.engines.replica import Replica
from kvsim.sim.results.gaps import Gaps
from kvsim.sim.results.percentiles import describe, describe_gaps
from kvsim.sim.results.tally import Tally

Cache = Literal["cold", "warm"]


class Replayed(NamedTuple):
    attempts: list[Attempt]
    figures: Figures


class Bench:
    """Runs on one server. With a warm cache they follow each other on it, in the order given."""

    def __init__(
        self,
        runs: Sequence[Run],
        settings: VllmSettings | SglangSettings,
        cache: Cache,
        replicas: int = 1,
    ) -> None:
        prompts = Prompts()
        self.runs = runs
        self._warm = cache == "warm"
        self._traffic = [Traffic(run, prompts if self._warm else Prompts()) for run in runs]
        self._settings = settings
        self._replicas = replicas

    def replay(
        self, timing: Timing, wanted: Sequence[int], seed: int = 0, seen: StepRange | None = None
    ) -> Iterator[Replayed]:
        """The runs whose numbers are `wanted`, in order. `seen` is widened to all their steps."""
        replicas: list[Replica] = []
        for number, traffic in enumerate(self._traffic[: max(wanted, default=-1) + 1]):
            if number not in wanted and not self._warm:
                continue
            gaps = Gaps()
            if not (replicas and self._warm):
                replicas = [
                    make_replica(rank, self._settings, timing, gaps, seed, True, leaps=not seen)
                    for rank in range(self._replicas)
                ]
            for replica in replicas:
                if traffic.preload:
                    replica.caches[0].preload(*traffic.preload)
                replica.gaps, replica.seen = gaps, seen if number in wanted else None
            attempts = _send(traffic, replicas)
            if number in wanted:
                yield Replayed(attempts, _checked(attempts, gaps, traffic.run))


def figures_from(attempts: list[Attempt], gaps: Gaps | None = None) -> Figures:
    tally = Tally(attempts)
    duration_s = (tally.end_ps - min(each.arrival_ps for each in attempts)) / PS_PER_S
    return Figures(
        tally.outcomes[COMPLETED],
        duration_s,
        tally.output_tokens / duration_s if duration_s else None,
        spread_of(describe(tally.ttft_ms)),
        spread_of(describe(tally.tpot_ms)),
        spread_of(describe(tally.e2e_ms)),
        spread_of(describe_gaps(gaps or Gaps())),
        tally.token_hit_rate(),
    )


def _send(traffic: Traffic, replicas: list[Replica]) -> list[Attempt]:
    start_ps = max(replica.clock_ps for replica in replicas) + PS_PER_S
    attempts = [
        Attempt(request, chain, start_ps + request.arrival_ps, request.output_tokens)
        for request, chain in zip(traffic.requests, traffic.chains, strict=True)
    ]
    send_all(attempts, replicas, traffic.concurrency)
    return attempts


def _checked(attempts: list[Attempt], gaps: Gaps, run: Run) -> Figures:
    for attempt in attempts:
        if attempt.output_tokens < attempt.request.output_tokens:
            tokens = attempt.request.input_tokens + attempt.request.output_tokens
            cause = f"served a request of {tokens:,} tokens, which the server as described cannot"
            raise InputError(f"{cause}; check its context length and KV capacity", run.where)
    return figures_from(attempts, gaps)
