"""Derived KV capacity against what real start-ups logged.

python validation/kv_capacity.py MEASUREMENTS_FOLDER
"""

import csv
import sys
from functools import cache
from pathlib import Path
from statistics import median

from scipy.optimize import least_squares

from kvsim import InputError
from kvsim.models.gpus import Gpu, find_gpu
from kvsim.models.memory import FITTED, GIB, Memory, Overheads, kv_capacity
from kvsim.models.shapes import ModelShape, bundled_model
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Sglang, Vllm

Row = dict[str, str]

# What the data set's notes add to its rows: these A100s had 80 GB, and gpt-oss ran in BF16.
_NAMES = {"A100-SXM": "A100-80GB", "gpt-oss-120b": "gpt-oss-120b-BF16"}
_HYBRID = "hybrid"
_COMPRESSED = (
    "refused: its layers compress KV at several rates, so the figure is one pool's size (SGLang) or"
    " the concurrency times the context length (vLLM), and not a number of tokens that fit"
)


def table(shared: Path) -> str:
    """`shared` is the folder of measurements, or the one that holds it."""
    paths = (shared / folder / "kv-capacity/kv_capacity.csv" for folder in ("", "measurements"))
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        raise InputError("holds no kv-capacity/kv_capacity.csv", shared)
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    scored = [row for row in rows if not _left_out(row)]
    fits = {
        deployment: _fit([row for row in scored if _deployment(row) != deployment])
        for deployment in set(map(_deployment, scored))
    }
    held_out = [_error(row, fits[_deployment(row)]) for row in scored]
    errors = [_error(row, FITTED) for row in scored]
    gaps = [_gap_gib(row) for row in scored]
    misses = sum(abs(e) > 0.1 and abs(gap) > 1.5 for e, gap in zip(errors, gaps, strict=True))
    refit = ", ".join(f"{name} {gib:.2f}" for name, gib in _fit(scored)._asdict().items())
    columns = "| Engine | Model | GPUs | Fraction | KV type | Predicted | Logged | Error |"
    lines = [
        f"On {len(scored)} start-ups the error is {_spread(errors)}. The largest gap is"
        f" {max(map(abs, gaps)):.1f} GiB a GPU, and {misses} are beyond both 10% and 1.5 GiB."
        f" Three constants were fitted on these rows (in GiB: {refit}). Refitted without each"
        f" engine, model and GPU in turn, the error is {_spread(held_out)}. The form of the rule"
        " was chosen with the rows in view. They do not give `max_num_seqs`, so vLLM's default is"
        " assumed; that overstates the sampler's peak in the 0.11 rows, some of which set less."
        " No row is from vLLM 0.36, which sizes its cache by another rule, or from an AMD GPU.",
        "",
        f"{columns} GiB a GPU | Held out |",
        "|---|---|---|---|---|--:|--:|--:|--:|--:|",
    ]
    for row, gap, error in zip(scored, gaps, held_out, strict=True):
        lines.append(f"| {_cells(row)} | {gap:+.2f} | {error:+.1%} |")
    hybrids = [row for row in rows if _left_out(row) == _HYBRID]
    lines += [
        "",
        f"On {len(hybrids)} start-ups of [hybrid models](hybrids.md), on which no constant was"
        f" fitted, the error is {_spread([_error(row, FITTED) for row in hybrids])}. All are from"
        " SGLang, whose figure is the pool of the full-attention layers.",
        "",
        f"{columns} GiB a GPU | Layers |",
        "|---|---|---|---|---|--:|--:|--:|--:|---|",
    ]
    lines += [f"| {_cells(row)} | {_gap_gib(row):+.2f} | {row['attention']} |" for row in hybrids]
    lines += ["", "Left out of those figures:", "", f"{columns} Why |"]
    lines.append("|---|---|---|---|---|--:|--:|--:|---|")
    others = [row for row in rows if row not in hybrids]
    lines += [f"| {_cells(row)} | {why} |" for row in others if (why := _left_out(row))]
    return "\n".join(lines)


def _left_out(row: Row) -> str:
    if "hybrid" in row["attention"]:
        return _HYBRID if bundled_model(row["model"]) else _COMPRESSED
    unknown = [name for name in ("tp", "mem_fraction") if not row[name]]
    if row["engine"] == "vllm" and not row["version"]:  # which selects its memory rule
        unknown.append("version")
    return f"not stated: {', '.join(unknown)}" if unknown else ""


def _predict(row: Row, overheads: Overheads = FITTED) -> Memory:
    return kv_capacity(*_setup(**row), overheads)


@cache
def _setup(**row: str) -> tuple[Vllm | Sglang, ModelShape, Gpu]:
    vllm = row["engine"] == "vllm"
    flags = {
        "memory_fraction": row["mem_fraction"].replace("default", ""),
        "kv_cache_dtype": row["kv_dtype"],
        "max_num_batched_tokens" if vllm else "chunked_prefill_size": row["token_budget"],
        "max_model_len" if vllm else "context_length": row["max_model_len"],
        "version": row["version"],
    }
    given = {name: value for name, value in flags.items() if value}
    shape = bundled_model(_NAMES.get(row["model"], row["model"]))
    assert shape, row["model"]
    gpu = find_gpu(_NAMES.get(row["gpu"], row["gpu"]).removesuffix(" (inferred)"))
    return engine_from(kind=row["engine"], tp=int(row["tp"]), **given), shape, gpu


def _error(row: Row, overheads: Overheads) -> float:
    return _predict(row, overheads).kv_tokens / int(row["kv_tokens"]) - 1


def _gap_gib(row: Row) -> float:
    memory = _predict(row)
    return (memory.kv_tokens - int(row["kv_tokens"])) * (memory.kv_bytes_per_token or 0) / GIB


def _fit(rows: list[Row]) -> Overheads:
    def errors(gib: list[float]) -> list[float]:
        return [_error(row, Overheads(*map(float, gib))) for row in rows]

    # Capacity moves in whole blocks, so derivatives need wide steps.
    fit = least_squares(errors, [1.0] * 3, diff_step=0.1, loss="soft_l1", f_scale=0.01, xtol=1e-5)
    return Overheads(*map(float, fit.x))


def _deployment(row: Row) -> tuple[str, str, str]:
    return row["engine"], row["model"], row["gpu"]


def _spread(errors: list[float]) -> str:
    sizes = list(map(abs, errors))
    return f"{median(sizes):.1%} at the median and {max(sizes):.1%} at worst"


def _cells(row: Row) -> str:
    why = _left_out(row)
    predicted = error = ""
    if "not stated" not in why and "refused" not in why:
        predicted, error = f"{_predict(row).kv_tokens:,}", f"{_error(row, FITTED):+.1%}"
    setup = (
        f"{row['engine']} {row['version']}",
        row["model"],
        f"{row['tp'] or '?'} x {row['gpu']}",
    )
    figures = (predicted, f"{int(row['kv_tokens']):,}", error)
    return " | ".join((*setup, row["mem_fraction"], row["kv_dtype"], *figures))


if __name__ == "__main__":
    try:
        print(table(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
    except InputError as error:
        sys.exit(f"error: {error}")
