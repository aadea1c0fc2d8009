"""`kvsim calibrate` and `kvsim validate`."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli import options
from kvsim.cli.common import exit_on_bad_input, print_json, show
from kvsim.cli.progress import ProgressLine

Results = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE...", help="Benchmark results, metrics or a log; or folders."),
]
Cache = Annotated[
    str | None,
    typer.Option(
        metavar="cold|warm",
        help="cold: no run repeated an earlier one's prompts. warm: they ran in this order, with"
        " one seed, on one server. Needed unless the files report cached tokens.",
    ),
]
Warmup = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A run that only warms the cache.")
]
KvTokens = Annotated[
    int | None, typer.Option(help="The server's KV capacity, from its log. Default: derived.")
]
Replicas = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Data-parallel ranks behind the one address.")
]
FitUntil = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help="Production data: fit until this time, and predict the rest. Default: half of it,"
        " or until a deploy that comes earlier.",
    ),
]


def calibrate(
    files: Results = None,
    engine: options.Engine = None,
    model: options.Model = None,
    gpu: options.Gpu = None,
    tp: options.Tp = None,
    command: options.Command = None,
    engine_version: options.EngineVersion = None,
    kv_tokens: KvTokens = None,
    replicas: Replicas = None,
    cache: Cache = None,
    holdout: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A run that is scored, not fitted.")
    ] = None,
    warmup: Warmup = None,
    scenario: Annotated[
        Path | None, typer.Option(help="The fleet that served FILE, which is metrics or a log.")
    ] = None,
    fit_until: FitUntil = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PROFILE", help="Write it (.yaml).")
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
) -> None:
    """Fit a profile to benchmarks or production data. With no files, print benchmarks to run."""
    from kvsim.reports import files as writing
    from kvsim.studies.production.today import fleet_of_metrics
    from kvsim.traces.metrics.files import holds_metrics

    server = {"model": model, "gpu": gpu, "tp": tp, "command": command, "version": engine_version}
    with exit_on_bad_input():
        if not files:
            if scenario or fit_until is not None:
                raise kvsim.InputError("give the metrics or the log to fit")
            _print_benchmarks(kvsim.benchmark_commands(engine=engine, **server), json)
            return
        sources = [*files, *(holdout or ()), *(warmup or ()), scenario]
        writing.check_destinations(sources, profile=output, plot=plot, report=report)
        if scenario or holds_metrics(files[0]):
            _refuse_for_production(cache=cache, holdout=holdout, warmup=warmup, replicas=replicas)
            stated = {**server, "kind": engine, "kv_tokens": kv_tokens}
            if scenario and any(stated.values()):
                raise kvsim.InputError("describes the engine; give no option for it", "--scenario")
            fleet = scenario or fleet_of_metrics(files, stated)
            with ProgressLine(unit="") as progress:
                test = kvsim.backtest_production(
                    fleet, files, fit_until_s=fit_until, progress=progress
                )
            show(test, json, plot=plot, report=report, profile=output)
            return
        if fit_until is not None:
            raise kvsim.InputError("is for metrics, or for a log with --scenario", "--fit-until")
        with ProgressLine(unit="") as progress:
            answer = kvsim.calibrate(
                files,
                engine=engine,
                cache=cache,
                holdout=holdout or (),
                warmup=warmup or (),
                replicas=replicas,
                kv_tokens=kv_tokens,
                progress=progress,
                **server,  # type: ignore[arg-type]
            )
        show(answer, json, plot=plot, report=report, profile=output)
        if output is None:
            typer.echo("The profile was not saved; add -o PROFILE.yaml.", err=True)


def validate(
    profile: Annotated[
        Path, typer.Argument(help="A profile; or a scenario, to back-test against a real replay.")
    ],
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Results, metrics or a log; or folders.")
    ],
    cache: Cache = None,
    warmup: Warmup = None,
    command: options.Command = None,
    kv_tokens: KvTokens = None,
    replicas: Replicas = None,
    trace: Annotated[
        Path | None, typer.Option(help="Back-test: FILE is a replay of this trace on that server.")
    ] = None,
    phase_at: Annotated[
        list[float] | None,
        typer.Option(metavar="SECONDS", help="Back-test: a new phase begins at this time."),
    ] = None,
    fit_until: FitUntil = None,
    overrides: options.Set = None,
    json: options.Json = False,
    plot: options.Plot = None,
    report: options.Report = None,
) -> None:
    """Compare what a profile or a scenario predicts with what was measured."""
    from kvsim.reports import files as writing
    from kvsim.scenario.document import Document
    from kvsim.studies.backtest import replay_scenario
    from kvsim.studies.production.today import is_trace_of
    from kvsim.traces.metrics.files import holds_metrics

    with exit_on_bad_input():
        writing.check_destinations([profile, *files], plot=plot, report=report)
        is_scenario = "workload" in Document.read(profile).data
        if (
            fit_until is not None
            or holds_metrics(files[0])
            or (is_scenario and is_trace_of(kvsim.load_scenario(profile, overrides or ()), files))
        ):
            _refuse_for_production(cache=cache, warmup=warmup, trace=trace, phase_at=phase_at)
            _refuse_for_production(command=command, kv_tokens=kv_tokens, replicas=replicas)
            with ProgressLine(unit="") as progress:
                found = kvsim.backtest_production(
                    profile if is_scenario else replay_scenario(profile, files[0]),
                    files,
                    overrides or (),
                    fit_until_s=fit_until,
                    fit_steps=is_scenario,
                    progress=progress,
                )
            show(found, json, plot=plot, report=report)
            return
        if not (is_scenario or trace):
            if overrides:
                raise kvsim.InputError("changes a scenario; for a profile use --command", "--set")
            if phase_at:
                raise kvsim.InputError("is for a back-test of a scenario", "--phase-at")
            answer = kvsim.validate(
                profile,
                files,
                cache=cache,
                warmup=warmup or (),
                command=command,
                kv_tokens=kv_tokens,
                replicas=replicas,
            )
            show(answer, json, plot=plot, report=report)
            return
        if len(files) > 1 or warmup or command or kv_tokens or replicas or (is_scenario and trace):
            raise kvsim.InputError("a back-test takes one result file, and changes only by --set")
        if (cache or "cold").lower() != "cold":
            raise kvsim.InputError("a back-test starts with empty caches", "--cache")
        scenario = replay_scenario(profile, trace) if trace else profile
        test = kvsim.backtest(scenario, files[0], overrides or (), phases_s=phase_at)
        show(test, json, plot=plot, report=report)


def _refuse_for_production(**given: object) -> None:
    for name, value in given.items():
        if value:
            raise kvsim.InputError("is not for production data", f"--{name.replace('_', '-')}")


def _print_benchmarks(commands: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"commands": commands})
        return
    typer.echo(
        "# Run these against one replica that has no other traffic; the first only warms it up."
    )
    typer.echo(
        "# Each has its own seed. Restart the server before repeating one, or it hits the cache."
    )
    typer.echo("\n".join(commands))
    typer.echo(
        "# Then: kvsim calibrate in*.json* --command 'LAUNCH LINE' --gpu GPU --cache cold -o p.yaml"
    )
