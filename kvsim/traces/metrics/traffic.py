"""Metrics become requests with lengths: as many in each step, in the same buckets and sums."""

from collections.abc import Iterable
from random import Random

from kvsim.scenario.errors import InputError
from kvsim.scenario.histogram import Histogram
from kvsim.scenario.streams import stream
from kvsim.scenario.units import from_s
from kvsim.traces.intake import Intake
from kvsim.traces.lengths import assumed_trace
from kvsim.traces.metrics.assemble import date
from kvsim.traces.metrics.types import Metrics
from kvsim.traces.trace import MAX_MADE_REQUESTS, Trace

_OPEN_BUCKET = 2.5  # vLLM's bounds go 1, 2, 5, and stop below the context limit


def traffic(metrics: Metrics, intake: Intake) -> Trace:
    if metrics.requests > MAX_MADE_REQUESTS:
        cause = f"shows {metrics.requests:,} requests, and at most {MAX_MADE_REQUESTS:,} are drawn"
        raise InputError(f"{cause}; take a shorter period", intake.workload.paths[0])
    random = stream(intake.seed, "metrics")
    inputs = _lengths((step.input_tokens for step in metrics.steps), random)
    outputs = _lengths((step.output_tokens for step in metrics.steps), random)
    for row in zip(_arrivals_ps(metrics, random), inputs, outputs, strict=False):
        intake.add(*row)
    intake.notes += [
        f"The requests are DRAWN from metrics, from {date(metrics.start_unix_s)}: Poisson arrivals"
        f" within each step of {metrics.step_s:g} s, and lengths within the histograms' buckets, to"
        " the recorded sums. Bursts within a step, and any link between input and output lengths,"
        " are lost.",
        *metrics.notes,
    ]
    intake.in_order()
    trace = assumed_trace(intake)
    step_ps = from_s(metrics.step_s)
    trace.recorded_hits = [
        (n * step_ps, (n + 1) * step_ps, round(step.queried_tokens), round(step.hit_tokens or 0))
        for n, step in enumerate(metrics.steps)
        if step.queried_tokens is not None
    ]
    return trace


def _arrivals_ps(metrics: Metrics, random: Random) -> list[int]:
    """Engines count a request when it ends. Those that have arrived are also those in flight:
    without them, a backlog would look like a lull and then a rush."""
    arrivals: list[int] = []
    finished = 0.0
    for number, step in enumerate(metrics.steps):
        finished += step.input_tokens.count
        count = round(finished + (step.waiting or 0) + (step.running or 0)) - len(arrivals)
        times = sorted(random.random() for _ in range(min(count, MAX_MADE_REQUESTS)))
        arrivals += [from_s((number + each) * metrics.step_s) for each in times]
        if len(arrivals) >= metrics.requests:
            break
    return arrivals


def _lengths(histograms: Iterable[Histogram], random: Random) -> list[int]:
    lengths: list[int] = []
    owed: dict[int, float] = {}  # the fractions of requests that each bucket carries on
    for histogram in histograms:
        buckets: list[int] = []
        for bucket, count in enumerate(histogram.counts):
            due = owed.get(bucket, 0) + count
            buckets += [bucket] * round(due)
            owed[bucket] = due - round(due)
        if buckets and histogram.count:
            random.shuffle(buckets)
            total = histogram.total * len(buckets) / histogram.count
            lengths += _whole(_drawn(histogram.bounds, buckets, total, random))
    return lengths


def _drawn(
    bounds: tuple[float, ...], buckets: list[int], total: float, random: Random
) -> list[float]:
    """Log-uniform in each bucket, then all moved the same share of the way to one of its ends."""
    if not bounds:
        weights = [random.expovariate(1) for _ in buckets]
        scale = max(total - len(buckets), 0) / sum(weights)
        return [1 + scale * each for each in weights]
    lows = [int(bounds[each - 1]) + 1.0 if each else 1.0 for each in buckets]
    tops = [*bounds, _OPEN_BUCKET * bounds[-1]]
    highs = [max(float(int(tops[each])), low) for each, low in zip(buckets, lows, strict=True)]
    if (beyond := total - sum(highs)) > 0 and (open_ended := buckets.count(len(bounds))):
        more = [2 * beyond / open_ended * (each == len(bounds)) for each in buckets]
        highs = [high + each for high, each in zip(highs, more, strict=True)]
    draws = [low * (high / low) ** random.random() for low, high in zip(lows, highs, strict=True)]
    ends = highs if total > sum(draws) else lows
    room = sum(ends) - sum(draws)
    share = min(1, (total - sum(draws)) / room) if room else 0
    return [draw + share * (end - draw) for draw, end in zip(draws, ends, strict=True)]


def _whole(lengths: list[float]) -> list[int]:
    """Each rounded up or down, so that their sum holds."""
    whole, carried = [], 0.0
    for length in lengths:
        whole.append(max(1, round(length + carried)))
        carried += length - whole[-1]
    return whole
