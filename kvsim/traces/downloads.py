"""The public traces, and their download."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from os import PathLike
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from kvsim.scenario.errors import InputError, nearest

MAX_BYTES = 16 * 2**30
_TIMEOUT_S = 60
_RAW = "https://raw.githubusercontent.com"
_MOONCAKE = f"{_RAW}/kvcache-ai/Mooncake/036835952854e68e74628c9c1e4c268a14007c59/FAST25-release"
_AZURE = f"{_RAW}/Azure/AzurePublicDataset/790921015d50dd6aae7f7e47f39ba0e235ad6b08/data"
_AZURE_2024 = "https://azurepublicdatasettraces.blob.core.windows.net/azurellminfererencetrace"
_RAGPULSE = f"{_RAW}/flashserve/RAGPulse/99a62769a91d5ebd17a2d4ddbbc88c1d16edc0e8/data"
_BAILIAN = (
    "https://media.githubusercontent.com/media/alibaba-edu/qwen-bailian-usagetraces-anon/main"
)
_TRACELAB = "https://github.com/uw-syfi/TraceLab/releases/download/v0.0.1"


@dataclass(frozen=True)
class PublicTrace:
    licence: str
    credit: str
    url: str  # of its folder
    files: dict[str, str | None]  # the SHA-256 of each, where it is known


def _mooncake(url: str, file: str, sha256: str) -> PublicTrace:
    return PublicTrace("Apache-2.0", "Mooncake (kvcache-ai)", url, {file: sha256})


def _azure(url: str, kind: str, sha256: str | None) -> PublicTrace:
    credit = "Microsoft Azure" + ("; cite Patel et al., Splitwise, ISCA 2024" if sha256 else "")
    return PublicTrace("CC BY 4.0", credit, url, {f"AzureLLMInferenceTrace_{kind}.csv": sha256})


def _bailian(kind: str) -> PublicTrace:
    files: dict[str, str | None] = {f"qwen_{kind}_blksz_16.jsonl": None}
    return PublicTrace("Apache-2.0", "Alibaba, Qwen Bailian", _BAILIAN, files)


PUBLIC_TRACES = {
    "mooncake-conversation": _mooncake(
        f"{_RAW}/kvcache-ai/Mooncake/main/FAST25-release/traces",
        "conversation_trace.jsonl",
        "b8cbb061a85206d729d91cdc2981f43c9e0d99209dce588d3af5f7934408b9df",
    ),
    "mooncake-toolagent": _mooncake(
        f"{_MOONCAKE}/traces",
        "toolagent_trace.jsonl",
        "48a2db1a13d3bc05e6330140c64f604ba366df20d3c9e128b5c35a01c1fa5f71",
    ),
    "mooncake-arxiv": _mooncake(
        f"{_MOONCAKE}/arxiv-trace",
        "mooncake_trace.jsonl",
        "b434f1816a707f4bac697235588184ebc374c9907cb981bb65fb0643471fe711",
    ),
    "azure-2023-code": _azure(
        _AZURE, "code", "54e9a6d2a4bd06ba1e060304b900abbc74cbea53de96506e60fe5bb4f2277fb6"
    ),
    "azure-2023-conversation": _azure(
        _AZURE, "conv", "2f1e5b666d4e3055fdbba98598ce2ec307767b9064e03e2fa46676dbcc7d0bf8"
    ),
    "ragpulse": PublicTrace(
        "MIT",
        "RAGPulse (flashserve)",
        _RAGPULSE,
        {
            "0_trace.jsonl": ("cd371571bef3320907147f8901729e37f412aafb067ec8eb153e2828e1801e65"),
            "1_sys_prompt.jsonl": (
                "e7bf9bc66493629fa279d67ffb9d6a44e4ec3a7ac60549f5c679319c54564f6d"
            ),
            "2_passages.jsonl": (
                "8575941cab2eb1cae25e589b7fab3ccb6affc3809e4156b1dc6db40d9e65b891"
            ),
            "3_history.jsonl": ("fdd9b1ca962c2b4d0f48785497007e20aa961442eb93cb1afbe3f23c383ae467"),
            "4_user_input.jsonl": (
                "5adeff33a44850f5a1c0892aaaf7000114d7ac24821d4238175abb92b77dd12d"
            ),
            "5_web_search.jsonl": (
                "5e4cba4e2e449eb1a26c1c94aa57a59204f29c8ed0395da03cf0f43b7d75891c"
            ),
        },
    ),
    "azure-2024-code": _azure(_AZURE_2024, "code_1week", None),
    "azure-2024-conversation": _azure(_AZURE_2024, "conv_1week", None),
    "bailian-a": _bailian("traceA"),
    "bailian-b": _bailian("traceB"),
    "bailian-coder": _bailian("coder"),
    "bailian-thinking": _bailian("thinking"),
    "tracelab": PublicTrace(
        "CC BY 4.0",
        "TraceLab (SyFI Lab, University of Washington)",
        _TRACELAB,
        {"syfi_coding_trace.jsonl.gz": None},
    ),
}


def public_trace(name: str) -> PublicTrace:
    key = name.lower().replace("_", "-")
    if key not in PUBLIC_TRACES:
        raise InputError(f"unknown trace '{name}'; {nearest(key, PUBLIC_TRACES)}")
    return PUBLIC_TRACES[key]


def fetch_trace(
    name: str,
    folder: str | PathLike[str] = ".",
    *,
    mirror: str | None = None,
    sha256: str | None = None,
    progress: Callable[[str, int, int | None], None] | None = None,
) -> Path:
    """Download a public trace, and return its file, or its own folder if it has several.

    `mirror` is the URL of a folder that has the files under their names. `sha256` replaces the
    known checksum. A file that is there already is checked and never overwritten.
    """
    trace = public_trace(name)
    files, url = trace.files, mirror or trace.url
    if sha256 is not None:
        if len(files) > 1:
            raise InputError(f"'{name}' has several files, so one checksum cannot stand for it")
        if not re.fullmatch("[0-9a-fA-F]{64}", sha256):
            raise InputError("a SHA-256 checksum has 64 hexadecimal digits")
        files = dict.fromkeys(files, sha256.lower())
    if not re.match("https?://", url, re.IGNORECASE):
        raise InputError("a mirror's URL starts with http:// or https://")
    home = Path(folder) / name.lower() if len(files) > 1 else Path(folder)
    for file, checksum in files.items():
        if checksum is None:
            raise InputError(f"no checksum is known for '{name}'; give one with --sha256")
        path = home / file
        try:
            if not path.exists():
                home.mkdir(parents=True, exist_ok=True)
                base = url.removesuffix(f"/{file}").rstrip("/")
                _download(f"{base}/{file}", path, checksum, progress)
            elif _checksum(path) != checksum:
                raise InputError("exists with other contents, and is not overwritten", path)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
            raise InputError(f"cannot be fetched: {error}", path) from None
    return home if len(files) > 1 else path


def _download(
    url: str, path: Path, checksum: str, progress: Callable[[str, int, int | None], None] | None
) -> None:
    partial = path.with_name(f".kvsim-{os.getpid()}-{path.name}")
    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response, partial.open("wb") as file:
            while data := response.read(2**20):
                file.write(data)
                if file.tell() > MAX_BYTES:
                    raise InputError(f"the download is over {MAX_BYTES // 2**30} GiB", path)
                if progress:
                    progress(path.name, file.tell(), None)
        if (found := _checksum(partial)) != checksum:
            cause = f"the download has SHA-256 {found}, not {checksum}; it was not kept"
            raise InputError(cause, path)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
