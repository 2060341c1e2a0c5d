"""Reads the plans of a stream, with the row kinds as PyPaimon gives them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from rowsmith._progress import Progress
from rowsmith._scan import Scan
from rowsmith.read.plan import Split
from rowsmith.read.table_read import TableRead
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.table.row.row_kind import RowKind

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_VALUE_KIND = "_VALUE_KIND"
_ROW_KIND = pa.field("_row_kind", pa.string())
_KINDS = dict(zip(["+I", "-U", "+U", "-D"], RowKind, strict=True))


class ChangeRead(TableRead):
    def __init__(self, table: FileStoreTable, query: dict[str, Any], with_kinds: bool) -> None:
        super().__init__(table, query)
        self._with_kinds = with_kinds

    def to_iterator(self, splits: Sequence[Split]) -> Iterator[GenericRow]:
        rows = super().to_iterator(splits)
        if not self._with_kinds:
            return rows
        return (GenericRow(row.values[1:], row.fields[1:], _KINDS[row.values[0]]) for row in rows)

    def _scan(self, splits: Sequence[Split]) -> Scan:
        return _Changes(super()._scan(splits), self._with_kinds)


class _Changes(Scan):
    """The rows of a scan, either with their kinds first or without the retractions."""

    def __init__(self, rows: Scan, with_kinds: bool) -> None:
        self._rows = rows
        self._with_kinds = with_kinds
        values = [field for field in rows.schema if field.name != _VALUE_KIND]
        self.schema = pa.schema([_ROW_KIND, *values] if with_kinds else values)
        self.executor = rows.executor
        self.snapshot = rows.snapshot

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self._shown, self._rows)

    def to_arrow(self, *, progress: Progress = False) -> pa.Table:
        batches = self._rows.to_arrow(progress=progress).to_batches()
        return pa.Table.from_batches(map(self._shown, batches), self.schema)

    def _shown(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        kinds = pa.repeat("+I", batch.num_rows)
        if _VALUE_KIND in batch.schema.names:
            kinds = batch.column(_VALUE_KIND)
            batch = batch.drop_columns([_VALUE_KIND])
        if self._with_kinds:
            return batch.add_column(0, _ROW_KIND, kinds)
        return batch.filter(pc.starts_with(kinds, "+"))
