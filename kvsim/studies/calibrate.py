"""How long do this server's steps take?"""

from os import PathLike
from typing import Any

from kvsim.answer import repeatable
from kvsim.calibration.calibrate import Calibration, calibrate_runs
from kvsim.calibration.inputs import Files, read_inputs
from kvsim.calibration.server import describe_server
from kvsim.sim.simulation import Progress


@repeatable
def calibrate(
    files: Files,
    *,
    engine: str | None = None,
    model: str | PathLike[str] | None = None,
    gpu: str | None = None,
    tp: int | None = None,
    command: str | None = None,
    cache: str | None = None,
    holdout: Files = (),
    warmup: Files = (),
    replicas: int | None = None,
    progress: Progress | None = None,
    **more: Any,
) -> Calibration:
    """Fit a profile to benchmark result files.

    `command` is the launch line of the server that was measured. `more` takes `version`,
    `kv_tokens` and the engine's flags by their own names. Bad input raises InputError.
    """
    inputs = read_inputs(files, holdout, warmup)
    name = None if model is None else str(model)
    options = {"kind": engine, "model": name, "gpu": gpu, "tp": tp, "command": command, **more}
    server = describe_server(inputs.runs, replicas, **options)
    report = progress or (lambda stage, done, total: None)
    return calibrate_runs(inputs, server, cache, lambda n: report("Fitting, round", n, None))
