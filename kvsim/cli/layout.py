"""`kvsim layout` and `kvsim scopes`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import GATE_FAILED, exit_on_bad_input, show
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine

Scenario = Annotated[Path, typer.Argument(help="A scenario, in YAML.")]


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def layout(
    scenario: Scenario,
    new: Annotated[Path | None, typer.Argument(help="The same with a new template.")] = None,
    overrides: options.Set = None,
    pin: Annotated[list[str] | None, _option("NAME", "Let nothing cross this segment.")] = None,
    order: Annotated[list[str] | None, _option("A,B", "Keep these segments in order.")] = None,
    change: Annotated[
        list[str] | None, _option("KEY=VALUE", "Like --set, but for the new template only.")
    ] = None,
    max_increase: Annotated[
        float | None, _option("PERCENT", "Exit 1 if a change raises the lasting cost by more.")
    ] = None,
    max_rewarm_tokens: Annotated[
        int | None, _option("N", "Exit 1 if a change takes more to re-warm.")
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Find the segment of a prompt that breaks reuse, or price a change of template."""
    from kvsim.reports.files import check_destinations

    answer: kvsim.Layout | kvsim.LayoutChange
    with exit_on_bad_input():
        check_destinations([scenario, new or scenario], plot=plot, report=report)
        if (new or change) and (pin or order):
            raise kvsim.InputError("is not for a change", "--pin" if pin else "--order")
        if not (new or change) and (max_increase, max_rewarm_tokens) != (None, None):
            option = "--max-rewarm-tokens" if max_increase is None else "--max-increase"
            raise kvsim.InputError("needs a second scenario, or --change", option)
        with ProgressLine(" requests") as progress:
            if new or change:
                answer = kvsim.layout_change(
                    scenario,
                    new,
                    overrides or (),
                    change=change or (),
                    max_increase_percent=max_increase,
                    max_rewarm_tokens=max_rewarm_tokens,
                    progress=progress,
                )
            else:
                orders = [[name.strip() for name in text.split(",")] for text in order or ()]
                answer = kvsim.layout(
                    scenario, overrides or (), pin=pin or (), order=orders, progress=progress
                )
        show(answer, json, plot=plot, report=report)
    if isinstance(answer, kvsim.LayoutChange) and not answer.summary.passed:
        raise typer.Exit(GATE_FAILED)


def scopes(
    scenario: Scenario,
    overrides: options.Set = None,
    max_replicas: Annotated[int | None, _option("N", "Try each fleet up to this size.")] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Price a cache salt for each tenant, group or user, and replicas of a tenant's own."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations([scenario], plot=plot, report=report)
        with ProgressLine("") as progress:
            answer = kvsim.scopes(
                scenario, overrides or (), max_replicas=max_replicas, progress=progress
            )
        show(answer, json, plot=plot, report=report)
