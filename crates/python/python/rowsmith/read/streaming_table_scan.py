"""Follows a table's snapshots."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

from rowsmith.read.plan import Plan, Split

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class AsyncStreamingTableScan:
    """Plans the whole table first, and then the rows that later commits add or, on a primary-key
    table, their changelog.

    A consumer's position is saved when the next plan is asked for, so no row is missed after a
    crash, and those of the last plan may come again.
    """

    def __init__(self, table: FileStoreTable, poll_ms: int, consumer_id: str | None) -> None:
        self.table = table
        self.poll_interval = poll_ms / 1000
        self.next_snapshot_id: int | None = None
        """The first snapshot that no plan has covered. Set it to go on from a saved position."""
        self._consumer_id = consumer_id
        self._query: dict[str, Any] = {}
        self._bucket_filter: Callable[[int], bool] | None = None
        self._unsaved: int | None = None

    def plan(self) -> Plan:
        """What has come since the last plan. It has no splits if that is nothing."""
        native = self.table._handle.native
        if self._consumer_id is not None and self._unsaved is not None:
            native.save_position(self._consumer_id, self._unsaved)
            self._unsaved = None
        read = None if self.next_snapshot_id is None else self.next_snapshot_id - 1
        if read is None and self._consumer_id is not None:
            read = native.position(self._consumer_id)
        latest = next((snapshot["id"] for snapshot in native.history(1)), 0)
        splits = []
        if latest != (read or 0):
            splits = Split(latest, after=read)._divide(self.table, self._query)
            if self._bucket_filter is not None:
                splits = [split for split in splits if self._bucket_filter(split.bucket)]
            self._unsaved = latest
        self.next_snapshot_id = latest + 1
        return Plan(list(splits), latest or None)

    async def stream(self) -> AsyncIterator[Plan]:
        while True:
            if (plan := await asyncio.to_thread(self.plan)).splits():
                yield plan
            else:
                await asyncio.sleep(self.poll_interval)

    def stream_sync(self) -> Iterator[Plan]:
        while True:
            if (plan := self.plan()).splits():
                yield plan
            else:
                time.sleep(self.poll_interval)
