"""The lines of `bench_one_batch` as a CSV, under the same names."""

from collections.abc import Iterator

from kvsim.calibration.readers import one_batch
from kvsim.calibration.readers.records import Record
from kvsim.calibration.readers.table import Names, Row, Table
from kvsim.calibration.runs import Steps

NAMES: Names = {name: (name,) for name in one_batch.Cell.__struct_fields__}
MARKS: tuple[str, ...] = ("batch_size", "prefill_latency")


def read(table: Table, name: str) -> Iterator[Steps]:
    def record(row: Row) -> Record:
        fields = {key: table.number(row, key) for key in NAMES if table.text(row, key)}
        return Record(fields, str(table.path), row.where.removeprefix(str(table.path)))

    for run_name, rows in table.runs(name):
        yield from one_batch.read([record(row) for row in rows], run_name)
