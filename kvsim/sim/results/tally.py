"""Counts and latency samples of a set of attempts."""

from typing import Final

from kvsim.sim.attempt import COMPLETED, OUTCOMES, Attempt

FRONT_END: Final = 0
QUEUE: Final = 1
PREFILL: Final = 2
_PS_PER_MS: Final = 1e9


class Tally:
    """Hits count each admitted request once. Latencies are of completed requests, and sorted."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.requests = len(attempts)
        self.outcomes = [0] * len(OUTCOMES)
        self.admitted = 0
        self.hit_requests = 0
        self.input_tokens = 0
        self.cached_tokens = 0
        self.output_tokens = 0
        self.cut_short = 0
        self.preemptions = 0
        self.reasoned = 0
        self.end_ps = 0
        self.ttft_ms: list[float] = []
        self.tpot_ms: list[float] = []
        self.e2e_ms: list[float] = []
        for attempt in attempts:
            self._add(attempt)
        for samples in (self.ttft_ms, self.tpot_ms, self.e2e_ms):
            samples.sort()
        self.ttfc_ms = self.ttft_ms
        if self.reasoned:
            done = [each for each in attempts if each.outcome == COMPLETED]
            self.ttfc_ms = sorted([_ms(each.arrival_ps, _content_ps(each)) for each in done])

    def failed(self) -> int:
        return self.requests - self.outcomes[COMPLETED]

    def token_hit_rate(self) -> float | None:
        return self.cached_tokens / self.input_tokens if self.admitted else None

    def request_hit_rate(self) -> float | None:
        return self.hit_requests / self.admitted if self.admitted else None

    def _add(self, attempt: Attempt) -> None:
        self.outcomes[attempt.outcome] += 1
        self.preemptions += attempt.preemptions
        self.end_ps = max(self.end_ps, attempt.finished_ps)
        counted = attempt.first_admitted()
        if counted.scheduled_ps >= 0:
            self.admitted += 1
            self.hit_requests += counted.cached_tokens > 0
            self.input_tokens += attempt.request.input_tokens
            self.cached_tokens += counted.cached_tokens
        if attempt.outcome != COMPLETED:
            return
        self.output_tokens += attempt.output_tokens
        self.reasoned += attempt.request.reasoning_tokens > 0
        self.cut_short += attempt.output_tokens < attempt.request.output_tokens
        self.ttft_ms.append(_ms(attempt.arrival_ps, attempt.first_token_ps))
        self.e2e_ms.append(_ms(attempt.arrival_ps, attempt.finished_ps))
        if attempt.output_tokens > 1:
            decode_ms = _ms(attempt.first_token_ps, attempt.finished_ps)
            self.tpot_ms.append(decode_ms / (attempt.output_tokens - 1))


def ttft_part_ms(attempts: list[Attempt], part: int) -> list[float]:
    """One part of the completed requests' TTFT, sorted. Earlier tries count as queue."""
    samples: list[float] = []
    for attempt in attempts:
        if attempt.outcome == COMPLETED:
            each = attempt.prefilling()
            front_end_ps = each.queued_ps - each.sent_ps
            if part == FRONT_END:
                samples.append(_ms(0, front_end_ps))
            elif part == QUEUE:
                samples.append(_ms(each.arrival_ps + front_end_ps, each.scheduled_ps))
            else:
                samples.append(_ms(each.scheduled_ps, each.first_token_ps))
    samples.sort()
    return samples


def by_window(attempts: list[Attempt], window_ps: int) -> dict[int, Tally]:
    """A tally for each window in which requests arrived, by the window's number."""
    windows: dict[int, list[Attempt]] = {}
    for attempt in attempts:
        windows.setdefault(attempt.arrival_ps // window_ps, []).append(attempt)
    return {number: Tally(members) for number, members in windows.items()}


def hit_tokens(attempts: list[Attempt]) -> tuple[int, int]:
    """A tally's cached and input tokens alone, which take no sorting."""
    cached_tokens = input_tokens = 0
    for attempt in attempts:
        counted = attempt.first_admitted()
        if counted.scheduled_ps >= 0:
            cached_tokens += counted.cached_tokens
            input_tokens += attempt.request.input_tokens
    return cached_tokens, input_tokens


def _content_ps(attempt: Attempt) -> int:
    """When the user first sees something. An answer that is all reasoning shows only its end."""
    reasoning_tokens = attempt.request.reasoning_tokens
    if reasoning_tokens == 0:
        return attempt.first_token_ps
    if reasoning_tokens + 1 >= attempt.output_tokens:
        return attempt.finished_ps
    return attempt.first_content_ps


def _ms(start_ps: int, end_ps: int) -> float:
    return float(end_ps - start_ps) / _PS_PER_MS
