"""What the readers share: checks on a request, and a run made from requests or from a summary."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import UTC, datetime
from math import sqrt
from statistics import fmean, median, pstdev

from msgspec.structs import astuple, replace

from kvsim.calibration.readers.records import MAX_CLOCK_S, MAX_LATENCY_S
from kvsim.calibration.runs import Figures, Lengths, Load, Run, Sample, Spread, figures_of
from kvsim.scenario.errors import InputError
from kvsim.scenario.units import MAX_TOKENS

NOT_STREAMED = "has no time to first token; run the benchmark with streaming on"
_ROUNDING_S = 0.001
_MIN_TPOT_MS = 0.01


def checked(sample: Sample, where: str) -> Sample:
    """Takes `sent_s` on any clock. The comparisons are written so that NaN fails them."""
    for what, value, low, high in (
        ("the input length", sample.input_tokens, 1, MAX_TOKENS),
        ("the output length", sample.output_tokens, 1, MAX_TOKENS),
        ("the count of cached tokens", sample.cached_tokens or 0, 0, sample.input_tokens),
        ("the send time in seconds", sample.sent_s or 0, 0, MAX_CLOCK_S),
        ("the end-to-end latency in seconds", sample.e2e_s, 1e-6, MAX_LATENCY_S),
        ("the time to first token in seconds", sample.ttft_s, 1e-6, sample.e2e_s + 1e-6),
    ):
        if not low <= value <= high:
            raise InputError(f"{what} is {value}; expected {low:g} to {high:g}", where)
    return sample if sample.ttft_s <= sample.e2e_s else replace(sample, e2e_s=sample.ttft_s)


def sampled_run(
    name: str, where: str, tool: str, samples: Iterable[Sample], failed: int, load: Load | None
) -> Run:
    """`load` is None where the file does not state it."""
    ordered = sorted(samples, key=lambda each: each.sent_s or 0)
    require_success(len(ordered), failed, where)
    origin_s = ordered[0].sent_s
    if origin_s is not None:
        ordered = [replace(each, sent_s=(each.sent_s or 0) - origin_s) for each in ordered]
    inputs = [each.input_tokens for each in ordered]
    outputs = [each.output_tokens for each in ordered]
    return Run(
        name,
        where,
        tool,
        load or Load(_closed_loop(ordered)),
        lengths(fmean(inputs), pstdev(inputs)),
        lengths(fmean(outputs), pstdev(outputs)),
        _plausible(figures_of(ordered), where),
        tuple(ordered),
        failed,
        origin_s=origin_s,
    )


def summary_run(
    name: str,
    where: str,
    tool: str,
    measured: Figures,
    failed: int,
    load: Load,
    inputs: Lengths,
    outputs: Lengths,
) -> Run:
    for what, tokens in (("input", inputs), ("output", outputs)):
        if not 1 <= tokens.mean <= MAX_TOKENS:
            cause = f"the mean {what} length is {tokens.mean:g}; expected 1 to {MAX_TOKENS:g}"
            raise InputError(cause, where)
    if outputs.mean == 1:  # the tools write a TPOT of 0 then
        measured = replace(measured, tpot_ms=Spread())
    return Run(name, where, tool, load, inputs, outputs, _plausible(measured, where), failed=failed)


def require_success(succeeded: int, failed: int, where: str) -> None:
    if succeeded == 0:
        raise InputError("no request succeeded" + (f" ({failed} failed)" if failed else ""), where)


def lengths(mean: float, deviation: float = 0) -> Lengths:
    """The uniform range with that standard deviation, as far as it stays above one token."""
    return Lengths(mean, max(0, min(sqrt(3) * deviation, mean - 1)))


def noted(run: Run, note: str) -> Run:
    return replace(run, notes=(*run.notes, note))


def dated(run: Run, unix_s: float | None) -> Run:
    if unix_s is None:
        return run
    return replace(run, started=datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="seconds"))


def _plausible(figures: Figures, where: str) -> Figures:
    spreads = {"TTFT": figures.ttft_ms, "TPOT": figures.tpot_ms, "E2E": figures.e2e_ms}
    for what, spread in spreads.items():
        for value in astuple(spread):
            if value is not None and not 0 <= value <= 1000 * MAX_LATENCY_S:
                raise InputError(f"{what} is {value:g} ms; expected 0 to a day", where)
    if figures.duration_s is not None and not 1e-6 <= figures.duration_s <= MAX_CLOCK_S:
        raise InputError(f"a duration of {figures.duration_s:g} s cannot be right", where)
    ttft, tpot, e2e = (spread.mean for spread in spreads.values())
    # Without streaming, a tool reports either no TTFT or the whole latency as TTFT.
    if ttft == 0 or (tpot is not None and tpot < _MIN_TPOT_MS):
        raise InputError(NOT_STREAMED, where)
    if ttft and e2e is not None and ttft > e2e + 1000 * _ROUNDING_S:
        raise InputError(f"mean TTFT ({ttft:g} ms) exceeds mean E2E ({e2e:g} ms)", where)
    return figures


def _closed_loop(samples: list[Sample]) -> int | None:
    """The client's limit, if it filled that many places at once and refilled each as it freed."""
    sends = [each.sent_s for each in samples if each.sent_s is not None]
    if not sends:
        return None
    ends = sorted(sent + each.e2e_s for sent, each in zip(sends, samples, strict=True))
    limit = max(n - bisect_right(ends, sent + _ROUNDING_S) for n, sent in enumerate(sends, 1))
    lags = [sent - end for sent, end in zip(sends[limit:], ends, strict=False)]
    if limit < 1 or len(lags) < max(limit, 4):
        return None
    typical_s = median(each.e2e_s for each in samples)
    # A constant rate keeps a steady number in flight too, but takes a whole latency to get there.
    at_once = sends[limit - 1] <= 0.5 * min(typical_s, ends[0])
    prompt = median(lags) <= 0.05 * typical_s and max(lags) <= 0.5 * typical_s
    return limit if at_once and prompt else None
