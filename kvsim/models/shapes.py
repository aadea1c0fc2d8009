"""Finding a model's shape: in a config.json, in the bundled table, or on the Hugging Face hub."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from kvsim.models.configs import parse_config
from kvsim.models.shape import WEIGHT_TYPES, ModelShape
from kvsim.scenario.errors import InputError

__all__ = [
    "WEIGHT_TYPES",
    "ModelShape",
    "bundled_model",
    "bundled_names",
    "find_model",
    "local_model",
]

MAX_BYTES = 8 * 1024 * 1024
_TABLE = Path(__file__).with_name("shapes.json")
_TUNING = {"meta", "instruct", "chat", "it", "pt", "hf", "base", "thinking"}  # changes no shape
_SUFFIXES = {
    r"bf16|fp16": "bf16",
    r"fp8(-(dynamic|static|block))?": "fp8",
    r"(nv)?fp4": "nvfp4",
    r"mxfp4": "mxfp4",
    r"(gptq-)?int8|(quantized\.)?w8a(8|16)": "int8",
    r"(awq|gptq)(-int4|-4bit)?|int4(-awq)?|(quantized\.)?w4a16": "int4",
}


def find_model(name_or_path: str | os.PathLike[str]) -> ModelShape:
    name = os.fspath(name_or_path).strip()
    if shape := local_model(name):
        return shape
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not name.endswith(".json"):
        return _read(_download(name), name)
    raise _unknown(name, "is not a config.json, a folder with one, a bundled model or a hub name")


def local_model(name: str) -> ModelShape | None:
    """A model that can be found without the network."""
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path):
        return _read(path, name)
    if name and os.path.isfile(path / "config.json"):
        return _read(path / "config.json", name)
    return bundled_model(name)


def bundled_model(name: str) -> ModelShape | None:
    """A model of the bundled table, whatever its organisation, folder, case or tuning."""
    base, weight_type = _split(name)
    exact = _table().get((base, weight_type))
    entry = exact or _table().get((base, None))
    if entry is None:
        return None
    shape = parse_config(entry, _config(entry))
    return shape if exact else _as_named(shape, weight_type)


def bundled_names() -> list[str]:
    return list(_entries())


@cache
def _entries() -> dict[str, dict[str, Any]]:
    return msgspec.json.decode(_TABLE.read_bytes(), type=dict[str, dict[str, Any]])


@cache
def _table() -> dict[tuple[str, str | None], str]:
    return {_split(name): name for name in _entries()}


def _config(name: str) -> dict[str, Any]:
    """An entry is a trimmed config.json; with `like`, only what differs from another entry."""
    entry = _entries()[name]
    return _config(entry["like"]) | entry if "like" in entry else entry


def _split(name: str) -> tuple[str, str | None]:
    """A name without what leaves the shape alone, and the weight type that it ends in."""
    folder = re.sub(r"(/snapshots/\w+)?/*$", "", name.strip().lower().replace("\\", "/"))
    words = re.split(r"[-_ ]", re.split(r"/|--", folder)[-1])
    text = "-".join(word for word in words if word not in _TUNING)
    suffix = re.search(f"-({'|'.join(_SUFFIXES)})$", text)
    base = re.sub(r"(?<=[a-z])-(?=\d)", "", text[: suffix.start()] if suffix else text)
    if suffix is None:
        return base, None
    return base, next(kind for each, kind in _SUFFIXES.items() if re.fullmatch(each, suffix[1]))


def _as_named(shape: ModelShape, weight_type: str | None) -> ModelShape:
    if weight_type is None or weight_type == shape.expert_type:
        return shape
    note = (
        f"From the model's name, all its linear layers are taken to be {weight_type};"
        " the checkpoint may leave some in 16 bits, or ask for FP8 KV. Its config.json would say."
    )
    notes = () if weight_type == "bf16" else (note,)
    name = f"{shape.name}-{weight_type.upper()}" if not _split(shape.name)[1] else shape.name
    return shape.with_weights(weight_type)._replace(name=name, notes=notes)


def _read(path: Path, name: str) -> ModelShape:
    config = _json(path)
    sidecar = path.with_name("hf_quant_config.json")  # where NVIDIA's older checkpoints say it
    if not config.get("quantization_config") and os.path.isfile(sidecar):
        config["quantization_config"] = _json(sidecar).get("quantization")
    try:
        shape = parse_config(name, config)
    except InputError as error:
        raise InputError(error.cause, path) from None
    if shape.expert_type != "bf16":
        return shape
    return _as_named(shape, _split(name.removesuffix("config.json"))[1])


def _json(path: Path) -> dict[str, Any]:
    import json  # its errors have line numbers, and it reads the Infinity that configs hold

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"is over {MAX_BYTES:,} bytes; is it a config.json?", path)
        config = json.loads(content)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", f"{path}:{error.lineno}") from None
    except (ValueError, RecursionError):
        raise InputError("is not JSON text", path) from None
    if not isinstance(config, dict):
        raise InputError("expected a JSON object, as in a model's config.json", path)
    return config


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json"))
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        cause = f"is not bundled, and the hub gave no config.json ({type(error).__name__})"
        raise _unknown(name, cause) from None


def _unknown(name: str, cause: str) -> InputError:
    from difflib import get_close_matches

    names = {base: entry for (base, kind), entry in _table().items() if kind is None}
    close = get_close_matches(_split(name)[0], names, n=1)
    hint = f" The nearest bundled model is {names[close[0]]}." if close else ""
    return InputError(f"'{name}' {cause}. Give its config.json.{hint}", key="engine.model")
