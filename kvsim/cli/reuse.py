"""`kvsim trace inspect` and `kvsim curve`."""

import re
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, show, with_format
from kvsim.cli.progress import ProgressLine

_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9}
_THOUSANDS = re.compile(r",0\d\d\b")


def inspect(
    traffic: options.Traffic,
    format: options.Format = None,
    overrides: options.Set = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
) -> None:
    """Describe traffic: rates, lengths, sessions, and what a cache could reuse."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations(traffic, plot=plot, report=report)
        with ProgressLine() as progress:
            answer = kvsim.inspect_trace(traffic, with_format(overrides, format), progress=progress)
        show(answer, json, plot=plot, report=report)


def curve(
    traffic: options.Traffic,
    capacity_tokens: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="Such as 500k,3M,12000000.")
    ] = None,
    capacity_gib: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="Capacities in GiB; needs --model.")
    ] = None,
    ttl_s: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="Idle TTLs, each at every capacity.")
    ] = None,
    model: options.Model = None,
    kv_cache_dtype: Annotated[
        str | None, typer.Option("--kv-cache-dtype", "--kv-dtype", help="auto, bf16 or fp8.")
    ] = None,
    format: options.Format = None,
    overrides: options.Set = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
) -> None:
    """Hit rate of one pooled cache, by capacity and TTL."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations(traffic, plot=plot, report=report)
        with ProgressLine() as progress:
            answer = kvsim.curve(
                traffic,
                with_format(overrides, format),
                capacity_tokens=_numbers(capacity_tokens, "--capacity-tokens", _SCALES),
                capacity_gib=_numbers(capacity_gib, "--capacity-gib", {}),
                ttl_s=_numbers(ttl_s, "--ttl-s", {}),
                model=model,
                kv_cache_dtype=kv_cache_dtype,
                progress=progress,
            )
        show(answer, json, plot=plot, report=report)


def _numbers(lists: list[str] | None, option: str, scales: dict[str, float]) -> list[float]:
    numbers = []
    for text in lists or ():
        if _THOUSANDS.search(text):
            raise kvsim.InputError("commas part the values, so write 1000 for 1,000", option)
        for word in map(str.strip, text.lower().split(",")):
            scale = scales.get(word[-1:])
            try:
                numbers.append(round(float(word[:-1]) * scale, 3) if scale else float(word))
            except ValueError:
                raise kvsim.InputError(f"expected a number, not '{word}'", option) from None
    return numbers
