"""Reads what a plan covers."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith._scan import Scan
from rowsmith.errors import InvalidInputError
from rowsmith.read.plan import Split, _PlannedSplit
from rowsmith.schema.data_types import PyarrowFieldParser
from rowsmith.table.row.generic_row import GenericRow

if TYPE_CHECKING:
    import pandas

    from rowsmith.table.file_store_table import FileStoreTable


class TableRead:
    """Comes from `ReadBuilder.new_read`. The executor sets the parallelism, whatever is given."""

    def __init__(self, table: FileStoreTable, query: dict[str, Any]) -> None:
        self.table = table
        self._query = query

    def to_arrow(
        self,
        splits: Sequence[Split],
        parallelism: int | None = None,
        blob_parallelism: int | None = None,
    ) -> pa.Table:
        return self._scan(splits).to_arrow()

    def to_arrow_batch_reader(
        self,
        splits: Sequence[Split],
        blob_parallelism: int | None = None,
        parallelism: int | None = None,
    ) -> pa.RecordBatchReader:
        return self._scan(splits).to_reader()

    def to_pandas(
        self, splits: Sequence[Split], parallelism: int | None = None
    ) -> pandas.DataFrame:
        return self._scan(splits).to_pandas()

    def to_iterator(self, splits: Sequence[Split]) -> Iterator[GenericRow]:
        scan = self._scan(splits)
        fields = PyarrowFieldParser.to_paimon_schema(scan.schema)
        return (
            GenericRow(list(row.values()), fields) for batch in scan for row in batch.to_pylist()
        )

    def _scan(self, splits: Sequence[Split]) -> Scan:
        native = self.table._handle.native
        if not splits:
            return Scan(functools.partial(native.read, {**self._query, "limit": 0}, None))
        query = splits[0]._query(self.table, self._query)
        planned = [split.files._native for split in splits if isinstance(split, _PlannedSplit)]
        if len(planned) == len(splits):
            return Scan(functools.partial(native.read_splits, planned, query))
        if len(splits) > 1:
            raise InvalidInputError("the splits come from more than one plan")
        return Scan(functools.partial(native.read, query, None))
