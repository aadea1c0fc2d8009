"""All that a point's result depends on besides its scenario: files, routers, and kvsim itself."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from msgspec.structs import replace

from kvsim.models.catalog import choose
from kvsim.scenario.errors import InputError
from kvsim.scenario.paths import NAME_KEYS, with_paths
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.routers import registered_router

# What is read of a model's folder, which may also hold its weights.
_MODEL_FILES = (
    *("config.json", "hf_quant_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
)
_RAGPULSE_TABLES = "[1-5]_*.jsonl*"  # read from beside a trace of that format
_CODE_SUFFIXES = (".py", ".yaml", ".json")


class Digests:
    """SHA-256 of files, each read again only if it has changed."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, int, int], str] = {}

    def of(self, path: str) -> str:
        try:
            status = os.stat(path)
            key = path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if key not in self._known:
                with open(path, "rb") as file:
                    self._known[key] = file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(error.strerror or "cannot be read", path) from None
        return self._known[key]


@cache
def code_digest() -> str:
    """Tells apart two copies of kvsim that differ, even under one version number."""
    root = Path(__file__).parents[2]
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*"))
    digest = sha256()
    for name in names:
        if name.endswith(_CODE_SUFFIXES):
            digest.update(name.encode() + (root / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def with_files(scenario: Scenario) -> tuple[Scenario, list[str], list[str]]:
    """The scenario with absolute paths, those paths, and every file that they stand for."""
    named: list[str] = []
    files: list[str] = []

    def visit(key: str, value: str) -> str:
        is_name = key in NAME_KEYS
        path = Path(os.path.abspath(os.path.expanduser(value)))
        if not (value and os.path.exists(path)):
            if is_name:
                return value
            section = "workload" if key == "trace" else "engine"
            raise InputError(f"no such file: {value}", key=f"{section}.{key}")
        named.append(str(path))
        found = _model_files(path) if is_name else _trace_files(path, set())
        files.extend(map(str, found))
        return str(path)

    engine = scenario.engine
    if engine.profile and not engine.model:
        model = choose(engine).engine.model
        if model and os.path.exists(model):  # a file that only the profile names
            scenario = replace(scenario, engine=replace(engine, model=model))
    return with_paths(scenario, visit), named, files


def packed_router(name: str) -> tuple[bytes, str]:
    """A user's router, pickled with its code, and a digest of that code. Empty for our own."""
    policy = registered_router(name)
    if policy is None:
        return b"", ""
    import cloudpickle

    module = sys.modules.get(policy.__module__)
    by_value = module and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    try:
        if by_value:
            cloudpickle.register_pickle_by_value(module)
        packed = cloudpickle.dumps(policy)
    except Exception as error:  # whatever the user's objects raise
        raise InputError(f"cannot be sent to workers: {error}", key="fleet.router") from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)
    # A pickle differs from one process to the next, so no later sweep takes such a router for the
    # same. A plugin's file does say what its router is; a script's or a notebook's need not.
    source = getattr(module, "__file__", None)
    if source and policy.__module__.startswith("kvsim_plugin_"):
        return packed, Digests().of(source)
    return packed, sha256(packed).hexdigest()


def _model_files(path: Path) -> list[Path]:
    folder = path if path.is_dir() else path.parent
    return [each for each in (path, *(folder / name for name in _MODEL_FILES)) if each.is_file()]


def _trace_files(path: Path, folders: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
        if not folders:
            yield from sorted(path.parent.glob(_RAGPULSE_TABLES))
    elif not path.is_dir():
        raise InputError("is not a plain file, which every worker could read", path)
    elif path.resolve() not in folders:  # a link can lead back
        folders.add(path.resolve())
        for each in sorted(path.glob("[!.]*")):
            yield from _trace_files(each, folders)
