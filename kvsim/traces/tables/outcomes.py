"""The rows of a log that no model answered: failures, and hits of a gateway's answer cache."""

from collections.abc import Callable

from kvsim.traces.tables.files import Batch
from kvsim.traces.tables.numbers import BadCell

BLANK = {"", "null", "none", "nan", "n/a", "na", "-", "{}"}
_NO = BLANK | {"false", "0", "0.0", "no", "n", "f"}
_YES = {"true", "1", "1.0", "yes", "y", "t"}
_SERVED = {"ok", "success", "successful", "succeeded", "completed", "complete", "done", "finished"}
_SERVED |= {"stop", "length", "incomplete", "unset"}
_FAILED = ("err", "fail", "timeout", "timed", "cancel", "abort", "reject", "rate", "throttl")


def drop_failed(batch: Batch) -> int:
    """Returns how many there were."""
    if "status" in batch.columns:
        is_flag = batch.columns["status"].title.endswith("success")
        dropped = _drop(batch, "status", lambda cell: _is_failure(cell, is_flag))
    else:
        dropped = 0
    return dropped + _drop(batch, "error", lambda cell: cell not in _NO)


def drop_answer_cache_hits(batch: Batch) -> int:
    column = batch.columns.get("answer_cache")
    if column is not None and not column.stated and "cached" in batch.cells:
        pairs = zip(batch.cells["answer_cache"], batch.cells["cached"], strict=True)
        for row, (hit, cached) in enumerate(pairs):
            if hit.lower() in _YES | {"hit"} and cached.lower() not in _NO:
                cause = "may mean a prefix cache, as the row has cached tokens, or an answer cache"
                advice = f"set workload.columns.answer_cache to none or to {column.title}"
                raise batch.error(row, "answer_cache", f"{cause}; {advice}")
    return _drop(batch, "answer_cache", _is_hit)


def _drop(batch: Batch, field: str, is_dropped: Callable[[str], bool]) -> int:
    if field not in batch.cells:
        return 0
    cells, kept = batch.cells[field], {}
    for cell in dict.fromkeys(cells):
        try:
            kept[cell] = not is_dropped(cell.lower())
        except BadCell as error:
            advice = f"set workload.columns.{field} to another column or to none"
            raise batch.error(cells.index(cell), field, f"{error}; {advice}") from None
    return batch.keep([kept[cell] for cell in cells])


def _is_failure(cell: str, is_flag: bool) -> bool:
    if cell in BLANK or cell in _SERVED:
        return False
    if cell in ("true", "false") or (is_flag and cell in _YES | _NO):
        return cell in _NO
    if len(code := cell.partition(" ")[0].removesuffix(".0")) == 3 and code.isdecimal():
        return code[0] != "2"
    if any(word in cell for word in _FAILED[:2]) or cell.startswith(_FAILED):
        return True
    raise BadCell("is neither an HTTP status nor a known word such as 'success' or 'error'")


def _is_hit(cell: str) -> bool:
    if cell in _YES or cell in ("hit", "semantic hit"):
        return True
    if cell in _NO or cell in ("miss", "semantic miss", "disabled", "bypass", "refresh"):
        return False
    raise BadCell("is neither true nor false")
