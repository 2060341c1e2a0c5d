"""A table's metadata as a table that can only be read."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NoReturn

from rowsmith._convert import Source
from rowsmith._table import Table
from rowsmith.common.identifier import Identifier
from rowsmith.errors import UnsupportedError
from rowsmith.read.plan import Plan, Split
from rowsmith.read.read_builder import ReadBuilder
from rowsmith.read.table_read import TableRead
from rowsmith.read.table_scan import TableScan
from rowsmith.schema.data_types import PyarrowFieldParser, RowType
from rowsmith.table.file_store_table import FileStoreTable

_PRIMARY_KEYS = {
    "snapshots": ["snapshot_id"],
    "tags": ["tag_name"],
    "branches": ["branch_name"],
    "consumers": ["consumer_id"],
    "schemas": ["schema_id"],
    "options": ["key"],
    "files": ["file_path"],
    "partitions": ["partition"],
    "buckets": ["partition", "bucket"],
    "manifests": ["file_name"],
}


class SystemTable:
    """What a catalog gives for a name such as `db.t$snapshots`. Each read shows the table anew."""

    def __init__(self, base_table: FileStoreTable, name: str) -> None:
        base = base_table.identifier
        self.base_table = base_table
        self.table_path = base_table.table_path
        self.identifier = Identifier(base.database, base.get_table_name(), base.branch, name)
        self._name = name

    def system_table_name(self) -> str:
        return self._name

    def primary_keys(self) -> list[str]:
        return list(_PRIMARY_KEYS[self._name])

    def row_type(self) -> RowType:
        rows = Table(self.base_table._handle).system_table(self._name, limit=0)
        return RowType(False, PyarrowFieldParser.to_paimon_schema(rows.schema))

    def new_read_builder(self) -> ReadBuilder:
        # A builder takes its columns from its table.
        shown = copy.copy(self.base_table)
        shown.fields = self.row_type().fields
        shown.field_names = [field.name for field in shown.fields]
        return _ReadBuilder(shown, self._name)

    def new_batch_write_builder(self) -> NoReturn:
        self._refuse()

    def new_stream_write_builder(self) -> NoReturn:
        self._refuse()

    def new_stream_read_builder(self) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise UnsupportedError(f"{self.identifier.get_full_name()} is a read-only system table")


class _ReadBuilder(ReadBuilder):
    def __init__(self, table: FileStoreTable, name: str) -> None:
        super().__init__(table)
        self._name = name

    def new_scan(self) -> TableScan:
        return _Scan(self.table)

    def new_read(self) -> TableRead:
        return _Read(self.table, self._query() | {"system_table": self._name})

    def explain(self, verbose: bool = False) -> NoReturn:
        raise UnsupportedError("a system table has no plan to explain")


class _Scan(TableScan):
    def plan(self) -> Plan:
        if self._part is not None or self._row_ids is not None or self._ranges is not None:
            raise UnsupportedError("a system table is read whole")
        return Plan([Split(None)])


class _Read(TableRead):
    def _stored(self, splits: Sequence[Split]) -> Source:
        query: dict[str, Any] = self._query if splits else self._query | {"limit": 0}
        return self._source(self.table._handle.native.read(query, None))
