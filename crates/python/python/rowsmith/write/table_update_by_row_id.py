"""Stages updates by row id."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith import _convert
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import PyarrowFieldParser
from rowsmith.table.row.generic_row import GenericRow, _batch
from rowsmith.write.commit_message import CommitMessage, _wrap
from rowsmith.write.table_commit import _identifier

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class TableUpdateByRowId:
    """Its snapshot and executor are fixed on construction. A call returns all messages so far."""

    def __init__(self, table: FileStoreTable, commit_user: str, commit_identifier: int) -> None:
        self.table = table
        self.commit_user = commit_user
        self.commit_identifier = _identifier(commit_identifier)
        self.commit_messages: list[CommitMessage] = []
        self._updater = table._handle.native.updater()

    @property
    def executor(self) -> str:
        """`native` or `fallback`."""
        return str(self._updater.executor()["name"])

    def update_columns(self, data: Any, column_names: Sequence[str]) -> list[CommitMessage]:
        return self._stage(data, column_names)

    def update_row_columns(
        self, row: GenericRow, row_ids: Sequence[int], column_names: Sequence[str]
    ) -> list[CommitMessage]:
        return self.update_rows_columns([row], [row_ids], column_names)

    def update_rows_columns(
        self,
        rows: Sequence[GenericRow],
        row_ids_by_row: Sequence[Sequence[int]],
        column_names: Sequence[str],
    ) -> list[CommitMessage]:
        if len(rows) != len(row_ids_by_row):
            raise InvalidInputError(
                f"there are {len(rows)} rows but {len(row_ids_by_row)} lists of row ids"
            )
        fields = [field for field in self.table.fields if field.name in column_names]
        repeated = [row for row, ids in zip(rows, row_ids_by_row, strict=True) for _ in ids]
        values = _batch(repeated, PyarrowFieldParser.from_paimon_schema(fields))
        ids = _convert.row_ids([each for ids in row_ids_by_row for each in ids])
        return self._stage(values.append_column("_ROW_ID", ids), column_names)

    def _stage(self, data: Any, column_names: Sequence[str] | None) -> list[CommitMessage]:
        rows = _convert.streamed(data, self.table._handle.types())
        names = list(
            dict.fromkeys(
                ["_ROW_ID", *(rows.schema.names if column_names is None else column_names)]
            )
        )
        if missing := [name for name in names if name not in rows.schema.names]:
            raise InvalidInputError(f"the input has no column `{missing[0]}`")
        schema = pa.schema([rows.schema.field(name) for name in names])
        staged = self._updater.update((schema, (batch.select(names) for batch in rows.batches)))
        self.commit_messages += _wrap(self.table, staged)
        return list(self.commit_messages)
