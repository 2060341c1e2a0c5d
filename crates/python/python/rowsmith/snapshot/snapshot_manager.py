"""Finds a table's snapshots."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rowsmith.snapshot.snapshot import Snapshot

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class SnapshotManager:
    """Each call looks at the table as it is then. An expired snapshot is None."""

    def __init__(self, table: FileStoreTable) -> None:
        self._table = table

    def copy_with_branch(self, branch_name: str) -> SnapshotManager:
        return SnapshotManager(self._table._on_branch(branch_name))

    def get_latest_snapshot(self) -> Snapshot | None:
        return next(iter(self._newest(1)), None)

    def get_snapshot_by_id(self, snapshot_id: int) -> Snapshot | None:
        file = self._table._handle.native.snapshot(snapshot_id, None)
        return None if file is None else Snapshot._from_native(file)

    def get_snapshots_batch(
        self, snapshot_ids: Iterable[int], max_workers: int = 4
    ) -> dict[int, Snapshot | None]:
        return {each: self.get_snapshot_by_id(each) for each in snapshot_ids}

    def list_snapshots(self) -> list[Snapshot]:
        """Oldest first."""
        return self._newest(None)[::-1]

    def try_get_earliest_snapshot(self, stop_snapshot_id: int | None = None) -> Snapshot | None:
        return next(iter(self.list_snapshots()), None)

    def earlier_or_equal_time_mills(self, timestamp: int) -> Snapshot | None:
        """The last one that was committed up to so many milliseconds after 1970."""
        return next((each for each in self._newest(None) if each.time_millis <= timestamp), None)

    def later_or_equal_watermark(self, watermark: int) -> Snapshot | None:
        """The first one whose watermark has reached this."""
        for each in self.list_snapshots():
            if each.watermark is not None and each.watermark >= watermark:
                return each
        return None

    def _newest(self, limit: int | None) -> list[Snapshot]:
        return [Snapshot._from_native(file) for file in self._table._handle.native.history(limit)]
