"""Reads the plans of a stream, with the row kinds as PyPaimon gives them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from rowsmith._convert import Source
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
    """Gives the rows either with their kinds first or without the retractions."""

    def __init__(self, table: FileStoreTable, query: dict[str, Any], with_kinds: bool) -> None:
        super().__init__(table, query)
        self._with_kinds = with_kinds

    def to_iterator(self, splits: Sequence[Split]) -> Iterator[GenericRow]:
        rows = super().to_iterator(splits)
        return map(_with_own_kind, rows) if self._with_kinds else rows

    def _rows(self, splits: Sequence[Split]) -> Source:
        rows = super()._rows(splits)
        values = [field for field in rows.schema if field.name != _VALUE_KIND]
        schema = pa.schema([_ROW_KIND, *values] if self._with_kinds else values)
        return Source(schema, map(self._shown, rows.batches))

    def _shown(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        kinds = pa.repeat("+I", batch.num_rows)
        if _VALUE_KIND in batch.schema.names:
            kinds = batch.column(_VALUE_KIND)
            batch = batch.drop_columns([_VALUE_KIND])
        if self._with_kinds:
            return batch.add_column(0, _ROW_KIND, kinds)
        return batch.filter(pc.starts_with(kinds, "+"))


def _with_own_kind(row: GenericRow) -> GenericRow:
    row.row_kind = _KINDS[row.values[0]]
    row.values = row.values[1:]
    row.fields = row.fields[1:]
    return row
