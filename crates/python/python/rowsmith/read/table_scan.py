"""Pins a read to a snapshot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowsmith.read.plan import Plan, Split

if TYPE_CHECKING:
    from rowsmith.table._search import SearchResult
    from rowsmith.table.file_store_table import FileStoreTable


class TableScan:
    """Comes from `ReadBuilder.new_scan`."""

    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._row_ids: tuple[int, ...] | None = None

    def with_global_index_result(self, result: SearchResult) -> TableScan:
        """Keeps just the rows that a search has found."""
        self._row_ids = tuple(result.results())
        return self

    def plan(self) -> Plan:
        pins = {"scan.snapshot-id", "scan.tag-name"} & self.table.table_schema.options.keys()
        if pins or self.table._handle.plan is not None:
            return Plan([Split(None, row_ids=self._row_ids)])
        latest = [snapshot["id"] for snapshot in self.table._handle.native.history(1)]
        return Plan([Split(snapshot, row_ids=self._row_ids) for snapshot in latest], *latest)
