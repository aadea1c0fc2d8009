"""A trace as a file: Parquet to keep or hand over, or Mooncake JSONL for a load generator."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from kvsim.reports.files import check_destinations, replacing
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides
from kvsim.scenario.units import MAX_TOKENS
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies.traffic import Traffic, read_traffic
from kvsim.traces.export import write_mooncake
from kvsim.traces.formats.mooncake import USUAL_BLOCK_SIZE
from kvsim.traces.masks import KEY_VARIABLE, LABELS, Masks
from kvsim.traces.reuse import Reuse
from kvsim.traces.stored import NAMES, lasting_notes, write_parquet
from kvsim.traces.trace import Trace

MAX_IDS = 2_000_000_000


class SavedTrace(Struct, frozen=True):
    """`notes` says what the trace assumes, and what the file hides or loses."""

    path: str
    requests: int
    bytes: int
    notes: list[str]


def save_trace(
    trace: Trace,
    path: str | Path,
    *,
    block_size: int | None = None,
    key: bytes | str | None = None,
    keep: Iterable[str] = (),
    first_id: int = 0,
) -> SavedTrace:
    """Write a trace as `.parquet` with hashed names, or as Mooncake `.jsonl`.

    `block_size` and `first_id` are for JSONL. `key` and the labels to `keep` readable are for
    Parquet. Generated traffic keeps its labels, which came from its description, unless there is a
    key.
    """
    path = Path(path)
    masks = _masks(path, block_size, key, keep)
    with replacing(path, "trace", trace.paths) as partial, collector_paused():
        if masks is None:
            notes = trace.notes + _export(trace, partial, block_size or USUAL_BLOCK_SIZE, first_id)
        else:
            if trace.format == "generated" and masks.is_random:
                masks.keep.update(LABELS)
            write_parquet(trace, partial, masks)
            notes = lasting_notes(trace) + _hidden(trace, masks)
    return SavedTrace(str(path), len(trace.requests), path.stat().st_size, notes)


def convert_trace(
    traffic: Traffic,
    path: str | Path,
    overrides: Overrides = (),
    *,
    block_size: int | None = None,
    key: bytes | str | None = None,
    keep: Iterable[str] = (),
    progress: Progress | None = None,
) -> SavedTrace:
    """Read any traffic, with its recorded timestamps, and save it as `save_trace` does."""
    keep = _labels(keep)
    check_destinations((), trace=Path(path))
    parquet = _masks(Path(path), block_size, key, keep) is not None
    scenario, trace = read_traffic(
        traffic, overrides, progress, recorded_times=True, pool_models=parquet
    )
    saved = save_trace(trace, path, block_size=block_size, key=key, keep=keep)
    for name in ("max_tokens", "ignore_eos", *["pool_models"] * parquet):
        if getattr(scenario.workload, name):
            saved.notes.append(f"workload.{name} is not stored: set it on each run.")
    return saved


def _labels(keep: Iterable[str]) -> list[str]:
    lists = [keep] if isinstance(keep, str) else keep
    return [label for each in lists for label in each.split(",")]


def _masks(
    path: Path, block_size: int | None, key: bytes | str | None, keep: Iterable[str]
) -> Masks | None:
    """None for JSONL, which has no names."""
    if path.suffix.lower() == ".parquet":
        if block_size is not None:
            cause = "a block size is for .jsonl; that of the input is workload.block_size"
            raise InputError(cause, path)
        return Masks(key, _labels(keep))
    if key is not None or _labels(keep):
        raise InputError("holds no names, so a key and labels to keep are for .parquet", path)
    if block_size is not None and not 1 <= block_size <= MAX_TOKENS:
        raise InputError(f"expected a block size from 1 to {MAX_TOKENS:,}")
    return None


def _hidden(trace: Trace, masks: Masks) -> list[str]:
    named = [label for label, field in NAMES.items() if len(getattr(trace, field)) > 1]
    named += ["segment"] * bool(trace.segments)
    notes = []
    if kept := [label for label in named if label in masks.keep]:
        notes.append(f"Readable in the file: {', '.join(kept)} names.")
    if hashed := [label for label in named if label not in masks.keep]:
        notes.append(f"Hashed: {', '.join(hashed)} names (--keep leaves them readable).")
        if masks.is_random:
            notes.append(
                "The key was random and is gone. For hashes that agree between conversions,"
                f" give --key-file or {KEY_VARIABLE}."
            )
    ids = [request.session_id for request in trace.requests]
    if masks.session_ids(ids) != ids:
        notes.append(
            "Numeric session ids are hashed, so a router that takes them modulo the fleet's size"
            " places them otherwise (--keep session)."
        )
    return notes


def _export(trace: Trace, path: Path, block_size: int, first_id: int) -> list[str]:
    input_tokens = sum(request.input_tokens for request in trace.requests)
    if input_tokens // block_size > MAX_IDS:
        raise InputError(f"would write over {MAX_IDS:,} ids; choose a larger block size")
    with path.open("wb") as file:
        kept = write_mooncake(trace, file, block_size, first_id) / input_tokens
    ideal = sum(Reuse(trace, False).hits) / input_tokens
    return [
        f"An id covers {block_size:,} tokens: tell the load generator so. The ideal hit rate of"
        f" prompts is {kept:.2%} in the file and {ideal:.2%} in the source.",
        "The file has times to the millisecond, lengths and prompt ids. It loses returned answers,"
        " sessions, labels, segments, priorities, token limits, reported hits and these notes.",
    ]
