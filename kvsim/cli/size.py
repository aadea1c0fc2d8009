"""`kvsim size`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import GATE_FAILED, exit_on_bad_input, show
from kvsim.cli.plugins import Plugins
from kvsim.cli.progress import ProgressLine

_SET_UPS = ("engine", "gpu", "tp", "weights", "kv_cache_dtype")


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def _values(text: str) -> Any:
    return typer.Option(metavar="A,B", help=text)


def size(
    scenario: Annotated[Path, typer.Argument(help="A scenario with an SLO, in YAML.")],
    overrides: options.Set = None,
    replica_down: Annotated[bool, _flag("--replica-down", "Also with one replica out.")] = False,
    cold: Annotated[bool, _flag("--cold", "Also with all caches lost at a busy time.")] = False,
    rollout: Annotated[bool, _flag("--rollout", "Also through a rollout.")] = False,
    engine: Annotated[list[str] | None, _values("Engines to try: vllm,sglang.")] = None,
    gpu: Annotated[list[str] | None, _values("GPU types to try; needs prices.")] = None,
    tp: Annotated[list[str] | None, _values("Tensor-parallel sizes to try.")] = None,
    weights: Annotated[list[str] | None, _values("Weights to try, such as bf16,fp8.")] = None,
    kv_cache_dtype: Annotated[list[str] | None, _values("KV to try: auto,fp8.")] = None,
    tier_gib: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Sizes of a cache tier to try; needs prices."),
    ] = None,
    max_replicas: Annotated[
        int | None,
        typer.Option(help="Try each size up to this. Default: each to 64, then strides to 1,024."),
    ] = None,
    resamples: Annotated[
        int | None, typer.Option(help="Size other samples of the traffic too. Default: up to 3.")
    ] = None,
    headroom: Annotated[
        bool, _flag("--headroom", "Instead: the most traffic that this fleet takes.")
    ] = False,
    plan_rollout: Annotated[
        bool, _flag("--plan-rollout", "Instead: the fastest rollout that keeps the SLO.")
    ] = False,
    manifest: Annotated[
        list[Path] | None, typer.Option(help="With --plan-rollout: print the plan as its patch.")
    ] = None,
    deployment: options.Deployment = None,
    forecast: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="Instead: nodes and orders by month.")
    ] = None,
    plan: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="With --forecast: write the plan.")
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
    plugins: Plugins = None,
) -> None:
    """Find the smallest fleet that meets the SLO. Exit status 1 if there is none."""
    from kvsim.reports.files import check_destinations

    with exit_on_bad_input():
        check_destinations([scenario, forecast], plot=plot, report=report, plan=plan)
        if not all(word.isdecimal() and len(word) < 5 for word in _words(tp)):
            raise kvsim.InputError("expected whole numbers, such as 2,4,8", "--tp")
        settings: dict[str, Any] = {
            "replica_down": replica_down or None,
            "cold": cold or None,
            "rollout": rollout or None,
            "engine": _words(engine) or None,
            "gpu": _words(gpu) or None,
            "tp": [int(word) for word in _words(tp)] or None,
            "weights": _words(weights) or None,
            "kv_cache_dtype": _words(kv_cache_dtype) or None,
            "tier_gib": dict(map(_tier_sizes, tier_gib or ())) or None,
            "max_replicas": max_replicas,
            "resamples": resamples,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        questions = ["headroom"] * headroom + ["plan_rollout"] * plan_rollout
        questions += ["forecast"] * bool(forecast)
        refused = [name for name in given if not (forecast and name in _SET_UPS)]
        if questions and (others := [*questions[1:], *refused]):
            first, second = (f"--{name.replace('_', '-')}" for name in (questions[0], others[0]))
            raise kvsim.InputError(f"asks another question, and does not take {second}", first)
        for option, stray, needed in (
            ("--manifest", manifest and not plan_rollout, "--plan-rollout"),
            ("--deployment", deployment and not manifest, "--manifest"),
            ("--plan", plan and not forecast, "--forecast"),
        ):
            if stray:
                raise kvsim.InputError(f"needs {needed}", option)
        inputs = {"forecast": forecast, "manifest": manifest, "deployment": deployment}
        given |= {name: value for name, value in inputs.items() if value}
        study = getattr(kvsim, "patch_rollout" if manifest else [*questions, "size"][0])
        with ProgressLine(unit="") as progress:
            answer = study(scenario, overrides or (), progress=progress, **given)
        show(answer, json, plot=plot, report=report, plan=plan)
    if answer.summary.reason is not None:
        raise typer.Exit(GATE_FAILED)


def _tier_sizes(text: str) -> tuple[str, list[float]]:
    name, _, sizes = text.partition("=")
    try:
        return name.strip(), [float(word) for word in _words([sizes])]
    except ValueError:
        raise kvsim.InputError("expected sizes in GiB, such as cpu=0,200", "--tier-gib") from None


def _words(lists: list[str] | None) -> list[str]:
    return [word.strip() for text in lists or () for word in text.split(",")]
