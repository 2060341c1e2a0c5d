"""Plans a read of one snapshot as splits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rowsmith.read.plan import Plan, Split

if TYPE_CHECKING:
    from rowsmith.table._search import SearchResult
    from rowsmith.table.file_store_table import FileStoreTable


class TableScan:
    """Comes from `ReadBuilder.new_scan`."""

    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._query: dict[str, Any] = {}
        self._row_ids: tuple[int, ...] | None = None

    def with_global_index_result(self, result: SearchResult) -> TableScan:
        """Keeps just the rows that a search has found."""
        self._row_ids = tuple(result.results())
        return self

    def plan(self) -> Plan:
        pins = {"scan.snapshot-id", "scan.tag-name"} & self.table.table_schema.options.keys()
        if pins or self.table._handle.plan is not None:
            return Plan(Split(None, row_ids=self._row_ids)._divide(self.table, self._query))
        history = self.table._handle.native.history(1)
        if not history and self.table._handle.reads_other_branch():
            return Plan(Split(None, row_ids=self._row_ids)._divide(self.table, self._query))
        if not history:
            return Plan([])
        whole = Split(history[0]["id"], row_ids=self._row_ids)
        return Plan(whole._divide(self.table, self._query), whole.snapshot_id)
