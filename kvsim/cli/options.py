"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key: --set fleet.replicas=4."),
]
Traffic = Annotated[
    list[Path],
    typer.Argument(
        metavar="TRACE...", help="Files, folders or archives of a trace; or a scenario."
    ),
]
Format = Annotated[
    str | None, typer.Option(metavar="NAME", help="The trace's format. Default: recognised.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the answer as JSON, and nothing else.")]
Requests = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row per request (.csv, .parquet).")
]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Draw it (.png, .svg, .pdf); '{name}.png' gives every plot."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write it all as one page (.html).")
]
By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY", help="Break it down by window[=SECONDS], replica, tenant, task or version."
    ),
]
Impact = Annotated[
    bool, typer.Option(help="Compare each change with the same traffic without it (6 to 8 runs).")
]
Intervals = Annotated[
    bool, typer.Option("--intervals", help="Add 95% intervals and the model error (15 runs).")
]
Resamples = Annotated[
    int | None, typer.Option(metavar="N", help="The runs behind each interval. Default: 12.")
]

Engine = Annotated[str | None, typer.Option(help="vllm or sglang.")]
Model = Annotated[str | None, typer.Option(help="A model's name, its config.json or its folder.")]
Gpu = Annotated[str | None, typer.Option(help="Such as H100, A100-80GB or B200.")]
Tp = Annotated[int | None, typer.Option(help="Tensor-parallel size. Default: 1.")]
Command = Annotated[
    str | None, typer.Option(metavar="LINE", help="The server's launch line, in quotes.")
]
EngineVersion = Annotated[
    str | None, typer.Option(help="Selects the engine's defaults. Default: vLLM 0.36, SGLang 1.0.")
]
Deployment = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Which one, if the manifests run several engines."),
]
