"""Which benchmarks should be run for a calibration?"""

from typing import Any

from kvsim.calibration.plan import WARM_UP, first_runs
from kvsim.models.shapes import local_model
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Vllm


def benchmark_commands(*, engine: str | None = None, **options: Any) -> list[str]:
    """A warm-up whose result is not saved, then the runs. `options` are those of `calibrate`."""
    server = engine_from(kind=engine, **options)
    shape = local_model(server.model or "")
    limit = server.flags.max_model_len if isinstance(server, Vllm) else server.flags.context_length
    context_tokens = limit or (shape.context_tokens if shape else None)
    runs = [each.command(server) for each in first_runs(context_tokens)]
    return [WARM_UP.command(server, save=False), *runs]
