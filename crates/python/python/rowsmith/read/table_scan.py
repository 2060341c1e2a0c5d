"""Pins a read to a snapshot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowsmith.read.plan import Plan, Split

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class TableScan:
    """Comes from `ReadBuilder.new_scan`."""

    def __init__(self, table: FileStoreTable) -> None:
        self.table = table

    def plan(self) -> Plan:
        pins = {"scan.snapshot-id", "scan.tag-name"} & self.table.table_schema.options.keys()
        if pins or self.table._handle.plan is not None:
            return Plan([Split(None)])
        latest = [snapshot["id"] for snapshot in self.table._handle.native.history(1)]
        return Plan([Split(snapshot) for snapshot in latest], *latest)
