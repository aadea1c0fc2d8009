"""`kvsim memory`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, print_json

_SOURCES = {"derived": "derived", "flags": "set by a flag", "log": "from the start-up log"}
_PARTS = {
    "weights": "weights",
    "kv": "KV cache",
    "state": "linear-attention state",
    "activations": "activation peak",
    "graphs": "CUDA graphs",
    "runtime": "driver and runtime",
    "unclaimed": "left free",
    "total": "total",
}


def memory(
    engine: options.Engine = None,
    model: options.Model = None,
    gpu: options.Gpu = None,
    tp: options.Tp = None,
    memory_fraction: Annotated[
        float | None, typer.Option(help="gpu_memory_utilization or mem_fraction_static.")
    ] = None,
    kv_dtype: Annotated[str | None, typer.Option(help="auto, bf16 or fp8.")] = None,
    quantization: Annotated[
        str | None, typer.Option(help="fp8, nvfp4, mxfp4, int8 or int4. Default: the model's own.")
    ] = None,
    engine_version: options.EngineVersion = None,
    command: options.Command = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A start-up log, whose figure wins.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Work out how many tokens of KV fit in one replica."""
    with exit_on_bad_input():
        answer = kvsim.memory(
            engine=engine,
            model=model,
            gpu=gpu,
            tp=tp,
            command=command,
            log=log,
            version=engine_version,
            memory_fraction=memory_fraction,
            kv_cache_dtype=kv_dtype and kv_dtype.lower(),
            quantization=quantization,
        )
    if json:
        print_json(answer)
        return
    typer.echo(f"{answer.kv_tokens:,} tokens of KV in one replica ({_SOURCES[answer.source]})")
    if answer.gib:
        size, fraction = answer.kv_bytes_per_token, answer.memory_fraction
        typer.echo(f"\nEach GPU, at {size:,} bytes a token and memory fraction {fraction:.3g}:")
        for part, label in _PARTS.items():
            if gib := getattr(answer.gib, part):
                typer.echo(f"  {label:<24}{gib:7.2f} GiB")
    if answer.notes:
        typer.echo("\n" + "\n".join(f"Note: {note}" for note in answer.notes))
