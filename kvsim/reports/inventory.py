"""The segments of prompts, as a table."""

from collections.abc import Sequence

from kvsim.reports.wording import Table
from kvsim.studies.layout.inventory import SegmentRow

_MEASURED = (
    "Scope and changes are measured on the prompt up to the segment's end, so an earlier change"
    " hides a later one."
)


def inventory_table(rows: Sequence[SegmentRow]) -> Table:
    return Table(
        ("Segment", "Part", "Owner", "Version", "Scope", "Changes", "Mean tokens"),
        [
            (
                row.name,
                row.part,
                row.owner or "-",
                row.version or "-",
                row.scope,
                row.changes,
                f"{row.tokens:,.0f}",
            )
            for row in rows
        ],
        _MEASURED * any(row.measured for row in rows),
    )
