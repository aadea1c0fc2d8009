"""`--plugin`: the only way in which a command runs a user's Python."""

from pathlib import Path
from typing import Annotated

import typer

import kvsim
from kvsim.cli.common import exit_on_bad_input


def _load(paths: list[Path] | None) -> list[Path] | None:
    with exit_on_bad_input():
        for path in paths or ():
            _run(path)
    return paths


def _run(path: Path) -> None:
    import sys
    from importlib.util import module_from_spec, spec_from_file_location

    from kvsim.sim.fleet.routers.custom import users_error

    spec = spec_from_file_location(f"kvsim_plugin_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise kvsim.InputError("expected a Python file (.py)", path)
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        located = users_error(error, "the plugin failed")
        raise kvsim.InputError(located.cause, located.where or path) from None


Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE", callback=_load, help="Run a .py file that registers routers."
    ),
]
