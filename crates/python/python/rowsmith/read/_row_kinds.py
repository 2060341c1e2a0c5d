"""The kinds of rows, as PyPaimon gives them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from rowsmith._convert import Source
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.table.row.row_kind import RowKind

_VALUE_KIND = "_VALUE_KIND"
_ROW_KIND = pa.field("_row_kind", pa.string())
_KINDS = dict(zip(["+I", "-U", "+U", "-D"], RowKind, strict=True))


def with_kinds_first(rows: Source) -> Source:
    """`rows` with their kinds in a first column. Those that have none are inserts."""

    def shown(batch: pa.RecordBatch) -> pa.RecordBatch:
        if _VALUE_KIND not in batch.schema.names:
            return batch.add_column(0, _ROW_KIND, pa.repeat("+I", batch.num_rows))
        kinds = batch.column(_VALUE_KIND)
        return batch.drop_columns([_VALUE_KIND]).add_column(0, _ROW_KIND, kinds)

    return Source(pa.schema([_ROW_KIND, *_values(rows)]), map(shown, rows.batches))


def without_retractions(rows: Source) -> Source:
    """The inserts and the new versions among `rows`, without their kinds."""
    if _VALUE_KIND not in rows.schema.names:
        return rows

    def shown(batch: pa.RecordBatch) -> pa.RecordBatch:
        adds = pc.starts_with(batch.column(_VALUE_KIND), "+")
        return batch.drop_columns([_VALUE_KIND]).filter(adds)

    return Source(pa.schema(_values(rows)), map(shown, rows.batches))


def with_own_kind(row: GenericRow) -> GenericRow:
    """`row`, whose first value becomes its kind."""
    row.row_kind = _KINDS[row.values[0]]
    row.values = row.values[1:]
    row.fields = row.fields[1:]
    return row


def _values(rows: Source) -> list[pa.Field]:
    return [field for field in rows.schema if field.name != _VALUE_KIND]
