"""`kvsim init` and `kvsim schema`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, print_json, with_format
from kvsim.cli.progress import ProgressLine

Limit = Annotated[float | None, typer.Option(metavar="MS", help="A limit of the SLO.")]


def init(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="A trace's files; a launch line or manifests."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SCENARIO", help="The file to write.")
    ] = Path("scenario.yaml"),
    command: options.Command = None,
    deployment: options.Deployment = None,
    engine: options.Engine = None,
    model: options.Model = None,
    gpu: options.Gpu = None,
    tp: Annotated[
        int | None, typer.Option(help="Tensor-parallel size. Default: the least with room for KV.")
    ] = None,
    replicas: Annotated[int | None, typer.Option(help="The size of today's fleet.")] = None,
    rate_per_s: Annotated[
        float | None, typer.Option(help="Requests a second, for traffic without times.")
    ] = None,
    ttft_p99_ms: Limit = None,
    tpot_p99_ms: Limit = None,
    e2e_p99_ms: Limit = None,
    format: options.Format = None,
    overrides: options.Set = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented scenario from a trace, and a launch line or Kubernetes manifests."""
    with exit_on_bad_input(), ProgressLine() as progress:
        started = kvsim.init(
            files or (),
            output,
            with_format(overrides, format),
            command=command,
            deployment=deployment,
            engine=engine,
            model=model,
            gpu=gpu,
            tp=tp,
            replicas=replicas,
            rate_per_s=rate_per_s,
            ttft_p99_ms=ttft_p99_ms,
            tpot_p99_ms=tpot_p99_ms,
            e2e_p99_ms=e2e_p99_ms,
            force=force,
            progress=progress,
        )
    typer.echo(f"Wrote {output}, and its schema beside it")
    lists = {"Not used": started.unused, "Placeholders": started.placeholders}
    for title, lines in (*lists.items(), ("Try", started.commands)):
        if lines:
            typer.echo("\n  ".join([f"\n{title}:", *lines]))


def schema() -> None:
    """Print the JSON Schema of scenarios, which gives editors completion."""
    print_json(kvsim.schema())
