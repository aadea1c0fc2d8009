"""A CSV with one row a forward pass."""

from collections.abc import Iterator

from kvsim.calibration.readers.records import MAX_LATENCY_S
from kvsim.calibration.readers.table import Names, Row, Table
from kvsim.calibration.runs import Steps, StepTime
from kvsim.scenario.errors import InputError

NAMES: Names = {
    "step_s": ("step", "duration"),
    "decoders": ("decode_reqs", "decoders"),
    "prefill": ("prefill_tokens",),
    "prompts": ("prefill_reqs",),
    "decode_kv": ("decode_kv_tokens",),
    "context": ("context_tokens",),
    "blocks": ("kv_blocks_used",),
    "block_size": ("block_size",),
    "pairs": ("attn_pairs", "attention_pairs"),
}
MARKS: tuple[str, ...] = ("step_s", "decoders", "prefill", "decode_kv", "context")
_BLOCK_TOKENS = 16  # vLLM's default


def read(table: Table, name: str) -> Iterator[Steps]:
    table.require("step_s")
    columns, notes = table.columns, []
    if "decode_kv" not in columns and "context" not in columns:
        if "blocks" in columns:
            size = "" if "block_size" in columns else f" of {_BLOCK_TOKENS} tokens"
            notes.append(f"context is taken from the blocks in use{size}; a shared one counts once")
        elif "decoders" in columns:
            table.require("decode_kv")
    if "prefill" in columns and "pairs" not in columns:
        notes.append("attention pairs assume that a step's prompts are whole and of equal length")
    for run_name, rows in table.runs(name):
        where = str(table.path) if len(rows) == len(table.rows) else rows[0].where
        yield Steps(run_name, where, "CSV", tuple(_step(table, row) for row in rows), tuple(notes))


def _step(table: Table, row: Row) -> StepTime:
    def count(name: str, default: int = 0) -> int:
        return table.count(row, name) if name in table.columns else default

    prefill, decoders, step_s = count("prefill"), count("decoders"), table.number(row, "step_s")
    if not 0 < step_s <= MAX_LATENCY_S:
        raise InputError(f"the step takes {step_s:g} s; expected above 0, up to a day", row.where)
    if prefill + decoders == 0:
        raise InputError("the step has neither prefill tokens nor decoding requests", row.where)
    if "blocks" in table.columns and "decode_kv" not in table.columns:
        context = count("context", count("blocks") * count("block_size", _BLOCK_TOKENS))
    else:
        context = count("context", count("decode_kv") + prefill)
    pairs = count("pairs", prefill * (prefill // max(count("prompts"), 1) + 1) // 2)
    return StepTime(prefill, decoders, context, pairs, 1000 * step_s)
